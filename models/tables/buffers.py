"""Moves columns between Arrow and NumPy through their buffers.

pyarrow's own conversions import pandas where it is installed, which takes far longer than
loading a small problem.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from skerry.models.core.arrays import Bools, Ints


def to_numpy(column: pa.Array, dtype: type[np.generic], null: float = 0) -> NDArray[Any]:
    """Copy a column of numbers or truth values, with `null` for its nulls."""
    if not len(column):
        return np.empty(0, dtype)
    if dtype is np.bool_:
        return to_numpy(column.cast(pa.uint8()), np.uint8, null).view(np.bool_)
    column = column.cast(pa.from_numpy_dtype(dtype))
    values = np.frombuffer(column.buffers()[1], dtype, column.offset + len(column))
    values = values[column.offset :].copy()
    if column.null_count:
        values[truths(column.is_null())] = null
    return values


def truths(column: pa.Array) -> Bools:
    """Copy a column of truth values; a null is false."""
    return to_numpy(column, np.bool_)


def take(column: pa.Array, rows: Ints) -> pa.Array:
    """Return the given rows of a column."""
    buffer = pa.py_buffer(np.ascontiguousarray(rows, np.int64))
    return column.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, buffer]))


def text_column(cells: Sequence[str]) -> pa.Array:
    """Return a column of text."""
    encoded = [cell.encode(errors="replace") for cell in cells]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers)
