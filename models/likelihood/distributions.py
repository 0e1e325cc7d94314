"""The families of distributions that priors come from, each in its standard form.

A variable u with location a and scale b has the standard form z = (u - a) / b. Gamma
distributions also have a shape k, which the other families ignore.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skerry.models.core.arrays import Floats

_POLE = 1e-30  # derivatives at a pole are taken this far from it


@dataclass(frozen=True, eq=False)
class Family:
    """Functions of z and k.

    `cost` is the negative log-density less `constant`. `derivatives` gives its gradient and a
    positive curvature. Where the second derivative is not positive, that is the curvature with
    which a Newton step reaches the mode, as in iteratively reweighted least squares. It stops
    growing within the distance of a kink that is its third argument.
    """

    cost: Callable[[Floats, Floats], Floats]
    derivatives: Callable[[Floats, Floats, float], tuple[Floats, Floats]]
    constant: Callable[[float], float]
    tails: Callable[[float, float], tuple[float, float]]  # the probability below and above z

    def mass(self, low: float, high: float, shape: float) -> float:
        """Return the probability of an interval, from the tail in which it does not cancel."""
        (below, above), (below_high, above_high) = self.tails(low, shape), self.tails(high, shape)
        return below_high - below if below < above else above - above_high


def _symmetric(tail: Callable[[float], float]) -> Callable[[float, float], tuple[float, float]]:
    """Return both tails, given the probability above a positive z."""

    def tails(z: float, _: float) -> tuple[float, float]:
        far = tail(abs(z))
        return (far, 1 - far) if z < 0 else (1 - far, far)

    return tails


def _gamma_cost(z: Floats, k: Floats) -> Floats:
    return np.where(z < 0, np.inf, z - np.where(k == 1, 0.0, (k - 1) * np.log(z)))


def _gamma_derivatives(z: Floats, k: Floats, kink: float) -> tuple[Floats, Floats]:
    z = np.maximum(z, _POLE)
    return 1 - (k - 1) / z, np.maximum(np.abs(k - 1) / z**2, 1 / np.maximum(z, kink))


def _gamma_tails(z: float, k: float) -> tuple[float, float]:
    from scipy.special import gammainc, gammaincc

    return float(gammainc(k, max(z, 0.0))), float(gammaincc(k, max(z, 0.0)))


def _rayleigh_derivatives(z: Floats, *_: object) -> tuple[Floats, Floats]:
    z = np.maximum(z, _POLE)
    return z - 1 / z, 1 + 1 / z**2


def _rayleigh_tails(z: float, _: float) -> tuple[float, float]:
    exponent = -z * z / 2 if z > 0 else 0.0
    return -math.expm1(exponent), math.exp(exponent)


UNIFORM = Family(
    # The margin is for a bound that was rounded on its way to a log scale.
    lambda z, _: np.where(np.abs(z - 0.5) <= 0.5 + 1e-12, 0.0, np.inf),
    lambda z, *_: (np.zeros_like(z), np.full_like(z, 12.0)),  # one over its variance
    lambda _: 0.0,
    lambda z, _: (min(max(z, 0.0), 1.0), min(max(1 - z, 0.0), 1.0)),
)
NORMAL = Family(
    lambda z, _: z * z / 2,
    lambda z, *_: (z, np.ones_like(z)),
    lambda _: math.log(2 * math.pi) / 2,
    _symmetric(lambda z: math.erfc(z / math.sqrt(2)) / 2),
)
LAPLACE = Family(
    lambda z, _: np.abs(z),
    lambda z, _, kink: (np.sign(z), 1 / np.maximum(np.abs(z), kink)),
    lambda _: math.log(2),
    _symmetric(lambda z: math.exp(-z) / 2),
)
CAUCHY = Family(
    lambda z, _: np.log1p(z * z),
    lambda z, *_: (2 * z / (1 + z * z), 2 / (1 + z * z)),
    lambda _: math.log(math.pi),
    _symmetric(lambda z: math.atan2(1, z) / math.pi),
)
GAMMA = Family(_gamma_cost, _gamma_derivatives, math.lgamma, _gamma_tails)
RAYLEIGH = Family(
    lambda z, _: z * z / 2 - np.log(z), _rayleigh_derivatives, lambda _: 0.0, _rayleigh_tails
)
