"""All that an island carries from one epoch to the next."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Self, get_args, get_type_hints

import numpy as np
from numpy.typing import NDArray

from skerry.islands.core.evaluator import Tally
from skerry.islands.core.population import Population
from skerry.islands.core.residents import Residents
from skerry.islands.evolution.memory import Memory
from skerry.models.core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Climb:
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
    tether: float = 0.0
    anchor: Floats | None = None


@dataclass(frozen=True, eq=False)
class Life:
    """What an island has tried since its population was last drawn."""

    number: int  # of earlier lives
    visited: Floats  # (points, parameters) in the unit cube: where climbs began or ended
    waiting: Residents  # individuals to climb from; the first is under way if there is a `climb`
    climb: Climb | None = None
    climbs: int = 0  # rounds that have ended
    record: float = np.inf  # the lowest of their summits
    fruitless: int = 0  # rounds since that fell
    over: bool = False  # the next epoch draws a new population
    base: Residents | None = None  # the summit that the round is hopping from
    misses: int = 0  # hops since that was bettered
    known: float = np.inf  # the lowest cost from earlier lives and from other islands
    rugged: bool = False  # whether its first climb ended elsewhere, without which it does not hop


@dataclass(frozen=True, eq=False)
class IslandState:
    """It holds no random state, because each epoch derives its own stream."""

    population: Residents
    best: Population  # the best individual that the island has ever held
    generations: int
    tally: Tally
    life: Life
    memory: Memory = None  # the algorithm's
    outdated: bool = False  # its costs are of another objective, so it begins again from its best

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Flatten the state, exactly, for a checkpoint."""
        return _flatten(self, "")

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Undo `to_arrays`."""
        state: Self = _restore(cls, arrays, "")
        return state


def _flatten(value: Any, prefix: str) -> dict[str, NDArray[Any]]:
    arrays: dict[str, NDArray[Any]] = {}
    for field in fields(value):
        part = getattr(value, field.name)
        if is_dataclass(part):
            arrays |= _flatten(part, f"{prefix}{field.name}.")
        elif part is not None:
            arrays[prefix + field.name] = np.asarray(part)
    return arrays


def _restore(kind: Any, arrays: Mapping[str, NDArray[Any]], prefix: str) -> Any:
    parts = {}
    for name, hint in get_type_hints(kind).items():
        if (array := arrays.get(prefix + name)) is not None:
            parts[name] = array if array.ndim else array.item()
        elif inner := _names(arrays, f"{prefix}{name}."):
            # Of a union, the member that has all these fields.
            member = next(
                k for k in get_args(hint) or [hint] if inner <= {f.name for f in fields(k)}
            )
            parts[name] = _restore(member, arrays, f"{prefix}{name}.")
    return kind(**parts)


def _names(arrays: Mapping[str, NDArray[Any]], prefix: str) -> set[str]:
    return {key.removeprefix(prefix).split(".")[0] for key in arrays if key.startswith(prefix)}
