"""Adds B^T M B to a matrix, for a sparse B. SciPy would make two products and transpose one."""

import numpy as np
from scipy.sparse import csr_array

from skerry.models.core.arrays import Floats
from skerry.models.kernel.emit import Code
from skerry.models.kernel.machine import kernel
from skerry.models.ode.sparse import starts, sums


def add_products(
    total: Floats, gradient: Floats, sparse: csr_array, middle: Floats, vector: Floats
) -> None:
    """Add B^T M B to `total`, the rows of an upper triangle end to end, and B^T v to `gradient`.

    M and v leave out the rows of B that are empty.
    """
    counts, order = np.diff(sparse.indptr), np.argsort(sparse.indices, kind="stable")
    row = np.repeat(np.arange(len(middle)), counts[counts > 0])[order]
    column, value = sparse.indices[order].astype(np.int64), sparse.data[order]
    gradient += sums(column, value * vector[row], len(gradient))
    kernel(_add, 1).bind()(
        total=total,
        width=len(gradient),
        middle=middle,
        inner=len(middle),
        start=starts(column, len(gradient)),
        row=row,
        column=column,
        value=value,
    )


def _add(code: Code) -> None:
    start, row, column = map(code.integers, ("start", "row", "column"))
    value, width = code.reals("value"), code.integer("width")
    for left in code.range(0, start[width]):
        total = code.reals("total").after(column[left] * (2 * width - column[left] - 1) >> 1)
        middle, factor = code.reals("middle").after(row[left] * code.integer("inner")), value[left]
        for right in code.range(start[column[left]], start[width]):
            term = factor * value[right]
            total[column[right]] = code.fma(term, middle[row[right]], total[column[right]])
