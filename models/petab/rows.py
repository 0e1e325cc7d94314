"""The rows of PEtab's tables, which know where they stand."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from skerry.models.errors import InputError
from skerry.models.expression import Expression
from skerry.models.files import File
from skerry.models.headers import Expected, Names, tidy
from skerry.models.numerals import read_numbers
from skerry.models.petab.formulas import ID, parse
from skerry.models.table import Limits, Table
from skerry.models.tables import read_table
from skerry.models.wording import closest, quoted, suggestion

LIMITS = Limits(file_bytes=200_000_000, cells=20_000_000)

_BLANK = ("", "nan", "NaN", "NA", "N/A", "n/a", "#N/A", "NULL")  # as pandas, R and Excel write one


@dataclass(frozen=True)
class Columns:
    """The headers of a kind of table. Others are notes, unless they look like a slip."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    foreign: tuple[str, ...] = ()  # mean something in another version, so they must be empty
    open: bool = False  # whether any other header is an id


class Sheet:
    """One file of a table."""

    def __init__(self, file: File, columns: Columns) -> None:
        known = (*columns.required, *columns.optional, *columns.foreign)
        self.table: Table = read_table(file, Expected(known), limits=LIMITS, empty=True)
        self.place: dict[str, int] = {}
        self._numeric = columns.numeric
        names = Names(known)
        for index, header in enumerate(self.table.headers):
            name = names.find(header) or header
            if not header or (name not in columns.required and self.table.is_empty(index)):
                continue
            if name in self.place:
                raise InputError(f"{file.name}: there are two columns {quoted(name)}. Keep one.")
            if name in columns.foreign:
                raise InputError(
                    f"{file.name}: the column {quoted(name)} is not part of this version of PEtab, "
                    "and cannot be left out of account. Convert the table, or remove the column."
                )
            self.place[name] = index
        absent = [name for name in known if name not in self.place]
        for name in () if columns.open else self.place:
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


def read_rows(files: Sequence[File], columns: Columns) -> Iterator[Row]:
    """Yield the rows of a table that may be split over several files."""
    for file in files:
        sheet = Sheet(file, columns)
        yield from (Row(sheet, index) for index in range(len(sheet.table)))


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
