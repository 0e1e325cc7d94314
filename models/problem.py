"""A calibration problem, ready to be evaluated."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.box import Box
from skerry.models.core.errors import InputError
from skerry.models.core.objective import Status
from skerry.models.formats.problem_file import build_study, load_study, require_data, revised_study
from skerry.models.markup import problem_html
from skerry.models.objectives.calibration import Pause, Precision, SampledCurves, Score
from skerry.models.objectives.misfit import Comparison, Misfit
from skerry.models.objectives.ode import TOLERANCE, OdeObjective, misfit_of, system_of
from skerry.models.objectives.profiled import ProfiledObjective
from skerry.models.objectives.whole_jacobian import assembled
from skerry.models.ode.readout import Points
from skerry.models.ode.solver import TIGHTER, Effort
from skerry.models.ode.system import System
from skerry.models.study.description import Likelihood, Measurements, Study
from skerry.models.study.parameter_tables import parameter_tables
from skerry.models.study.ranges import formula_ranges
from skerry.models.study.sampling import curve_study

if TYPE_CHECKING:
    import pyarrow as pa

_TIGHTENINGS = 2  # the check of the last is as exact as the rates are


class Problem(OdeObjective):
    """A model, its experiments and their data.

    The arguments are the tables of the problem file. `data` and `conditions` are each a path, an
    Arrow table, a data frame, a mapping of column names to arrays, or a list of those.
    """

    precision = Precision(TOLERANCE, 1e-5)  # integrated derivatives are good to 1e-6 or better
    scales_curves = True

    def __init__(
        self,
        *,
        model: str | PathLike[str] | None = None,
        states: Mapping[str, Any] | None = None,
        fluxes: Mapping[str, Any] | None = None,
        parameters: Mapping[str, Any] | None = None,
        data: object = None,
        inputs: Mapping[str, Any] | None = None,
        assignments: Mapping[str, Any] | None = None,
        derivatives: Mapping[str, Any] | None = None,
        events: Mapping[str, Any] | None = None,
        observables: Mapping[str, Any] | None = None,
        experiments: Mapping[str, Any] | None = None,
        conditions: object = None,
        columns: Mapping[str, str] | None = None,
        search: Mapping[str, Any] | None = None,
        variable: str | None = None,
    ) -> None:
        tables = {
            "model": model,
            "variable": variable,
            "states": states,
            "inputs": inputs,
            "fluxes": fluxes,
            "assignments": assignments,
            "derivatives": derivatives,
            "events": events,
            "observables": observables,
            "parameters": parameters,
            "experiments": experiments,
            "conditions": conditions,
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

    def changed(self, **tables: object) -> Self:
        """Return a copy in which the entries given replace those of its tables. None removes one.

        `model`, `data` and `conditions` are replaced whole.
        """
        return self.from_study(revised_study(self.study, tables))

    def __repr__(self) -> str:
        study = self.study
        return (
            f"<Problem {study.source!r}: {len(study.states)} states, {len(study.box)} parameters, "
            f"{len(study.experiments)} experiments, {len(study.measurements.value)} measurements>"
        )

    def _repr_html_(self) -> str:
        return problem_html(self.study)

    @property
    def parameter_names(self) -> list[str]:
        """The estimated parameters, in file order."""
        return list(self.box.names)

    @property
    def parameters(self) -> dict[str, Any]:
        """Each parameter as a problem file gives it: a number, or a table with its bounds."""
        return parameter_tables(self.study)

    @property
    def experiment_names(self) -> list[str]:
        return [each.name for each in self.study.experiments]

    @property
    def observable_names(self) -> list[str]:
        return [each.name for each in self.study.observables]

    @property
    def data(self) -> Measurements:
        return self.study.measurements

    @property
    def likelihood(self) -> Likelihood | None:
        return self.study.likelihood

    @property
    def log_bases(self) -> Floats:
        return self.study.log_bases()

    @property
    def variable(self) -> tuple[str, Floats]:
        return self.study.variable, self.data.time

    @property
    def written(self) -> Self:
        return self

    def costs(self, x: ArrayLike, tolerance: float = TOLERANCE) -> Floats:
        """Return the cost of each row of parameters, on the linear scale; inf on failure."""
        if not 1e-12 <= tolerance <= 1e-2:
            raise InputError(f"tolerance is {tolerance}; give a value from 1e-12 to 0.01.")
        return self.assess(self._rows(x), tolerance=tolerance).costs

    def evaluate(self, x: ArrayLike) -> Score:
        """Score one set of parameters. The log-likelihood leaves out any priors."""
        found = self._at(x)
        if status := Status(found.status[0]):
            return Score(np.inf, np.inf, -np.inf, status)
        return Score(float(found.costs[0]), *self._misfit.scores(found), status)

    def predict(self, x: ArrayLike) -> Floats:
        """Return the simulated value of each measurement; NaN if the simulation fails."""
        found = self._at(x)
        return np.where(found.status[0], np.nan, found.values[0, self._misfit.measured])

    def noise(self, x: ArrayLike) -> Floats:
        """Return the sd of each measurement, on the scale of its observable's transform."""
        if not self.is_likelihood:
            return self.data.sd
        found = self._at(x)
        return self._misfit.noise(np.where(found.status[0], np.nan, found.values[0]))

    def simulate(self, x: ArrayLike, times: ArrayLike | None = None) -> "pa.Table":
        """Return the time courses of all states, fluxes and observables, as a long table."""
        from skerry.models.ode.time_courses import time_courses

        wanted = None if times is None else np.asarray(times, dtype=float).ravel()
        system = self._system
        return time_courses(self.study, system, self._rows(x)[0], wanted, TOLERANCE)

    def values_at(self, x: Floats, points: Points) -> Floats:
        """Simulate any formulas at any times, or raise `SimulationError`."""
        from skerry.models.ode.time_courses import values_at

        return values_at(self.study, self._system, x, points, TOLERANCE)

    def values_of_each(self, x: Floats, points: Points, pause: Pause) -> Floats:
        """Do so for each row of parameters, with NaN in any experiment that fails."""
        from skerry.models.ode.time_courses import values_of_each

        return values_of_each(self.study, self._system, x, points, TOLERANCE, pause)

    def whole_jacobian(self, x: Floats, pause: Pause, threads: int = 1) -> Floats | None:
        return assembled(self._derivatives, x, pause, threads)

    def sampled(
        self, curves: Sequence[Ints], x: Floats, pause: Pause, threads: int = 1
    ) -> SampledCurves:
        study, times = curve_study(self.study, curves)
        ranges = formula_ranges(self.study, (each.formula for each in study.observables))
        drawn = self.from_study(study)
        return SampledCurves(times, ranges, drawn.predict, drawn.whole_jacobian(x, pause, threads))

    def with_data(self, data: Measurements, likelihood: Likelihood | None) -> Self:
        return self.from_study(replace(self.study, measurements=data, likelihood=likelihood))

    def within(self, box: Box) -> Self:
        return self.from_study(replace(self.study, box=box))

    def tightened(self) -> Self | None:
        """Return this problem with tighter integration, or None if it is the tightest."""
        return self._tighter() if self.study.tightening < _TIGHTENINGS else None

    def is_confirmed(self, x: Floats) -> bool:
        """Tell whether a much tighter simulation, with capped steps, gives the same cost.

        The two may differ by a hundredth of what one measurement adds to the cost, by 1e-5 of
        chi-squared, and by what an error of a hundred tolerances costs where the data are exact.
        """
        own = self._at(x)
        other = self._tighter()._compare(self._rows(x), Effort(TOLERANCE, patience=10.0))
        if own.status[0] or other.status[0]:
            return bool(own.status[0] and other.status[0])
        data, chi2 = self.data, self._misfit.scores(own)[0]
        one = 1.0 if data.sd_given or self.is_likelihood else chi2 / len(data.value)
        error = 100 * TOLERANCE * TIGHTER**self.study.tightening
        exact = 0.0 if self.is_likelihood else self._misfit.error_cost(error)
        return bool(abs(own.costs[0] - other.costs[0]) <= 0.01 * one + 1e-5 * chi2 + exact)

    def worker_bytes(self) -> int:
        """Estimate the memory that one step of a local search needs."""
        return self._derivatives.memory()

    @property
    def searched(self) -> OdeObjective:
        """What a search is given. Its box lacks any parameters that are solved in closed form."""
        return self._profiled or self

    def completed(self, x: Floats) -> Floats:
        """Return all parameters, given those of `searched`."""
        return self._profiled.completed(x) if self._profiled else x

    @cached_property
    def _misfit(self) -> Misfit:
        return misfit_of(require_data(self.study))

    @cached_property
    def _system(self) -> System:
        return self._misfit.simulation.system if len(self.data.value) else system_of(self.study)

    @cached_property
    def _profiled(self) -> ProfiledObjective | None:
        if not self.is_likelihood or self.balances:
            return None
        return profiled if (profiled := ProfiledObjective(self._misfit)).is_worthwhile else None

    def _tighter(self) -> Self:
        return self.from_study(replace(self.study, tightening=self.study.tightening + 1))

    def _at(self, x: ArrayLike) -> Comparison:
        return self._compare(self._rows(x), Effort(TOLERANCE))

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
