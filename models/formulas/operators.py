"""The operators of formulas, each with its value, its derivatives and its spellings.

A function that can be written with these, such as tanh, belongs in `functions.py` instead.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from skerry.models.formulas.expression import Operator
from skerry.models.kernel.emit import Value


@dataclass(frozen=True)
class Definition:
    mathml: str
    value: Callable[..., Any]  # in NumPy
    slope: Callable[..., Any]  # by argument i, given i, the value and the arguments
    instruction: Callable[..., Value]  # in a kernel, with the C library's accuracy
    arguments: int = 1  # of the instruction; a longer sum or product is taken in pairs
    binding: int = 0  # how tightly a sign binds; 0 for what is written as a call


def _intrinsic(name: str) -> Callable[..., Value]:
    return lambda *arguments: arguments[0].code.intrinsic(name, *arguments)


def _function(mathml: str, name: str, slope: Callable[[Any, Any], Any]) -> Definition:
    """Define a function that NumPy and LLVM know by one name. `slope` takes y and x."""
    return Definition(mathml, getattr(np, name), lambda i, y, x: slope(y, x), _intrinsic(name))


def _comparison(mathml: str, holds: Callable[[Any, Any], Any]) -> Definition:
    def instruction(a: Value, b: Value) -> Value:
        return a.code.select(holds(a, b), 1.0, 0.0)

    return Definition(mathml, lambda a, b: holds(a, b) + 0.0, lambda *_: 0.0, instruction, 2)


OPERATORS: Mapping[Operator, Definition] = {
    "+": Definition("plus", lambda *a: reduce(np.add, a), lambda *_: 1.0, Value.__add__, 2, 1),
    "*": Definition(
        "times",
        lambda *a: reduce(np.multiply, a),
        lambda i, y, *a: reduce(np.multiply, (*a[:i], *a[i + 1 :]), 1.0),
        Value.__mul__,
        2,
        2,
    ),
    "-": Definition("minus", np.subtract, lambda i, *_: -1.0 if i else 1.0, Value.__sub__, 2, 1),
    "/": Definition(
        "divide", np.divide, lambda i, y, a, b: -y / b if i else 1 / b, Value.__truediv__, 2, 2
    ),
    "^": Definition(
        "power",
        np.power,
        lambda i, y, a, b: y * np.log(a) if i else b * a ** (b - 1),
        _intrinsic("pow"),
        2,
        3,
    ),
    "neg": Definition("minus", np.negative, lambda *_: -1.0, Value.__neg__, 1, 1),
    "exp": _function("exp", "exp", lambda y, x: y),
    "log": _function("ln", "log", lambda y, x: 1 / x),
    "log2": _function("log", "log2", lambda y, x: 1 / (x * np.log(2))),
    "log10": _function("log", "log10", lambda y, x: 1 / (x * np.log(10))),
    "abs": _function("abs", "fabs", lambda y, x: np.sign(x)),
    "sin": _function("sin", "sin", lambda y, x: np.cos(x)),
    "cos": _function("cos", "cos", lambda y, x: -np.sin(x)),
    "atan": _function("arctan", "atan", lambda y, x: 1 / (1 + x**2)),
    "floor": _function("floor", "floor", lambda y, x: 0.0),
    "min": Definition("min", np.minimum, lambda i, y, a, b: (b < a) == i, _intrinsic("minimum"), 2),
    "max": Definition("max", np.maximum, lambda i, y, a, b: (b > a) == i, _intrinsic("maximum"), 2),
    "<": _comparison("lt", lambda a, b: a < b),
    "<=": _comparison("leq", lambda a, b: a <= b),
    "if": Definition(
        "piecewise",
        np.where,
        lambda i, y, condition, *_: (condition == 0) == i - 1,
        lambda a, b, c: a.code.select(a.equals(0.0), c, b),
        3,
    ),
}
