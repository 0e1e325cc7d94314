"""The curvature that Gauss-Newton leaves out, learnt from the steps of a search.

That is the sum of each residual times its own second derivatives. Where residuals stay large and
a parameter nears a plateau, it outweighs J^T J, and steps without it zigzag. The update and
the choice between the two models are NL2SOL's (Dennis, Gay and Welsch 1981).
"""

from dataclasses import dataclass

import numpy as np

from skerry.islands.local.gauss_newton import GaussNewton
from skerry.models.core.arrays import Floats

_SLACK = 0.1  # of a gain; the term is kept if it foretold the last one about as well
_SLOW = 0.005  # of the sum of squares; while steps gain more, Gauss-Newton's bolder ones do better


@dataclass(frozen=True, eq=False)
class _Last:
    model: GaussNewton
    unit: Floats
    pull: Floats
    cost: float


class Secant:
    """It lasts for one stretch of steps on the same residuals."""

    def __init__(self) -> None:
        self._last: _Last | None = None
        self._matrix: Floats | None = None

    def improve(
        self, model: GaussNewton, unit: Floats, residuals: Floats, pull: Floats, cost: float
    ) -> None:
        """Learn from the step that led here. Add the term if it foretold that step as well."""
        last, self._last = self._last, _Last(model, unit, pull, cost) if model.is_small else None
        if last is None:
            return
        step, change = unit - last.unit, pull - last.pull
        matrix = np.zeros((len(unit), len(unit))) if self._matrix is None else self._matrix
        missed = (
            cost - last.cost - float(step @ (2 * last.pull + last.model.times(step, plain=True)))
        )
        foretold, wanted = float(step @ matrix @ step), pull - last.model.pull(residuals)
        with np.errstate(all="ignore"):
            if (along := float(change @ step)) > 0:
                lack, direction = wanted - matrix @ step, change / along
                half = np.outer(lack - 0.5 * float(lack @ step) * direction, direction)
                matrix = matrix + half + half.T
        self._matrix = matrix if np.isfinite(matrix).all() else None
        slow = last.cost - cost < _SLOW * float(residuals @ residuals)
        if (
            self._matrix is not None
            and slow
            and abs(missed - foretold) < abs(missed) + _SLACK * abs(last.cost - cost)
        ):
            model.augment(self._matrix)
