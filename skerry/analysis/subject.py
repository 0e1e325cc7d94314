"""A fit as an analysis sees it, whether of a problem or of a function."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.core.box import Box
from skerry.models.objectives.function_fit import FunctionFit
from skerry.models.objectives.ode import TOLERANCE
from skerry.models.problem import Problem
from skerry.models.study.description import Likelihood, Measurements


@dataclass(frozen=True, eq=False)
class Subject:
    """A function's box is not mirrored here: its `signs` are all 1."""

    objective: Problem | FunctionFit
    x: Floats
    sparse: bool = False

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

    @cached_property
    def data(self) -> Measurements:
        if isinstance(fit := self.objective, Problem):
            return fit.study.measurements
        zeros, sd = np.zeros(fit.y.size, np.int64), np.ones(fit.y.size)
        points = np.arange(fit.y.size, dtype=np.float64)
        stated = sd if fit.sd is None else fit.sd.ravel()
        return Measurements(zeros, zeros, points, fit.y.ravel(), stated, fit.sd is not None)

    @property
    def likelihood(self) -> Likelihood | None:
        return self.objective.study.likelihood if isinstance(self.objective, Problem) else None

    @cached_property
    def experiments(self) -> list[str]:
        fit = self.objective
        return [each.name for each in fit.study.experiments] if isinstance(fit, Problem) else [""]

    @cached_property
    def observables(self) -> list[str]:
        fit = self.objective
        return [each.name for each in fit.study.observables] if isinstance(fit, Problem) else ["y"]

    @cached_property
    def curve(self) -> Ints:
        """For each measurement, the number of its pair of experiment and observable."""
        pairs = self.data.experiment * len(self.observables) + self.data.observable
        return np.unique(pairs, return_inverse=True)[1]

    @cached_property
    def log_base(self) -> Floats:
        """For each measurement, the natural log of its transform's base; 0 if it is linear."""
        fit = self.objective
        return fit.study.log_bases() if isinstance(fit, Problem) else np.zeros(fit.y.size)

    @cached_property
    def predicted(self) -> Floats:
        return self.objective.predict(self.x)

    @cached_property
    def sd(self) -> Floats:
        """The width of each measurement's noise, on the scale of its transform."""
        return self._sd_at(self.x)

    @cached_property
    def noise_is_fitted(self) -> bool:
        """Whether a likelihood's widths depend on estimated parameters."""
        if not self.likelihood:
            return False
        unit = self.box.to_unit(self.x)
        steps = 1e-5 * np.linspace(1, 2, len(unit))  # unequal, so that they cancel in no ratio
        nearby = self.box.from_unit(unit + np.where(unit < 0.5, steps, -steps))
        return not np.array_equal(self._sd_at(nearby), self.sd)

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
        return self.signal * (TOLERANCE if isinstance(self.objective, Problem) else 1e-10)

    def at(self, x: Floats) -> "Subject":
        return replace(self, x=x)

    def _sd_at(self, x: Floats) -> Floats:
        fit = self.objective
        return fit.noise(x) if isinstance(fit, Problem) and self.likelihood else self.data.sd


def displaced(values: Floats, by: Floats, log_base: Floats) -> Floats:
    """Move values by amounts that are on the scale of their transforms."""
    with np.errstate(all="ignore"):
        return np.where(log_base > 0, values * np.exp(by * log_base), values + by)


def displacement(values: Floats, to: Floats, log_base: Floats) -> Floats:
    """Return the amounts by which `displaced` would move some values to others."""
    with np.errstate(all="ignore"):
        return np.where(log_base > 0, np.log(to / values) / log_base, to - values)
