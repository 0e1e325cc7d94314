"""All that an island carries from one epoch to the next."""

from dataclasses import dataclass

import numpy as np

from skerry.islands.core.evaluator import EvaluationCounts
from skerry.islands.core.population import Population
from skerry.islands.core.residents import Residents
from skerry.islands.core.stored import stored
from skerry.islands.evolution.memory import Memory
from skerry.models.core.arrays import Floats


@stored("unit stage steps damping gains penalty", added="reach tether anchor", proximal="tether")
@dataclass(frozen=True, eq=False)
class Iterate:
    """A Levenberg-Marquardt climb between two steps."""

    unit: Floats
    stage: int
    steps: int  # in this stage
    damping: float  # NaN before the first step
    gains: Floats  # of the last few steps
    penalty: float  # on kinetic orders
    reach: float = 0.0  # the length that the next step should have, if the model allows
    # A cost of this many residual variances for each squared unit of distance from the anchor,
    # which keeps parameters off plateaus. It is slackened as the climb settles.
    proximal: float = 0.0
    anchor: Floats | None = None


@stored(
    "number visited waiting climb climbs record fruitless over", added="base misses known rugged"
)
@dataclass(frozen=True, eq=False)
class RestartState:
    """What an island has tried since its population was last drawn."""

    number: int  # of earlier lives
    visited: Floats  # (points, parameters) in the unit cube: where climbs began or ended
    waiting: Residents  # individuals to climb from; the first is under way if there is a `climb`
    climb: Iterate | None = None
    climbs: int = 0  # rounds that have ended
    record: float = np.inf  # the lowest of their minima
    fruitless: int = 0  # rounds since that fell
    over: bool = False  # the next epoch draws a new population
    base: Residents | None = None  # the minimum that the round is hopping from
    misses: int = 0  # hops since that was bettered
    known: float = np.inf  # the lowest cost from earlier lives and from other islands
    rugged: bool = False  # whether its first climb ended elsewhere, without which it does not hop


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
    memory: Memory = None  # the algorithm's
    outdated: bool = False  # its costs are of another objective, so it begins again from its best
