"""Carry out a recipe: search, show progress, and keep the result however the search ends."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from skerry.cluster.lease import LockLost
from skerry.cluster.outcome import Outcome
from skerry.cluster.status import fill_in_cost
from skerry.cluster.store import RunStore
from skerry.diagnosis import doubts, first_failure
from skerry.islands.settings import SearchSettings
from skerry.memory import affordable_workers
from skerry.models.arrays import Floats
from skerry.models.errors import HopelessError, InputError
from skerry.models.problem import Problem
from skerry.record import RESULT, Record
from skerry.result import UNFINISHED, Result
from skerry.run_folder import Recipe
from skerry.stored import read_record
from skerry.watcher import Watcher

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
    workers: int | Callable[[], int] | None  # a function gives the run's share of a service
    address: str | None
    watcher: Watcher
    start_here: bool = False  # with a share: in this process, until the run proves long

    def plan(self, settings: SearchSettings) -> None:
        """Fit the workers to this machine's memory, or refuse the run."""
        assert not callable(self.workers)
        self.workers = affordable_workers(
            self.problem, settings, self.workers, self.address, self.watcher.notify
        )

    def run(self, recipe: Recipe, store: RunStore | None) -> Result:
        for doubt in doubts(self.problem, recipe.search):
            self.watcher.notify(doubt)
        outcome, cause = self._search(recipe, store)
        is_idle = outcome.epochs == outcome.resumed_from_epoch
        # A service resumes unasked, perhaps a run that was killed as it saved its result.
        if is_idle and outcome.stop_reason not in UNFINISHED and not callable(self.workers):
            self.watcher.notify(
                f"The run has converged. To search on, give --max-epochs above {outcome.epochs}."
                if outcome.stop_reason == "converged"
                else "No epoch was added. Limits are totals: give higher ones to search on."
            )
        cut_short = outcome.stop_reason in UNFINISHED or "max_seconds" in outcome.stop_reason
        if store and cut_short and not recipe.search.sparsity:  # whose score is not the stored cost
            outcome = _no_worse(outcome, store)
        result = Result.of(self.problem, outcome, recipe.seed, self.watcher.notes)
        if recipe.search.sparsity:  # an order that was pruned wants no wider bounds
            box = self.problem.box
            pruned = {
                box.names[i] for i in np.flatnonzero(self.problem.kinetic_orders & (outcome.x == 0))
            }
            kept = {name: side for name, side in result.on_bound.items() if name not in pruned}
            result = result.model_copy(update={"on_bound": kept})
        candidates = [self.problem.completed(x) for x in outcome.candidates()]
        result = result.appraised(self.problem, recipe.search, candidates)
        if store:
            try:
                self._save(result, store)
            except (OSError, LockLost) as error:
                cause = cause or f"{store.location}: the result could not be saved: {error}"
        if cause:
            raise FitError(cause, result)
        return result

    def _search(self, recipe: Recipe, store: RunStore | None) -> tuple[Outcome, str | None]:
        try:
            outcome, cause = self.watcher.search(
                self.problem.searched,
                recipe.search,
                seed=recipe.seed,
                workers=self.workers,
                address=self.address,
                start_here=self.start_here,
                store=store,
                checkpoint_epochs=recipe.checkpoint_epochs,
                starts=_starts(recipe, self.problem),
            )
        except HopelessError as error:
            where = first_failure(self.problem, self.problem.box.nominal())
            detail = f" At the start values, {where}." if where else ""
            raise InputError(f"{self.problem.study.source}: {error}{detail}") from None
        return replace(outcome, x=self.problem.completed(outcome.x)), cause

    def _save(self, result: Result, store: RunStore) -> None:
        result.write(store)
        if result.parameters:
            fill_in_cost(store, result.cost)
            for kind in ("fit", "convergence"):
                store.write(f"{kind}.png", result.plot(kind, problem=self.problem).saved("png"))


def _starts(recipe: Recipe, problem: Problem) -> Floats | None:
    if recipe.start is None:
        return None
    row = np.array(recipe.start, dtype=np.float64)  # None becomes NaN, which islands draw
    row = row[np.isin(problem.box.names, problem.searched.box.names)]
    return np.tile(row, (START_DRAWS if np.isnan(row).any() else 1, 1))


def _no_worse(outcome: Outcome, store: RunStore) -> Outcome:
    """Keep the folder's earlier result if it is better.

    A run that is cut short reports the best of its unfinished epoch, which no checkpoint holds.
    So a second short stint can end behind the first.
    """
    with suppress(InputError, OSError):  # there is none, or none that can be read
        earlier = read_record(store, RESULT, Record)
        if earlier.cost < outcome.cost:
            return replace(outcome, x=earlier.x, cost=earlier.cost)
    return outcome
