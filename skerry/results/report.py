"""`report`: write a run's page and, if asked, its figures."""

import os

from skerry.cluster.storage.store import RunStore
from skerry.loading import Location
from skerry.models.core.errors import InputError
from skerry.reporting.document import figure_files, report_page
from skerry.reporting.outputs import REPORT, write_outputs
from skerry.results.reading import read_run
from skerry.runs.stored import SCREEN

FORMATS = ("pdf", "svg", "png")


def report(run: Location, *, out: Location | None = None, figures: str | None = None) -> str:
    """Write report.html for the run in a folder, which may be in progress, and return its path.

    `out` is another folder to write into. `figures` is "pdf", "svg" or "png", and also writes each
    figure that the run has as a file under figures/. No file of your own is overwritten.
    """
    if not isinstance(run, str | os.PathLike):
        raise InputError(
            "A report is made from a run folder. Give the `out` of `skerry.fit`, or use "
            "`result.plot()` for the figures of a result."
        )
    if figures not in (None, *FORMATS):
        raise InputError(f"figures cannot be {figures!r}. Use one of: {', '.join(FORMATS)}.")
    if str(out).lower().endswith(".html"):
        raise InputError(f"out cannot be {out}. Name the folder that is to hold {REPORT}.")
    store = RunStore(run)
    if store.exists(SCREEN):
        raise InputError(
            f"{store.location} is a screen. Its report is curves.html, in that folder."
        )
    found, target = read_run(store), store if out is None else RunStore(out)
    files: dict[str, bytes | None] = {REPORT: report_page(store, found).render()}
    files |= figure_files(found, figures) if figures else {}
    try:
        write_outputs(target, files, _is_same(store, target))
    except OSError as error:
        raise InputError(
            f"{target.location} cannot be written: {error.strerror or error}. "
            "Give --out a folder that you may write to."
        ) from None
    return os.path.join(target.location, REPORT)


def _is_same(store: RunStore, other: RunStore) -> bool:
    if store.path and other.path:
        return store.path.resolve() == other.path.resolve()
    return store.location.rstrip("/") == other.location.rstrip("/")
