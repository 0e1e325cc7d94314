"""Turns formulas into nodes of a graph."""

import math
from collections.abc import Callable, Mapping
from enum import Enum, auto
from functools import reduce

from skerry.models.compiled.graph import Graph
from skerry.models.compiled.law import SAME_TIME, Cell
from skerry.models.compiled.switches import STEPS, Switch
from skerry.models.formulas.algebra import operands
from skerry.models.formulas.expression import TIME, Apply, Expression

_LOGARITHMS = {"log": math.log(2), "log2": 1.0, "log10": math.log10(2)}


class Reading(Enum):
    """Which switches are worked out anew, rather than read from their latches."""

    NONE = auto()
    BOUNDED = auto()  # none, and for interval arithmetic
    UNTIMED = auto()
    ALL = auto()


class Translation:
    """Gives the node of a formula, for one meaning of its names."""

    def __init__(
        self,
        graph: Graph,
        meaning: Callable[[str], int],
        latches: Mapping[Apply, tuple[Switch, int]],
        reading: Reading,
    ) -> None:
        self._graph, self._meaning, self._latches, self._reading = graph, meaning, latches, reading
        self._is_smooth = reading in (Reading.NONE, Reading.BOUNDED)
        # By id, which holding the formula keeps unique.
        self._done: dict[int, tuple[Apply, int]] = {}

    def __call__(self, formula: Expression) -> int:
        if isinstance(formula, str):
            return self._meaning(formula)
        if not isinstance(formula, Apply):
            return self._graph.number(formula)
        if id(formula) not in self._done:
            latched = self._latches.get(formula) if formula.operator in STEPS else None
            node = self._switch(*latched) if latched else self._plain(formula)
            self._done[id(formula)] = formula, node
        return self._done[id(formula)][1]

    def on_clock(self, switch: Switch) -> tuple[int, int]:
        """Return a switch's value, and the next time at which it changes.

        At its very moment, it has the value of that instant or else of the time that follows.
        """
        assert switch.line
        graph, plain = self._graph, self._plain(switch.formula)
        if switch.line.rate == 0.0:
            return plain, graph.infinity
        rate, lead, now = self(switch.line.rate), self(switch.line.lead), self(TIME)

        def moment_of(level: int) -> int:
            return graph.apply("/", graph.subtract(level, lead), rate)

        rising, minus = graph.apply("<", graph.zero, rate), graph.number(-1.0)
        if switch.formula.operator == "floor":
            nearest = graph.total([graph.multiply(rate, now), lead, graph.number(0.5)])
            level = above = at = graph.apply("floor", nearest)
            below = graph.add(level, minus)
            later = moment_of(graph.add(level, graph.choose(rising, graph.one, minus)))
        else:
            level, below, above, later = graph.zero, graph.zero, graph.one, graph.infinity
            at = graph.number(switch.formula.operator == "<=")
        moment, slack = moment_of(level), graph.scaled(SAME_TIME, graph.apply("abs", now))
        passed = graph.apply("<=", moment, graph.add(now, slack))
        instant = graph.multiply(passed, graph.apply("<=", graph.subtract(now, slack), moment))
        value = graph.choose(graph.apply("==", passed, rising), above, below)
        value = graph.choose(graph.multiply(instant, graph.load(Cell.INSTANT)), at, value)
        exists = graph.is_finite(moment)
        alarm = graph.choose(passed, later, moment)
        return graph.choose(exists, value, plain), graph.choose(exists, alarm, graph.infinity)

    def _switch(self, switch: Switch, latch: int) -> int:
        if self._is_smooth or (switch.line and self._reading == Reading.UNTIMED):
            return latch
        return self.on_clock(switch)[0] if switch.line else self._plain(switch.formula)

    def _plain(self, formula: Apply) -> int:
        if (exact := _cancelled(formula)) is not formula:
            return self(exact)
        formula = _saturating(
            formula, ("exp", "^") if self._reading == Reading.BOUNDED else ("exp",)
        )
        graph, arguments = self._graph, [self(each) for each in formula.arguments]
        a, b = arguments[0], arguments[-1]
        match formula.operator:
            case "+":
                return graph.total(arguments)
            case "*":
                return reduce(graph.strict_product, arguments)
            case "-":
                return graph.subtract(a, b)
            case "neg":
                return graph.scaled(-1.0, a)
            # A reciprocal is quicker, but a switch needs 49 / 49 to be 1.
            case "/" if self._is_smooth and (graph.varying[a] or graph.varying[b]):
                return graph.strict_product(a, graph.inverse(b))
            case "^":
                return graph.power(a, b)
            case "exp":
                return graph.apply("exp2", graph.scaled(1 / math.log(2), a))
            case "log" | "log2" | "log10":
                return graph.scaled(_LOGARITHMS[formula.operator], graph.apply("ieee_log2", a))
            case "if":
                return graph.choose(*arguments)
        return graph.apply(formula.operator, *arguments)


def _cancelled(formula: Apply) -> Expression:
    """Write (1 + a) - 1 as a. Rounding would make a small a so noisy that no step is accepted."""
    first, last = formula.arguments[0], formula.arguments[-1]
    if formula.operator in ("+", "-") and len(formula.arguments) == 2 and isinstance(last, float):
        taken, terms = (last if formula.operator == "-" else -last), list(operands(first, "+"))
        if len(terms) > 1 and taken in terms:
            terms.remove(taken)
            return terms[0] if len(terms) == 1 else Apply("+", tuple(terms))
    return formula


def _saturating(formula: Apply, operators: tuple[str, ...]) -> Apply:
    """Write a / (c + a) as 1 / (1 + c / a), which has tight bounds, and a value if a overflows."""
    top, bottom = formula.arguments[0], formula.arguments[-1]
    if formula.operator == "/" and isinstance(bottom, Apply) and bottom.operator == "+":
        factors = _factors(top)
        for a in bottom.arguments:
            if isinstance(a, Apply) and a.operator in operators and a in factors:
                terms = list(bottom.arguments)
                factors.remove(a)
                terms.remove(a)
                rest = Apply("+", (1.0, Apply("/", (Apply("+", (0.0, *terms)), a))))
                return Apply("/", (Apply("*", (1.0, 1.0, *factors)), rest))
    return formula


def _factors(formula: Expression) -> list[Expression]:
    if isinstance(formula, Apply) and formula.operator == "*":
        return [factor for each in formula.arguments for factor in _factors(each)]
    return [formula]
