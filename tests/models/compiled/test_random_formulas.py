"""Values and derivatives of random formulas, in routines and on the tape, against NumPy."""

from typing import get_args

import numpy as np
import pytest

from skerry.models.compiled.gradients import Gradients
from skerry.models.compiled.graph import Graph
from skerry.models.compiled.memory import assemble
from skerry.models.compiled.routines import routines
from skerry.models.compiled.translation import Reading, Translation
from skerry.models.formulas.expression import Apply, Operator
from skerry.models.formulas.formula_set import FormulaSet
from skerry.models.kernel.machine import kernel

NUMPY = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power,
    "neg": np.negative, "exp": np.exp, "log": np.log, "log2": np.log2, "log10": np.log10,
    "abs": np.abs, "min": np.minimum, "max": np.maximum, "sin": np.sin, "cos": np.cos,
    "atan": np.arctan, "floor": np.floor, "<": np.less, "<=": np.less_equal, "if": np.where,
}  # fmt: skip
NAMES, LANES = ("x", "y", "k"), 8  # k does not vary


def random_formula(rng, depth, operator=None, clipped=False):
    if not operator and (not depth or rng.random() < 0.2):
        return [*NAMES, *NAMES, 2.0, -3.0, 0.5, 1.7][rng.integers(10)]
    operator = operator or str(rng.choice(list(NUMPY)))
    count = getattr(NUMPY[operator], "nin", 3)
    arguments = [random_formula(rng, depth - 1, None, clipped) for _ in range(count)]
    if operator == "^" and clipped and arguments[1] not in (2.0, -3.0):
        arguments[0] = Apply("abs", (arguments[0],))
    return Apply(operator, tuple(arguments))


def by_numpy(formula, inputs, strict=False):
    """NumPy gives 1 for NaN ^ 0 and 1 ^ NaN, unless it is made `strict`."""
    if not isinstance(formula, Apply):
        return inputs[NAMES.index(formula)] if formula in NAMES else np.full(LANES, formula)
    arguments = [by_numpy(each, inputs, strict) for each in formula.arguments]
    with np.errstate(all="ignore"):
        value = NUMPY[formula.operator](*arguments) * 1.0
    return np.where(strict & (formula.operator == "^") & np.isnan(arguments).any(0), np.nan, value)


def sample(seed, clipped):
    rng = np.random.default_rng(seed)
    formulas = [random_formula(rng, 3, each, clipped) for each in get_args(Operator) * 5]
    return formulas, rng.uniform(-1, 3, (len(NAMES), LANES))


@pytest.mark.parametrize("seed", range(4))
def test_the_tape_agrees_with_numpy_even_where_there_is_no_value(seed):
    formulas, inputs = sample(seed, clipped=False)
    tape = FormulaSet((f, [i], lambda name: [NAMES.index(name)]) for i, f in enumerate(formulas))
    expected = np.array([by_numpy(each, inputs) for each in formulas])
    assert np.isnan(expected).any()
    found = tape(inputs.T).T
    assert found == pytest.approx(expected, rel=1e-10, nan_ok=True)


@pytest.mark.parametrize("seed", range(4))
def test_routines_give_the_values_and_derivatives_of_every_operator(seed):
    (formulas, inputs), graph = sample(seed, clipped=True), Graph()
    loads = {name: graph.load(1 + i, varying=name != "k") for i, name in enumerate(NAMES)}
    roots = list(map(Translation(graph, loads.get, {}, Reading.NONE), formulas))
    gradients = Gradients(graph, {loads["x"]: 0, loads["y"]: 1})
    wanted = roots + [gradients[root].get(i, graph.zero) for i in range(2) for root in roots]
    program, constants = assemble(graph, [[], list(enumerate(wanted, 4))], 0, 4 + len(wanted))
    memory = np.zeros((4 + len(wanted) + constants, LANES))
    memory[1:4] = inputs
    for which in range(2):
        kernel(routines, LANES, program).bind()(memory=memory, which=which)
    values, *slopes = memory[4 : 4 + len(wanted)].reshape(3, len(roots), LANES)

    def at(move):
        return np.array([by_numpy(each, inputs + move[:, None], strict=True) for each in formulas])

    exact = at(np.zeros(3))
    assert values == pytest.approx(exact, rel=1e-4, abs=1e-9, nan_ok=True)  # sin(exp(exp(x)))
    assert np.isclose(values, exact, 1e-10, 1e-10, equal_nan=True).mean() > 0.99
    for slope, move in zip(slopes, 1e-6 * np.eye(3), strict=False):
        with np.errstate(invalid="ignore"):
            expected = (at(move) - at(-move)) / 2e-6
        known = (np.abs(expected) < 1e3) & (np.abs(values) < 1e3) & np.isfinite(slope)
        assert known.mean() > 0.75
        assert slope[known] == pytest.approx(expected[known], rel=1e-4, abs=1e-6)
