"""A table of data, which knows where in its file each row stands."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skerry.models.core.arrays import Bools, Ints
from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted
from skerry.models.tables.buffers import take, to_numpy, truths
from skerry.models.tables.headers import PADDING, tidy

MAX_COLUMNS = 20_000

LIMIT_SIGN = r"([<>]=?|=[<>]|[\x{2264}\x{2265}\x{2a7d}\x{2a7e}])[ \x{a0}\x{2009}\x{202f}]*"
"""What stands before a censored value, as Arrow's regular expressions write it."""

_LIKE_A_NUMBER = rf"^({LIMIT_SIGN})?[-+]?[.,]?\d[\d.,eE+-]*$"


@dataclass(frozen=True)
class Limits:
    """The largest table that a reader takes."""

    file_bytes: int = 4_000_000_000
    cells: int = 1_000_000_000
    # Reading a workbook takes a Python object for each cell of the rectangle that a sheet spans.
    workbook_cells: int = 30_000_000

    def check(self, source: str, rows: int, columns: int) -> None:
        """Refuse a table of this shape if it is too large."""
        if columns > MAX_COLUMNS or rows * columns > self.cells:
            raise InputError(
                f"{source}: the table spans {rows:,} rows and {columns:,} columns, and the limits "
                f"are {self.cells:,} cells and {MAX_COLUMNS:,} columns. Delete what is not data, "
                "or use fewer measurements."
            )

    def check_unpacked(self, source: str, size: int) -> None:
        """Refuse a table that takes this many bytes, or more, once it is unpacked."""
        if size > self.file_bytes:
            raise InputError(
                f"{source}: the table unpacks to {size / 1e6:,.0f} MB or more, and the limit is "
                f"{self.file_bytes / 1e6:,g} MB. Save the data alone, with fewer rows or columns."
            )


@dataclass(frozen=True, eq=False)
class Table:
    """Columns as they were stored: those of text files and workbooks are all text.

    Headers may repeat or be empty, so a column is known by its index.
    """

    source: str
    headers: Sequence[str]
    columns: Sequence[pa.Array]
    positions: Ints  # of each row in its file, counted in `unit`
    unit: str  # "line", "row" or "row index"
    separator: str = ""  # of a text file
    above: Sequence[str] = ()  # the nearest row above the header that is not blank
    sheet: str = ""  # of a workbook

    def __len__(self) -> int:
        return len(self.positions)

    def error(self, row: int, cause: str, column: int | None = None) -> InputError:
        """Return an error that names the file, the row and the column."""
        place = f"{self.source}, {self.unit} {self.positions[row]}"
        if column is not None:
            place += (
                f", column {quoted(self.headers[column]) if self.headers[column] else column + 1}"
            )
        return InputError(f"{place}: {cause}")

    def part(self, start: int, stop: int | None = None) -> Self:
        """Return a run of rows."""
        columns = [cells[start:stop] for cells in self.columns]
        return replace(self, columns=columns, positions=self.positions[start:stop])

    def without(self, rows: Ints) -> Self:
        """Return the other rows."""
        if not len(rows):
            return self
        kept = np.delete(np.arange(len(self)), rows)
        columns = [take(cells, kept) for cells in self.columns]
        return replace(self, columns=columns, positions=self.positions[kept])

    def followed_by(self, others: Sequence[Self]) -> Self:
        """Return the table with the rows of its later pieces."""
        if not others:
            return self
        pieces = [self, *others]
        by_column = zip(*(piece.columns for piece in pieces), strict=True)
        positions = np.concatenate([piece.positions for piece in pieces])
        return replace(self, columns=list(map(pa.concat_arrays, by_column)), positions=positions)

    def text(self, column: int) -> pa.Array:
        """Return a column as text without padding."""
        cells = self.columns[column]
        try:
            return pc.utf8_trim(cells.cast(pa.large_string()), characters=PADDING)
        except pa.ArrowException:
            raise InputError(
                f"{self.source}: column {quoted(self.headers[column])} holds {cells.type}. "
                "Give one number or one piece of text in each cell."
            ) from None

    def labels(self, column: int) -> tuple[list[str], Ints]:
        """Return a column's distinct texts as typed, and each row's index into them.

        An empty cell has the text "".
        """
        encoded = self.text(column).dictionary_encode(null_encoding="encode")
        blank = (None, "nan") if pa.types.is_floating(self.columns[column].type) else (None,)
        distinct: dict[str, int] = {}
        codes = [
            distinct.setdefault("" if text in blank else tidy(text), len(distinct))
            for text in encoded.dictionary.to_pylist()
        ]
        return list(distinct), np.array(codes, np.int64)[to_numpy(encoded.indices, np.int32)]

    def first_number(self, column: int) -> int | None:
        """Return the first row in which the column holds something like a number."""
        found = truths(pc.match_substring_regex(self.text(column), _LIKE_A_NUMBER))
        return int(found.argmax()) if found.any() else None

    def trimmed(self) -> Self:
        """Return the table with tidy headers, and without its blank rows."""
        blank = np.arange(len(self))
        for cells in self.columns:
            if len(blank):
                blank = blank[_is_blank(cells if len(blank) == len(self) else take(cells, blank))]
        table = replace(self, headers=[re.sub(r"\s+", " ", tidy(name)) for name in self.headers])
        return table.without(blank)

    def is_empty(self, column: int) -> bool:
        """Whether every cell of the column is blank."""
        return bool(_is_blank(self.columns[column]).all())


def _is_blank(cells: pa.Array) -> Bools:
    if pa.types.is_large_string(cells.type):
        lengths = pc.binary_length(pc.utf8_trim(cells, characters=PADDING))
        return ~to_numpy(lengths, np.int64).astype(np.bool_)
    return truths(cells.is_null(nan_is_null=True))
