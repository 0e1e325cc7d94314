"""Interval arithmetic: the values that an expression can take within the bounds."""

import math
from collections.abc import Callable, Mapping
from functools import reduce
from typing import TypeAlias

import numpy as np

from skerry.models.formulas.expression import Expression

Interval: TypeAlias = tuple[float, float]

_ANYTHING = (-math.inf, math.inf)
_LOGARITHMS: Mapping[str, Callable[[float], float]] = {
    "log": math.log,
    "log2": math.log2,
    "log10": math.log10,
}


def interval(expression: Expression, bounds: Mapping[str, Interval]) -> Interval:
    """Enclose the expression's values. Where it may be undefined, that is the whole line.

    The enclosure is tight if each name appears once, and may be wider if not.
    """
    if isinstance(expression, str):
        return bounds[expression]
    if isinstance(expression, float):
        return expression, expression
    parts = [interval(argument, bounds) for argument in expression.arguments]
    low, high = parts[0]
    match expression.operator:
        case "+":
            low, high = sum(part[0] for part in parts), sum(part[1] for part in parts)
        case "-":
            low, high = low - parts[1][1], high - parts[1][0]
        case "neg":
            low, high = -high, -low
        case "*":
            low, high = reduce(_product, parts)
        case "/":
            low, high = _quotient(*parts)
        case "^":
            low, high = _power(*parts)
        case "exp":
            with np.errstate(over="ignore"):
                low, high = np.exp([low, high]).tolist()
        case "abs":
            low, high = max(low, -high, 0.0), max(-low, high)
        case "min" | "max":
            low, high = map(min if expression.operator == "min" else max, *parts)
        case "sin" | "cos":
            low, high = _wave(math.sin if expression.operator == "sin" else math.cos, low, high)
        case "<" | "<=":
            low, high = 0.0, 1.0
        case "if":
            low, high = min(parts[1][0], parts[2][0]), max(parts[1][1], parts[2][1])
        case "atan":
            low, high = math.atan(low), math.atan(high)
        case "floor":
            low, high = np.floor([low, high]).tolist()
        case name:
            if low < 0 or high == 0:
                return _ANYTHING
            log = _LOGARITHMS[name]
            low, high = log(low) if low else -math.inf, log(high)
    return (low, high) if low <= high else _ANYTHING


def _wave(wave: Callable[[float], float], low: float, high: float) -> Interval:
    if not high - low < 2 * math.pi:
        return -1.0, 1.0
    quarter = math.pi / 2
    turns = [n * quarter for n in range(math.ceil(low / quarter), math.floor(high / quarter) + 1)]
    values = [wave(angle) for angle in (low, high, *turns)]
    return min(values), max(values)


def _product(a: Interval, b: Interval) -> Interval:
    corners = [x * y if x and y else 0.0 for x in a for y in b]
    return min(corners), max(corners)


def _quotient(a: Interval, b: Interval) -> Interval:
    if b[0] > 0 or b[1] < 0:
        corners = [x / y for x in a for y in b]
        if not any(map(math.isnan, corners)):
            return min(corners), max(corners)
    return _product(a, _power(b, (-1.0, -1.0)))


def _power(base: Interval, order: Interval) -> Interval:
    low, high = base
    whole = order[0] == order[1] and order[0].is_integer()
    pole = order[1] < 0 and (low < 0 < high or low == high == 0)
    if pole or (low < 0 and not whole):
        return _ANYTHING
    # Each end takes the sign of its own side of zero, which decides the sign of a pole there.
    ends = [low or 0.0, high or -0.0 if low < 0 else high] + [0.0] * bool(low < 0 < high)
    with np.errstate(all="ignore"):
        corners = np.power.outer(ends, order)
    return float(corners.min()), float(corners.max())
