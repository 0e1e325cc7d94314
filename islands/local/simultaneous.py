"""Fits parameters and steady states at once, so that no step has to keep every strain viable.

Iterates need not be balanced, and the cost at one may be far above the last. So a step is judged
by its *merit*: the least cost that the damped model foretells from there. *Closing* steps, which
are damped heavily, then balance the states. While a strain's initial values do not lead to those
states, they also steer its path toward them. If few states are measured, a strain that fails also
has its states drawn toward the reference's, which are nearer to the initial values.

With hundreds of strains, a sample of them leads to the same valley in a fraction of the time. The
others then join it from their simulated states.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg.lapack import dtpttr

from skerry.islands.core.stored import stored
from skerry.islands.local.gauss_newton import BreakdownError
from skerry.islands.local.steering import SteeredModel
from skerry.models.core.arrays import Bools, Floats
from skerry.models.core.box import Box
from skerry.models.core.least_squares import Balances
from skerry.models.core.team import Call, Team, results

SEEKING_STEPS = 600
"""Of the integrator, within which a search wants each steady state reached."""

_EASING, _STIFFENING = 2.5, 4.0  # of the damping, after a step that gains and one that does not
_LEAST_DAMPING = 300.0  # in residual variances
_LONG = 1.5  # a step of the states' logarithms, after which the damping is not eased
_PROGRESS, _STEPS, _RETREATS = 0.004, 60, 2
_PULL = 1.0  # toward the start, in the unit cube
_BALANCED, _CLOSING_STEPS = 0.05, 16
_CLOSING_DAMPING = 3e5  # in residual variances, at most
_CAUTION = 2.0, 4.0  # the first and the most, for a strain that fails
_CAUTIOUS_DAMPING = 5e3  # in residual variances, after that is raised
_LARGE = 700  # parameters, from which a factorisation takes longer than sending its matrix


@stored(
    "unit states anchor earlier_unit earlier_states escapes steered caution variance damping "
    "merit length steps retreats closing"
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
    steered: Floats  # those of earlier steps, whose steering it must not undo
    caution: Floats  # for each strain; see `Balances.linearise`
    variance: float = 1.0  # of a residual
    damping: float = np.nan
    merit: float = np.inf  # before the last step, at that damping
    length: float = 0.0  # of that step, in a typical strain's states
    steps: int = 0
    retreats: int = 0  # halvings of the last step
    closing: int = 0  # steps so far


@dataclass(frozen=True)
class Simultaneous:
    balances: Balances
    box: Box
    team: Team
    spend: Callable[[float], None]
    is_sample: bool = False

    def begin(self, unit: Floats) -> Unbalanced:
        return _first(unit, (self.balances.sample or self.balances).first_states())

    def step(self, now: Unbalanced) -> tuple[Unbalanced, bool]:
        """Return the next iterate, and whether it is the last."""
        if self.balances.sample and not self.is_whole(now):
            now, done = replace(self, balances=self.balances.sample, is_sample=True).step(now)
            return self._widened(now) if done else now, False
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
            steered=np.concatenate([now.steered, now.escapes]),
            variance=variance,
            damping=damping,
            merit=merit if now.steps else np.inf,
            length=float(np.median(lengths)),
            steps=now.steps + 1,
            retreats=0,
            closing=now.closing + closes,
        )
        if closes and np.median(lengths) < _BALANCED and lengths.max() < 5 * _BALANCED:
            return (now, True) if self.is_sample else self._steered(now, lengths < _BALANCED)
        return now, self._is_spent(now)

    def is_whole(self, now: Unbalanced) -> bool:
        """Say whether this iterate has every strain."""
        return len(now.states) == sum(map(len, self.balances.parts))

    def _widened(self, now: Unbalanced) -> Unbalanced:
        """Add the other strains. Those that fail begin at the states that are typical."""
        states, work = self.balances.reached(self.box.from_unit(now.unit), SEEKING_STEPS)
        self.spend(work)
        states = np.where(np.isnan(states), np.median(now.states, axis=0), states)
        whole = replace(_first(now.unit, states), anchor=now.anchor)
        damping = _CAUTIOUS_DAMPING * self._unit_cost(now)
        return replace(whole, variance=now.variance, damping=damping, steps=1)

    def _unit_cost(self, now: Unbalanced) -> float:
        """Return the variance, times the samples' worth of strains that weigh on each step."""
        return now.variance * self._samples

    def _is_spent(self, now: Unbalanced) -> bool:
        return now.closing**2 >= _CLOSING_STEPS**2 * self._samples

    @property
    def _samples(self) -> float:
        sample = self.balances.sample
        return self.balances.measurements / sample.measurements if sample else 1.0

    def _steered(self, now: Unbalanced, balanced: Bools) -> tuple[Unbalanced, bool]:
        """See to the strains whose initial values do not lead to their states."""
        x = self.box.from_unit(now.unit)
        failed, rows, work = self.balances.escapes(x, now.states, SEEKING_STEPS)
        self.spend(work)
        now = replace(now, escapes=rows * self.box.slope(x))
        if not failed.any():
            return now, bool(balanced.all() and not len(rows)) or self._is_spent(now)
        caution = np.where(
            failed & self.balances.mostly_hidden, np.clip(2 * now.caution, *_CAUTION), now.caution
        )
        if (caution > now.caution).any():
            now = replace(now, caution=caution, damping=_CAUTIOUS_DAMPING * self._unit_cost(now))
        return now, self._is_spent(now)

    def _next_damping(
        self, now: Unbalanced, solve: Callable[[float], tuple[Floats, float]]
    ) -> tuple[float, bool]:
        """Return it, and whether this step closes. Raise if the last step was a loss."""
        least = _LEAST_DAMPING * self._unit_cost(now)
        if not now.steps:
            return solve(np.inf)[1], False
        if now.closing:
            most = max(now.damping, _CLOSING_DAMPING * now.variance)
            return min(now.damping * _STIFFENING, most), True
        if not (gain := now.merit - solve(now.damping)[1]) > -_PROGRESS * now.merit:
            raise BreakdownError
        if now.retreats:
            damping = self._usual_damping(now)
            return damping, now.steps >= _STEPS or damping > 1e4 * least
        is_slow = gain < _PROGRESS * now.merit / self._samples
        if now.steps >= _STEPS or (is_slow and now.damping < 10 * least):
            return now.damping * _STIFFENING, True
        return self._usual_damping(now), False

    def _usual_damping(self, now: Unbalanced) -> float:
        """Return that of the next step, unless it closes."""
        if now.retreats:
            return now.damping * _STIFFENING**now.retreats
        least = _LEAST_DAMPING * self._unit_cost(now)
        return now.damping if now.length > _LONG else max(now.damping / _EASING, least)

    def _model(self, now: Unbalanced) -> SteeredModel:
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
        slack = _PROGRESS / 4 * now.variance * self.balances.measurements / self._samples
        return SteeredModel(
            now.unit, matrix, gradient, cost, now.escapes, now.steered, now.variance, slack
        )

    def _solver(
        self, model: SteeredModel, now: Unbalanced
    ) -> Callable[[float], tuple[Floats, float]]:
        """Return what gives the move and the merit for any damping.

        A team solves for the two likely dampings at once. Only what is used counts as work.
        """
        known: dict[float, tuple[Floats | None, float, float]] = {
            np.inf: (np.zeros(len(now.unit)), model.cost, 0.0)
        }
        if self.team.size > 1 and len(now.unit) > _LARGE and now.steps and not now.closing:
            likely = list({now.damping: None, self._usual_damping(now): None})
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

    def _tasks(self, method: str, x: Floats, tables: list[Floats], last: Any) -> list[Call]:
        """Give each part its own rows of the tables."""
        path = "balances.sample" if self.is_sample else "balances"
        return [
            Call(f"{path}.{method}", (part, x, *(table[rows] for table in tables), last))
            for part, rows in enumerate(self.balances.parts)
        ]


def _first(unit: Floats, states: Floats) -> Unbalanced:
    none = np.zeros((0, len(unit)))
    return Unbalanced(unit, states, unit, unit, states, none, none, np.zeros(len(states)))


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
