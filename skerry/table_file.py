"""Write a table to a new file, for other programs and spreadsheets to open."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from skerry.models.core.errors import InputError
from skerry.models.tables.buffers import text_column

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
# A number, or PEtab's list of numbers and ids that starts with one, is no formula.
_NUMBER = r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|inf)"
_VALUES = rf"^{_NUMBER}( *; *({_NUMBER}|[A-Za-z_]\w*))*;?$"


def check_destination(path: Path, *more: str) -> None:
    """Refuse a path that `write_table` would, before the work of making the table.

    `more` holds the suffixes of formats that the caller writes itself.
    """
    known = [*_DELIMITERS, ".parquet", *more]
    if path.suffix.lower() not in known:
        choices = f"{', '.join(known[:-1])} or {known[-1]}"
        raise InputError(f"{path}: the format is unknown. End the name in {choices}.")
    if path.exists():
        raise InputError(f"{path} exists already. Remove it, or choose another name.")


@contextmanager
def new_file(path: Path) -> Iterator[BinaryIO]:
    """Open a file that must not exist. A failure leaves no part of it behind."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("xb")
    except OSError as error:
        raise InputError(f"{path}: cannot be made ({error.strerror}). Choose another.") from None
    try:
        with file:
            yield file
    except BaseException:
        path.unlink()
        raise


def write_table(table: pa.Table, path: Path) -> None:
    """Write the format that the suffix names."""
    check_destination(path)
    with new_file(path) as file:
        if delimiter := _DELIMITERS.get(path.suffix.lower()):
            options = pyarrow.csv.WriteOptions(delimiter=delimiter)
            pyarrow.csv.write_csv(inert(table), file, options)
        else:
            pq.write_table(table, file)


def inert(table: pa.Table) -> pa.Table:
    """Put an apostrophe before cells and headers that a spreadsheet would take for formulas."""
    headers = _inert(text_column(table.column_names)).to_pylist()
    return pa.Table.from_arrays([_inert(column) for column in table.columns], headers)


def _inert(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_primitive(column.type):
        return column
    text = column.cast(pa.string())
    guarded = pc.replace_substring_regex(text, r"^(\s*[=+\-@]|[\t\r])", r"'\1")
    return pc.if_else(pc.match_substring_regex(text, _VALUES), text, guarded)
