"""Puts a run's page and its figure files together."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from skerry import __version__
from skerry.analysis.wording import analysis_facts, caveats
from skerry.cluster.storage.store import RunStore
from skerry.console.wording import count
from skerry.reporting.account import ReportedRun
from skerry.reporting.figures import KINDS, Undrawable, sheet
from skerry.reporting.fit_sections import fit_sections
from skerry.reporting.gains import gains_section
from skerry.reporting.page import ReportPage
from skerry.reporting.parameter_sections import parameter_sections
from skerry.reporting.posterior import posterior_section
from skerry.reporting.predictions import prediction_section
from skerry.reporting.search_sections import repeat_section, search_sections
from skerry.reporting.summary import run_facts
from skerry.reporting.verdict import verdict
from skerry.runs.findings import UNCERTAINTY

PRINT_DPI = 300


def figure_files(run: ReportedRun, form: str) -> dict[str, bytes | None]:
    from skerry.reporting.pictures import draw  # matplotlib is slow to load

    files: dict[str, bytes | None] = {}
    for kind in KINDS:
        files[name := f"figures/{kind}.{form}"] = None
        with suppress(Undrawable):
            files[name] = draw(sheet(run.account, kind)).saved(form, PRINT_DPI)
    return files


def report_page(store: RunStore, run: ReportedRun) -> ReportPage:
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
        gains_section(page, study, account.record.x)
    if run.prediction:
        prediction_section(page, *run.prediction)
    if run.posterior:
        posterior_section(page, *run.posterior)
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
