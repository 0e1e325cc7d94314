"""Reads a sheet of an xlsx workbook."""

import io
import re
import zipfile
import zlib
from collections.abc import Container
from dataclasses import replace

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from skerry.models.core.errors import InputError
from skerry.models.core.files import File
from skerry.models.core.wording import listed, quoted, suggestion
from skerry.models.tables.buffers import text_column
from skerry.models.tables.headers import HEADER_ROWS, Names, find_header, fold, last_filled
from skerry.models.tables.table import Limits, Table

_BLOCK_BYTES = 1 << 22
_DAMAGED = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
_FILLED_CELL = re.compile(rb"""\sr=["']([A-Z]{1,7})(\d{1,10})["'][^<>/]*>""")
_UNCALCULATED = re.compile(
    rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f[^<>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)


def read_sheets(file: File, sheet: str, limits: Limits) -> dict[str, list[list[str]]]:
    """Return the named sheet, or else all the visible ones, as rows of text."""
    is_old = not file.content.startswith(b"PK")  # xls, or any workbook that has a password
    try:
        limits = replace(limits, cells=min(limits.cells, limits.workbook_cells))
        book = CalamineWorkbook.from_filelike(
            io.BytesIO(file.content) if is_old else _prepared(file, limits)
        )
        if not sheet:
            wanted = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        elif found := Names(book.sheet_names).find(sheet):
            wanted = [found]
        else:
            raise InputError(
                f"{file.name}: there is no sheet {quoted(sheet)}."
                + suggestion(sheet, book.sheet_names)
            )
        sheets = {}
        for name in wanted:
            cells = book.get_sheet_by_name(name, load_merged_cells=True)
            limits.check(file.name, cells.height, cells.width)
            sheets[name] = _rows(cells)
    except InputError:
        raise
    except _DAMAGED as error:
        if is_old:
            raise InputError(
                f"{file.name}: this is a password-protected or damaged workbook. Save it as xlsx, "
                "without a password."
            ) from None
        raise InputError(
            f"{file.name}: this is not a readable xlsx workbook ({error}). Save it again."
        ) from None
    return sheets


def read_workbook(file: File, sheet: str, expected: Container[str], limits: Limits) -> Table:
    """Read the named sheet as text, or else the one visible sheet that holds such a table."""
    first, *others = read_tables(file, sheet, expected, limits)
    if others:
        raise InputError(
            f"{file.name}: the sheets {listed([each.sheet for each in (first, *others)])} each "
            "hold a table. Name the sheet after the file, as in "
            f"{quoted('data.xlsx#' + first.sheet)}."
        )
    return first


def read_tables(
    file: File, sheet: str, expected: Container[str], limits: Limits, named: Names | None = None
) -> list[Table]:
    """Read each sheet that has two expected headers, or else the likeliest.

    One such header is enough for a sheet that has one of the `named` names.
    """
    sheets = read_sheets(file, sheet, limits)
    if not any(sheets.values()):
        return [Table(file.name, [], [], np.arange(0), "row")]
    headers = {name: find_header(rows[:HEADER_ROWS], expected) for name, rows in sheets.items()}

    def is_table(name: str) -> bool:
        known, _, first = headers[name]
        is_named = named and named.find(name) and sheets[name]
        return bool(known or (is_named and any(fold(c) in expected for c in sheets[name][first])))

    def table(name: str) -> Table:
        first = headers[name][2]
        header, *body = sheets[name][first:]
        columns = [text_column([row[index] for row in body]) for index in range(len(header))]
        positions = first + 2 + np.arange(len(body))
        source, above = f"{file.name}, sheet {quoted(name)}", last_filled(sheets[name][:first])
        return Table(source, header, columns, positions, "row", above=above, sheet=name)

    chosen = list(filter(is_table, sheets)) or [max(headers, key=lambda name: headers[name][1])]
    return list(map(table, chosen))


def _prepared(file: File, limits: Limits) -> io.BytesIO:
    """Check the workbook's size, and turn into text the cells that would be read as empty.

    Those are errors such as #DIV/0!, and formulas whose result was never stored.
    """
    copy = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(file.content)) as archive, zipfile.ZipFile(copy, "w") as target:
        limits.check_unpacked(file.name, sum(part.file_size for part in archive.infolist()))
        _count_cells(archive, file.name, limits.workbook_cells)
        for name in dict.fromkeys(archive.namelist()):
            part = archive.read(name)
            if b"sheetData" in part:
                rows, letters = 0, set()
                for cell in _FILLED_CELL.finditer(part):
                    rows = max(rows, int(cell[2]))
                    letters.add(cell[1])
                limits.check(file.name, rows, max(map(_column_number, letters), default=0))
                part = _UNCALCULATED.sub(
                    rb'<c r="\1" t="str"><v>(a formula with no stored result)</v></c>',
                    part.replace(b' t="e"', b' t="str"'),
                )
            target.writestr(name, part)
    copy.seek(0)
    return copy


def _count_cells(archive: zipfile.ZipFile, source: str, limit: int) -> None:
    """Refuse too many filled cells, without holding any of them."""
    cells = 0
    for part in archive.infolist():
        with archive.open(part) as stream:
            while block := stream.read(_BLOCK_BYTES):
                cells += block.count(b"</c>") + block.count(b":c>")
                if cells > limit:
                    raise InputError(
                        f"{source}: the workbook has more than {limit:,} filled cells, which is "
                        "the limit. Save the data alone, as CSV or Parquet."
                    )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(letters[::-1]))


def _rows(sheet: CalamineSheet) -> list[list[str]]:
    cells = sheet.to_python(skip_empty_area=False)
    # A label in merged cells stands for each of them; a number would become false replicates.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        for row in cells[top : bottom + 1]:
            if left < len(row) and isinstance(label := cells[top][left], str):
                row[left : right + 1] = [label] * len(row[left : right + 1])
    return [
        [repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]
        for row in cells
    ]
