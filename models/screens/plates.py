"""Judges the control wells of each plate."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from skerry.models.core.arrays import Bools, Floats, Ints

MOST_CV = 0.25
"""Of the vehicle's wells, on a plate that has no positive control to give a Z'."""

_WILD_SDS, _WILD_SHARE = 4.0, 0.25  # robust sds from the median, and share of the window


class Plate(BaseModel):
    """A row of plates.csv. Means, sds and `z_prime` are of all the wells, in raw units."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    plate: str
    group: str  # the ids that the controls share with their curves
    status: str  # ok, wells_left_out or failed
    z_prime: float | None
    control_n: int
    control_mean: float | None
    control_sd: float | None
    positive_n: int
    positive_mean: float | None
    positive_sd: float | None
    wells_left_out: int
    z_prime_kept: float | None  # without those wells


@dataclass(frozen=True)
class Wells:
    """One control's wells, sorted by their plate's number and then by response."""

    plate: Ints
    response: Floats
    plates: int

    def only(self, kept: Bools) -> Self:
        return type(self)(self.plate[kept], self.response[kept], self.plates)

    def count(self) -> Ints:
        return np.bincount(self.plate, minlength=self.plates)

    def mean(self) -> Floats:
        return np.bincount(self.plate, self.response, self.plates) / self.count()

    def sd(self) -> Floats:
        squares = np.bincount(
            self.plate, (self.response - self.mean()[self.plate]) ** 2, self.plates
        )
        return np.sqrt(squares / np.maximum(self.count() - 1, 0))

    def median(self, values: Floats | None = None) -> Floats:
        values = self.response if values is None else values[np.lexsort([values, self.plate])]
        count, values = self.count(), np.append(values, np.nan)
        first = np.cumsum(count) - count
        middle = (values[first + (count - 1) // 2] + values[first + count // 2]) / 2
        return np.where(count > 0, middle, np.nan)

    def wild(self, other: Floats, pairs: bool) -> Bools:
        """Find the wells that are far from the rest, beside the way to the `other` control.

        With `pairs`, one of only two wells is wild if it reads as the other control does.
        """
        median, count = self.median(), self.count()[self.plate]
        apart = np.abs(self.response - median[self.plate])
        limit = np.maximum(
            _WILD_SDS * 1.4826 * self.median(apart), _WILD_SHARE * np.abs(median - other)
        )
        height = np.abs(self.response - other[self.plate])
        partner = np.bincount(self.plate, height, self.plates)[self.plate] - height
        empty = pairs & (count == 2) & (height < _WILD_SHARE * partner)
        wild: Bools = (apart > limit[self.plate]) | empty
        return wild


def z_prime(vehicle: Wells, positive: Wells) -> Floats:
    """Return the Z' factor of Zhang, Chung and Oldenburg (1999). Below 0, the controls overlap."""
    factor: Floats = 1 - 3 * (vehicle.sd() + positive.sd()) / np.abs(
        vehicle.mean() - positive.mean()
    )
    return factor


def failures(vehicle: Wells, positive: Wells) -> Bools:
    """Find the plates whose controls overlap, or are the other way round than on the rest."""
    if not len(positive.plate):
        return vehicle.sd() > MOST_CV * np.abs(vehicle.mean())
    window = vehicle.mean() - positive.mean()
    scatter = np.nan_to_num(vehicle.sd()) + np.nan_to_num(positive.sd())
    way = np.sign(np.nansum(np.sign(window)))
    failed: Bools = (3 * scatter > np.abs(window)) | (window * way < 0)
    return failed
