"""Finds the plate-shaped blocks of cells in a sheet, whatever stands round them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from skerry.models.plates.wells import WIDTH, names_plates, row_number, well_number

Rows = Sequence[Sequence[str]]

NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,' \xa0]*([eE][-+]?\d+)?%?")
_COLUMN = re.compile(r"(?i)(?:col(?:umn)?\.?\s*|x)?0*([1-9]\d?)")
_OVER_WELLS = re.compile(r"(?i)well( pos\w*)?|time|wavelength")  # the last two name the rest
_WIDTHS = (12, 24, 48)  # of the blocks that are known without both their letters and their numbers
_MOST_LAYERS = 30


@dataclass
class Grid:
    """One value for each of some wells. Rows and columns are counted in the sheet, from 0."""

    top: int  # the row of column numbers, or else the first of cells
    bottom: int  # the row after the last
    left: int  # the first column of cells
    right: int  # the column after the last
    corner: str = ""
    margin: str = ""  # what stands to the right of each row, where a row has several values
    cells: dict[int, str] = field(default_factory=dict)  # of the wells that are not empty
    is_split: bool = False  # whether its rows run on, as when decimal commas divide cells

    def fill(self, row: int, columns: Sequence[int], cells: Sequence[str]) -> None:
        pairs = zip(columns, cells[self.left : self.right], strict=False)
        self.cells.update((row * WIDTH + column, cell) for column, cell in pairs if cell)
        more = cells[self.right : self.right + max(3, len(columns) // 2)]
        self.is_split |= len(more) > 2 and all(map(str.isdecimal, more))


def find_grids(rows: Rows) -> Iterator[list[Grid]]:
    """Yield the grids that start in the same row, from the top down. Cells have no padding."""
    place = 0
    while place < len(rows):
        runs = _numbered(rows[place])
        found = [grid for left, columns in runs for grid in _under(rows, place, left, columns)]
        if found := found or _in_one_row(rows, place) or _without_numbers(rows, place):
            yield found
        place = max([place + 1, *(grid.bottom for grid in found)])


def find_lists(rows: Rows) -> Iterator[list[Grid]]:
    """Yield each list of one plate's wells, as a grid for each of its columns of numbers."""
    top = 0
    while top + 1 < len(rows):
        names = (c for c, x in enumerate(rows[top + 1]) if well_number(x) is not None)
        left = next((c for c in names if _OVER_WELLS.fullmatch(_cell(rows, top, c))), None)
        wells: list[int] = []
        while (
            left is not None
            and (well := well_number(_cell(rows, top + 1 + len(wells), left))) is not None
        ):
            wells.append(well)
        bottom, grids = top + 1 + len(wells), []
        is_plate = len(set(wells)) == len(wells) >= _WIDTHS[0]
        if left is not None and is_plate and not any(map(names_plates, rows[top])):
            for column, header in enumerate(rows[top]):
                texts = (_cell(rows, place, column) for place in range(top + 1, bottom))
                cells = {well: text for well, text in zip(wells, texts, strict=True) if text}
                if header and column > left and _is_numeric(list(cells.values())):
                    grids.append(Grid(top, bottom, left, column + 1, "", header, cells))
        if grids:
            yield grids
        top = bottom


def _cell(rows: Rows, row: int, column: int) -> str:
    return rows[row][column] if row < len(rows) and 0 <= column < len(rows[row]) else ""


def _numbered(row: Sequence[str]) -> list[tuple[int, range]]:
    """Return where each run of column numbers starts, and the plate's columns that it names."""
    runs: list[tuple[int, range]] = []
    for place, cell in enumerate(row):
        if found := _COLUMN.fullmatch(cell):
            column, (left, last) = int(found[1]) - 1, runs[-1] if runs else (-1, range(0))
            if last and (left + len(last), last.stop) == (place, column):
                runs[-1] = left, range(last.start, column + 1)
            else:
                runs.append((place, range(column, column + 1)))
    return [(left, columns) for left, columns in runs if len(columns) > 1 and columns.stop <= WIDTH]


