"""The box in which a curve's parameters are sought."""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.curves.options import CurveOptions

DOSE_MARGIN = 100.0
SPAN_MARGIN = 10.0
BELL_MARGIN = 0.35
"""In spans. A bell with a remote plateau is two slopes that cancel, and its EC50 means nothing."""
BELL_STEP = 4.6
"""A bell's most slope times ln(fold between doses): from 9% to 91% of the effect in one step."""
MOST_DOUBLINGS = 50.0
"""Of a growing exponential, over the doses."""

Limits: TypeAlias = tuple[Floats, Floats]


@dataclass(frozen=True)
class Extent:
    """What the default bounds depend on, for one curve or for many."""

    min_dose: Floats | float  # the lowest that is positive
    max_dose: Floats | float
    lowest: Floats | float  # response
    highest: Floats | float
    doses: Ints | int = 100  # that are positive and distinct


def default_bounds(extent: Extent, direction: int = -1, bell: bool = False) -> dict[str, Limits]:
    """Return each parameter's bounds. Those of `slope` and `rate` are on the magnitude.

    `direction` is the sign of the rate: growth is held back so that it cannot overflow.
    """
    margin = (BELL_MARGIN if bell else SPAN_MARGIN) * (extent.highest - extent.lowest)
    response = extent.lowest - margin, extent.highest + margin
    dose = extent.min_dose / DOSE_MARGIN, extent.max_dose * DOSE_MARGIN
    doubling = extent.max_dose / MOST_DOUBLINGS if direction > 0 else dose[0]
    steepest: Floats | float = 10.0
    if bell:  # its two phases have few doses each, which a step would pass through exactly
        fold = np.log(extent.max_dose / extent.min_dose) / (extent.doses - 1)
        steepest = np.clip(BELL_STEP / fold, 2.0, 10.0)
    bounds = {
        "emin": response,
        "emax": response,
        "beta": response,
        "ec50": dose,
        "rate": (math.log(2) / dose[1], math.log(2) / doubling),
        "slope": (0.1, steepest),
        "asymmetry": (0.1, 10.0),
        "width": (3.0, np.maximum(extent.max_dose / extent.min_dose, 3.0)),
        "return_slope": (0.5, steepest),
    }
    zero = np.zeros(np.shape(extent.max_dose))
    return {name: (low + zero, high + zero) for name, (low, high) in bounds.items()}


def allows(options: CurveOptions, name: str, direction: int) -> bool:
    """Tell whether the user lets `slope` or `rate` have this sign."""
    limit = options.limits(name)[direction > 0]
    return limit is None or limit * direction > 0


def curve_bounds(
    extent: Extent, options: CurveOptions, direction: int, bell: bool = False
) -> dict[str, Limits]:
    """Return the default bounds with the user's in their place, for slopes or rates of one sign."""
    bounds = default_bounds(extent, direction, bell)
    for given in options.constrained:
        name = "slope" if given == "steepness" else given
        low, high = options.limits(given)
        if given in ("slope", "rate") and direction < 0:
            low, high = high and -high, low and -low
        if name not in ("emin", "emax", "beta"):
            low, high = (x if x is not None and x > 0 else None for x in (low, high))
        lower, upper = bounds[name]
        # A default gives way where it lies beyond the user's other bound.
        lower, upper = np.clip(lower, low, high), np.clip(upper, low, high)
        bounds[name] = (
            lower if low is None else np.full_like(lower, low),
            upper if high is None else np.full_like(upper, high),
        )
    (floor, bottom), (top, ceiling) = bounds["emin"], bounds["emax"]
    if options.limits("emin")[0] is None:
        floor = np.minimum(floor, ceiling)
    return bounds | {"emin": (floor, bottom), "emax": (top, np.maximum(ceiling, floor))}
