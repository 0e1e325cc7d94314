"""Base-2 logarithms and powers as inline polynomials, which vectorise where libm's do not."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from skerry.models.core.arrays import Floats
from skerry.models.kernel.emit import Value

LOG_OF_ZERO = -1e30
"""Finite, so that zero to the power zero is one, and to any other power zero or infinite."""

_MANTISSA = 52
_SMALLEST = float(np.finfo(np.float64).tiny)
_ONE, _ROOT_HALF = (int(np.float64(x).view(np.int64)) for x in (1.0, np.sqrt(0.5)))
_INTEGERS = 2.0**_MANTISSA  # from here up, a double's lowest bits count whole numbers


def log2(x: Value) -> Value:
    """Return log2(x) to about 1e-13, and LOG_OF_ZERO where x is not positive."""
    code = x.code
    # x = m 2^e with m between sqrt(1/2) and sqrt(2); log m = 2 artanh((m - 1) / (m + 1)).
    shifted = x.bits() + (_ONE - _ROOT_HALF)
    m = ((shifted & (2**_MANTISSA - 1)) + _ROOT_HALF).bits()
    biased = (shifted >> _MANTISSA) | int(np.float64(_INTEGERS).view(np.int64))
    exponent = biased.bits() - (_INTEGERS + 1023)
    s = (m - 1.0) / (m + 1.0)
    series = _fit(lambda z: 2 * np.arctanh(z**0.5) / (z**0.5 * np.log(2)), 0, 0.02944, 5)
    logarithm = code.fma(s, _polynomial(s * s, series), exponent)
    return code.select(x > _SMALLEST, logarithm, LOG_OF_ZERO)


def exp2(x: Value) -> Value:
    """Return 2^x, for finite x, to about 3e-12 relative; zero or infinite beyond the doubles."""
    whole = x.code.intrinsic("floor", x)
    # 1 + f + f (f - 1) q(f) is right at both ends, so the pieces join.
    q = _fit(lambda f: (2**f - 1 - f) / (f * (f - 1)), 0, 1, 6)
    series = (Polynomial([1, 1]) + Polynomial([0, -1, 1]) * Polynomial(q)).coef
    return x.code.scale(_polynomial(x - whole, [float(c) for c in series]), whole)


def _fit(function: Callable[[Floats], Floats], low: float, high: float, degree: int) -> list[float]:
    """Return the coefficients of a near-minimax polynomial, lowest power first."""
    series = Chebyshev.interpolate(function, degree, (low, high)).convert(kind=Polynomial)
    # Rounding keeps the last bits of this machine's libm out of the kernel.
    return [float(f"{coefficient:.13g}") for coefficient in series.coef]


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.code.fma(x, coefficients[-1], coefficients[-2])
    for coefficient in reversed(coefficients[:-2]):
        total = x.code.fma(x, total, coefficient)
    return total
