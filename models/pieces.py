"""Reads a table a piece at a time, so that memory does not grow with its file."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import IO

import pyarrow as pa

from skerry.models.delimited import line_count, read_rows
from skerry.models.files import File
from skerry.models.headers import Expected
from skerry.models.table import Limits, Table
from skerry.models.tables import from_arrow, opened_parquet, read_table

PIECE_BYTES = 1 << 23
PIECE_CELLS = 1 << 20
_LINES_IN_QUOTES = 200  # an odd quote that is further back than this is taken to be an inch mark


def read_pieces(data: object, expected: Expected) -> Iterator[Table]:
    """Yield what `read_table` returns, in order, as tables with the same headers.

    Numbers that have no header are left for the caller to judge.
    """
    path = os.fspath(data) if isinstance(data, str | os.PathLike) else ""
    if os.path.isfile(path) and os.access(path, os.R_OK) and os.path.getsize(path) > PIECE_BYTES:
        with open(path, "rb") as file:
            mark = file.peek(4)[:4]
            if mark not in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):  # a workbook is read whole
                pieces = _parquet(path) if mark == b"PAR1" else _text(file, path, expected)
                yield from filter(len, pieces)
                return
    table = read_table(data, expected, headerless=True)
    step = max(1, PIECE_CELLS // len(table.headers))
    yield from (table.part(start, start + step) for start in range(0, len(table), step))


def _parquet(path: str) -> Iterator[Table]:
    with opened_parquet(path, path, Limits()) as stored:
        rows = 0
        for batch in stored.iter_batches(max(1, PIECE_CELLS // len(stored.schema_arrow))):
            table = from_arrow(pa.table(batch), path)
            yield replace(table, positions=rows + table.positions).trimmed()
            rows += len(batch)


def _text(file: IO[bytes], path: str, expected: Expected) -> Iterator[Table]:
    blocks = _blocks(file)
    first = next(blocks)
    yield (head := read_table(File(path, first), expected, headerless=True))
    lines = line_count(first)
    for block in blocks:
        if not block.isascii():
            File(path, block).text(lines)
        yield read_rows(head, block, lines).trimmed()
        lines += line_count(block)


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    """Cut text after a line break that is not inside quotes."""
    block = file.read(PIECE_BYTES)
    while more := file.read(PIECE_BYTES):
        ending = b"\n" if b"\n" in block else b"\r"
        last = cut = block.rfind(ending) + 1 or len(block)
        quotes = block.count(b'"', 0, cut)
        for _ in range(_LINES_IN_QUOTES):
            if not quotes % 2 or not (earlier := block.rfind(ending, 0, cut - 1) + 1):
                break
            quotes, cut = quotes - block.count(b'"', earlier, cut), earlier
        cut = last if quotes % 2 else cut
        yield block[:cut]
        block = block[cut:] + more
    yield block
