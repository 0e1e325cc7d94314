"""Chooses the order and the pattern of a sparse LU factorisation."""

import heapq
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from skerry.models.core.arrays import Ints
from skerry.models.ode.sparse import starts


@dataclass(frozen=True, eq=False)
class Elimination:
    """The pattern that `SparseLU` works in, with rows in the order of elimination."""

    rank: Ints  # each state's place in that order
    keys: Ints  # row rank * states + column rank, for each entry; sorted
    operations: int  # multiplications in one factorisation
    rows: Ints  # with `columns`, the matrix's own entries, by state
    columns: Ints

    def position(self, rows: Ints, columns: Ints) -> Ints:
        """Find entries, given by state, in the pattern."""
        return np.searchsorted(self.keys, self.rank[rows] * len(self.rank) + self.rank[columns])

    def arguments(self, name: str = "lu") -> dict[str, Ints]:
        """Return the tables that the kernels read."""
        order = np.argsort(self.rank)
        rows, columns = np.divmod(self.keys, len(order))
        return {
            f"{name}_start": starts(rows, len(order)),
            f"{name}_column": order[columns],
            f"{name}_diagonal": self.position(order, order),
            f"{name}_rank": self.rank,
        }


def eliminate(states: int, rows: Ints, columns: Ints, first: Collection[int] = ()) -> Elimination:
    """Pivot on the diagonal: the `first` states, then where Markowitz's count is least."""
    # Sets of states are bits of integers, so that merging a row is one operation.
    across, down = [0] * states, [0] * states
    for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
        if row != column:
            across[row] |= 1 << column
            down[column] |= 1 << row

    def count(state: int) -> int:
        return -1 if state in first else across[state].bit_count() * down[state].bit_count()

    heap = sorted((count(state), state) for state in range(states))
    rank = np.full(states, -1)
    entries, operations = [], 0
    for place in range(states):
        known, pivot = heapq.heappop(heap)
        while rank[pivot] >= 0 or known != count(pivot):
            known, pivot = heapq.heappop(heap)
        rank[pivot] = place
        right, below = _members(across[pivot]), _members(down[pivot])
        operations += len(right) * len(below)
        entries += [pivot * states + np.append(right, pivot), below * states + pivot]
        for sets, others in ((across, below), (down, right)):
            for other in others.tolist():
                sets[other] = (sets[other] | sets[pivot]) & ~(1 << pivot | 1 << other)
        for other in _members(across[pivot] | down[pivot]).tolist():
            heapq.heappush(heap, (count(other), other))
    row_of, column_of = np.divmod(np.concatenate(entries), states)
    own = np.divmod(np.union1d(rows * states + columns, np.arange(states) * (states + 1)), states)
    return Elimination(rank, np.sort(rank[row_of] * states + rank[column_of]), operations, *own)


def _members(bits: int) -> Ints:
    packed = np.frombuffer(bits.to_bytes(-(-bits.bit_length() // 8), "little"), np.uint8)
    return np.flatnonzero(np.unpackbits(packed, bitorder="little"))
