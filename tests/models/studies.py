"""Builds studies with all that the engine can do, which is more than a problem file can say."""

import ast
from dataclasses import replace

import numpy as np

from skerry.models.core.box import Box
from skerry.models.core.least_squares import Accuracy
from skerry.models.formulas.expression import TIME, Apply
from skerry.models.objectives.derivatives import Derivatives
from skerry.models.problem import Problem
from skerry.models.study.description import Event, Experiment, Flux, Measurements, Observable, Study

_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}


def formula(text):
    """Read Python's notation, with `t` for the time and `where` for a choice."""

    def read(node):
        match node:
            case ast.Constant(value):
                return float(value)
            case ast.Name(name):
                return TIME if name == "t" else name
            case ast.UnaryOp(_, operand):
                return Apply("neg", (read(operand),))
            case ast.BinOp(left, sign, right):
                return Apply(_SIGNS[type(sign)], (read(left), read(right)))
            case ast.Call(ast.Name(name), arguments):
                return Apply("if" if name == "where" else name, tuple(map(read, arguments)))
            case ast.Compare(left, [sign], [right]):
                pair = (read(left), read(right))[:: 1 if type(sign) in (ast.Lt, ast.LtE) else -1]
                return Apply("<" if type(sign) in (ast.Lt, ast.Gt) else "<=", pair)

    return text if isinstance(text, Apply) else read(ast.parse(str(text), mode="eval").body)


def event(trigger, at_start=False, **assign):
    return Event("e", formula(trigger), {n: formula(f) for n, f in assign.items()}, at_start)


def equations(
    slopes, times=(1.0,), *, start=(), estimated=(), fixed=(), events=(), observed=None,
    signed=True, rest=None,
):  # fmt: skip
    """Make a problem from {state: slope} that measures the first state, or else `observed`.

    States start at 0 unless `start` names them. `rest` holds the fixed values of an equilibration.
    """
    names, times = tuple(estimated), np.array(times, dtype=float)
    lower, upper = np.array([estimated[name] for name in names], float).reshape(-1, 2).T
    values = {name: name for name in names} | {n: float(v) for n, v in dict(fixed).items()}
    initial = {state: formula(dict(start).get(state, 0)) for state in slopes}
    experiments = [Experiment("run", initial, values, {}, (), None, {})]
    if rest is not None:
        before = replace(experiments[0], name="rest", values=values | rest)
        experiments = [replace(experiments[0], initial={}, steady_state="rest"), before]
    first = np.zeros(len(times), np.int64)
    study = Study(
        source="test",
        states=tuple(slopes),
        inputs=(),
        fluxes=tuple(Flux(f"d{s}", {s: 1.0}, ((formula(f), 1.0),)) for s, f in slopes.items()),
        observables=(Observable("y", formula(observed or next(iter(slopes))), "linear"),),
        experiments=tuple(experiments),
        box=Box(names, lower, upper, np.zeros(len(names), bool), np.full(len(names), np.nan)),
        measurements=Measurements(first, first, times, 0.0 * first, 1.0 + first, True),
        document={},
        events=tuple(events),
        signed=signed,
    )
    return Problem.from_study(study)


def linearised(objective, x, stored=None):
    """Return the residuals and the whole Jacobian. `stored` overrules how a problem holds it."""
    x, accuracy = np.array(x, float), Accuracy(1e-9)
    source = objective if stored is None else Derivatives(objective._misfit, stored)
    residuals = objective.residuals(x, accuracy).values
    matrix = np.zeros((len(residuals), len(x) + source.layout.solved))
    for number, part in enumerate(source.layout.parts):
        block = source.jacobian(number, x, accuracy)
        columns = [block.times(direction) for direction in np.eye(len(part.parameters))]
        matrix[part.rows, part.parameters] = np.transpose(columns)
    return residuals, matrix[:, : len(x)]


def central(function, x, step=1e-4):
    """Return central differences by each parameter, in the last axis."""
    x = np.array(x, float)
    moves = np.diag(step * np.abs(x))
    return np.stack([(function(x + m) - function(x - m)) / (2 * m.sum()) for m in moves], axis=-1)
