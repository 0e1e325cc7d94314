"""Finds the doses of a wide table in which each curve has its own, as in Conc A,A,Conc B,B."""

import re
from collections.abc import Sequence

import numpy as np

from skerry.models.core.arrays import Floats
from skerry.models.core.errors import InputError
from skerry.models.core.wording import listed, quoted
from skerry.models.screens.cells import peek
from skerry.models.screens.units import unit_in
from skerry.models.tables.headers import fold
from skerry.models.tables.table import Table

_DOSE_WORD = re.compile(r"(?i)(?<![a-z])(dose|conc|concentration)s?(?![a-z])")


def other_doses(table: Table, doses: Sequence[int], free: Sequence[int], sure: bool) -> list[int]:
    """Return the free columns that hold doses too.

    A column that only its numbers give away is refused, unless the user is `sure` of the curves.
    """
    found, names = [], {_stem(table.headers[column]) for column in doses}
    for column in free:
        header = table.headers[column]
        word = _DOSE_WORD.search(header)
        hinted = word or unit_in(header) or re.match(r"(?i)(log ?)?\[", header)
        # Doses have responses after them, and very wide tables are not read column by column.
        if not hinted and (not doses or column + 1 == len(table.headers) or len(free) > 500):
            continue
        values = peek(table, [column])[0]
        named = _stem(header) in names or (
            word and re.fullmatch(r"(?i)(log\d*|ln)?\W*", header[: word.start()])
        )
        if (named and _is_ordered(values)) or (hinted and _is_series(values)):
            found.append(column)
        elif not sure and _is_series(values, strictly=True):
            raise InputError(
                f"{table.source}: column {quoted(header)} looks like a series of doses. Give "
                "--dose for each column of doses, or name the columns of curves with --response."
            )
    return found


def doses_beside(table: Table, doses: Sequence[int], responses: Sequence[int]) -> list[int]:
    """Give each column of responses the nearest doses on its left."""
    ordered = sorted(doses)
    if min(responses) < ordered[0] or 1 in np.diff(ordered):
        raise InputError(
            f"{table.source}: the columns {listed([table.headers[c] for c in ordered])} all hold "
            "doses. Put each just before its responses, or give --dose and --response for each."
        )
    return [ordered[place - 1] for place in np.searchsorted(ordered, responses)]


def _stem(header: str) -> str:
    return fold(header).rstrip("0123456789.")


def _steps(values: Floats) -> Floats:
    """Return the first run of doses, without repeats, before it turns back for another."""
    values = values[np.isfinite(values) & ((values != 0) | (values < 0).any())]
    values = values[np.diff(values, prepend=np.nan) != 0]
    again = np.flatnonzero(values[1:] == values[:1])
    steps: Floats = values[: again[0] + 1] if len(again) else values
    return steps


def _is_ordered(values: Floats) -> bool:
    return len(set(np.sign(np.diff(_steps(values))))) == 1


def _is_series(values: Floats, strictly: bool = False) -> bool:
    """Say whether numbers fall or rise by a nearly constant factor, as no response does."""
    steps = _steps(values)
    if len(steps) < (5 if strictly else 3) or not _is_ordered(values):
        return False
    if (steps < 0).any():  # logarithms
        return not strictly and bool(np.ptp(np.diff(steps)) < 0.2)
    folds = np.abs(np.diff(np.log(steps)))
    return bool(
        folds.min() > 0.3
        and folds.max() < (1.4 if strictly or len(steps) < 5 else 2.4) * folds.min()
    )
