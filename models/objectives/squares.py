"""The cost as a weighted sum of squares."""

from dataclasses import replace

import numpy as np

from skerry.models.core.arrays import Floats
from skerry.models.core.least_squares import Accuracy, soften, softening_slope
from skerry.models.core.objective import Assessment
from skerry.models.objectives.misfit import Comparison, Misfit, judged
from skerry.models.ode.readout import Points
from skerry.models.ode.solver import Effort, Solution
from skerry.models.ode.sparse import sums
from skerry.models.ode.system import System
from skerry.models.study.description import Study
from skerry.models.study.unstated_noise import likeliest_noise


class SumOfSquares(Misfit):
    """Its points are the measurements.

    The kernel itself sums the measurements of bare states, which lets it drop a hopeless
    candidate in mid-flight. The others are computed here from its outputs.
    """

    def __init__(self, study: Study, system: System) -> None:
        data, formulas = study.measurements, tuple(o.formula for o in study.observables)
        points = Points(formulas, data.experiment, data.observable, data.time)
        super().__init__(study, system, points, np.arange(len(data.value)))
        readout = self.simulation.readout
        direct = (readout.output >= 0) & ~self.logged
        # Replicates act as their weighted mean, plus their scatter about it.
        outputs, group = np.unique(readout.output[direct], return_inverse=True)
        precision, value = self.weight[direct] ** 2, data.value[direct]
        total = sums(group, precision, len(outputs))
        mean = sums(group, precision / total[group] * value, len(outputs))
        self._scatter = float(np.sum(precision * (value - mean[group]) ** 2))
        self.solver = self.simulation.solver((outputs, mean, np.sqrt(total)))
        self._indirect = np.flatnonzero(~direct)
        self._indirect_formulas = readout.formulas(self._indirect)

    def assess(self, x: Floats, effort: Effort) -> Assessment:
        keep = len(self._indirect) > 0
        held = keep * 4 * self.simulation.outputs
        return self.in_pieces(x, held, lambda rows: self._assess(rows, effort, keep)[0])

    def compare(self, x: Floats, effort: Effort) -> Comparison:
        result, solution = self._assess(x, effort, keep=True)
        values = self.simulation.formulas(np.hstack([x, solution.outputs]))
        return Comparison(result.costs, result.status, result.work, x, values, solution.steps)

    def residuals(self, found: Comparison, row: int, accuracy: Accuracy) -> tuple[Floats, float]:
        residuals = self.differences(found.values[row])
        if not accuracy.softened:
            return residuals, float(found.costs[row])
        softened = soften(residuals, self.signal)
        return softened, float(softened @ softened)

    def slopes(self, values: Floats, rows: slice, accuracy: Accuracy) -> Floats:
        slopes = self.difference_slopes(values, rows)
        if accuracy.softened:
            slopes *= softening_slope(self.differences(values, rows), self.signal[rows])
        return slopes

    def scores(self, found: Comparison) -> tuple[float, float]:
        """The noise is taken as normal and, where it is not stated, of the likeliest size."""
        residuals = self.differences(found.values[0])
        factors = likeliest_noise(self.study, residuals) / self.study.measurements.sd
        widths = self.log_width + np.log(np.sqrt(2 * np.pi) * factors)
        return float(found.costs[0]), -float(np.sum((residuals / factors) ** 2 / 2 + widths))

    def _assess(self, x: Floats, effort: Effort, keep: bool) -> tuple[Assessment, Solution]:
        values = self.simulation.timetable.slots(x)
        # The margin keeps the kernel's order of summation from deciding a near tie.
        inner = replace(effort, cutoff=effort.cutoff * (1 + 1e-9) - self._scatter)
        solution = self.solver.solve(values, inner, keep)
        costs = solution.costs + self._scatter
        if len(self._indirect):
            simulated = self._indirect_formulas(np.hstack([x, solution.outputs]))
            with np.errstate(over="ignore"):
                costs += np.square(self.differences(simulated, self._indirect)).sum(axis=1)
        costs, status = judged(costs, solution.status, effort.cutoff)
        return Assessment(costs, status, solution.work), solution
