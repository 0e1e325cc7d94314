"""Runs or resumes an analysis."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from skerry.analysis.covariance import Covariance
from skerry.analysis.gathering import linear_part, with_refits
from skerry.analysis.refits import Kind, Refits
from skerry.analysis.subject import Subject
from skerry.analysis.tasks import AnalysisRequest, AnalysisTask, Worker
from skerry.cluster.batches import BatchMap
from skerry.cluster.storage.store import RunStore
from skerry.cluster.workers.cores import Workers
from skerry.console.terminal import warn
from skerry.console.wording import count, duration
from skerry.islands.core.settings import SearchSettings
from skerry.models.core.errors import InputError
from skerry.runs.findings import Findings
from skerry.runs.record import Record
from skerry.supervisor import supervised

SAVE_SECONDS, SAVE_SHARE = 2.0, 0.02  # the least gap between saves, and the most of the time


class AnalysisError(RuntimeError):
    """An analysis that could not go on. In a run folder, its finished tasks are kept."""


@dataclass(frozen=True)
class AnalysisProgress:
    tasks: int
    tasks_done: int
    seconds: float
    workers: int

    def __str__(self) -> str:
        work = f"{self.tasks_done:,} of {count(self.tasks, 'task')}"
        parts = [duration(self.seconds), work if self.tasks else "working out the intervals"]
        return " | ".join(parts + [count(self.workers, "Ray worker")] * bool(self.workers))


@dataclass
class Analysis:
    """A `store` must be locked. `workers` and `address` are those of a `BatchMap`."""

    subject: Subject
    record: Record
    settings: SearchSettings
    store: RunStore | None
    workers: Workers
    address: str | None

    def run(
        self, request: AnalysisRequest, progress: bool | Callable[[AnalysisProgress], None]
    ) -> Findings:
        """SIGINT and SIGTERM raise `KeyboardInterrupt`, with the finished tasks saved."""
        wanted = request.tasks(self.subject)
        refits = Refits.read(self.store, self.record.identity)
        left = [(kind, number) for kind, number in wanted if number not in getattr(refits, kind)]
        with supervised(progress, AnalysisError) as show:

            def report(tasks: int = 0, done: int = 0, workers: int = 0) -> None:
                show(AnalysisProgress(tasks, done, 0.0, workers))

            linear, covariance = linear_part(self.subject, self.record, report)
            if not covariance and (request.profiles or request.bootstrap):
                raise InputError(
                    f"There are no intervals, profiles or bootstrap: {linear.omitted}."
                )
            complete = len(refits) + len(left)
            try:
                self._work(
                    left,
                    refits,
                    covariance,
                    lambda workers: report(
                        len(wanted), len(wanted) - complete + len(refits), workers
                    ),
                )
            finally:
                unfinished = complete - len(refits)
                found = with_refits(
                    linear,
                    self.subject,
                    covariance,
                    refits,
                    self.record.seed,
                    self.settings.sparsity,
                    unfinished,
                )
                if self.store:
                    if left:
                        refits.write(self.store)
                    found.write(self.store)
        return found

    def _work(
        self,
        left: list[tuple[Kind, int]],
        refits: Refits,
        covariance: Covariance | None,
        report: Callable[[int], None],
    ) -> None:
        worker = Worker(
            self.subject,
            self.record.identity,
            self.record.seed,
            _repeatable(self.settings, self.record),
            covariance.scatter * covariance.shortfall if covariance else np.ones(0),
            covariance.information.redundant if covariance else self.subject.pruned,
        )
        batches = BatchMap(
            worker,
            lambda number: AnalysisTask.of(*left[number], covariance).model_dump_json().encode(),
            self.workers,
            self.address,
            warn,
        )
        due, saved = time.monotonic() + SAVE_SECONDS, len(refits)
        with closing(batches.run(range(len(left)))) as rounds:
            for finished in rounds:
                for _, answer in finished:
                    refits.add(Refits.model_validate_json(answer))
                if self.store and len(refits) > saved and (now := time.monotonic()) >= due:
                    refits.write(self.store)
                    due = now + max(SAVE_SECONDS, (time.monotonic() - now) / SAVE_SHARE)
                    saved = len(refits)
                report(batches.remote_workers)
        report(0)


def _repeatable(settings: SearchSettings, record: Record) -> SearchSettings:
    """Give other seeds the fit's epochs in place of its seconds, which depend on the machine."""
    stop = {"max_seconds": None} | (
        {"max_epochs": max(record.epochs, 1)} if "max_seconds" in record.stop_reason else {}
    )
    return settings.model_copy(update={"stop": settings.stop.model_copy(update=stop)})
