"""Fits a model of the noise to the residuals of a problem that states no sd.

Each curve has its own level of noise. Within the curves of an observable, the variance follows the
fitted value in whichever of a few ways explains the residuals best. Letting each residual speak for
its own variance, as the usual sandwich does, covers only 92% where noise is proportional, because
the points that weigh most are then also the noisiest.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skerry.analysis.information import Information, chunks
from skerry.analysis.subject import Subject
from skerry.models.core.arrays import Floats
from skerry.models.objectives.calibration import Pause
from skerry.models.study.unstated_noise import is_reweighted

_FLOORS = (1.0, 0.3, 0.1, 0.03, 0.01)  # of proportional noise, as shares of the curve's size
_OWN_SHAPE = 4.0  # the gain in deviance for which an observable may differ from the others
_PROBES = 128
_MANY = 100  # measurements


@dataclass(frozen=True, eq=False)
class ResidualScatter:
    """Variances are those of the residuals, and so in units of each curve's stand-in for an sd."""

    subject: Subject
    information: Information
    pause: Pause

    @cached_property
    def variances(self) -> Floats:
        squares, observable = self.subject.residuals**2, self.subject.data.observable
        level = self._levelled(np.ones(len(squares)), self._spare)
        candidates, deviances = [], []
        for shape in self._shapes():
            expected = self._expected(level * shape)
            candidates.append(self._levelled(level * shape, expected))
            expected *= candidates[-1] / (level * shape)
            deviances.append(
                np.bincount(observable, self._spare * (np.log(expected) + squares / expected))
            )
        table = np.array(deviances)
        table[table.sum(axis=1).argmin()] -= _OWN_SHAPE
        chosen = np.array(candidates)[table.argmin(axis=0)[observable], np.arange(len(squares))]
        return self._levelled(chosen, self._expected(chosen))

    def spread(self) -> tuple[Floats, Floats]:
        """Return `Covariance.middle`, and Satterthwaite's degrees of freedom for each parameter.

        Those are few for a parameter that rests on one short curve.
        """
        information, curve = self.information, self.subject.curve
        root, middle = information.root, np.zeros((information.rank, information.rank))
        shares = np.zeros((curve[-1] + 1, len(root)))  # of each parameter's variance, by curve
        for rows, block in chunks(information.jacobian, self.pause):
            weighted = block @ root * np.sqrt(self.variances[rows, None])
            middle += weighted.T @ weighted
            owners, firsts = np.unique(curve[rows], return_index=True)
            shares[owners] += np.add.reduceat(np.square(weighted @ root.T), firsts)
        if is_reweighted(self.subject.data):
            middle += self._of_fitted_weights()
        shares /= np.maximum(shares.sum(axis=0), 1e-300)
        doubt = (1 / (np.bincount(curve, self._spare) + 1)) @ shares**2
        return middle, np.maximum(1 / np.maximum(doubt, 1 / self._spare.sum()), 1.0)

    def _of_fitted_weights(self) -> Floats:
        """Return what `middle` lacks because each observable's weight came from its residuals.

        This follows the correction of Kenward and Roger. It vanishes for a parameter that rests on
        one observable, and is negligible for an observable with many measurements.
        """
        information, observable = self.information, self.subject.data.observable
        added, counts = np.zeros((information.rank,) * 2), np.bincount(observable)
        for index in np.flatnonzero((counts > 0) & (counts < min(_MANY, counts.sum()))):
            self.pause()
            rows = observable == index
            own = information.jacobian[rows] @ information.root
            weighted = own * np.sqrt(self.variances[rows, None])
            shared = weighted.T @ (weighted - own @ own.T @ weighted)
            added += 4 / (self._spare[rows].sum() + 2) * shared
        return added

    @cached_property
    def _spare(self) -> Floats:
        """Each measurement's degree of freedom: 1 less its leverage."""
        blocks = chunks(self.information.jacobian, self.pause)
        leverage = [np.square(block @ self.information.root).sum(axis=1) for _, block in blocks]
        return np.asarray(np.maximum(1 - np.concatenate(leverage), 1e-6))

    @cached_property
    def _signs(self) -> Floats:
        signs = np.random.default_rng(0).integers(2, size=(len(self._spare), _PROBES))
        return np.asarray(2.0 * signs - 1)

    def _shapes(self) -> list[Floats]:
        """List constant, counting and proportional noise, each of mean 1 in every curve."""
        subject, curve = self.subject, self.subject.curve

        def relative(values: Floats) -> Floats:
            means = (np.bincount(curve, values) / np.bincount(curve))[curve]
            return np.divide(values, means, out=np.ones(len(values)), where=means > 0)

        size = relative(np.abs(subject.predicted))
        # On a log scale, proportional noise is flat, and constant noise is largest at small values.
        size = np.where(subject.log_base > 0, relative(1 / (size + 1e-6)), size)
        shapes = [np.ones(len(size)), size + 0.03, *(size**2 + floor**2 for floor in _FLOORS)]
        return [relative(shape) for shape in shapes]

    def _expected(self, variances: Floats) -> Floats:
        """Return the mean squared residuals that such noise leaves after a fit.

        A residual keeps a part of its own noise, and takes in some of the others'. That second
        part is averaged over fixed random signs, which costs far less than the hat matrix.
        """
        self.pause()
        matrix, root = self.information.jacobian, self.information.root
        noise = np.sqrt(variances)[:, None] * self._signs
        fit = root @ (root.T @ (matrix.T @ noise.astype(matrix.dtype, copy=False)))
        leak = matrix @ fit.astype(matrix.dtype) - (1 - self._spare)[:, None] * noise
        return np.asarray(self._spare**2 * variances + np.mean(leak**2, axis=1))

    def _levelled(self, variances: Floats, expected: Floats) -> Floats:
        """Rescale each curve's variances, so that they predict the residuals that it has.

        A curve borrows one degree of freedom from its observable, and that one from all the data.
        """
        subject, spare, curve = self.subject, self._spare, self.subject.curve
        level = (np.bincount(curve, variances) / np.bincount(curve))[curve]
        evidence = spare * level * subject.residuals**2 / expected
        pooled = np.full(len(curve), max(evidence.sum() / spare.sum(), 1e-300))
        for key in (subject.data.observable, curve):
            pooled = (np.bincount(key, evidence)[key] + pooled) / (np.bincount(key, spare) + 1)[key]
        return np.asarray(variances / level * pooled)
