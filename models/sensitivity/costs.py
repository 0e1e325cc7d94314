"""Counts what each kind of step of the sensitivity equations takes, in operations and in memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.kernel.machine import register_width
from skerry.models.sensitivity.methods import Kind

# These have an entry for each `Kind`.
_NODES = np.array([1, 1, 2, 5, 1])
_STAGES = np.array([1, 1, 4, 5, 1])
_PASSES = np.array([3, 3, 4, 9, 4])  # over the states, in a stage
_FACTORED = np.array([0, 0, 0, 1, 1])

_SWEEPS = 100  # for which tables that are held whole may serve
_PLANNED_STEPS = 60  # in a course, and up to as many again for its outputs


@dataclass(frozen=True, eq=False)
class StepCosts:
    """Each array has an entry for each `Kind`."""

    entries: Ints  # of its tables
    bytes: Ints
    tabulating: Floats  # operations
    sweeping: Floats
    gathering: Floats  # what an adjoint sweep adds for the gradient by every parameter
    implicit: float  # an implicit step over an explicit one, with all the sweeps that it serves

    @classmethod
    def of(
        cls,
        matrices: Sequence[int],
        forcing: Sequence[int],
        factoring: Sequence[int],
        slopes: float,
        states: int,
        parameters: int,
        width: int,
    ) -> "StepCosts":
        """The first three give each kind's entries of its two tables, and operations of its LU."""
        matrix, force, across = np.array(matrices), np.array(forcing), width > 1
        entries = _NODES * (matrix + force)
        tabulating = _NODES * (slopes + 10 * states + 4 * np.array(factoring))
        tabulating = tabulating / (1 if across else register_width())
        tabulating += 1.5 * entries + 8 * _NODES * width * states
        # Across experiments, only factors are in double precision, and they outgrow the cache.
        read = matrix * (1 + 2 * _FACTORED * across)
        sweeping = _STAGES * (read + _PASSES * states) + _NODES * force * across
        size = 4 * width * (entries + _NODES * matrix * _FACTORED) if across else 8 * entries
        total = tabulating + sweeping * (_SWEEPS if across else parameters / register_width())
        implicit = total[Kind.IMPLICIT] / total[Kind.EXPLICIT]
        return cls(entries, size, tabulating, sweeping, _NODES * (force + parameters), implicit)

    def planned_bytes(self, outputs: Ints, timed: Bools) -> Floats:
        """Estimate each course's tables. A search meets stiffer candidates than its last."""
        step = self.bytes[Kind.EXPLICIT] + self.bytes[Kind.IMPLICIT] / 4
        return np.asarray(self.bytes[Kind.STEADY] + planned_steps(outputs, timed) * step)


def planned_steps(outputs: Ints, timed: Bools) -> Ints:
    """Estimate those of each course."""
    return np.where(timed, _PLANNED_STEPS + np.minimum(outputs, _PLANNED_STEPS), 0)
