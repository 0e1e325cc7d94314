"""The robust loss: finds the points that lie far from the curve that the others agree on."""

import numpy as np

from skerry.models.core.arrays import Bools, Floats
from skerry.models.curves.choice import choose
from skerry.models.curves.errors import critical_t
from skerry.models.curves.estimates import Estimates
from skerry.models.curves.noise import Noise
from skerry.models.curves.options import CurveOptions
from skerry.models.curves.points import DosePoints, Means, rounded
from skerry.models.curves.significance import dose_dependence

ROUNDS = 5
MOST_SUSPECTS = 0.25  # share of a curve's points
FALSE_ALARM = 0.02  # per curve, before the choice of suspects is allowed for
HARMLESS = 0.05  # of the span: a smaller residual is never discounted
WHOLE_SHARE = 0.8  # of the error rate, for the test that keeps every point


def robust_trust(means: Means, options: CurveOptions, seed: int) -> Floats:
    """Return a weight from 0 to 1 for each point. Most points keep exactly 1.

    Reweighting for a Cauchy loss brings the fit to the majority, and names the suspects. They are
    then judged against a fit without them, by a t statistic: the weight falls from 1 at its
    critical value to 0 at one and a half times that.
    """
    points, curves = means.points, means.points.curves
    if "hill" in options.candidates:  # a simpler model's lack of fit would pass for outliers
        flexible = tuple(model for model in options.candidates if model in ("hill", "bell"))
        options = options.model_copy(update={"models": flexible})
    for _ in range(ROUNDS):
        estimates = _fit(means, options, seed)
        distance = _distance(estimates)
        order = curves.order(distance)
        spare = np.maximum(curves.count - estimates.free, 1)
        scale = distance[order[curves.first + (0.6827 * curves.count).astype(int)]]
        z = distance / curves.spread(scale * curves.count / spare)
        means = Means(points, np.maximum(1 / (1 + np.nan_to_num(z) ** 2), 1e-12))
    most = np.minimum((MOST_SUSPECTS * curves.count).astype(int), spare - 2)
    from_worst = np.empty(len(order), np.int64)
    from_worst[order] = curves.spread(curves.last) - np.arange(len(order))
    suspect = (z > 2.5) & (from_worst < curves.spread(most)) & _dispensable(points, z > 2.5)
    estimates = _fit(Means(points, 1.0 - suspect), options, seed)
    distance, n = _distance(estimates), estimates.means.n
    dof = n - estimates.free
    error = np.sqrt(
        curves.sum(np.where(suspect, 0, distance) ** 2) / dof * (1 + estimates.free / n)
    )
    limit = curves.spread(error * critical_t(dof, FALSE_ALARM / 2 / curves.count))
    limit = np.maximum(limit, HARMLESS * curves.spread(estimates.means.span) / points.sd)
    return np.where(
        suspect & (distance > limit), rounded(np.maximum(3 - 2 * distance / limit, 0)), 1
    )


def _dispensable(points: DosePoints, suspect: Bools) -> Bools:
    """Spare the replicates of a dose if all are suspects: they agree, so the model is at fault."""
    replicates = points.replicates
    agreed = (replicates.count > 2) & (replicates.sum(suspect) == replicates.count)
    return ~replicates.spread(agreed)


def _fit(means: Means, options: CurveOptions, seed: int) -> Estimates:
    choice = choose(means, np.ones(len(means), bool), options, Noise(), seed)
    return Estimates.chosen(means, options, choice)


def _distance(estimates: Estimates) -> Floats:
    """Return the size of each residual. None is smaller than the rounding of typical responses."""
    points = estimates.means.points
    floor = 1e-7 * points.curves.spread(estimates.means.span) / points.sd
    distance: Floats = np.maximum(np.abs(estimates.residuals), floor)
    return distance


def robust_p_value(
    whole: Floats, points: DosePoints, trust: Floats, bells: bool, noise: Noise, seed: int
) -> Floats:
    """Combine the test of all points with that of the trusted ones.

    Leaving out the worst points flatters any fit, so the second test pays for every way in which
    so many could have been left out.
    """
    from scipy.special import binom

    p, omitted = whole / WHOLE_SHARE, points.curves.sum(trust < 1)
    if (some := omitted > 0).any():
        kept = (trust == 1)[points.curves.spread(some)].astype(np.float64)
        ways = binom(points.curves.count[some], omitted[some]) * 2.0 ** omitted[some]
        part = dose_dependence(Means(points.select(some), kept), bells, noise, seed).p_value
        p[some] = np.fmin(p[some], part * ways / (1 - WHOLE_SHARE))
    return np.minimum(p, 1.0)
