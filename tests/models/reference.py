"""Problems for tests, and a plain SciPy simulation that shares no numerics with the kernels."""

import itertools
import json
import math

import numpy as np
from scipy.integrate import solve_ivp

from skerry.models.formulas.expression import Apply
from skerry.models.problem import Problem

OPERATORS = {
    "+": lambda *terms: sum(terms),
    "*": lambda *factors: math.prod(factors),
    "-": lambda a, b: a - b,
    "/": lambda a, b: a / b,
    "^": lambda a, b: max(a, 0.0) ** b,
    "neg": lambda a: -a,
    "exp": math.exp,
    "log": math.log,
    "log2": math.log2,
    "log10": math.log10,
}


def model(states, fluxes, parameters=None, times=(1.0,), observable="X", value=1.0, **tables):
    """Make a problem from {"A -> B": rate}, measuring one observable with an sd of 1."""
    data = {"time": list(times), "observable": [observable] * len(times)}
    data |= {"value": np.broadcast_to(value, len(times)), "sd": np.ones(len(times))}
    return Problem(
        states=states,
        fluxes={f"v{i}": {"reaction": r, "rate": v} for i, (r, v) in enumerate(fluxes.items())},
        parameters={
            name: {"bounds": each} if isinstance(each, list) else each
            for name, each in (parameters or {}).items()
        },
        **{"data": data, **tables},
    )


def published(folder, name):
    """Return a reference problem, its true parameters if it has any, and its reference cost."""
    problem = Problem.load(folder / "problems" / name / "problem.toml")
    known = json.loads((folder / "problems" / name / "reference.json").read_text())
    if "true_parameters" not in known:
        return problem, None, known["best_known_cost"]
    x = np.array([known["true_parameters"][each] for each in problem.parameter_names])
    return problem, x, known["cost_at_true_parameters"]


def value_of(expression, scope):
    if isinstance(expression, Apply):
        return OPERATORS[expression.operator](*(value_of(a, scope) for a in expression.arguments))
    return scope[expression] if isinstance(expression, str) else expression


def predict(problem, x, method="LSODA"):
    """Simulate each measurement. A steady state is taken at time 10,000."""
    study, data = problem.study, problem.study.measurements
    estimated = dict(zip(problem.parameter_names, x, strict=True))
    by_name = {experiment.name: experiment for experiment in study.experiments}

    def symbols(experiment, time, states):
        scope = {name: value_of(value, estimated) for name, value in experiment.values.items()}
        for name, schedule in experiment.schedules.items():
            levels = [value_of(value, estimated) for value in schedule.values]
            step = levels[max(np.searchsorted(schedule.times, time, "right") - 1, 0)]
            linear = np.interp(time, schedule.times, levels)
            scope[name] = step if schedule.interpolation == "step" else linear
        scope |= dict(zip(study.states, states, strict=True))
        for flux in study.fluxes:
            scope[flux.name] = math.prod(value_of(Apply("^", pair), scope) for pair in flux.factors)
        return scope

    def advance(experiment, states, start, end):
        def slopes(time, states):
            scope = symbols(experiment, min(time, np.nextafter(end, 0)), states)
            return [
                sum(flux.stoichiometry.get(state, 0) * scope[flux.name] for flux in study.fluxes)
                for state in study.states
            ]

        return solve_ivp(slopes, (start, end), states, method, rtol=1e-11, atol=1e-15).y[:, -1]

    def vector(amounts, default):
        pairs = zip(study.states, default, strict=True)
        return np.array([value_of(amounts.get(state, old), estimated) for state, old in pairs])

    predicted, zeros = np.empty(len(data.time)), np.zeros(len(study.states))
    times = np.minimum(data.time, 1e4)
    for place, experiment in enumerate(study.experiments):
        states = zeros
        if before := by_name.get(experiment.steady_state):
            states = advance(before, vector({**before.initial, **experiment.origin}, zeros), 0, 1e4)
        states, own = vector(experiment.initial, states), data.experiment == place
        knots = {0.0, *times[own], *(dose.time for dose in experiment.doses)}
        knots |= {time for schedule in experiment.schedules.values() for time in schedule.times}
        for start, end in itertools.pairwise([0.0, *sorted(knots)]):
            states = advance(experiment, states, start, end) if end > start else states
            for dose in experiment.doses:
                states = states + vector(dose.add, zeros) * (dose.time == end)
            scope = symbols(experiment, end, states)
            for row in np.flatnonzero(own & (times == end)):
                predicted[row] = value_of(study.observables[data.observable[row]].formula, scope)
    return predicted


