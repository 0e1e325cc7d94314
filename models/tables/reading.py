"""Reads a table from a CSV, TSV, xlsx or Parquet file, or from a data frame."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skerry.models.core.errors import InputError
from skerry.models.core.files import File, read_file
from skerry.models.core.wording import quoted
from skerry.models.tables.buffers import text_column
from skerry.models.tables.delimited import read_delimited
from skerry.models.tables.headers import Expected, Names
from skerry.models.tables.table import Limits, Table

DEFAULT_LIMITS = Limits()
PARQUET, XLS, XLSX = b"PAR1", b"\xd0\xcf\x11\xe0", b"PK\x03\x04"  # how such files begin
_BATCH_CELLS = 1 << 20


def read_table(
    data: object,
    expected: Iterable[str] | Expected,
    *,
    name: str = "data",
    limits: Limits = DEFAULT_LIMITS,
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
        table = data if isinstance(data, Table) else _from_memory(data, name, limits)
    table = table.trimmed()
    if not headerless:
        refuse_headerless(table, "Name the column or remove it")
    if not (len(table) or empty):
        raise empty_table(table.source)
    return table


def sheets_of(data: object, expected: Expected, limits: Limits, named: Names | None) -> list[Table]:
    """Return the tables of a workbook, as `workbook.read_tables` does; of anything else, none."""
    if isinstance(data, str | os.PathLike):
        path, sheet = split_sheet(os.fspath(data))
        if not path.lower().endswith((".xlsx", ".xlsm", ".xls")):
            return []
        file = read_file(Path(path), limits.file_bytes)
    elif isinstance(data, File):
        path, sheet = split_sheet(data.name)
        file = File(path, data.content)
    else:
        return []
    if not file.content.startswith((XLS, XLSX)):
        return []
    from skerry.models.tables.workbook import read_tables

    file.check_size(limits.file_bytes)
    return [each.trimmed() for each in read_tables(file, sheet, expected, limits, named)]


def table_bytes(data: object, limits: Limits = DEFAULT_LIMITS) -> bytes:
    """Return a file's content, or a table in memory as Parquet, to be read somewhere else."""
    if isinstance(data, str | os.PathLike):
        return read_file(Path(split_sheet(os.fspath(data))[0]), limits.file_bytes).content
    from pyarrow.parquet import write_table

    table, sink = _from_memory(data, "data", limits), pa.BufferOutputStream()
    write_table(pa.Table.from_arrays(list(table.columns), list(table.headers)), sink)
    return bytes(sink.getvalue())


def empty_table(source: str) -> InputError:
    return InputError(f"{source}: the table is empty. Give a header and rows of data.")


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
    parts = re.fullmatch(r"(?i)(.*?\.xls[xm]?)#([^/\\]+)", name)
    return (parts[1], parts[2]) if parts else (name, "")


def _from_file(file: File, sheet: str, expected: Expected, limits: Limits) -> Table:
    file.check_size(limits.file_bytes)
    if is_parquet(file.content):
        first, *others = parquet_pieces(pa.BufferReader(file.content), file.name, limits)
        return first.followed_by(others)
    if file.content.startswith((XLS, XLSX)):
        from skerry.models.tables.workbook import read_workbook

        return read_workbook(file, sheet, expected, limits)
    return read_delimited(file, expected, limits)


def is_parquet(start: bytes) -> bool:
    """Say whether a file begins as Parquet does. PAR1 is also a protein."""
    return start.startswith(PARQUET) and b"\0" in start[:1000]


def parquet_pieces(
    source: object, name: str, limits: Limits, cells: int = _BATCH_CELLS
) -> Iterator[Table]:
    """Yield one or more runs of rows, each of which is checked before it is unpacked."""
    from pyarrow.parquet import ParquetFile, read_metadata

    try:
        shape = read_metadata(source)
        groups = [shape.row_group(number) for number in range(shape.num_row_groups)]
        columns = list(enumerate(shape.schema))
        limits.check(name, shape.num_rows, len(columns))
        limits.check_unpacked(name, sum(group.total_byte_size for group in groups))
        lists = [index for index, column in columns if column.max_repetition_level]
        items = sum(group.column(index).num_values for group in groups for index in lists)
        limits.check_unpacked(name, 8 * items)
        # A text that is repeated is stored once, so only its dictionary shows the true size.
        texts = [column.path for _, column in columns if column.physical_type == "BYTE_ARRAY"]
        stored = ParquetFile(source, metadata=shape, read_dictionary=texts)
        rows = size = 0
        for batch in stored.iter_batches(max(1, cells // max(1, len(columns)))):
            size += sum(map(_repeated_bytes, batch.columns))
            limits.check_unpacked(name, size)
            table = _from_arrow(pa.table(batch), name)
            yield replace(table, positions=rows + table.positions)
            rows += len(batch)
        if not rows:
            yield _from_arrow(stored.read(), name)
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{name}: this is not a readable Parquet file ({quoted(error)}). Write it again."
        ) from None


def _repeated_bytes(column: pa.Array) -> int:
    if not pa.types.is_dictionary(column.type):
        return 0
    lengths = pc.binary_length(column.dictionary.cast(pa.large_binary()))
    return int(pc.sum(lengths.take(column.indices), min_count=0).as_py())


def _from_memory(data: Any, name: str, limits: Limits) -> Table:
    if hasattr(data, "reset_index") and hasattr(data, "columns"):  # pandas
        levels = [level for level in data.index.names if level and level not in data.columns]
        arrow = _from_pairs((data.reset_index(levels) if levels else data).items(), name, limits)
    elif isinstance(data, Mapping):
        arrow = _from_pairs(data.items(), name, limits)
    elif isinstance(data, np.ndarray) and data.dtype.names:
        arrow = _from_pairs([(field, data[field]) for field in data.dtype.names], name, limits)
    elif hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
        arrow = pa.table(data)
    else:
        raise InputError(
            f"{name}: a {type(data).__name__} is not a table. Give a path, a data frame, an Arrow "
            "table, or a mapping of column names to arrays."
        )
    limits.check(name, arrow.num_rows, arrow.num_columns)
    return _from_arrow(arrow, name)


def _from_pairs(pairs: Iterable[tuple[object, Any]], name: str, limits: Limits) -> pa.Table:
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
    limits.check(name, size, len(headers))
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


def _from_arrow(arrow: pa.Table, source: str) -> Table:
    columns = []
    for column in arrow.columns:
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if pa.types.is_dictionary(column.type) and pa.types.is_string_view(kind):
            column = column.cast(pa.dictionary(column.type.index_type, pa.large_string()))
        is_text = pa.types.is_string(kind) or pa.types.is_string_view(kind)
        columns.append(column.cast(pa.large_string() if is_text else kind).combine_chunks())
    return Table(source, arrow.column_names, columns, np.arange(arrow.num_rows), "row index")
