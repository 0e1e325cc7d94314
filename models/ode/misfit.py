"""The distance between a GMA model and its measurements."""

from dataclasses import dataclass, replace

import numpy as np

from skerry.models.arrays import Floats, Ints
from skerry.models.gma.system import System
from skerry.models.least_squares import soften, softening_slope
from skerry.models.objective import Assessment, Status
from skerry.models.ode.readout import Points
from skerry.models.ode.simulation import Simulation
from skerry.models.ode.solver import Effort
from skerry.models.ode.sparse import sums
from skerry.models.study import Study

_CHUNK = 1 << 19
"""Doubles of slots and outputs held at once; a larger batch is taken in pieces."""


@dataclass(frozen=True, eq=False)
class Comparison(Assessment):
    """An assessment with what lies behind it. The rows of a failed candidate mean nothing."""

    simulated: Floats  # (candidates, measurements), on the linear scale
    residuals: Floats  # (simulated - measured) / sd, on the scale of the transform


class Misfit:
    """Costs and residuals.

    The kernel itself sums the measurements of bare states, which lets it drop a hopeless
    candidate in mid-flight. The others are computed here from its outputs.
    """

    def __init__(self, study: Study) -> None:
        self.study, data = study, study.measurements
        formulas = tuple(observable.formula for observable in study.observables)
        points = Points(formulas, data.experiment, data.observable, data.time)
        self.simulation = Simulation(study, System(study), points)
        bases = {"linear": 0.0, "log": 1.0, "log10": np.log(10)}
        self.log_base: Floats = np.array([bases[o.transform] for o in study.observables])[
            data.observable
        ]
        """For each measurement, the natural log of its transform's base; 0 if it is linear."""
        self._logged = self.log_base > 0
        self._weight = 1 / (data.sd * np.where(self._logged, self.log_base, 1.0))
        self._measured = np.log(data.value, out=data.value.copy(), where=self._logged)
        self._signal = np.where(self._logged, 0.0, data.value * self._weight)

        readout = self.simulation.readout
        direct = (readout.output >= 0) & ~self._logged
        # Replicates act as their weighted mean, plus their scatter about it.
        outputs, group = np.unique(readout.output[direct], return_inverse=True)
        precision, value = self._weight[direct] ** 2, data.value[direct]
        total = sums(group, precision, len(outputs))
        mean = sums(group, precision / total[group] * value, len(outputs))
        self._scatter = float(np.sum(precision * (value - mean[group]) ** 2))
        self.solver = self.simulation.solver(outputs, mean, np.sqrt(total))
        self._indirect = np.flatnonzero(~direct)
        self._indirect_formulas = readout.formulas(self._indirect)

    def assess(self, x: Floats, effort: Effort) -> Assessment:
        """Return the costs. One above the cutoff is infinite, whenever that came to light."""
        keep = len(self._indirect) > 0
        each = self.simulation.timetable.slots.size + keep * 4 * self.simulation.outputs
        size = max(64, _CHUNK // each)
        costs, status, work = np.empty(len(x)), np.empty(len(x), np.int64), 0.0
        for first in range(0, len(x), size):
            rows = slice(first, first + size)
            part, _ = self._assess(x[rows], effort, keep)
            costs[rows], status[rows], work = part.costs, part.status, work + part.work
        return Assessment(costs, status, work)

    def compare(self, x: Floats, effort: Effort) -> Comparison:
        """Return the same costs as `assess`, with the simulated values and residuals."""
        result, outputs = self._assess(x, effort, keep=True)
        simulated = self.simulation.formulas(np.hstack([x, outputs]))
        residuals = self._residuals(simulated, slice(None))
        return Comparison(result.costs, result.status, result.work, simulated, residuals)

    def soften(self, residuals: Floats) -> Floats:
        """Return softened residuals; see Accuracy."""
        return soften(residuals, self._signal)

    def slopes(self, simulated: Floats, rows: slice, softened: bool) -> Floats:
        """Return the derivative of each residual by its simulated value."""
        with np.errstate(all="ignore"):
            slopes = self._weight[rows] / np.where(self._logged[rows], simulated, 1.0)
        if softened:
            slopes *= softening_slope(self._residuals(simulated, rows), self._signal[rows])
        return slopes

    def error_cost(self, relative_error: float) -> float:
        """Return the cost of an error of this size in every simulated value."""
        return (
            float(np.sum(np.where(self._logged, self._weight, self._signal) ** 2))
            * relative_error**2
        )

    def _assess(self, x: Floats, effort: Effort, keep: bool) -> tuple[Assessment, Floats]:
        values = self.simulation.timetable.slots(x)
        # The margin keeps the kernel's order of summation from deciding a near tie.
        cutoff = effort.cutoff
        inner = replace(effort, cutoff=cutoff * (1 + 1e-9) - self._scatter)
        solution = self.solver.solve(values, inner, keep)
        costs = solution.costs + self._scatter
        if len(self._indirect):
            simulated = self._indirect_formulas(np.hstack([x, solution.outputs]))
            with np.errstate(over="ignore"):
                costs += np.square(self._residuals(simulated, self._indirect)).sum(axis=1)
        late = np.where(np.isfinite(costs), (costs > cutoff) * Status.REJECTED, Status.UNDEFINED)
        status = np.where(solution.status, solution.status, late)
        return Assessment(np.where(status, np.inf, costs), status, solution.work), solution.outputs

    def _residuals(self, simulated: Floats, chosen: Ints | slice) -> Floats:
        with np.errstate(all="ignore"):
            if self._logged.any():
                simulated = np.where(self._logged[chosen], np.log(simulated), simulated)
            return (simulated - self._measured[chosen]) * self._weight[chosen]
