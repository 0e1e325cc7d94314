"""Keeps a few of the places where local searches ended, for an analysis of other optima."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

LocalMinimum = list[float]
"""The cost, and then the parameters."""

MOST = 32
_MOST_NUMBERS = 8192  # in all, since every checkpoint holds them
_SAME = 0.01  # in every parameter, as a share of its value or of narrower bounds
_LEVEL = 1e-4  # relative, in the cost


def lowest_distinct(
    minima: Iterable[LocalMinimum], most: int = MOST, widths: ArrayLike = np.inf
) -> list[LocalMinimum]:
    """Return the lowest that differ from each other. `widths` are those of the bounds.

    Only half may share one cost, or else the points of a flat valley would leave no room for an
    optimum that is slightly higher.
    """
    ranked = sorted(each for each in minima if np.isfinite(each[0]))
    if not ranked:
        return []
    table, kept = np.array(ranked), list[int]()
    most, left = min(most, _MOST_NUMBERS // table.shape[1]), np.arange(len(table))
    while len(left) and len(kept) < most:
        kept.append(left[0])
        cost, x = table[left[0], 0], table[left[0], 1:]
        is_new = np.any(np.abs(table[left, 1:] - x) > _SAME * np.minimum(np.abs(x), widths), axis=1)
        if 2 * np.sum(cost - table[kept, 0] <= _LEVEL * abs(cost)) >= MOST:
            is_new &= table[left, 0] - cost > _LEVEL * abs(cost)
        left = left[is_new]
    return [ranked[row] for row in kept]
