"""Recognises power laws, and models whose states cannot become negative."""

from collections.abc import Callable, Collection, Sequence

from skerry.models.formats.toml.reactions import Factors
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


def factorised(rate: Expression, variables: Collection[str], format_1: bool) -> Factors:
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
