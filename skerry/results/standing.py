"""A run's result as it stands now. Every command that reads one gets it here.

result.json is of the run's last stop. If the run has gone on since, and is running or was killed,
its result is made from the newest checkpoint instead.
"""

from skerry.cluster.storage.store import RunStore
from skerry.results.full_record import FullRecord
from skerry.runs.last_stop import checkpoint_ahead
from skerry.runs.record import RESULT, Record
from skerry.runs.stored import read_record


def present_record(store: RunStore) -> Record:
    return newer_result(store) or read_record(store, RESULT, Record)


def newer_result(store: RunStore) -> FullRecord | None:
    """Return the result of a run that is ahead of its result.json, and say that it is."""
    if not (checkpoint := checkpoint_ahead(store)):
        return None
    is_running = store.is_locked()
    if is_running and not store.exists(RESULT):  # whoever waits for a first result goes on waiting
        return None
    from skerry.results.recovery import result_at, tell  # loads all that a fit does

    tell(store, result := result_at(store, checkpoint, "running" if is_running else "killed"))
    return result
