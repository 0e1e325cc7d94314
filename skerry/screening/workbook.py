"""curves.xlsx, in which a spreadsheet cannot turn an id into a date, a number or a formula."""

import io
import math

import pyarrow as pa

from skerry.screening.summary import ScreenSummary


def workbook(rows: pa.Table, summary: ScreenSummary) -> bytes:
    import xlsxwriter

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"constant_memory": True}) as book:
        is_whole = summary.shown == summary.curves
        sheet = book.add_worksheet("Curves" if is_whole else f"{summary.shown} of {summary.curves}")
        sheet.freeze_panes(1, 1)
        sheet.set_column(0, 0, 28)
        sheet.set_column(1, rows.num_columns - 1, 12)
        sheet.autofilter(0, 0, len(rows), rows.num_columns - 1)
        bold, as_text = book.add_format({"bold": True}), book.add_format({"num_format": "@"})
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
    return content.getvalue()


def _plain(text: str) -> str:
    """XlsxWriter copies text of the form <r>...</r> into the file as markup."""
    return f"{text} " if text.startswith("<r>") and text.endswith("</r>") else text
