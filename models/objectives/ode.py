"""Chooses how a study is simulated and scored, and serves a search with it."""

from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING

import numpy as np

from skerry.models.core.arrays import Bools, Floats
from skerry.models.core.box import Box
from skerry.models.core.least_squares import (
    Accuracy,
    Balances,
    Jacobian,
    JacobianLayout,
    Residuals,
    plausible_chi2,
)
from skerry.models.core.objective import Assessment, Status
from skerry.models.core.team import Team
from skerry.models.gma.system import PowerLawSystem, is_gma
from skerry.models.objectives.derivatives import Derivatives
from skerry.models.objectives.flat import flat_costs
from skerry.models.objectives.misfit import Comparison, Misfit
from skerry.models.objectives.posterior import Posterior
from skerry.models.objectives.squares import SumOfSquares
from skerry.models.objectives.steady.scope import steady_rows
from skerry.models.ode.shares import SharingSolver
from skerry.models.ode.solver import Effort
from skerry.models.ode.system import System
from skerry.models.study.curve_scales import curve_scales
from skerry.models.study.description import Study

if TYPE_CHECKING:
    from skerry.models.objectives.regression import SlopeRegression
    from skerry.models.objectives.steady.network import SteadyNetwork

TOLERANCE = 1e-7
"""The integrator's relative tolerance for every cost that is reported."""

_SURVEY_STEPS = 50  # toward a steady state that Newton's method has not found, in a large network


