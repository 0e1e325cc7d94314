"""Adds B^T M B to a matrix, for a sparse B. SciPy would make two products and transpose one."""

import numpy as np
from scipy.sparse import csr_array

from skerry.models.core.arrays import Floats
from skerry.models.kernel.emit import Code
from skerry.models.kernel.machine import kernel


def add_congruence(total: Floats, sparse: csr_array, middle: Floats) -> None:
    """Only the upper triangle of `total` is completed."""
    by_column = sparse.tocsc()
    kernel(_add, 1).bind()(
        total=total,
        width=len(total),
        middle=middle,
        inner=len(middle),
        start=by_column.indptr.astype(np.int64),
        row=by_column.indices.astype(np.int64),
        column=np.repeat(np.arange(len(total)), np.diff(by_column.indptr)),
        value=by_column.data,
    )


def _add(code: Code) -> None:
    start, row, column = map(code.integers, ("start", "row", "column"))
    value, width = code.reals("value"), code.integer("width")
    for left in code.range(0, start[width]):
        total = code.reals("total").after(column[left] * width)
        middle, factor = code.reals("middle").after(row[left] * code.integer("inner")), value[left]
        for right in code.range(start[column[left]], start[width]):
            term = factor * value[right]
            total[column[right]] = code.fma(term, middle[row[right]], total[column[right]])
