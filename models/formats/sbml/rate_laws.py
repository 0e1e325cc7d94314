"""Recognises power laws, and models whose states cannot become negative."""

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Sequence

from skerry.models.formats.toml.reactions import Factors, is_power_law
from skerry.models.formulas.algebra import apply, filled, nodes, operands, symbols
from skerry.models.formulas.expression import TIME, Apply, Expression
from skerry.models.formulas.powers import powers, varies
from skerry.models.study.description import Flux


def multiplied(rate: Expression, multiplier: Expression, divisor: Expression) -> Expression:
    """Return rate * multiplier / divisor. A kinetic law often has the divisor as a factor."""
    rate = apply("*", rate, multiplier)
    above, below = (
        rate.arguments if isinstance(rate, Apply) and rate.operator == "/" else (rate, 1.0)
    )
    factors = list(operands(above, "*"))
    if divisor not in factors:
        return apply("/", rate, divisor)
    factors.remove(divisor)
    return apply("/", apply("*", *factors), below)


def factorised(rate: Expression, variables: Collection[str], format_1: bool = False) -> Factors:
    """Return a flux's factors, where `variables` are the states and inputs.

    The fingerprints of `format_1` know a power only of a name.
    """

    def stays_whole(part: Apply) -> bool:
        """States may be negative, so neither (A * B)^0.5 nor (A^2)^0.5 may be multiplied out."""
        if part.operator != "^" or not isinstance(base := part.arguments[0], Apply):
            return not varies(part, variables)
        moving = [each for each in base.arguments if varies(each, variables)]
        is_scaled = base.operator in ("*", "/") and len(moving) == 1 and isinstance(moving[0], str)
        is_negative = any(isinstance(each, float) and each < 0 for each in base.arguments)
        return format_1 or is_negative or not is_scaled

    coefficient: Expression = 1.0
    orders: dict[Expression, Expression] = {}
    for base, order in powers(rate, variables, stays_whole):
        order = filled(order, {})
        if not varies(base, variables):
            factor = base if order == -1.0 else apply("^", base, order)
            coefficient = apply("/" if order == -1.0 else "*", coefficient, factor)
        elif isinstance(base, str) and base != TIME:
            orders[base] = apply("+", orders.get(base, 0.0), order)
        else:
            return ((rate, 1.0),)
    return (*([(coefficient, 1.0)] if coefficient != 1.0 or not orders else []), *orders.items())


def as_power_laws(
    fluxes: Sequence[Flux], variables: Collection[str]
) -> tuple[list[Flux], dict[str, Expression]] | None:
    """Give each term of a sum its own flux, such as `r(2)`, if all fluxes are then power laws.

    Also return the rates that were split, in terms of the new fluxes.
    """
    found, sums = [], {}
    for flux in fluxes:
        terms = list(_terms(flux.rate, variables))
        if len(terms) == 1 and terms[0][0] > 0:
            found.append(flux)
            continue
        parts = []
        for number, (sign, rate) in enumerate(terms, 1):
            changes = {state: sign * change for state, change in flux.stoichiometry.items()}
            found.append(Flux(f"{flux.name}({number})", changes, factorised(rate, variables)))
            parts.append(apply("*", sign, found[-1].name))
        sums[flux.name] = apply("+", *parts)
    return (found, sums) if all(is_power_law(f.factors, variables) for f in found) else None


def _terms(rate: Expression, variables: Collection[str]) -> Iterator[tuple[float, Expression]]:
    """Yield the sign and the rest of each term. A product is multiplied out if it has one sum."""
    if isinstance(rate, float) and rate < 0:
        yield -1.0, -rate
    elif not isinstance(rate, Apply) or not (rate.operator == "neg" or varies(rate, variables)):
        yield 1.0, rate
    elif rate.operator in ("+", "-", "neg"):
        for place, part in enumerate(rate.arguments):
            flips = rate.operator == "neg" or (rate.operator == "-" and place)
            yield from ((-sign if flips else sign, t) for sign, t in _terms(part, variables))
    elif rate.operator == "/":
        above, below = rate.arguments
        yield from ((sign, apply("/", term, below)) for sign, term in _terms(above, variables))
    elif rate.operator == "*":
        factors = [list(_terms(part, variables)) for part in rate.arguments]
        if sum(len(terms) > 1 for terms in factors) > 1:
            yield 1.0, rate
            return
        for terms in itertools.product(*factors):
            yield math.prod(sign for sign, _ in terms), apply("*", *(term for _, term in terms))
    else:
        yield 1.0, rate


def has_fractional_orders(fluxes: Sequence[Flux], states: Collection[str]) -> bool:
    """Say whether a state is raised to a power that may not be a whole number."""
    return any(
        not (isinstance(order := part.arguments[1], float) and order.is_integer())
        and any(name in states for name in symbols(part.arguments[0]))
        for part in nodes(flux.rate for flux in fluxes)
        if isinstance(part, Apply) and part.operator == "^"
    )


def never_negative(expression: Expression, known: Callable[[str], bool], sign: int = 1) -> bool:
    """Say whether sign * expression is provably 0 or more, where `known` says that of names."""
    if not isinstance(expression, Apply):
        return (
            sign > 0 and known(expression)
            if isinstance(expression, str)
            else sign * expression >= 0
        )

    def holds(part: Expression, wanted: int = sign) -> bool:
        return never_negative(part, known, wanted)

    parts = expression.arguments
    match expression.operator:
        case "+" | "min" | "max" | "floor" | "atan":
            return all(map(holds, parts))
        case "if":
            return all(map(holds, parts[1:]))
        case "neg":
            return holds(parts[0], -sign)
        case "-":
            return holds(parts[0]) and holds(parts[1], -sign)
        case "*" | "/":
            doubtful = [part for part in parts if not holds(part, 1)]
            return (-1) ** len(doubtful) == sign and all(holds(part, -1) for part in doubtful)
        case "^":
            is_even = isinstance(parts[1], float) and parts[1] % 2 == 0
            return sign > 0 and (is_even or holds(parts[0]))
    return sign > 0 and expression.operator in ("exp", "abs", "<", "<=")


def drains_no_empty_state(flux: Flux, known: Callable[[str], bool]) -> bool:
    """Say whether the flux provably takes nothing from any of its states that is 0."""

    def emptied(part: Expression, state: str) -> Expression:
        if not isinstance(part, Apply):
            return 0.0 if part == state else part
        arguments = [emptied(each, state) for each in part.arguments]
        if part.operator == "^" and arguments[0] == 0.0 and never_negative(arguments[1], known):
            return 0.0
        return apply(part.operator, *arguments)

    return all(
        never_negative(emptied(flux.rate, state), known, 1 if change > 0 else -1)
        for state, change in flux.stoichiometry.items()
    )
