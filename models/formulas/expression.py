"""Formulas as trees. They are data, and are never run as code."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

Operator: TypeAlias = Literal[
    "+", "-", "*", "/", "^", "neg", "exp", "log", "log2", "log10",
    "abs", "min", "max", "sin", "cos", "atan", "floor", "<", "<=", "if",
]  # fmt: skip

TIME = "time()"
"""The name of the clock, which no user's name can be."""


@dataclass(frozen=True, slots=True)
class Apply:
    """An operator and its arguments.

    `+` and `*` take two or more, so that a long sum is not a deep tree; `-`, `/`, `^`, `min`,
    `max` and the comparisons take two, and the others one. A comparison gives 1 or 0. `if`
    takes three: it gives the second where the first is not 0, and else the third.
    """

    operator: Operator
    arguments: tuple["Expression", ...]


Expression: TypeAlias = float | str | Apply
"""A number, a name or an operation."""


def names(expression: Expression) -> Iterator[str]:
    """Yield each name, once for each place where it stands."""
    if isinstance(expression, str):
        yield expression
    elif isinstance(expression, Apply):
        for argument in expression.arguments:
            yield from names(argument)


def substitute(expression: Expression, meaning: Callable[[str], Expression]) -> Expression:
    """Replace each name by its meaning, in one pass."""
    if isinstance(expression, str):
        return meaning(expression)
    if isinstance(expression, Apply):
        arguments = tuple(substitute(argument, meaning) for argument in expression.arguments)
        return Apply(expression.operator, arguments)
    return expression
