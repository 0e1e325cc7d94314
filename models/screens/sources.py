"""Where a screen's rows come from: one table, several, or plates and their map."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath

import numpy as np

from skerry.models.core.errors import InputError
from skerry.models.core.files import File
from skerry.models.core.wording import listed, quoted
from skerry.models.plates.wells import plate_columns
from skerry.models.screens.columns import expected_headers
from skerry.models.screens.joining import join
from skerry.models.screens.layout import ScreenLayout
from skerry.models.tables.buffers import take, text_column
from skerry.models.tables.headers import Names, fold
from skerry.models.tables.pieces import PIECE_CELLS, read_pieces
from skerry.models.tables.table import Table

FILE = "file"  # the header of the column that is added to several tables


@dataclass(frozen=True)
class Source:
    name: str
    pieces: Callable[[], Iterator[Table]]  # of one table, from its start
    layout: ScreenLayout
    facts: dict[str, str] = field(default_factory=dict)
    doubts: Sequence[str] = ()


def open_source(data: object, layout: ScreenLayout, finds_controls: bool) -> Source:
    """`data` is a table or a file, or a list of them."""
    several = list(data) if isinstance(data, list | tuple) else [data]
    if not several:
        raise InputError("there are no data. Give a file, or a list of files.")
    paths = [os.path.abspath(each) for each in several if isinstance(each, str | os.PathLike)]
    for path in (path for path in set(paths) if paths.count(path) > 1):
        raise InputError(f"{path} is given twice, which would double its readings. Give it once.")
    names = _names(several)
    name = names[0] + f" and {len(names) - 1:,} more" * (len(names) > 1)
    if layout.plate_map:
        joined = join(several, layout, finds_controls)
        table, step = joined.table, max(1, PIECE_CELLS // len(joined.table.headers))
        pieces = [table.part(start, start + step) for start in range(0, len(table), step)]
        return Source(name, lambda: iter(pieces), joined.layout, joined.facts, joined.doubts)
    expected = expected_headers(layout)
    if len(several) == 1:
        return Source(name, lambda: read_pieces(several[0], expected), layout)
    first = next(read_pieces(several[0], expected))
    if Names(first.headers).find(FILE):
        names = []

    def one_after_another() -> Iterator[Table]:
        for number, each in enumerate(several):
            for piece in read_pieces(each, expected):
                piece = _in_order(piece, first)
                if names:
                    cells = take(text_column([names[number]]), np.zeros(len(piece), np.int64))
                    headers, columns = [*piece.headers, FILE], [*piece.columns, cells]
                    piece = replace(piece, headers=headers, columns=columns)
                yield piece

    changes, doubts = dict[str, tuple[str, ...]](), []
    named = (*(layout.curve or ()), *layout.repeat, *layout.pool, layout.compared[0])
    if names and FILE not in map(fold, named):
        changes["pool"] = (*layout.pool, FILE)
        doubts.append(
            "curves of one id are pooled over the files, unless --curve or --repeat is file"
        )
    if names and layout.control and layout.plate is None:  # each file may have its own plate 1
        changes["plate"] = (FILE, *(first.headers[column] for column in plate_columns(first)[:1]))
    return Source(name, one_after_another, layout.model_copy(update=changes), {}, doubts)


def _names(several: Sequence[object]) -> list[str]:
    """Return the name of each file, with its folder if that is needed to tell it apart."""
    paths = [
        each.name
        if isinstance(each, File)
        else os.fspath(each)
        if isinstance(each, str | os.PathLike)
        else "data" + f" {number}" * (len(several) > 1)
        for number, each in enumerate(several, 1)
    ]
    names = [PurePath(path).name for path in paths]
    return names if len(set(names)) == len(names) else paths


def _in_order(piece: Table, first: Table) -> Table:
    """Return a later file's rows with their columns in the order of the first file's."""
    own, wanted = list(map(fold, piece.headers)), list(map(fold, first.headers))
    if own == wanted:
        return replace(piece, headers=first.headers)
    if sorted(own) != sorted(wanted) or len(set(own)) < len(own):
        raise InputError(
            f"{piece.source}: its columns are {listed(piece.headers)}, and those of "
            f"{quoted(first.source)} are {listed(first.headers)}. Give every file the same ones."
        )
    columns = [piece.columns[own.index(header)] for header in wanted]
    return replace(piece, headers=first.headers, columns=columns)
