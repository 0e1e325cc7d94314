"""A likelihood without the parameters that are solved in closed form."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.box import Box
from skerry.models.core.least_squares import Accuracy, JacobianLayout, Part, StoredJacobian
from skerry.models.core.objective import Assessment
from skerry.models.objectives.closed_form import ClosedForm
from skerry.models.objectives.misfit import Comparison, Misfit
from skerry.models.objectives.ode import TOLERANCE, OdeObjective
from skerry.models.objectives.posterior import Posterior
from skerry.models.ode.solver import Effort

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
        part = Part(slice(0, whole.parts[-1].rows.stop), np.arange(len(self._kept)))
        return replace(whole, parts=(part,), groups=whole.groups[self._kept])

    def completed(self, x: Floats, tolerance: float = TOLERANCE) -> Floats:
        """Return all of the study's parameters, given those of the box."""
        known = self._completions.get((x.tobytes(), tolerance))
        return self._compare(x[None], Effort(tolerance)).x[0] if known is None else known

    def jacobian(self, part: int, x: Floats, accuracy: Accuracy) -> StoredJacobian | None:
        """What a change of scales and offsets would undo is projected out (Kaufman 1975)."""
        key = (x.tobytes(), accuracy)
        if key not in self._latest:
            self._latest.clear()
            self._latest[key] = self._projected(self.completed(x, accuracy.tolerance), accuracy)
        return self._latest[key]

    def estimate(self, guess: Floats, rng: np.random.Generator) -> tuple[Floats, float] | None:
        found = super().estimate(self._padded(guess[None])[0], rng)
        return found and (found[0][self._kept], found[1])

    def _projected(self, x: Floats, accuracy: Accuracy) -> StoredJacobian | None:
        box, parts = self.study.box, self._derivatives.layout.parts
        matrix, work = np.zeros((parts[-1].rows.stop, len(x))), 0.0
        for number, part in enumerate(parts):
            if (block := self._derivatives.jacobian(number, x, accuracy)) is None:
                return None
            matrix[part.rows, part.parameters], work = block.matrix, work + block.work
        kept, linear = matrix[:, self._kept], self._closed_form.linear
        linear = linear[(box.lower < x)[linear] & (x < box.upper)[linear]]
        if len(linear) and np.isfinite(matrix).all():
            basis = matrix[:, linear] / (np.linalg.norm(matrix[:, linear], axis=0) + 1e-300)
            gram = basis.T @ basis + 1e-14 * np.eye(len(linear))
            kept -= basis @ np.linalg.solve(gram, basis.T @ kept)
        return StoredJacobian(kept, work)

    def _assess(self, x: Floats, effort: Effort) -> Assessment:
        return self._posterior.assess(self._padded(x), effort, self._closed_form)

    def _compare(self, x: Floats, effort: Effort) -> Comparison:
        found, known = (
            self._posterior.compare(self._padded(x), effort, self._closed_form),
            self._completions,
        )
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

    @cached_property
    def _latest(self) -> dict[object, StoredJacobian | None]:
        return {}
