"""Makes the result of a run that is ahead of its result.json, from its newest checkpoint."""

from skerry.cluster.search.checkpoint import Checkpoint
from skerry.cluster.search.journal import HISTORY, MIGRATIONS, Journal
from skerry.cluster.search.outcome import Outcome
from skerry.cluster.storage.store import RunStore
from skerry.console.terminal import warn
from skerry.console.wording import count
from skerry.models.problem import Problem
from skerry.results.conclusion import conclude
from skerry.results.full_record import FullRecord
from skerry.results.publishing import announce, inheriting, publish, set_aside
from skerry.results.tightening import Tightenings
from skerry.runs.last_stop import checkpoint_ahead, stored_record
from skerry.runs.record import RESULT, Record
from skerry.runs.run_folder import Recipe
from skerry.runs.stored import read_record


def bring_up_to_date(store: RunStore) -> Record:
    """Store the result of a killed run, whose lock this process now holds. Return the result."""
    if not (checkpoint := checkpoint_ahead(store)):
        return read_record(store, RESULT, Record)
    problem, outcome, result = _concluded(store, checkpoint, "killed")
    tell(store, result)
    set_aside(store, stored_record(store), result, warn)
    publish(store, problem, outcome, result)
    announce(store, result)
    return result


def result_at(store: RunStore, checkpoint: Checkpoint, state: str) -> FullRecord:
    """Return what the run would have reported, had it stopped there. Nothing is written."""
    return _concluded(store, checkpoint, state)[2].kept_in(store)


def tell(store: RunStore, result: Record) -> None:
    state = "is still running" if result.stop_reason == "running" else "was killed"
    warn(
        f"{store.location} {state}. This is its result as of the checkpoint after "
        f"{count(result.epochs, 'epoch')}."
    )


def _concluded(
    store: RunStore, checkpoint: Checkpoint, state: str
) -> tuple[Problem, Outcome, FullRecord]:
    recipe, earlier, tally = Recipe.read(store), stored_record(store), checkpoint.tally
    levels = Tightenings(problem := recipe.problem(store))
    rows = {"history": HISTORY, "migrations": MIGRATIONS}
    logs = [Journal(name, row, store).read(tally.epochs) for name, row in rows.items()]
    objective = levels.objective(tally.tightening)
    outcome = checkpoint.outcome(objective, recipe.search.islands or 1, state, logs)
    result = conclude(levels, recipe, outcome, earlier)
    return problem, outcome, inheriting(store, problem, earlier, result)
