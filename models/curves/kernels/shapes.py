"""The nonlinear part of each dose-response model: the share of the effect that a dose gives.

Everything is in base 2. A dose is x = log2(dose / highest dose). The first gene is the midpoint
on the same scale, and the others are logarithms too. A shape does the work that all doses have
in common, and returns a function from x to the share and its derivative by each gene.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

from skerry.models.kernel.elementary import exp2, log2
from skerry.models.kernel.emit import Operand, Value

ZERO_DOSE = -1e9
"""Stands for log2(0). It is finite, so that derivatives there are 0 and not NaN."""

_LN2 = math.log(2)
_LARGEST = 400.0  # of an exponent: the square of its power is still finite

Share: TypeAlias = Callable[[Value], tuple[Value, list[Value]]]


def _power(x: Value) -> Value:
    return exp2(x.code.at_most(x, _LARGEST))


def _hill(genes: Sequence[Value], sign: Operand) -> Share:
    """Genes: midpoint, steepness. A sign of -1 gives the share that is left."""
    midpoint, slope = genes[0], exp2(genes[1]) * sign

    def share(x: Value) -> tuple[Value, list[Value]]:
        z = (midpoint - x) * slope
        odds = exp2(x.code.at_most(z, 1000.0))
        g = x.code.select(z < _LARGEST, 1.0 / (1.0 + odds), 0.0)
        bend = g * odds * g * -_LN2
        return g, [bend * slope, bend * z * _LN2]

    return share


def _asymmetric(genes: Sequence[Value], sign: Operand) -> Share:
    """Genes: midpoint, steepness, asymmetry."""
    midpoint, slope, asymmetry = genes[0], exp2(genes[1]), exp2(genes[2])
    root = _power(1.0 / asymmetry)
    drift = root / (root - 1.0) / asymmetry

    def share(x: Value) -> tuple[Value, list[Value]]:
        z = (x - midpoint) * slope
        u = _power(z) * (root - 1.0)
        height = log2(1.0 + u)
        left = exp2(-asymmetry * height)
        pull, part = left * asymmetry * _LN2, u / (1.0 + u)
        by_asymmetry = pull * _LN2 * (height - part * drift)
        return 1.0 - left, [-pull * part * slope, pull * part * z * _LN2, by_asymmetry]

    return share


def _bell(genes: Sequence[Value], sign: Operand) -> Share:
    """Genes: midpoint, steepness, width, steepness of the return."""
    going, returning = _hill(genes[:2], 1.0), _hill([genes[0] + genes[2], genes[3]], -1.0)

    def share(x: Value) -> tuple[Value, list[Value]]:
        (g, dg), (h, dh) = going(x), returning(x)
        return g * h, [dg[0] * h + g * dh[0], dg[1] * h, g * dh[0], g * dh[1]]

    return share


def _exponential(genes: Sequence[Value], sign: Operand) -> Share:
    """Gene: the dose that doubles the response, or with a sign of -1, halves it."""

    def share(x: Value) -> tuple[Value, list[Value]]:
        doublings = _power(x - genes[0]) * sign
        g = _power(doublings)
        return g, [g * doublings * -(_LN2**2)]

    return share


SHAPES: dict[str, tuple[Callable[[Sequence[Value], Operand], Share], int]] = {
    "exponential": (_exponential, 1),
    "hill": (_hill, 2),
    "hill5": (_asymmetric, 3),
    "bell": (_bell, 4),
}
"""Each shape, with its number of genes."""
