"""Claims a screen's folder, and keeps its inputs and finished batches there."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from skerry import __version__
from skerry.cluster.search.status import NAME as STATUS
from skerry.cluster.storage.store import RunStore
from skerry.cluster.storage.tables import from_parquet
from skerry.models.core.errors import InputError
from skerry.runs.claiming import FolderKind
from skerry.screening.inputs import (
    LISTS,
    POINTS,
    RECIPE,
    WELLS,
    ScreenRecipe,
    check_files,
    open_points,
)
from skerry.screening.worker import as_curves

BATCHES = "batches"
BATCH_FORMAT = 2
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
                for name in (STATUS, POINTS, WELLS, RECIPE):
                    store.delete(name)
            raise


def install(store: RunStore, files: Mapping[str, bytes]) -> None:
    """Write the inputs, recipe first so that `--resume` can complete what a kill leaves."""
    asked = check_files(files)
    if store.exists(RECIPE):
        kept = ScreenRecipe.read(store)
        before, now = ({"seed": each.seed} | dict(each.options) for each in (kept, asked))
        if kept.format == 1:  # which had no untreated level, and stored a default for the IC50's
            now["untreated"] = None
            if now["ic50_level"] is None and before["ic50_level"] in (50, 0.5):
                now["ic50_level"] = before["ic50_level"]
        changed = [key for key in now if now[key] != before[key]]
        if kept.sha256 != asked.sha256 and not _has_points(store, kept, asked, files[POINTS]):
            changed.insert(0, "table or layout")
        if changed:
            raise InputError(
                f"{store.location} holds a screen that differs in its {changed[0]}. Choose "
                "another folder, or continue that screen with `skerry resume`."
            )
    if not store.exists(POINTS):
        for name in (name for name in (RECIPE, WELLS, POINTS) if name in files):
            store.write(name, files[name])


def _has_points(store: RunStore, kept: ScreenRecipe, asked: ScreenRecipe, points: bytes) -> bool:
    """Compare contents, since another version of pyarrow writes the same points as other bytes."""
    if not store.exists(POINTS):
        return (kept.name, kept.curves) == (asked.name, asked.curves)
    with store.reader(POINTS) as file:
        old = open_points(file, kept, f"{store.location}: {POINTS}")
        new = pq.ParquetFile(pa.BufferReader(points))
        return old.num_row_groups == new.num_row_groups and all(
            _are_equal(*(each.read_row_group(group, use_threads=False) for each in (old, new)))
            for group in range(new.num_row_groups)
        )


def _are_equal(old: pa.Table, new: pa.Table) -> bool:
    """Unlike `Table.equals`, take a missing response for equal to another."""
    ids = [name for name in new.column_names if name not in LISTS]
    if old.column_names != new.column_names or not old.select(ids).equals(new.select(ids)):
        return False
    pairs = zip(astuple(as_curves(old)), astuple(as_curves(new)), strict=True)
    return all(a is None or np.array_equal(a, b, equal_nan=True) for a, b in pairs)


def batch_name(number: int) -> str:
    """Another version or format may fit differently, so it does not find this one's batches."""
    return f"{BATCHES}/{number:06}-{__version__}-{BATCH_FORMAT}.parquet"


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
