"""`report`: write a run's page and, if asked, its figures."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from skerry import __version__
from skerry.analysis.findings import UNCERTAINTY
from skerry.analysis.wording import analysis_facts, caveats
from skerry.cluster.storage.store import RunStore
from skerry.console.wording import count
from skerry.loading import Location
from skerry.models.core.errors import InputError
from skerry.reporting.figures import KINDS, Undrawable, sheet
from skerry.reporting.fit_sections import fit_sections
from skerry.reporting.outputs import REPORT, write_outputs
from skerry.reporting.page import ReportPage
from skerry.reporting.parameter_sections import parameter_sections
from skerry.reporting.reading import ReportedRun, read_run
from skerry.reporting.search_sections import repeat_section, search_sections
from skerry.reporting.verdict import verdict
from skerry.stored import SCREEN
from skerry.summary import run_facts

FORMATS = ("pdf", "svg", "png")
PRINT_DPI = 300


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
    files = {REPORT: _page(store, found).render(), **(_figures(found, figures) if figures else {})}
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


def _figures(run: ReportedRun, form: str) -> dict[str, bytes | None]:
    from skerry.pictures import draw  # matplotlib is slow to load

    files: dict[str, bytes | None] = {}
    for kind in KINDS:
        files[name := f"figures/{kind}.{form}"] = None
        with suppress(Undrawable):
            files[name] = draw(sheet(run.account, kind)).saved(form, PRINT_DPI)
    return files


def _page(store: RunStore, run: ReportedRun) -> ReportPage:
    account, study = run.account, run.problem.study
    subject, found = account.subject, account.findings
    sizes = (
        count(len(study.states), "state"),
        count(len(study.box), "parameter"),
        count(len(set(study.measurements.experiment.tolist())), "experiment"),
        count(len(study.measurements.value), "measurement"),
    )
    made = f"Reported by skerry {__version__} on {time.strftime('%Y-%m-%d at %H:%M %Z')}"
    page = ReportPage(Path(os.path.abspath(store.location)).name, f"{', '.join(sizes)}. {made}.")
    page.section("Verdict")
    page.verdict(verdict(account.record, account.appraisal, found.better if found else None))
    page.facts(_facts(run, is_stale=not found and store.exists(UNCERTAINTY)))
    if subject:
        fit_sections(page, subject, account.appraisal)
        parameter_sections(page, account, subject)
    search_sections(page, run)
    repeat_section(page, run)
    return page


def _facts(run: ReportedRun, is_stale: bool) -> Iterator[tuple[str, str]]:
    account, record = run.account, run.account.record
    if run.from_checkpoint:
        checkpoint = f"the checkpoint after {count(record.epochs, 'epoch')}"
        yield (
            "Made from",
            f"{checkpoint if record.epochs else 'no checkpoint'}; report again for later ones",
        )
    if record.parameters:
        likelihood = run.problem.study.likelihood
        kind = "the sum of squared residuals, each divided by its sd"
        if likelihood:
            kind = "the negative log-likelihood" + " and log-prior" * bool(likelihood.priors)
        elif record.weighting:
            kind = "the sum of squared residuals, weighted by the noise that they show"
        elif not record.sd_given:
            kind = "the sum of squared residuals; without an sd, each is scaled by its curve's size"
        yield "Cost", f"{record.cost:.7g}: {kind}"
    if account.appraisal:
        yield from caveats(account.appraisal)
    if account.findings:
        yield from analysis_facts(account.findings)
    if is_stale:
        yield "Analysis", f"left out, since {UNCERTAINTY} is of an earlier result"
    yield from run_facts(record)
