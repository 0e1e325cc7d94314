"""Write a table to a new file, for other programs and spreadsheets to open."""

from pathlib import Path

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


def check_destination(path: Path) -> None:
    """Refuse a path that `write_table` would, before the work of making the table."""
    if path.suffix.lower() not in (*_DELIMITERS, ".parquet"):
        raise InputError(f"{path}: the format is unknown. End the name in .csv, .tsv or .parquet.")
    if path.exists():
        raise InputError(f"{path} exists already. Remove it, or choose another name.")


def write_table(table: pa.Table, path: Path) -> None:
    """Write the format that the suffix names. A failure leaves no part of a file behind."""
    check_destination(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("xb")
    except OSError as error:
        raise InputError(f"{path}: cannot be made ({error.strerror}). Choose another.") from None
    try:
        with file:
            if delimiter := _DELIMITERS.get(path.suffix.lower()):
                options = pyarrow.csv.WriteOptions(delimiter=delimiter)
                pyarrow.csv.write_csv(inert(table), file, options)
            else:
                pq.write_table(table, file)
    except BaseException:
        path.unlink()
        raise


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
