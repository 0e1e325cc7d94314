"""What an island needs from an evolutionary algorithm."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from skerry.islands.core.evaluator import Evaluator
from skerry.islands.core.population import Population
from skerry.islands.core.residents import Residents
from skerry.models.core.arrays import Ints


@dataclass
class Algorithm(ABC):
    """A generation is `breed`, then now and again a local search from `starts`, then `survivors`.

    An algorithm lasts for one epoch. Every population that it takes or returns is sorted, and the
    best of each that it takes has a finite cost.
    """

    settings: Any  # its own table of `[search]`
    memory: Any = None  # a `Memory` of all that it knows besides the population, if anything

    @abstractmethod
    def initialise(self, evaluator: Evaluator, rng: np.random.Generator) -> Residents:
        """Start or restart, and make the first population, all of which may have failed."""

    @abstractmethod
    def breed(
        self, population: Residents, evaluator: Evaluator, rng: np.random.Generator
    ) -> Residents:
        """Return the pool of children and elders who compete to survive."""

    def starts(self, pool: Residents, count: int, rng: np.random.Generator) -> Ints:
        """Choose up to `count` rows of finite cost for the local search. Rows may repeat."""
        return np.arange(min(count, pool.viable))

    def survivors(self, pool: Residents, rng: np.random.Generator) -> Residents:
        """Choose the next generation."""
        return pool[: self.settings.population]

    def learn(self, found: Population) -> None:  # noqa: B027
        """Hear of immigrants or local minima, of finite cost, that have joined the population."""

    def rows(self, parameters: int) -> tuple[int, int]:
        """Count the rows of parameters that it keeps between epochs, and in its largest batch."""
        return self.settings.population, self.settings.population

    @property
    def exhausted(self) -> bool:
        """Whether it has converged or stalled, so that the island should restart."""
        return self.memory is not None and self.memory.headway.exhausted
