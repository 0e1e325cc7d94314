"""Reads a heading of one or more rows: names that span replicates, their labels, and units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from skerry.models.screens.columns import check_scale, find_columns
from skerry.models.screens.layout import ScreenLayout
from skerry.models.screens.replicates import is_sublabel
from skerry.models.screens.units import is_unit
from skerry.models.tables.headers import tidy
from skerry.models.tables.reading import refuse_headerless
from skerry.models.tables.table import Table


@dataclass(frozen=True)
class Heading:
    """`above` is the row over the headers. `rows` were read as data, and belong to the heading."""

    headers: Sequence[str]
    above: Sequence[str]
    units: Sequence[str]
    rows: int

    @classmethod
    def of(cls, table: Table, layout: ScreenLayout) -> Self:
        blank = [""] * len(table.headers)
        headers, above = list(table.headers), [*map(tidy, table.above), *blank][: len(blank)]
        units, rows = blank, 0
        if sum(map(bool, above)) > 1 and all(map(is_unit, filter(None, headers))):
            headers, above, units = above, blank, headers
        while rows < min(2, len(table) - 1) and (labels := _labels(table, rows, layout.wide)):
            rows += 1
            if any(is_sublabel(label) or label.isdigit() for label in labels):
                headers, above = labels, headers
            else:
                units = labels
        if layout.doses != "above" and (any(map(is_sublabel, headers)) or _count_up(headers)):
            pairs = zip(above, headers, strict=True)
            headers = [(top or own) if not own or is_unit(own) else own for top, own in pairs]
        table = replace(table.part(rows), headers=headers, above=above)
        heading = cls(_spanned(table, layout), above, units, rows)
        doses = find_columns(heading.over(table), layout).doses
        check_scale(table, layout, [units[column].strip("()[]") for column in doses])
        return heading

    def over(self, table: Table) -> Table:
        """Return rows of data under these headers, and refuse numbers that still have none."""
        table = replace(table, headers=self.headers, above=self.above)
        refuse_headerless(
            table,
            "If it is a replicate, repeat the header above each replicate. If not, remove it",
        )
        return table


def _labels(table: Table, row: int, wide: bool) -> list[str]:
    """Return a row's cells if they only label the columns of numbers, and else nothing."""
    own, below = table.part(row, row + 1), table.part(row + 1, row + 50)
    cells = [own.labels(column)[0][0] for column in range(len(table.headers))]
    if set(cells) == {"-"} or (wide and _count_up(cells)):
        return cells
    if any(re.match(r"[-+]?[.,]?\d", cell) for cell in cells):
        return []
    over = [cell for c, cell in enumerate(cells) if cell and below.first_number(c) is not None]
    return cells if over and all(is_unit(cell) or is_sublabel(cell) for cell in over) else []


def _count_up(cells: Sequence[str]) -> bool:
    """Say whether a row numbers the replicates of several curves, as dose,1,2,3,1,2,3 does."""
    numbers = "".join(cell if cell.isdigit() else "." for cell in cells if re.match(r"[\d.]", cell))
    return not cells[0][:1].isdigit() and bool(re.fullmatch(r"(12(3(4(5(6)?)?)?)?){2,}", numbers))


def _spanned(table: Table, layout: ScreenLayout) -> Sequence[str]:
    """Fill gaps as in dose,A,,,B,, if they cannot be put down to a stray column."""
    headers = list(table.headers)
    unnamed = {
        column
        for column in range(1, len(headers))
        if not headers[column] and table.first_number(column) is not None
    }
    if not unnamed or layout.doses not in (None, "headers"):
        return headers
    starts = sorted(find_columns(table, layout).responses)
    if len(starts) < 2 or any(headers[start + 1 : start + 2] != [""] for start in starts):
        return headers
    spans = []
    for start in starts:
        stop = start + 1
        while headers[stop : stop + 1] == [""] and not table.is_empty(stop):
            stop += 1
        spans.append(range(start, max(unnamed.intersection(range(start, stop)), default=start) + 1))
    if len(spans[-1]) <= max(map(len, spans[:-1])):
        for span in spans:
            headers[span.start : span.stop] = [headers[span.start]] * len(span)
    return headers
