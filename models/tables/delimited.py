"""Reads CSV and TSV files."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from skerry.models.core.errors import InputError
from skerry.models.core.files import File
from skerry.models.tables.buffers import take, text_column, to_numpy, truths
from skerry.models.tables.headers import HEADER_ROWS, find_header, last_filled, tidy
from skerry.models.tables.table import Limits, Table

MAX_UNEVEN_ROWS = 1_000_000

_SEPARATORS = ",;\t|"
_SAMPLE_BYTES = 1 << 20
_BLOCK_BYTES = 1 << 24  # a row must fit in one block


def read_delimited(file: File, expected: Container[str], limits: Limits) -> Table:
    """Read every cell as text. The separator is the one that gives the best header."""
    content = file.utf8()
    lines = content[:_SAMPLE_BYTES].splitlines(keepends=True)[:HEADER_ROWS]
    texts = [line.decode(errors="replace") for line in lines]
    with _refusing_long_rows(file.name):
        separator, first, rows = _find_layout(texts, expected)
        above = last_filled(list(csv.reader(texts[:first], delimiter=separator)))
    width = max(len(rows[0]), Counter(map(len, rows)).most_common(1)[0][0])
    limits.check(file.name, line_count(content), width)
    if first:
        content = content[sum(map(len, lines[:first])) :]
    headers = rows[0] + [""] * (width - len(rows[0]))
    head = Table(file.name, headers, [], np.arange(0), "line", separator, above)
    return read_rows(head, content, first).part(1)


def read_rows(head: Table, content: bytes, lines_before: int) -> Table:
    """Read whole rows of a file whose header and separator are known."""
    separator = head.separator
    if f'{separator} "'.encode() in content[:_SAMPLE_BYTES]:
        # Drop the space before an opening quote. Whole cells match, so none is changed inside.
        cell = rf'(^|[\r\n{re.escape(separator)}]) ?("[^"]*+(?:""[^"]*+)*+")'
        content = re.sub(cell.encode(), rb"\1\2", content)
    with _refusing_long_rows(head.source):
        columns, overlong = _parse(content, separator, len(head.headers), head.source)
    table = replace(head, columns=columns, positions=lines_before + 1 + np.arange(len(columns[0])))
    if b'"' in content:
        table = _with_line_breaks(table)
    if overlong is not None:
        raise table.error(
            overlong,
            "the row has more cells than the header. Remove them, or put quotes round any text "
            f"or decimal number that holds {separator!r}.",
        )
    return table


def line_count(content: bytes) -> int:
    return max(content.count(b"\n"), content.count(b"\r"))


@contextmanager
def _refusing_long_rows(source: str) -> Iterator[None]:
    try:
        yield
    except (csv.Error, pa.ArrowInvalid):
        raise InputError(
            f"{source}: a row or a cell is too long for a table. Close any open quote, and "
            "check that this is a CSV, TSV, xlsx or Parquet file."
        ) from None


def _find_layout(lines: list[str], expected: Container[str]) -> tuple[str, int, list[list[str]]]:
    """Return the separator, the number of lines above the header, and the rows from there on."""
    layouts = []
    for separator in _SEPARATORS:
        if separator != "," and not any(separator in line for line in lines):
            continue
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows, starts = [], [0]
        for row in reader:
            rows.append(row)
            starts.append(reader.line_num)
        known, width, place = find_header(rows, expected)
        # Without known names, decimal commas must not outvote the separator of a higher row.
        rank = (known, width > 1, -starts[place], width)
        layouts.append((rank, (separator, starts[place], rows[place:] or [[""]])))
    return max(layouts, key=lambda layout: layout[0])[1]


def _parse(
    content: bytes, separator: str, width: int, source: str
) -> tuple[list[pa.Array], int | None]:
    """Return the columns, header included, and the first row that has too many cells."""
    if not width or not content:
        return [text_column([""])], None
    uneven: dict[int, str] = {}

    def set_aside(row: pa.csv.InvalidRow) -> str:
        uneven[row.number - 1] = row.text
        return "skip" if len(uneven) <= MAX_UNEVEN_ROWS else "error"

    names = [str(index) for index in range(width)]
    try:
        parsed = pa.csv.read_csv(
            pa.BufferReader(content),
            # Only a serial read numbers the rows that it sets aside.
            pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
            pa.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pa.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        if len(uneven) <= MAX_UNEVEN_ROWS:
            raise
        raise InputError(
            f"{source}: more than {MAX_UNEVEN_ROWS:,} rows do not have the header's {width} "
            "cells. Give every row the same number."
        ) from None
    columns = [column.combine_chunks() for column in parsed.columns]
    if not uneven:
        return columns, None
    rows = [
        next(csv.reader(io.StringIO(text, newline=""), delimiter=separator), [])
        for text in uneven.values()
    ]
    places = np.array(list(uneven))
    even = np.delete(np.arange(len(parsed) + len(places)), places)
    order = np.argsort(np.concatenate([even, places]))
    for index, column in enumerate(columns):
        cells = text_column([row[index] if index < len(row) else "" for row in rows])
        columns[index] = take(pa.concat_arrays([column, cells]), order)
    return columns, next(itertools.compress(uneven, (tidy("".join(r[width:])) for r in rows)), None)


def _with_line_breaks(table: Table) -> Table:
    """Count the line breaks inside quotes, and refuse a quote that has swallowed rows."""
    breaks = np.zeros(len(table), np.int64)
    mark = re.escape(table.separator)
    whole_row = rf"[\r\n]([^\r\n{mark}]*{mark}){{{min(max(len(table.columns) - 1, 1), 20)}}}"
    swallowing = np.zeros(len(table), np.bool_)
    for cells in table.columns:
        inside = to_numpy(pc.count_substring_regex(cells, "\r\n|\r|\n"), np.int64)
        if inside.any():
            breaks += inside
            swallowing |= truths(pc.match_substring_regex(cells, whole_row))
    table = replace(table, positions=table.positions + np.cumsum(breaks) - breaks)
    if swallowing.any():
        raise table.error(
            int(swallowing.argmax()),
            'a quote (") opens here and takes in the rows below. Close it or remove it.',
        )
    return table
