"""A fit as an analysis sees it, whether of a problem or of a function."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.core.box import Box
from skerry.models.objectives.calibration import Calibration
from skerry.models.study.description import Likelihood, Measurements


@dataclass(frozen=True, eq=False)
class Subject:
    objective: Calibration
    x: Floats
    sparse: bool = False
    threads: int = 1  # for a large Jacobian, whose bits do not depend on them

    @property
    def box(self) -> Box:
        return self.objective.box

    @cached_property
    def pruned(self) -> Bools:
        return np.asarray(self.objective.kinetic_orders & (self.x == 0) & self.sparse)

    @property
    def estimated(self) -> int:
        """The number of parameters that are not pruned."""
        return int(np.sum(~self.pruned))

    @cached_property
    def cost(self) -> float:
        return float(self.objective.assess(self.x[None]).costs[0])

    @property
    def data(self) -> Measurements:
        return self.objective.data

    @property
    def likelihood(self) -> Likelihood | None:
        return self.objective.likelihood

    @cached_property
    def experiments(self) -> list[str]:
        return self.objective.experiment_names

    @cached_property
    def observables(self) -> list[str]:
        return self.objective.observable_names

    @cached_property
    def curve(self) -> Ints:
        """For each measurement, the number of its pair of experiment and observable."""
        pairs = self.data.experiment * len(self.observables) + self.data.observable
        return np.unique(pairs, return_inverse=True)[1]

    @cached_property
    def log_base(self) -> Floats:
        return self.objective.log_bases

    @cached_property
    def predicted(self) -> Floats:
        return self.objective.predict(self.x)

    @cached_property
    def sd(self) -> Floats:
        """The width of each measurement's noise, on the scale of its transform."""
        return self.objective.noise(self.x)

    @cached_property
    def noise_is_fitted(self) -> bool:
        """Whether a likelihood's widths depend on estimated parameters."""
        if not self.likelihood:
            return False
        unit = self.box.to_unit(self.x)
        steps = 1e-5 * np.linspace(1, 2, len(unit))  # unequal, so that they cancel in no ratio
        nearby = self.box.from_unit(unit + np.where(unit < 0.5, steps, -steps))
        return not np.array_equal(self.objective.noise(nearby), self.sd)

    @cached_property
    def observed(self) -> Bools:
        """Which measurements are values, and not limits."""
        return self.likelihood.censored == 0 if self.likelihood else np.ones(len(self.sd), bool)

    @cached_property
    def residuals(self) -> Floats:
        """(measured - simulated) / sd, on the scale of the transform."""
        return displacement(self.predicted, self.data.value, self.log_base) / self.sd

    @cached_property
    def signal(self) -> float:
        """The length of the change in the residuals that a relative change of 1 would make."""
        sizes = np.where(self.log_base > 0, 1.0, self.data.value)
        return float(np.linalg.norm(sizes / self.sd)) or 1.0

    @property
    def resolution(self) -> float:
        """The length below which a change in the residuals is numerical error."""
        return self.signal * self.objective.precision.values

    def at(self, x: Floats) -> "Subject":
        return replace(self, x=x)


def displaced(values: Floats, by: Floats, log_base: Floats) -> Floats:
    """Move values by amounts that are on the scale of their transforms."""
    with np.errstate(all="ignore"):
        return np.where(log_base > 0, values * np.exp(by * log_base), values + by)


def displacement(values: Floats, to: Floats, log_base: Floats) -> Floats:
    """Return the amounts by which `displaced` would move some values to others."""
    with np.errstate(all="ignore"):
        return np.where(log_base > 0, np.log(to / values) / log_base, to - values)
