"""How far parts of the data are from the fit, by the measure that tells them apart."""

from functools import cached_property

import numpy as np

from skerry.analysis.subject import Subject
from skerry.models.core.arrays import Floats, Ints


class Misfit:
    """Where the noise is estimated from the residuals, their rms in sds is near 1 for every
    observable. They are then judged as a share of the size of the observable's data instead.
    """

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        is_stated = subject.data.sd_given or subject.likelihood
        self.is_relative = bool(subject.noise_is_fitted or not is_stated)

    def of(self, rows: Ints) -> float:
        """Return the measure of some measurements. Censored ones have no residual."""
        squares = self._shares if self.is_relative else self._scores
        return float(np.sqrt(squares[rows].sum() / max(1, self._subject.observed[rows].sum())))

    def text(self, rows: Ints) -> str:
        size = self.of(rows)
        number = f"{size:.{2 if size < 10 else 3}g}"
        return f"off by {number}%" if self.is_relative else f"rms {number}"

    def percent_by(self, key: Ints) -> Floats:
        """Return the rms share, in percent, for each value of a key."""
        counts = np.bincount(key, self._subject.observed)
        return np.sqrt(np.bincount(key, self._shares) / np.maximum(counts, 1))

    @cached_property
    def _scores(self) -> Floats:
        return np.where(self._subject.observed, self._subject.residuals, 0.0) ** 2

    @cached_property
    def _shares(self) -> Floats:
        """Squared percentages. On a log scale, a residual is a share of its own value."""
        subject, key = self._subject, self._subject.data.observable
        unit = np.abs(subject.data.value).max() or 1.0  # squares must not overflow
        squares = np.bincount(key, (subject.data.value / unit) ** 2) / np.maximum(
            np.bincount(key), 1
        )
        size = np.where(squares > 0, unit * np.sqrt(squares), 1.0)[key]
        miss = subject.residuals * subject.sd
        share = np.where(subject.log_base > 0, miss * subject.log_base, miss / size)
        return np.where(subject.observed, 100 * share, 0.0) ** 2
