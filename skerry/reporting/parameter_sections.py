"""The report's sections on the parameters and their uncertainty."""

import numpy as np

from skerry.analysis.subject import Subject
from skerry.reporting.account import Account
from skerry.reporting.page import ReportPage
from skerry.reporting.parameter_charts import correlation_chart, interval_charts, profile_chart
from skerry.reporting.parameter_table import parameter_columns
from skerry.runs.findings import Correlations

MOST_PAIRS, MOST_OPTIMA = 2_000, 8

_HEADERS = {
    "parameter": "Parameter",
    "value": "Value",
    "se": "Std. error",
    "lower": "95% from",
    "upper": "95% to",
    "bootstrap_se": "Bootstrap error",
    "bootstrap_lower": "Bootstrap from",
    "bootstrap_upper": "Bootstrap to",
}
_VERDICTS = {
    "determined": "",
    "ambiguous": "ambiguous, as another optimum lies outside this interval",
    "one-sided": "limited on one side",
    "weak": "undetermined",
    "redundant": "undetermined, as others make up for it or it has no effect",
    "pruned": "pruned",
}


def parameter_sections(page: ReportPage, account: Account, subject: Subject) -> None:
    record, found, box = account.record, account.findings, subject.box
    estimates = list(account.estimates.values())
    known = parameter_columns(record.parameters, record.on_bound, account.appraisal)
    columns = {header: known[name] for name, header in _HEADERS.items() if name in known}
    columns["Bounds"] = [
        f"{low:g} to {high:g}" + ", log" * int(log)
        for low, high, log in zip(box.lower, box.upper, box.log, strict=True)
    ]
    remarks = [[f"on its {side} bound" * bool(side) for side in known["on_bound"]]]
    remarks += [[_VERDICTS[each.verdict] for each in estimates]] * bool(estimates)
    columns["Note"] = ["; ".join(filter(None, each)) for each in zip(*remarks, strict=True)]
    filters = {
        "Determined": [each.identifiable for each in estimates],
        "Ambiguous": [each.verdict == "ambiguous" for each in estimates],
        "With an open end": [
            None in (e.lower, e.upper) and e.verdict != "pruned" for e in estimates
        ],
        "On a bound": [bool(side) for side in known["on_bound"]],
    }
    page.section("Parameters")
    page.text(
        "Values are on the linear scale.",
        "An empty end of an interval is open: the data set no limit there that can be vouched for. "
        "In the charts it is dashed, as far as the parameter's bound."
        * any(filters["With an open end"]),
    )
    page.table("", columns, filters, is_main=True)
    page.charts(interval_charts(box, subject.x, account.estimates, range(len(box))), wide=True)
    if account.appraisal and (others := account.appraisal.other_optima):
        page.text(
            "The data cannot tell these optima from the best. Worse fits lie between them, and the",
            "intervals above are those of the best alone.",
        )
        optima = {
            f"Optimum {number}, cost {each.cost:.7g}": each.x
            for number, each in enumerate(others[:MOST_OPTIMA], 2)
        }
        best = {f"Best, cost {record.cost:.7g}": subject.x}
        page.table("Other optima", {"Parameter": box.names, **best, **optima})
    if account.appraisal and (groups := account.appraisal.combinations):
        names = [", ".join(each.parameters) for each in groups]
        page.table(
            "What the data cannot determine", {"Parameters": names, "Why": [g.text for g in groups]}
        )
    if not found:
        page.text("For correlations, profiles and a bootstrap, run `skerry analyze`.")
        return
    if found.seeds:
        spread = {
            each.capitalize(): known[f"seeds_{each}"] for each in ("lowest", "median", "highest")
        }
        page.table("Over whole searches from other seeds", {"Parameter": box.names, **spread})
    if found.correlations and len(found.correlations.names) > 1:
        _correlations(page, found.correlations, len(box))
    if profiles := found.profiles:
        page.section("Profiles")
        page.text(
            "Each point is the lowest cost with one parameter held and the others refitted.",
            "The 95% interval is where that stays below the dashed line.",
        )
        log = dict(zip(box.names, box.log.tolist(), strict=True))
        charts = [
            profile_chart(name, each, record.parameters[name], found.cost, log[name])
            for name, each in profiles.items()
        ]
        page.charts(charts, filters={"With an open end": [bool(c.subtitle) for c in charts]})
        if notes := [(name, text) for name, each in profiles.items() for text in each.remarks]:
            page.table("", dict(zip(("Parameter", "Note"), zip(*notes, strict=True), strict=True)))


def _correlations(page: ReportPage, found: Correlations, parameters: int) -> None:
    size, matrix = len(found.names), np.array(found.matrix)
    first, second = np.triu_indices(size, 1)
    strongest = np.argsort(-np.abs(matrix[first, second]), kind="stable")[:MOST_PAIRS]
    page.section("Correlations")
    page.text(
        "Near 1 or -1, a change in one parameter can make up for a change in the other.",
        f"The analysis has them for {size:,} of the {parameters:,} parameters."
        * (size < parameters),
        f"The table has the strongest {MOST_PAIRS:,} of {len(first):,} pairs."
        * (len(first) > MOST_PAIRS),
    )
    page.charts([correlation_chart(found, range(size))], wide=True)
    first, second = first[strongest], second[strongest]
    columns = {
        "Parameter": [found.names[i] for i in first],
        "With": [found.names[i] for i in second],
    }
    page.table("Pairs, the strongest first", {**columns, "Correlation": matrix[first, second]})
