"""A run's result as it stands now. Every command that reads one gets it here.

result.json is of the run's last stop. If the run has gone on since, and is running or was killed,
its result is made from the newest checkpoint instead.
"""

from contextlib import suppress

from skerry.cluster.checkpoint import Checkpoint, newest_epoch, read_checkpoint
from skerry.cluster.journal import HISTORY, MIGRATIONS, Journal
from skerry.cluster.outcome import Outcome
from skerry.cluster.store import RunStore
from skerry.conclusion import conclude
from skerry.models.errors import InputError
from skerry.models.problem import Problem
from skerry.publishing import announce, inheriting, publish, set_aside
from skerry.record import RESULT, Record
from skerry.result import Result
from skerry.run_folder import Recipe
from skerry.stored import SETTINGS, read_record
from skerry.terminal import warn
from skerry.tightening import Tightenings
from skerry.wording import count


def present_record(store: RunStore) -> Record:
    return _newer(store) or read_record(store, RESULT, Record)


def present_result(store: RunStore) -> Result:
    return _newer(store) or Result.read(store)


def bring_up_to_date(store: RunStore) -> Record:
    """Store the result of a killed run, whose lock this process now holds. Return the result."""
    if not (checkpoint := checkpoint_ahead(store)):
        return read_record(store, RESULT, Record)
    problem, outcome, result = _concluded(store, checkpoint, "killed")
    _tell(store, result)
    set_aside(store, stored_record(store), result, warn)
    publish(store, problem, outcome, result)
    announce(store, result)
    return result


def stored_record(store: RunStore) -> Record | None:
    """Return the result of the last stop, if there is one that can be read."""
    with suppress(InputError):
        return read_record(store, RESULT, Record)
    return None


def checkpoint_ahead(store: RunStore) -> Checkpoint | None:
    """Return the newest checkpoint, if it has epochs that result.json lacks."""
    if not (store.exists(SETTINGS) and (newest := newest_epoch(store))):
        return None
    known = read_record(store, RESULT, Record).epochs if store.exists(RESULT) else 0
    checkpoint = read_checkpoint(store) if newest > known else None
    return checkpoint if checkpoint and checkpoint.tally.epochs > known else None


def result_at(store: RunStore, checkpoint: Checkpoint, state: str) -> Result:
    """Return what the run would have reported, had it stopped there. Nothing is written."""
    return _concluded(store, checkpoint, state)[2].kept_in(store)


def _newer(store: RunStore) -> Result | None:
    if not (checkpoint := checkpoint_ahead(store)):
        return None
    is_running = store.is_locked()
    if is_running and not store.exists(RESULT):  # whoever waits for a first result goes on waiting
        return None
    result = result_at(store, checkpoint, "running" if is_running else "killed")
    _tell(store, result)
    return result


def _tell(store: RunStore, result: Record) -> None:
    state = "is still running" if result.stop_reason == "running" else "was killed"
    warn(
        f"{store.location} {state}. This is its result as of the checkpoint after "
        f"{count(result.epochs, 'epoch')}."
    )


def _concluded(
    store: RunStore, checkpoint: Checkpoint, state: str
) -> tuple[Problem, Outcome, Result]:
    recipe, earlier, tally = Recipe.read(store), stored_record(store), checkpoint.tally
    levels = Tightenings(problem := recipe.problem(store))
    rows = {"history": HISTORY, "migrations": MIGRATIONS}
    logs = [Journal(name, row, store).read(tally.epochs) for name, row in rows.items()]
    objective = levels.objective(tally.tightening)
    outcome = checkpoint.outcome(objective, recipe.search.islands or 1, state, logs)
    result = conclude(levels, recipe, outcome, earlier)
    return problem, outcome, inheriting(store, problem, earlier, result)
