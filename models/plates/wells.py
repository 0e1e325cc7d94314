"""The names of wells. A well is numbered by its place on a plate of 1,536, row by row."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

import numpy as np

from skerry.models.core.arrays import Ints
from skerry.models.tables.headers import fold
from skerry.models.tables.table import Table

HEIGHT, WIDTH = 32, 48
WELLS = HEIGHT * WIDTH
ROW_NAMES = (*ascii_uppercase, *("A" + letter for letter in "ABCDEF"))
FORMATS = ((2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24), (32, 48))  # rows and columns

# Folded headers. Dispensers' logs name a source well too, which is not the one that was read.
_TARGET = r"(dest(ination)?|dispensed|assay)?"
_WELL = re.compile(rf"{_TARGET}(wells?(id|name|pos(itions?)?|location|address)?|position)|<>")
_ROW, _COLUMN = (re.compile(rf"{_TARGET}(well)?{name}") for name in ("row", r"col(umn|\.)?"))
_PLATES = (rf"{_TARGET}(plate)?barcode", rf"{_TARGET}plate(id|name|number|no\.?|#)?")

_ROWS = {name: row for row, name in enumerate(ROW_NAMES)}
# Readers of 1,536 wells also write Aa to Hd.
_ROWS |= {a + b: 4 * i + j for i, a in enumerate("ABCDEFGH") for j, b in enumerate("abcd")}


def well_name(well: int) -> str:
    return f"{ROW_NAMES[well // WIDTH]}{well % WIDTH + 1}"


def row_number(text: str, after_z: bool = False) -> int | None:
    """Return the row of a letter. With `after_z`, a to f are the last six of 32."""
    text = re.sub(r"(?i)^row\s*(?=.)|[:.]$", "", text)
    if after_z and len(text) == 1 and "a" <= text <= "f":
        return 26 + ord(text) - ord("a")
    return _ROWS.get(text, _ROWS.get(text.upper()))


def well_number(text: str, after_z: bool = False) -> int | None:
    """Return the well of a name such as B7 or B07."""
    parts = re.fullmatch(r"([A-Za-z]{1,2})[ :_-]?0*(\d\d?)", text)
    row = row_number(parts[1], after_z) if parts else None
    if parts is None or row is None or not 0 < int(parts[2]) <= WIDTH:
        return None
    return row * WIDTH + int(parts[2]) - 1


def plate_format(wells: Ints) -> tuple[int, int]:
    """Return the rows and columns of the smallest plate that has these wells."""
    rows, columns = int((wells // WIDTH).max()), int((wells % WIDTH).max())
    return next(shape for shape in FORMATS if rows < shape[0] and columns < shape[1])


def well_columns(headers: Sequence[str]) -> list[int]:
    """Return a table's column of wells, or else those of rows and columns, or else none."""
    wells, rows, columns = (
        [c for c, header in enumerate(headers) if pattern.fullmatch(fold(header))]
        for pattern in (_WELL, _ROW, _COLUMN)
    )
    return wells[:1] or ([rows[0], columns[0]] if rows and columns else [])


def names_plates(header: str) -> bool:
    return any(re.fullmatch(pattern, fold(header)) for pattern in _PLATES)


def plate_columns(table: Table) -> list[int]:
    """Return the columns that name plates, barcodes first."""
    return [
        column
        for pattern in _PLATES
        for column, header in enumerate(table.headers)
        if re.fullmatch(pattern, fold(header)) and not table.is_empty(column)
    ]


def wells_in(table: Table, columns: Sequence[int]) -> Ints:
    """Return the well of each row, or -1, from its `well_columns`."""
    texts, codes = table.labels(columns[0])
    after_z = any(text[:1].isupper() for text in texts)
    if len(columns) == 1:
        found = [well_number(text, after_z) for text in texts]
        return np.array([-1 if well is None else well for well in found], np.int64)[codes]
    rows = [int(text) - 1 if _is_count(text) else row_number(text, after_z) for text in texts]
    row = np.array([-1 if each is None else each for each in rows], np.int64)[codes]
    texts, codes = table.labels(columns[1])
    column = np.array([int(text) - 1 if _is_count(text) else -1 for text in texts], np.int64)[codes]
    inside = (row >= 0) & (row < HEIGHT) & (column >= 0) & (column < WIDTH)
    return np.where(inside, row * WIDTH + column, -1)


def _is_count(text: str) -> bool:
    return text.isdecimal() and len(text) < 4
