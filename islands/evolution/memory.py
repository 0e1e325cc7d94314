"""What algorithms learn as they go, and carry from one generation to the next."""

from dataclasses import dataclass

import numpy as np

from skerry.islands.core.stored import stored
from skerry.models.core.arrays import Floats

NARROW = 1e-10  # of the unit cube; a search that has shrunk to this has converged
_ROUNDING = 1e-10  # costs that share this many digits differ only by the errors of simulation


@stored("best median idle exhausted")
@dataclass(frozen=True)
class Headway:
    """Whether an algorithm still gains anything."""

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


class Memory:
    """An algorithm's is a frozen, stored dataclass of this kind."""

    headway: Headway


def _below(cost: float, other: float) -> bool:
    return cost + _ROUNDING * abs(cost) < other
