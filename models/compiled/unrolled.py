"""A small sparse LU as straight-line code, which is several times as fast as one from tables."""

from collections.abc import Mapping

import numpy as np

from skerry.models.compiled.graph import Graph
from skerry.models.ode.elimination import Elimination

Entries = Mapping[tuple[int, int], int]  # nodes by row and column, both as ranks


def ordered(
    graph: Graph, elimination: Elimination, matrix: Mapping[tuple[int, int], int]
) -> Entries:
    """Put a matrix into the order and the pattern of its factors."""
    order = np.argsort(elimination.rank).tolist()
    pattern = (divmod(key, len(order)) for key in elimination.keys.tolist())
    return {(i, j): matrix.get((order[i], order[j]), graph.zero) for i, j in pattern}


def factors(graph: Graph, matrix: Entries) -> Entries:
    """Return -L and -U off the diagonal, and the pivots' reciprocals on it. Rows are sorted."""
    lu, rows = dict(matrix), _rows(matrix)
    for row, columns in enumerate(rows):
        for pivot in (column for column in columns if column < row):
            lu[row, pivot] = graph.scaled(-1.0, graph.multiply(lu[row, pivot], lu[pivot, pivot]))
            for column in (column for column in rows[pivot] if column > pivot):
                change = graph.multiply(lu[row, pivot], lu[pivot, column])
                lu[row, column] = graph.add(lu[row, column], change)
        lu[row, row] = graph.inverse(lu[row, row])
    return {(i, j): graph.scaled(-1.0, node) if j > i else node for (i, j), node in lu.items()}


def solution(graph: Graph, lu: Entries, right: list[int]) -> list[int]:
    """Solve with what `factors` gives."""
    x, rows = list(right), _rows(lu)
    for row, columns in enumerate(rows):
        x[row] = graph.total(
            [x[row], *(graph.multiply(lu[row, j], x[j]) for j in columns if j < row)]
        )
    for row, columns in reversed(list(enumerate(rows))):
        terms = (graph.multiply(lu[row, j], x[j]) for j in reversed(columns) if j > row)
        x[row] = graph.multiply(graph.total([x[row], *terms]), lu[row, row])
    return x


def _rows(matrix: Entries) -> list[list[int]]:
    rows: dict[int, list[int]] = {}
    for row, column in matrix:
        rows.setdefault(row, []).append(column)
    return list(rows.values())
