"""Finds what makes a strain miss its steady state, on the way from its initial values.

It may oscillate, run away, collapse, or settle elsewhere. The cost shows nothing of any such edge
until it is crossed. But just beyond it, the path is most sensitive to the change that crosses it.
So the gradient of the path's distance from the steady state is normal to the edge.
"""

from functools import lru_cache

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.core.team import Sharing, results
from skerry.models.integrator.recording import Record
from skerry.models.objectives.steady.strains import SCARCE, Strains
from skerry.models.ode.solver import Effort
from skerry.models.sensitivity.equations import Equations, Sensitivity
from skerry.models.sensitivity.units import Taps

_TOLERANCE = 1e-4
_DEEP = 1e-5  # times a scarce amount: a dive that far is slow to integrate, and counts as astray
_ASTRAY = 2.0  # further from the steady state than at first, in a logarithm: the path is cut there
_SETTLED = 0.05  # a path that ends this near has not missed
_MOST, _MOST_SHARE = 6, 0.05  # the strains whose gradients are found at once, whichever are more


class Escapes(Sharing):
    """States are logarithms, with a row for each strain."""

    def __init__(self, strains: Strains) -> None:
        self._strains, self._misfit = strains, strains.misfit
        self._floor = SCARCE * strains.usual_states
        self._most = max(_MOST, int(_MOST_SHARE * len(strains)))
        self._sensitivity = lru_cache(self._most)(self._sensitivity_of)

    def ends(self, x: Floats, steps: float) -> tuple[Floats, float]:
        """Return each strain's steady state, or NaN, and the work."""
        states, work = self._misfit.solver.ends(
            self._values(x), self._strains.experiments, Effort(_TOLERANCE, seeking_steps=steps)
        )
        return np.log(np.maximum(states[:, : len(self._floor)], 1e-30 * self._floor)), work

    def gradients(self, x: Floats, states: Floats, steps: float) -> tuple[Bools, Floats, float]:
        """Find the strains that fail. Give gradients of the log distance for a few that miss."""
        ends, work = self.ends(x, steps)
        apart = np.abs(self._padded(np.exp(ends)) - self._padded(np.exp(states))).max(axis=1)
        order = np.argsort(-np.nan_to_num(apart, nan=np.inf), kind="stable")
        worst = np.inf if np.isnan(apart).any() else max(apart.max() / 2, _SETTLED)
        rows = [np.zeros((0, len(x)))]
        chosen = order[~(apart[order] < worst)][: self._most]
        asked = [(x, each, self._padded(np.exp(states[each])), steps) for each in chosen.tolist()]
        if self._team and len(asked) > 1:
            found = results(self._team, [self._call("gradient", *each) for each in asked])
        else:
            found = [self.gradient(*each) for each in asked]
        for gradient, spent in found:
            work += spent
            if np.isfinite(gradient).all() and gradient.any():
                rows.append(gradient[None])
        return np.isnan(apart), np.concatenate(rows), work

    def gradient(
        self, x: Floats, strain: int, target: Floats, limit: float
    ) -> tuple[Floats, float]:
        course, gradient = self._course(strain), np.zeros(len(x))
        path = self._misfit.solver.record(
            self._values(x), course, Effort(_TOLERANCE, seeking_steps=limit), whole_path=True
        )
        assert path is not None
        last = self._misfit.simulation.timetable.segment_start[course[0] + 1] - 1
        steps = np.flatnonzero((path.segment == last) & (path.kind == Record.STEP))
        amounts = np.maximum(path.curves[path.place[steps], : len(target), :2].sum(axis=2), 0.0)
        away = np.log(amounts + _DEEP * self._floor) - target
        if len(steps) < 2:
            return gradient, path.work
        astray = (np.abs(away) - np.abs(away[0])).max(axis=1) > _ASTRAY
        count = int(np.append(astray, True).argmax()) + 1
        steps, amounts, away = steps[:count], amounts[:count], away[:count]
        times = path.start[steps] + path.length[steps] - path.start[steps[0]]
        spans = np.diff(np.log(times), prepend=np.log(times[0]))[:, None]
        spans += spans.mean()
        weights = 2 * spans * away / (amounts + _DEEP * self._floor) / np.sum(spans * away**2)
        # One row reads every state at the end of every step.
        first, state = np.arange(0, away.size + 1, len(target)), np.indices(away.shape)[1].ravel()
        taps = Taps(np.zeros_like(steps), first, np.zeros_like(state), state)
        own, ends = self._sensitivity(strain), (steps, np.ones(len(steps)))
        equations = Equations(own, path.before(steps[-1] + 1), x, 1e-2, taps, weights.ravel(), ends)
        if not equations.is_finite or equations.is_too_large:
            return gradient, path.work
        gradient[own.parameters] = equations.backward(np.ones(1))
        return gradient, equations.work + equations.sweep_work

    def _sensitivity_of(self, strain: int) -> Sensitivity:
        misfit = self._misfit
        return Sensitivity(misfit.simulation, self._course(strain), len(misfit.study.box), 1)

    def _course(self, strain: int) -> Ints:
        timetable = self._misfit.simulation.timetable
        return timetable.course[self._strains.experiments[strain : strain + 1]]

    def _values(self, x: Floats) -> Floats:
        return np.asarray(self._misfit.simulation.timetable.slots(x[None])[0])

    def _padded(self, amounts: Floats) -> Floats:
        return np.log(amounts + self._floor)
