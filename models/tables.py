"""Reads a table from a CSV, TSV, xlsx or Parquet file, or from a data frame."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from skerry.models.buffers import text_column
from skerry.models.delimited import read_delimited
from skerry.models.errors import InputError
from skerry.models.files import File, read_file
from skerry.models.headers import Expected
from skerry.models.table import Limits, Table
from skerry.models.wording import quoted

_DEFAULT_LIMITS = Limits()


def read_table(
    data: object,
    expected: Iterable[str] | Expected,
    *,
    name: str = "data",
    limits: Limits = _DEFAULT_LIMITS,
    headerless: bool = False,
    empty: bool = False,
) -> Table:
    """Read a path, a `File`, an Arrow table, a data frame or a mapping of names to columns.

    `expected` holds headers that the table may have, by which its header row, separator and sheet
    are found. `book.xlsx#Sheet` names a sheet. `name` is how messages name a table in memory.
    With `headerless`, numbers that have no header are left for the caller to judge. With `empty`,
    a header without rows is a table.
    """
    expected = expected if isinstance(expected, Expected) else Expected(expected)
    if isinstance(data, str | os.PathLike):
        path, sheet = split_sheet(os.fspath(data))
        file = read_file(Path(path), limits.file_bytes)
        table = _from_file(file, sheet, expected, limits)
    elif isinstance(data, File):
        path, sheet = split_sheet(data.name)
        table = _from_file(File(path, data.content), sheet, expected, limits)
    else:
        table = _from_memory(data, name, limits)
    table = table.trimmed()
    if not headerless:
        refuse_headerless(table, "Name the column or remove it")
    if not (len(table) or empty):
        raise InputError(f"{table.source}: the table is empty. Give a header and rows of data.")
    return table


def refuse_headerless(table: Table, fix: str) -> None:
    """Refuse numbers that have no header."""
    # The first column may be the row numbers that pandas and R write.
    for column, header in enumerate(table.headers[1:], 1):
        if not header and (row := table.first_number(column)) is not None:
            raise table.error(
                row,
                f"a number stands in a column without a header. {fix}, "
                "and check that decimal commas are not splitting numbers.",
                column,
            )


def split_sheet(name: str) -> tuple[str, str]:
    """Split `book.xlsx#Sheet` into the file and the sheet, which is "" if none is named."""
    parts = re.fullmatch(r"(?i)(.*?\.xls[xm])#([^/\\]+)", name)
    return (parts[1], parts[2]) if parts else (name, "")


def _from_file(file: File, sheet: str, expected: Expected, limits: Limits) -> Table:
    file.check_size(limits.file_bytes)
    if file.content.startswith(b"PAR1") and b"\0" in file.content[:1000]:
        return _from_parquet(file, limits)
    if file.content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(
            f"{file.name}: this is an old (xls) or password-protected workbook. Save it as xlsx, "
            "without a password."
        )
    if file.content.startswith(b"PK\x03\x04"):
        from skerry.models.workbook import read_workbook

        return read_workbook(file, sheet, expected, limits)
    return read_delimited(file, expected, limits)


def _from_parquet(file: File, limits: Limits) -> Table:
    with opened_parquet(pa.BufferReader(file.content), file.name, limits) as stored:
        return from_arrow(stored.read(), file.name)


@contextmanager
def opened_parquet(source: object, name: str, limits: Limits) -> Iterator[Any]:
    """Yield a `ParquetFile` that is within the limits."""
    import pyarrow.parquet

    try:
        stored = pyarrow.parquet.ParquetFile(source)
        shape = stored.metadata
        limits.check(name, shape.num_rows, shape.num_columns)
        size = sum(shape.row_group(i).total_byte_size for i in range(shape.num_row_groups))
        if size > limits.file_bytes:
            raise InputError(
                f"{name}: the table unpacks to {size / 1e6:,.0f} MB, and the limit is "
                f"{limits.file_bytes / 1e6:,g} MB. Use fewer rows or columns."
            )
        yield stored
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{name}: this is not a readable Parquet file ({quoted(error)}). Write it again."
        ) from None


def _from_memory(data: Any, name: str, limits: Limits) -> Table:
    if hasattr(data, "reset_index") and hasattr(data, "columns"):  # pandas
        levels = [level for level in data.index.names if level and level not in data.columns]
        arrow = _from_pairs((data.reset_index(levels) if levels else data).items(), name)
    elif isinstance(data, Mapping):
        arrow = _from_pairs(data.items(), name)
    elif isinstance(data, np.ndarray) and data.dtype.names:
        arrow = _from_pairs([(field, data[field]) for field in data.dtype.names], name)
    elif hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
        arrow = pa.table(data)
    else:
        raise InputError(
            f"{name}: a {type(data).__name__} is not a table. Give a path, a data frame, an Arrow "
            "table, or a mapping of column names to arrays."
        )
    limits.check(name, arrow.num_rows, arrow.num_columns)
    return from_arrow(arrow, name)


def _from_pairs(pairs: Iterable[tuple[object, Any]], name: str) -> pa.Table:
    """A single value stands for a whole column."""
    headers, columns = [], []
    for header, cells in pairs:
        headers.append(str(header))
        columns.append(cells.item() if getattr(cells, "ndim", None) == 0 else cells)
    sizes = {
        header: len(cells)
        for header, cells in zip(headers, columns, strict=True)
        if hasattr(cells, "__len__") and not isinstance(cells, str)
    }
    size = max(sizes.values(), default=1)
    for header, length in sizes.items():
        if length != size:
            raise InputError(
                f"{name}: column {quoted(header)} has {length} values, and another has {size}. "
                "Give columns of one length."
            )
    arrays = [
        _to_arrow(cells if header in sizes else [cells] * size)
        for header, cells in zip(headers, columns, strict=True)
    ]
    return pa.Table.from_arrays(arrays, headers)


def _to_arrow(cells: Any) -> pa.Array:
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # numbers and text in one column
        empty = ("None", "nan", "<NA>")
        return text_column(
            [
                "" if not isinstance(cell, str) and str(cell) in empty else str(cell)
                for cell in cells
            ]
        )


def from_arrow(arrow: pa.Table, source: str) -> Table:
    columns = []
    for column in arrow.columns:
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if pa.types.is_dictionary(column.type) and pa.types.is_string_view(kind):
            column = column.cast(pa.dictionary(column.type.index_type, pa.large_string()))
        is_text = pa.types.is_string(kind) or pa.types.is_string_view(kind)
        columns.append(column.cast(pa.large_string() if is_text else kind).combine_chunks())
    return Table(source, arrow.column_names, columns, np.arange(arrow.num_rows), "row index")
