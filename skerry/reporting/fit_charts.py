"""Charts of the data against the fit."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from skerry.analysis.subject import Subject, displaced
from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.errors import InputError, SimulationError
from skerry.models.formulas.expression import Expression
from skerry.models.ode.readout import Points
from skerry.models.ode.time_courses import time_grid
from skerry.reporting.charts import BLUE, COLOURS, INK, Axis, Chart, ChartGrid, Kind, Mark, spaced
from skerry.reporting.misfit import Misfit
from skerry.reporting.panels import Panel, Trace, formula_numbers, panels
from skerry.reporting.residual_charts import parity_chart
from skerry.reporting.steady_charts import experiment_charts, is_crowded, observable_chart
from skerry.runs.findings import Band

MOST_PANELS, MOST_ASKED = 12, 64  # of a figure: by default, and when observables are named
MOST_POINTS = 2_000  # of one series
_VERTICES = 200_000  # shared out among the lines
_CENSORED: dict[int, Kind] = {0: "points", -1: "below", 1: "above"}

Lines = dict[Trace, tuple[Floats, Floats]]


class FitCharts:
    def __init__(self, subject: Subject, bands: Sequence[Band] = ()) -> None:
        self.subject, self.panels = subject, panels(subject)
        self._bands = {(band.experiment, band.observable): band for band in bands}
        self.misfit = Misfit(subject)
        self._formula = formula_numbers(subject)

    def apart(self, chosen: Sequence[Panel]) -> list[Chart]:
        """Give each panel a chart."""
        lines = self._lines(chosen)
        return [self._chart(panel, lines, BLUE) for panel in chosen]

    def overview(self, experiments: Collection[str], observables: Collection[str]) -> ChartGrid:
        """A chart per observable with a colour per experiment, of those named or else of all.

        Of too many, those shown run from the worst fit to the best, and a last holds every point.
        """
        subject, data = self.subject, self.subject.data
        named = np.isin(data.experiment, _places(subject.experiments, experiments))
        named &= np.isin(data.observable, _places(subject.observables, observables))
        if not (wanted := [panel for panel in self.panels if named[panel.rows].any()]):
            raise InputError("None of those observables is measured in those experiments.")
        by_experiment: dict[int, list[Panel]] = {}
        for panel in wanted:
            if panel.experiment is not None:
                by_experiment.setdefault(panel.experiment, []).append(panel)
        courses = self._sample(list(by_experiment.values()), len(COLOURS))
        by_observable: dict[int, list[Panel]] = {}
        for panel in sorted((p for each in courses for p in each), key=lambda p: p.observable):
            by_observable.setdefault(panel.observable, []).append(panel)
        groups = [*by_observable.values(), *([p] for p in wanted if p.experiment is None)]
        most = MOST_ASKED if observables else MOST_PANELS
        is_partial = len(groups) > most or len(courses) < len(by_experiment)
        groups = self._sample(groups, most - is_partial)

        shown = [panel for group in groups for panel in group]
        present = sorted({panel.experiment for panel in shown if panel.experiment is not None})
        colours, lines = dict(zip(present, COLOURS, strict=False)), self._lines(shown)
        charts = [self._overlay(group, colours, lines) for group in groups]
        kind = (
            "Measured against fitted"
            if all(map(is_crowded, shown))
            else "Fit (lines) and data (points)"
        )
        title = f"{kind}, cost {subject.cost:.6g}"
        if is_partial:
            charts.append(parity_chart(subject))
            title += f"\n{len(shown):,} of {len(wanted):,} curves, from the worst fit to the best"
        legend = tuple((subject.experiments[e], colour) for e, colour in colours.items())
        return ChartGrid(title, charts, legend if len(subject.experiments) > 1 else ())

    def by_experiment(self, named: Collection[str]) -> ChartGrid:
        """The experiments that are named, or else a sample from the worst fit to the best."""
        every = experiment_charts(self.subject, self.panels)
        every = [each for each in every if not named or each[0].title in named]
        every.sort(key=lambda each: -self.misfit.of(each[1]))
        charts = [every[i][0] for i in spaced(len(every), MOST_ASKED if named else MOST_PANELS)]
        title = "Each observable's change from its median over the experiments"
        if len(charts) < len(every):
            title += (
                f"\n{len(charts)} of {len(every):,} experiments, from the worst fit to the best"
            )
        return ChartGrid(title, charts)

    def _sample(self, groups: list[list[Panel]], most: int) -> list[list[Panel]]:
        if len(groups) <= most:
            return groups
        groups.sort(
            key=lambda group: -self.misfit.of(np.concatenate([each.rows for each in group]))
        )
        return [groups[place] for place in spaced(len(groups), most)]

    def _lines(self, chosen: Sequence[Panel]) -> Lines:
        """Simulate the time courses between their measurements, unless the model fails there."""
        model = self.subject.objective.written
        timed = [(p, p.experiment, s) for p in chosen if p.experiment is not None for s in p.series]
        timed = [each for each in timed if np.ptp(each[2].x) or len(each[0].series) == 1]
        if not (model and timed):
            return {}
        study, even = model.study, int(np.clip(_VERTICES // len(timed), 21, 201))
        grids: dict[int, Floats] = {}
        formulas: dict[Expression, int] = {}
        times, numbers = [], []
        for panel, e, series in timed:
            if e not in grids:
                grid = time_grid(study, e, even)
                grid = grid[np.isfinite(grid)]
                if panel.x.log:
                    grid = np.union1d(grid, np.geomspace(panel.x.least / 8, grid[-1], even // 2))
                grids[e] = grid[grid >= study.experiments[e].start]
            grid = grids[e][grids[e] <= series.x[-1]]
            times.append(grid[spaced(len(grid), MOST_POINTS)])
            formula = study.observables[panel.observable].formula
            if study.likelihood and (own := self._formula[series.rows[0]]) >= 0:
                formula = study.likelihood.formulas[own]
            numbers.append((e, formulas.setdefault(formula, len(formulas))))
        sizes = [len(each) for each in times]
        experiment, number = np.repeat(numbers, sizes, axis=0).T
        points = Points(tuple(formulas), experiment, number, np.concatenate(times))
        with suppress(SimulationError):
            values = np.split(model.values_at(self.subject.x, points), np.cumsum(sizes)[:-1])
            return {each[2]: (t, v) for each, t, v in zip(timed, times, values, strict=True)}
        return {}

    def _chart(self, panel: Panel, lines: Lines, plain: str) -> Chart:
        if is_crowded(panel):
            return observable_chart(self.subject, panel)
        labelled = len(panel.series) > 1 and panel.experiment is None
        marks: list[Mark] = []
        legend = []
        for place, series in enumerate(panel.series):
            colour = COLOURS[place % len(COLOURS)] if len(panel.series) > 1 else plain
            marks += self._marks(panel, series, lines, colour, alone=len(panel.series) == 1)
            legend += [(series.label, colour)] * labelled
        y = Axis(log=bool(self.subject.log_base[panel.series[0].rows[0]]))
        title = self.subject.observables[panel.observable]
        return Chart(title, panel.x, y, marks, panel.subtitle, tuple(legend))

    def _overlay(
        self,
        group: Sequence[Panel],
        colours: dict[int, str],
        lines: Lines,
    ) -> Chart:
        chart = self._chart(group[0], lines, INK if colours else BLUE)
        if group[0].experiment is None:
            return chart
        marks = [
            mark
            for panel in group
            for series in panel.series
            for mark in self._marks(panel, series, lines, colours[panel.experiment or 0], False)
        ]
        least = min(panel.x.least for panel in group)
        return replace(chart, x=Axis(chart.x.label, least > 0, least), marks=marks, subtitle="")

    def _marks(
        self,
        panel: Panel,
        series: Trace,
        lines: Lines,
        colour: str,
        alone: bool,
    ) -> Iterator[Mark]:
        subject, kept = self.subject, spaced(len(series.rows), MOST_POINTS)
        rows, x = series.rows[kept], series.x[kept]
        value, fitted, base = (
            subject.data.value[rows],
            subject.predicted[rows],
            subject.log_base[rows],
        )
        along, line = lines.get(series, (x, fitted))
        low, high = min(value.min(), fitted.min()), max(value.max(), fitted.max())
        if base[0]:  # a curve that starts from nothing would stretch a log scale without end
            line = np.where(line > low / 10, line, np.nan)
        if bands := self._band(panel, rows, x):
            # A band has few times, so its width is carried over to the line's own.
            at, middle, *known = bands
            with np.errstate(all="ignore"):
                widths = [np.log(e / middle) if base[0] else e - middle for e in known]
            moves = [np.interp(along, at, width, np.nan, np.nan) for width in widths]
            ends = [displaced(line, move, np.sign(base[:1])) for move in moves]
            # One that is far wider than the data runs off the chart.
            reach = (low / 10, high * 10) if base[0] else (2 * low - high, 2 * high - low)
            kinds: tuple[Kind, ...] = ("band", "halo") if alone else ("band",)
            for kind, lower, upper in zip(kinds, ends[::2], ends[1::2], strict=False):
                framed = not ((lower < reach[0]).any() or (upper > reach[1]).any())
                yield Mark(kind, colour, along, lower, upper, framed)
        yield Mark("levels" if panel.x.names or not np.ptp(along) else "line", colour, along, line)
        ink, exact = INK if alone else colour, subject.observed[rows]
        if subject.data.sd_given or subject.likelihood:
            ends = [displaced(value, side * subject.sd[rows], base)[exact] for side in (-1, 1)]
            yield Mark("bars", ink, x[exact], ends[0], ends[1])
        censored = subject.likelihood.censored[rows] if subject.likelihood else 0 * rows
        for side, kind in _CENSORED.items():
            if (these := censored == side).any():
                yield Mark(kind, ink, x[these], value[these])

    def _band(self, panel: Panel, rows: Ints, x: Floats) -> list[Floats]:
        """Return places, the fit, and the ends for the curve and for a new measurement."""
        if not self._bands or panel.x.names:
            return []
        if panel.experiment is not None:
            whole = self._own_band(rows[0])
            return list(whole) if whole.size else []
        columns, time = [], self.subject.data.time
        for place, row in zip(*np.unique(x, return_index=True), strict=True):
            whole = self._own_band(rows[row])
            if len(match := np.flatnonzero(whole[0] == time[rows[row]])):
                columns.append([place, *whole[1:, match[0]]])
        return list(np.transpose(columns)) if len(columns) > 1 else []

    def _own_band(self, row: int) -> Floats:
        """An analysis has bands only for the formula of each curve's first measurement."""
        subject, data = self.subject, self.subject.data
        key = subject.experiments[data.experiment[row]], subject.observables[data.observable[row]]
        first = np.searchsorted(subject.curve, subject.curve[row])
        if not (band := self._bands.get(key)) or self._formula[row] != self._formula[first]:
            return np.empty((6, 0))
        times = [np.inf if time is None else time for time in band.time]
        ends = band.lower, band.upper, band.new_lower, band.new_upper
        return np.array([times, band.fit, *ends], np.float64)  # None becomes NaN


def _places(names: Sequence[str], asked: Collection[str]) -> list[int]:
    return [place for place, name in enumerate(names) if not asked or name in asked]
