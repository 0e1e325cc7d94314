"""Notices an unused column, such as cell_line, that divides curves into several dose series."""

import re
from collections.abc import Sequence

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.tables.headers import fold
from skerry.models.tables.table import Table

REPEATS = re.compile(r"(day|date|exp|expt|experiment|run|batch|trial|repeat|bio(logical)?rep\w*)")
_NUMBERING = r"(id|no\.?|num|number|name|#)?"
_MERE_PLACES = re.compile(
    r"(rep|(tech(nical)?)?rep(licate)?s?|n|well|row|col|column|position|index|unnamed:\d+|plate"
    rf"|barcode|block|operator|user|reader|instrument|file|source|qc|status|flags?){_NUMBERING}"
)
_REPLICATE_VALUE = re.compile(r"(rep|replicate|r)[#.-]?\d+")
_MOST_VALUES = 5_000


def is_replication(header: str) -> bool:
    """Say whether a column only tells where or when a reading was made."""
    name = fold(header)
    return bool(_MERE_PLACES.fullmatch(name) or re.fullmatch(REPEATS.pattern + _NUMBERING, name))


class Conditions:
    """Follows some columns through the pieces of a table."""

    def __init__(self, columns: Sequence[int]) -> None:
        self._values: dict[int, dict[str, int]] = {column: {} for column in columns}
        # Rows of curve and value as one number, readings, and their lowest and highest dose.
        self._parts: dict[int, list[Floats]] = {column: [] for column in columns}

    def add(self, table: Table, rows: Ints, curves: Ints, doses: Floats) -> None:
        """Note the readings that stand in these rows."""
        for column, known in list(self._values.items()):
            if table.columns[column].type.num_fields:  # lists, which cannot be ids
                del self._values[column]
                continue
            texts, codes = table.labels(column)
            numbers = np.array([known.setdefault(text, len(known)) for text in texts], np.int64)
            if len(known) > _MOST_VALUES:
                del self._values[column], self._parts[column]
            elif len(rows):
                keys = curves.astype(np.int64) * _MOST_VALUES + numbers[codes[rows]]
                self._parts[column].append(_merged([keys, np.ones(len(keys)), doses, doses]))

    def dividing(self) -> list[int]:
        """Return the columns that divide curves, the coarsest first."""
        found = [column for column in self._values if self._divides(column)]
        return sorted(found, key=lambda column: len(self._values[column]))

    def _divides(self, column: int) -> bool:
        values = self._values[column]
        if len(values) < 2 or all(_REPLICATE_VALUE.fullmatch(fold(text)) for text in values):
            return False
        keys, count, low, high = _merged(
            np.concatenate([np.zeros((4, 0)), *self._parts[column]], 1)
        )
        _, first, parts = np.unique(keys // _MOST_VALUES, return_index=True, return_counts=True)
        if not (divided := parts > 1).any():
            return False
        # Two parts or more are series over the same doses, and few readings stray from them.
        series = (count >= 3) & (high > low)
        whole = np.add.reduceat(series, first) > 1
        whole &= np.add.reduceat(count * series, first) >= 0.8 * np.add.reduceat(count, first)
        start = np.maximum.reduceat(np.where(series, low, 0), first)
        whole &= start < np.minimum.reduceat(np.where(series, high, np.inf), first)
        # A value that each series has to itself, such as its own fitted slope, is no condition.
        recurs = len(values) <= 12 or 1.5 * len(values) <= len(keys) or len(first) == 1
        return bool(recurs and whole[divided].mean() >= 0.5)


def _merged(parts: Sequence[np.ndarray] | Floats) -> Floats:
    order = np.argsort(parts[0], kind="stable")
    keys, count, low, high = (row[order] for row in parts)
    first = np.flatnonzero(np.diff(keys, prepend=-1))
    ends = np.minimum.reduceat(low, first), np.maximum.reduceat(high, first)
    return np.array([keys[first], np.add.reduceat(count, first), *ends])
