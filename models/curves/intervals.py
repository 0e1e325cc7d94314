"""95% intervals: by profile likelihood for the EC50 and unseen plateaus, else by curvature."""

import math
from collections.abc import Collection, Mapping

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.curves.bounds import DOSE_MARGIN, curve_bounds
from skerry.models.curves.candidates import Candidate, extent, free_parameters
from skerry.models.curves.choice import Choice
from skerry.models.curves.crossings import Crossing
from skerry.models.curves.errors import Errors, SeparateErrors
from skerry.models.curves.estimates import Estimates
from skerry.models.curves.formulas import MODELS, Model, log_dose_ratio
from skerry.models.curves.noise import CurveResiduals, Noise
from skerry.models.curves.points import Runs

_SIMPLER = [MODELS.index("exponential"), MODELS.index("hill3")]
_UNSEEN = 0.02  # of the effect, between a plateau and the fit at the nearest dose
_OPEN = np.array([[-np.inf], [np.inf]])


def intervals(
    estimates: Estimates,
    choice: Choice,
    responds: Bools,
    crossings: Mapping[str, Crossing],
    noise: Noise,
) -> dict[str, Floats]:
    """Return rows of low and high ends for ec50, each ECx, slope, emin, emax and the crossings.

    A model simpler than Hill's may have won only because the data are few, and its own intervals
    would then be too narrow. They are widened to hold those of the Hill fit.
    """
    means, values, options = estimates.means, estimates.values, estimates.options
    names = ("ec50", *options.shares, "slope", "emin", "emax", *crossings)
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
            errors = SeparateErrors(candidate.residuals(columns), covariance, free, noise)
            found = _of_candidate(candidate, columns, errors, responds, options.shares)
            found |= _of_crossings(candidate, columns, errors, crossings)
            for name, (low, high) in found.items():
                was = ends[name][:, curves[used]]
                ends[name][:, curves[used]] = np.fmin(was[0], low), np.fmax(was[1], high)
    if len(flat := np.flatnonzero(estimates.model == 0)):
        errors = SeparateErrors(
            CurveResiduals.about_mean(means, flat), np.ones((1, 1, len(flat))), 1, noise
        )
        reach = errors({0: 1.0}).reach() * means.span[flat] * (means.total[flat] > 0)
        ends["emin"][:, flat] = ends["emax"][:, flat] = means.centre[flat] + reach
    for name in crossings:
        ends[name][:, ~responds & ~np.isnan(ends[name][0])] = [[0.0], [np.inf]]
    return ends


def settled(
    ends: dict[str, Floats], estimates: Estimates, crossings: Mapping[str, Crossing]
) -> dict[str, Floats]:
    """Return the columns of intervals, within the bounds and each round its estimate."""
    _keep_to_bounds(ends, estimates, crossings)
    values = estimates.values | {name: each.dose for name, each in crossings.items()}
    values |= {name: estimates.effective_dose(x) for name, x in estimates.options.shares.items()}
    columns = {}
    for name, (low, high) in ends.items():
        value = values[name]
        # Growth has no EC50: the Hill fit says how low one could be, and nothing says how high.
        held = np.fmin(low, value), np.fmax(high, np.where(np.isnan(value), np.inf, value))
        columns[f"{name}_low"], columns[f"{name}_high"] = np.where(np.isnan(low), np.nan, held)
    return columns


def effective_doses(
    model: Model, point: Floats, errors: Errors, midpoint: Floats, shares: Mapping[str, float]
) -> dict[str, Floats]:
    """Return the ends of the EC50 and each ECx as logarithms, given those of the `midpoint`."""
    doses = {"ec50": midpoint}
    for name, share in shares.items():
        centre, gradient = _log_dose(model, share, point[2:])
        rows = centre + errors(dict(enumerate(gradient, 2))).reach()
        rows = np.where(np.isinf(midpoint), midpoint, rows)
        # A smaller share of the effect needs a smaller dose, whatever the slope.
        doses[name] = np.minimum(rows, midpoint) if share < 0.5 else np.maximum(rows, midpoint)
    return doses


def _of_crossings(
    candidate: Candidate, columns: Ints, errors: Errors, crossings: Mapping[str, Crossing]
) -> dict[str, Floats]:
    means, curves = candidate.task.means, candidate.task.curves[columns]
    each, top = Runs(np.ones(len(curves), np.int64)), np.log2(means.max_dose[curves])

    def response(point: Floats, x: Floats) -> Floats:
        rise = point[1] if candidate.model == "exponential" else point[1] - point[0]
        scaled = point[0] + rise * candidate.share(point[2:], each, x - top)
        return np.asarray(means.centre[curves] + means.span[curves] * scaled)

    point = candidate.point[:, columns]
    return {name: one.ends(curves, errors, point, response) for name, one in crossings.items()}


def _keep_to_bounds(
    ends: dict[str, Floats], estimates: Estimates, crossings: Collection[str]
) -> None:
    """Stop each end at the user's bound. Past a default bound, the data have left it open."""
    means, options = estimates.means, estimates.options
    falling = estimates.values["slope"] < 0
    boxes = [curve_bounds(extent(means, np.arange(len(means))), options, s) for s in (-1, 1)]
    for name, rows in ends.items():
        own = name if name in boxes[0] else "ec50"
        low, high = np.where(falling, boxes[0][own], boxes[1][own])
        if name in crossings:  # which the user's bounds on the EC50 do not hold
            low, high = means.min_dose / DOSE_MARGIN, means.max_dose * DOSE_MARGIN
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
    errors: Errors,
    responds: Bools,
    shares: Mapping[str, float],
) -> dict[str, Floats]:
    task = candidate.task.narrowed(columns)
    means, curves, point = task.means, task.curves, candidate.point[:, columns]

    def profiled(index: int, wanted: Bools, otherwise: Floats) -> Floats:
        error = errors({index: 1.0})
        allowance, guess = error.allowance(), error.reach()[1] / error.stretch
        sought = np.flatnonzero(wanted & np.isfinite(allowance) & responds[curves])
        given = candidate.misfit[columns], point, allowance, np.minimum(guess, 1.0)
        ends = task.narrowed(sought).profile(index, *(x[..., sought] for x in given))
        best = point[index, sought]
        otherwise[:, sought] = best + (ends - best) * error.stretch[sought]
        return otherwise

    free = task.lower < task.upper
    midpoint = profiled(2, free[2], point[2] + np.where(free[2], _OPEN, 0.0))
    doses = effective_doses(candidate.model, point, errors, midpoint, shares)
    found = {name: means.max_dose[curves] * np.exp2(rows) for name, rows in doses.items()}
    start, end = (point[i] + errors({i: 1.0}).reach() for i in range(2))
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
        steepness = np.exp2(point[3] + errors({3: 1.0}).reach())
        found["slope"] = np.where(rising, steepness, -steepness[::-1])
    return found | {"emin": np.where(rising, start, end), "emax": np.where(rising, end, start)}


def _log_dose(model: Model, share: float, genes: Floats) -> tuple[Floats, list[Floats]]:
    """Return the scaled dose that gives a share of the effect, and its derivative by each gene."""

    def offset(genes: Floats) -> Floats:
        steepness, asymmetry = (np.exp2(genes[min(i, len(genes) - 1)]) for i in (1, 2))
        return log_dose_ratio(model, share, steepness, asymmetry) / math.log(2)

    here, steps = offset(genes), 1e-6 * np.eye(len(genes))[1:, :, None]
    gradient = [np.ones_like(here), *((offset(genes + step) - here) * 1e6 for step in steps)]
    return genes[0] + here, gradient
