"""The cost as a negative log-likelihood, plus the negative log-prior."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from skerry.models.core.arrays import Floats
from skerry.models.core.least_squares import Accuracy, soften, softening_slope
from skerry.models.core.objective import Assessment
from skerry.models.likelihood.noise import NoiseDensity
from skerry.models.likelihood.priors import Priors
from skerry.models.objectives.misfit import Comparison, Misfit, judged
from skerry.models.ode.readout import Points
from skerry.models.ode.solver import Effort
from skerry.models.ode.system import System
from skerry.models.study.description import Likelihood, Study

Completion: TypeAlias = Callable[[Floats, Floats], Floats]
"""Given candidates and their outputs, fills in parameters that the outputs do not depend on."""


class Posterior(Misfit):
    """Each measurement is a point, and its noise formula, if it has one, the next.

    The priors' residuals follow those of the points.
    """

    def __init__(self, study: Study, system: System, likelihood: Likelihood) -> None:
        data, own = study.measurements, len(study.observables)
        self.varied = np.flatnonzero(likelihood.noise >= 0)  # measurements with a noise formula
        counts = 1 + (likelihood.noise >= 0)
        measured = np.cumsum(counts) - counts
        self.widths = measured[self.varied] + 1  # their points
        formula = np.empty(counts.sum(), dtype=np.int64)
        formula[measured] = np.where(likelihood.mean < 0, data.observable, own + likelihood.mean)
        formula[self.widths] = own + likelihood.noise[self.varied]
        formulas = (*(o.formula for o in study.observables), *likelihood.formulas)
        points = Points(formulas, data.experiment.repeat(counts), formula, data.time.repeat(counts))
        super().__init__(study, system, points, measured)
        self.solver = self.simulation.solver()
        self.likelihood, self.priors = likelihood, Priors(likelihood.priors, study.box)
        self._noise = NoiseDensity(likelihood.laplace, likelihood.censored)
        self._soft = (counts == 1) & ~likelihood.laplace & (likelihood.censored == 0)

    def assess(self, x: Floats, effort: Effort, complete: Completion | None = None) -> Assessment:
        held = 4 * (self.simulation.outputs + len(self.points.time))
        return self.in_pieces(x, held, partial(self.compare, effort=effort, complete=complete))

    def compare(self, x: Floats, effort: Effort, complete: Completion | None = None) -> Comparison:
        slots = self.simulation.timetable.slots(x)
        solution = self.solver.solve(slots, replace(effort, cutoff=np.inf), True)
        with np.errstate(all="ignore"):
            x = complete(x, solution.outputs) if complete else x
            values = self.simulation.formulas(np.hstack([x, solution.outputs]))
            costs = self._data_costs(*self.standardised(values)) + self.priors.cost(x)
        work = solution.work + self.simulation.formulas.work(len(x) * (4 if complete else 1))
        costs, status = judged(costs, solution.status, effort.cutoff)
        return Comparison(costs, status, work, x, values, solution.steps)

    def standardised(self, values: Floats) -> tuple[Floats, Floats]:
        """Return each measurement's z, and its noise formula, which is 1 if it has none."""
        z = self.differences(values.take(self.measured, axis=-1))
        factor = np.ones(z.shape)
        factor[..., self.varied] = values.take(self.widths, axis=-1)
        return z / factor, factor

    def residuals(self, found: Comparison, row: int, accuracy: Accuracy) -> tuple[Floats, float]:
        residuals, _, z = self._rows(found.values[row], accuracy)
        cost = found.costs[row]
        if accuracy.softened:
            factor = self.standardised(found.values[row])[1]
            cost = self._data_costs(z, factor) + self.priors.cost(found.x[row])
        if len(self.priors.parameters):
            residuals = np.append(residuals, self.priors.rows(found.x[row], accuracy.reweighted)[0])
        return residuals, 2 * float(cost)

    def slopes(self, values: Floats, rows: slice, accuracy: Accuracy) -> Floats:
        every = np.ones(len(self.points.time))
        every[rows] = values
        return self._rows(every, accuracy)[1][rows]

    def scores(self, found: Comparison) -> tuple[float, float]:
        """A censored measurement has no share in the chi-squared."""
        z, factor = self.standardised(found.values[0])
        exact = z[self.likelihood.censored == 0]
        return float(exact @ exact), -float(self._data_costs(z, factor))

    def noise(self, values: Floats) -> Floats:
        return self.study.measurements.sd * self.standardised(values)[1]

    def _data_costs(self, z: Floats, factor: Floats) -> Floats:
        return np.asarray(self._noise.costs(z, np.log(factor) + self.log_width).sum(axis=-1))

    def _rows(self, values: Floats, accuracy: Accuracy) -> tuple[Floats, Floats, Floats]:
        """Return the points' residuals and slopes, and each measurement's z, perhaps softened."""
        with np.errstate(all="ignore"):
            z, factor = self.standardised(values)
            slope = self.difference_slopes(values[self.measured]) / factor
            if accuracy.softened:
                slope *= np.where(self._soft, softening_slope(z, self.signal), 1.0)
                z = np.where(self._soft, soften(z, self.signal), z)
            gradient, curvature = self._noise.rows(z, accuracy.reweighted)
            root = np.sqrt(curvature)
            scaled = gradient / root
            residuals, slopes = np.empty((2, len(values)))
            residuals[self.measured], slopes[self.measured] = scaled[0], root[0] * slope
            residuals[self.widths] = scaled[1, self.varied]
            slopes[self.widths] = root[1, self.varied] / values[self.widths]
        return residuals, slopes, z
