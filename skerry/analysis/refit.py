"""Refits by the islands' Levenberg-Marquardt climber, from a point that is already close."""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from skerry.islands.core.evaluator import Evaluator
from skerry.islands.core.team import Alone
from skerry.islands.core.tolerances import CostTolerances
from skerry.islands.local.stages import Stage, StagedLM
from skerry.models.core.arrays import Bools, Floats
from skerry.models.core.box import Box
from skerry.models.core.least_squares import LeastSquares
from skerry.models.objectives.calibration import Pause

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


@dataclass
class Allowance:
    """The counted work that some refits may still spend between them."""

    left: float


def refit(
    objective: LeastSquares,
    x: Floats,
    held: Bools,
    pause: Pause,
    allowance: Allowance | None = None,
    hope: float = np.inf,
) -> tuple[Floats, float]:
    """Return the nearest summit with some parameters held, and its cost, which may be inf.

    The climb ends early if its allowance is spent, or if it will not get down to a cost of `hope`.
    """
    box, cost = objective.box, float(objective.assess(x[None]).costs[0])
    if held.all() or not np.isfinite(cost):
        return x, cost
    lower, upper = np.where(held, x, box.lower), np.where(held, x, box.upper)
    within = cast(LeastSquares, _Within(objective, _PinnedBox(box.names, lower, upper, box.log, x)))
    tolerances, evaluator = CostTolerances.of(objective), Evaluator(within)
    precision = min(tolerances.precision, _PRECISION / objective.layout.measurements)
    climber = StagedLM(
        within, evaluator, Alone(within), replace(tolerances, precision=precision), 0.0
    )
    climb = climber.begin(x, np.random.default_rng(0))
    climb = replace(climb, stage=Stage.FINE if hope == np.inf else Stage.ROUGH)
    allowance = allowance or Allowance(np.inf)
    while climb.stage != Stage.DONE and (spent := evaluator.counts.work) < allowance.left:
        pause()
        climb = climber.advance(climb, hope, min(spent + _STINT, allowance.left))
    allowance.left -= evaluator.counts.work
    summit = climber.position(climb.unit)
    lowest = float(objective.assess(summit[None]).costs[0])
    return (summit, lowest) if lowest < cost else (x, cost)


def beats(objective: LeastSquares, cost: float, other: float) -> bool:
    """Tell whether a cost is below another by enough to matter to a search."""
    return CostTolerances.of(objective).beats(cost, other)
