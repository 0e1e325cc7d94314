"""Opens a file of readings or a plate map, which holds either grids or a table of wells."""

import csv
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from skerry.models.core.errors import InputError
from skerry.models.core.files import File, read_file
from skerry.models.core.wording import listed
from skerry.models.plates.captions import Caption, caption_of
from skerry.models.plates.grids import Grid, Rows, find_grids, find_lists
from skerry.models.tables.delimited import line_count
from skerry.models.tables.headers import Expected, tidy
from skerry.models.tables.reading import (
    DEFAULT_LIMITS,
    XLS,
    XLSX,
    is_parquet,
    read_table,
    split_sheet,
)
from skerry.models.tables.table import Table

FIRST_LINES = 1000  # of a text file, in which a grid must start
MOST_LINES = 1_000_000

_SEPARATORS = "\t;,| "  # of equally good ones, the first
_HEADERS = (
    *("well", "well id", "well positions", "<>", "row", "col", "column", "well row", "well col"),
    *("plate", "barcode", "file", "compound", "dose", "content", "value"),
)
_QUOTED_LINES = 3  # that one cell may span


@dataclass(frozen=True)
class Block:
    """A grid, with the plate that was last named above it."""

    grid: Grid
    caption: Caption
    is_named_anew: bool
    sheet: str
    place: str  # for messages


@dataclass(frozen=True)
class PlateFile:
    name: str
    separator: str  # of a text file
    blocks: Sequence[Block]
    table: Table | None  # if there are no grids
    lists: Sequence[Block] = ()  # readings by well that stand beside grids, or one below another

    @property
    def stem(self) -> str:
        return PurePath(split_sheet(self.name)[0]).stem


def open_plates(
    data: object, name: str, headers: Iterable[str] = (), is_map: bool = False
) -> PlateFile:
    """`name` is how messages name a table in memory. `headers` are some that a table may have."""
    blocks, lists, separator = list[Block](), list[Block](), ""
    if isinstance(data, str | os.PathLike | File):
        path, sheet = split_sheet(name := data.name if isinstance(data, File) else os.fspath(data))
        limit = DEFAULT_LIMITS.file_bytes
        file = File(path, data.content) if isinstance(data, File) else read_file(Path(path), limit)
        sheets: dict[str, Rows] = {}
        if file.content.startswith((XLS, XLSX)):
            from skerry.models.tables.workbook import read_sheets

            found = read_sheets(file, sheet, DEFAULT_LIMITS)
            sheets = {key: [list(map(tidy, row)) for row in rows] for key, rows in found.items()}
        elif not is_parquet(file.content):
            separator, sheets[""] = _text_rows(file)
        for title, rows in sheets.items():
            blocks += _blocks(path, title, rows, find_grids(rows))
            lists += _blocks(path, title, rows, () if is_map else find_lists(rows))
        data = File(name, file.content)
    if blocks or len({b.place for b in lists}) > len({b.sheet for b in lists}):
        return PlateFile(name, separator, blocks, None, lists)
    expected = Expected([*_HEADERS, *headers])
    table = read_table(data, expected, name=name, headerless=True)
    return PlateFile(name, table.separator, [], table)


def no_wells(table: Table) -> InputError:
    return InputError(
        f"{table.source}: there is no grid of wells, and no column 'well' among "
        f"{listed(table.headers)}. A grid has the columns 1, 2, 3... and the rows A, B, C..."
    )


def _text_rows(file: File) -> tuple[str, Rows]:
    """Return the separator that gives the fullest grids and the rows, or no rows if none does."""
    text = file.text()
    first = text[: 1 << 20].splitlines()[:FIRST_LINES]
    marks = (mark for mark in _SEPARATORS if any(mark in line for line in first))
    sizes = {mark: _wells_found(_split(first, mark)) for mark in marks}
    if not any(sizes.values()):
        return "", []
    if line_count(file.content) > MOST_LINES:
        raise InputError(
            f"{file.name}: a file of grids may have {MOST_LINES:,} lines. Divide it into several."
        )
    # Spaces also divide the words of a cell, so they separate cells only if nothing else does.
    separator = max(sizes, key=lambda mark: (bool(sizes[mark]), mark != " ", sizes[mark]))
    return separator, _split(text.splitlines(), separator)


def _wells_found(rows: Rows) -> int:
    """One list alone is an ordinary table."""
    lists = list(find_lists(rows))
    bands = [*find_grids(rows), *lists * (len(lists) > 1)]
    return sum(len(grid.cells) for band in bands for grid in band)


def _split(lines: Sequence[str], separator: str) -> Rows:
    """A quoted cell may span a few lines, but a stray quote in a preamble takes in no grid."""
    if separator == " ":  # where an empty corner leaves no mark
        rows = [line.split() for line in lines]
        return [["", *row] if row[:2] in (["1", "2"], ["01", "02"]) else row for row in rows]
    whole: list[str] = []
    for line in reversed(lines):
        line = line[:100_000]
        for more in range(min(_QUOTED_LINES, len(whole)) * (line.count('"') % 2)):
            if whole[-1 - more].count('"') % 2 and f'{separator}"' in separator + line:
                line = " ".join([line, *(whole.pop() for _ in range(more + 1))])
                break
        whole.append(line)
    readers = (csv.reader([x], delimiter=separator, skipinitialspace=True) for x in whole[::-1])
    return [list(map(tidy, next(reader, []))) for reader in readers]


def _blocks(path: str, sheet: str, rows: Rows, bands: Iterable[list[Grid]]) -> Iterator[Block]:
    start, last = 0, Caption()
    for band in bands:
        lefts = sorted({max(grid.left - 1, 0) for grid in band})
        for place, grid in enumerate(band):
            # Grids that stand side by side have the cells above their own columns.
            own = lefts.index(max(grid.left - 1, 0))
            span = slice(lefts[own] * bool(own), (*lefts, None)[own + 1])
            caption = caption_of(grid, [row[span] for row in rows[start : grid.top]])
            is_new = caption.names_plate and not (place and band[place - 1].left == grid.left)
            last = caption if caption.names_plate else replace(last, title=caption.title)
            where = f"{path}, sheet {sheet!r}, row" if sheet else f"{path}, line"
            where += f" {grid.top + 1}"
            if grid.is_split:
                raise InputError(
                    f"{where}: the grid's rows have more numbers than it has columns. Number "
                    "every column, and check that decimal commas are not splitting numbers."
                )
            yield Block(grid, last, is_new, sheet, where)
        start = max(grid.bottom for grid in band)
