"""How a posterior reads, in words, in charts and in the report."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from skerry.analysis.judgement import LISTED, some
from skerry.analysis.wording import Fact
from skerry.console.wording import count
from skerry.reporting.charts import BLUE, COLOURS, Axis, Chart, ChartGrid, Mark, spaced
from skerry.reporting.figures import check_names, first_of
from skerry.reporting.page import ReportPage
from skerry.runs.posterior import LEAST_ESS, MOST_RHAT, PosteriorSummary, column_of

MOST_CHARTS, MOST_DRAWN = 100, 36
_BINS, _TRACED = 40, 150


def posterior_facts(found: PosteriorSummary) -> list[Fact]:
    facts = [
        ("Draws", f"{found.draws:,} from {count(found.chains, 'chain')}, seed {found.seed}"),
        ("Prior", found.prior),
    ]
    shown = found.optima[: LISTED + 1]
    values = np.array([each.x for each in found.optima])
    if shown:
        apart = np.ptp(values, axis=0) > 0.01 * np.abs(values).max(axis=0)
        for each in shown:
            named = [
                f"{n} = {v:.4g}"
                for (n, v), a in zip(each.parameters.items(), apart, strict=True)
                if a
            ]
            facts.append(("Optimum", f"{each.share:.1%} of the draws are near {some(named)}"))
    return [*facts, *(("Note", note) for note in found.notes), _convergence(found)]


def _convergence(found: PosteriorSummary) -> Fact:
    every = found.parameters
    rhat, ess = max(e.rhat or np.inf for e in every.values()), min(e.ess for e in every.values())
    if found.converged:
        return "Converged", f"R-hat is at most {rhat:.3f}, with {ess:,.0f} effective draws or more"
    faults = []
    if names := [name for name, each in every.items() if not each.is_mixed]:
        faults.append(f"the chains disagree on {some(names)} (R-hat {rhat:.3f}, over {MOST_RHAT})")
    if names := [name for name, each in every.items() if not each.is_enough]:
        faults.append(f"{some(names)}: as few as {ess:,.0f} effective draws, of {LEAST_ESS} needed")
    more = int(found.draws * np.clip(2 * LEAST_ESS / max(ess, 1), 2, 10))
    advice = f"Go on with --draws {int(round(more, 1 - len(str(more))))}"
    if rhat > 1.1:
        advice += ", or fix or narrow the parameters that the data do not determine"
    return "Not converged", f"do not rely on these draws: {'; '.join(faults)}. {advice}"


def marginal_columns(found: PosteriorSummary) -> dict[str, list[Any]]:
    headers = {
        "median": "Median",
        "lower": "95% from",
        "upper": "95% to",
        "rhat": "R-hat",
        "ess_bulk": "Bulk ESS",
        "ess_tail": "Tail ESS",
    }
    columns: dict[str, list[Any]] = {"Parameter": list(found.parameters)}
    for key, header in headers.items():
        own = np.array([getattr(each, key) for each in found.parameters.values()], np.float64)
        columns[header] = (own.round() if key.startswith("ess") else own).tolist()
    columns["R-hat"] = [f"{each:.3f}" for each in columns["R-hat"]]
    return columns | {"Prior": [each.prior for each in found.parameters.values()]}


def posterior_section(page: ReportPage, found: PosteriorSummary, table: pa.Table) -> None:
    names = list(found.parameters)
    page.section("Posterior")
    page.facts(posterior_facts(found)[::-1])
    doubtful = [not (each.is_mixed and each.is_enough) for each in found.parameters.values()]
    page.table("", marginal_columns(found), {"Not converged": doubtful})
    page.text(
        "Each chart of draws is followed by its chains, which should be alike.",
        first_of(MOST_CHARTS, len(names), "parameters"),
    )
    pairs = zip(*(_charts(kind, table, names[:MOST_CHARTS]) for kind in KINDS), strict=True)
    page.charts([chart for pair in pairs for chart in pair])


KINDS = ("marginals", "traces")


def posterior_sheet(
    found: PosteriorSummary, table: pa.Table, kind: str, parameters: Collection[str]
) -> ChartGrid:
    check_names("figure", [kind], KINDS)
    check_names("sampled parameter", parameters, list(found.parameters))
    names = list(parameters or found.parameters)
    title = "Posterior" + ", not converged" * (not found.converged)
    title = f"{title}\n{first_of(MOST_DRAWN, len(names), 'parameters')}".strip()
    return ChartGrid(title, list(_charts(kind, table, names[:MOST_DRAWN])))


def _charts(kind: str, table: pa.Table, names: list[str]) -> Iterator[Chart]:
    chain, draw = (table[key].to_numpy() for key in ("chain", "draw"))
    for name in names:
        values = table[column_of(name)].to_numpy()
        scale = Axis.spanning("", values, 10)
        if kind == "marginals":
            is_log = scale.log and not scale.least
            shares, edges = np.histogram(np.log(values) if is_log else values, _BINS)
            x = (np.exp(edges) if is_log else edges).repeat(2)[1:-1]
            y = shares.repeat(2) / len(values)
            marks = [Mark("band", BLUE, x, np.zeros(len(x)), y), Mark("line", BLUE, x, y)]
            yield Chart(name, Axis(log=is_log), Axis("share of the draws"), marks)
            continue
        marks = []
        for number, colour in zip(np.unique(chain), COLOURS, strict=False):
            rows = np.flatnonzero(chain == number)
            rows = rows[spaced(len(rows), _TRACED)]
            marks.append(Mark("faint", colour, 1.0 * draw[rows], values[rows]))
        yield Chart(name, Axis("draw", whole=True), scale, marks)
