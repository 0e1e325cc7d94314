"""What the island loop needs from an evolutionary algorithm."""

from typing import Protocol, cast

import numpy as np

from skerry.islands.core.evaluator import Evaluator
from skerry.islands.core.population import Population
from skerry.islands.core.residents import Residents
from skerry.islands.core.settings import IslandSettings
from skerry.islands.evolution.cmaes import Cmaes
from skerry.islands.evolution.de import De
from skerry.islands.evolution.eadrm import Eadrm
from skerry.islands.evolution.memory import Distribution, Memory, Successes
from skerry.islands.evolution.mga import Mga
from skerry.models.core.arrays import Ints


class Algorithm(Protocol):
    """A generation is `breed`, then now and again a climb from `climbers`, then `survivors`.

    An algorithm lasts for one epoch. Every population that it takes or returns is sorted, and the
    best of each that it takes has a finite cost.
    """

    @property
    def memory(self) -> Memory:
        """All that it knows besides the population. It is replaced, never changed in place."""
        ...

    def initialise(self, evaluator: Evaluator, rng: np.random.Generator) -> Residents:
        """Begin a life, and make its first population, all of which may have failed."""
        ...

    def learn(self, found: Population) -> None:
        """Hear of immigrants or minima, of finite cost, that have joined the population."""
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


def algorithm_for(settings: IslandSettings, memory: Memory = None) -> Algorithm:
    """Return the algorithm that an island runs, with its memory from the last epoch."""
    match settings.algorithm:
        case "mga":
            return Mga(settings.mga)
        case "eadrm":
            return Eadrm(settings.eadrm)
        case "cmaes":
            return Cmaes(settings.cmaes, cast(Distribution | None, memory))
        case "de":
            return De(settings.de, cast(Successes | None, memory))


def exhausted(algorithm: Algorithm) -> bool:
    """Tell whether it has converged or stalled, so that the island should begin a new life."""
    return algorithm.memory is not None and algorithm.memory.headway.exhausted
