"""Writes a table that reads back exactly, and that a spreadsheet can open safely."""

import csv
import io
from collections.abc import Sequence
from typing import TypeAlias

import pyarrow as pa

from skerry.models.core.files import File

Cell: TypeAlias = float | str | None


def table_file(stem: str, headers: Sequence[str], columns: Sequence[Sequence[Cell]]) -> File:
    """Return a CSV file, or Parquet if a spreadsheet would take some text for a formula."""
    texts = [{cell for cell in set(column) if isinstance(cell, str)} for column in columns]
    if not any(text.lstrip().startswith(("=", "+", "-", "@")) for text in set().union(*texts)):
        out = io.StringIO()
        writer = csv.writer(out, lineterminator="\n")
        writer.writerow(headers)
        writer.writerows(zip(*columns, strict=True))
        return File(f"{stem}.csv", out.getvalue().encode())
    import pyarrow.parquet as pq

    arrays = [
        [None if cell is None else str(cell) for cell in column] if has_text else column
        for column, has_text in zip(columns, texts, strict=True)
    ]
    sink = io.BytesIO()
    pq.write_table(pa.table(arrays, names=list(headers)), sink)
    return File(f"{stem}.parquet", sink.getvalue())
