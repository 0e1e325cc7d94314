"""Base-2 logarithms and powers as inline polynomials, which vectorise where libm's do not."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from skerry.models.arrays import Floats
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
    """Return 2^x to about 2e-12 relative; zero below 2^-1022 and infinite above 2^1023."""
    code = x.code
    x = code.at_most(code.at_least(x, -1023.0), 1024.0)
    rounded = x + (_INTEGERS + 1023)
    fraction = x - (rounded - (_INTEGERS + 1023))
    series = _fit(lambda f: np.expm1(f * np.log(2)) / f, -0.5, 0.5, 7)
    return _polynomial(fraction, [1.0, *series]) * (rounded.bits() << _MANTISSA).bits()


def _fit(function: Callable[[Floats], Floats], low: float, high: float, degree: int) -> list[float]:
    """Return the coefficients of a near-minimax polynomial, lowest power first."""
    series = Chebyshev.interpolate(function, degree, (low, high)).convert(kind=Polynomial)
    # Rounding keeps the last bits of this machine's libm out of the kernel.
    return [float(f"{coefficient:.13g}") for coefficient in series.coef]


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Evaluate by Horner's rule in x^2: two chains of half the depth."""
    code, square = x.code, x * x
    pairs: list[Value | float] = [
        code.fma(x, coefficients[i + 1], coefficients[i])
        for i in range(0, len(coefficients) - 1, 2)
    ]
    if len(coefficients) % 2:
        pairs.append(coefficients[-1])
    total = code.fma(square, pairs[-1], pairs[-2])
    for pair in reversed(pairs[:-2]):
        total = code.fma(square, total, pair)
    return total
