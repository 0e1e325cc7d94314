"""One model of the noise, for tests, the choice of models and intervals.

Each curve has its own variance s². The mean of r readings at a dose has the variance

    s² * (h(proportional) / r + h(shared_proportional) * shared + dilution * steepness²)

where h(p) = 1 - p + p * signal². Fits stay plain least squares, and this says
how far they can be trusted. `survey.py` learns the shares from the whole screen.
"""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.curves.points import Means, Runs
from skerry.models.curves.scale import Scale


@dataclass(frozen=True)
class Noise:
    """The defaults are independent noise of one size, and nothing known from other curves."""

    scale: Scale = field(default_factory=Scale)
    proportional: float = 0.0
    """The share of a full signal's variance that falls with the signal. It is negative where the
    responses are inhibition, so that the signal is what is left of them."""
    shared: float = 0.0
    """The variance that a dose's replicates have in common, over that of one reading."""
    shared_proportional: float = 0.0
    dilution: float = 0.0
    """The same, for an error in the dose. Steepness is in full responses per doubling."""
    sd_share: float = 1.0
    """How much of a reading's variance follows its own sd, and not the mean of its curve's."""
    sd_weight: float = 1.0
    """The same share, in the weights of the fits. It stays at 1 until the residuals refute that."""
    replicate_dof: float = math.inf
    """The most degrees of freedom that replicates can give to the variance between doses."""
    typical: float = 0.0
    typical_dof: float = 0.0
    """The screen's usual s², in full responses, and the degrees of freedom that it is worth."""
    untreated: float = 0.0
    """The sd of the untreated level about inert curves, beyond their noise, in full responses."""
    normalising: float = 0.0
    """The error that the means of the controls give to a curve's half-way response."""

    def pooled(self, means: Means, variance: Floats, dof: Floats) -> tuple[Floats, Floats]:
        """Moderate each curve's variance, in the units of the data, with the screen's usual one."""
        usual = self.typical_dof * self.typical * self.scale.units(means) ** 2
        freedom = dof + self.typical_dof
        return (np.where(dof > 0, dof * variance, 0) + usual) / freedom, freedom


@dataclass(frozen=True)
class Scatter:
    """Sums of squares about a fit. Each is s² times a chi-square, in units of the span."""

    variance: Floats  # of each dose's mean, over s²; infinite for a dose that does not count
    diluted: Floats  # the part of that which comes from errors in the dose
    between: Floats  # the lack of fit to those means
    between_dof: Ints
    replicates: Floats  # what they say of s²: a sum of squares, and its degrees of freedom
    replicates_dof: Floats
    log_determinant: Floats  # of the covariance of all the residuals, for their likelihood


