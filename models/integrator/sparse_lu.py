"""LU factorisation in a fixed sparse pattern that all lanes share.

There is no pivoting: the matrices are I - h J up to a factor, and a bad pivot only makes the
integrator retry with a shorter step. At a steady state there is no I, and a regular matrix may have
a pivot of zero, which is then raised (static pivoting). Rows are stored in the order of
elimination. Columns are named by state, so vectors are never permuted.
"""

import math
from collections.abc import Callable, Iterator

from skerry.models.kernel.emit import Array, Code, Value

_LEAST_PIVOT = 1e-9  # of its first value, and of the rest of its row


class SparseLU:
    """Works in place. After `factor`, the diagonal holds the pivots' reciprocals."""

    def __init__(self, code: Code, name: str = "lu") -> None:
        """`name` begins those of the pattern's tables."""
        self.code, self._states = code, code.integer("states")
        self._start, self._column, self.diagonal, self._rank = (
            code.integers(f"{name}_{table}") for table in ("start", "column", "diagonal", "rank")
        )
        self.size = self._start[self._states]

    def factor(
        self, matrix: Array, dense_row: Array, size: Callable[[Value], Value] | None = None
    ) -> Value:
        """Given each state's `size`, raise pivots. Return the lanes in which one was raised."""
        code, column = self.code, self._column
        raised = code.vector(0)
        for row in code.range(0, self._states):
            for at in code.row(self._start, row):
                dense_row[column[at]] = matrix[at]
            for at in self._lower(row):
                pivot = self._rank[column[at]]
                multiplier = dense_row[column[at]] * matrix[self.diagonal[pivot]]
                matrix[at] = multiplier
                for other in self._upper(pivot):
                    state = column[other]
                    dense_row[state] = code.fma(-multiplier, matrix[other], dense_row[state])
            rest, own = code.vector(0.0), dense_row[self._state(row)]
            for at in self._upper(row):
                matrix[at] = entry = dense_row[column[at]]
                if size:
                    rest.now = code.at_least(rest.now, abs(entry) * size(column[at]))
            if size:
                least = _LEAST_PIVOT * rest.now / size(self._state(row))
                cancelled = abs(own) <= _LEAST_PIVOT * abs(matrix[self.diagonal[row]])
                small = cancelled & (abs(own) < least) & (least < math.inf)
                raised.now, own = code.select(small, 1, raised.now), code.select(small, least, own)
            matrix[self.diagonal[row]] = 1.0 / own
        return raised.now > 0

    def solve(self, matrix: Array, vector: Array) -> None:
        for row in self.code.range(0, self._states):
            vector[self._state(row)] = self._reduce(matrix, vector, row, self._lower(row))
        for row in self.code.backwards(self._states):
            rest = self._reduce(matrix, vector, row, self._upper(row))
            vector[self._state(row)] = rest * matrix[self.diagonal[row]]

    def solve_transposed(self, matrix: Array, vector: Array) -> None:
        for row in self.code.range(0, self._states):
            solved = vector[self._state(row)] * matrix[self.diagonal[row]]
            vector[self._state(row)] = solved
            self._spread(matrix, vector, solved, self._upper(row))
        for row in self.code.backwards(self._states):
            self._spread(matrix, vector, vector[self._state(row)], self._lower(row))

    def pivot(self, matrix: Array, state: Value) -> Value:
        return matrix[self.diagonal[self._rank[state]]]

    def _reduce(self, matrix: Array, vector: Array, row: Value, entries: Iterator[Value]) -> Value:
        rest = self.code.variable(vector[self._state(row)])
        for at in entries:
            rest.now = self.code.fma(-matrix[at], vector[self._column[at]], rest.now)
        return rest.now

    def _spread(self, matrix: Array, vector: Array, value: Value, entries: Iterator[Value]) -> None:
        for at in entries:
            state = self._column[at]
            vector[state] = self.code.fma(-matrix[at], value, vector[state])

    def _state(self, row: Value) -> Value:
        return self._column[self.diagonal[row]]

    def _lower(self, row: Value) -> Iterator[Value]:
        return self.code.range(self._start[row], self.diagonal[row])

    def _upper(self, row: Value) -> Iterator[Value]:
        return self.code.range(self.diagonal[row] + 1, self._start[row + 1])
