"""Fits parameters and steady states at once, so that no step has to keep every strain viable.

Iterates need not be balanced, and the cost at one may be far above the last. So a step is judged
by its *merit*: the least cost that the damped model foretells from there. *Closing* steps, which
are damped heavily, then balance the states. While a strain's initial values do not lead to those
states, they also steer its path toward them, and a strain that fails has its states drawn toward
the reference's, which are nearer to the initial values.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg.lapack import dtpttr

from skerry.islands.core.stored import stored
from skerry.islands.local.fence import Fence
from skerry.islands.local.gauss_newton import BreakdownError, Dense
from skerry.islands.local.levenberg_marquardt import Region, bounded_move
from skerry.models.core.arrays import Bools, Floats
from skerry.models.core.box import Box
from skerry.models.core.least_squares import Balances
from skerry.models.core.team import Team, results

SEEKING_STEPS = 600
"""Of the integrator, within which a search wants each steady state reached."""

_EASING, _STIFFENING = 2.5, 4.0  # of the damping, after a step that gains and one that does not
_LEAST_DAMPING = 300.0  # in residual variances
_LONG = 1.5  # a step of the states' logarithms, after which the damping is not eased
_PROGRESS, _STEPS, _RETREATS = 0.004, 60, 2
_PULL = 1.0  # toward the start, in the unit cube
_BALANCED, _CLOSING_STEPS = 0.05, 16
_CAUTION = 2.0, 4.0  # the first and the most, for a strain that fails
_CAUTIOUS_DAMPING = 5e3  # in residual variances, after that is raised
_STEERING = 0.5  # the fall in the logarithm of a path's distance that one step aims at
_STEERING_WEIGHT = 400.0  # in residual variances
_LARGE = 700  # parameters, from which a factorisation takes longer than sending its matrix


@stored(
    "unit states anchor earlier_unit earlier_states escapes caution variance damping merit length "
    "steps retreats closing"
)
@dataclass(frozen=True, eq=False)
class Unbalanced:
    """The method between two steps."""

    unit: Floats
    states: Floats
    anchor: Floats  # to which the parameters are pulled, gently, where the data say nothing
    earlier_unit: Floats  # before the last step
    earlier_states: Floats
    escapes: Floats  # gradients of the paths that the next step must steer
    caution: Floats  # for each strain; see `Balances.linearise`
    variance: float = 1.0  # of a residual
    damping: float = np.nan
    merit: float = np.inf  # before the last step, at that damping
    length: float = 0.0  # of that step, in a typical strain's states
    steps: int = 0
    retreats: int = 0  # halvings of the last step
    closing: int = 0  # steps so far


@dataclass(frozen=True, eq=False)
class _Task:
    method: str
    arguments: tuple[Any, ...]

    def __call__(self, objective: Any) -> Any:
        with np.errstate(all="ignore"):
            return getattr(objective.balances, self.method)(*self.arguments)


@dataclass(frozen=True, eq=False)
class _Model:
    """The cost around an iterate, in the unit cube."""

    unit: Floats
    matrix: Floats
    gradient: Floats
    cost: float
    steering: Floats  # the rows of a `Fence`
    offset: float

    def minimum(
        self, damping: float, objective: object = None
    ) -> tuple[Floats | None, float, float]:
        """Return the move if there is one, the merit and the work. A team can run it as a task."""
        model, none = Dense(self.matrix), np.zeros(len(self.unit))
        fence, region = Fence(model, self.steering, self.offset), Region(none, none + 1, none)
        found = bounded_move(self.unit, self.gradient + fence.slope, damping, fence, region)
        if found is None:
            return None, np.inf, model.work
        change = (move := found[0]) @ (2 * self.gradient + model.times(move) + damping * move)
        return move, self.cost + float(change), model.work


@dataclass(frozen=True)
class Simultaneous:
    balances: Balances
    box: Box
    team: Team
    spend: Callable[[float], None]

    def begin(self, unit: Floats) -> Unbalanced:
        states = self.balances.first_states()
        return Unbalanced(
            unit, states, unit, unit, states, np.zeros((0, len(unit))), np.zeros(len(states))
        )

    def step(self, now: Unbalanced) -> tuple[Unbalanced, bool]:
        """Return the next iterate, and whether it is the last."""
        try:
            solve = self._solver(self._model(now), now)
            damping, closes = self._next_damping(now, solve)
            move, merit = solve(damping)
        except BreakdownError:
            return _retreat(now)
        x, unit = self.box.from_unit(now.unit), np.clip(now.unit + move, 0, 1)
        tasks = self._tasks("follow", x, [now.states], move * self.box.slope(x))
        shares = results(self.team, tasks)
        states, lengths, work = (np.concatenate(each) for each in zip(*shares, strict=True))
        self.spend(float(work.sum()))
        variance = merit / self.balances.measurements
        if now.steps:  # it must not rise, as merits are compared
            variance = now.variance if closes else min(variance, now.variance)
        now = replace(
            now,
            unit=unit,
            states=states,
            earlier_unit=now.unit,
            earlier_states=now.states,
            escapes=now.escapes[:0],
            variance=variance,
            damping=damping,
            merit=merit if now.steps else np.inf,
            length=float(np.median(lengths)),
            steps=now.steps + 1,
            retreats=0,
            closing=now.closing + closes,
        )
        if closes and np.median(lengths) < _BALANCED and lengths.max() < 5 * _BALANCED:
            return self._steered(now, lengths < _BALANCED)
        return now, now.closing >= _CLOSING_STEPS

    def _steered(self, now: Unbalanced, balanced: Bools) -> tuple[Unbalanced, bool]:
        """See to the strains whose initial values do not lead to their states."""
        x = self.box.from_unit(now.unit)
        failed, rows, work = self.balances.escapes(x, now.states, SEEKING_STEPS)
        self.spend(work)
        now = replace(now, escapes=rows * self.box.slope(x))
        if not failed.any():
            return now, bool(balanced.all() and not len(rows)) or now.closing >= _CLOSING_STEPS
        caution = np.where(failed, np.clip(2 * now.caution, *_CAUTION), now.caution)
        if (caution > now.caution).any():
            now = replace(now, caution=caution, damping=_CAUTIOUS_DAMPING * now.variance)
        return now, now.closing >= _CLOSING_STEPS

    @staticmethod
    def _next_damping(
        now: Unbalanced, solve: Callable[[float], tuple[Floats, float]]
    ) -> tuple[float, bool]:
        """Return it, and whether this step closes. Raise if the last step was a loss."""
        least = _LEAST_DAMPING * now.variance
        if not now.steps:
            return solve(np.inf)[1], False
        if now.closing:
            return min(now.damping * _STIFFENING, max(now.damping, 1e3 * least)), True
        if not (gain := now.merit - solve(now.damping)[1]) > -_PROGRESS * now.merit:
            raise BreakdownError
        if now.retreats:
            damping = _usual_damping(now)
            return damping, now.steps >= _STEPS or damping > 1e4 * least
        if now.steps >= _STEPS or (gain < _PROGRESS * now.merit and now.damping < 10 * least):
            return now.damping * _STIFFENING, True
        return _usual_damping(now), False

    def _model(self, now: Unbalanced) -> _Model:
        x, weight = self.box.from_unit(now.unit), now.variance * _PULL**2
        tasks = self._tasks("linearise", x, [now.states, now.caution], now.variance)
        with np.errstate(all="ignore"):
            total = self.team.sum(tasks)
        self.spend(total.work)
        matrix, gradient, cost = dtpttr(len(x), total.matrix, "L")[0].T, total.gradient, total.cost
        if not np.isfinite(matrix.trace() + gradient.sum()):
            raise BreakdownError
        slope, strain = self.box.slope(x), now.unit - now.anchor
        matrix *= slope
        matrix *= slope[:, None]
        matrix[np.diag_indices(len(x))] += weight
        gradient, cost = gradient * slope + weight * strain, cost + weight * float(strain @ strain)
        size = (_STEERING_WEIGHT * now.variance) ** 0.5
        return _Model(now.unit, matrix, gradient, cost, size * now.escapes, size * _STEERING)

    def _solver(self, model: _Model, now: Unbalanced) -> Callable[[float], tuple[Floats, float]]:
        """Return what gives the move and the merit for any damping.

        A team solves for the two likely dampings at once. Only what is used counts as work.
        """
        known: dict[float, tuple[Floats | None, float, float]] = {
            np.inf: (np.zeros(len(now.unit)), model.cost, 0.0)
        }
        if self.team.size > 1 and len(now.unit) > _LARGE and now.steps and not now.closing:
            likely = list({now.damping: None, _usual_damping(now): None})
            found = results(self.team, [partial(model.minimum, each) for each in likely])
            known.update(zip(likely, found, strict=True))

        def solve(damping: float) -> tuple[Floats, float]:
            move, merit, work = known.get(damping) or model.minimum(damping)
            known[damping] = move, merit, 0.0
            self.spend(work)
            if move is None:
                raise BreakdownError
            return move, merit

        return solve

    def _tasks(self, method: str, x: Floats, tables: list[Floats], last: Any) -> list[_Task]:
        """Give each part its own rows of the tables."""
        return [
            _Task(method, (part, x, *(table[rows] for table in tables), last))
            for part, rows in enumerate(self.balances.parts)
        ]


def _usual_damping(now: Unbalanced) -> float:
    """Return that of the next step, unless it closes."""
    if now.retreats:
        return now.damping * _STIFFENING**now.retreats
    least = _LEAST_DAMPING * now.variance
    return now.damping if now.length > _LONG else max(now.damping / _EASING, least)


def _retreat(now: Unbalanced) -> tuple[Unbalanced, bool]:
    """Halve the last step, or else undo it."""
    if not now.steps or now.closing or now.retreats > _RETREATS:
        return now, True
    share = 0.5 * (now.retreats < _RETREATS)
    return replace(
        now,
        unit=now.earlier_unit + share * (now.unit - now.earlier_unit),
        states=now.earlier_states + share * (now.states - now.earlier_states),
        merit=now.merit if share else np.inf,
        retreats=now.retreats + 1,
    ), False
