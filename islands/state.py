"""An island between epochs, and during one."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import numpy as np

from skerry.islands.core.evaluator import EvaluationCounts, Evaluator
from skerry.islands.core.population import Population
from skerry.islands.core.residents import Residents
from skerry.islands.core.settings import SearchSettings
from skerry.islands.core.stored import stored
from skerry.islands.evolution.memory import Memory
from skerry.islands.evolution.registry import algorithm_for
from skerry.islands.local.sparsity import priced
from skerry.islands.local.stages import Iterate
from skerry.models.core.arrays import Floats
from skerry.models.core.objective import Objective


class Phase(Enum):
    """Where an island's next run of basin hopping begins."""

    CENTRAL = auto()  # at the middle of the bounds, before island 0 has a population
    INDEPENDENT = auto()  # among the founders, owing nothing to other islands or earlier restarts
    COOPERATIVE = auto()  # at what evolution has made of minima and immigrants, if that is new


@stored(
    "number visited waiting climb climbs record fruitless over",
    added="base misses known rugged",
    iterate="climb",
    runs="climbs",
)
@dataclass(frozen=True, eq=False)
class RestartState:
    """What an island has tried since its population was last drawn."""

    number: int  # of restarts so far; -1 before the first population
    visited: Floats  # (points, parameters) in the unit cube: where runs began or ended
    waiting: Residents  # starts of local searches; the first is under way if there is an `iterate`
    iterate: Iterate | None = None
    runs: int = 0  # of basin hopping, that have ended
    record: float = np.inf  # the lowest of their minima
    fruitless: int = 0  # runs since that fell
    over: bool = False  # a restart is due
    base: Residents | None = None  # the minimum that the run is hopping from
    misses: int = 0  # hops since that was bettered
    known: float = np.inf  # the lowest cost from before this restart and from other islands
    rugged: bool = False  # whether its first search ended elsewhere, without which it does not hop

    @property
    def phase(self) -> Phase:
        if self.number < 0:
            return Phase.CENTRAL
        return Phase.COOPERATIVE if self.runs else Phase.INDEPENDENT


@stored(
    "population best generations tally life",
    added="memory outdated",
    counts="tally",
    restart="life",
)
@dataclass(frozen=True, eq=False)
class IslandState:
    """It holds no random state, because each epoch derives its own stream."""

    population: Residents
    best: Population  # the best individual that the island has ever held
    generations: int
    counts: EvaluationCounts
    restart: RestartState
    memory: Memory | None = None  # the algorithm's
    outdated: bool = False  # its costs are of another objective, so it begins again from its best


class Island:
    """What the epoch and its policy work on. It replaces its parts, and never changes them."""

    def __init__(
        self,
        objective: Objective,
        settings: SearchSettings,
        number: int,
        state: IslandState | None,
        rng: np.random.Generator,
    ) -> None:
        self.number, self.settings = number, settings.for_island(number)
        self.box, self.rng = objective.box, rng
        counts, self.generations = (state.counts, state.generations) if state else (None, 0)
        kept = state if state and not state.outdated else None
        nobody = Residents.of(np.empty((0, len(self.box))), np.empty(0))
        self.population = kept.population if kept else nobody
        self.restart = kept.restart if kept else RestartState(0, nobody.x, nobody)
        self.algorithm = algorithm_for(self.settings, kept.memory if kept else None)
        scored = priced(objective, settings.sparsity)
        self.evaluator = Evaluator(scored, counts, kept.best if kept else None)

    def note(self, **changes: Any) -> None:
        self.restart = replace(self.restart, **changes)

    def state(self) -> IslandState:
        best, counts, memory = self.evaluator.best, self.evaluator.counts, self.algorithm.memory
        return IslandState(self.population, best, self.generations, counts, self.restart, memory)
