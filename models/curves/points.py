"""Puts curves in a standard form, which is the same for any row order and any units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skerry.models.arrays import Bools, Floats, Ints
from skerry.models.curves.batch import Curves
from skerry.models.kernel.curve_shapes import ZERO_DOSE

_GRID = 2.0**36
"""Scaled values are rounded to this grid, so that a change of units seldom moves even one bit."""


@dataclass(frozen=True)
class Runs:
    """Divides a flat array into consecutive runs, none of which is empty."""

    count: Ints

    @cached_property
    def first(self) -> Ints:
        return np.cumsum(self.count) - self.count

    @cached_property
    def last(self) -> Ints:
        return self.first + self.count - 1

    def sum(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.add.reduceat(values, self.first)

    def max(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.maximum.reduceat(values, self.first)

    def min(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.minimum.reduceat(values, self.first)

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """Give each entry its run's value."""
        return np.repeat(values, self.count)

    def argmax(self, values: Floats) -> Ints:
        """Return the position of each run's first largest entry."""
        lesser = values < self.spread(self.max(values))
        return self.min(np.where(lesser, len(values), np.arange(len(values))))

    def order(self, *keys: Floats) -> Ints:
        """Return the positions that sort each run. The first key counts most."""
        order = np.empty(len(keys[0]), np.int64)
        for length in np.unique(self.count):
            first = self.first[self.count == length, None]
            block = first + np.arange(length)
            order[block] = first + np.lexsort([key[block] for key in reversed(keys)])
        return order


@dataclass(frozen=True)
class Points:
    """The usable points of curves that have some, sorted by dose within each curve."""

    curves: Runs
    row: Ints  # where each point is in the batch
    dose: Floats
    response: Floats
    sd: Floats

    @classmethod
    def gather(cls, batch: Curves, start: int, stop: int) -> tuple[Self, Ints]:
        """Return the points of some of a batch's curves, and how many each curve has."""
        offsets = batch.offsets[start : stop + 1]
        part = slice(offsets[0], offsets[-1])
        usable = np.isfinite(batch.dose[part]) & np.isfinite(batch.response[part])
        row = np.flatnonzero(usable & (batch.dose[part] >= 0)) + offsets[0]
        count = np.diff(np.searchsorted(row, offsets))
        curves = Runs(count[count > 0])
        keys = [batch.dose, batch.response] + ([] if batch.sd is None else [batch.sd])
        row = row[curves.order(*(key[row] for key in keys))]
        dose, response, *given = (key[row].astype(np.float64, copy=False) for key in keys)
        sd = np.ones(len(row))
        if given:
            known = np.isfinite(given[0]) & (given[0] > 0)
            typical = curves.sum(np.where(known, given[0], 0)) / curves.sum(known)
            sd = np.where(known, given[0], curves.spread(np.nan_to_num(typical, nan=1.0)))
        return cls(curves, row, dose, response, sd), count

    def select(self, chosen: Bools) -> "Points":
        """Return some of the curves."""
        if chosen.all():
            return self
        kept = self.curves.spread(chosen)
        arrays = (a[kept] for a in (self.dose, self.response, self.sd))
        return Points(Runs(self.curves.count[chosen]), self.row[kept], *arrays)

    @cached_property
    def _starts_dose(self) -> Bools:
        starts: Bools = np.diff(self.dose, prepend=-1.0) != 0
        starts[self.curves.first] = True
        return starts

    @cached_property
    def replicates(self) -> Runs:
        """The points of each distinct dose."""
        return Runs(np.diff(np.flatnonzero(self._starts_dose), append=len(self.dose)))

    @cached_property
    def doses(self) -> Runs:
        """The distinct doses of each curve."""
        return Runs(self.curves.sum(self._starts_dose))


class Means:
    """Curves as the kernels take them: a weighted mean for each distinct dose.

    x is log2(dose / max_dose) and y is (response - centre) / span. A curve's weights sum to 1, so
    a cost is a mean square in units of the span. Each curve needs a positive dose.
    """

    def __init__(self, points: Points, trust: Floats | None = None) -> None:
        """`trust` multiplies each point's weight. A point with none is left out."""
        self.points, self.doses = points, points.doses
        curves, replicates, doses = points.curves, points.replicates, points.doses
        self.trust = np.ones(len(points.dose)) if trust is None else trust
        kept = self.trust > 0
        self.n: Ints = curves.sum(kept)
        self.dose = points.dose[replicates.first]
        self.has_zero = self.dose[doses.first] == 0
        self.min_dose, self.max_dose = self.dose[doses.first + self.has_zero], self.dose[doses.last]
        x = rounded(np.log2(self.dose) - doses.spread(np.log2(self.max_dose)))
        self.x = np.maximum(x, ZERO_DOSE)
        self.lowest = curves.min(np.where(kept, points.response, np.inf))
        self.highest = curves.max(np.where(kept, points.response, -np.inf))
        self.span = np.where(self.highest > self.lowest, self.highest - self.lowest, 1.0)
        y = (points.response - curves.spread(self.lowest)) / curves.spread(self.span)
        y = np.where(kept, rounded(y), 0.0)
        ratio = curves.spread(curves.min(points.sd)) / points.sd
        fraction, exponent = np.frexp(self.trust * np.maximum(ratio, 1e-50) ** 2)
        w = np.ldexp(rounded(fraction), exponent)
        w /= curves.spread(curves.sum(w))
        mean = curves.sum(w * y)
        y -= curves.spread(mean)
        self.centre: Floats = self.lowest + mean * self.span
        self.reading_w: Floats = w
        self.reading_y: Floats = y
        self.w = replicates.sum(w)
        self.y = replicates.sum(w * y) / np.maximum(self.w, 1e-300)
        self.distinct: Ints = doses.sum(self.w > 0)
        self.total = curves.sum(w * y * y)
        # The part of every cost that the differences between replicates make.
        self.scatter: Floats = curves.sum(w * (y - replicates.spread(self.y)) ** 2)

    def __len__(self) -> int:
        return len(self.n)


def rounded(values: Floats) -> Floats:
    """Drop the last bits of numbers of about 1."""
    return np.rint(values * _GRID) / _GRID
