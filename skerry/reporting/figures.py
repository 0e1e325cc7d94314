"""The figures that can be asked for by name."""

from collections.abc import Collection, Sequence

from skerry.console.wording import count
from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted, suggestion
from skerry.reporting.account import Account
from skerry.reporting.charts import ChartGrid
from skerry.reporting.fit_charts import FitCharts
from skerry.reporting.parameter_charts import (
    ROWS,
    correlation_chart,
    interval_charts,
    profile_chart,
)
from skerry.reporting.residual_charts import residual_sheet
from skerry.reporting.steady_charts import MOST_NAMED

KINDS = (
    "fit",
    "experiments",
    "residuals",
    "convergence",
    "migration",
    "parameters",
    "correlations",
    "profiles",
)
MOST_PARAMETERS, MOST_PROFILES = 4 * ROWS, 36


class Undrawable(InputError):
    """A figure for which the fit has nothing to show."""


def sheet(
    account: Account,
    kind: str,
    experiments: Collection[str] = (),
    observables: Collection[str] = (),
    parameters: Collection[str] = (),
) -> ChartGrid:
    """Lay out a figure of the named things, or else of as many as can be read."""
    record, subject, found = account.record, account.subject, account.findings
    if kind not in KINDS:
        raise InputError(f"There is no figure {quoted(kind)}. Use one of: {', '.join(KINDS)}.")
    if kind in ("convergence", "migration"):
        title, course = (
            f"{count(record.evaluations, 'evaluation')}, seed {record.seed}",
            account.course,
        )
        if kind == "migration":
            return ChartGrid(title, [course.migration_chart()])
        return ChartGrid(title, [course.convergence_chart(account.is_likelihood)])
    if not record.parameters:
        raise Undrawable("The fit has no parameters yet. Resume it first.")
    if not subject:
        raise Undrawable("This result was copied, so it does not know its problem. Give `problem`.")
    box = subject.box
    check_names("experiment", experiments, subject.experiments)
    check_names("observable", observables, subject.observables)
    check_names("estimated parameter", parameters, box.names)

    def chosen(names: Sequence[str], what: str, option: str) -> list[int]:
        places = [j for j, name in enumerate(names) if not parameters or name in parameters]
        if not places:
            raise Undrawable(f"There are no {what} to draw. Give `skerry.analyze({option})`.")
        return places

    if kind == "fit":
        return FitCharts(subject, found.bands if found else ()).overview(experiments, observables)
    if kind == "experiments":
        if not (grid := FitCharts(subject).by_experiment(experiments)).charts:
            raise Undrawable(
                f"This figure is for the steady states of over {MOST_NAMED} experiments or "
                "observables. Use the figure 'fit'."
            )
        return grid
    if kind == "residuals":
        return residual_sheet(subject)
    if kind == "parameters":
        places = chosen(box.names, kind, "result")
        charts = interval_charts(box, subject.x, account.estimates, places[:MOST_PARAMETERS])
        return ChartGrid(first_of(MOST_PARAMETERS, len(places), kind), charts)
    if kind == "correlations":
        correlations = found.correlations if found else None
        places = chosen(correlations.names if correlations else (), kind, "result")
        assert correlations
        return ChartGrid("", [correlation_chart(correlations, places)])
    profiles = list(found.profiles.items()) if found else []
    places = chosen([name for name, _ in profiles], kind, "result, profiles=True")
    charts = [
        profile_chart(
            name, each, record.parameters[name], record.cost, box.log[box.names.index(name)]
        )
        for name, each in (profiles[place] for place in places[:MOST_PROFILES])
    ]
    title = "Profiles: the 95% interval is where the cost stays below the dashed line"
    return ChartGrid(f"{title}\n{first_of(MOST_PROFILES, len(places), kind)}".strip(), charts)


def check_names(noun: str, asked: Collection[str], known: Sequence[str]) -> None:
    for name in set(asked).difference(known):
        raise InputError(f"There is no {noun} {quoted(name)}.{suggestion(str(name), known)}")


def first_of(most: int, total: int, nouns: str) -> str:
    return f"The first {most} of {total:,} {nouns}" if total > most else ""
