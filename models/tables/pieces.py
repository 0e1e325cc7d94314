"""Reads a table a piece at a time, so that memory does not grow with its file."""

import codecs
import io
import os
from collections.abc import Iterator
from functools import partial
from typing import IO, cast

import pyarrow as pa

from skerry.models.core.files import File, check_size
from skerry.models.tables.delimited import line_count, read_rows
from skerry.models.tables.headers import Expected
from skerry.models.tables.reading import (
    DEFAULT_LIMITS,
    XLS,
    XLSX,
    empty_table,
    is_parquet,
    parquet_pieces,
    read_table,
)
from skerry.models.tables.table import Limits, Table

PIECE_BYTES = 1 << 23
PIECE_CELLS = 1 << 20
_LINES_IN_QUOTES = 200  # an odd quote that is further back than this is taken to be an inch mark


def read_pieces(
    data: object, expected: Expected, *, name: str = "data", limits: Limits = DEFAULT_LIMITS
) -> Iterator[Table]:
    """Yield what `read_table` returns, in order, as tables with the same headers.

    Numbers that have no header are left for the caller to judge.
    """
    path = os.fspath(data) if isinstance(data, str | os.PathLike) else ""
    if isinstance(data, File) or (os.path.isfile(path) and os.access(path, os.R_OK)):
        source = data.name if isinstance(data, File) else path
        with io.BytesIO(data.content) if isinstance(data, File) else open(path, "rb") as file:
            start = file.read(1000)
            check_size(source, file.seek(0, os.SEEK_END), limits.file_bytes)
            file.seek(0)
            if is_parquet(start):
                stored = path or pa.BufferReader(cast(File, data).content)
                pieces = parquet_pieces(stored, source, limits, PIECE_CELLS)
                yield from _filled(map(Table.trimmed, pieces), source)
                return
            if not start.startswith((XLS, XLSX)):  # a workbook is read whole
                yield from _filled(_text(file, start, source, expected, limits), source)
                return
    table = read_table(data, expected, name=name, limits=limits, headerless=True)
    step = max(1, PIECE_CELLS // len(table.headers))
    yield from (table.part(start, start + step) for start in range(0, len(table), step))


def _filled(pieces: Iterator[Table], source: str) -> Iterator[Table]:
    pieces = filter(len, pieces)
    if (first := next(pieces, None)) is None:
        raise empty_table(source)
    yield first
    yield from pieces


def _text(
    file: IO[bytes], start: bytes, source: str, expected: Expected, limits: Limits
) -> Iterator[Table]:
    # Counting lines is quick, so a table that is too large is refused at its first piece.
    in_all = sum(map(line_count, iter(partial(file.read, PIECE_BYTES), b"")))
    file.seek(0)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # where a line break is wider
        file = cast(IO[bytes], codecs.EncodedFile(file, "utf-8", "utf-16", "replace"))
    blocks = _blocks(file)
    first = next(blocks)
    head = read_table(File(source, first), expected, limits=limits, headerless=True, empty=True)
    limits.check(source, in_all, len(head.headers))
    yield head
    lines = line_count(first)
    for block in blocks:
        yield read_rows(head, File(source, block).utf8(), lines).trimmed()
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
