"""The covariance of the parameters, under what is known of the noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, stdtrit

from skerry.analysis.information import Information
from skerry.analysis.scatter import ResidualScatter
from skerry.analysis.subject import Subject
from skerry.models.core.arrays import Floats
from skerry.models.objectives.calibration import Pause
from skerry.runs.findings import LEVEL, POOR, Noise

_KNOWN = 1e12  # the degrees of freedom of a variance that is not estimated


@dataclass(frozen=True, eq=False)
class Covariance:
    """It is root M root^T, where M is the covariance of the residuals' components along J root."""

    subject: Subject
    information: Information
    noise: Noise
    spare: int  # measurements beyond the rank
    scale: float  # the residuals' variance, as a whole
    scatter: Floats  # each residual's variance
    middle: Floats | None  # M, unless it is `scale` times the identity
    dof: Floats  # of each parameter's variance

    def whitened(self, components: Floats) -> Floats:
        """Multiply rows by M."""
        return components * self.scale if self.middle is None else components @ self.middle

    def variances_of(self, components: Floats) -> Floats:
        """Return the variance of quantities whose derivatives times `root` are these rows."""
        return np.asarray(np.maximum(np.sum(self.whitened(components) * components, axis=1), 0))

    @cached_property
    def se(self) -> Floats:
        return np.sqrt(self.variances_of(self.information.root))

    def quantile(self, dof: Floats) -> Floats:
        """Return the half-width of an interval, in standard errors."""
        return np.asarray(stdtrit(dof, (1 + LEVEL) / 2) * np.sqrt(self.shortfall))

    @property
    def shortfall(self) -> float:
        """The factor by which a variance that was fitted by maximum likelihood is too small."""
        count = max(int(self.subject.observed.sum()), 1)
        return count / max(self.spare, 1) if self.subject.noise_is_fitted else 1.0

    @cached_property
    def reach(self) -> Floats:
        return self.quantile(self.dof) * self.se

    @cached_property
    def rises(self) -> Floats:
        """For each parameter, the rise in its profile that ends its interval."""
        information, squares = self.information, self.quantile(self.dof) ** 2
        if self.subject.noise_is_fitted:  # exact for a linear model with one unknown variance
            count = int(self.subject.observed.sum())
            return np.asarray(count * np.log1p(squares / count) / 2)
        if self.noise == "likelihood":
            return squares / 2
        with np.errstate(all="ignore"):
            own = self.reach**2 / information.variances
        pooled = self.scale * self.quantile(np.full(1, self.dof.max())) ** 2
        return np.where(information.redundant, pooled, own)

    @property
    def least_rise(self) -> float:
        """No refit can resolve a rise that is within the simulation's error."""
        return (20 * self.subject.resolution) ** 2

    @cached_property
    def rise(self) -> float:
        """The rise in the cost within which the data cannot tell a fit from the best."""
        return max(float(np.median(self.rises)), self.least_rise)


def noise_kind(subject: Subject) -> Noise:
    if subject.likelihood:
        return "likelihood"
    if subject.data.sd_given:
        return "stated"
    return "residuals" if subject.objective.scales_curves else "constant"


def covariance(subject: Subject, information: Information, pause: Pause) -> Covariance | None:
    """Return None if the noise is unknown, and no measurement is left to estimate it from."""
    noise, squares = noise_kind(subject), subject.residuals**2
    spare, chi2 = int(subject.observed.sum()) - information.rank, float(squares.sum())
    if noise == "stated" and spare > 0 and chdtrc(spare, chi2) < POOR:
        noise = "inflated"
    is_known = noise in ("stated", "likelihood")
    if spare <= 0 and not is_known:
        return None
    # A perfect fit has residuals of no size, but its parameters still carry the numerical error.
    least = subject.resolution**2
    scale = max(1.0 if is_known else chi2 / spare, least)
    dof = np.full(
        len(subject.x), _KNOWN if is_known and not subject.noise_is_fitted else max(spare, 1)
    )
    if noise != "residuals" or scale == least:
        scatter = np.full(len(squares), scale)
        return Covariance(subject, information, noise, spare, scale, scatter, None, dof)
    model = ResidualScatter(subject, information, pause)
    return Covariance(subject, information, noise, spare, scale, model.variances, *model.spread())
