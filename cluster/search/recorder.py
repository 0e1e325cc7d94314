"""What a search writes, and when."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import pyarrow as pa

from skerry.cluster.search.archipelago import Archipelago
from skerry.cluster.search.checkpoint import Checkpoint, load_checkpoint, write_checkpoint
from skerry.cluster.search.job import SearchJob
from skerry.cluster.search.journal import HISTORY, MIGRATIONS, Journal
from skerry.cluster.search.outcome import Progress
from skerry.cluster.search.status import write_status, write_stop
from skerry.cluster.search.tally import RunTotals
from skerry.cluster.storage.store import RunStore
from skerry.islands.core.report import EpochReport

CHECKPOINT_SECONDS, CHECKPOINT_SHARE = 5.0, 0.015  # the least gap, and the most of the run's time
STATUS_SECONDS, STATUS_SHARE = 1.0, 0.005


class Recorder:
    """Keeps the logs and, given a store, the checkpoints and the status."""

    def __init__(
        self,
        job: SearchJob,
        store: RunStore | None,
        checkpoint_epochs: int | None,
        notify: Callable[[str], None],
    ) -> None:
        self.store = store
        self.checkpoint_epochs = checkpoint_epochs
        self.history = Journal("history", HISTORY, store)
        self.migrations = Journal("migrations", MIGRATIONS, store)
        self.resumed = load_checkpoint(store, job, notify) if store else None
        self.checkpoint_epoch = self.resumed.tally.epochs if self.resumed else None
        self.resumed_from = self.checkpoint_epoch
        self._job = job
        self._notify = notify
        self._checkpoint_due = time.monotonic() + CHECKPOINT_SECONDS
        self._status_due = -math.inf
        self._failing = False
        if store:
            self.history.rewind(self.checkpoint_epoch or 0)
            self.migrations.rewind(self.checkpoint_epoch or 0)

    def log(self, reports: Sequence[EpochReport], archipelago: Archipelago, seconds: float) -> None:
        """Add the rows of a completed epoch."""
        history, migrations = [], []
        for report in reports:
            epoch, island = report.epoch, report.island
            costs = (report.best.cost[0], report.median_cost)
            history.append((epoch, island, *costs, report.generations, report.evaluations, seconds))
            accepted = iter(report.accepted.tolist())
            for source, migrants in archipelago.arrivals(island, epoch):
                for cost in migrants.cost.tolist():
                    migrations.append((epoch, source, island, cost, next(accepted)))
        self.history.add(history)
        self.migrations.add(migrations)

    def checkpoint_if_due(self, tally: RunTotals, archipelago: Archipelago) -> None:
        """Save the run. If that fails, say so and search on, since the disk may recover."""
        began = time.monotonic()
        if self.checkpoint_epochs:
            due = tally.epochs % self.checkpoint_epochs == 0
        else:
            due = began >= self._checkpoint_due
        if not due:
            return
        try:
            self.checkpoint(tally, archipelago)
            self._failing = False
        except OSError as error:
            if not self._failing:
                self._notify(f"A checkpoint could not be written ({error}). The search goes on.")
            self._failing = True
        self._checkpoint_due = _next(began, CHECKPOINT_SECONDS, CHECKPOINT_SHARE)

    def checkpoint(self, tally: RunTotals, archipelago: Archipelago) -> None:
        starts = None if tally.epochs else (self.resumed or self._job).starts
        whole = tally.epochs == archipelago.epochs  # unless an exception cut a commit short
        if self.store and whole and (tally.epochs or starts is not None):
            self.history.flush()  # first, so that no checkpoint is ahead of its logs
            self.migrations.flush()
            write_checkpoint(self.store, self._job, Checkpoint(tally, archipelago.save(), starts))
            self.checkpoint_epoch = tally.epochs

    def report(self, progress: Progress) -> None:
        if self.store and (began := time.monotonic()) >= self._status_due:
            with suppress(OSError):  # the next checkpoint reports a failing store
                write_status(self.store, "running", progress)
            self._status_due = _next(began, STATUS_SECONDS, STATUS_SHARE)

    def logs(self, epochs: int) -> list[pa.Table]:
        """Return the history and the migrations."""
        history, migrations = self.history.read(epochs), self.migrations.read(epochs)
        if lost := epochs - math.ceil(len(history) / self._job.islands):
            self._notify(
                f"journal/ is damaged or was removed, so the history lacks {lost:,} of its "
                f"{epochs:,} epochs."
            )
        return [history, migrations]

    def conclude(self, reason: str, progress: Progress, error: str | None) -> None:
        """Unless it has failed, the run goes on until its caller has written the result."""
        if self.store and error is not None:
            write_stop(self.store, progress, reason, error)
        elif self.store:
            write_status(self.store, "running", progress)


def _next(began: float, least: float, share: float) -> float:
    now = time.monotonic()
    return now + max(least, (now - began) / share)
