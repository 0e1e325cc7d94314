"""Turns formulas into nodes of a graph, and their discontinuities into switches.

A *switch* is a comparison or a `floor` of something that varies. Its value is held in a *latch*
while the integrator steps.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import reduce

from skerry.models.compiled.graph import Graph
from skerry.models.expression import TIME, Apply, Expression, names, substitute

_LOGARITHMS = {"log": math.log(2), "log2": 1.0, "log10": math.log10(2)}
STEPS = ("<", "<=", "floor")


class Reading(Enum):
    """Which switches are worked out anew, rather than read from their latches."""

    NONE = auto()
    UNTIMED = auto()
    ALL = auto()


@dataclass(frozen=True)
class Switch:
    """`rate` and `lead` are given if it compares `rate` * time + `lead` with zero."""

    formula: Apply
    rate: Expression | None = None
    lead: Expression = 0.0


def find_switches(formulas: list[Expression], states: set[str]) -> list[Switch]:
    """Return the distinct switches, the inner ones first."""
    found: dict[Apply, Switch] = {}

    def varies(formula: Expression) -> bool:
        if not isinstance(formula, Apply):
            return formula in states
        if not any([varies(each) for each in formula.arguments]):  # noqa: C419 - visits all
            return False
        if formula.operator in STEPS and formula not in found:
            found[formula] = _switch(formula, states)
        return True

    for formula in formulas:
        varies(formula)
    return list(found.values())


def _switch(formula: Apply, states: set[str]) -> Switch:
    if formula.operator == "floor" or set(names(formula)) & states != {TIME}:
        return Switch(formula)
    gap = Apply("-", formula.arguments[::-1])
    return Switch(formula, _rate(gap), substitute(gap, lambda n: 0.0 if n == TIME else n))


def _rate(formula: Expression) -> Expression | None:
    """Return the derivative by time, if that is constant."""
    if TIME not in names(formula):
        return 0.0
    if not isinstance(formula, Apply):
        return 1.0
    timed = [TIME in names(each) for each in formula.arguments]
    rates = [_rate(each) for each in formula.arguments]
    if None in rates:
        return None
    known = tuple(rate for rate in rates if rate is not None)
    if formula.operator in ("+", "-", "neg"):
        return Apply(formula.operator, known)
    if sum(timed) == 1 and (formula.operator == "*" or (formula.operator == "/" and timed[0])):
        parts = zip(timed, known, formula.arguments, strict=True)
        return Apply(formula.operator, tuple(rate if t else each for t, rate, each in parts))
    return None


class Translation:
    """Gives the node of a formula, for one meaning of its names."""

    def __init__(
        self,
        graph: Graph,
        meaning: Callable[[str], int],
        latches: dict[Apply, tuple[Switch, int]],
        reading: Reading,
    ) -> None:
        self._graph, self._meaning, self._latches, self._reading = graph, meaning, latches, reading

    def __call__(self, formula: Expression) -> int:
        if isinstance(formula, str):
            return self._meaning(formula)
        if not isinstance(formula, Apply):
            return self._graph.number(formula)
        if formula.operator in STEPS and formula in self._latches:
            switch, latch = self._latches[formula]
            timed = switch.rate is not None
            if self._reading == Reading.NONE or (timed and self._reading == Reading.UNTIMED):
                return latch
            if timed:
                return self._from_now_on(switch)
        return self._plain(formula)

    def moment(self, switch: Switch) -> int:
        """Return the time at which a switch on the clock changes."""
        assert switch.rate is not None
        return self._graph.apply(
            "/", self._graph.scaled(-1.0, self(switch.lead)), self(switch.rate)
        )

    def _from_now_on(self, switch: Switch) -> int:
        """At its very moment, a switch on the clock has the value of the time that follows."""
        assert switch.rate is not None
        graph, rate = self._graph, self(switch.rate)
        passed = graph.apply("<=", self.moment(switch), self(TIME))
        moving = graph.apply("==", passed, graph.apply("<", graph.zero, rate))
        return graph.choose(rate, moving, self._plain(switch.formula))

    def _plain(self, formula: Apply) -> int:
        graph, arguments = self._graph, [self(each) for each in formula.arguments]
        a, b = arguments[0], arguments[-1]
        match formula.operator:
            case "+":
                return graph.total(arguments)
            case "*":
                return reduce(graph.multiply, arguments)
            case "-":
                return graph.subtract(a, b)
            case "neg":
                return graph.scaled(-1.0, a)
            case "/" if graph.varying[a] or graph.varying[b]:
                return graph.multiply(a, graph.inverse(b))
            case "^":
                return graph.power(a, b)
            case "exp":
                return graph.apply("exp2", graph.scaled(1 / math.log(2), a))
            case "log" | "log2" | "log10":
                return graph.scaled(_LOGARITHMS[formula.operator], graph.apply("log2", a))
            case "if":
                return graph.choose(*arguments)
        return graph.apply(formula.operator, *arguments)
