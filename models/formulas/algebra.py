"""Builds formulas, working out what is constant, and expands the names in them."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted
from skerry.models.formulas.expression import Apply, Expression, Operator, substitute
from skerry.models.formulas.operators import OPERATORS

MAX_OPERATIONS = 200_000
"""The largest formula, counted with its rules and functions written out."""
MAX_DEPTH = 150


def apply(name: Operator, *arguments: Expression) -> Expression:
    """Return the operation, or something simpler with the same value."""
    if name == "+" or name == "*":
        return _chain(name, arguments)
    first, last = arguments[0], arguments[-1]
    if name == "if":
        if isinstance(first, float):
            return arguments[1] if first else last
    elif isinstance(first, float) and isinstance(last, float):
        with np.errstate(all="ignore"):
            return float(OPERATORS[name].value(*arguments))
    elif (name in ("/", "^") and last == 1.0) or (name == "-" and last == 0.0):
        return first
    elif name == "-" and first == 0.0:
        return Apply("neg", (last,))
    elif name == "/" and first == 0.0:
        return 0.0
    elif name == "^" and last == 0.0:
        return 1.0
    return Apply(name, arguments)


def operands(expression: Expression, name: Operator) -> tuple[Expression, ...]:
    """Return the terms of a sum or the factors of a product. Anything else is its only one."""
    if isinstance(expression, Apply) and expression.operator == name:
        return expression.arguments
    return (expression,)


def _chain(name: Operator, arguments: Iterable[Expression]) -> Expression:
    numbers, others = list[float](), list[Expression]()
    for argument in arguments:
        for part in operands(argument, name):
            if isinstance(part, float):
                numbers.append(part)
            else:
                others.append(part)
    if len(others) > MAX_OPERATIONS:
        raise _too_large()
    number = float(sum(numbers) if name == "+" else math.prod(numbers))
    if not others or (name == "*" and number == 0.0):
        return number
    parts = others if number == float(name == "*") else [number, *others]
    return parts[0] if len(parts) == 1 else Apply(name, tuple(parts))


def rewrite(expression: Expression, meaning: Callable[[str], Expression]) -> Expression:
    """Replace each name by its meaning, and simplify. Shared branches stay shared."""
    done: dict[int, Expression] = {}

    def visit(part: Expression) -> Expression:
        if not isinstance(part, Apply):
            return meaning(part) if isinstance(part, str) else part
        if id(part) not in done:
            done[id(part)] = apply(part.operator, *[visit(each) for each in part.arguments])
        return done[id(part)]

    return visit(expression)


def filled(expression: Expression, values: Mapping[str, Expression]) -> Expression:
    """Replace the names that have a value."""
    return rewrite(expression, lambda name: values.get(name, name))


def nodes(expressions: Iterable[Expression]) -> Iterator[Expression]:
    """Yield every part of the formulas, and a shared branch only once."""
    seen, waiting = dict[int, Apply](), list(expressions)[::-1]
    while waiting:
        part = waiting.pop()
        if isinstance(part, Apply):
            if id(part) in seen:
                continue
            seen[id(part)] = part
            waiting.extend(part.arguments[::-1])
        yield part


def symbols(*expressions: Expression) -> list[str]:
    """Return the distinct names, in order of appearance."""
    return list(dict.fromkeys(part for part in nodes(expressions) if isinstance(part, str)))


def bounded(expression: Expression) -> Expression:
    """Return the formula, unless it is past the limits once its shared branches are written out."""
    known: dict[int, tuple[int, int]] = {}

    def measure(part: Expression, level: int) -> tuple[int, int]:
        if not isinstance(part, Apply):
            return 1, 0
        if level > MAX_DEPTH:
            raise _too_large()
        if id(part) not in known:
            sizes, depths = zip(*[measure(each, level + 1) for each in part.arguments], strict=True)
            known[id(part)] = 1 + sum(sizes), 1 + max(depths)
        return known[id(part)]

    size, depth = measure(expression, 0)
    if size > MAX_OPERATIONS or depth > MAX_DEPTH:
        raise _too_large()
    return expression


def _too_large() -> InputError:
    return InputError(
        f"with its rules and functions written out, a formula has more than {MAX_OPERATIONS:,} "
        f"operations or is nested more than {MAX_DEPTH} deep. Simplify it."
    )


class Expansion:
    """Writes out names that are defined in terms of each other, each name once.

    `definition` gives a name's formula, or None for a name that `leaf` gives the meaning of.
    """

    def __init__(
        self,
        definition: Callable[[str], Expression | None],
        leaf: Callable[[str], Expression] = str,
    ) -> None:
        self._definition, self._leaf = definition, leaf
        self._done: dict[str, Expression] = {}

    def __call__(self, expression: Expression) -> Expression:
        return bounded(rewrite(expression, self._meaning))

    def _meaning(self, wanted: str) -> Expression:
        # A chain of rules can be longer than Python's stack, so this keeps its own.
        path: dict[str, Expression] = {}
        waiting = [wanted]
        while waiting:
            name = waiting[-1]
            if name in self._done:
                waiting.pop()
            elif name in path:
                self._done[name] = self(path.pop(name))
            elif (formula := self._definition(name)) is None:
                self._done[name] = self._leaf(name)
            else:
                path[name] = formula
                needed = symbols(formula)
                if circular := next((each for each in needed if each in path), None):
                    raise InputError(
                        f"{quoted(circular)} is defined in terms of itself, through the formula "
                        f"of {quoted(name)}. Break the cycle."
                    )
                waiting.extend(needed[::-1])
        return self._done[wanted]


class Substitution(Expansion):
    """An expansion that simplifies nothing."""

    def __call__(self, expression: Expression) -> Expression:
        return substitute(expression, self._meaning)
