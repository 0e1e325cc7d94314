"""Reads a run in any state. It takes no lock and changes nothing, so a live run goes on unaware."""

from skerry.analysis.appraisal import without_intervals
from skerry.analysis.subject import Subject
from skerry.cluster.search.archipelago import Saved
from skerry.cluster.search.checkpoint import Checkpoint
from skerry.cluster.search.status import NAME as STATUS
from skerry.cluster.search.status import read_status
from skerry.cluster.search.tally import RunTotals
from skerry.cluster.storage.store import RunStore
from skerry.reporting.account import Account, ReportedRun
from skerry.reporting.course import Course
from skerry.results.full_record import FullRecord
from skerry.results.posterior import Posterior
from skerry.results.prediction import Prediction
from skerry.results.recovery import result_at
from skerry.results.uncertainty import Uncertainty
from skerry.runs.last_stop import checkpoint_ahead
from skerry.runs.record import RESULT
from skerry.runs.run_folder import Recipe


def read_run(store: RunStore) -> ReportedRun:
    recipe, has_result = Recipe.read(store), store.exists(RESULT)
    state = "finished" if has_result else "waiting"
    if store.exists(STATUS) or store.is_locked():
        state = read_status(store)["state"]
    checkpoint = checkpoint_ahead(store)
    if not (checkpoint or has_result):
        checkpoint = Checkpoint(RunTotals(), Saved(0, {}, {}), None)
    result = result_at(store, checkpoint, "killed") if checkpoint else FullRecord.read(store)
    problem = result.as_fitted(recipe.problem(store))
    changes: dict[str, object] = {}
    if state in ("running", "killed") or (checkpoint and state != "finished"):
        changes["stop_reason"] = state
    subject = (
        Subject(problem, result.x, bool(recipe.search.sparsity)) if result.parameters else None
    )
    if subject and (checkpoint or not result.uncertainty):
        when = "once the search has stopped, " * (state == "running")
        changes["uncertainty"] = without_intervals(subject, f"{when}run `skerry analyze` for them")
    course = Course(result.history, result.migrations)
    account = Account(
        result.model_copy(update=changes), course, subject, Uncertainty.current(store, result)
    )
    prediction = Prediction.current(store, result.identity)
    posterior = Posterior.current(store, result.identity)
    return ReportedRun(
        recipe,
        problem,
        account,
        bool(checkpoint),
        None if prediction is None else (prediction.summary, prediction.table),
        None if posterior is None else (posterior.summary, posterior.table),
    )
