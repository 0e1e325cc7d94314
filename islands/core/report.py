"""What an island tells the coordinator after each epoch."""

from dataclasses import dataclass, field

import numpy as np

from skerry.islands.core.minima import LocalMinimum
from skerry.islands.core.population import Population
from skerry.islands.core.tolerances import CostTolerances
from skerry.models.core.arrays import Bools, Floats, Ints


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
    minima: Floats  # the costs at which rounds of Levenberg-Marquardt climbs ended in this epoch
    underway: float  # the cost of a hill-climb that goes on into the next epoch, or inf
    # For each minimum, whether its climb began from a new population that owed nothing to others.
    independent: Bools = field(default_factory=lambda: np.zeros(0, dtype=bool))
    first_minima: Floats = field(default_factory=lambda: np.zeros(0))  # of lives, before any hop
    tolerances: CostTolerances = field(default_factory=CostTolerances)
    ends: list[LocalMinimum] = field(default_factory=list)  # of all its climbs in this epoch
