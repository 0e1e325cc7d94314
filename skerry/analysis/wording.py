"""How findings read on a terminal."""

import math
from collections.abc import Iterator, Mapping, Sequence

from skerry.analysis.judgement import (
    LISTED,
    Claim,
    basis,
    better_point,
    fit_point,
    parameters_point,
    quality,
    some,
)
from skerry.console.wording import count, printable
from skerry.runs.findings import (
    BETTER,
    FEWEST_REPLICATES,
    Appraisal,
    Estimate,
    Findings,
    Interval,
)

MOST_ROWS, EXCERPT_ROWS = 200, 30

Fact = tuple[str, str]

_MARKS = {
    "determined": "",
    "ambiguous": "ambiguous",
    "one-sided": "",
    "weak": "undetermined",
    "redundant": "undetermined",
    "pruned": "pruned",
}


def page(table: Sequence[str], facts: Sequence[Fact]) -> str:
    """Put the table first, so that the verdict stays on the screen after a long one."""
    return "\n".join([*table, "", *(f"{label:<14}{_line(text)}" for label, text in facts)])


def parameter_table(
    values: Mapping[str, float],
    estimates: Mapping[str, Estimate],
    on_bound: Mapping[str, str],
    file: str,
    bootstrap: Mapping[str, Interval] | None = None,
) -> list[str]:
    """List the parameters or, of very many, the first of those that need a look."""
    names = list(values)
    if len(names) > MOST_ROWS:
        doubtful = {n for n, e in estimates.items() if not e.identifiable and e.verdict != "pruned"}
        names = sorted(names, key=lambda n: (n not in on_bound, n not in doubtful))[:EXCERPT_ROWS]
    headers = ["Std. error", "95% interval"] * bool(estimates) + ["Bootstrap"] * bool(bootstrap)
    rows = [["Parameter", "Value", *headers, ""]]
    for name in names:
        cells, marks = [], [f"on {on_bound[name]} bound"] if name in on_bound else []
        if estimate := estimates.get(name):
            cells += ["" if estimate.se is None else f"{estimate.se:.3g}", _span(estimate)]
            marks.append(_MARKS[estimate.verdict])
        if bootstrap:
            cells.append(_span(bootstrap[name]))
        value = _beside(values[name], estimate.se if estimate else None)
        rows.append([_line(name), value, *cells, ", ".join(filter(None, marks))])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            cell.rjust(width) if 0 < place < len(row) - 1 else cell.ljust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]
    if rest := len(values) - len(names):
        lines.append(f"... and {rest:,} more in {file}")
    return lines


def appraisal_facts(found: Appraisal) -> Iterator[Fact]:
    yield ("Poor fit" if found.goodness.poor else "Fit"), quality(found)
    if found.poorly_fitted:
        yield "Fitted poorly", some(found.poorly_fitted)
    yield "Intervals", basis(found)
    yield from caveats(found)


def verdict_facts(points: Sequence[Claim]) -> list[Fact]:
    return [("" if place else "Verdict", point.claim) for place, point in enumerate(points)]


def caveats(found: Appraisal) -> Iterator[Fact]:
    """Say what the verdict leaves to be said of the parameters."""
    if not found.at_minimum:
        yield "Not a minimum", "a longer search would lower the cost, and move the intervals"
    yield from _optimum_facts(found)
    free = sum(each.verdict != "pruned" for each in found.parameters.values())
    if found.rank is not None and found.rank < free - 1:
        yield (
            "Too many",
            f"there are more parameters than the data can fix: at most "
            f"{count(found.rank, 'combination')} of the {free:,}. Many other values fit as well, "
            "so judge the model by `skerry predict`",
        )
    for each in found.combinations[:LISTED]:
        yield "Undetermined", f"{some(each.parameters)}: {each.text}"
    if rest := len(found.combinations[LISTED:]):
        yield "Undetermined", f"and {count(rest, 'more group')}"
    named = {name for each in found.combinations for name in each.parameters}
    for verdict, label, text in (
        ("weak", "Undetermined", "no interval could be closed"),
        ("one-sided", "One-sided", "the data set a limit on one side only"),
    ):
        if names := [
            n for n, e in found.parameters.items() if e.verdict == verdict and n not in named
        ]:
            yield label, f"{some(names)}: {text}"
    if any(e.verdict == "weak" and e.method == "fisher" for e in found.parameters.values()):
        yield "Note", "profiles may find limits that these linear intervals cannot vouch for"


def _optimum_facts(found: Appraisal) -> Iterator[Fact]:
    for each in found.other_optima[:LISTED]:
        differing = [
            f"{name} = {_beside(value, found.parameters[name].se, 4)}"
            for name, value in each.parameters.items()
            if found.parameters[name].excludes(value)
        ] or [f"{name} = {value:.4g}" for name, value in each.parameters.items()]
        yield "Other optimum", f"{some(differing)}, at a cost of {each.cost:.7g}"
    if rest := len(found.other_optima[LISTED:]):
        yield "Other optimum", f"and {rest:,} more, under other_optima"
    if names := [name for name, each in found.parameters.items() if each.verdict == "ambiguous"]:
        yield (
            "Ambiguous",
            f"{some(names)}: the intervals are those of one optimum. If you know which is right, "
            "set bounds that leave out the rest",
        )


