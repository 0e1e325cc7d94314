"""curves.xlsx, in which a spreadsheet cannot turn an id into a date, a number or a formula."""

import io
import math
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from skerry.screening.summary import ScreenSummary

_MOST_ROWS = 1_048_575  # below a sheet's header


def workbook(rows: pa.Table, summary: ScreenSummary, others: Mapping[str, pa.Table]) -> bytes:
    """`others` are the sheets that follow the curves."""
    import xlsxwriter

    content = io.BytesIO()
    first = "Curves" if summary.shown == summary.curves else f"{summary.shown} of {summary.curves}"
    with xlsxwriter.Workbook(content, {"constant_memory": True}) as book:
        styles = book.add_format({"bold": True}), book.add_format({"num_format": "@"})
        for name, table in {first: rows, **others}.items():
            _fill(book.add_worksheet(name), table.slice(0, _MOST_ROWS), *styles)
    return content.getvalue()


def _fill(sheet: Any, rows: pa.Table, bold: object, as_text: object) -> None:
    sheet.freeze_panes(1, 1)
    sheet.set_column(0, 0, 28)
    sheet.set_column(1, rows.num_columns - 1, 12)
    sheet.autofilter(0, 0, len(rows), rows.num_columns - 1)
    for place, name in enumerate(rows.column_names):
        sheet.write_string(0, place, _plain(name), bold)
    cells = zip(*(column.to_pylist() for column in rows.columns), strict=True)
    for line, row in enumerate(cells, 1):
        for place, cell in enumerate(row):
            if isinstance(cell, bool):
                sheet.write_boolean(line, place, cell)
            elif isinstance(cell, int | float) and math.isfinite(cell):
                sheet.write_number(line, place, cell)
            elif cell:
                sheet.write_string(line, place, _plain(str(cell)), as_text)


def _plain(text: str) -> str:
    """XlsxWriter copies text of the form <r>...</r> into the file as markup."""
    return f"{text} " if text.startswith("<r>") and text.endswith("</r>") else text
