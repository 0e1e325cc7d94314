"""Compares each curve's lowest doses with the untreated level.

That level is less sure than its wells' scatter says, since they have their own place on the plate
and their own solvent. So it is given a variance of its own, and a heavy tail.
"""

import math

import numpy as np

from skerry.models.core.arrays import Bools, Floats
from skerry.models.curves.noise import Noise
from skerry.models.curves.options import CurveOptions
from skerry.models.curves.points import Means, rounded
from skerry.models.curves.scale import Scale
from skerry.models.curves.significance import ResponseTest

DEPARTED = 1e-4
"""The p-value at which a curve is known to have left the untreated level."""

WELL_SD = 0.1
"""The least error of one untreated well, in full responses."""

CONTROL_WELLS = 4  # that the level of the controls is worth
_TAIL_DOF = 20
_OFFSET_ERRORS = 3.5
_USUAL = 0.3  # of a full response: a level so near the screen's untreated one is no effect


def departures(means: Means, evidence: ResponseTest, options: CurveOptions) -> Floats:
    """Return how far each curve's start is from the untreated level, or NaN if none is known.

    Of a curve that changes with the dose, the nearer of the two lowest doses counts, so that one
    wild reading cannot.
    """
    given = math.nan if options.untreated is None else options.untreated
    untreated = np.where(means.has_zero, means.at_zero, given)
    lowest = means.doses.first + means.has_zero
    first, second = (means.response[lowest + i] - untreated for i in range(2))
    nearer = np.median([first, second, np.zeros(len(means))], axis=0)
    treated = means.w * (means.dose > 0)
    level = means.doses.sum(treated * means.response) / means.doses.sum(treated)
    return np.where(evidence.changes, nearer, level - untreated)


def departure_variances(means: Means, evidence: ResponseTest, noise: Noise) -> Floats:
    """Return the variance that each curve's own noise gives its departure."""
    wells, first = means.points.replicates.sum(means.trust), means.doses.first
    level = 1 / (means.n - means.has_zero * wells[first]) + noise.shared / means.distinct
    lowest = 1 / wells[first + means.has_zero] + noise.shared
    zero = np.where(means.has_zero, 1 / wells[first] + noise.shared, 0.0)
    variance: Floats = evidence.variance * (np.where(evidence.changes, lowest, level) + zero)
    return variance


def full_responses(means: Means, noise: Noise) -> Floats:
    """On a raw scale, an error in the untreated level is in proportion to that level."""
    unit = noise.scale.unit
    return np.abs(means.at_zero) if math.isnan(unit) else np.full(len(means), unit)


def untreated_p_value(
    means: Means, evidence: ResponseTest, options: CurveOptions, noise: Noise
) -> Floats:
    """Test whether a curve has left the untreated level by its lowest doses."""
    from scipy.special import stdtr

    departure, p = departures(means, evidence, options), np.full(len(means), np.nan)
    if not (known := ~np.isnan(departure)).any():
        return p
    readings = means.points.replicates.sum(means.trust)
    wells = np.where(means.has_zero, readings[means.doses.first], CONTROL_WELLS)
    level = np.maximum(WELL_SD**2 / wells, noise.untreated**2)
    level *= np.nan_to_num(full_responses(means, noise)) ** 2
    own = departure_variances(means, evidence, noise)
    share = own / (own + level)
    dof = 1 / (share**2 / evidence.dof + (1 - share) ** 2 / _TAIL_DOF)  # Satterthwaite
    t = np.abs(departure) / np.sqrt(own + level)
    p[known] = np.fmin(2 * stdtr(np.minimum(dof, _TAIL_DOF)[known], -t[known]), 1.0)
    return np.where(_only_the_well_is_odd(means, departure, noise.scale), 1.0, p)


def _only_the_well_is_odd(means: Means, departure: Floats, scale: Scale) -> Bools:
    """Find the curves that start where the screen's others do, far from their own zero dose.

    On a raw scale, where curves differ in brightness, that is trusted only of an empty well.
    """
    near = _USUAL * (abs(scale.untreated) if math.isnan(scale.unit) else scale.unit)
    well = means.at_zero - scale.untreated
    odd = well < -near if math.isnan(scale.unit) else np.abs(well) > near
    return odd & (np.abs(well + departure) < near)


def vehicle_trust(means: Means, evidence: ResponseTest, noise: Noise) -> Floats:
    """Return the weight of each curve's zero dose, which is less if the screen's vehicles scatter.

    It is 0 for one that stands apart from the lowest doses, unless the curve leads on from it or
    changes by far more.
    """
    hill, first = evidence.hill, means.doses.first
    tested, wells = hill.task.means, means.points.replicates.sum(means.trust)
    lowest = first + means.has_zero + np.arange(2)[:, None]
    # A level curve starts at its mean, and another within the noise of its two lowest doses.
    gap = np.where(evidence.changes, means.response[lowest].mean(0), tested.centre) - means.at_zero
    readings = np.where(evidence.changes, wells[lowest].sum(0), tested.n)
    variance = noise.pooled(means, evidence.variance, evidence.dof)[0]
    if noise.proportional:  # the untreated level is then noisier than most of the curve
        variance = np.maximum(variance, noise.typical * noise.scale.units(means) ** 2)
    own = variance * (1 / wells[first] + noise.shared)
    error = np.sqrt(own + variance * (1 / readings + noise.shared / 2))
    low, high = hill.end_shares(np.arange(len(means)), lowest[0])
    onward = evidence.changes * (high - low) * (hill.point[1] - hill.point[0]) * tested.span / gap
    apart = (np.abs(gap) > _OFFSET_ERRORS * error) & (onward > -2) & (onward < 0.5)
    weight = rounded(own / (own + (noise.untreated * full_responses(means, noise)) ** 2))
    weight = np.where(apart, 0.0, np.where(weight > 0, weight, 1.0))
    return np.where(means.has_zero & (tested.w[first] == 0), weight, 1.0)
