"""`report`: write a run's page and, if asked, the figures of a run or a screen."""

import os
from collections.abc import Sequence

from skerry.cluster.storage.store import RunStore
from skerry.loading import Location
from skerry.models.core.errors import InputError
from skerry.reporting.document import PRINT_DPI
from skerry.reporting.outputs import REPORT
from skerry.results.full_record import FullRecord
from skerry.results.opening import run_store
from skerry.results.report import is_same, write_report
from skerry.results.report import report as report_run
from skerry.runs.memory_store import MemoryStore
from skerry.runs.stored import SCREEN, read_file

FORMATS = ("pdf", "svg", "png")


def report(
    run: Location | FullRecord,
    *,
    out: Location | None = None,
    figures: str | None = None,
    curves: str | Sequence[str] = (),
) -> str:
    """Write report.html for a result, or for a run that may be in progress, and return its path.

    `out` is another folder to write into. A result that was not loaded from one writes into the
    working folder. `figures` is "pdf", "svg" or "png", and also writes each figure that the run has
    as a file under figures/. No file of your own is overwritten.

    A screen's page is the curves.html that it has already. `curves` chooses those of its figures.
    """
    store = run_store(run)
    if isinstance(store, MemoryStore) and out is None:
        out = store.folder.location if store.folder else os.curdir
    if figures not in (None, *FORMATS):
        raise InputError(f"figures cannot be {figures!r}. Use one of: {', '.join(FORMATS)}.")
    if str(out).lower().endswith(".html"):
        raise InputError(f"out cannot be {out}. Name the folder that is to hold {REPORT}.")
    target, is_screen = store if out is None else RunStore(out), store.exists(SCREEN)
    if curves and not (is_screen and figures):
        raise InputError("--curve chooses what a screen's figures show. Give it with --figures.")
    if not is_screen:
        return report_run(store, target, figures)
    page, files = _of_screen(store, figures, curves, is_same(store, target))
    return write_report(store, target, files, page)


def _of_screen(
    store: RunStore, form: str | None, curves: str | Sequence[str], is_in_place: bool
) -> tuple[str, dict[str, bytes | None]]:
    """Return the name of a screen's page, and the files to write."""
    from skerry.screening.figures import ScreenFigures
    from skerry.screening.finished import FinishedScreen
    from skerry.screening.results import PAGE

    screen = FinishedScreen(store)
    files: dict[str, bytes | None] = {} if is_in_place else {PAGE: read_file(store, PAGE)}
    if form:
        from skerry.reporting.pictures import draw  # matplotlib is slow to load

        for name, sheet in ScreenFigures(screen, curves).files():
            files[f"figures/{name}.{form}"] = draw(sheet).saved(form, PRINT_DPI)
    return PAGE, files
