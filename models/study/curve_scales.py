"""The scale of each curve, which stands in for an sd that the user did not give."""

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints

# A curve this far below its observable's largest holds rounding errors, and no size of its own.
NEGLIGIBLE = 1e-6
# The scale of such a curve, as a share of that largest.
FLOOR = 1e-2


def curve_starts(experiment: Ints, observable: Ints) -> Ints:
    """Return where each curve begins, in measurements sorted by experiment and observable."""
    return np.flatnonzero(np.diff(experiment, prepend=-1) | np.diff(observable, prepend=-1))


def curve_scales(experiment: Ints, observable: Ints, value: Floats, logarithmic: Bools) -> Floats:
    """Return, for each sorted measurement, the root mean square of its curve.

    `logarithmic` has one entry per observable. Such residuals are relative already, and get 1.
    """
    starts = curve_starts(experiment, observable)
    counts = np.diff(starts, append=len(value))
    # Dividing by a power of two is exact, and keeps the squares from overflowing or vanishing.
    exponent = np.frexp(np.maximum.reduceat(np.abs(value), starts))[1]
    squares = np.ldexp(value, -np.repeat(exponent, counts)) ** 2
    rms = np.ldexp(np.sqrt(np.add.reduceat(squares, starts) / counts), exponent)
    owner = observable[starts]
    largest = np.zeros(len(logarithmic))
    np.maximum.at(largest, owner, rms)
    sizes = np.sort(largest[largest > 0])
    reference = np.where(largest > 0, largest, sizes[len(sizes) // 2] if len(sizes) else 1.0)[owner]
    scale = np.where(rms > NEGLIGIBLE * reference, rms, FLOOR * reference)
    return np.repeat(np.where(logarithmic[owner], 1.0, scale), counts)