def _under(rows: Rows, top: int, left: int, columns: range) -> list[Grid]:
    """Return the grids under a run of column numbers."""
    first = top + 1 + (top + 1 < len(rows) and not any(rows[top + 1]))
    for letters in (left - 1, left - 2):
        if row_number(_cell(rows, first, letters)) is not None:
            if row_number(corner := _cell(rows, top, letters)) is not None and len(corner) == 1:
                return []  # a row of a grid, whose values count up
            return _lettered(rows, top, first, letters, left, columns)
        if _cell(rows, first, letters) or _cell(rows, top, letters):
            break
    if columns.start or len(columns) not in _WIDTHS:
        return []
    # Some readers name no rows, and put each later time or wavelength a blank row below.
    height, grids, first = len(columns) * 2 // 3, list[Grid](), top + 1
    while True:
        beside = [_cell(rows, first + row, left - 1) for row in range(height)]
        if any(beside[1:]) and beside != [str(row + 1) for row in range(height)]:
            return grids
        grid = Grid(top, first, left, left + len(columns), _cell(rows, top, left - 1))
        for row, cells in enumerate(rows[first : first + height]):
            is_note = row and left and not (_cell([cells], 0, 0) or "0").isdecimal()
            if is_note or (left, columns) in _numbered(cells):
                break
            grid.fill(row, columns, cells)
            grid.bottom += 1
        if not grid.cells or (grids and not _is_numeric(list(grid.cells.values()))):
            return grids
        grids.append(grid)
        first = grid.bottom + 1
        if first >= len(rows) or any(rows[grid.bottom]) or not any(rows[first][left : grid.right]):
            return grids


def _lettered(
    rows: Rows, top: int, first: int, letters: int, left: int, columns: range
) -> list[Grid]:
    """Each letter may head several rows, one for each thing that was read or worked out."""
    right, lines = left + len(columns), dict[int, list[int]]()
    last, blanks = -1, 0
    for place in range(first, len(rows)):
        label = _cell(rows, place, letters)
        row = row_number(label, after_z=columns.stop > 24 and last > 5)
        blanks = 0 if any(rows[place][letters:right]) else blanks + 1
        if row is not None and row > last:
            lines[last := row] = [place]
        elif blanks > 1 or (label and row != last) or len(lines[last]) > _MOST_LAYERS:
            break
        elif not blanks or _cell(rows, place, right):
            if (left, columns) in _numbered(rows[place]) and not _cell(rows, place, right):
                break
            lines[last].append(place)
            blanks = 0
    if len(lines) < 2:
        return []
    grids = []
    for layer in range(min(map(len, lines.values()))):
        own = {row: places[layer] for row, places in lines.items()}
        margins = {_cell(rows, place, right) for place in own.values()}
        margin = margins.pop() if len(margins) == 1 else ""
        grid = Grid(top, own[last] + 1, left, right, _cell(rows, top, letters), margin)
        for row, place in own.items():
            grid.fill(row, columns, rows[place])
        grids.append(grid)
    return grids


def _in_one_row(rows: Rows, top: int) -> list[Grid]:
    """Return a grid for each row of readings under a row of wells, from A1 onwards."""
    if len(rows[top]) < _WIDTHS[0]:
        return []
    wells = {c: well for c, x in enumerate(rows[top]) if (well := well_number(x)) is not None}
    if not len(set(wells.values())) == len(wells) >= _WIDTHS[0]:
        return []
    grids, is_labelled = list[Grid](), _cell(rows, top, min(wells) - 1).lower() == "well"
    for place in range(top + 1, len(rows)):
        cells = {well: cell for c, well in wells.items() if (cell := _cell(rows, place, c))}
        label = _cell(rows, place, min(wells) - 1) * is_labelled
        if _is_numeric(list(cells.values())):
            margin = label or f"read {place - top}"
            grids.append(Grid(top, place + 1, min(wells), max(wells) + 1, "", margin, cells))
        elif cells or not label:
            break
    return grids


def _without_numbers(rows: Rows, top: int) -> list[Grid]:
    """Return a block that has the exact shape of a plate, with or without its letters."""
    filled = [column for column, cell in enumerate(rows[top]) if cell]
    if len(filled) < _WIDTHS[0] - 2:
        return []
    has_letters = rows[top][filled[0]] == "A"
    left = filled[0] + has_letters
    if (width := filled[-1] + 1 - left) not in _WIDTHS:
        return []
    grid = Grid(top, top + width * 2 // 3, left, left + width)
    block = rows[top : grid.bottom]
    for row, cells in enumerate(block):
        label = row_number(_cell(block, row, left - 1), after_z=row > 25)
        if any(cells[grid.right :]) or (label != row if has_letters else any(cells[:left])):
            return []
        grid.fill(row, range(width), cells)
    # Nothing but its shape marks a block without letters, so it must not be part of a longer one.
    edges = [rows[row][left : grid.right] for row in (top - 1, grid.bottom) if 0 <= row < len(rows)]
    is_whole = len(block) == width * 2 // 3 and all(map(any, block))
    is_apart = all(2 * sum(map(bool, edge)) < width for edge in edges)
    return [grid] * (is_whole and (has_letters or is_apart))


def _is_numeric(cells: Sequence[str]) -> bool:
    return 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in cells) > len(cells)
