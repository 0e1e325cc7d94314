"""The priors' part of the Jacobian, which is diagonal."""

from dataclasses import dataclass

import numpy as np

from skerry.models.core.arrays import Floats
from skerry.models.core.least_squares import Accuracy
from skerry.models.likelihood.priors import Priors


@dataclass(frozen=True, eq=False)
class _Diagonal:
    slopes: Floats
    work: float = 0.0
    product_work: float = 0.0

    @property
    def matrix(self) -> Floats:
        return np.diag(self.slopes)

    def normal(self) -> tuple[Floats, float]:
        return np.diag(self.slopes**2), 0.0

    def times(self, direction: Floats) -> Floats:
        return self.slopes * direction

    def transposed_times(self, weights: Floats) -> Floats:
        return self.slopes * weights


class PriorRows:
    planned_bytes = 0

    def __init__(self, priors: Priors, first: int) -> None:
        self._priors, self.parameters = priors, priors.parameters
        self.rows = slice(first, first + len(self.parameters))

    def at(self, x: Floats, accuracy: Accuracy) -> _Diagonal:
        return _Diagonal(self._priors.rows(x, accuracy.reweighted)[1])
