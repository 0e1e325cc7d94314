"""Levenberg-Marquardt for the small sparse problems that give starts."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.sparse import diags_array, sparray
from scipy.sparse.linalg import spsolve

from skerry.models.core.arrays import Floats

Model: TypeAlias = tuple[Callable[[Floats], Floats], Callable[[Floats], sparray]]
"""Gives the residuals, and their Jacobian, at a point of the unit cube."""

_ITERATIONS = 60


def sparse_fit(
    model_at: Callable[[Floats], Model],
    prior: Floats,
    pull: Floats,
    first_damping: float | None,
    progress: float,
) -> tuple[Floats, int]:
    """Minimise the squares, and those of `pull` (unit - prior). Return the steps taken too.

    The model may be weighted anew at each step. The damping begins at the cost, if it is not given.
    """
    unit, damping, steps = prior, first_damping, 0

    def cost_of(point: Floats, residuals: Floats) -> float:
        strain = pull * (point - prior)
        return float(np.sum(residuals**2) + strain @ strain)

    with np.errstate(all="ignore"):
        while (steps := steps + 1) < _ITERATIONS:
            residuals_at, jacobian_at = model_at(unit)
            if not np.isfinite(cost := cost_of(unit, residuals := residuals_at(unit))):
                break
            jacobian = jacobian_at(unit)
            gradient = residuals.ravel() @ jacobian + pull**2 * (unit - prior)
            held = ((unit <= 0) & (gradient > 0)) | ((unit >= 1) & (gradient < 0))
            normal, damping = jacobian.T @ jacobian, cost if damping is None else damping
            for _ in range(10):
                ridge = diags_array(np.where(held, 1e30, pull**2 + damping))
                trial = np.clip(unit - spsolve((normal + ridge).tocsc(), gradient), 0, 1)
                gain = cost - cost_of(trial, residuals_at(trial))
                damping *= 0.25 if gain > 0 else 6.0
                if gain > 0:
                    unit = trial
                    break
            if not gain > 0 or (gain < progress * cost and damping < 10 * pull.min() ** 2):
                break
    return unit, steps
