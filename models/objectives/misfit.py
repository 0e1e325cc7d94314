"""The distance between a model and its measurements, by whatever measure."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.least_squares import Accuracy
from skerry.models.core.objective import Assessment, Status
from skerry.models.ode.readout import Points
from skerry.models.ode.simulation import Simulation
from skerry.models.ode.solver import Effort, Solver
from skerry.models.ode.system import System
from skerry.models.study.description import Study

_CHUNK = 1 << 19
"""Doubles of slots and outputs held at once; a larger batch is taken in pieces."""


@dataclass(frozen=True, eq=False)
class Comparison(Assessment):
    """An assessment with what lies behind it. The rows of a failed candidate mean nothing."""

    x: Floats
    values: Floats  # (candidates, points), on the linear scale
    each_steps: Floats  # as `Solution.steps`


class Misfit(ABC):
    """Each of its `points` has a residual. They are in the order of the experiments."""

    solver: Solver

    def __init__(self, study: Study, system: System, points: Points, measured: Ints) -> None:
        """`measured` gives the point at which each measurement is simulated."""
        self.study, self.points, self.measured, data = study, points, measured, study.measurements
        self.simulation = Simulation(study, system, points)
        self.log_base = study.log_bases()
        self.logged = self.log_base > 0
        self._any_logged = bool(self.logged.any())
        # Logarithms are natural ones from here on.
        self.weight: Floats = 1 / (data.sd * np.where(self.logged, self.log_base, 1.0))
        self.target: Floats = np.log(data.value, out=data.value.copy(), where=self.logged)
        self.signal: Floats = np.where(self.logged, 0.0, data.value * self.weight)
        # The density is that of the value itself, so a transform adds its Jacobian.
        self.log_width: Floats = np.log(np.where(self.logged, data.value, 1.0) / self.weight)

    @abstractmethod
    def assess(self, x: Floats, effort: Effort) -> Assessment:
        """Return the costs. One above the cutoff is infinite, whenever that came to light."""

    @abstractmethod
    def compare(self, x: Floats, effort: Effort) -> Comparison:
        """Return the same costs as `assess`, with the values at the points."""

    @abstractmethod
    def residuals(self, found: Comparison, row: int, accuracy: Accuracy) -> tuple[Floats, float]:
        """Return the residuals of a candidate that succeeded, and their cost."""

    @abstractmethod
    def slopes(self, values: Floats, rows: slice, accuracy: Accuracy) -> Floats:
        """Return the derivative of each residual by its value, for the points of experiments."""

    @abstractmethod
    def scores(self, found: Comparison) -> tuple[float, float]:
        """Return the first candidate's chi-squared and log-likelihood."""

    def noise(self, values: Floats) -> Floats:
        """Return each measurement's sd, on the scale of its transform."""
        return self.study.measurements.sd

    def error_cost(self, relative_error: float) -> float:
        """Return the sum of squares of an error of this size in every simulated value."""
        sizes = np.where(self.logged, self.weight, self.signal)
        return float(np.sum(sizes**2)) * relative_error**2

    def differences(self, simulated: Floats, chosen: Ints | slice = slice(None)) -> Floats:
        """Return (simulated - measured) / sd, on the scale of the transform."""
        with np.errstate(all="ignore"):
            if self._any_logged:
                simulated = np.where(self.logged[chosen], np.log(simulated), simulated)
            return (simulated - self.target[chosen]) * self.weight[chosen]

    def difference_slopes(self, simulated: Floats, chosen: Ints | slice = slice(None)) -> Floats:
        """Under a log transform, an empty state can meet a limit, and then has no slope."""
        with np.errstate(all="ignore"):
            slopes = self.weight[chosen] / np.where(self.logged[chosen], simulated, 1.0)
        return np.where(np.isinf(slopes), 0.0, slopes)

    def in_pieces(self, x: Floats, held: int, assess: Callable[[Floats], Assessment]) -> Assessment:
        """Assess a batch in pieces, where a candidate holds this many doubles beside its slots."""
        size = max(64, _CHUNK // max(1, self.simulation.timetable.slots.size + held))
        costs, status, work = np.empty(len(x)), np.empty(len(x), np.int64), 0.0
        for first in range(0, len(x), size):
            rows = slice(first, first + size)
            part = assess(x[rows])
            costs[rows], status[rows], work = part.costs, part.status, work + part.work
        return Assessment(costs, status, work)


def judged(costs: Floats, integration: Ints, cutoff: float) -> tuple[Floats, Ints]:
    """Return the final costs and statuses, given how each integration ended."""
    rejected = (costs > cutoff) * Status.REJECTED.value
    late = np.where(np.isfinite(costs), rejected, Status.UNDEFINED.value)
    status = np.where(integration, integration, late)
    return np.where(status, np.inf, costs), status
