"""A likelihood without the parameters that are solved in closed form."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.box import Box
from skerry.models.core.least_squares import Accuracy, Jacobian, JacobianLayout, LocalParameters
from skerry.models.core.objective import Assessment
from skerry.models.objectives.closed_form import ClosedForm
from skerry.models.objectives.misfit import Comparison, Misfit
from skerry.models.objectives.ode import TOLERANCE, OdeObjective
from skerry.models.objectives.posterior import Posterior
from skerry.models.ode.solver import Effort

_HAIR = 1e-15  # by which the reciprocal of a reciprocal may miss a bound
_REMEMBERED = 8  # completions; the Jacobian is wanted at one of the last few trials


class ProfiledObjective(OdeObjective):
    """Its cost is the study's, at the best values of the parameters that its box lacks."""

    def __init__(self, misfit: Misfit) -> None:
        self.study, self._misfit = misfit.study, misfit

    @property
    def is_worthwhile(self) -> bool:
        return 0 < len(self._kept) < len(self.study.box) and self._derivatives.layout.stored

    @cached_property
    def box(self) -> Box:
        return self.study.box.only(self._kept)

    @cached_property
    def layout(self) -> JacobianLayout:
        whole = self._derivatives.layout
        order = np.concatenate([self._kept, self._closed_form.solved])
        parts = tuple(
            replace(each, parameters=np.argsort(order)[each.parameters]) for each in whole.parts
        )
        solved = len(self._closed_form.solved)
        local = LocalParameters(
            *(tuple(map(self._kept.searchsorted, each)) for each in whole.local)
        )
        groups = whole.groups[self._kept]
        return replace(whole, parts=parts, groups=groups, solved=solved, local=local)

    def completed(self, x: Floats, tolerance: float = TOLERANCE) -> Floats:
        """Return all of the study's parameters, given those of the box."""
        known = self._completions.get((x.tobytes(), tolerance))
        return self._compare(x[None], Effort(tolerance)).x[0] if known is None else known

    def with_solved(self, x: Floats, accuracy: Accuracy) -> Floats:
        return x if len(x) > len(self._kept) else self.completed(x, accuracy.tolerance)

    def jacobian(self, part: int, x: Floats, accuracy: Accuracy) -> Jacobian | None:
        """Of the columns that are solved, only those of scales and offsets within bounds count."""
        x, box, linear = self.with_solved(x, accuracy), self.study.box, self._closed_form.linear
        if (whole := self._derivatives.jacobian(part, x, accuracy)) is None:
            return None
        is_inside = (box.lower < x - _HAIR * abs(x)) & (x + _HAIR * abs(x) < box.upper)
        counts = np.zeros(len(x))
        counts[self._kept], counts[linear] = 1.0, is_inside[linear]
        return _Masked(whole, counts[self._derivatives.layout.parts[part].parameters])

    def estimate(self, guess: Floats, rng: np.random.Generator) -> tuple[Floats, float] | None:
        found = super().estimate(self._padded(guess[None])[0], rng)
        return found and (found[0][self._kept], found[1])

    def _assess(self, x: Floats, effort: Effort) -> Assessment:
        return self._posterior.assess(self._padded(x), effort, self._closed_form)

    def _compare(self, x: Floats, effort: Effort) -> Comparison:
        found = self._posterior.compare(self._padded(x), effort, self._closed_form)
        known = self._completions
        for row in np.flatnonzero(found.status == 0):
            known[x[row].tobytes(), effort.tolerance] = found.x[row]
        while len(known) > _REMEMBERED * len(x):
            del known[next(iter(known))]
        return found

    def _padded(self, x: Floats) -> Floats:
        whole = np.tile(self._nominal, (len(x), 1))
        whole[:, self._kept] = x
        return whole

    @property
    def _posterior(self) -> Posterior:
        assert isinstance(self._misfit, Posterior)
        return self._misfit

    @cached_property
    def _closed_form(self) -> ClosedForm:
        return ClosedForm(self._posterior)

    @cached_property
    def _kept(self) -> Ints:
        return np.setdiff1d(np.arange(len(self.study.box)), self._closed_form.solved)

    @cached_property
    def _nominal(self) -> Floats:
        return self.study.box.nominal()

    @cached_property
    def _completions(self) -> dict[tuple[bytes, float], Floats]:
        return {}


@dataclass(frozen=True, eq=False)
class _Masked:
    """A Jacobian whose columns are multiplied by 0 or 1."""

    whole: Jacobian
    mask: Floats

    @property
    def work(self) -> float:
        return self.whole.work

    @property
    def product_work(self) -> float:
        return self.whole.product_work

    @property
    def matrix(self) -> Floats:
        return self.whole.matrix * self.mask

    def normal(self) -> tuple[Floats, float]:
        matrix, operations = self.whole.normal()
        return matrix * np.outer(self.mask, self.mask), operations

    def times(self, direction: Floats) -> Floats:
        return self.whole.times(direction * self.mask)

    def transposed_times(self, weights: Floats) -> Floats:
        return self.whole.transposed_times(weights) * self.mask
