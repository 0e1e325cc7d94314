"""A step of Levenberg-Marquardt that tries several dampings at once.

A model with few experiments leaves most lanes of a simulation idle, so the further trials cost
little. Some are far bolder than the last step was. Where the cost is rough on a small scale, as
near a sharp transition, those pass over what would hold a search to ever shorter steps.
"""

from collections.abc import Callable, Sequence

import numpy as np

from skerry.islands.local.gauss_newton import GaussNewton
from skerry.islands.local.levenberg_marquardt import (
    Point,
    Region,
    Stride,
    bounded_move,
    correction_of,
)
from skerry.models.core.arrays import Floats

_ROUNDS = 4
_NEAR = (0.3, 2.0, 0.05, 15.0, 0.007)  # times the last damping, in order of preference
_CORRECTIONS = 2


def ladder_step(
    start: Point,
    stride: Stride,
    model: GaussNewton,
    pull: Floats,
    region: Region,
    measure: Callable[[Floats], Sequence[Point]],
    rungs: int,
    turn: int,
) -> tuple[Point, float, Stride]:
    """Return the best point, or the start if none is better, the gain and the next stride.

    The bold dampings differ with the `turn`.
    """
    unit, damping, size = start.unit, stride.damping, start.residuals.size
    gradient = region.gradient(unit, pull)

    def gain_at(point: Point) -> float:
        return start.residuals.cost - point.residuals.cost - region.rise(unit, point.unit)

    dampings = _dampings(damping, size, rungs, turn)
    for _ in range(_ROUNDS):
        solved = [
            (d, bounded_move(unit, gradient, d + region.pull, model, region)) for d in dampings
        ]
        moves = [
            (each, *found, region.promise(gradient, *found[:2])) for each, found in solved if found
        ]
        if moves and all(0 <= move[-1] <= 1e-12 * size for move in moves):
            break
        if moves := [move for move in moves if move[-1] > 0]:
            points = list(measure(np.array([region.clip(unit + move[1]) for move in moves])))
            for _ in range(_CORRECTIONS):
                best, bent = max(0.0, *map(gain_at, points)), {}
                for rung, (_, move, _, solve, promised) in enumerate(moves):
                    point = points[rung]
                    if np.isfinite(gain_at(point)) and 0.75 * promised > max(gain_at(point), best):
                        linear = model.times(point.unit - unit, plain=True)
                        bend = correction_of(move, linear, point, pull, model, solve)
                        if bend is not None:
                            bent[rung] = region.clip(unit + move + bend)
                if not bent:
                    break
                for rung, point in zip(bent, measure(np.array([*bent.values()])), strict=True):
                    points[rung] = max(points[rung], point, key=gain_at)
                if max(map(gain_at, points)) <= 1.2 * best:
                    break
            rung = int(np.argmax([gain_at(point) for point in points]))
            if (gain := gain_at(points[rung])) > 0:
                return points[rung], gain, Stride(moves[rung][0], stride.reach)
        damping = max(dampings)
        dampings = damping * (1e4 ** (1 / rungs)) ** np.arange(1, rungs + 1)
    return start, 0.0, Stride(damping, stride.reach)


def _dampings(last: float, size: float, rungs: int, turn: int) -> Floats:
    """The bold ones lie below the others, down to a thousandth of the sum of squares or less."""
    bold = (rungs + 1) // 3
    near = last * np.array(_NEAR[: rungs - bold])
    top = near.min() / 3
    shares = (np.arange(bold) + 0.618 * turn % 1) / max(bold, 1)
    return np.append(near, top * min(1e-2, 1e-3 * size / top) ** shares)
