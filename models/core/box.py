"""The bounds and scales of the estimated parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints

UNIFORM_PRECISION = 12.0
"""One over the variance of a point that is drawn evenly from a side of the unit cube."""


@dataclass(frozen=True, eq=False)
class Box:
    """Maps parameters on a linear scale to the unit cube that a search moves in.

    Every array has one entry per parameter. `start` is NaN where the user gave none.
    """

    names: tuple[str, ...]
    lower: Floats
    upper: Floats
    log: Bools
    start: Floats
    # What a PEtab problem is evaluated at by default: `start`, before it was put within bounds.
    stated: Floats | None = None

    def __len__(self) -> int:
        return len(self.names)

    def only(self, columns: Ints) -> "Box":
        """Return the box of these parameters."""
        names = tuple(self.names[i] for i in columns)
        lower, upper, start = (each[columns] for each in (self.lower, self.upper, self.start))
        return Box(names, lower, upper, self.log[columns], start)

    def to_unit(self, x: Floats) -> Floats:
        """Map parameters, in the last axis, to the unit cube."""
        return (self._scaled(x) - self._origin) / self._width

    def from_unit(self, unit: Floats) -> Floats:
        """Map points of the unit cube to parameters; its faces give the bounds exactly."""
        x = self._origin + np.minimum(np.maximum(unit, 0.0), 1.0) * self._width
        np.exp(x, out=x, where=self.log)
        inside = np.minimum(np.maximum(x, self.lower), self.upper)
        return np.where(unit <= 0, self.lower, np.where(unit >= 1, self.upper, inside))

    def slope(self, x: Floats) -> Floats:
        """Return the derivative of each parameter by its unit coordinate."""
        return np.where(self.log, x, 1.0) * self._width

    def nominal(self) -> Floats:
        """Return the start values, and the middle of the bounds where there is none."""
        middle = self.from_unit(np.full(len(self), 0.5))
        return np.where(np.isnan(self.start), middle, self.start)

    @cached_property
    def _origin(self) -> Floats:
        return self._scaled(self.lower)

    @cached_property
    def _width(self) -> Floats:
        return self._scaled(self.upper) - self._origin

    def _scaled(self, x: Floats) -> Floats:
        scaled = np.array(x, dtype=np.float64)
        np.log(scaled, out=scaled, where=self.log)
        return scaled
