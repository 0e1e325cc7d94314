"""refits.json: the tasks of an analysis that are done, from which it resumes."""

from typing import Literal, Self

import numpy as np
from pydantic import Field

from skerry.cluster.storage.store import RunStore
from skerry.models.core.arrays import Floats
from skerry.runs.findings import REFITS, Finding, LeftOut
from skerry.runs.stored import read_record


class LocalMinimum(Finding):
    x: tuple[float, ...]
    cost: float

    @classmethod
    def of(cls, x: Floats, cost: float) -> Self | None:
        """Return None for a failure."""
        return cls(x=x.tolist(), cost=cost) if np.isfinite(cost) else None


class Member(LocalMinimum):
    """One fit of an ensemble."""

    onward: tuple[float, ...] | None = None  # a little further, if it stopped short of its minimum


class Branch(Finding):
    """One side of a profile."""

    points: tuple[tuple[float, float], ...]  # value and cost
    limit: float
    end: float | None
    remark: str | None
    better: LocalMinimum | None


class Refits(Finding):
    """Each mapping is keyed by a task's number. A worker's answer is one of these too."""

    format: Literal[1] = 1
    fit: str  # the identity of the result
    # By twice the parameter's index, plus 1 for the upper side.
    branches: dict[int, Branch] = Field(default_factory=dict)
    replicates: dict[int, LocalMinimum | None] = Field(default_factory=dict)
    searches: dict[int, LocalMinimum | None] = Field(default_factory=dict)
    left_out: dict[int, LeftOut] = Field(default_factory=dict)  # by the experiment's index
    members: dict[int, Member | None] = Field(default_factory=dict)  # of the ensemble

    def __len__(self) -> int:
        return sum(len(getattr(self, kind)) for kind in KINDS)

    @classmethod
    def read(cls, store: RunStore, fit: str) -> Self:
        """Return what a folder holds about this very result."""
        kept = read_record(store, REFITS, cls) if store.exists(REFITS) else None
        return kept if kept is not None and kept.fit == fit else cls(fit=fit)

    def write(self, store: RunStore) -> None:
        store.write(REFITS, self.model_dump_json().encode() + b"\n")

    def add(self, other: "Refits") -> None:
        for kind in KINDS:
            getattr(self, kind).update(getattr(other, kind))


Kind = Literal["branches", "replicates", "searches", "left_out", "members"]
KINDS: tuple[Kind, ...] = ("branches", "replicates", "searches", "left_out", "members")
