"""95% intervals: by profile likelihood for the EC50 and unseen plateaus, and else by curvature.

A fit weighs its readings equally, or by their sds, whatever the noise. So each estimate's variance
is that of the noise model, carried through the fit: a sandwich estimate.
"""

import math
from collections.abc import Mapping

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.curves.bounds import curve_bounds
from skerry.models.curves.candidates import Candidate, extent, free_parameters
from skerry.models.curves.choice import Choice
from skerry.models.curves.estimates import Estimates
from skerry.models.curves.formulas import MODELS, log_dose_ratio
from skerry.models.curves.noise import CurveResiduals, Noise

_SIMPLER = [MODELS.index("exponential"), MODELS.index("hill3")]
_UNSEEN = 0.02  # of the effect, between a plateau and the fit at the nearest dose
_OPEN = np.array([[-np.inf], [np.inf]])
_SIDES = np.array([[-1.0], [1.0]])


def critical_t(dof: Floats | Ints, tail: Floats | float) -> Floats:
    """Return the value that Student's t exceeds with this chance; infinite with no freedom."""
    from scipy.special import stdtrit

    pairs, back = np.unique(dof + 1j * tail, return_inverse=True)
    return np.where(dof > 0, -stdtrit(pairs.real, pairs.imag)[back], np.inf)


class _Errors:
    """The uncertainty of some fits. `covariance` is the inverse of J'WJ, with the fits' weights."""

    def __init__(self, fit: CurveResiduals, covariance: Floats, free: int, noise: Noise) -> None:
        self._fit, self._covariance = fit, covariance
        scatter = fit.scatter(noise)
        variance, dof = fit.moderated(noise, scatter, free)
        self._weight = fit.means.w[fit.at]
        self._noise = np.where(self._weight > 0, self._weight * scatter.variance, 0.0)
        self._scale = (
            np.where(dof > 0, np.maximum(variance, 1e-22), 1) * critical_t(dof, 0.025) ** 2
        )
        self._repeats = fit.means.repeats[fit.curves]

    def allowance(self, gradient: Mapping[int, Floats | float]) -> tuple[Floats, Floats]:
        """Return the rise in cost at the ends of an estimate's interval, and its half-width.

        `gradient` holds the estimate's derivative by each parameter that it depends on.
        """
        fit, doses = self._fit, self._fit.doses
        step = sum(self._covariance[:, i] * value for i, value in gradient.items())
        curvature = sum(np.asarray(step)[i] * value for i, value in gradient.items())
        pairs = zip(fit.jacobian, np.asarray(step), strict=True)
        moved = np.asarray(sum(column * doses.spread(each) for column, each in pairs))
        leverage = self._weight * moved**2
        total = doses.sum(leverage)
        noise = doses.sum(leverage * self._noise) / total
        allowance = self._scale * np.where(np.isfinite(noise), noise, doses.max(self._noise))
        if (repeated := self._repeats > 1).any():
            spread = fit.between_repeats(self._weight * moved) / total
            spread *= critical_t(self._repeats - 1, 0.025) ** 2
            allowance = np.where(repeated & (spread > 0), spread, allowance)
        reach = np.where(curvature > 0, np.sqrt(curvature * allowance), np.inf)
        return allowance, np.where(curvature == 0, 0.0, reach)

    def reach(self, gradient: Mapping[int, Floats | float]) -> Floats:
        """Return rows of the distances to an estimate's low and high ends."""
        rows: Floats = _SIDES * self.allowance(gradient)[1]
        return rows


