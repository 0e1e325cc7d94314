"""Fits groups of curves that run the same way, with some of their parameters in common."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.curves.bounds import curve_bounds
from skerry.models.curves.candidates import extent
from skerry.models.curves.crossings import Crossing
from skerry.models.curves.errors import two_sided_p
from skerry.models.curves.estimates import Estimates
from skerry.models.curves.formulas import MODELS, PARAMETERS, Model
from skerry.models.curves.intervals import effective_doses
from skerry.models.curves.joint import END, HILL, MIDPOINT, START, STEEPNESS, JointTask, response
from skerry.models.curves.joint import share as share_at
from skerry.models.curves.joint_errors import JointErrors
from skerry.models.curves.noise import Noise
from skerry.models.curves.points import Runs

_GENES = {"ec50": 1.0, "slope": 1.0, "asymmetry": 1.0, "width": 2.0**80, "return_slope": 1.0}
"""Each with the value that leaves a Hill curve as it is."""

_TRIED = np.array([-0.4, *np.linspace(0, 1, 11), 1.15, 1.4])  # midpoints, along the doses
_STEPS = 200
_PLAIN_ERROR = 0.5  # doublings: a narrower interval of an EC50 needs no profile


class GroupFit:
    """The joint fit of some curves, which all fall or all rise, in the `groups` that they form.

    Responses are measured from the middle of their group's range, in units of that range.
    """

    def __init__(
        self,
        separate: Estimates,
        curves: Ints,
        groups: Runs,
        way: int,
        responds: Bools,
        noise: Noise,
    ) -> None:
        means = separate.means
        self._separate, self._curves, self._way = separate, curves, way
        self._plateaus = ("emin", "emax")[::way]
        lowest, highest = groups.min(means.lowest[curves]), groups.max(means.highest[curves])
        self._centre, self._span = map(groups.spread, ((highest + lowest) / 2, highest - lowest))
        self._top = groups.spread(np.log2(groups.max(means.max_dose[curves])))
        self._is_flat = ~responds[curves]
        self._model = np.where(self._is_flat, MODELS.index("hill"), separate.model[curves])
        self._task = task = self._made_task(groups)
        self._point = self._scaled({name: x[curves] for name, x in separate.values.items()})
        at = means.doses.part(curves)[1]
        residual = (means.response - separate.fitted)[at] / task.doses.spread(self._span)
        apart = groups.sum(task.doses.sum(task.weight * residual**2))
        self._tolerance = 1e-12 * apart + 1e-26
        if task.common or self._is_flat.any():
            self._point = self._searched()
        self._cost = groups.sum(task.misfit(self._point))
        unit = means.span[curves] / self._span
        self._errors = JointErrors(task, self._point, means, curves, unit, noise)
        self.p_shared = np.full(len(curves), np.nan)
        if task.common:
            is_level = separate.model[curves] == 0
            self.p_shared = groups.spread(self._errors.test_sharing(self._cost - apart, is_level))

    def assign(self, estimates: Estimates) -> None:
        """Give the curves their jointly fitted parameters."""
        levels = self._centre + self._span * self._point[:MIDPOINT]
        values = dict(zip(_GENES, np.exp2(self._point[MIDPOINT:]), strict=False))
        values["ec50"] = np.exp2(self._point[MIDPOINT] + self._top)
        values["slope"] = values["slope"] * np.where(levels[END] > levels[START], 1, -1)
        values |= {"emin": levels.min(axis=0), "emax": levels.max(axis=0)}
        model, free = self._model.copy(), self._task.lower < self._task.upper
        model[(model == MODELS.index("hill3")) & free[STEEPNESS]] = MODELS.index("hill")
        for number in np.unique(model):
            name, own = MODELS[number], model == number
            estimates.assign(name, self._curves[own], {p: values[p][own] for p in PARAMETERS[name]})

    def add_intervals(self, ends: dict[str, Floats], crossings: Mapping[str, Crossing]) -> None:
        """Replace the curves' intervals with those of the joint fit."""
        errors, point, curves = self._errors, self._point, self._curves
        error = errors({MIDPOINT: 1.0})
        reach = error.reach()
        if len(wide := np.flatnonzero(~(reach[1] < _PLAIN_ERROR))):
            task = errors.among_others(wide, Runs(np.ones(len(wide), np.int64)))
            given = error.allowance()[wide], (reach[1] / error.stretch)[wide]
            reach[:, wide] = task.profile(point[:, wide], *given) * error.stretch[wide]
        model: Model = "hill" if len(point) == HILL else "hill5"
        shares = self._separate.options.shares
        doses = effective_doses(model, point, errors, point[MIDPOINT] + reach, shares)
        found = {name: np.exp2(rows + self._top) for name, rows in doses.items()}
        steepness = np.exp2(point[STEEPNESS] + errors({STEEPNESS: 1.0}).reach())
        found["slope"] = self._way * steepness[:: self._way]
        for row, name in enumerate(self._plateaus):
            found[name] = self._centre + self._span * (point[row] + errors({row: 1.0}).reach())

        def unscaled(point: Floats, x: Floats) -> Floats:
            return np.asarray(self._centre + self._span * response(point, x - self._top))

        for name, crossing in crossings.items():
            found[name] = crossing.ends(curves, errors, point, unscaled)
            found[name][1, np.isinf(reach[1]) & self._is_flat] = np.inf
        for name, rows in found.items():
            ends[name][:, curves] = rows

    def shifts(self, is_reference: Bools) -> tuple[Ints, Floats]:
        """Return the curves that have a reference, and rows of the ratio, its ends and its p-value.

        The interval is by profile likelihood, and the test is of the rise in cost with no shift.
        """
        groups, errors = self._task.groups, self._errors
        first, each = groups.spread(groups.first), np.arange(len(self._curves))
        own = np.flatnonzero(is_reference[self._curves[first]] & (each != first))
        if not len(own):
            return own, np.zeros((4, 0))
        along = np.tile(np.eye(len(self._point))[MIDPOINT], (len(own), 1))
        error = errors.of_sum([first[own], own], [-along, along])
        pairs = np.ravel([first[own], own], "F")
        task, point = errors.among_others(pairs, Runs(np.full(len(own), 2))), self._point[:, pairs]
        shift, allowance = np.diff(point[MIDPOINT])[::2], error.allowance()
        stretch = error.stretch
        low, high = shift + stretch * task.profile(point, allowance, error.reach()[1] / stretch)
        held, start = task.shifted(point, -shift / stretch)
        # The common midpoint starts nearer to that of the curve that shows its own better.
        doubt = errors({MIDPOINT: 1.0}).curvature[pairs] + 1e-300
        share = doubt[::2] / task.groups.sum(doubt)
        start[MIDPOINT] = task.groups.spread(point[MIDPOINT, ::2] + share * shift / stretch)
        cost = held.descend(start, 1e-3 * error.noise / stretch**2, _STEPS // 4)[1]
        rise = np.maximum(cost - task.groups.sum(task.misfit(point)), 0)
        # Either of the two searches may have found a way to no shift that the other missed.
        rise = np.where((low <= 0) & (high >= 0), np.fmin(rise, allowance), rise)
        low, high = np.where(rise < allowance, [np.fmin(low, 0), np.fmax(high, 0)], [low, high])
        p_value = two_sided_p(np.sqrt(rise / error.noise) * stretch, error.dof)
        return self._curves[own], np.array([*np.exp2([shift, low, high]), p_value])

    def _scaled(self, values: Mapping[str, Floats]) -> Floats:
        """Return rows of parameters. Only groups with other shapes have more than Hill's."""
        levels = [(values[name] - self._centre) / self._span for name in self._plateaus]
        genes = []
        for name, plain in _GENES.items():
            has = np.array([name in PARAMETERS[model] for model in MODELS])[self._model]
            known = has & ~np.isnan(values[name])
            genes.append(np.log2(np.where(known, np.abs(values[name]), plain)))
        genes[0] -= self._top
        return np.array([*levels, *genes])[
            : None if self._model.max() > MODELS.index("hill") else 4
        ]

    def _made_task(self, groups: Runs) -> JointTask:
        means, options, curves = self._separate.means, self._separate.options, self._curves
        doses, at = means.doses.part(curves)
        x = means.x[at] + doses.spread(np.log2(means.max_dose[curves]) - self._top)
        y = (means.response[at] - doses.spread(self._centre)) / doses.spread(self._span)
        points = means.points
        least = points.curves.min(points.sd)
        weight = points.curves.sum(means.trust * (points.curves.spread(least) / points.sd) ** 2)
        weight = weight[curves] * (groups.spread(groups.min(least[curves])) / least[curves]) ** 2
        own, half = extent(means, curves), self._span / 2
        wide = replace(own, lowest=self._centre - half, highest=self._centre + half)
        hill = curve_bounds(wide, options, self._way)
        bell = curve_bounds(own, options, self._way, bell=True)
        is_bell = self._model == MODELS.index("bell")
        lower, upper = (
            self._scaled({n: np.where(is_bell, bell[n][side], hill[n][side]) for n in hill})
            for side in range(2)
        )
        is_hill3 = (self._model == MODELS.index("hill3")) | ("hill3" in options.models) * (
            self._is_flat & ("hill" not in options.models)
        )
        lower[STEEPNESS, is_hill3] = upper[STEEPNESS, is_hill3] = 0.0
        names = (*self._plateaus, "ec50", "slope")
        common = [row for row, name in enumerate(names) if name in options.share]
        lower[common] = groups.spread(groups.min(lower[common]))
        upper[common] = groups.spread(groups.max(upper[common]))
        weight = means.w[at] * doses.spread(weight)
        return JointTask(groups, doses, x, y, weight, lower, upper, tuple(common))

    def _searched(self) -> Floats:
        """Descend from the curve that shows its shape best, and from the extremes of the data."""
        task, fitted, plain = self._task, self._point.copy(), self._point.copy()
        groups, doses, common = task.groups, task.doses, list(task.common)
        low = np.log2(self._separate.means.min_dose[self._curves]) - self._top
        high = task.x[doses.last]
        seen = share_at(fitted[MIDPOINT:HILL], high) - share_at(fitted[MIDPOINT:HILL], low)
        best = groups.spread(groups.argmax(np.where(self._is_flat, -1, seen)))
        fitted[common] = fitted[common][:, best]
        fitted[END:HILL, self._is_flat] = fitted[END:HILL, best[self._is_flat]]
        plain[START], plain[STEEPNESS] = task.y[doses.first], 0.5
        plain[END] = self._way * doses.max(self._way * task.y)
        plain[common] = groups.spread(groups.sum(plain[common]) / groups.count)
        if END in common:
            plain[END] = groups.spread(self._way * groups.max(doses.max(self._way * task.y)))
        size = len(groups.count)
        both, curves = task.part(np.tile(np.arange(size), 2))
        start = np.clip(np.concatenate([fitted, plain], axis=1), both.lower, both.upper)
        trial, least = start.copy(), both.misfit(start)
        for place in _TRIED:
            trial[MIDPOINT] = (low + place * (high - low))[curves]
            trial[MIDPOINT] = np.clip(trial[MIDPOINT], both.lower[MIDPOINT], both.upper[MIDPOINT])
            better = (cost := both.misfit(trial)) < least
            start[MIDPOINT, better], least[better] = trial[MIDPOINT, better], cost[better]
        point, cost = both.descend(start, 1e7 * np.tile(self._tolerance, 2), _STEPS // 4)
        first, second = np.split(point, 2, axis=1)
        point = np.where(groups.spread(cost[size:] < cost[:size]), second, first)
        return task.descend(point, self._tolerance, _STEPS)[0]
