"""What a search needs from the thing that it fits."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Protocol

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.box import Box


class Status(IntEnum):
    """How a candidate's evaluation ended. All but the first two are failures."""

    OK = 0
    REJECTED = 1  # dropped early, because its cost is above the cutoff
    STEP_LIMIT = 2
    BLOW_UP = 3
    DRAINED = 4
    NO_STEADY_STATE = 5
    UNDEFINED = 6

    @property
    def cause(self) -> str:
        """Say to a modeller what went wrong."""
        return _CAUSES[self]


_CAUSES = {
    Status.OK: "succeeded",
    Status.REJECTED: "could not win",
    Status.STEP_LIMIT: "needed too many integration steps",
    Status.BLOW_UP: "blew up",
    Status.DRAINED: "drained or regrew an empty state",
    Status.NO_STEADY_STATE: "reached no steady state",
    Status.UNDEFINED: "gave a formula no finite value",
}


@dataclass(frozen=True, eq=False)
class Assessment:
    """The outcome for each candidate of a batch."""

    costs: Floats  # inf unless the status is OK
    status: Ints
    work: float  # counted, never timed; a unit is roughly a second of one core
    provisional: bool = field(
        default=False, kw_only=True
    )  # a steady state may not be the one reached
    steps: float = field(
        default=0.0, kw_only=True
    )  # of the longest integration, where that is known


class Objective(Protocol):
    """A cost to minimise over a box. It can be pickled, to reach the workers."""

    @property
    def box(self) -> Box: ...

    def assess(self, x: Floats, cutoff: float = np.inf) -> Assessment:
        """Evaluate the rows of `x`, on the linear scale, each independently of the others.

        A candidate whose cost is above `cutoff` may be rejected.
        """
        ...
