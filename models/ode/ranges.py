"""What a study's formulas depend on, and the values that they can take within its bounds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from skerry.models.formulas.expression import TIME, Apply, Expression
from skerry.models.formulas.intervals import Interval, interval
from skerry.models.study.description import Study
from skerry.models.study.ranges import symbol_ranges


@dataclass(frozen=True)
class Range:
    states: frozenset[str]
    low: float
    high: float

    @property
    def largest(self) -> float:
        return max(-self.low, self.high)

    @property
    def least(self) -> float:
        """The smallest size to reckon with. A bound of zero stands for a billionth of the other."""
        return max(self.low, -self.high) if self.low * self.high > 0 else 1e-9 * self.largest


class Ranges:
    """Each state is taken to be near its scale. A branch that formulas share is visited once."""

    def __init__(self, study: Study, scale: Mapping[str, float], span: float) -> None:
        self._symbols = symbol_ranges(study)
        self._names = {n: Range(frozenset([n]), scale[n] / 2, scale[n]) for n in study.states}
        self._names[TIME] = Range(frozenset(), 0.0, span or math.inf)
        self._seen: dict[int, tuple[Apply, Range]] = {}  # holding the formula keeps its id unique

    def __call__(self, formula: Expression) -> Range:
        if isinstance(formula, str):
            fixed = self._symbols.get(formula, (0.0, 0.0))
            return self._names.get(formula) or Range(frozenset(), *fixed)
        if not isinstance(formula, Apply):
            return Range(frozenset(), formula, formula)
        if id(formula) not in self._seen:
            parts = [self(each) for each in formula.arguments]
            spans: dict[str, Interval] = {str(n): (p.low, p.high) for n, p in enumerate(parts)}
            states = frozenset[str]().union(*(part.states for part in parts))
            whole = interval(Apply(formula.operator, tuple(spans)), spans)
            self._seen[id(formula)] = formula, Range(states, *whole)
        return self._seen[id(formula)][1]
