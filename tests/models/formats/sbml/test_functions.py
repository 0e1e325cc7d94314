"""The functions of MathML and PEtab, as rewritten in a formula's few operators."""

import math
import operator

import libsbml
import numpy as np
import pytest

from skerry.models.core.errors import InputError
from skerry.models.formats.petab.formulas import parse
from skerry.models.formats.sbml.mathml import Translator
from skerry.models.formulas.algebra import Expansion, apply, rewrite


def mathml(text):
    return Translator([])(libsbml.parseL3Formula(text))


def value(formula, **values):
    return rewrite(formula, lambda name: float(values[name]))


INSIDE, OUTSIDE, ANY = (-0.9, -0.2, 0.3, 1 - 1e-3), (-7.0, -1.5, 1.2, 30.0), (-40, -1.3, 0.4, 2.5)
UNARY = {
    "tan": (math.tan, ANY), "cot": (lambda x: 1 / math.tan(x), ANY),
    "sec": (lambda x: 1 / math.cos(x), ANY), "csc": (lambda x: 1 / math.sin(x), ANY),
    "sinh": (math.sinh, ANY), "cosh": (math.cosh, ANY), "tanh": (math.tanh, (*ANY, 1e4, -1e4)),
    "coth": (lambda x: 1 / math.tanh(x), ANY), "sech": (lambda x: 1 / math.cosh(x), ANY),
    "csch": (lambda x: 1 / math.sinh(x), ANY), "arcsin": (math.asin, (*INSIDE, -1, 1)),
    "arccos": (math.acos, (*INSIDE, -1, 1)), "arctan": (math.atan, ANY),
    "arccot": (lambda x: math.atan(1 / x), ANY), "arcsec": (lambda x: math.acos(1 / x), OUTSIDE),
    "arccsc": (lambda x: math.asin(1 / x), OUTSIDE), "arcsinh": (math.asinh, (*ANY, -1e9)),
    "arccosh": (math.acosh, (1, 1.2, 30)), "arctanh": (math.atanh, INSIDE),
    "arccoth": (lambda x: math.atanh(1 / x), OUTSIDE), "sqrt": (math.sqrt, (0, 2)),
    "arcsech": (lambda x: math.acosh(1 / x), (0.3, 1)), "ln": (math.log, (0.3, 2)),
    "arccsch": (lambda x: math.asinh(1 / x), ANY), "log10": (math.log10, (0.3, 2)),
}  # fmt: skip
BINARY = {
    "x == y": operator.eq, "x != y": operator.ne, "x > y": operator.gt, "x >= y": operator.ge,
    "x < y": operator.lt, "x <= y": operator.le, "x && y": lambda x, y: bool(x and y),
    "x || y": lambda x, y: bool(x or y), "!x + y": lambda x, y: (not x) + y,
    "min(x, y)": min, "max(x, y)": max, "piecewise(x, y, 7)": lambda x, y: x if y else 7,
}  # fmt: skip
MATHML = {
    "xor(x, y, true)": lambda x, y: bool(x) == bool(y),
    "implies(x, y)": lambda x, y: bool(not x or y),
    "ceil(x) + floor(y)": lambda x, y: math.ceil(x) + math.floor(y),
    "rem(x, y + 4)": lambda x, y: math.fmod(x, y + 4),
    "quotient(x, y + 4)": lambda x, y: math.trunc(x / (y + 4)),
    "root(3, x) + log(3, y + 4)": lambda x, y: np.cbrt(x) + math.log(y + 4, 3),
    "lt(x, y, 2)": lambda x, y: x < y < 2,
    "max(x, y, 1, -x)": lambda x, y: max(x, y, 1, -x),
}
GRID = [(x, y) for x in (-5.5, -2, 0, 1, 2.5, 9) for y in (-2, 0, 1, 2.5)]


@pytest.mark.parametrize("read", [parse, mathml])
def test_functions_agree_with_the_standard_library(read):
    for name, (function, points) in UNARY.items():
        found = [value(read(f"{name}(x)"), x=x) for x in points]
        assert found == pytest.approx([function(x) for x in points], rel=1e-12, abs=1e-15), name
    for text, function in (BINARY | (MATHML if read is mathml else {})).items():
        found = [value(read(text), x=x, y=y) for x, y in GRID]
        assert found == pytest.approx([float(function(x, y)) for x, y in GRID]), text


def test_a_logarithm_takes_its_base_last_in_petab_and_is_natural_without_one():
    assert [parse("log(81, 3)"), parse("log(exp(2))"), parse("2**3")] == pytest.approx([4, 2, 8])


def test_a_number_in_e_notation_is_the_nearest_float():
    assert [mathml(text) for text in ("1.25e-7", "8.3e-12", "7e22")] == [1.25e-7, 8.3e-12, 7e22]


def test_long_sums_and_long_chains_of_rules_need_no_deep_stack():
    terms = [f"x{i}" for i in range(1500)]
    assert parse(" + ".join(terms)).arguments == tuple(terms)
    assert mathml(" + ".join(terms)).arguments == tuple(terms)
    rules = {f"x{i}": apply("+", f"x{i + 1}", 1.0) for i in range(3000)}
    assert Expansion(rules.get)("x0") == apply("+", 3000.0, "x3000")


@pytest.mark.parametrize("name", ["+", "*", "/"])
def test_rules_that_double_in_size_are_refused(name):
    rules = {f"x{i}": apply(name, f"x{i + 1}", f"x{i + 1}") for i in range(80)}
    with pytest.raises(InputError, match="more than 200,000 operations"):
        Expansion(rules.get)("x0")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os').system('touch made')", "syntax error at character 12"),
        ("a.b", "syntax error"),
        ("exec(a)", "function 'exec' is not supported"),
        ("sin(a, b)", "cannot take 2 arguments"),
        ("piecewise(a, b)", "when no condition holds"),
        ("(" * 2000 + "a" + ")" * 2000, "nested too deeply"),
        ("a+" * 60_000 + "a", "more than 100,000 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_text_that_is_no_formula_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)


def test_a_tower_of_powers_is_worked_out_in_floating_point():
    assert parse("9^9^9^9^9") == math.inf
