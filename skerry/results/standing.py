"""A run's result as it stands now. Every command that reads one gets it here.

result.json is of the run's last stop. If the run has gone on since, and is running or was killed,
its result is made from the newest checkpoint instead.
"""

from contextlib import suppress
from typing import TYPE_CHECKING

from skerry.cluster.storage.checkpoint_names import newest_epoch
from skerry.cluster.storage.store import RunStore
from skerry.models.core.errors import InputError
from skerry.runs.record import RESULT, Record
from skerry.runs.stored import SETTINGS, read_record

if TYPE_CHECKING:
    from skerry.cluster.search.checkpoint import Checkpoint
    from skerry.results.result import Result


def present_record(store: RunStore) -> Record:
    return newer_result(store) or read_record(store, RESULT, Record)


def stored_record(store: RunStore) -> Record | None:
    """Return the result of the last stop, if there is one that can be read."""
    with suppress(InputError):
        return read_record(store, RESULT, Record)
    return None


def newer_result(store: RunStore) -> "Result | None":
    """Return the result of a run that is ahead of its result.json, and say that it is."""
    if not (checkpoint := checkpoint_ahead(store)):
        return None
    is_running = store.is_locked()
    if is_running and not store.exists(RESULT):  # whoever waits for a first result goes on waiting
        return None
    from skerry.results.recovery import result_at, tell  # loads all that a fit does

    tell(store, result := result_at(store, checkpoint, "running" if is_running else "killed"))
    return result


def checkpoint_ahead(store: RunStore) -> "Checkpoint | None":
    """Return the newest checkpoint, if it has epochs that result.json lacks."""
    if not (store.exists(SETTINGS) and (newest := newest_epoch(store))):
        return None
    if newest <= (
        known := read_record(store, RESULT, Record).epochs if store.exists(RESULT) else 0
    ):
        return None
    from skerry.cluster.search.checkpoint import read_checkpoint  # loads SciPy

    checkpoint = read_checkpoint(store)
    return checkpoint if checkpoint and checkpoint.tally.epochs > known else None
