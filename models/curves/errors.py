"""The standard errors of estimates, from the noise model or from how repeats differ.

A fit weighs its readings equally, or by their sds, whatever the noise. So each estimate's variance
is that of the noise model, carried through the fit: a sandwich estimate.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.curves.noise import CurveResiduals, Noise

SIDES = np.array([[-1.0], [1.0]])

Gradient: TypeAlias = Mapping[int, Floats | float]
"""An estimate's derivative by each parameter that it depends on."""


def critical_t(dof: Floats | Ints, tail: Floats | float) -> Floats:
    """Return the value that Student's t exceeds with this chance; infinite with no freedom."""
    from scipy.special import stdtrit

    pairs, back = np.unique(dof + 1j * tail, return_inverse=True)
    return np.where(dof > 0, -stdtrit(pairs.real, pairs.imag)[back], np.inf)


def two_sided_p(t: Floats, dof: Floats) -> Floats:
    from scipy.special import stdtr

    return np.where(dof > 0, 2 * stdtr(dof, -np.abs(t)), np.nan)


@dataclass(frozen=True)
class Error:
    """Of one estimate in each of several fits. Its variance is `curvature` times `noise`."""

    curvature: Floats  # the square of the distance at which the cost has risen by 1
    noise: Floats  # in units of the cost
    dof: Floats
    diluted: Floats  # the share of the noise that comes from errors in the dose

    @property
    def stretch(self) -> Floats:
        """How far errors in the dose widen a profile's interval.

        They move a curve sideways, and cannot excuse a misfit to its plateaus. So a profile is
        followed as far as the other noise allows, and is then stretched.
        """
        return np.asarray(1 / np.sqrt(1 - np.clip(np.nan_to_num(self.diluted), 0, 0.999)))

    def allowance(self) -> Floats:
        """Return the rise in cost at the ends of the 95% interval, before it is stretched."""
        return np.asarray(self.noise * (critical_t(self.dof, 0.025) / self.stretch) ** 2)

    def reach(self, tail: float = 0.025, more: Floats | float = 0.0) -> Floats:
        """Return rows of the distances to the low and high ends. `more` is a further variance."""
        variance = np.where(self.curvature >= 0, self.curvature * self.noise, np.inf) + more
        return np.where(variance == 0, 0.0, SIDES * np.sqrt(variance) * critical_t(self.dof, tail))


Errors: TypeAlias = Callable[[Gradient], Error]


class SeparateErrors:
    """Of curves fitted one by one. `covariance` is the inverse of J'WJ, with the fits' weights."""

    def __init__(self, fit: CurveResiduals, covariance: Floats, free: int, noise: Noise) -> None:
        self._fit, self._covariance = fit, covariance
        scatter = fit.scatter(noise)
        variance, self._dof = fit.moderated(noise, scatter, free)
        self._variance = np.where(self._dof > 0, np.maximum(variance, 1e-22), 1)
        self._weight = fit.means.w[fit.at]
        self._noise = np.where(self._weight > 0, self._weight * scatter.variance, 0.0)
        self._diluted = self._weight * scatter.diluted
        self._repeats = fit.means.repeats[fit.curves]

    def __call__(self, gradient: Gradient) -> Error:
        fit, doses, dof = self._fit, self._fit.doses, self._dof
        step = sum(self._covariance[:, i] * value for i, value in gradient.items())
        curvature = sum(np.asarray(step)[i] * value for i, value in gradient.items())
        pairs = zip(fit.jacobian, np.asarray(step), strict=True)
        moved = np.asarray(sum(column * doses.spread(each) for column, each in pairs))
        leverage = self._weight * moved**2
        total = doses.sum(leverage)
        noise = doses.sum(leverage * self._noise) / total
        diluted = doses.sum(leverage * self._diluted) / total / noise
        noise = self._variance * np.where(np.isfinite(noise), noise, doses.max(self._noise))
        if (repeated := self._repeats > 1).any():
            spread = fit.between_repeats(self._weight * moved) / total
            repeated &= spread > 0
            noise, dof = np.where(repeated, [spread, self._repeats - 1], [noise, dof])
        return Error(np.asarray(curvature), noise, dof, diluted)
