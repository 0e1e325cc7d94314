"""Refits by Levenberg-Marquardt, from a point that is already close."""

from dataclasses import dataclass, replace

import numpy as np

from skerry.islands.core.tolerances import CostTolerances
from skerry.islands.local.anchored import AnchoredLM
from skerry.islands.local.stages import Stage, StagedLM
from skerry.models.core.arrays import Bools, Floats
from skerry.models.core.box import Box
from skerry.models.core.least_squares import LeastSquares
from skerry.models.objectives.calibration import Pause

_STINT = 0.2  # work between pauses
_PRECISION = 1e-3  # of the noise's variance; a profile must resolve a rise of 4
_LOOSE = 0.005  # of that variance, for each parameter: enough for one member of an ensemble
_ANCHORED_STEPS = 100


class _PinnedBox(Box):
    """Where the bounds are equal, the slope is zero, and so no step moves the parameter."""

    def to_unit(self, x: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.where(self.lower < self.upper, super().to_unit(x), 0.0)


@dataclass
class Allowance:
    """The counted work that some refits may still spend between them."""

    left: float


def refit(
    objective: LeastSquares,
    x: Floats,
    held: Bools,
    pause: Pause = lambda: None,
    allowance: Allowance | None = None,
    hope: float = np.inf,
) -> tuple[Floats, float]:
    """Return the nearest local minimum with some parameters held, and its cost, which may be inf.

    The search ends early if its allowance is spent, or if it will not get down to a cost of `hope`.
    """
    box, cost = objective.box, float(objective.assess(x[None]).costs[0])
    if held.all() or not np.isfinite(cost):
        return x, cost
    search = StagedLM.alone(objective, box=_pinned(box, x, held))
    precision = min(search.tolerances.precision, _PRECISION / objective.layout.measurements)
    search = replace(search, tolerances=replace(search.tolerances, precision=precision))
    evaluator = search.evaluator
    iterate = search.begin(x, np.random.default_rng(0))
    iterate = replace(iterate, stage=Stage.FINE if hope == np.inf else Stage.ROUGH)
    allowance = allowance or Allowance(np.inf)
    while iterate.stage != Stage.DONE and (spent := evaluator.counts.work) < allowance.left:
        pause()
        iterate = search.advance(iterate, hope, min(spent + _STINT, allowance.left))
    allowance.left -= evaluator.counts.work
    minimum = search.position(iterate.unit)
    lowest = float(objective.assess(minimum[None]).costs[0])
    return (minimum, lowest) if lowest < cost else (x, cost)


@dataclass(frozen=True, eq=False)
class AnchoredFit:
    x: Floats
    score: float  # what was minimised, which may be inf
    remainder: Floats  # the step to the minimum that the derivatives show, in the unit cube
    promise: float  # what that would gain


def anchored_refit(
    objective: LeastSquares, x: Floats, held: Bools, anchor: Floats, pull: float
) -> AnchoredFit:
    """Minimise the squared residuals plus `pull` times the squared distance from an anchor.

    That is a point of the unit cube.
    """
    search = AnchoredLM.alone(objective, box=_pinned(objective.box, x, held))
    precision = _LOOSE * len(x) / objective.layout.measurements
    tolerances = replace(search.tolerances, precision=precision)
    search = replace(search, tolerances=tolerances, strength=pull)
    unit = np.clip(search.evaluator.box.to_unit(x), 0.0, 1.0)
    iterate = replace(
        search.begin(x, np.random.default_rng(0)),
        stage=Stage.ROUGH,
        anchor=np.where(held, unit, anchor),
    )
    while iterate.stage != Stage.DONE and iterate.steps < _ANCHORED_STEPS:
        iterate = search.advance(iterate, np.inf, search.evaluator.counts.work + _STINT)
    end = search.position(iterate.unit)
    squares = search.tolerances.squares_per_cost * float(objective.assess(end[None]).costs[0])
    score = squares + pull * float(np.sum((iterate.unit - anchor)[~held] ** 2))
    return AnchoredFit(end, score, *search.remainder(iterate))


def _pinned(box: Box, x: Floats, held: Bools) -> Box:
    lower, upper = np.where(held, x, box.lower), np.where(held, x, box.upper)
    return _PinnedBox(box.names, lower, upper, box.log, x)


def beats(objective: LeastSquares, cost: float, other: float) -> bool:
    """Tell whether a cost is below another by enough to matter to a search."""
    return CostTolerances.of(objective).beats(cost, other)
