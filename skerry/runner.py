"""Carry out a recipe: search, show progress, and keep the result however the search ends."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from skerry.cluster.search.outcome import UNFINISHED, Outcome, Progress, SearchFailed
from skerry.cluster.search.run import search
from skerry.cluster.storage.checkpoint_names import newest_epoch
from skerry.cluster.storage.lease import LockLost
from skerry.cluster.storage.store import RunStore
from skerry.cluster.workers.cores import Workers
from skerry.console.progress import SearchDisplay
from skerry.console.wording import count
from skerry.diagnosis import doubts, first_failure
from skerry.islands.core.settings import SearchSettings
from skerry.islands.core.tolerances import CostTolerances
from skerry.memory import affordable_workers
from skerry.models.core.arrays import Floats
from skerry.models.core.errors import HopelessError, InputError
from skerry.models.problem import Problem
from skerry.reporting.outputs import REPORT
from skerry.results.conclusion import conclude
from skerry.results.full_record import FullRecord
from skerry.results.publishing import announce, inheriting, publish, set_aside
from skerry.results.result import Result
from skerry.results.tightening import Tightenings
from skerry.runs.last_stop import stored_record
from skerry.runs.record import Record
from skerry.runs.run_folder import Recipe
from skerry.supervisor import Supervisor, Watch

START_DRAWS = 24  # of the parameters that an earlier run has no value for


class FitError(RuntimeError):
    """A fit that could not go on, or could not be saved. `result` holds the best so far."""

    def __init__(self, cause: str, result: Result) -> None:
        super().__init__(cause, result)
        self.result = result

    def __str__(self) -> str:
        return str(self.args[0])


@dataclass
class Runner:
    """Where and how visibly a problem is searched, neither of which changes the result."""

    problem: Problem
    workers: Workers
    address: str | None
    supervisor: Supervisor
    start_here: bool = False  # with a share: in this process, until the run proves long
    has_progressed: bool = False  # whether any candidate has had a finite cost

    def plan(self, settings: SearchSettings) -> None:
        """Fit the workers to this machine's memory, or refuse the run."""
        assert not callable(self.workers)
        self.workers = affordable_workers(
            self.problem, settings, self.workers, self.address, self.supervisor.notify
        )

    def run(self, recipe: Recipe, store: RunStore | None) -> Result:
        self.problem = recipe.as_searched(self.problem)
        for doubt in doubts(self.problem, recipe.search):
            self.supervisor.notify(doubt)
        earlier, levels = stored_record(store) if store else None, Tightenings(self.problem)
        # A first epoch that a target cut short has no checkpoint.
        if store and earlier and earlier.epochs > max(1, saved := newest_epoch(store) or 0):
            self.supervisor.notify(
                f"The run's newest checkpoints are gone, so it searches again from epoch {saved}. "
                f"Its result, of {count(earlier.epochs, 'epoch')}, stays until it is passed."
            )
        with self.supervisor.attending(SearchDisplay) as (watch, interrupted):
            outcome, cause = self._search(recipe, store, levels, watch)
            self._note_idleness(outcome)
            result = conclude(levels, recipe, outcome, earlier, self.supervisor.notify, interrupted)
            result = self._noted(result)
            if store:
                result, cause = self._save(store, earlier, outcome, result, cause)
        result = result if result.store.folder else result.made_by(recipe, self.problem)
        if cause:
            raise FitError(cause, Result.around(result))
        return Result.around(result)

    def _note_idleness(self, outcome: Outcome) -> None:
        is_idle = outcome.epochs == outcome.resumed_from_epoch
        # A service resumes unasked, perhaps a run that was killed as it saved its result.
        if is_idle and outcome.stop_reason not in UNFINISHED and not callable(self.workers):
            self.supervisor.notify(
                f"The run has converged. To search on, give --max-epochs above {outcome.epochs}."
                if outcome.stop_reason == "converged"
                else "No epoch was added. Limits are totals: give higher ones to search on."
            )

    def _noted(self, result: FullRecord) -> FullRecord:
        return result.model_copy(update={"notes": self.supervisor.notes})

    def _search(
        self, recipe: Recipe, store: RunStore | None, levels: Tightenings, watch: Watch
    ) -> tuple[Outcome, str | None]:
        """Return how the search ended and, if it failed, the cause."""

        def report(progress: Progress) -> None:
            self.has_progressed |= progress.cost < np.inf
            watch(progress)

        try:
            outcome = search(
                self.problem.searched,
                recipe.search,
                seed=recipe.seed,
                workers=self.workers,
                address=self.address,
                start_here=self.start_here,
                store=store,
                checkpoint_epochs=recipe.checkpoint_epochs,
                starts=_starts(recipe, self.problem),
                tightenings=levels,
                on_progress=report,
                on_notice=self.supervisor.notify,
            )
        except SearchFailed as error:
            return error.outcome, str(error)
        except HopelessError as error:
            where = first_failure(self.problem, self.problem.box.nominal())
            detail = f" At the start values, {where}." if where else ""
            raise InputError(f"{self.problem.study.source}: {error}{detail}") from None
        return outcome, None

    def _save(
        self,
        store: RunStore,
        earlier: Record | None,
        outcome: Outcome,
        result: FullRecord,
        cause: str | None,
    ) -> tuple[FullRecord, str | None]:
        """Return the result that the folder now holds, and why the run has failed, if it has."""
        try:
            has_report = store.exists(REPORT)
            if kept := self._unpassed(store, earlier, result):
                result = kept
            else:
                result = inheriting(store, self.problem, earlier, result)
                set_aside(store, earlier, result, self.supervisor.notify)
                result = self._noted(result)
                publish(store, self.problem, outcome, result)
            announce(store, result, cause)
        except (OSError, LockLost) as error:
            cause = cause or f"{store.location}: the result could not be saved: {error}"
            with suppress(OSError, LockLost):
                announce(store, result, cause)
        if not cause and has_report:
            self._report_again(store)
        return result, cause

    def _unpassed(
        self, store: RunStore, earlier: Record | None, result: FullRecord
    ) -> FullRecord | None:
        """Return the stored result, if a search that lost its checkpoints fell short of it."""
        if not earlier or earlier.epochs <= result.epochs:
            return None
        if CostTolerances.of(self.problem).beats(result.cost, earlier.cost):
            return None
        try:
            kept = FullRecord.read(store)
        except InputError:  # its tables are gone too, and `result` is no worse
            return None
        self.supervisor.notify(
            f"The search stopped after {count(result.epochs, 'epoch')} with no better fit, so the "
            f"result of {count(kept.epochs, 'epoch')} is kept."
        )
        reason = result.stop_reason if result.stop_reason in UNFINISHED else kept.stop_reason
        return self._noted(kept.model_copy(update={"stop_reason": reason}))

    def _report_again(self, store: RunStore) -> None:
        from skerry.results.report import report  # which a run with no report need not load

        try:
            report(store, store)
        except InputError as error:
            self.supervisor.notify(f"{REPORT} could not be renewed: {error}")


def _starts(recipe: Recipe, problem: Problem) -> Floats | None:
    if recipe.start is None:
        return None
    row = np.array(recipe.start, dtype=np.float64)  # None becomes NaN, which islands draw
    row = row[np.isin(problem.box.names, problem.searched.box.names)]
    return np.tile(row, (START_DRAWS if np.isnan(row).any() else 1, 1))
