"""Gives a header that spans its replicates, as in dose,A,,,B,, to each of their columns."""

from collections.abc import Sequence
from dataclasses import replace

from skerry.models.screens.columns import find_columns
from skerry.models.screens.layout import ScreenLayout
from skerry.models.table import Table
from skerry.models.tables import refuse_headerless


def spanned_headers(table: Table, layout: ScreenLayout) -> Sequence[str]:
    """Return the headers, with the gaps filled if they cannot be put down to a stray column."""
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


def with_headers(table: Table, headers: Sequence[str]) -> Table:
    """Return the table under these headers, and refuse numbers that still have none."""
    table = replace(table, headers=headers)
    refuse_headerless(
        table, "If it is a replicate, repeat the header above each replicate. If not, remove it"
    )
    return table
