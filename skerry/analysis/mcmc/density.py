"""The posterior of a fit, over the unit cube of its bounds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skerry.analysis.covariance import noise_kind
from skerry.analysis.information import chunks
from skerry.analysis.subject import Subject
from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.box import UNIFORM_PRECISION, Box
from skerry.models.core.least_squares import Accuracy
from skerry.models.study.description import Prior


@dataclass(frozen=True, eq=False)
class Density:
    """*Energy* is its negative logarithm. Pruned parameters stay at zero, and have no coordinate.

    A parameter without a prior is uniform in the cube. Noise that is not stated has a common
    factor with Jeffreys' prior, which is integrated out.
    """

    subject: Subject

    @cached_property
    def free(self) -> Ints:
        return np.flatnonzero(~self.subject.pruned)

    @cached_property
    def box(self) -> Box:
        return self.subject.box.only(self.free)

    @cached_property
    def priors(self) -> dict[str, Prior]:
        likelihood = self.subject.likelihood
        return {each.parameter: each for each in likelihood.priors} if likelihood else {}

    @cached_property
    def knows_noise(self) -> bool:
        return noise_kind(self.subject) in ("stated", "likelihood")

    def unit(self, x: Floats) -> Floats:
        return np.clip(self.box.to_unit(x[..., self.free]), 0.0, 1.0)

    def parameters(self, unit: Floats) -> Floats:
        x = np.zeros((*unit.shape[:-1], len(self.subject.x)))
        x[..., self.free] = self.box.from_unit(unit)
        return x

    def energies(self, unit: Floats) -> Floats:
        """Rows outside the cube, and those that cannot be simulated, have inf."""
        inside, found = np.all((unit >= 0) & (unit <= 1), axis=1), np.full(len(unit), np.inf)
        if inside.any():
            x = self.parameters(unit[inside])
            energies = self._of_cost(self.subject.objective.assess(x).costs)
            with np.errstate(all="ignore"):
                logs = np.log(np.where(self._powers != 0, x[:, self.free], 1.0))
                found[inside] = energies - np.sum(self._powers * logs, axis=1)
        return np.where(np.isfinite(found), found, np.inf)

    def cost_above(self, rise: float) -> float:
        """Return the cost at which the likelihood is below the fit's by this many factors of e."""
        subject = self.subject
        if self.knows_noise:
            return subject.cost + rise * (1 if subject.likelihood else 2)
        floor = subject.resolution**2
        return float((subject.cost + floor) * np.exp(2 * rise / len(subject.sd)) - floor)

    def gradient(self, unit: Floats) -> Floats | None:
        """It only steers proposals, so its error costs speed and never exactness."""
        objective, x = self.subject.objective, self.parameters(unit)
        residuals, total = objective.residuals(x, self._accuracy), np.zeros(len(x))
        if not np.isfinite(residuals.cost):
            return None
        with np.errstate(all="ignore"):
            for number, part in enumerate(objective.layout.parts):
                if (jacobian := objective.jacobian(number, x, self._accuracy)) is None:
                    return None
                total[part.parameters] += jacobian.transposed_times(residuals.values[part.rows])
            own = x[self.free]
            slopes = total[self.free] / self._variance(residuals.cost)
            slopes -= self._powers / np.where(self._powers != 0, own, 1.0)
            found: Floats = slopes * self.box.slope(own)
        return found if np.isfinite(found).all() else None

    def covariance(self, unit: Floats) -> Floats | None:
        """Approximate the density around a point, by the Fisher information and the bounds."""
        objective, x = self.subject.objective, self.parameters(unit)
        matrix, gradient = objective.whole_jacobian(x, lambda: None), self.gradient(unit)
        if matrix is None or gradient is None:
            return None
        scale = self.box.slope(x[self.free]) / np.sqrt(self._variance(self.subject.at(x).cost))
        # Against a bound, the density falls as an exponential does.
        precision = np.diag(np.where((unit <= 0) | (unit >= 1), gradient, 0.0) ** 2)
        with np.errstate(all="ignore"):
            for _, rows in chunks(matrix):
                scaled = np.nan_to_num(rows[:, self.free] * scale, posinf=0.0, neginf=0.0)
                precision += scaled.T @ scaled
        precision += UNIFORM_PRECISION * np.eye(len(unit))
        return regular_inverse(precision) if np.isfinite(precision).all() else None

    def _of_cost(self, costs: Floats) -> Floats:
        subject = self.subject
        if self.knows_noise:
            return costs if subject.likelihood else costs / 2
        return len(subject.sd) / 2 * np.log(costs + subject.resolution**2)

    def _variance(self, cost: float) -> float:
        subject = self.subject
        return 1.0 if self.knows_noise else (cost + subject.resolution**2) / len(subject.sd)

    @cached_property
    def _powers(self) -> Floats:
        """Of each parameter, by which a prior's density on its own scale becomes the cube's."""
        box, priors = self.box, self.priors
        return np.array(
            [
                int(log) - (priors[name].scale != "linear") if name in priors else 0
                for name, log in zip(box.names, box.log, strict=True)
            ],
            dtype=np.float64,
        )

    @cached_property
    def _accuracy(self) -> Accuracy:
        subject = self.subject
        noise = np.sqrt(self._variance(subject.cost))
        return Accuracy(float(np.clip(0.02 * noise / subject.signal, 1e-7, 1e-5)), looser=10)


def regular_inverse(precision: Floats) -> Floats:
    """Invert at a unit diagonal, so that rounding spares weak directions and leaves none at 0."""
    sizes = np.sqrt(precision.diagonal())
    values, vectors = np.linalg.eigh(precision / np.outer(sizes, sizes))
    root = vectors / np.sqrt(np.maximum(values, 1e-11)) / sizes[:, None]
    return np.asarray(root @ root.T)