def simulated(problem_with, x, noise=0.0, seed=0):
    """Return `problem_with(data)` for data that SciPy simulated at the points of its own data."""
    blank = problem_with(None)
    study, points = blank.study, blank.study.measurements
    true = predict(blank, x)
    logged = np.array([each.transform != "linear" for each in study.observables])[points.observable]
    sd = max(noise, 0.01) * np.where(logged, 1.0, np.abs(true) + 0.01 * np.abs(true).max())
    draws = sd * np.random.default_rng(seed).normal(size=len(true)) * (noise > 0)
    return problem_with(
        {
            "experiment": [study.experiments[each].name for each in points.experiment],
            "time": points.time,
            "observable": [study.observables[each].name for each in points.observable],
            "value": np.where(logged, true * np.exp(draws), true + draws),
            "sd": sd,
        }
    )


def points(experiments, observables, times):
    rows = list(itertools.product(experiments, observables, times))
    columns = zip(("experiment", "observable", "time"), zip(*rows, strict=True), strict=True)
    return {name: list(column) for name, column in columns} | {"value": np.ones(len(rows))}


FEATURES_TRUE = np.array([1.3, -0.6, 0.8, 0.7, 1.1, 0.9, 0.6, 0.8, 1.2, 0.4, 0.5, 1.5, 2.0])


def every_feature(data=None):
    """A small pathway that uses all that a problem file can say."""
    names = ["rest", "step", "ramp", "kick"]
    times = [0, 0.5, 1, 2, 3, 4.5, 6, np.inf]
    return Problem(
        states={"A": "a0", "B": 0.7, "C": 0},
        inputs={"S": 1},
        fluxes={
            "make": {"reaction": "-> A", "rate": "k1 * B^g1 * S^0.5"},
            "bind": {"reaction": "2 A -> B", "rate": "k2 * A^g2"},
            "turn": {"reaction": "B -> 0.5 C", "rate": "k3 * B^(2 * g2) * A^0.2"},
            "lose": {"reaction": "C ->", "rate": "k4 * C^0.6"},
        },
        observables={
            "total": "gain * (A + 2 * B) / (1 + exp(-C))",
            "blot": {"formula": "B * S", "transform": "log"},
        },
        parameters={
            "k1": {"bounds": [0.01, 100], "scale": "log"},
            "g1": {"bounds": [-2, 0]},
            "k2": {"bounds": [0, 5]},
            "g2": {"bounds": [0.2, 2]},
            "k3": {"bounds": [0.01, 100], "scale": "log"},
            "k4": {"bounds": [0.01, 100], "scale": "log"},
            "a0": {"bounds": [0.1, 3], "per_experiment": True},
            "knockdown": {"bounds": [0.1, 1]},
            "bolus": {"bounds": [0, 2]},
            "peak": {"bounds": [0.5, 5]},
            "gain": {"bounds": [0.1, 10], "scale": "log"},
        },
        experiments={
            "rest": {"k2": "k2 * knockdown"},
            "step": {"S": {"times": [0, 2], "values": [2, 0.3], "interpolation": "step"}},
            "ramp": {"S": {"times": [1, 4], "values": [0.5, "peak"], "interpolation": "linear"}},
            "kick": {
                "A": 2,
                "doses": [{"time": 0, "add": {"B": 0.2}}, {"time": 3, "add": {"C": "bolus"}}],
            },
            "rested": {"steady_state": "still", "S": 3, "C": 0.1},
            "still": {"S": 0.5, "A": 1},
        },
        data=data or points([*names, "rested"], ["A", "C", "bind", "total", "blot"], times),
    )


def chain(states, data=None, unit=1.0):
    """A pathway with feedback, with its concentrations in any unit. Return its true values too."""
    rng = np.random.default_rng(states)
    names = [f"X{i}" for i in range(states)]
    fluxes = {"v": {"reaction": "-> X0", "rate": f"k * {names[-1]}^g"}}
    orders = {"g": (-0.5, [-1, 0])}
    for i, (name, following) in enumerate(zip(names, [*names[1:], ""], strict=True)):
        fluxes[f"v{i}"] = {"reaction": f"{name} -> {following}", "rate": f"k{i} * {name}^g{i}"}
        orders[f"g{i}"] = (rng.uniform(0.4, 1.2), [0.1, 2])
    parameters, true = {}, []
    for name, (order, bounds) in orders.items():
        extremes = [k * unit ** (1 - g) for k in (0.03, 100) for g in bounds]
        parameters["k" + name[1:]] = {"bounds": [min(extremes), max(extremes)], "scale": "log"}
        parameters[name] = {"bounds": bounds}
        true += [rng.uniform(0.5, 2) * unit ** (1 - order), order]
    experiments = {f"e{e}": {n: unit * rng.uniform(0.2, 3) for n in names} for e in range(3)}
    problem = Problem(
        states=dict.fromkeys(names, unit),
        fluxes=fluxes,
        parameters=parameters,
        experiments=experiments,
        data=data or points(experiments, names, [0.2, 0.5, 1, 1.5, 2, 3, 5]),
    )
    return problem, np.array(true)


def simulated_chain(states, noise=0.0):
    true = chain(states)[1]
    return simulated(lambda data: chain(states, data)[0], true, noise), true
