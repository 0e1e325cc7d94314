"""Reads a flux: its reaction as a stoichiometry, and its rate as factors."""

import re
from collections.abc import Collection, Iterable, Iterator
from fractions import Fraction
from typing import TypeAlias

from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted, suggestion
from skerry.models.formulas.expression import Expression
from skerry.models.formulas.parser import NAME, NUMBER, joined, measure
from skerry.models.formulas.powers import powers, varies

MAX_ORDER_TERMS = 1_000

_REVERSIBLE = re.compile(
    "<(?:--?|==?)>|[\N{RIGHTWARDS HARPOON OVER LEFTWARDS HARPOON}\N{LEFT RIGHT ARROW}"
    "\N{RIGHTWARDS ARROW OVER LEFTWARDS ARROW}]"
)
_ARROW = re.compile(f"{_REVERSIBLE.pattern}|--?>|=>|\N{RIGHTWARDS ARROW}")
_TERM = re.compile(rf"\s*(?:({NUMBER})(?:\s*/\s*({NUMBER}))?\s*(?:\*\s*)?)?({NAME})\s*(\+|\Z)")
_NOTHING = ("", "0", "\N{EMPTY SET}")

Factors: TypeAlias = tuple[tuple[Expression, Expression], ...]


def is_reversible(reaction: str) -> bool:
    """Whether the reaction's arrow points both ways."""
    return bool(_REVERSIBLE.search(reaction))


def parse_reaction(
    text: str, key: str, states: Collection[str], inputs: Collection[str]
) -> dict[str, float]:
    """Return the net change of each state. An input may take part, and does not change."""
    sides = _ARROW.split(text)
    if len(sides) != 2:
        raise InputError(
            f"{key}: {quoted(text)} needs exactly one arrow, -> or <->, as in '2 A + B -> C'."
        )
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


def rate_factors(rate: Expression, key: str, variables: Collection[str]) -> Factors:
    """Return a power law as pairs of base and order, and any other rate as one factor.

    `variables` are the states and inputs. Each is the base of one pair at most.
    """
    pairs = tuple(powers(rate, variables))
    if any(base not in variables and varies(base, variables) for base, _ in pairs):
        return ((rate, 1.0),)
    if any(measure(order, {})[0] > MAX_ORDER_TERMS for _, order in pairs):
        raise InputError(f"{key}: an exponent has more than {MAX_ORDER_TERMS:,} terms. Shorten it.")
    return _gathered(pairs)


def is_power_law(factors: Factors, variables: Collection[str]) -> bool:
    """Tell the two outcomes of `rate_factors` apart."""
    return len(factors) != 1 or factors[0][0] in variables or not varies(factors[0][0], variables)


def power_factors(factors: Factors, variables: Collection[str]) -> Factors:
    """Return the factors of a rate that a power law could have, such as S^h in S^h / (K + S)."""
    if is_power_law(factors, variables):
        return factors
    pairs = _gathered(powers(factors[0][0], variables))
    return tuple(pair for pair in pairs if pair[0] in variables or not varies(pair[0], variables))


def _gathered(pairs: Iterable[tuple[Expression, Expression]]) -> Factors:
    orders: dict[Expression, list[Expression]] = {}
    for base, order in pairs:
        orders.setdefault(base, []).append(order)
    return tuple((base, _sum(parts)) for base, parts in orders.items())


def _sum(parts: list[Expression]) -> Expression:
    numbers = [part for part in parts if isinstance(part, float)]
    return sum(numbers) if len(numbers) == len(parts) else joined("+", parts)
