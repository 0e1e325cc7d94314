"""The cost of a power-law problem by SciPy's integrators, to confirm what skerry reports."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

import skerry
from benchmarks.power_laws import PowerLaws, matrix
from skerry.models.core.arrays import Floats
from skerry.models.formulas.expression import Apply, Expression
from skerry.models.study.description import Experiment, Study

TOLERANCE = 1e-9  # at 1e-6, an ill-conditioned fit's cost is off in its fourth digit
_OPERATORS: dict[str, Callable[..., float]] = {
    "+": lambda *terms: sum(terms),
    "*": lambda *factors: math.prod(factors),
    "-": lambda a, b: a - b,
    "/": lambda a, b: a / b,
    "^": math.pow,
    "neg": lambda a: -a,
}


class Confirmation(NamedTuple):
    cost: float
    unstable: list[str]  # experiments whose steady state has a growing mode


def started(
    study: Study, x: Floats, experiment: Experiment
) -> tuple[PowerLaws, dict[str, float], Floats]:
    """Return an experiment's model, its inputs and parameters, and its states at time 0."""
    estimated = dict(zip(study.box.names, x, strict=True))
    scope = {name: _value(each, estimated) for name, each in experiment.values.items()}
    initial = {name: _value(each, estimated) for name, each in experiment.initial.items()}
    for before in study.experiments:
        if before.name == experiment.steady_state:
            model, _, states = started(study, x, before)
            initial = (
                dict(zip(study.states, model.settle(states, TOLERANCE), strict=True)) | initial
            )
    changes = matrix([flux.stoichiometry for flux in study.fluxes], study.states).T.tocsr()
    orders, constants = _kinetics(study, scope)
    model = PowerLaws(changes, matrix(orders, study.states), constants)
    return model, scope, np.array([initial[name] for name in study.states])


def confirm(problem: skerry.Problem, x: Floats) -> Confirmation:
    """Integrate every experiment from its initial values, or raise `Unsettled`."""
    study, data = problem.study, problem.data
    if study.likelihood or any(each.doses or each.schedules for each in study.experiments):
        raise ValueError("Only sums of squares without doses or schedules can be confirmed.")
    names = [*study.states, *(flux.name for flux in study.fluxes)]
    predicted, unstable = np.empty(len(data.value)), []
    for place in np.unique(data.experiment):
        model, scope, initial = started(study, x, study.experiments[place])
        own = data.experiment == place
        times = np.unique(data.time[own])
        finite = times[np.isfinite(times)]
        course = list(model.course(initial, finite)) if len(finite) else []
        if np.isinf(times[-1]):
            course.append(model.settle(initial, TOLERANCE))
            growth = model.eigenvalues(course[-1])
            if growth.max() > 1e-13 * abs(growth).max():
                unstable.append(study.experiments[place].name)
        for time, states in zip(times, course, strict=True):
            scope |= dict(zip(names, [*states, *model.fluxes(states)], strict=True))
            for row in np.flatnonzero(own & (data.time == time)):
                predicted[row] = _value(study.observables[data.observable[row]].formula, scope)
    misfit = predicted - data.value
    for transform, log in (("log", np.log), ("log10", np.log10)):
        rows = np.array([o.transform == transform for o in study.observables])[data.observable]
        misfit[rows] = log(predicted[rows] / data.value[rows])
    return Confirmation(float(np.sum((misfit / data.sd) ** 2)), unstable)


def _kinetics(study: Study, scope: Mapping[str, float]) -> tuple[list[dict[str, float]], Floats]:
    states, orders, constants = set(study.states), [], []
    for flux in study.fluxes:
        factors = [(base, _value(order, scope)) for base, order in flux.factors]
        orders.append({str(base): order for base, order in factors if base in states})
        constants.append(math.prod(_value(b, scope) ** g for b, g in factors if b not in states))
    return orders, np.array(constants, float)


def _value(tree: Expression, scope: Mapping[str, float]) -> float:
    if isinstance(tree, Apply):
        return _OPERATORS[tree.operator](*(_value(each, scope) for each in tree.arguments))
    return scope[tree] if isinstance(tree, str) else tree
