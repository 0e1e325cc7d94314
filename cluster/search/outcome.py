"""What a search tells its caller, on the way and at the end."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from skerry.islands.core.minima import LocalMinimum, lowest_distinct
from skerry.islands.core.population import Population
from skerry.models.core.arrays import Floats

UNFINISHED = ("interrupted", "failed", "killed", "running")
"""Stop reasons. The last two are of a result that was made from a checkpoint."""


@dataclass(frozen=True, eq=False)
class Progress:
    """The state of a running search."""

    epoch: int  # epochs that every island has finished
    checkpoint_epoch: int | None
    cost: float
    island_costs: Floats
    evaluations: int
    seconds: float
    workers: int  # Ray actors at work; 0 while the search runs in this process


@dataclass(frozen=True, eq=False)
class Outcome:
    """A search that has stopped."""

    x: Floats
    cost: float
    stop_reason: str
    epochs: int
    evaluations: int
    failures: dict[str, int]  # failed candidates, by the lower-case name of their Status
    seconds: float
    resumed_from_epoch: int | None
    populations: tuple[Population, ...]  # one per island
    history: pa.Table  # a row per island and epoch
    migrations: pa.Table  # a row per migrant
    repeatable: bool  # False if epochs ran on different processors or library versions
    islands: int
    agreeing_islands: int | None  # whose independent runs reached the cost, if any ended
    minima: tuple[LocalMinimum, ...]  # the lowest distinct ends of local searches
    landmark: Floats | None  # an earlier `x`, about as good, that going on seldom changes
    tightening: int  # of the objective that gave `cost`
    work: float

    def candidates(self) -> list[Floats]:
        """Return parameters near which other optima may lie: minima, and each island's best."""
        best = (np.c_[each.cost[:2], each.x[:2]].tolist() for each in self.populations)
        residents = lowest_distinct((row for rows in best for row in rows), most=16)
        return [np.array(each[1:]) for each in (*self.minima, *residents)]


class SearchFailed(RuntimeError):
    """A search that could not go on. `outcome` holds the best result so far."""

    def __init__(self, cause: str, outcome: Outcome) -> None:
        super().__init__(cause, outcome)
        self.cause = cause
        self.outcome = outcome

    def __str__(self) -> str:
        return self.cause
