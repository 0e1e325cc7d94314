"""Reads the doses of a table that has a curve in each row."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skerry.models.core.arrays import Floats
from skerry.models.core.errors import InputError
from skerry.models.core.wording import listed, quoted
from skerry.models.screens.layout import ScreenLayout
from skerry.models.screens.units import conversion, converted
from skerry.models.tables.buffers import text_column
from skerry.models.tables.headers import tidy
from skerry.models.tables.numerals import read_numbers
from skerry.models.tables.table import Table

NUMBER_AND_UNIT = re.compile(
    r"([-+\u2212]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?)\s*([^\W\d_][^\d\s]*|%|)"
)
NO_DRUG = ("dmso", "vehicle", "untreated")
"""What people write for a dose of zero."""


def dose_cells(table: Table, layout: ScreenLayout) -> list[str]:
    """Return what stands where each column's dose would."""
    cells = table.above if layout.doses == "above" else table.headers
    return [*map(tidy, cells), *[""] * (len(table.headers) - len(cells))]


def is_dose(cell: str) -> bool:
    return bool(NUMBER_AND_UNIT.fullmatch(cell)) or cell.lower() in NO_DRUG


def zero_dose(layout: ScreenLayout) -> str:
    """Return a dose of zero, as it would be written on the table's scale."""
    return "0" if layout.dose_scale in (None, "linear") else "-inf"


def fixed_doses(table: Table, layout: ScreenLayout, responses: Sequence[int]) -> tuple[Floats, str]:
    """Return each response column's dose, and the unit to which they were converted, or have."""
    names = [table.headers[column] for column in responses]
    if isinstance(layout.doses, tuple):
        if len(layout.doses) != len(responses):
            raise InputError(
                f"{table.source}: --doses lists {len(layout.doses)} doses, for the "
                f"{len(responses)} columns {listed(names)}. List one for each column, and name "
                "the columns with --response."
            )
        return np.array(layout.doses), ""
    cells = dose_cells(table, layout)
    for column in responses:
        if not is_dose(cells[column]):
            raise InputError(
                f"{table.source}: column {quoted(table.headers[column])} has "
                f"{quoted(cells[column])} where its dose should be. Give a number there, or list "
                "the doses with --doses."
            )
    parts = [NUMBER_AND_UNIT.fullmatch(cells[column]) for column in responses]
    numbers = text_column([part[1] if part else zero_dose(layout) for part in parts])
    row = replace(table, headers=["dose"], columns=[numbers], positions=np.array(responses) + 1)
    doses = read_numbers(replace(row, unit="doses of column"), [0])[0]
    units = {part[2] for part in parts if part and part[1].strip("0.,")}
    powers, unit = conversion(table.source, units)
    if not unit and ("" not in units or len(units) == 1):
        return doses, min(units, default="")
    if zero_dose(layout) != "0" or "" in units:
        raise InputError(
            f"{table.source}: the doses have the units {listed(sorted(units))}. List them in one "
            "unit with --doses."
        )
    return converted(doses, [powers.get(part[2], 0) if part else 0 for part in parts]), unit
