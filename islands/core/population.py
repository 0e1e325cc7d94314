"""Individuals and their costs."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from skerry.islands.core.stored import stored
from skerry.models.core.arrays import Bools, Floats, Ints


@stored("x cost family")
@dataclass(frozen=True, eq=False)
class Population:
    """One row per individual. Its arrays are never changed in place."""

    x: Floats  # (individuals, parameters), on the linear scale
    cost: Floats
    family: Ints  # which model an individual is a case of; children inherit it

    @classmethod
    def of(cls, x: Floats, cost: Floats) -> Self:
        """Make a population of one family."""
        return cls(x, cost, np.zeros(len(cost), dtype=np.int64))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Put populations end to end."""
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.cost)

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        return type(self)(*(getattr(self, f.name)[rows] for f in fields(self)))

    def sorted(self) -> Self:
        """Put the best first. Ties keep their order."""
        return self[np.argsort(self.cost, kind="stable")]