def describe(found: Findings) -> str:
    values = {name: each.value for name, each in found.parameters.items()}
    bootstrap = found.bootstrap.parameters if found.bootstrap else None
    table = parameter_table(values, found.parameters, {}, "uncertainty.json", bootstrap)
    return page(table if values else [], finding_facts(found)).lstrip("\n")


def finding_facts(found: Findings) -> list[Fact]:
    points = [better_point(found.better)] if found.better else []
    points += fit_point(found), parameters_point(found)
    return [*appraisal_facts(found), *analysis_facts(found), *verdict_facts(points)]


def analysis_facts(found: Findings) -> list[Fact]:
    """Say what an analysis adds to the appraisal of a fit."""
    return [*_linear_facts(found), *_refit_facts(found)]


def _linear_facts(found: Findings) -> Iterator[Fact]:
    if found.correlations:
        names, matrix = list(found.correlations.names), found.correlations.matrix
        pairs = [
            (row[j], j, i) for i, row in enumerate(matrix) for j in range(i) if abs(row[j]) > 0.95
        ]
        if pairs := sorted(pairs, key=lambda pair: -abs(pair[0])):
            yield (
                "Correlated",
                some([f"{names[i]} with {names[j]} ({r:.3f})" for r, i, j in pairs], 3),
            )
    if c := found.criteria:
        aicc = "" if c.aicc is None else f", AICc {c.aicc:.2f}"
        parameters = count(c.parameters, "parameter")
        parameters += ", with those of the noise" * (c.parameters > len(found.parameters))
        yield "Criteria", f"AIC {c.aic:.2f}{aicc}, BIC {c.bic:.2f}, for {parameters}"


def _refit_facts(found: Findings) -> Iterator[Fact]:
    remarks = [f"{n}: {remark}" for n, each in found.profiles.items() for remark in each.remarks]
    yield from (("Profile", remark) for remark in remarks[:LISTED])
    if b := found.bootstrap:
        few = f"; intervals need {FEWEST_REPLICATES}" * (b.refits < FEWEST_REPLICATES)
        yield (
            "Bootstrap",
            count(b.refits, "refit") + f", {b.failed:,} failed" * bool(b.failed) + few,
        )
    if s := found.seeds:
        costs = [cost for cost in s.costs if cost is not None]
        span = f"; costs from {min(costs):.7g} to {max(costs):.7g}" if costs else ""
        yield "Seeds", f"{s.agreeing:,} of {len(s.seeds):,} reached the best fit{span}"
    worst = sorted(found.left_out.items(), key=lambda item: -(item[1].predicted_rms or 1e300))
    for name, each in worst[:LISTED]:
        error = "cannot be" if each.predicted_rms is None else f"{each.predicted_rms:.3g} when"
        borrowed = f", given its own {some(each.borrowed)}" if each.borrowed else ""
        yield (
            "Left out",
            f"{name}: rms residual {each.fitted_rms:.3g} when fitted, {error} predicted{borrowed}",
        )
    if found.unfinished:
        yield "Unfinished", f"{count(found.unfinished, 'task')}; repeat the command to go on"
    if better := found.better:
        beside = "below" if better.cost < found.cost else "with fewer kinetic orders than at"
        yield (
            "Better fit",
            f"{better.found_by} found a cost of {better.cost:.7g}, {beside} "
            f"{found.cost:.7g}, so the above is not about the best fit. Fit again with "
            f"`--start-from RUN/{BETTER}`, or `start_from=uncertainty.better.parameters`",
        )


def _beside(value: float, error: float | None, digits: int = 6) -> str:
    """Give more digits where the standard error would otherwise be lost in rounding."""
    if error and 1e-14 < (ratio := error / abs(value or 1)) < 1:
        digits = max(digits, 1 - math.floor(math.log10(ratio)))
    return f"{value:.{digits}g}"


def _span(interval: Interval) -> str:
    """Give enough digits to tell the ends apart."""
    lower, upper = interval.lower, interval.upper
    if lower is None or upper is None:
        return (
            f"below {upper:.4g}"
            if upper is not None
            else ""
            if lower is None
            else f"above {lower:.4g}"
        )
    digits = next((n for n in range(3, 15) if f"{lower:.{n - 1}g}" != f"{upper:.{n - 1}g}"), 15)
    return f"{lower:.{max(digits, 4)}g} to {upper:.{max(digits, 4)}g}"


def _line(text: str) -> str:
    return printable(text).replace("\n", r"\n")
