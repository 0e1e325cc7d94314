"""Reads a flux: its reaction as a stoichiometry, and its rate as a power law."""

import math
import re
from collections.abc import Collection, Iterator
from fractions import Fraction

from skerry.models.errors import InputError
from skerry.models.expression import Apply, Expression, names
from skerry.models.formula import NAME, NUMBER, joined, measure, negated
from skerry.models.wording import quoted, suggestion

MAX_ORDER_TERMS = 1_000

_ARROW = re.compile("--?>|=>|\N{RIGHTWARDS ARROW}")
_REVERSIBLE = re.compile("<[-=]|\N{RIGHTWARDS HARPOON OVER LEFTWARDS HARPOON}|\N{LEFT RIGHT ARROW}")
_TERM = re.compile(rf"\s*(?:({NUMBER})(?:\s*/\s*({NUMBER}))?\s*(?:\*\s*)?)?({NAME})\s*(\+|\Z)")
_NOTHING = ("", "0", "\N{EMPTY SET}")


def parse_reaction(
    text: str, key: str, states: Collection[str], inputs: Collection[str]
) -> dict[str, float]:
    """Return the net change of each state. An input may take part, and does not change."""
    if _REVERSIBLE.search(text):
        raise InputError(
            f"{key}: {quoted(text)} runs backwards or both ways. A power law runs one way, so "
            "write one flux with -> for each direction."
        )
    sides = _ARROW.split(text)
    if len(sides) != 2:
        raise InputError(f"{key}: {quoted(text)} needs exactly one arrow, as in '2 A + B -> C'.")
    # Exact fractions, so that '0.1 A + 0.2 A -> 0.3 A' leaves A unchanged.
    change: dict[str, Fraction | int] = {}
    for sign, side in zip((-1, 1), sides, strict=True):
        for name, amount in _terms(side.strip(), key):
            if name in states:
                change[name] = change.get(name, 0) + sign * amount
            elif name not in inputs:
                raise InputError(
                    f"{key}: {quoted(name)} is not a state.{suggestion(name, states)} "
                    "Each species needs an initial value under [states]."
                )
    return {name: float(amount) for name, amount in change.items() if amount}


def _terms(side: str, key: str) -> Iterator[tuple[str, Fraction | int]]:
    position, more = 0, side not in _NOTHING
    while more:
        if not (term := _TERM.match(side, position)):
            raise InputError(
                f"{key}: cannot read {quoted(side)}. Write each side as states joined by +, with "
                "numbers as coefficients, as in '2 A + 0.5 B -> C'."
            )
        above, below, name, plus = term.groups()
        yield name, _coefficient(above, key) / _coefficient(below or "1", key) if above else 1
        position, more = term.end(), bool(plus)


def _coefficient(text: str, key: str) -> Fraction:
    if not 1e-100 <= (value := float(text)) <= 1e100:
        raise InputError(
            f"{key}: the coefficient {quoted(text)} is not between 1e-100 and 1e100. "
            "Leave out a species that takes no part."
        )
    return Fraction(repr(value))


def power_law(
    rate: Expression, key: str, variables: Collection[str]
) -> tuple[tuple[Expression, Expression], ...]:
    """Return a rate as (base, order) pairs, with each state or input in one pair at most."""

    def variable_in(tree: Expression) -> str | None:
        return next((name for name in names(tree) if name in variables), None)

    def refusal(name: str, place: str) -> InputError:
        return InputError(
            f"{key}: the rate is not a power law, because {quoted(name)} stands in {place}. "
            "Write a product such as 'k * A^g * B^-0.5', and one flux for each term of a sum."
        )

    def split(tree: Expression, order: Expression) -> Iterator[tuple[Expression, Expression]]:
        # Under a power, an expression of parameters stays whole: its parts may be negative.
        if not isinstance(tree, Apply) or (order != 1.0 and not variable_in(tree)):
            yield tree, order
        elif tree.operator == "*":
            for part in tree.arguments:
                yield from split(part, order)
        elif tree.operator == "/":
            yield from split(tree.arguments[0], order)
            yield from split(tree.arguments[1], negated(order))
        elif tree.operator == "^":
            base, power = tree.arguments
            if name := variable_in(power):
                raise refusal(name, "an exponent")
            yield from split(base, _product(order, power))
        elif name := variable_in(tree):
            places = {"+": "a sum", "neg": "a negative term"}
            raise refusal(name, places.get(tree.operator, f"{tree.operator}()"))
        else:
            yield tree, order

    orders: dict[Expression, list[Expression]] = {}
    for base, order in split(rate, 1.0):
        if measure(order, {})[0] > MAX_ORDER_TERMS:
            raise InputError(
                f"{key}: an exponent has more than {MAX_ORDER_TERMS:,} terms. Shorten it."
            )
        orders.setdefault(base, []).append(order)
    return tuple((base, _sum(parts)) for base, parts in orders.items())


def _product(a: Expression, b: Expression) -> Expression:
    if isinstance(a, float) and isinstance(b, float) and math.isfinite(a * b):
        return a * b
    return b if a == 1.0 else Apply("*", (a, b))


def _sum(parts: list[Expression]) -> Expression:
    numbers = [part for part in parts if isinstance(part, float)]
    return sum(numbers) if len(numbers) == len(parts) else joined("+", parts)
