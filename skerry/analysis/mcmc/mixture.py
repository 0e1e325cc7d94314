"""A mixture of Student's t distributions, which stands in for the posterior in proposals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from skerry.models.core.arrays import Floats

_DOF = 8.0  # tails that are heavier than the posterior's keep a chain from sticking in them
_EVEN = 0.05  # of the proposals, that are shared equally, so that no optimum is forgotten
_ROUNDS = 4  # of expectation maximisation
_MEMORY = 0.5  # the share of the earlier evidence that a refit keeps


@dataclass(frozen=True, eq=False)
class Mixture:
    """Every array has a first axis of components."""

    weights: Floats
    means: Floats
    covariances: Floats  # those of normal distributions with the same centres and widths
    evidence: Floats  # the effective number of points that each was fitted to

    @classmethod
    def of(cls, weights: Floats, means: Floats, covariances: Floats) -> Self:
        return cls(weights / weights.sum(), means, covariances, np.zeros(len(weights)))

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def roots(self) -> Floats:
        return np.asarray(np.linalg.cholesky(self.covariances), np.float64)

    @cached_property
    def whiteners(self) -> Floats:
        return np.asarray(np.linalg.inv(self.roots), np.float64)

    @cached_property
    def log_volumes(self) -> Floats:
        return np.asarray(np.log(self.roots.diagonal(axis1=1, axis2=2)).sum(axis=1))

    def distances(self, points: Floats) -> Floats:
        """Return (components, points): squared Mahalanobis distances."""
        pairs = zip(self.means, self.whiteners, strict=True)
        return np.array([np.square((points - mean) @ own.T).sum(axis=1) for mean, own in pairs])

    def log_terms(self, points: Floats) -> Floats:
        """Return (components, points): each one's part of the density, up to one constant."""
        tails = (_DOF + self.means.shape[1]) / 2 * np.log1p(self.distances(points) / _DOF)
        return np.asarray((np.log(self._shares) - self.log_volumes)[:, None] - tails)

    def log_density(self, points: Floats) -> Floats:
        return np.asarray(np.logaddexp.reduce(self.log_terms(points), axis=0))

    def log_responsibilities(self, points: Floats, temperature: float = 1.0) -> Floats:
        terms = self.log_terms(points) / temperature
        return np.asarray(terms - np.logaddexp.reduce(terms, axis=0))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        chosen = rng.choice(len(self), count, p=self._shares)
        points = rng.standard_normal((count, self.means.shape[1]))
        points *= np.sqrt(_DOF / rng.chisquare(_DOF, (count, 1)))
        for k in np.unique(chosen):
            points[chosen == k] = self.means[k] + points[chosen == k] @ self.roots[k].T
        return points

    def joined(self, mean: Floats, covariance: Floats, weight: float) -> "Mixture":
        return Mixture(
            np.append(self.weights * (1 - weight), weight),
            np.vstack([self.means, mean]),
            np.concatenate([self.covariances, covariance[None]]),
            np.append(self.evidence, 0.0),
        )

    def refitted(self, points: Floats, counts: Floats) -> "Mixture":
        """Fit points, each of which counts for so many independent draws of the posterior.

        Each component begins with what it was, as if from two points for each dimension. So a few
        points never spoil what the derivatives gave.
        """
        kept = _MEMORY * self.evidence
        firmness, found = kept + 2 * (self.means.shape[1] + 1), self
        for _ in range(_ROUNDS):
            shares = np.exp(found.log_responsibilities(points)) * counts
            sizes = shares.sum(axis=1)
            totals = firmness + sizes
            means = (firmness[:, None] * self.means + shares @ points) / totals[:, None]
            covariances = np.empty_like(self.covariances)
            for k, mean in enumerate(means):
                apart = points - mean
                scatter = (apart.T * shares[k]) @ apart
                covariances[k] = (firmness[k] * self.covariances[k] + scatter) / totals[k]
            weights = sizes + (kept.sum() + len(self)) * self.weights
            found = Mixture(weights / weights.sum(), means, covariances, kept + sizes)
        return found

    @cached_property
    def _shares(self) -> Floats:
        return (1 - _EVEN) * self.weights + _EVEN / len(self)