class OdeObjective:
    """A study as a `LeastSquares`. Only the study is pickled; the rest is made on demand."""

    study: Study

    def __getstate__(self) -> dict[str, Study]:
        return {"study": self.study}

    @property
    def box(self) -> Box:
        return self.study.box

    @property
    def layout(self) -> JacobianLayout:
        return self._derivatives.layout

    def layout_for(self, accuracy: Accuracy) -> JacobianLayout:
        return self._usual.layout if accuracy.usual else self.layout

    @property
    def is_likelihood(self) -> bool:
        return self.study.likelihood is not None

    @cached_property
    def exact_cost(self) -> float:
        return 0.0 if self.is_likelihood else self._misfit.error_cost(10 * TOLERANCE)

    @property
    def plausible_cost(self) -> float:
        data, likelihood = self.study.measurements, self.study.likelihood
        if not data.sd_given or (likelihood and (likelihood.noise >= 0).any()):
            return np.inf
        chi2 = plausible_chi2(len(data.value))
        if likelihood is None:
            return chi2
        exact = likelihood.censored == 0
        floor = float(np.sum(self._misfit.log_width[exact] + np.log(2 * np.pi) / 2))
        return np.inf if likelihood.priors or likelihood.laplace.any() else floor + chi2 / 2

    @cached_property
    def flat_costs(self) -> tuple[float, float]:
        return flat_costs(self.study.measurements, self._misfit.log_base, self.study.likelihood)

    @cached_property
    def kinetic_orders(self) -> Bools:
        return _kinetic_orders(self.study, self.box)

    def assess(self, x: Floats, cutoff: float = np.inf, tolerance: float = TOLERANCE) -> Assessment:
        """Return costs and outcomes. A candidate above the cutoff is dropped early."""
        return self._assess(x, Effort(tolerance, cutoff))

    def survey(self, x: Floats, cutoff: float) -> Assessment:
        # One candidate that runs to the step limit would cost as much as hundreds of others.
        settles = bool(self._misfit.simulation.timetable.settles.any())
        steps = _SURVEY_STEPS if self.balances else np.inf
        hasty = self._assess(x, Effort(TOLERANCE, cutoff, 0.1, seeking_steps=steps, hasty=True))
        if np.isfinite(hasty.costs).any() or np.mean(hasty.status == Status.STEP_LIMIT) < 0.5:
            return replace(hasty, provisional=settles)
        patient = self.assess(x, cutoff)
        return replace(patient, work=patient.work + hasty.work)

    def residuals(self, x: Floats, accuracy: Accuracy, cutoff: float = np.inf) -> Residuals:
        return self.residuals_of_each(x[None], accuracy, cutoff)[0]

    def residuals_of_each(self, x: Floats, accuracy: Accuracy, cutoff: float) -> list[Residuals]:
        own = self._usual if accuracy.usual else self
        effort = Effort(
            accuracy.tolerance, cutoff, seeking_steps=accuracy.steps, timed_steps=accuracy.longest
        )
        found = own._compare(x, effort)
        return [
            Residuals(
                *((np.zeros(0), np.inf) if failed else own._misfit.residuals(found, row, accuracy)),
                Assessment(
                    found.costs[row : row + 1],
                    found.status[row : row + 1],
                    found.work * (row == 0),
                    steps=float(found.each_steps[row]),
                ),
            )
            for row, failed in enumerate(found.status)
        ]

    def with_solved(self, x: Floats, accuracy: Accuracy) -> Floats:
        return x

    def share_with(self, team: Team) -> None:
        owners = ["_misfit"]
        if self._network:
            balances = self._network.balances
            balances.paths.share_with(team, "balances.paths")
            owners += ["_squares", *["_usual._misfit"] * balances.mostly_hidden]
        for path in (f"{owner}.solver" for owner in owners):
            if isinstance(solver := attrgetter(path)(self), SharingSolver):
                solver.share_with(team, path)
        if block := self._derivatives.sharing:
            block.share_with(team, "_derivatives.sharing")

    def jacobian(self, part: int, x: Floats, accuracy: Accuracy) -> Jacobian | None:
        return (self._usual if accuracy.usual else self)._derivatives.jacobian(part, x, accuracy)

    def estimate(self, guess: Floats, rng: np.random.Generator) -> tuple[Floats, float] | None:
        if self._network:
            return self._network.estimate(guess, rng)
        if (regression := self._regression) is None or not regression.possible:
            return None
        return regression.estimate(guess, _kinetic_orders(self.study, self.study.box))

    @property
    def balances(self) -> Balances | None:
        return self._network.balances if self._network else None

    def _assess(self, x: Floats, effort: Effort) -> Assessment:
        return self._misfit.assess(x, effort)

    def _compare(self, x: Floats, effort: Effort) -> Comparison:
        return self._misfit.compare(x, effort)

    @cached_property
    def _misfit(self) -> Misfit:
        return misfit_of(self.study)

    @cached_property
    def _derivatives(self) -> Derivatives:
        return Derivatives(self._misfit)

    @cached_property
    def _regression(self) -> "SlopeRegression | None":
        if not isinstance(self._misfit.simulation.system, PowerLawSystem):
            return None
        from skerry.models.objectives.regression import SlopeRegression  # loads SciPy

        return SlopeRegression(self._squares)

    @cached_property
    def _network(self) -> "SteadyNetwork | None":
        if not len(rows := steady_rows(self._misfit)):
            return None
        from skerry.models.objectives.steady.network import SteadyNetwork  # loads SciPy

        return SteadyNetwork(self._squares, rows)

    @cached_property
    def _usual(self) -> "OdeObjective":
        assert self._network
        pulled = OdeObjective()
        pulled._misfit = self._network.usual_states()
        pulled.study = pulled._misfit.study
        return pulled

    @cached_property
    def _squares(self) -> Misfit:
        """The sum of squares that stands in for a likelihood, where only a start is wanted."""
        study, data = self.study, self.study.measurements
        if study.likelihood is None:
            return self._misfit
        if (study.likelihood.noise >= 0).any():
            logarithmic = np.array([each.transform != "linear" for each in study.observables])
            sd = curve_scales(data.experiment, data.observable, data.value, logarithmic)
            study = replace(study, measurements=replace(data, sd=sd, sd_given=False))
        return SumOfSquares(study, self._misfit.simulation.system)


def system_of(study: Study) -> System:
    if is_gma(study):
        return PowerLawSystem(study)
    from skerry.models.compiled.system import CompiledSystem

    return CompiledSystem(study)


def misfit_of(study: Study) -> Misfit:
    system = system_of(study)
    if study.likelihood is None:
        return SumOfSquares(study, system)
    return Posterior(study, system, study.likelihood)


def _kinetic_orders(study: Study, box: Box) -> Bools:
    orders = {order for flux in study.fluxes for _, order in flux.factors}
    meant = {e.values.get(o) for e in study.experiments for o in orders if isinstance(o, str)}
    chosen: Bools = np.array([name in meant for name in box.names], dtype=bool)
    return chosen & (box.lower <= 0) & (box.upper >= 0)
