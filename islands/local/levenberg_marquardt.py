"""One step of Levenberg-Marquardt within bounds.

The damping is the same for every coordinate of the unit cube. Unlike Marquardt's scaling, that
keeps a parameter with little effect from flying to a bound. A step that falls short of its
promise is bent along the valley by a second-order correction, at the price of one more
simulation (the geodesic acceleration of Transtrum and Sethna, measured over the whole step).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skerry.islands.local.fence import Fence
from skerry.islands.local.gauss_newton import GaussNewton, Quadratic, Solver
from skerry.models.core.arrays import Bools, Floats
from skerry.models.core.least_squares import Residuals

_TRIALS = 10
_SHORTER = 0.4  # of a move that failed, where a new one is dear
_BOUND_ROUNDS, _EXACT_ROUNDS = 4, 12


@dataclass(frozen=True, eq=False)
class Point:
    """A place in the unit cube, with what was measured there."""

    unit: Floats
    residuals: Residuals


@dataclass(frozen=True, eq=False)
class Region:
    """Where a step may go, and a penalty there: a slope, and a pull to an anchor."""

    lower: Floats
    upper: Floats
    slope: Floats
    pull: float = 0.0
    anchor: Floats | float = 0.0

    def rise(self, start: Floats, end: Floats) -> float:
        """Return the change in the penalty."""
        slope = (
            self.slope + self.pull * (start + end - 2 * self.anchor) if self.pull else self.slope
        )
        return float(slope @ (end - start))

    def gradient(self, unit: Floats, pull: Floats) -> Floats:
        """Return half the gradient of the cost with its penalty, given J^T r."""
        return pull + self.slope / 2 + self.pull * (unit - self.anchor)

    def promise(self, gradient: Floats, move: Floats, curved: Floats) -> float:
        """Return what the model gains by a move, given H times the move."""
        return -float(move @ (2 * gradient + curved + self.pull * move))

    def clip(self, unit: Floats) -> Floats:
        """Move a point inside. One within rounding error of a face lands on it."""
        inside = np.where(unit < self.lower + 1e-15, self.lower, unit)
        return np.where(inside > self.upper - 1e-15, self.upper, inside)


class Stride(NamedTuple):
    damping: float
    reach: float  # of a trust region, which sets the damping if the model is small; 0 for none


def step(
    start: Point,
    stride: Stride,
    model: GaussNewton,
    pull: Floats,
    region: Region,
    measure: Callable[[Floats], Point],
    edges: Callable[[Floats], Floats] | None = None,
) -> tuple[Point, float, Stride]:
    """Return a better point, or the start if none is found, the gain and the next stride.

    `pull` is J^T r at the start. Given a point that lies beyond edges at which the cost jumps,
    `edges` returns their normals. The next trial then runs along them.
    """
    unit, (damping, reach) = start.unit, stride
    gradient = region.gradient(unit, pull)
    free = _free(unit, gradient, region)

    def gain_at(point: Point) -> float:
        return start.residuals.cost - point.residuals.cost - region.rise(unit, point.unit)

    fence, loss, failures = Fence(model, np.zeros((0, len(unit))), 0.0), np.inf, 0
    found: tuple[Floats, Floats, Solver] | None = None
    for trial in range(_TRIALS):
        if reach and model.is_small:
            ridge, reach = model.ridge_for(reach, gradient, free, region.pull)
            damping = ridge - region.pull
        if found and trial % model.trials_per_solution:
            found = _SHORTER * found[0], _SHORTER * found[1], found[2]
        else:
            found = bounded_move(unit, gradient + fence.slope, damping + region.pull, fence, region)
        if found:
            move, curved, solve = found
            curved = curved - fence.own(move)
            promised = region.promise(gradient, move, curved)
            if 0 <= promised <= 1e-12 * start.residuals.size:
                break
            if promised > 0:
                best = measure(region.clip(unit + move))
                linear = model.times(move, plain=True) if model.is_small else curved
                for correction in range(model.corrections):
                    if not -np.inf < gain_at(best) < 0.75 * promised:
                        break
                    if correction:
                        linear = model.times(best.unit - unit, plain=True)
                    if (bend := correction_of(move, linear, best, pull, model, solve)) is None:
                        break
                    bent = measure(region.clip(unit + move + bend))
                    if not gain_at(bent) > gain_at(best):
                        break
                    best = bent
                if (gain := gain_at(best)) > 0:
                    kept = min(gain / promised, 1)
                    reach *= 2 if kept > 0.6 else 1 if kept > 0.25 else 0.5
                    damping *= max(0.2, 1 - (2 * kept - 1) ** 3)
                    return best, gain, Stride(damping, min(reach, 1.0))
                # A loss that a shorter step hardly lessens is a jump.
                jumped, loss = -gain > 0.5 * loss or gain == -np.inf, -gain
                if (
                    edges
                    and jumped
                    and (wider := fence.beyond(edges(best.unit), move, promised, solve))
                ):
                    fence, loss, damping, found = wider, np.inf, damping * 2, None
                    continue
        fence, failures = fence.eased(), failures + 1
        damping, reach = damping * 2.0 ** (failures + 1), reach / 4
    return start, 0.0, Stride(damping, reach)


def correction_of(
    move: Floats, linear: Floats, trial: Point, pull: Floats, model: GaussNewton, solve: Solver
) -> Floats | None:
    """Return what bends a move along the valley, unless that is too long to be trusted.

    What the trial's residuals did beyond their `linear` model is taken as a fixed offset.
    """
    bend = -solve(model.pull(trial.residuals.values) - pull - linear)
    return bend if bend @ bend < 0.6 * (move @ move) else None


def _free(unit: Floats, gradient: Floats, region: Region) -> Bools:
    return ~(
        ((unit <= region.lower) & (gradient >= 0)) | ((unit >= region.upper) & (gradient <= 0))
    )


def bounded_move(
    unit: Floats,
    gradient: Floats,
    ridge: float,
    model: Quadratic,
    region: Region,
    slack: float = np.inf,
) -> tuple[Floats, Floats, Solver] | None:
    """Minimise the damped model. Return the move, H times the move, and the last solver.

    If cutting the move at the bounds spoils it, the coordinates that were cut are held there and
    the others solved for again. A `slack` limits what the cut may lose, and allows more rounds.
    """
    move, slope, gain = np.zeros(len(unit)), gradient, 0.0
    free = _free(unit, gradient, region)
    for _ in range(_BOUND_ROUNDS if slack == np.inf else _EXACT_ROUNDS):
        if (solve := model.solver(ridge, free)) is None:
            return None
        wanted = move - solve(slope)
        if not np.isfinite(wanted).all():
            return None
        hoped = gain - slope @ (wanted - move)
        move = np.minimum(np.maximum(wanted, region.lower - unit), region.upper - unit)
        curved = model.times(move)
        slope = gradient + curved + ridge * move
        gain = -float(move @ (gradient + slope))
        if gain >= max(0.8 * hoped, hoped - slack) or np.array_equal(move, wanted):
            break
        free = free & (move == wanted)
    assert solve is not None
    return move, curved, solve
