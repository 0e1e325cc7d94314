"""All that an island carries from one epoch to the next."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skerry.islands.evaluator import Tally
from skerry.islands.population import Population
from skerry.islands.residents import Residents


@dataclass(frozen=True, eq=False)
class IslandState:
    """It holds no random state, because each epoch derives its own stream."""

    population: Residents
    best: Population  # the best individual that the island has ever held
    generations: int
    tally: Tally

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Flatten the state, exactly, for a checkpoint."""
        parts = {"population": self.population, "best": self.best}
        return {
            **{
                f"{name}.{f.name}": getattr(p, f.name)
                for name, p in parts.items()
                for f in fields(p)
            },
            "generations": np.array(self.generations),
            "outcomes": self.tally.outcomes,
            "work": np.array(self.tally.work),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Undo `to_arrays`."""
        return cls(
            Residents(*(arrays[f"population.{f.name}"] for f in fields(Residents))),
            Population(*(arrays[f"best.{f.name}"] for f in fields(Population))),
            int(arrays["generations"]),
            Tally(arrays["outcomes"], float(arrays["work"])),
        )
