"""Intervals from the covariance, left open wherever a linear model cannot vouch for them."""

import numpy as np

from skerry.analysis.covariance import Covariance
from skerry.analysis.refit import Allowance
from skerry.models.core.least_squares import Accuracy
from skerry.models.objectives.calibration import Pause
from skerry.runs.findings import Estimate, Interval, Verdict

_CHECKED, _WORK = 50, 5.0  # parameters, at a simulation each, and the work of them all
_FELT = 0.75  # of the effect that the linear model expects


def estimates(covariance: Covariance, pause: Pause) -> dict[str, Estimate]:
    """An end that passes a bound is open, since it is then the bound that speaks, not the data."""
    subject, reach = covariance.subject, covariance.reach
    box, x, redundant = subject.box, subject.x, covariance.information.redundant
    with np.errstate(all="ignore"):
        factor = np.exp(reach / x)
        ends = np.where(box.log, [x / factor, x * factor], [x - reach, x + reach])
    # A rate that is uncertain by its own size could be zero if the model is linear in it, or
    # infinite if the model is linear in its inverse, as in a Michaelis constant.
    one_signed = ((box.lower >= 0) | (box.upper <= 0)) & ~subject.objective.kinetic_orders
    allowance = Allowance(_WORK)
    for rank, j in enumerate(
        np.flatnonzero(one_signed & (reach >= np.abs(x)) & ~redundant).tolist()
    ):
        pause()
        ends[:, j], outward = np.nan, int(box.lower[j] >= 0)
        step = reach[j] if outward else -reach[j]
        if rank < _CHECKED and allowance.left > 0 and _stays_linear(covariance, j, step, allowance):
            ends[outward, j] = x[j] + step
    closed = (ends > box.lower) & (ends < box.upper)
    found = {}
    for j, name in enumerate(box.names):
        if redundant[j]:
            verdict: Verdict = "pruned" if subject.pruned[j] else "redundant"
            found[name] = Estimate(
                value=x[j], se=None, lower=None, upper=None, identifiable=False, verdict=verdict
            )
        else:
            lower, upper = (ends[side, j] if closed[side, j] else None for side in (0, 1))
            interval = Interval(se=covariance.se[j], lower=lower, upper=upper)
            found[name] = Estimate.between(x[j], interval, "fisher")
    return found


def _stays_linear(covariance: Covariance, j: int, step: float, allowance: Allowance) -> bool:
    """Simulate at an end, and see if the part of the effect that no other can mimic is there."""
    subject, information = covariance.subject, covariance.information
    box, direction = subject.box, information.direction(j)
    end = subject.x + step * direction
    if not box.lower[j] < end[j] < box.upper[j]:
        return False
    end = np.clip(end, box.lower, box.upper)
    there = subject.objective.residuals(end, Accuracy(1e-7))
    allowance.left -= 2 * there.assessment.work
    if not np.isfinite(there.cost):
        return False
    change = there.values - subject.objective.residuals(subject.x, Accuracy(1e-7)).values
    matrix = information.jacobian
    felt = information.variances[j] * (change @ (matrix @ direction.astype(matrix.dtype))) / step
    return bool(_FELT < felt < 1 / _FELT**2)
