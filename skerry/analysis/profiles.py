"""One side of a profile: move a parameter away from the fit, and refit the others at each step."""

from dataclasses import dataclass, field, replace

import numpy as np

from skerry.analysis.refit import beats, refit
from skerry.analysis.refits import Branch, LocalMinimum
from skerry.analysis.subject import Subject
from skerry.models.core.arrays import Bools, Floats

_REFITS = 100
_STRIDE, _LEAP = 0.3, 0.6  # the gain in height that a step aims at, and the most that it may make
_LONGEST = 0.1  # step, in the unit cube
_WIDER = 100.0


@dataclass(frozen=True, eq=False)
class _Point:
    x: Floats
    cost: float
    unit: float  # of the profiled parameter
    height: float  # the root of the rise: linear for a linear model, and 1 at the interval's end


@dataclass
class Walk:
    """`rise` in the cost ends the interval. `guide` guesses the move from the fit to there."""

    subject: Subject
    index: int
    rise: float
    guide: Floats
    _points: list[_Point] = field(default_factory=list)

    def branch(self) -> Branch:
        subject, j = self.subject, self.index
        end, remark = self._walk()
        lowest, better = min(self._points, key=lambda point: point.cost), None
        if beats(subject.objective, lowest.cost, subject.cost):
            better = LocalMinimum.of(*refit(subject.objective, lowest.x, subject.pruned))
        return Branch(
            points=tuple((point.x[j], point.cost) for point in self._points),
            limit=subject.cost + self.rise,
            end=end,
            remark=remark,
            better=better,
        )

    @property
    def _held(self) -> Bools:
        return np.asarray(self.subject.pruned | (np.arange(len(self.guide)) == self.index))

    def _walk(self) -> tuple[float | None, str | None]:
        subject, box, j = self.subject, self.subject.box, self.index
        last = _Point(subject.x, subject.cost, float(box.to_unit(subject.x)[j]), 0.0)
        self._points.append(last)
        before, origin, side = None, last.unit, np.sign(self.guide[j])
        step = first = min(_STRIDE * abs(self.guide[j]) / box.slope(subject.x)[j], _LONGEST)
        for _ in range(_REFITS):
            if last.unit == (side > 0):
                return None, None
            point = self._visit(float(np.clip(last.unit + side * step, 0, 1)), last, before)
            step, gain = abs(point.unit - last.unit), point.height - last.height
            # A leap may only show that the refit lost the valley, so it must survive short steps.
            if gain > _LEAP and step > 1e-6 * max(abs(last.unit - origin), 1e-3 * first):
                step /= 3
                continue
            if not np.isfinite(point.cost):
                return None, f"the simulation fails beyond {last.x[j]:.4g}"
            self._points.append(point)
            if point.height >= 1:
                return self._end(last, point)
            before, last = last, point
            step = min(step * min(_STRIDE / max(abs(gain), 1e-9), 2.5), _LONGEST)
        return None, f"{_REFITS} refits reached no further than {last.x[j]:.4g}"

    def _end(self, inside: _Point, outside: _Point) -> tuple[float | None, str | None]:
        """Close in on the crossing by false position."""
        box, beyond = self.subject.box, outside
        for refinements_left in reversed(range(5)):
            share = (1 - inside.height) / (outside.height - inside.height)
            unit = inside.unit + share * (outside.unit - inside.unit)
            if min(1 - inside.height, outside.height - 1) < 0.01 or not refinements_left:
                break
            if not np.isfinite((point := self._visit(unit, inside, outside)).cost):
                break
            self._points.append(point)
            inside, outside = (point, outside) if point.height < 1 else (inside, point)
        if names := self._bounds_to_blame(beyond):
            return None, f"beyond {inside.x[self.index]:.4g}, only the bounds of {names} hold it"
        return float(box.from_unit(np.full(len(box), unit))[self.index]), None

    def _visit(self, unit: float, last: _Point, other: _Point | None) -> _Point:
        """Refit from the best of a few guesses: standing still, a line or a power law."""
        subject, box, j = self.subject, self.subject.box, self.index
        value = box.from_unit(np.full(len(box), unit))[j]
        away = last.x + 1e-3 * self.guide if other is None else other.x
        with np.errstate(all="ignore"):
            line = last.x + (away - last.x) * (value - last.x[j]) / (away[j] - last.x[j])
            power = last.x * (away / last.x) ** (
                np.log(value / last.x[j]) / np.log(away[j] / last.x[j])
            )
        guesses = np.array([last.x, line, np.where(np.isfinite(power), power, line)])
        guesses = np.clip(np.where(np.isfinite(guesses), guesses, last.x), box.lower, box.upper)
        guesses[:, j] = value
        guesses[:, subject.pruned] = 0.0
        start = guesses[subject.objective.assess(guesses).costs.argmin()]
        x, cost = refit(subject.objective, start, self._held)
        return _Point(x, cost, unit, float(np.sqrt(max(cost - subject.cost, 0) / self.rise)))

    def _bounds_to_blame(self, point: _Point) -> str:
        """Name the parameters whose bounds make most of the rise, as k2's do for k1 in k1 * k2.

        Those bounds are widened, though never to zero or across it, both here and at the fit.
        """
        subject, box = self.subject, self.subject.box
        unit, width = box.to_unit(point.x), box.upper - box.lower
        low = (unit < 1e-9) & (box.lower != 0) & ~self._held
        high = (unit > 1 - 1e-9) & (box.upper != 0) & ~self._held
        if not (low | high).any():
            return ""
        lower = np.where(box.lower > 0, box.lower / _WIDER, box.lower - width)
        upper = np.where(box.log, box.upper * _WIDER, box.upper + width)
        upper = np.where(box.upper < 0, box.upper / _WIDER, upper)
        wider = replace(
            box, lower=np.where(low, lower, box.lower), upper=np.where(high, upper, box.upper)
        )
        fit = subject.objective.within(wider)
        there, here = (refit(fit, x, self._held)[1] for x in (point.x, subject.x))
        if not there - here < self.rise / 2:
            return ""
        return ", ".join(box.names[i] for i in np.flatnonzero(low | high))
