"""Each measurement's negative log-likelihood, and its rows in a Gauss-Newton model.

z is (simulated - measured) / sd. A measurement has a row for its simulated value and one for the
logarithm of its sd. Each row is a gradient and a positive curvature, the Fisher information.
"""

import math

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints

_KINK = 0.01  # sd; within this, a reweighted Laplace term is taken as a parabola
_CERTAIN = 1e3  # sd; this far on the right side of a limit, its term is 0
_OUTLIER = 3.0  # sd; beyond this, the Fisher information of the sd is far below the curvature


class NoiseDensity:
    """Normal or Laplace, and perhaps censored."""

    def __init__(self, laplace: Bools, censored: Ints) -> None:
        self._laplace = laplace if laplace.any() else None
        self._censored = np.flatnonzero(censored)
        self._side, self._heavy = censored[self._censored], laplace[self._censored]
        self._constant = np.where(laplace, math.log(2), math.log(2 * math.pi) / 2)

    def costs(self, z: Floats, log_sd: Floats) -> Floats:
        """Return the terms, in the last axis."""
        fit = 0.5 * z * z
        if self._laplace is not None:
            fit = np.where(self._laplace, np.abs(z), fit)
        terms: Floats = fit + (log_sd + self._constant)
        if len(self._censored):
            terms[..., self._censored] = -self._log_probability(self._inside(z))
            terms[~np.isfinite(log_sd)] = np.nan
        return terms

    def rows(self, z: Floats, reweighted: bool) -> tuple[Floats, Floats]:
        """Return gradients and curvatures: by z in the first row, and by log sd in the second."""
        gradient, curvature = np.array([z, 1 - z * z]), np.ones((2, len(z)))
        curvature[1] = 2 * np.maximum(1.0, np.square(z / _OUTLIER)) if reweighted else 2.0
        if (laplace := self._laplace) is not None:
            size = np.abs(z[laplace])
            gradient[:, laplace], curvature[1, laplace] = (np.sign(z[laplace]), 1 - size), 1.0
            if reweighted:
                gradient[0, laplace] = np.clip(z[laplace] / _KINK, -1, 1)
                curvature[:, laplace] = 1 / np.maximum(size, _KINK), np.maximum(1, size / _OUTLIER)
        if len(self._censored):
            u = np.minimum(self._inside(z), _CERTAIN)  # the log of an empty state is infinite
            hazard = self._hazard(u)
            # Far outside, hazard + u is lost to rounding, and the curvature tends to 1.
            normal = np.where(u < -1e3, 1.0, hazard * (hazard + u))
            bend = np.where(self._heavy, hazard / np.maximum(1.0, -u), normal) + 1e-200
            gradient[:, self._censored] = -self._side * hazard, hazard * u
            curvature[:, self._censored] = bend, bend * (u * u + 1e-6)
        return gradient, curvature

    def _inside(self, z: Floats) -> Floats:
        """Say by how many sd the simulation is on the right side of each limit."""
        return np.asarray(self._side * z[..., self._censored])

    def _hazard(self, u: Floats) -> Floats:
        """Return the density over the probability, in forms that do not cancel far outside."""
        from scipy.special import erfcx

        tail = np.exp(-np.maximum(u, 0.0))
        normal = math.sqrt(2 / math.pi) / erfcx(-u / math.sqrt(2))
        return np.asarray(np.where(self._heavy, tail / (2 - tail), normal))

    def _log_probability(self, u: Floats) -> Floats:
        from scipy.special import log_ndtr  # slow to load, and seldom needed

        laplace = np.where(u < 0, u - math.log(2), np.log1p(-0.5 * np.exp(-np.abs(u))))
        return np.where(self._heavy, laplace, log_ndtr(u))
