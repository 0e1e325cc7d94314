"""How predictions read, in words, in charts and in the report."""

from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import bdtr

from skerry.analysis.judgement import some
from skerry.analysis.wording import Fact
from skerry.console.wording import count
from skerry.models.core.arrays import Floats, Ints
from skerry.reporting.charts import BLUE, Axis, Chart, ChartGrid, Mark, spaced
from skerry.reporting.figures import check_names, first_of
from skerry.reporting.page import ReportPage
from skerry.runs.findings import LEVEL, POOR
from skerry.runs.predictions import DataScore, PredictionSummary

MOST_CHARTS, MOST_DRAWN, MOST_TIMES, MOST_STEADY = 200, 24, 200, 5_000
_GROSS = 6.0  # sd: a miss that speaks for itself
_STRAINS = 30  # of one chart


def prediction_facts(found: PredictionSummary, table: pa.Table) -> list[Fact]:
    experiments, observables = (len(table[key].unique()) for key in ("experiment", "observable"))
    facts = [
        (
            "Predicted",
            f"{count(len(table), 'value')} of {count(observables, 'quantity', 'quantities')} "
            f"in {count(experiments, 'experiment')}",
        ),
        ("Intervals", f"95%, from an ensemble of {count(found.members, 'fit')}"),
    ]
    if changes := [f"{name} = {value:g}" for name, value in found.request.set.items()]:
        facts.append(("With", ", ".join(changes)))
    if found.score and found.score.measurements:
        facts.append(("New data", _score(found.score)))
        facts.append(("Verdict", _verdict(found.score)))
        missed = [n for n, s in found.scores.items() if _is_missed(s, len(found.scores))]
        if missed and len(found.scores) > 1:
            facts.append(("Missed", some(missed)))
    return facts + [("Note", note) for note in found.notes]


def _score(score: DataScore) -> str:
    return (
        f"{score.covered:,} of {count(score.measurements, 'measurement')} "
        f"({score.covered / score.measurements:.0%}) within their 95% intervals; the best fit has "
        f"a chi-squared of {score.chi2:.4g}, and misses by {score.rms:.3g} sd (rms)"
    )


def _verdict(score: DataScore) -> str:
    if _is_missed(score, 1):
        return "The new data depart from the predictions, beyond what noise and the fit explain"
    return "The new data show no clear departure from the predictions"


def _is_missed(score: DataScore, tests: int) -> bool:
    """Measurements share the errors of a prediction, so a small shortfall says nothing."""
    is_rare = bdtr(score.covered, score.measurements, LEVEL) < POOR / tests
    return bool(is_rare and score.covered < 0.8 * score.measurements) or score.worst > _GROSS


def prediction_section(page: ReportPage, found: PredictionSummary, table: pa.Table) -> None:
    page.section("Predictions")
    page.text("These are from the latest `skerry predict`, with their 95% intervals.")
    page.facts(prediction_facts(found, table))
    if scores := list(found.scores.values()):
        columns: dict[str, list[Any]] = {
            "Experiment": list(found.scores),
            "Measurements": [each.measurements for each in scores],
            "Within the interval": [each.covered for each in scores],
            "Error in sd (rms)": [each.rms for each in scores],
        }
        page.table("Data that were not fitted", columns)
    curves = _Curves(table)
    if charts := list(islice(curves.courses(), MOST_CHARTS)):
        page.text(first_of(MOST_CHARTS, len(curves.timed), "time courses"))
        page.charts(charts)
    if len(steady := curves.steady):
        rows = table.take(steady[:MOST_STEADY]).to_pydict()
        headers = ("Experiment", "", "Quantity", "Value", "95% from", "95% to")
        title = f"Steady states. {first_of(MOST_STEADY, len(steady), 'values')}".rstrip(". ")
        page.table(title, {h: own for h, own in zip(headers, rows.values(), strict=True) if h})


def prediction_sheet(
    table: pa.Table, experiments: Collection[str], observables: Collection[str]
) -> ChartGrid:
    for key, names in (("experiment", experiments), ("observable", observables)):
        check_names(key, names, table[key].unique().to_pylist())
        table = table.filter(np.isin(table[key].to_pylist(), list(names))) if names else table
    curves = _Curves(table)
    charts = [*islice(curves.courses(), MOST_DRAWN + 1), *islice(curves.levels(), MOST_DRAWN + 1)]
    rest = f": the first {MOST_DRAWN} charts" * (len(charts) > MOST_DRAWN)
    return ChartGrid(f"Predictions and their 95% intervals{rest}", charts[:MOST_DRAWN])


class _Curves:
    """The table is in the order of experiment, observable and time."""

    def __init__(self, table: pa.Table) -> None:
        self._table, self._time = table, table["time"].to_numpy()
        self._experiment, self._observable = (
            table[key].combine_chunks().dictionary_encode().indices.to_numpy()
            for key in ("experiment", "observable")
        )
        self.steady = np.flatnonzero(np.isinf(self._time))
        finite = np.flatnonzero(np.isfinite(self._time))
        cuts = np.diff(self._experiment[finite]) | np.diff(self._observable[finite])
        curves = np.split(finite, np.flatnonzero(cuts) + 1)
        # A lone initial value, as beside a steady state, is no time course.
        least = 2 if len(self.steady) else 1
        self.timed = [rows for rows in curves if len(rows) >= least]

    def courses(self) -> Iterator[Chart]:
        for rows in self.timed:
            rows = rows[spaced(len(rows), MOST_TIMES)]
            time, (value, lower, upper) = self._time[rows], self._values(rows)
            if len(rows) > 5:
                marks = [Mark("band", BLUE, time, lower, upper), Mark("line", BLUE, time, value)]
            else:
                marks = [Mark("bars", BLUE, time, lower, upper), Mark("points", BLUE, time, value)]
            name, experiment = (self._name(key, rows[0]) for key in ("observable", "experiment"))
            yield Chart(name, Axis("time"), Axis(), marks, experiment)

    def levels(self) -> Iterator[Chart]:
        """Yield the steady states of each quantity, with a row for each experiment."""
        for index in np.unique(self._observable[self.steady]):
            own = self.steady[self._observable[self.steady] == index]
            for rows in np.array_split(own, -(-len(own) // _STRAINS)):
                (value, lower, upper), place = self._values(rows), np.arange(float(len(rows)))
                ends = np.ravel([lower, upper, np.full(len(rows), np.nan)], "F")
                marks = [
                    Mark("line", BLUE, ends, place.repeat(3)),
                    Mark("points", BLUE, value, place),
                ]
                names = Axis(names=tuple(self._name("experiment", row) for row in rows))
                yield Chart(self._name("observable", rows[0]), Axis("steady state"), names, marks)

    def _values(self, rows: Ints) -> Floats:
        own = self._table.take(rows)
        return np.array([own[key].to_pylist() for key in ("value", "lower", "upper")], np.float64)

    def _name(self, key: str, row: int) -> str:
        return str(self._table[key][row].as_py())
