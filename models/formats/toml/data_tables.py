"""Finds the tables in a problem's data files, and reads them within the limits."""

import os
import re
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from skerry.models.core.arrays import Ints
from skerry.models.core.errors import InputError
from skerry.models.core.files import File
from skerry.models.core.wording import listed, quoted
from skerry.models.formats.toml.blocks import Block, blocks, with_second_row
from skerry.models.formats.toml.data_headers import time_unit, with_unit
from skerry.models.formats.toml.experiments import MAX_EXPERIMENTS, too_many_experiments
from skerry.models.formats.toml.layout import ColumnRoles, TableLayout
from skerry.models.tables.buffers import text_column, truths
from skerry.models.tables.headers import Names, fold
from skerry.models.tables.numerals import MISSING, count_filled
from skerry.models.tables.pieces import read_pieces
from skerry.models.tables.reading import refuse_headerless, sheets_of
from skerry.models.tables.table import Limits, Table

LIMITS = Limits(file_bytes=1_000_000_000, cells=50_000_000, workbook_cells=5_000_000)
MAX_MEASUREMENTS = 5_000_000
_YES = re.compile(r"y|yes|t|true|1([.,]0)?|x|excluded?|omit(ted)?|ja|wahr|oui|vrai|s[ií]|verdadero")
_NO = re.compile(r"n|no|f|false|0([.,]0)?|included?|keep|ok|nein|falsch|non|faux|falso")


class Titled(NamedTuple):
    name: str  # of a table in memory
    item: object
    title: str  # of its sheet or file, where that may name its experiment
    is_one_of_several: bool = False  # among the sheets of a workbook that was named whole


def named_tables(
    data: Iterable[tuple[str, object]],
    columns: ColumnRoles,
    spent: Container[str],
    notes: list[str],
) -> Iterator[Titled]:
    """Yield each table of the data, and add a note on the sheets that are passed over."""

    def is_declared(title: str) -> bool:
        return bool(columns.declared and columns.declared.find(title))

    for name, item in data:
        if not (found := sheets_of(item, columns.expected, LIMITS, columns.declared)):
            path = item.name if isinstance(item, File) else item
            stem = Path(path).stem if isinstance(path, str | os.PathLike) else ""
            yield Titled(name, item, stem if is_declared(stem) else "")
            continue
        found = [each for each in found if each.source not in spent and len(each)] or found
        sheets = [s for s in found if is_declared(s.sheet) or _has_data(s, columns)] or found
        if others := [each.sheet for each in found if each not in sheets]:
            notes.append(
                f"Sheets without both times and measurements are not used: {listed(others)}."
            )
        for sheet in sheets:
            is_named = len(sheets) > 1 or is_declared(sheet.sheet)
            yield Titled(name, sheet, sheet.sheet if is_named else "", len(sheets) > 1)


def _has_data(sheet: Table, columns: ColumnRoles) -> bool:
    """Say whether either row of a sheet's header has the time, and something measured."""
    sheet = with_second_row(sheet, columns)
    headers = [*sheet.headers, *sheet.above]
    own = Names(columns.keys)
    roles = {columns.keys.get(own.find(h) or "") or fold(with_unit(h)[0]) for h in headers}
    has_time = roles & {"time", fold(columns.variable)} or any(
        time_unit(h) is not None for h in headers
    )
    has_values = (
        "value" in roles or roles & set(columns.observables) or any(map(columns.heading, headers))
    )
    return bool(has_time and has_values)


def read_within_limit(
    item: object, name: str, columns: ColumnRoles, count: int
) -> tuple[Table, list[Block], int]:
    """Return the table, its blocks, and `count` plus its measurements. It stops at too many."""
    pieces: list[Table] = []
    layouts: list[TableLayout] = []
    for whole in read_pieces(item, columns.expected, name=name, limits=LIMITS):
        if not pieces:
            parts = blocks(whole := with_second_row(whole, columns), columns)
        pieces.append(whole)
        for place, piece in enumerate(block.of(whole) for block in parts):
            refuse_headerless(piece, "Name the column or remove it")
            if place == len(layouts):
                layouts.append(columns.layout(piece))
            for column in layouts[place].experiment if len(piece) > MAX_EXPERIMENTS else ():
                # Spellings and empty rows may account for some names, but not for so many.
                if (names := pc.count_distinct(piece.text(column)).as_py()) > 10 * MAX_EXPERIMENTS:
                    raise InputError(
                        f"{piece.source}: {too_many_experiments(f'at least {names:,}')}"
                    )
            count += count_filled(piece, [each.value for each in layouts[place].series])
        if count > MAX_MEASUREMENTS:
            raise InputError(
                f"{whole.source}: a problem may have {MAX_MEASUREMENTS:,} measurements at most. "
                "Thin out or average the time points."
            )
    return pieces[0].followed_by(pieces[1:]), parts, count


def excluded_rows(table: Table, column: int) -> Ints:
    labels, codes = table.labels(column)
    is_yes = np.array([bool(_YES.fullmatch(fold(label))) for label in labels])
    is_no = np.array([bool(_NO.fullmatch(fold(label))) for label in labels])
    is_no |= truths(pc.match_substring_regex(text_column(labels), MISSING))
    if (unclear := ~(is_yes | is_no)[codes]).any():
        row = int(unclear.argmax())
        raise table.error(
            row,
            f"it is unclear whether {quoted(labels[codes[row]])} leaves the row out. Write yes to "
            "leave it out, and no or nothing to keep it.",
            column,
        )
    return np.flatnonzero(is_yes[codes])
