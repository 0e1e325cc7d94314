"""Writes a run's page and, if asked, its figures."""

import os
from collections.abc import Mapping

from skerry.cluster.storage.store import RunStore
from skerry.models.core.errors import InputError
from skerry.reporting.document import figure_files, report_page
from skerry.reporting.outputs import REPORT, write_outputs
from skerry.results.reading import read_run
from skerry.runs.memory_store import MemoryStore


def report(store: RunStore, target: RunStore, figures: str | None = None) -> str:
    """Return the path of the page."""
    found = read_run(store)
    files: dict[str, bytes | None] = {REPORT: report_page(store, found).render()}
    files |= figure_files(found, figures) if figures else {}
    return write_report(store, target, files, REPORT)


def write_report(
    store: RunStore, target: RunStore, files: Mapping[str, bytes | None], page: str
) -> str:
    try:
        write_outputs(target, files, is_same(store, target))
    except OSError as error:
        raise InputError(
            f"{target.location} cannot be written: {error.strerror or error}. "
            "Give --out a folder that you may write to."
        ) from None
    return os.path.join(target.location, page)


def is_same(store: RunStore, other: RunStore) -> bool:
    if isinstance(store, MemoryStore):
        return False
    if store.path and other.path:
        return store.path.resolve() == other.path.resolve()
    return store.location.rstrip("/") == other.location.rstrip("/")