def intervals(
    estimates: Estimates, choice: Choice, responds: Bools, shares: Mapping[str, float], noise: Noise
) -> dict[str, Floats]:
    """Return rows of low and high ends for ec50, the doses in `shares`, slope, emin and emax.

    A model simpler than Hill's may have won only because the data are few, and its own intervals
    would then be too narrow. They are widened to hold those of the Hill fit.
    """
    means, values, options = estimates.means, estimates.values, estimates.options
    names = ("ec50", *shares, "slope", "emin", "emax")
    ends = {name: np.full((2, len(means)), np.nan) for name in names}
    simpler = np.isin(estimates.model, _SIMPLER)
    for number, candidate in enumerate(choice.candidates):
        curves = candidate.task.curves
        used = choice.number[curves] == number
        if candidate.model == "hill":
            agrees = candidate.parameters["slope"] * values["slope"][curves] > 0
            used |= simpler[curves] & agrees & (means.n[curves] > 4)
        if len(columns := np.flatnonzero(used)):
            free = free_parameters(candidate.model, options)
            covariance = candidate.covariance[:, :, columns]
            errors = _Errors(candidate.residuals(columns), covariance, free, noise)
            found = _of_candidate(candidate, columns, errors, responds, shares)
            for name, (low, high) in found.items():
                was = ends[name][:, curves[used]]
                ends[name][:, curves[used]] = np.fmin(was[0], low), np.fmax(was[1], high)
    if len(flat := np.flatnonzero(estimates.model == 0)):
        errors = _Errors(
            CurveResiduals.about_mean(means, flat), np.ones((1, 1, len(flat))), 1, noise
        )
        reach = errors.reach({0: 1.0}) * means.span[flat] * (means.total[flat] > 0)
        ends["emin"][:, flat] = ends["emax"][:, flat] = means.centre[flat] + reach
    _keep_to_bounds(ends, estimates)
    for name, rows in ends.items():
        value = estimates.effective_dose(shares[name]) if name in shares else values[name]
        # Growth has no EC50: the Hill fit says how low one could be, and nothing says how high.
        held = np.fmin(rows[0], value), np.fmax(rows[1], np.where(np.isnan(value), np.inf, value))
        rows[:] = np.where(np.isnan(rows[0]), np.nan, held)
    return ends


def _keep_to_bounds(ends: dict[str, Floats], estimates: Estimates) -> None:
    """Stop each end at the user's bound. Past a default bound, the data have left it open."""
    means, options = estimates.means, estimates.options
    falling = estimates.values["slope"] < 0
    boxes = [curve_bounds(extent(means, np.arange(len(means))), options, s) for s in (-1, 1)]
    for name, rows in ends.items():
        own = name if name in boxes[0] else "ec50"
        low, high = np.where(falling, boxes[0][own], boxes[1][own])
        if name == "slope":
            rows[:] = np.where(falling, -rows[::-1], rows)
        floor = -np.inf if name in ("emin", "emax") else 0.0
        rows[:] = np.where(rows[0] < low, floor, rows[0]), np.where(rows[1] > high, np.inf, rows[1])
        if name == "slope":
            rows[:] = np.clip(rows, *options.limits("steepness"))
            rows[:] = np.where(falling, 0.0 - rows[::-1], rows)
        rows[:] = np.clip(rows, *options.limits(name))
    for name in ("emin", "emax"):
        ends[name][:] = np.clip(ends[name], options.limits("emin")[0], options.limits("emax")[1])


def _of_candidate(
    candidate: Candidate,
    columns: Ints,
    errors: _Errors,
    responds: Bools,
    shares: Mapping[str, float],
) -> dict[str, Floats]:
    task = candidate.task.narrowed(columns)
    means, curves, point = task.means, task.curves, candidate.point[:, columns]

    def profiled(index: int, wanted: Bools, otherwise: Floats) -> Floats:
        allowance, guess = errors.allowance({index: 1.0})
        sought = np.flatnonzero(wanted & np.isfinite(allowance) & responds[curves])
        given = candidate.misfit[columns], point, allowance, np.minimum(guess, 1.0)
        otherwise[:, sought] = task.narrowed(sought).profile(
            index, *(x[..., sought] for x in given)
        )
        return otherwise

    free = task.lower < task.upper
    midpoint = profiled(2, free[2], point[2] + np.where(free[2], _OPEN, 0.0))
    doses = {"ec50": midpoint}
    for name, share in shares.items():
        centre, gradient = _log_dose(candidate, share, point[2:])
        rows = centre + errors.reach(dict(enumerate(gradient, 2)))
        rows = np.where(np.isinf(midpoint), midpoint, rows)
        # A smaller share of the effect needs a smaller dose, whatever the slope.
        doses[name] = np.minimum(rows, midpoint) if share < 0.5 else np.maximum(rows, midpoint)
    found = {name: means.max_dose[curves] * np.exp2(rows) for name, rows in doses.items()}
    start, end = (point[i] + errors.reach({i: 1.0}) for i in range(2))
    if candidate.model == "hill":  # where a plateau lies beyond the doses, its interval is lopsided
        first, last = candidate.end_shares(columns, means.doses.first)
        start = profiled(0, free[0] & (first > _UNSEEN), start)
        end = profiled(1, free[1] & (last < 1 - _UNSEEN), end)
    start, end = means.span[curves] * start, means.span[curves] * end
    if candidate.model == "exponential":
        if task.direction > 0:
            return {}
        start, end, rising = end, np.zeros_like(end), point[1] < 0
    else:
        start, end = start + means.centre[curves], end + means.centre[curves]
        rising = point[1] > point[0]
        steepness = np.exp2(point[3] + errors.reach({3: 1.0}))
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
