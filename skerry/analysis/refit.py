"""Refits by the islands' Levenberg-Marquardt climber, from a point that is already close."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from skerry.analysis.derivatives import Pause
from skerry.islands.climb import Climber, Stage
from skerry.islands.evaluator import Evaluator
from skerry.islands.team import Alone
from skerry.islands.yardstick import Yardstick
from skerry.models.arrays import Bools, Floats
from skerry.models.box import Box
from skerry.models.least_squares import LeastSquares

_STINT = 0.2  # work between pauses
_PRECISION = 1e-3  # of the noise's variance; a profile must resolve a rise of 4


class _PinnedBox(Box):
    """Where the bounds are equal, the slope is zero, and so no step moves the parameter."""

    def to_unit(self, x: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.where(self.lower < self.upper, super().to_unit(x), 0.0)


@dataclass(frozen=True)
class _Within:
    objective: LeastSquares
    box: Box

    def __getattr__(self, name: str) -> Any:
        return getattr(self.objective, name)


def refit(objective: LeastSquares, x: Floats, held: Bools, pause: Pause) -> tuple[Floats, float]:
    """Return the nearest summit with some parameters held, and its cost, which may be inf."""
    box, cost = objective.box, float(objective.assess(x[None]).costs[0])
    if held.all() or not np.isfinite(cost):
        return x, cost
    lower, upper = np.where(held, x, box.lower), np.where(held, x, box.upper)
    within = cast(LeastSquares, _Within(objective, _PinnedBox(box.names, lower, upper, box.log, x)))
    yardstick, evaluator = Yardstick.of(objective), Evaluator(within)
    precision = min(yardstick.precision, _PRECISION / objective.layout.measurements)
    climber = Climber(
        within, evaluator, Alone(within), replace(yardstick, precision=precision), 0.0, -np.inf
    )
    climb = replace(climber.begin(x, np.random.default_rng(0)), stage=Stage.FINE)
    while climb.stage != Stage.DONE:
        pause()
        climb = climber.advance(climb, np.inf, evaluator.tally.work + _STINT)
    summit = climber.position(climb.unit)
    lowest = float(objective.assess(summit[None]).costs[0])
    return (summit, lowest) if lowest < cost else (x, cost)


def beats(objective: LeastSquares, cost: float, other: float) -> bool:
    """Tell whether a cost is below another by enough to matter to a search."""
    return Yardstick.of(objective).beats(cost, other)
