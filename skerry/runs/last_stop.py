"""What a run folder holds of its last stop, and of any progress since."""

from contextlib import suppress
from typing import TYPE_CHECKING

from skerry.cluster.storage.checkpoint_names import newest_epoch
from skerry.cluster.storage.store import RunStore
from skerry.models.core.errors import InputError
from skerry.runs.record import RESULT, Record
from skerry.runs.stored import SETTINGS, read_record

if TYPE_CHECKING:
    from skerry.cluster.search.checkpoint import Checkpoint


def stored_record(store: RunStore) -> Record | None:
    """Return the result of the last stop, if there is one that can be read."""
    with suppress(InputError):
        return read_record(store, RESULT, Record)
    return None


def checkpoint_ahead(store: RunStore) -> "Checkpoint | None":
    """Return the newest checkpoint, if it has epochs that result.json lacks."""
    if not (store.exists(SETTINGS) and (newest := newest_epoch(store))):
        return None
    record = read_record(store, RESULT, Record) if store.exists(RESULT) else None
    known = (record.epochs, record.evaluations) if record else (0, 0)
    # A target may have cut the first epoch short.
    if record and newest <= record.epochs - (record.epochs == 1 and record.stop_reason == "target"):
        return None
    from skerry.cluster.search.checkpoint import read_checkpoint  # loads SciPy

    checkpoint = read_checkpoint(store)
    is_ahead = checkpoint and (checkpoint.tally.epochs, checkpoint.tally.evaluations) > known
    return checkpoint if is_ahead else None
