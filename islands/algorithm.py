"""What the island loop needs from an evolutionary algorithm."""

from typing import Protocol

import numpy as np

from skerry.islands.eadrm import Eadrm
from skerry.islands.evaluator import Evaluator
from skerry.islands.mga import Mga
from skerry.islands.residents import Residents
from skerry.islands.settings import IslandSettings
from skerry.models.arrays import Ints


class Algorithm(Protocol):
    """A generation is `breed`, then now and again a climb from `climbers`, then `survivors`.

    An algorithm keeps no state. Every population that it takes or returns is sorted, and the best
    of each that it takes has a finite cost.
    """

    def initialise(self, evaluator: Evaluator, rng: np.random.Generator) -> Residents:
        """Make the first population, all of which may have failed."""
        ...

    def breed(
        self, population: Residents, evaluator: Evaluator, rng: np.random.Generator
    ) -> Residents:
        """Return the pool of children and elders who compete to survive."""
        ...

    def climbers(self, pool: Residents, count: int, rng: np.random.Generator) -> Ints:
        """Choose up to `count` rows of finite cost to climb from. Rows may repeat."""
        ...

    def survivors(self, pool: Residents, rng: np.random.Generator) -> Residents:
        """Choose the next generation."""
        ...


def algorithm_for(settings: IslandSettings) -> Algorithm:
    """Return the algorithm that an island runs."""
    return Mga(settings.mga) if settings.algorithm == "mga" else Eadrm(settings.eadrm)
