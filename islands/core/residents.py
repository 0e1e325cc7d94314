"""The population of one island, which remembers who descends from immigrants."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skerry.islands.core.population import Population
from skerry.islands.core.stored import stored
from skerry.models.core.arrays import Bools, Floats


@stored("x cost family foreign")
@dataclass(frozen=True, eq=False)
class Residents(Population):
    """Algorithms take and return these with the best first."""

    foreign: Bools  # whether it, or any of its ancestors, came from another island

    @classmethod
    def of(cls, x: Floats, cost: Floats) -> Self:
        """Make natives of one family."""
        return cls(x, cost, np.zeros(len(cost), dtype=np.int64), np.zeros(len(cost), dtype=bool))

    @classmethod
    def arriving(cls, others: Population) -> Self:
        """Make foreigners."""
        return cls(others.x, others.cost, others.family, np.ones(len(others), dtype=bool))

    @property
    def viable(self) -> int:
        """Count those with a finite cost, who come first once sorted."""
        return int(np.isfinite(self.cost).sum())

    def plain(self) -> Population:
        """Forget the ancestry, which means nothing on another island."""
        return Population(self.x, self.cost, self.family)
