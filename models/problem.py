"""A calibration problem, ready to be evaluated."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skerry.models.arrays import Bools, Floats
from skerry.models.box import Box
from skerry.models.errors import InputError
from skerry.models.least_squares import Accuracy, Jacobian, Layout, Residuals, plausible_chi2
from skerry.models.objective import Assessment, Status
from skerry.models.ode.misfit import Misfit
from skerry.models.ode.solver import Effort
from skerry.models.problem_file import build_study, load_study
from skerry.models.study import Study

if TYPE_CHECKING:
    import pyarrow as pa

    from skerry.models.gma.derivatives import Derivatives
    from skerry.models.gma.regression import SlopeRegression

TOLERANCE = 1e-7
"""The integrator's relative tolerance for every cost that is reported."""


@dataclass(frozen=True)
class Score:
    """How well one set of parameters fits."""

    cost: float
    chi2: float
    log_likelihood: float
    status: Status

    @classmethod
    def of(cls, cost: float, sd: Floats, status: Status) -> Self:
        """Score a sum of squared residuals, taking the noise as normal with these widths."""
        constant = float(np.sum(np.log(np.sqrt(2 * np.pi) * sd)))
        return cls(cost, cost, -cost / 2 - constant, status)


@dataclass(frozen=True)
class Footprint:
    """How hill-climbing solves its steps, and the memory that one worker then needs."""

    method: str
    worker_bytes: int


