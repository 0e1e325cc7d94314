"""What an island tells the coordinator after each epoch."""

from dataclasses import dataclass, field

import numpy as np

from skerry.islands.core.minima import LocalMinimum
from skerry.islands.core.population import Population
from skerry.islands.core.tolerances import CostTolerances
from skerry.models.core.arrays import Bools, Ints


@dataclass
class Found:
    """What basin hopping has found in one epoch."""

    # The lowest cost of each run that ended, and whether the run owed nothing to others.
    runs: list[tuple[float, bool]] = field(default_factory=list)
    first_minima: list[float] = field(default_factory=list)  # of independent runs, before any hop
    ends: list[LocalMinimum] = field(default_factory=list)  # of every local search
    underway: float = np.inf  # the cost reached by a run that goes on in the next epoch


@dataclass(frozen=True, eq=False)
class EpochReport:
    """Counts are the island's totals since the run began."""

    island: int
    epoch: int
    best: Population  # the best individual that the island has ever held; its cost may be inf
    emigrants: Population
    accepted: Bools  # for each immigrant of this epoch, whether it joined the population
    median_cost: float
    generations: int
    evaluations: int
    outcomes: Ints  # evaluations, indexed by Status
    work: float  # in the units of Assessment.work
    tolerances: CostTolerances = field(default_factory=CostTolerances)
    found: Found = field(default_factory=Found)
