"""Finds the discontinuities of formulas, and the ways in which they depend on the time.

A *switch* is a comparison or a `floor` of something that varies. Its value is held in a *latch*
while the integrator steps, so to the formula around it, it is a constant.
"""

from collections.abc import Collection
from dataclasses import dataclass

from skerry.models.expression import TIME, Apply, Expression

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

    def __init__(self, formulas: list[Expression], states: Collection[str]) -> None:
        self.switches: dict[Apply, Switch] = {}  # the inner ones first
        self.pulses = False  # whether the time acts in a way that may be over within a step
        self._states = states
        self._seen: dict[int, _Kind] = {}
        self.pace = _fastest([self._visit(formula).pace for formula in formulas])
        """Radians per time of the fastest sine or cosine of the time that is switched on."""

    def _visit(self, formula: Expression) -> "_Kind":
        if formula == TIME:
            return _Kind(True, True, Line(1.0, 0.0))
        if not isinstance(formula, Apply):
            varies = formula in self._states
            return _Kind(varies, False, None if varies else Line(0.0, formula))
        if id(formula) not in self._seen:
            parts = [self._visit(each) for each in formula.arguments]
            self._seen[id(formula)] = self._combine(formula, parts)
        return self._seen[id(formula)]

    def _combine(self, formula: Apply, parts: list["_Kind"]) -> "_Kind":
        name, lines = formula.operator, [part.line for part in parts]
        varies, timed = any(p.varies for p in parts), any(p.timed for p in parts)
        pace = _pace(formula, parts)
        if name in STEPS:
            gap = Apply("-", formula.arguments[::-1])
            line = lines[0] if name == "floor" else _line(gap, lines[::-1])
            if varies:
                self.switches.setdefault(formula, Switch(formula, line))
            self.pulses |= timed and not line
            return _Kind(varies, False, Line(0.0, formula), pace)
        smooth = (
            name in ("+", "-", "neg", "*", "if")
            or (name == "/" and not parts[1].timed)
            or (name == "exp" and lines[0] is not None)
        )
        self.pulses |= timed and not smooth
        return _Kind(varies, timed, _line(formula, lines), pace)


@dataclass(frozen=True)
class _Kind:
    varies: bool
    timed: bool  # whether it speaks of the time outside its switches
    line: Line | None
    pace: Expression = 0.0


def _pace(formula: Apply, parts: list[_Kind]) -> Expression:
    name, first, paces = formula.operator, parts[0], [part.pace for part in parts]
    if name in ("sin", "cos") and first.timed and first.line:
        paces.append(Apply("abs", (first.line.rate,)))
    if (pace := _fastest(paces)) == 0.0:
        return 0.0
    held = [part.line is not None and not part.timed for part in parts]  # between switches
    if name == "if" and held[0]:
        return _fastest([paces[0], Apply("if", (formula.arguments[0], *paces[1:]))])
    if name == "*":
        pairs = zip(formula.arguments, held, paces, strict=True)
        if gates := [factor for factor, is_held, own in pairs if is_held and own == 0.0]:
            return Apply("if", (Apply("*", (1.0, *gates)), pace, 0.0))
    return pace


def _fastest(paces: list[Expression]) -> Expression:
    paces = [pace for pace in paces if pace != 0.0]
    if half := len(paces) // 2:
        return Apply("max", (_fastest(paces[:half]), _fastest(paces[half:])))
    return paces[0] if paces else 0.0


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
