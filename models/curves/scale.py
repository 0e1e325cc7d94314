"""What a screen's responses are measured in, which decides the level of the IC50."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from skerry.models.core.arrays import Bools, Floats
from skerry.models.curves.options import CurveOptions
from skerry.models.curves.points import Means

Readout: TypeAlias = Literal["", "viability", "inhibition"]
"""What the header of the responses says that they are."""

_UNITS = {100.0: 0.3, 1.0: 0.2}  # and how near to it, or to zero, the curves must start
_NEAR_WITH_ZERO_DOSES = 0.1
_RAW = 5.0  # units: a curve that starts so far out is on a scale of its own
_LEVEL_START = 0.15  # of the effect: two lowest doses that differ by less are on a plateau
_LEAST_EFFECT, _MOST_EFFECT = 0.2, 2.5  # units, for responses that start from zero


@dataclass(frozen=True)
class Scale:
    """Percentages and fractions run from `untreated` to `inhibited`, and one of them is 0.

    On any other scale `inhibited` is NaN, and `untreated` is where curves start, if they show it.
    """

    untreated: float = math.nan
    inhibited: float = math.nan

    @property
    def unit(self) -> float:
        """100, 1 or NaN."""
        return abs(self.untreated - self.inhibited)

    def units(self, means: Means) -> Floats:
        """Return the size of a full response. On a raw scale, it is each curve's largest."""
        if math.isnan(self.unit):
            largest = np.maximum(np.abs(means.lowest), np.abs(means.highest))
            return np.where(largest > 0, largest, 1.0)
        return np.full(len(means), self.unit)

    def ic50_levels(
        self, means: Means, top: Floats, furthest: Floats, options: CurveOptions
    ) -> Floats:
        """Return the response at each curve's IC50, or NaN if nothing says what half is.

        `top` is the untreated response of the curves that have their own, and `furthest` is
        the fitted response that is furthest from the start.
        """
        if options.ic50_level is not None:
            return np.full(len(means), options.ic50_level)
        falls_to_zero = (top > 0.5 * means.highest) & (means.lowest > -0.2 * top)
        own = np.where(falls_to_zero, top / 2, np.nan)
        if math.isnan(self.unit):
            return own
        half = np.full(len(means), (self.untreated + self.inhibited) / 2)
        if not self.untreated:  # changes from zero count in either direction
            half = np.where(furthest / half < -1, -half, half)
        start = means.response[means.doses.first]
        raw = (np.abs(start) > _RAW * self.unit) & (options.untreated is None)
        return np.where(raw, own, half)


def readout_of(headers: Sequence[str]) -> Readout:
    """Return what the headers of the responses say, if they are in percent or fractions."""
    text = " ".join(headers).lower()
    if re.search(r"inhib|death|kill|toxic|lysis", text):
        return "inhibition"
    return "viability" if re.search(r"viab|surviv|remain|of[ _]control", text) else ""


def find_scale(means: Means, responds: Bools, options: CurveOptions, readout: Readout) -> Scale:
    """Judge the scale by where the curves start, and above all those that go on to respond."""
    doses, at_zero = means.doses, means.at_zero
    first, second = means.response[doses.first], means.response[doses.first + 1]
    start = np.where(means.has_zero, at_zero, (first + second) / 2)
    change = means.response - doses.spread(start)
    effect = change[doses.argmax(np.abs(change))]
    large = responds & (np.abs(effect) > 0.5 * np.abs(start))
    whole = large & (means.has_zero | (np.abs(second - first) < _LEVEL_START * np.abs(effect)))
    # A full effect is as large as the larger ones, and goes the way of most.
    seen = effect[large] if large.any() else means.centre
    reach = math.copysign(np.quantile(np.abs(seen), 0.9), np.median(seen) if large.any() else 1)
    if options.untreated is not None:
        return Scale(options.untreated, 0.0) if options.untreated else _from_zero(reach)
    if readout == "inhibition" and not math.isnan((scale := _from_zero(reach, 0)).unit):
        return scale
    if (known := whole | means.has_zero).any() and readout != "viability":
        return _from_starts(start[known], reach, bool(means.has_zero.mean() > 0.5))
    # No curve shows the untreated level, so those that there are need only lie within the scale.
    level = float(np.quantile(start, 0.75))
    rising = readout != "viability" and responds.any() and np.median(effect[responds]) > 0
    for unit, near in _UNITS.items():
        # Dead cells read a little above zero, where inert compounds' inhibition would not.
        mostly_dead = level > 0.015 * unit and np.mean(np.abs(start / unit - 1) < near) >= 0.1
        least = 0.03 if readout == "viability" else 0.15
        if mostly_dead or least * unit < level < (1 + 2 * near) * unit:
            from_below = rising and np.median(first[responds]) < 0.85 * unit
            tops_out = from_below and np.median((start + effect)[responds]) < 1.15 * unit
            return Scale(0.0, unit) if tops_out else Scale(unit, 0.0)
    return _from_zero(reach) if large.any() and abs(level) < 0.3 * abs(reach) else Scale()


def _from_starts(start: Floats, reach: float, exact: bool) -> Scale:
    for unit, near in _UNITS.items():
        near = _NEAR_WITH_ZERO_DOSES if exact else near
        at_top = np.mean(np.abs(start / unit - 1) <= near)
        rising = _from_zero(reach)
        at_zero = np.mean(np.abs(start) <= near * min(unit, abs(reach))) * (rising.unit == unit)
        if at_top + at_zero >= 0.5:
            return Scale(unit, 0.0) if at_top >= at_zero else rising
    return Scale(float(np.median(start)))


def _from_zero(reach: float, least: float = _LEAST_EFFECT) -> Scale:
    for unit in sorted(_UNITS):
        if least * unit <= abs(reach) <= _MOST_EFFECT * unit:
            return Scale(0.0, math.copysign(unit, reach))
    return Scale(0.0)
