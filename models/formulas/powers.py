"""Takes a rate apart into powers, as a power law is a product of them."""

import math
from collections.abc import Callable, Collection, Iterator

from skerry.models.formulas.algebra import symbols
from skerry.models.formulas.expression import TIME, Apply, Expression
from skerry.models.formulas.parser import negated


def varies(formula: Expression, variables: Collection[str]) -> bool:
    return any(name in variables or name == TIME for name in symbols(formula))


def powers(
    rate: Expression,
    variables: Collection[str],
    stays_whole: Callable[[Apply], bool] = lambda part: False,
    order: Expression = 1.0,
) -> Iterator[tuple[Expression, Expression]]:
    """Yield pairs of a base and its order, from products, quotients and powers of a fixed order."""
    parts: list[tuple[Expression, Expression]] = []
    # Under a power, an expression of parameters stays whole: its parts may be negative.
    if (
        isinstance(rate, Apply)
        and not stays_whole(rate)
        and (order == 1.0 or varies(rate, variables))
    ):
        first, last = rate.arguments[0], rate.arguments[-1]
        if rate.operator == "*":
            parts = [(each, order) for each in rate.arguments]
        elif rate.operator == "/":
            parts = [(first, order), (last, negated(order))]
        elif rate.operator == "^" and not varies(last, variables):
            parts = [(first, _product(order, last))]
    for part, own in parts:
        yield from powers(part, variables, stays_whole, own)
    if not parts:
        yield rate, order


def _product(a: Expression, b: Expression) -> Expression:
    if isinstance(a, float) and isinstance(b, float) and math.isfinite(a * b):
        return a * b
    return b if a == 1.0 else Apply("*", (a, b))