class Problem:
    """A model, its experiments and their data.

    The arguments are the tables of the problem file. `data` is a path, an Arrow table, a data
    frame, a mapping of column names to arrays, or a list of those.
    """

    study: Study

    def __init__(
        self,
        *,
        states: Mapping[str, Any],
        fluxes: Mapping[str, Any],
        parameters: Mapping[str, Any],
        data: object,
        inputs: Mapping[str, Any] | None = None,
        observables: Mapping[str, Any] | None = None,
        experiments: Mapping[str, Any] | None = None,
        columns: Mapping[str, str] | None = None,
        search: Mapping[str, Any] | None = None,
    ) -> None:
        tables = {
            "states": states,
            "inputs": inputs,
            "fluxes": fluxes,
            "observables": observables,
            "parameters": parameters,
            "experiments": experiments,
            "columns": columns,
            "search": search,
        }
        self.study = build_study({k: v for k, v in tables.items() if v is not None}, data)

    @classmethod
    def from_study(cls, study: Study) -> Self:
        problem = cls.__new__(cls)
        problem.study = study
        return problem

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a problem file and its data."""
        return cls.from_study(load_study(path))

    def __getstate__(self) -> dict[str, Study]:
        return {"study": self.study}

    def __repr__(self) -> str:
        study = self.study
        return (
            f"<Problem {study.source!r}: {len(study.states)} states, {len(study.box)} parameters, "
            f"{len(study.experiments)} experiments, {len(study.measurements.value)} measurements>"
        )

    @property
    def box(self) -> Box:
        return self.study.box

    @property
    def parameter_names(self) -> list[str]:
        """The estimated parameters, in file order."""
        return list(self.box.names)

    def costs(self, x: ArrayLike, tolerance: float = TOLERANCE) -> Floats:
        """Return the cost of each row of parameters, on the linear scale; inf on failure."""
        if not 1e-12 <= tolerance <= 1e-2:
            raise InputError(f"tolerance is {tolerance}; give a value from 1e-12 to 0.01.")
        return self.assess(self._rows(x), tolerance=tolerance).costs

    def assess(self, x: Floats, cutoff: float = np.inf, tolerance: float = TOLERANCE) -> Assessment:
        """Return costs and outcomes. A candidate above the cutoff is dropped early."""
        return self._misfit.assess(x, Effort(tolerance, cutoff))

    def evaluate(self, x: ArrayLike) -> Score:
        """Score one set of parameters, taking the noise as normal on each observable's scale."""
        result, data = self.assess(self._rows(x)), self.study.measurements
        cost, base = float(result.costs[0]), self._misfit.log_base
        # The density is that of the value itself, so a transform adds its Jacobian.
        width = data.sd * np.where(base > 0, base * data.value, 1.0)
        return Score.of(cost, width, Status(result.status[0]))

    def predict(self, x: ArrayLike) -> Floats:
        """Return the simulated value of each measurement; NaN if the simulation fails."""
        result = self._misfit.compare(self._rows(x), Effort(TOLERANCE))
        return np.where(result.status[0], np.nan, result.simulated[0])

    def simulate(self, x: ArrayLike, times: ArrayLike | None = None) -> "pa.Table":
        """Return the time courses of all states, fluxes and observables, as a long table."""
        from skerry.models.ode.time_courses import time_courses

        wanted = None if times is None else np.asarray(times, dtype=float).ravel()
        system = self._misfit.simulation.system
        return time_courses(self.study, system, self._rows(x)[0], wanted, TOLERANCE)

    def footprint(self) -> Footprint:
        """Plan the memory of one worker."""
        method = "stored Jacobian" if self.layout.stored else "matrix-free"
        return Footprint(method, self._derivatives.memory())

    # The rest serves hill-climbers; see LeastSquares.

    @property
    def layout(self) -> Layout:
        return self._derivatives.layout

    @property
    def is_likelihood(self) -> bool:
        return self.study.likelihood is not None

    @cached_property
    def exact_cost(self) -> float:
        return self._misfit.error_cost(10 * TOLERANCE)

    @property
    def plausible_cost(self) -> float:
        data = self.study.measurements
        return plausible_chi2(len(data.value)) if data.sd_given else np.inf

    @cached_property
    def kinetic_orders(self) -> Bools:
        orders = {order for flux in self.study.fluxes for _, order in flux.factors}
        meant = {
            e.values.get(o) for e in self.study.experiments for o in orders if isinstance(o, str)
        }
        box = self.box
        chosen: Bools = np.array([name in meant for name in box.names], dtype=bool)
        return chosen & (box.lower <= 0) & (box.upper >= 0)

    def survey(self, x: Floats, cutoff: float) -> Assessment:
        # One candidate that runs to the step limit would cost as much as hundreds of others.
        hasty = self._misfit.assess(x, Effort(TOLERANCE, cutoff, patience=0.1))
        if np.isfinite(hasty.costs).any() or np.mean(hasty.status == Status.STEP_LIMIT) < 0.5:
            return hasty
        patient = self.assess(x, cutoff)
        return replace(patient, work=patient.work + hasty.work)

    def residuals(self, x: Floats, accuracy: Accuracy, cutoff: float = np.inf) -> Residuals:
        result = self._misfit.compare(x[None], Effort(accuracy.tolerance, cutoff))
        if result.status[0] or not accuracy.softened:
            return Residuals(result.residuals[0], float(result.costs[0]), result)
        softened = self._misfit.soften(result.residuals[0])
        return Residuals(softened, float(softened @ softened), result)

    def jacobian(self, part: int, x: Floats, accuracy: Accuracy) -> Jacobian | None:
        return self._derivatives.jacobian(part, x, accuracy)

    def estimate(self, guess: Floats) -> tuple[Floats, float] | None:
        regression = self._regression
        return regression.estimate(guess, self.kinetic_orders) if regression.possible else None

    @cached_property
    def _derivatives(self) -> "Derivatives":
        from skerry.models.gma.derivatives import Derivatives  # loads SciPy

        return Derivatives(self._misfit)

    @cached_property
    def _regression(self) -> "SlopeRegression":
        from skerry.models.gma.regression import SlopeRegression

        return SlopeRegression(self._misfit)

    @cached_property
    def _misfit(self) -> Misfit:
        return Misfit(self.study)

    def _rows(self, x: ArrayLike) -> Floats:
        try:
            rows = np.atleast_2d(np.asarray(x, dtype=np.float64))
        except (TypeError, ValueError):
            raise InputError(
                "x must be an array of numbers, in the order of parameter_names. "
                "skerry.evaluate takes parameters by name."
            ) from None
        if rows.shape[1:] != (len(self.box),):
            raise InputError(
                f"x has shape {rows.shape}; give one row per candidate and {len(self.box)} "
                "columns, in the order of parameter_names."
            )
        return rows
