"""How noisy a fit's data are, for whatever simulates more of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skerry.analysis.covariance import Covariance, covariance, noise_kind
from skerry.analysis.information import Information
from skerry.analysis.subject import Subject
from skerry.models.core.arrays import Floats
from skerry.models.core.errors import InputError
from skerry.models.objectives.calibration import Pause


@dataclass(frozen=True, eq=False)
class NoiseLevel:
    """Variances are in units of each measurement's sd."""

    scatter: Floats  # each measurement's variance
    scale: float  # that of the residuals as a whole
    dof: float  # of their estimate; very many if the noise is stated

    @classmethod
    def of(cls, found: Covariance) -> Self:
        return cls(found.scatter * found.shortfall, found.scale, float(np.median(found.dof)))

    @classmethod
    def at(cls, subject: Subject, pause: Pause) -> Self:
        """Pool the residuals of a fit that is too large for intervals, or has no derivatives."""
        information = Information.of(subject, pause) if subject.objective.layout.stored else None
        if information and (found := covariance(subject, information, pause)):
            return cls.of(found)
        size, spare = len(subject.sd), int(subject.observed.sum()) - subject.estimated
        pooled = float(subject.residuals @ subject.residuals) / spare if spare > 0 else 0.0
        if noise_kind(subject) in ("stated", "likelihood"):
            scale = 1.0 if subject.likelihood else max(1.0, pooled)
            return cls(np.full(size, scale), scale, 1e12)
        if spare <= 0:
            raise InputError(
                "No measurement is left over to estimate the noise from. Give sd or more data."
            )
        scale = max(pooled, subject.resolution**2)
        return cls(np.full(size, scale), scale, spare)
