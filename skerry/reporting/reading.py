"""Reads a run in any state. It takes no lock and changes nothing, so a live run goes on unaware."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skerry.analysis.appraisal import without_intervals
from skerry.analysis.subject import Subject
from skerry.analysis.uncertainty import Uncertainty
from skerry.cluster.checkpoint import read_tally
from skerry.cluster.journal import HISTORY, MIGRATIONS, Journal
from skerry.cluster.outcome import Outcome
from skerry.cluster.status import NAME as STATUS
from skerry.cluster.status import read_status
from skerry.cluster.store import RunStore
from skerry.cluster.tally import Tally
from skerry.islands.yardstick import Yardstick
from skerry.models.errors import InputError
from skerry.models.problem import Problem
from skerry.record import RESULT
from skerry.reporting.account import Account
from skerry.reporting.course import Course
from skerry.result import Result
from skerry.run_folder import Recipe


@dataclass(frozen=True, eq=False)
class Run:
    recipe: Recipe
    problem: Problem
    account: Account
    from_checkpoint: bool  # and not from result.json


def read_run(store: RunStore) -> Run:
    recipe = Recipe.read(store)
    problem = recipe.problem(store)
    result = Result.load(store.location) if store.exists(RESULT) else None
    status: dict[str, Any] = {"state": "finished" if result else "waiting"}
    if store.exists(STATUS) or store.is_locked():
        status = read_status(store)
    state, tally = status["state"], None
    # result.json is of the last stop, and the run may have gone on since.
    if not result or state in ("running", "killed") or status.get("epoch", 0) > result.epochs:
        tally = read_tally(store) or Tally()
    if from_checkpoint := bool(tally and (not result or tally.epochs > result.epochs)):
        assert tally
        outcome = _outcome(store, problem, recipe, tally, status.get("stop_reason", state))
        result = Result.of(problem, outcome, recipe.seed, ())
    assert result
    changes: dict[str, object] = {"stop_reason": state} if state in ("running", "killed") else {}
    subject = (
        Subject(problem, result.x, bool(recipe.search.sparsity)) if result.parameters else None
    )
    if subject and not result.uncertainty:
        reason = "once the search has stopped, " * from_checkpoint + "run `skerry analyze` for them"
        changes["uncertainty"] = without_intervals(subject, reason)
    course = Course(result.history, result.migrations)
    account = Account(
        result.model_copy(update=changes), course, subject, Uncertainty.current(store, result)
    )
    return Run(recipe, problem, account, from_checkpoint)


def _outcome(
    store: RunStore, problem: Problem, recipe: Recipe, tally: Tally, state: str
) -> Outcome:
    logs = []
    for name, row in (("history", HISTORY), ("migrations", MIGRATIONS)):
        try:
            log = Journal(name, row, store).read()
        except (ValueError, OSError) as error:
            raise InputError(
                f"{store.location}: journal/{name} is damaged ({error}). Restore it from a copy."
            ) from None
        # The journal is written before its checkpoint, so it may be ahead.
        logs.append(log.slice(0, np.searchsorted(log["epoch"].to_numpy(), tally.epochs)))
    return Outcome(
        x=problem.box.nominal() if tally.x is None else problem.completed(np.array(tally.x)),
        cost=tally.cost,
        stop_reason=state,
        epochs=tally.epochs,
        evaluations=tally.evaluations,
        failures={status.name.lower(): n for status, n in tally.failures().items()},
        seconds=tally.seconds,
        resumed_from_epoch=None,
        populations=(),
        history=logs[0],
        migrations=logs[1],
        repeatable=len(tally.platforms) <= 1,
        islands=recipe.search.islands,
        agreeing_islands=tally.agreeing_islands(tally.cost, Yardstick.of(problem.searched)),
    )
