"""Arrow tables from NumPy arrays, and Parquet files from tables.

`pyarrow.array` imports pandas wherever it is installed, which takes longer than a small fit, so
columns are made from buffers.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def column(values: NDArray[Any]) -> pa.Array:
    """Convert numbers or booleans. The rows of a matrix become lists."""
    if values.ndim == 2:
        return pa.FixedSizeListArray.from_arrays(column(values.ravel()), values.shape[1])
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    buffer = pa.py_buffer(np.ascontiguousarray(data))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def binary_column(values: Sequence[bytes], kind: pa.DataType) -> pa.Array:
    """Convert byte strings to a `large_binary` or `large_string` column."""
    offsets = np.cumsum([0, *map(len, values)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(values))]
    return pa.Array.from_buffers(kind, len(values), buffers)


def table(columns: Mapping[str, NDArray[Any]], **metadata: str) -> pa.Table:
    arrays = [column(values) for values in columns.values()]
    return pa.Table.from_arrays(arrays, names=list(columns), metadata={"format": "1", **metadata})


def to_parquet(rows: pa.Table) -> bytes:
    import pyarrow.parquet

    sink = pa.BufferOutputStream()
    pyarrow.parquet.write_table(rows, sink, compression="zstd", write_page_checksum=True)
    return bytes(sink.getvalue())


def from_parquet(data: bytes) -> pa.Table:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
    return file.read()
