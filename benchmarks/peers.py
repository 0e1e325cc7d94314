"""The reference problems in other simulators, each driven the fastest way that we know.

Those problems measure bare states, and their experiments differ only in initial values.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import skerry
from skerry.models.core.arrays import Floats
from skerry.models.formulas.expression import Apply, Expression


class Simulator:
    """Gives the measurements' simulated values, or NaN, for rows of parameters."""

    def __init__(self, problem: skerry.Problem) -> None:
        self.study = study = problem.study
        data = study.measurements
        column = np.array([study.states.index(each.formula) for each in study.observables])
        self.experiments = []
        for place, experiment in enumerate(study.experiments):
            own = data.experiment == place
            times = np.union1d(0.0, data.time[own])
            initial = np.array([experiment.initial[state] for state in study.states], float)
            cells = times.searchsorted(data.time[own]), column[data.observable[own]]
            self.experiments.append((initial, times, own, cells))

    def predict(self, x: Floats) -> Floats:
        raise NotImplementedError

    def residuals(self, x: Floats) -> Floats:
        return (self.predict(x) - self.study.measurements.value) / self.study.measurements.sd

    def costs(self, x: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.nan_to_num(np.square(self.residuals(x)).sum(axis=1), nan=np.inf)

    def build(self, tree: Expression, parameter: Callable[[str], Any]) -> Any:
        """Return a number, or what `parameter` makes of an estimated parameter's name."""
        if isinstance(tree, Apply):
            assert tree.operator == "neg"
            return -self.build(tree.arguments[0], parameter)
        meant = self.study.experiments[0].values[tree] if isinstance(tree, str) else tree
        return parameter(meant) if isinstance(meant, str) else meant


class RoadRunner(Simulator):
    METHODS = ("adams", "bdf", "rk45")

    def __init__(self, problem: skerry.Problem) -> None:
        import roadrunner

        super().__init__(problem)
        roadrunner.Logger.setLevel(roadrunner.Logger.LOG_FATAL)
        self._runner = roadrunner.RoadRunner(self._sbml())
        self._runner.timeCourseSelections = list(self.study.states)
        known = self._runner.model.getGlobalParameterIds()
        assert list(known) == list(self.study.box.names)

    def configure(self, method: str, tolerance: float, floor: float = 1e-6) -> "RoadRunner":
        self._runner.setIntegrator("rk45" if method == "rk45" else "cvode")
        integrator = self._runner.integrator
        if method == "rk45":
            integrator.epsilon, integrator.variable_step_size = tolerance, False
        else:
            integrator.stiff, integrator.maximum_num_steps = method == "bdf", 20_000
            integrator.relative_tolerance = tolerance
            integrator.absolute_tolerance = floor * tolerance
        return self

    def predict(self, x: Floats) -> Floats:
        model = self._runner.model
        predicted = np.full((len(x), len(self.study.measurements.value)), np.nan)
        for row, parameters in zip(predicted, x, strict=True):
            model.setGlobalParameterValues(parameters)
            for initial, times, own, cells in self.experiments:
                model.setTime(0.0)
                model.setFloatingSpeciesAmounts(initial)
                try:
                    row[own] = np.asarray(self._runner.simulate(times=times))[cells]
                except RuntimeError:
                    break
        return predicted

    def _sbml(self) -> str:
        import libsbml

        document = libsbml.SBMLDocument(2, 4)
        model = document.createModel()
        cell = model.createCompartment()
        cell.setId("cell"), cell.setSize(1)
        for state in self.study.states:
            species = model.createSpecies()
            species.setId(state), species.setCompartment("cell"), species.setInitialAmount(1)
            species.setHasOnlySubstanceUnits(True)
        for name in self.study.box.names:
            parameter = model.createParameter()
            parameter.setId(name), parameter.setValue(1)
        for flux in self.study.fluxes:
            reaction = model.createReaction()
            reaction.setId(flux.name)
            for state, change in flux.stoichiometry.items():
                part = reaction.createProduct() if change > 0 else reaction.createReactant()
                part.setSpecies(state), part.setStoichiometry(abs(change))
            constant, factors = 1.0, []
            for base, order in flux.factors:
                base = base if base in self.study.states else self.build(base, str)
                order = self.build(order, str)
                if isinstance(base, float) and isinstance(order, float):
                    constant *= base**order
                else:
                    factors.append(base if order == 1.0 else f"pow({base}, {order})")
            formula = " * ".join(factors + [repr(constant)] * (constant != 1))
            reaction.createKineticLaw().setMath(libsbml.parseL3Formula(formula))
        return str(libsbml.writeSBMLToString(document))


class Heyoka(Simulator):
    """Batch mode, with each state's logarithm shared among the fluxes, as in skerry."""

    def __init__(
        self, problem: skerry.Problem, batch: int, tolerance: float, compact: bool
    ) -> None:
        import heyoka

        super().__init__(problem)
        place = {name: index for index, name in enumerate(self.study.box.names)}
        states = {name: heyoka.expression(name) for name in self.study.states}
        flows: dict[str, list[Any]] = {name: [] for name in states}
        for flux in self.study.fluxes:
            constants, logs = [], []
            for base, order in flux.factors:
                power = self.build(order, lambda name: heyoka.par[place[name]])
                if base in states:
                    logs.append(power * heyoka.log(states[base]))
                else:
                    constants.append(self.build(base, lambda n: heyoka.par[place[n]]) ** power)
            rate = math.prod(constants) * (heyoka.exp(heyoka.sum(logs)) if logs else 1.0)
            for state, change in flux.stoichiometry.items():
                flows[state].append(change * rate)
        self._batch = batch
        self._integrator = heyoka.taylor_adaptive_batch(
            [(states[name], heyoka.sum(terms)) for name, terms in flows.items()],
            np.ones((len(states), batch)),
            tol=tolerance,
            compact_mode=compact,
            fast_math=True,
        )
        self._grids = [
            np.repeat(times[:, None], batch, axis=1) for _, times, _, _ in self.experiments
        ]

    def predict(self, x: Floats) -> Floats:
        integrator = self._integrator
        predicted = np.empty((len(self.study.measurements.value), len(x)))
        for first in range(0, len(x), self._batch):
            batch = slice(first, first + self._batch)
            integrator.pars[:] = x[batch].T
            for (initial, _, own, cells), grid in zip(self.experiments, self._grids, strict=True):
                integrator.set_time(0.0)
                integrator.state[:] = initial[:, None]
                predicted[own, batch] = integrator.propagate_grid(grid, max_steps=5000)[1][cells]
        return predicted.T


class SciPy(Simulator):
    """A slow, tight solution that judges the others."""

    def predict(self, x: Floats) -> Floats:
        from scipy.integrate import solve_ivp

        study = self.study
        changes = np.array(
            [[f.stoichiometry.get(s, 0) for f in study.fluxes] for s in study.states]
        )
        predicted = np.empty((len(x), len(study.measurements.value)))
        for row, parameters in zip(predicted, x, strict=True):
            value = dict(zip(study.box.names, parameters, strict=True)).__getitem__
            constants, orders = np.ones(len(study.fluxes)), np.zeros(changes.T.shape)
            for place, flux in enumerate(study.fluxes):
                for base, order in flux.factors:
                    if base in study.states:
                        orders[place, study.states.index(base)] = self.build(order, value)
                    else:
                        constants[place] *= self.build(base, value) ** self.build(order, value)

            # In the logarithms of the states, so that the smallest are as exact as any.
            def flows(logs: Floats, k: Floats = constants, g: Floats = orders) -> Floats:
                return changes * (k * np.exp(g @ logs)) / np.exp(logs)[:, None]

            for initial, times, own, cells in self.experiments:
                solution = solve_ivp(
                    lambda _, y: flows(y).sum(axis=1),
                    (0, times[-1]),
                    np.log(initial),
                    "LSODA",
                    times,
                    jac=lambda _, y, g=orders: flows(y) @ g - np.diag(flows(y).sum(axis=1)),
                    rtol=1e-12,
                    atol=1e-12,
                )
                row[own] = np.exp(solution.y.T[cells])
        return predicted
