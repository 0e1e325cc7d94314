"""95% intervals: by profile likelihood for the EC50, and from the curvature for the rest."""

import math
from collections.abc import Mapping

import numpy as np

from skerry.models.arrays import Bools, Floats, Ints
from skerry.models.curves.candidates import Candidate, free_parameters
from skerry.models.curves.estimates import Estimates
from skerry.models.curves.formulas import MODELS, log_dose_ratio

_SIMPLER = [MODELS.index("exponential"), MODELS.index("hill3")]
_OPEN = np.array([[-np.inf], [np.inf]])
_SIDES = np.array([[-1.0], [1.0]])


def critical_t(dof: Ints, tail: Floats | float) -> Floats:
    """Return the value that Student's t exceeds with this chance; infinite with no freedom."""
    from scipy.special import stdtrit

    pairs, back = np.unique(dof + 1j * tail, return_inverse=True)
    return np.where(dof > 0, -stdtrit(pairs.real, pairs.imag)[back], np.inf)


def intervals(
    estimates: Estimates,
    candidates: list[Candidate],
    choice: Ints,
    responds: Bools,
    shares: Mapping[str, float],
) -> dict[str, Floats]:
    """Return rows of low and high ends for ec50, the doses in `shares`, slope, emin and emax.

    A model simpler than Hill's may have won only because the data are few, and its own intervals
    would then be too narrow. They are widened to hold those of the Hill fit.
    """
    size, values = len(choice), estimates.values
    ends = {name: np.full((2, size), np.nan) for name in ("ec50", *shares, "slope", "emin", "emax")}
    simpler = np.isin(estimates.model, _SIMPLER)
    for number, candidate in enumerate(candidates):
        curves = candidate.task.curves
        used = choice[curves] == number
        if candidate.model == "hill":
            agrees = candidate.parameters["slope"] * values["slope"][curves] > 0
            used |= simpler[curves] & agrees & (estimates.means.n[curves] > 4)
        if used.any():
            free = free_parameters(candidate.model, estimates.options)
            found = _of_candidate(candidate, np.flatnonzero(used), free, responds, shares)
            for name, (low, high) in found.items():
                was = ends[name][:, curves[used]]
                ends[name][:, curves[used]] = np.fmin(was[0], low), np.fmax(was[1], high)
    for name, rows in ends.items():
        value = estimates.effective_dose(shares[name]) if name in shares else values[name]
        # Growth has no EC50: the Hill fit says how low one could be, and nothing says how high.
        held = np.fmin(rows[0], value), np.fmax(rows[1], np.where(np.isnan(value), np.inf, value))
        rows[:] = np.where(np.isnan(rows[0]), np.nan, held)
    means, flat = estimates.means, estimates.model == 0
    error = critical_t(means.n - 1, 0.025) * means.span * np.sqrt(means.total / (means.n - 1))
    ends["emin"][:, flat] = ends["emax"][:, flat] = (means.centre + _SIDES * error)[:, flat]
    return ends


def _of_candidate(
    candidate: Candidate, columns: Ints, free: int, responds: Bools, shares: Mapping[str, float]
) -> dict[str, Floats]:
    task = candidate.task.narrowed(columns)
    means, curves, point = task.means, task.curves, candidate.point[:, columns]
    dof = means.n[curves] - free
    cost = np.maximum(candidate.cost[columns], 1e-22)
    allowance = critical_t(dof, 0.025) ** 2 * cost / np.maximum(dof, 1)
    covariance = candidate.covariance[:, :, columns]

    def reach(variance: Floats) -> Floats:
        spread = np.where(variance > 0, np.sqrt(variance * allowance), np.inf)
        return np.where(variance == 0, 0.0, _SIDES * spread)

    fixed = task.lower[2] == task.upper[2]
    midpoint = point[2] + np.where(fixed, 0.0, _OPEN)
    sought = np.flatnonzero(responds[curves] & (dof > 0) & ~fixed)
    guess = np.minimum(reach(covariance[2, 2])[1], 1.0)
    given = (rows[..., sought] for rows in (candidate.misfit[columns], point, allowance, guess))
    midpoint[:, sought] = task.narrowed(sought).profile(*given)
    doses = {"ec50": midpoint}
    for name, share in shares.items():
        centre, gradient = _log_dose(candidate, share, point[2:])
        pairs = np.ndindex(len(gradient), len(gradient))
        variance = sum(gradient[i] * covariance[2 + i, 2 + j] * gradient[j] for i, j in pairs)
        rows = np.where(np.isinf(midpoint), midpoint, centre + reach(np.asarray(variance)))
        # A smaller share of the effect needs a smaller dose, whatever the slope.
        doses[name] = np.minimum(rows, midpoint) if share < 0.5 else np.maximum(rows, midpoint)
    found = {name: means.max_dose[curves] * np.exp2(rows) for name, rows in doses.items()}
    start, end = (means.span[curves] * (point[i] + reach(covariance[i, i])) for i in range(2))
    if candidate.model == "exponential":
        if task.direction > 0:
            return {}
        start, end, rising = end, np.zeros_like(end), point[1] < 0
    else:
        start, end = start + means.centre[curves], end + means.centre[curves]
        rising = point[1] > point[0]
        steepness = np.exp2(point[3] + reach(covariance[3, 3]))
        found["slope"] = np.where(rising, steepness, -steepness[::-1])
    return found | {"emin": np.where(rising, start, end), "emax": np.where(rising, end, start)}


def _log_dose(candidate: Candidate, share: float, genes: Floats) -> tuple[Floats, list[Floats]]:
    """Return the scaled dose that gives a share of the effect, and its derivative by each gene."""

    def offset(genes: Floats) -> Floats:
        steepness, asymmetry = (np.exp2(genes[min(i, len(genes) - 1)]) for i in (1, 2))
        return log_dose_ratio(candidate.model, share, steepness, asymmetry) / math.log(2)

    here, steps = offset(genes), 1e-6 * np.eye(len(genes))[1:, :, None]
    gradient = [np.ones_like(here), *((offset(genes + step) - here) * 1e6 for step in steps)]
    return genes[0] + here, gradient