class CurveResiduals:
    """Some curves' readings, about fits that are taken as linear in their parameters."""

    def __init__(
        self, means: Means, curves: Ints, fitted: Floats, jacobian: Floats, free: Bools
    ) -> None:
        """`fitted` and each row of `jacobian` have an entry for each of the curves' doses.

        Parameters are in the kernels' order. `free` marks those that no bound holds.
        """
        self.means, self.curves, self.jacobian = means, curves, jacobian
        self.doses, self.at = means.doses.part(curves)
        self._replicates, self._points = means.points.replicates.part(self.at)
        self._readings = Runs(means.points.curves.count[curves])
        self._fitted, self._free = fitted, free
        self._trust = means.trust[self._points]
        self._residual = means.reading_y[self._points] - self._replicates.spread(fitted)
        self._within_dof = (means.n - means.distinct)[curves]
        self._offset = np.zeros(1)
        if means.points.repeat is not None:
            self._remove_repeat_offsets(means.points.repeat[self._points])

    @classmethod
    def about_mean(cls, means: Means, curves: Ints) -> Self:
        size = means.doses.count[curves].sum()
        return cls(
            means, curves, np.zeros(size), np.ones((1, size)), np.ones((1, len(curves)), bool)
        )

    def scatter(self, noise: Noise) -> Scatter:
        """Weigh the residuals by the noise, after the step that the parameters would then take."""
        doses, replicates = self.doses, self._replicates
        h = self._heights(noise.proportional, noise.scale)
        spread = replicates.spread(h)
        if (given := self.means.points.given) is not None:
            level = self._readings.spread(doses.sum(h) / doses.count)
            spread = (1 - noise.sd_share) * spread + noise.sd_share * level * given[self._points]
        precision = self._trust / spread
        total = replicates.sum(precision)
        mean = replicates.sum(precision * self._residual) / np.maximum(total, 1e-300)
        variance = 1 / total + noise.shared * self._heights(noise.shared_proportional, noise.scale)
        diluted = np.zeros(len(variance))
        if noise.dilution and len(self.jacobian) > 2:
            size = (self.means.span / noise.scale.units(self.means))[self.curves]
            diluted = noise.dilution * (self.jacobian[2] * doses.spread(size)) ** 2
            variance += diluted
        between, rank, log_determinant = self._unexplained(mean, 1 / variance)
        log_determinant += doses.sum(np.log(np.where(total > 0, variance * total, 1)))
        log_determinant += self._readings.sum(np.log(spread) * (self._trust > 0))
        apart = self._residual - replicates.spread(mean) - self._offset
        within = self._readings.sum(precision * apart**2)
        dof = 1 / (1 / self._within_dof + 1 / noise.replicate_dof)
        within *= dof / np.maximum(self._within_dof, 1)
        between_dof = self.means.distinct[self.curves] - rank
        return Scatter(variance, diluted, between, between_dof, within, dof, log_determinant)

    def moderated(self, noise: Noise, scatter: Scatter, free: Ints | int) -> tuple[Floats, Floats]:
        """Return s², from the lack of fit, the replicates and the screen, and its freedom."""
        means, curves = self.means, self.curves
        typical = noise.typical * (noise.scale.units(means) / means.span)[curves] ** 2
        squares = scatter.between + scatter.replicates + noise.typical_dof * typical
        dof = np.maximum(means.distinct[curves] - free, 0) + scatter.replicates_dof
        dof += noise.typical_dof
        return squares / dof, dof

    def between_repeats(self, influence: Floats) -> Floats:
        """Return an estimate's variance, from how far each repeat alone would move it.

        `influence` is the estimate's derivative by each dose's mean.
        """
        assert self.means.points.repeat is not None
        weight = self.means.reading_w[self._points]
        weight = weight / self._replicates.spread(np.maximum(self.means.w[self.at], 1e-300))
        pull = self._replicates.spread(influence) * weight * self._residual
        count = self.means.repeats[self.curves]
        each = np.bincount(self._repeat, pull)
        mean = np.bincount(self._owner, each) / count
        used = np.bincount(self._repeat, weight) > 0
        squares = np.bincount(self._owner, used * (each - mean[self._owner]) ** 2)
        variance: Floats = squares * count / (count - 1)
        return variance

    def _heights(self, share: float, scale: Scale) -> Floats:
        """Return h, a variance at each dose over that at a full signal."""
        if not share:
            return np.ones(len(self.at))
        means, curves, spread = self.means, self.curves, self.doses.spread
        response = spread(means.centre[curves]) + spread(means.span[curves]) * self._fitted
        if share > 0:
            signal = response / spread(scale.units(means)[curves])
        else:
            signal = 1 - response / scale.inhibited
        heights: Floats = 1 + abs(share) * (signal**2 - 1)
        return heights

    def _unexplained(self, residual: Floats, weight: Floats) -> tuple[Floats, Ints, Floats]:
        """Return the weighted sum of squares that the free parameters leave, by Gram-Schmidt.

        Also return how many of them the doses tell apart, and the log determinant of J'WJ.
        """
        doses, root = self.doses, np.sqrt(weight)
        columns = [*(self.jacobian * root), residual * root]
        rank, log_determinant = np.zeros(len(self.curves), np.int64), np.zeros(len(self.curves))
        for index, free in enumerate(self._free):
            if not free.any():
                continue
            square = doses.sum(columns[index] ** 2)
            counts = free & (square > 1e-14)
            rank += counts
            log_determinant += np.log(np.where(counts, square, 1))
            inverse = np.where(counts, 1 / square, 0)
            for later in columns[index + 1 :]:
                later -= columns[index] * doses.spread(doses.sum(later * columns[index]) * inverse)
        return doses.sum(columns[-1] ** 2), rank, log_determinant

    def _remove_repeat_offsets(self, repeat: Ints) -> None:
        """A repeat that is high at every dose is no noise in the differences between doses."""
        replicates, trust = self._replicates, self._trust
        owner = self._readings.spread(np.arange(len(self.curves)))
        keys, self._repeat = np.unique(owner << 32 | repeat, return_inverse=True)
        self._owner = keys >> 32
        mean = replicates.sum(trust * self._residual) / np.maximum(replicates.sum(trust), 1e-300)
        apart = np.bincount(self._repeat, trust * (self._residual - replicates.spread(mean)))
        offsets = self.means.repeats[self.curves] - 1
        removed = self._within_dof > offsets
        offset = apart / np.maximum(np.bincount(self._repeat, trust), 1e-300) * removed[self._owner]
        self._offset = offset[self._repeat]
        self._within_dof = self._within_dof - offsets * removed
