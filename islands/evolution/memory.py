"""What algorithms learn as they go, and carry from one generation to the next."""

from dataclasses import dataclass

import numpy as np

from skerry.islands.core.population import Population
from skerry.islands.core.stored import stored
from skerry.models.core.arrays import Floats

NARROW = 1e-10  # of the unit cube; a search that has shrunk to this has converged
_ROUNDING = 1e-10  # costs that share this many digits differ only by the errors of simulation


@stored("best median idle exhausted")
@dataclass(frozen=True)
class Headway:
    """Whether a life still gains anything."""

    best: float = np.inf
    median: float = np.inf  # the lowest of any generation, which falls when a lucky best does not
    idle: int = 0  # generations since either fell
    exhausted: bool = False

    def after(self, costs: Floats, patience: float, collapsed: bool) -> "Headway":
        """Take a generation's sorted costs."""
        best, median = float(costs[0]), float(costs[len(costs) // 2])
        idle = 0 if _below(best, self.best) or _below(median, self.median) else self.idle + 1
        level = median < np.inf and not _below(best, median)
        exhausted = self.exhausted or collapsed or level or idle > patience
        return Headway(min(best, self.best), min(median, self.median), idle, exhausted)


@stored("offspring mean step covariance scales step_path covariance_path guests axes age headway")
@dataclass(frozen=True, eq=False)
class Distribution:
    """CMA-ES's normal distribution. With many parameters its covariance is diagonal."""

    offspring: int
    mean: Floats
    step: float
    covariance: Floats  # (parameters, parameters), or only the diagonal
    scales: Floats  # the roots of its eigenvalues, when it was last decomposed
    step_path: Floats
    covariance_path: Floats
    guests: Population  # points found by others, which join the next generation
    axes: Floats | None = None  # the eigenvectors, in columns; None is the parameters' own axes
    age: int = 0  # generations that it has learnt from
    headway: Headway = Headway()


@stored("factors rates archive headway")
@dataclass(frozen=True, eq=False)
class Successes:
    """What has worked for differential evolution."""

    factors: Floats  # the mean successful scale factor of each recent generation
    rates: Floats  # the same for crossover rates
    archive: Floats  # (points, parameters) in the unit cube: parents that were beaten
    headway: Headway = Headway()


Memory = Distribution | Successes | None


class Memoryless:
    """An algorithm whose population is all that it knows."""

    memory: Memory = None

    def learn(self, found: Population) -> None:
        """Do nothing, as the population holds them already."""


def _below(cost: float, other: float) -> bool:
    return cost + _ROUNDING * abs(cost) < other
