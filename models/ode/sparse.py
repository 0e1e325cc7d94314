"""Index arithmetic on compressed sparse tables."""

import numpy as np

from skerry.models.core.arrays import Floats, Ints


def starts(rows: Ints, count: int) -> Ints:
    """Return where each of `count` rows begins among sorted row numbers, and where all end."""
    return np.searchsorted(rows, np.arange(count + 1))


def expand(start: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """List the entries of the chosen rows: for each, its row's place in `rows` and its own."""
    counts = start[rows + 1] - start[rows]
    owner = np.repeat(np.arange(len(rows)), counts)
    return owner, np.arange(len(owner)) + (start[rows] - np.cumsum(counts) + counts)[owner]


def sums(places: Ints, values: Floats, size: int) -> Floats:
    """Add up the values that fall on each of `size` places."""
    return np.asarray(np.bincount(places, values, size), np.float64)
