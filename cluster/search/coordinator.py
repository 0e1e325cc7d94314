"""The loop that drives a search: plain logic over an executor."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from skerry.cluster.search.archipelago import Archipelago, Saved
from skerry.cluster.search.checkpoint import Checkpoint
from skerry.cluster.search.dispatcher import Dispatcher, Stuck
from skerry.cluster.search.job import SearchJob
from skerry.cluster.search.outcome import Outcome, Progress, SearchFailed
from skerry.cluster.search.recorder import Recorder
from skerry.cluster.search.tally import RunTotals
from skerry.cluster.storage.lease import LockLost
from skerry.cluster.workers.executor import (
    Broken,
    Done,
    Event,
    Executor,
    Helping,
    Joined,
    Leaving,
    Lost,
    Notice,
    Refused,
)
from skerry.islands.core.tolerances import CostTolerances
from skerry.models.core.arrays import Floats
from skerry.models.core.errors import HopelessError

TICK_SECONDS = 0.1  # the longest that a stop goes unnoticed; between reports, per 256 islands
TOO_LOOSE = "too_loose"  # the reason for a stop after which the search goes on more exactly


class Coordinator:
    """Decides from reports in the order of epochs and islands, and so never from their timing."""

    def __init__(
        self,
        job: SearchJob,
        executor: Executor,
        recorder: Recorder,
        on_progress: Callable[[Progress], None],
        notify: Callable[[str], None],
        is_too_loose: Callable[[Floats], bool] = lambda x: False,
    ) -> None:
        self._job = job
        self._executor = executor
        self._recorder = recorder
        self._on_progress = on_progress
        self._notify = notify
        self._is_too_loose = is_too_loose
        self._stop = stop = job.settings.stop
        resumed = recorder.resumed
        self._tally = resumed.tally if resumed else RunTotals()
        horizon = stop.max_epochs if stop.require == "any" else None
        self._archipelago = Archipelago(job, resumed.saved if resumed else None, horizon)
        self._dispatcher = Dispatcher(
            self._archipelago, executor, recorder.checkpoint_epochs, notify
        )
        self._origin = executor.now() - self._tally.seconds
        self._reported = -math.inf
        self._helpers = 0
        self._reason: str | None = None  # once whole epochs have decided to stop
        self._short_of_target = 0  # islands, counted from the first, in the first epoch
        self._early: Checkpoint | None = None  # of the islands up to one that has met the target

    def run(self, interrupted: Callable[[], bool]) -> Outcome:
        """Search until a rule or `interrupted` says to stop, and save the run however it ends."""
        try:
            if not self._tally.epochs:
                self._recorder.checkpoint(self._tally, self._archipelago)
            reason = self._search(interrupted)
        except (Stuck, LockLost) as error:
            with suppress(OSError, LockLost):
                self._save("failed", error=str(error))
            raise SearchFailed(str(error), self._outcome("failed")) from error
        except BaseException as error:
            state = "failed" if isinstance(error, Exception) else "interrupted"
            with suppress(OSError, LockLost):
                self._save(state, error=str(error))
            raise
        try:
            outcome = self._save(reason)
        except (OSError, LockLost) as error:
            cause = f"The search has stopped, but could not be saved: {error}"
            reason = "failed" if reason == TOO_LOOSE else reason
            raise SearchFailed(cause, self._outcome(reason)) from error
        self._on_progress(self._progress())
        return outcome

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self._tally, self._archipelago.save(), None)

    def _search(self, interrupted: Callable[[], bool]) -> str:
        tally = self._tally
        self._decide()
        while not (self._reason and self._archipelago.is_settled()):
            if interrupted():
                return "interrupted"
            tally.seconds = self._executor.now() - self._origin
            left = (self._stop.max_seconds or math.inf) - tally.seconds
            if left <= 0 and (reason := tally.stop_reason(self._stop)):
                self._check_hope(ended=bool(tally.epochs))
                return reason
            if tally.seconds >= self._reported + TICK_SECONDS * max(1, self._job.islands / 256):
                self._reported = tally.seconds
                progress = self._progress()
                self._recorder.report(progress)
                self._on_progress(progress)
            self._dispatcher.dispatch()
            for event in self._executor.poll(left if 0 < left < TICK_SECONDS else TICK_SECONDS):
                if not interrupted():  # the signal may have killed workers too
                    self._handle(event)
                if self._early:
                    return "target"
        return self._reason

    def _handle(self, event: Event) -> None:
        match event:
            case Done():
                self._dispatcher.receive(event)
                if (island := self._first_on_target()) is not None:
                    self._end_early(island)
                if not self._early:
                    self._commit()
            case Joined():
                self._dispatcher.join(event)
                self._tally.platforms = sorted({*self._tally.platforms, event.platform})
            case Helping():
                self._helpers = event.actors
                self._tally.platforms = sorted({*self._tally.platforms, *event.platforms})
            case Leaving():
                self._dispatcher.retire(event.worker)
            case Lost():
                self._dispatcher.lose(event.worker, event.cause)
            case Notice():
                self._notify(event.text)
            case Broken():
                raise Refused(event.cause) if event.refused else Stuck(event.cause)

    def _first_on_target(self) -> int | None:
        """Return, once, the first island in order whose first epoch has met the target."""
        target, last = self._stop.target, self._job.islands - 1  # which ends the epoch anyway
        while target is not None and (island := self._short_of_target) < last:
            if not (first := self._archipelago.first_epoch(island)):
                break
            if first[0].best.cost[0] <= target:
                self._short_of_target = last
                return island
            self._short_of_target += 1
        return None

    def _end_early(self, last: int) -> None:
        """Spare a quick fit the rest of its first epoch. No resumed search sees this decision."""
        pairs = list(filter(None, map(self._archipelago.first_epoch, range(last + 1))))
        reports, tally = [report for report, _ in pairs], RunTotals(platforms=self._tally.platforms)
        tally.add(reports)
        if tally.stop_reason(self._stop) == "target" and not self._is_too_loose(np.array(tally.x)):
            tally.seconds = self._executor.now() - self._origin
            self._recorder.log(reports, self._archipelago, tally.seconds)
            states = {report.island: (1, state) for report, state in pairs}
            self._early = Checkpoint(tally, Saved(1, states, {}), None)

    def _commit(self) -> None:
        tally, archipelago, box = self._tally, self._archipelago, self._job.objective.box
        while reports := archipelago.completed():
            tally.seconds = self._executor.now() - self._origin
            tally.add(reports, box.upper - box.lower)
            self._recorder.log(reports, archipelago, tally.seconds)
            archipelago.commit()
            self._decide()
            if not self._reason:
                self._recorder.checkpoint_if_due(tally, archipelago)

    def _decide(self) -> None:
        tally = self._tally
        self._reason = tally.stop_reason(self._stop)
        self._check_hope(ended=bool(self._reason and tally.epochs))
        # A run with nothing left to spend comes to the same decision here when it is resumed.
        if (
            (self._reason or tally.has_settled())
            and tally.x is not None
            and not tally.afresh(math.inf, 0).stop_reason(self._stop)
            and self._is_too_loose(np.array(tally.x))
        ):
            self._reason = TOO_LOOSE
        if self._reason:
            self._archipelago.wind_up()

    def _check_hope(self, ended: bool) -> None:
        tally = self._tally
        if tally.is_hopeless() or (ended and self._best()[0] is None):
            failures = sorted(tally.failures().items(), key=lambda item: -item[1])
            causes = ", ".join(f"{count:,} {status.cause}" for status, count in failures)
            raise HopelessError(
                f"All {tally.evaluations:,} candidates failed: {causes or 'no cost was finite'}. "
                "Check the model with `skerry simulate` at values that should work, then give "
                "them as start values, or narrow the bounds around them."
            )

    def _best(self) -> tuple[Floats | None, float]:
        """Return the best so far. After `wind_up`, that is the best of whole epochs."""
        x, cost = None if self._tally.x is None else np.array(self._tally.x), self._tally.cost
        for report in self._archipelago.reports_due():
            if report.best.cost[0] < cost:
                x, cost = report.best.x[0], float(report.best.cost[0])
        return x, cost

    def _progress(self) -> Progress:
        tally = self._tally
        costs = np.array(tally.island_costs or [math.inf] * self._job.islands)
        for report in self._archipelago.reports_ahead():
            costs[report.island] = min(costs[report.island], report.best.cost[0])
        return Progress(
            epoch=tally.epochs,
            checkpoint_epoch=self._recorder.checkpoint_epoch,
            cost=float(costs.min()),
            island_costs=costs,
            evaluations=tally.evaluations,
            seconds=tally.seconds,
            workers=self._dispatcher.actors + self._helpers,
        )

    def _outcome(self, reason: str) -> Outcome:
        job, recorder, (x, cost) = self._job, self._recorder, self._best()
        tally = replace(self._tally, x=None if x is None else x.tolist(), cost=cost)
        if CostTolerances.of(job.objective).beats(cost, self._tally.cost):
            tally.landmark = None
        best = self._early or replace(self.checkpoint(), tally=tally)
        outcome = best.outcome(job.objective, job.islands, reason, recorder.logs(best.tally.epochs))
        return replace(outcome, resumed_from_epoch=recorder.resumed_from)

    def _save(self, reason: str, error: str | None = None) -> Outcome:
        self._tally.seconds = self._executor.now() - self._origin
        self._recorder.checkpoint(self._tally, self._archipelago)
        outcome = self._outcome(reason)
        if reason != TOO_LOOSE:
            self._recorder.conclude(reason, self._progress(), error)
        return outcome
