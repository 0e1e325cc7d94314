"""Puts curves in a standard form, which is the same for any row order and any units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.curves.batch import Curves
from skerry.models.curves.kernels.shapes import ZERO_DOSE

FEWEST_DOSES = 3

_GRID = 2.0**36
"""Scaled values are rounded to this grid, so that a change of units seldom moves even one bit."""


@dataclass(frozen=True)
class Runs:
    """Divides the last axis of an array into consecutive runs, none of which is empty."""

    count: Ints

    @cached_property
    def first(self) -> Ints:
        return np.cumsum(self.count) - self.count

    @cached_property
    def last(self) -> Ints:
        return self.first + self.count - 1

    def sum(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.add.reduceat(values, self.first, axis=-1)

    def max(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.maximum.reduceat(values, self.first, axis=-1)

    def min(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.minimum.reduceat(values, self.first, axis=-1)

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """Give each entry its run's value."""
        return np.repeat(values, self.count, axis=-1)

    def part(self, chosen: Ints) -> tuple["Runs", Ints]:
        """Return some of the runs, and the positions of their entries."""
        runs = Runs(self.count[chosen])
        return runs, np.arange(runs.count.sum()) + runs.spread(self.first[chosen] - runs.first)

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
class DosePoints:
    """The usable points of curves that have some, sorted by dose within each curve."""

    curves: Runs
    row: Ints  # where each point is in the batch, or -1 for one that the controls gave
    dose: Floats
    response: Floats
    sd: Floats
    given: Floats | None  # the variances that were given, over the mean of their curve's
    repeat: Ints | None

    @classmethod
    def gather(cls, batch: Curves, start: int, stop: int) -> tuple[Self, Ints]:
        """Return the points of some of a batch's curves, and how many each curve has."""
        offsets = batch.offsets[start : stop + 1]
        part = slice(offsets[0], offsets[-1])
        usable = np.isfinite(batch.dose[part]) & np.isfinite(batch.response[part])
        row = np.flatnonzero(usable & (batch.dose[part] >= 0)) + offsets[0]
        count = np.diff(np.searchsorted(row, offsets))
        curves = Runs(count[count > 0])
        keys = [batch.dose, batch.response, batch.sd, batch.repeat]
        row = row[curves.order(*(key[row] for key in keys if key is not None))]
        dose, response = (
            np.asarray(each[row], np.float64) for each in (batch.dose, batch.response)
        )
        sd, given = np.ones(len(row)), None
        if batch.sd is not None and len(row):
            known = np.isfinite(sd := batch.sd[row]) & (sd > 0)
            typical = curves.sum(np.where(known, sd, 0)) / curves.sum(known)
            sd = np.where(known, sd, curves.spread(np.nan_to_num(typical, nan=1.0)))
            given = np.maximum(sd / curves.spread(curves.max(sd)), 1e-50) ** 2
            given /= curves.spread(curves.sum(given) / curves.count)
        repeat = None if batch.repeat is None else batch.repeat[row].astype(np.int64)
        return cls(curves, row, dose, response, sd, given, repeat), count

    def select(self, chosen: Bools) -> "DosePoints":
        """Return some of the curves."""
        return self if chosen.all() else self._take(*self.curves.part(np.flatnonzero(chosen)))

    def moderated(self, share: float) -> "DosePoints":
        """Return the points with only this share of each variance its own, and the rest pooled."""
        if self.given is None or share == 1:
            return self
        mean = self.curves.max(self.sd) / np.sqrt(self.curves.max(self.given))
        return replace(self, sd=self.curves.spread(mean) * np.sqrt(1 + share * (self.given - 1)))

    def with_zero_doses(self, dropped: Bools, added: Floats) -> tuple["DosePoints", Ints]:
        """Drop some curves' zero doses, and give one to those whose `added` response is a number.

        Also return the point that each one was, or was made from.
        """
        copies = 1 - (self.curves.spread(dropped) & (self.dose == 0))
        copies[self.curves.first] += (adds := ~np.isnan(added))
        source = np.repeat(np.arange(len(copies)), copies)
        points = self._take(Runs(self.curves.sum(copies)), source)
        new = points.curves.first[adds]
        points.row[new], points.dose[new], points.response[new] = -1, 0.0, added[adds]
        return points, source

    def _take(self, curves: Runs, at: Ints) -> "DosePoints":
        given = None if self.given is None else self.given[at]
        repeat = None if self.repeat is None else self.repeat[at]
        numbers = self.dose[at], self.response[at], self.sd[at]
        return DosePoints(curves, self.row[at], *numbers, given, repeat)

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

    def __init__(self, points: DosePoints, trust: Floats | None = None) -> None:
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

    @cached_property
    def response(self) -> Floats:
        """The mean at each dose, in the units of the data."""
        response: Floats = self.doses.spread(self.centre) + self.doses.spread(self.span) * self.y
        return response

    @cached_property
    def at_zero(self) -> Floats:
        """Each curve's mean at a dose of zero, or NaN."""
        first = self.doses.first
        return np.where(self.has_zero & (self.w[first] > 0), self.response[first], np.nan)

    @cached_property
    def repeats(self) -> Ints:
        """How many independent repeats each curve has."""
        if self.points.repeat is None:
            return np.ones(len(self), np.int64)
        keys = self.points.curves.spread(np.arange(len(self))) << 32 | self.points.repeat
        return np.bincount(np.unique(keys[self.trust > 0]) >> 32, minlength=len(self))


def rounded(values: Floats) -> Floats:
    """Drop the last bits of numbers of about 1."""
    return np.rint(values * _GRID) / _GRID
