"""Turns states at output times into the values of observables."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.formulas.expression import Expression, names, substitute
from skerry.models.formulas.formula_set import Entry, FormulaSet
from skerry.models.ode.system import System
from skerry.models.ode.timetable import Timetable
from skerry.models.study.description import Study

_STATE = "@"  # marks a state apart from an estimated parameter


@dataclass(frozen=True, eq=False)
class Points:
    """Where values are wanted. `formula` indexes `formulas`, which speak of symbols and fluxes."""

    formulas: tuple[Expression, ...]
    experiment: Ints
    formula: Ints
    time: Floats

    def only(self, some: slice) -> "Points":
        return Points(self.formulas, self.experiment[some], self.formula[some], self.time[some])

    def times(self, experiments: int) -> list[Floats]:
        """Return each experiment's distinct times, rising."""
        return [np.unique(self.time[own]) for own in self.by_experiment(experiments)]

    def by_experiment(self, experiments: int) -> list[Ints]:
        """Return the places of each experiment's points."""
        order = np.argsort(self.experiment, kind="stable")
        return np.split(order, self.experiment[order].searchsorted(np.arange(1, experiments)))


class Readout:
    """The inputs of its formulas are the parameters, then the (rows, watched states) outputs."""

    def __init__(self, study: Study, system: System, timetable: Timetable, points: Points) -> None:
        self._system, self._timetable, self._points = system, timetable, points
        self._experiments, count = study.experiments, len(study.experiments)
        self._column = {name: place for place, name in enumerate(study.box.names)}
        rates = {flux.name: flux.rate for flux in study.fluxes}
        self._formulas = [substitute(f, lambda n: rates.get(n, n)) for f in points.formulas]
        used = {name for f in np.unique(points.formula) for name in names(self._formulas[f])}
        watched = [name for name in system.states if name in used]
        self._watched = {name: place for place, name in enumerate(watched)}
        self.watch: Ints = np.array([system.index[name] for name in watched], dtype=np.int64)
        self.row: Ints = np.empty(len(points.time), dtype=np.int64)
        for course, here in zip(timetable.course, points.by_experiment(count), strict=True):
            first, last = timetable.row_start[course : course + 2]
            self.row[here] = first + timetable.row_time[first:last].searchsorted(points.time[here])
        bare = np.array(
            [self._watched.get(f, -1) if isinstance(f, str) else -1 for f in self._formulas]
        )[points.formula]
        self.output: Ints = np.where(bare < 0, -1, self.row * len(watched) + bare)
        """For each point that is just a state, its place among the outputs; else -1."""

    def formulas(self, chosen: Ints) -> FormulaSet:
        """Return the set whose results are the chosen points."""
        return FormulaSet(self.entries(chosen))

    def entries(self, chosen: Ints) -> Iterator[Entry]:
        """Yield their formulas, which speak of estimated parameters and of outputs."""
        parameters = len(self._column)
        plain = np.flatnonzero(self.output[chosen] >= 0)
        if len(plain):
            yield (
                _STATE,
                plain.tolist(),
                lambda _: (parameters + self.output[chosen[plain]]).tolist(),
            )
        rest = np.flatnonzero(self.output[chosen] < 0)
        rows = self.row[chosen[rest]]
        shape = len(self._experiments), len(self._timetable.segments), len(self._formulas)
        own = self._points.experiment[chosen[rest]], self._timetable.row_segment[rows]
        keys = np.ravel_multi_index((*own, self._points.formula[chosen[rest]]), shape)
        order = np.argsort(keys, kind="stable")
        for members in (
            np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(rest) else ()
        ):
            experiment, segment, formula = map(int, np.unravel_index(keys[members[0]], shape))
            yield self._entry(experiment, segment, formula, rest[members], rows[members])

    def _entry(
        self, experiment: int, segment: int, formula: int, results: Ints, rows: Ints
    ) -> Entry:
        own, values = self._experiments[experiment].values, self._timetable.segments[segment].values

        def meaning(name: str) -> Expression:
            if name in self._watched:
                return _STATE + name
            return own[name] if name in own else values[name]

        def columns(name: str) -> list[int]:
            if name.startswith(_STATE):
                first = len(self._column) + self._watched[name.removeprefix(_STATE)]
                return list((first + rows * len(self._watched)).tolist())
            return [self._column[name]] * len(rows)

        return substitute(self._formulas[formula], meaning), results.tolist(), columns
