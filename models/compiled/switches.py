"""Finds the discontinuities of formulas, and the ways in which they depend on the time.

A *switch* is a comparison or a `floor` of something that varies. Its value is held in a *latch*
while the integrator steps, so to the formula around it, it is a constant.
"""

from collections.abc import Collection
from dataclasses import dataclass

from skerry.models.formulas.expression import TIME, Apply, Expression

STEPS = ("<", "<=", "floor")


@dataclass(frozen=True)
class Line:
    """`rate` * time + `lead`."""

    rate: Expression
    lead: Expression


@dataclass(frozen=True)
class Switch:
    """It is *on the clock* if it is the floor of a line, or says whether one is above zero."""

    formula: Apply
    line: Line | None


class Survey:
    """What the formulas hold. A branch that they share is visited once."""

    def __init__(
        self, formulas: list[Expression], states: Collection[str], flowing: Collection[str]
    ) -> None:
        """States that are not `flowing` change only between steps, as events set them."""
        self.switches: dict[Apply, Switch] = {}  # the inner ones first
        self._states, self._flowing = states, flowing
        self._seen: dict[int, _Kind] = {}
        for formula in formulas:
            self._visit(formula)

    def holds(self, formula: Expression) -> frozenset[Apply]:
        """Return the switches that one of the formulas reads itself, and not through others."""
        return self._visit(formula).switches

    def _visit(self, formula: Expression) -> "_Kind":
        if formula == TIME:
            return _Kind(True, Line(1.0, 0.0))
        if not isinstance(formula, Apply):
            line = None if formula in self._flowing else Line(0.0, formula)
            return _Kind(formula in self._states, line)
        if id(formula) not in self._seen:
            parts = [self._visit(each) for each in formula.arguments]
            self._seen[id(formula)] = self._combine(formula, parts)
        return self._seen[id(formula)]

    def _combine(self, formula: Apply, parts: list["_Kind"]) -> "_Kind":
        name, lines = formula.operator, [part.line for part in parts]
        varies = any(part.varies for part in parts)
        if name not in STEPS:
            switches = frozenset[Apply]().union(*(part.switches for part in parts))
            return _Kind(varies, _line(formula, lines), switches)
        if varies:
            gap = Apply("-", formula.arguments[::-1])
            line = lines[0] if name == "floor" else _line(gap, lines[::-1])
            self.switches.setdefault(formula, Switch(formula, line))
        return _Kind(varies, Line(0.0, formula), frozenset([formula] * varies))


@dataclass(frozen=True)
class _Kind:
    varies: bool
    line: Line | None
    switches: frozenset[Apply] = frozenset()


def _line(formula: Apply, arguments: list[Line | None]) -> Line | None:
    """Apply the formula's operator to lines. If none of them moves, the lead is the formula."""
    lines, name = [line for line in arguments if line], formula.operator
    if len(lines) < len(arguments):
        return None
    moves = [line.rate != 0.0 for line in lines]
    if not any(moves):
        return Line(0.0, formula)
    if name in ("+", "-", "neg"):
        rates = [line.rate for line in lines]
    elif sum(moves) == 1 and (name == "*" or (name == "/" and moves[0])):
        rates = [line.rate if move else line.lead for line, move in zip(lines, moves, strict=True)]
    else:
        return None
    return Line(Apply(name, tuple(rates)), Apply(name, tuple(line.lead for line in lines)))
