"""Runs or resumes an analysis."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from skerry.analysis.covariance import Covariance
from skerry.analysis.gathering import linear_part, with_refits
from skerry.analysis.noise_level import NoiseLevel
from skerry.analysis.refits import Kind, Refits
from skerry.analysis.subject import Subject
from skerry.analysis.tasks import AnalysisRequest, AnalysisTask, Worker
from skerry.cluster.batches import BatchMap
from skerry.cluster.storage.store import RunStore
from skerry.cluster.workers.cores import Workers, local_threads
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
    noun: str = "task"

    def __str__(self) -> str:
        work = f"{self.tasks_done:,} of {count(self.tasks, self.noun)}"
        parts = [duration(self.seconds), work if self.tasks else "working out the intervals"]
        return " | ".join(parts + [count(self.workers, "Ray worker")] * bool(self.workers))


@dataclass
class Analysis:
    """A `store` must be locked. `workers` and `address` are those of a `BatchMap`."""

    subject: Subject
    record: Record
    settings: SearchSettings
    store: RunStore
    workers: Workers
    address: str | None

    def run(
        self,
        request: AnalysisRequest,
        refits: Refits,
        progress: bool | Callable[[AnalysisProgress], None],
    ) -> Findings:
        """SIGINT and SIGTERM raise `KeyboardInterrupt`, with the finished tasks saved."""
        wanted = request.tasks(self.subject)
        left = [(kind, number) for kind, number in wanted if number not in getattr(refits, kind)]
        with supervised(progress, AnalysisError) as show:

            def report(tasks: int = 0, done: int = 0, workers: int = 0) -> None:
                show(AnalysisProgress(tasks, done, 0.0, workers))

            subject = replace(self.subject, threads=local_threads(self.workers))
            linear, covariance = linear_part(subject, self.record, report)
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
                    NoiseLevel.of(covariance) if covariance else None,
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
                found.write(self.store)
        return found

    def fit_members(
        self, size: int, refits: Refits, noise: NoiseLevel, report: Callable[[int, int], None]
    ) -> None:
        """Complete an ensemble. `report` takes the members that are done, and the Ray workers."""
        left: list[tuple[Kind, int]] = [
            ("members", n) for n in range(size) if n not in refits.members
        ]
        others = len(refits) - size + len(left)
        self._work(left, refits, None, noise, lambda workers: report(len(refits) - others, workers))

    def _work(
        self,
        left: list[tuple[Kind, int]],
        refits: Refits,
        covariance: Covariance | None,
        noise: NoiseLevel | None,
        report: Callable[[int], None],
    ) -> None:
        worker = Worker(
            self.subject,
            self.record.identity,
            self.record.seed,
            _repeatable(self.settings, self.record),
            noise,
            covariance.information.redundant if covariance else self.subject.pruned,
            [each.x for each in self.record.other_optima],
        )
        batches = BatchMap(
            worker,
            lambda number: AnalysisTask.of(*left[number], covariance).model_dump_json().encode(),
            self.workers,
            self.address,
            warn,
        )
        rounds = batches.run(range(len(left)))
        with saving(lambda: refits.write(self.store)) as changed, closing(rounds):
            for finished in rounds:
                for _, answer in finished:
                    refits.add(Refits.model_validate_json(answer))
                changed(bool(finished))
                report(batches.remote_workers)
        report(0)


@contextmanager
def saving(save: Callable[[], None]) -> Iterator[Callable[[bool], None]]:
    """Yield a function to tell whether there is more to save. It saves now and then, and last."""
    due, is_unsaved = time.monotonic() + SAVE_SECONDS, False

    def changed(is_changed: bool) -> None:
        nonlocal due, is_unsaved
        is_unsaved |= is_changed
        if is_unsaved and (now := time.monotonic()) >= due:
            save()
            due, is_unsaved = now + max(SAVE_SECONDS, (time.monotonic() - now) / SAVE_SHARE), False

    try:
        yield changed
    finally:
        if is_unsaved:
            save()


def _repeatable(settings: SearchSettings, record: Record) -> SearchSettings:
    """Give other seeds the fit's epochs in place of its seconds, which depend on the machine."""
    stop = {"max_seconds": None} | (
        {"max_epochs": max(record.epochs, 1)} if "max_seconds" in record.stop_reason else {}
    )
    return settings.model_copy(update={"stop": settings.stop.model_copy(update=stop)})
