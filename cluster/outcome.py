"""What a search tells its caller, on the way and at the end."""

from dataclasses import dataclass

import pyarrow as pa

from skerry.islands.population import Population
from skerry.models.arrays import Floats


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
