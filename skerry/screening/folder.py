"""Claims a screen's folder, and keeps its inputs and finished batches there."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import pyarrow as pa

from skerry import __version__
from skerry.claiming import FolderKind
from skerry.cluster.status import NAME as STATUS
from skerry.cluster.store import RunStore
from skerry.cluster.tables import from_parquet
from skerry.models.errors import InputError
from skerry.screening.inputs import POINTS, RECIPE, ScreenRecipe, check_files

BATCHES = "batches"
SCREEN = FolderKind("screen", RECIPE, RunStore.is_empty)


@contextmanager
def claimed(store: RunStore, resume: bool) -> Iterator[None]:
    """Lock a folder that is vacant or, to `resume`, holds a screen.

    A new screen that is refused before it has fitted anything leaves nothing, so that the
    corrected command can use the folder.
    """
    with SCREEN.claim(store, resume):
        is_new = not store.exists(RECIPE)
        try:
            yield
        except InputError:
            if is_new and not store.names(BATCHES):
                for name in (STATUS, POINTS, RECIPE):
                    store.delete(name)
            raise


def install(store: RunStore, files: Mapping[str, bytes]) -> None:
    """Write the inputs, recipe first so that `--resume` can complete what a kill leaves."""
    asked = check_files(files)
    if store.exists(RECIPE):
        kept = ScreenRecipe.read(store)
        before, now = (
            {"table or layout": each.sha256, "seed": each.seed} | dict(each.options)
            for each in (kept, asked)
        )
        if changed := [key for key in now if now[key] != before[key]]:
            raise InputError(
                f"{store.location} holds a screen that differs in its {changed[0]}. Choose "
                "another folder, or continue that screen with `skerry resume`."
            )
    for name in (RECIPE, POINTS):
        if not store.exists(name):
            store.write(name, files[name])


def batch_name(number: int) -> str:
    """Another version may fit differently, so it does not find this one's batches."""
    return f"{BATCHES}/{number:06}-{__version__}.parquet"


def read_batch(store: RunStore, number: int) -> pa.Table:
    return from_parquet(store.read(batch_name(number)))


def has_batch(store: RunStore, number: int) -> bool:
    """A damaged batch counts as not fitted."""
    try:
        read_batch(store, number)
    except (OSError, pa.ArrowException):
        return False
    return True


def remove_batches(store: RunStore) -> None:
    for name in store.names(BATCHES):
        store.delete(f"{BATCHES}/{name}")
    store.prune(BATCHES)
