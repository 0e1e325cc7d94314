"""The rows of PEtab's tables, which know where they stand."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath

from skerry.models.core.errors import InputError
from skerry.models.core.files import File
from skerry.models.core.wording import closest, listed, quoted, suggestion
from skerry.models.formats.petab.formulas import ID, parse
from skerry.models.formulas.expression import Expression
from skerry.models.tables.headers import Expected, Names, tidy
from skerry.models.tables.numerals import read_numbers
from skerry.models.tables.reading import read_table
from skerry.models.tables.table import Limits, Table

LIMITS = Limits(file_bytes=200_000_000, cells=20_000_000)
MAX_ROWS = 5_000_000

_BLANK = ("", "nan", "NaN", "NA", "N/A", "n/a", "#N/A", "NULL")  # as pandas, R and Excel write one
# PEtab's own columns that have no bearing on the cost.
_DESCRIPTIVE = re.compile(
    r"(observable|parameter|condition)Name|(dataset|replicate)Id|initializationPrior\w+"
)


@dataclass(frozen=True)
class TableHeaders:
    """The headers of a kind of table. PEtab allows others, which do not change the problem."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    foreign: tuple[str, ...] = ()  # not used, but read to see that nothing is lost with them
    open: bool = False  # whether any other header is an id


class Sheet:
    """One file of a table."""

    def __init__(self, file: File, columns: TableHeaders) -> None:
        used = (*columns.required, *columns.optional)
        known = (*used, *columns.foreign)
        self.table: Table = read_table(file, Expected(known), limits=LIMITS, empty=True)
        self._numeric = columns.numeric
        names = Names(known)
        headers = {
            index: header
            for index, header in enumerate(self.table.headers)
            if header and (names.find(header) in columns.required or not self.table.is_empty(index))
        }
        spelt = dict(zip(headers, names.spelt(list(headers.values())), strict=True))
        self.place: dict[str, int] = {}
        for index, name in spelt.items():
            if (columns.open or name in known) and self.place.setdefault(name, index) != index:
                raise InputError(f"{file.name}: there are two columns {quoted(name)}. Keep one.")
        others = [n for n in dict.fromkeys(spelt.values()) if not (columns.open or n in used)]
        self.unused = [name for name in others if not _DESCRIPTIVE.fullmatch(name)]
        absent = [n for n in used if n not in self.place and not _DESCRIPTIVE.fullmatch(n)]
        for name in self.unused:
            if name not in known and (near := closest(name, absent, cutoff=0.9)):
                raise InputError(
                    f"{file.name}: the column {quoted(name)} is not known. Did you mean "
                    f"{quoted(near)}? If it holds notes, give it another name."
                )
        for name in columns.required:
            if name in absent:
                raise InputError(f"{file.name}: the column {quoted(name)} is missing. Add it.")

    @cached_property
    def texts(self) -> dict[str, list[str]]:
        cells = {name: self.table.text(index).to_pylist() for name, index in self.place.items()}
        return {
            name: ["" if cell is None or cell in _BLANK else tidy(cell) for cell in column]
            for name, column in cells.items()
        }

    @cached_property
    def numbers(self) -> dict[str, list[float]]:
        names = [name for name in self._numeric if name in self.place]
        read = read_numbers(self.table, [self.place[name] for name in names])
        return {name: column.tolist() for name, column in zip(names, read, strict=True)}


@dataclass(frozen=True, slots=True)
class Row:
    sheet: Sheet
    index: int

    def error(self, column: str, cause: str) -> InputError:
        return self.sheet.table.error(self.index, cause, self.sheet.place.get(column))

    def text(self, column: str) -> str:
        """Return the cell, or "" where it or its column is missing."""
        return self.sheet.texts[column][self.index] if column in self.sheet.place else ""

    def number(self, column: str) -> float:
        """Return the cell, or NaN where it or its column is missing."""
        return self.sheet.numbers[column][self.index] if column in self.sheet.place else math.nan

    def id(self, column: str) -> str:
        if not re.fullmatch(ID, text := self.text(column)):
            raise self.error(
                column,
                f"{quoted(text)} is not an id. Use letters, digits and _, and no digit first.",
            )
        return text

    def choice(self, column: str, choices: Collection[str], default: str = "") -> str:
        """Return the choice that the cell names, in any letter case."""
        text = self.text(column) or default
        if text not in choices and (text := Names(choices).find(text) or text) not in choices:
            raise self.error(column, f"{quoted(text)} is not known.{suggestion(text, choices)}")
        return text

    def known(self, column: str, ids: Collection[str], table: str) -> str:
        """Return the id in the cell, which another table must define."""
        if (text := self.text(column)) not in ids:
            raise self.error(
                column, f"{quoted(text)} is not in the {table} table.{suggestion(text, ids)}"
            )
        return text

    def parts(self, column: str) -> list[str]:
        """Return the entries of a list such as "a;b"."""
        text = self.text(column).removesuffix(";")
        return [part.strip() for part in text.split(";")] if text else []

    def formula(self, column: str, text: str | None = None) -> Expression:
        """Parse the cell, or a part of it."""
        text = self.text(column) if text is None else text
        if not text:
            raise self.error(column, f"{column} has an empty entry. Give a number or a formula.")
        if re.fullmatch(r"[-+]?\d+,\d+([eE][-+]?\d+)?", text):
            raise self.error(column, f"{quoted(text)} has a comma. Write decimals with a point.")
        try:
            return parse(" ".join(text.replace("\N{MINUS SIGN}", "-").split()))
        except InputError as error:
            raise self.error(column, str(error)) from None


def read_rows(files: Sequence[File], columns: TableHeaders) -> Iterator[Row]:
    """Return the rows of a table that may be split over several files."""
    sheets, rows, cells = [], 0, 0
    for file in files:
        sheets.append(sheet := Sheet(file, columns))
        rows += len(sheet.table)
        cells += len(sheet.table) * len(sheet.table.headers)
        if rows > MAX_ROWS or cells > LIMITS.cells:
            raise InputError(
                f"{file.name}: a table may have {MAX_ROWS:,} rows and {LIMITS.cells:,} cells in "
                "all its files. Use fewer rows or columns."
            )
    return (Row(sheet, index) for sheet in sheets for index in range(len(sheet.table)))


def unused_columns(*tables: Iterable[Row]) -> list[str]:
    """Return a sentence for each file that has columns of its own."""
    return [
        f"Columns of {PurePath(sheet.table.source).name} that are not used: {listed(sheet.unused)}."
        for sheet in dict.fromkeys(row.sheet for rows in tables for row in rows)
        if sheet.unused
    ]


def by_id(rows: Iterator[Row], column: str) -> Mapping[str, Row]:
    """Return the rows by their ids, which must differ."""
    found: dict[str, Row] = {}
    for row in rows:
        if found.setdefault(row.id(column), row) is not row:
            raise row.error(column, f"{quoted(row.id(column))} is defined twice. Keep one row.")
    return found


def refuse_twins(rows: Mapping[str, Row], used: Collection[str], column: str) -> None:
    """Refuse an id that nothing uses, if it is a used one in another letter case."""
    folded = {name.lower(): name for name in used}
    for name, row in rows.items():
        if name not in used and (twin := folded.get(name.lower())):
            raise row.error(column, f"nothing uses {quoted(name)}. Did you mean {quoted(twin)}?")
