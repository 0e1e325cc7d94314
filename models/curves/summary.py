"""The numbers and flags that describe each fitted curve."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skerry.models.core.arrays import Bools, Floats
from skerry.models.curves.batch import DISCOUNTED, FLAGS
from skerry.models.curves.bounds import curve_bounds
from skerry.models.curves.candidates import EXACT, aicc, extent
from skerry.models.curves.choice import PLATEAU
from skerry.models.curves.estimates import Estimates
from skerry.models.curves.formulas import MODELS, PARAMETERS
from skerry.models.curves.scale import Scale

CLOSE_DOSES = 3.5
"""The fold step of a half-log series, with room for rounding."""

SUPPORT = 1.28
"""Standard errors that a neighbour must move. Noise does so one time in ten."""

_NEAR = 1e-6  # to a bound


def describe(
    estimates: Estimates, scale: Scale, found: dict[str, Bools]
) -> dict[str, NDArray[Any]]:
    """Return the columns that follow from the estimates, intervals apart.

    `found` has the flags that they do not give, with poor_fit and vehicle_offset among them.
    """
    means, (squares, weight, unit) = estimates.means, estimates.squares
    points, poor, offset = means.points, found["poor_fit"], found["vehicle_offset"]
    columns = estimates.values | {
        "model": np.array(MODELS, object)[estimates.model],
        "auc": estimates.area(),
        "effect": estimates.effect,
        "noise": estimates.noise,
        "ssr": squares * unit * unit,
        "r2": np.where(means.total > 0, 1 - squares / weight / means.total, np.nan),
        "aicc": aicc(np.maximum(squares / means.n, EXACT), means.n, estimates.free)
        + 2 * means.n * np.log(unit),
        "min_dose": means.min_dose,
        "max_dose": means.max_dose,
        "n_discounted": points.curves.sum((means.trust < DISCOUNTED) & (points.dose > 0)),
    }
    own_level = (estimates.model == 0) & (means.total > 0) & (columns["emin"] == means.centre)
    columns["r2"][own_level] = 0.0
    columns |= _ic50(estimates, scale, columns["effect"], poor, offset)
    flags = _flags(estimates, columns)
    for name in ("ec50_above_doses", "ec50_below_doses", "ic50_not_reached"):
        flags[name] &= ~poor
    return columns | {"flags": _joined(flags | found)}


def _ic50(
    estimates: Estimates, scale: Scale, effect: Floats, poor: Bools, offset: Bools
) -> dict[str, Floats]:
    """Return the IC50, its level, and the side of the doses on which that level is passed."""
    means, doses = estimates.means, estimates.means.doses
    own = np.where(offset, estimates.fitted[doses.first], means.at_zero)
    level = scale.ic50_levels(means, own, estimates.fitted[doses.first] + effect, estimates.options)
    ic50 = estimates.dose_at(level)
    # Which way is the level from the untreated response? Failing all else, responses fall.
    untreated = np.where(math.isnan(scale.unit) & ~np.isnan(own), own, scale.untreated)
    way = np.where(np.isnan(untreated), np.where(effect > 0, 1, -1), np.sign(level - untreated))
    passed = way * (estimates.fitted[doses.first + means.has_zero] - level) > 0
    side = np.where(passed, -1.0, 1.0)
    side[(ic50 >= means.min_dose) & (ic50 <= means.max_dose)] = 0
    # On the other side, the fit would be coming back to the level or leaving it behind.
    ic50[(side != 0) & ((ic50 < means.min_dose) != passed)] = np.nan
    crossed = (doses.min(means.response) < level) & (doses.max(means.response) > level)
    side[np.isnan(level) | (poor & (crossed | (side == 0)))] = np.nan
    return {"ic50": ic50, "ic50_level": level, "ic50_side": side}


def _flags(estimates: Estimates, columns: dict[str, NDArray[Any]]) -> dict[str, Bools]:
    means, fitted, doses = estimates.means, estimates.fitted, estimates.means.doses
    ec50, ic50, emin, emax = (columns[name] for name in ("ec50", "ic50", "emin", "emax"))
    sloped, growing = estimates.model > 0, columns["rate"] > 0
    unseen = np.maximum(doses.min(fitted) - emin, emax - doses.max(fitted))
    bounded = _on_bounds(estimates)
    single_dose, lone_point = _thin_support(estimates, columns["noise"])
    return {
        "ec50_above_doses": (ec50 > means.max_dose * (1 + _NEAR)) | growing,
        "ec50_below_doses": ec50 < means.min_dose * (1 - _NEAR),
        "no_plateau": sloped & ((unseen > PLATEAU * (emax - emin)) | growing),
        "slope_on_bound": bounded["slope"],
        "on_bound": np.any(list(bounded.values()), axis=0),
        "few_points": (means.distinct < 5) | (means.n < np.maximum(estimates.free + 3, 6)),
        "single_dose": single_dose,
        "lone_point": lone_point,
        "outliers": columns["n_discounted"] > 0,
        "ic50_not_reached": sloped & np.isnan(ic50) & (columns["ic50_side"] > 0),
        "ic50_outside_doses": (ic50 > means.max_dose) | (columns["ic50_side"] < 0),
    }


def _thin_support(estimates: Estimates, noise: Floats) -> tuple[Bools, Bools]:
    """Find the effects that show at one end dose and, to within the noise, not at its neighbour.

    Also find those of them that are one reading, with the neighbour so close that a real response
    would have begun there.
    """
    means, doses, fitted = estimates.means, estimates.means.doses, estimates.fitted
    odd = doses.argmax(np.abs(fitted - doses.spread(means.centre)))
    neighbour = np.where(odd == doses.first, odd + 1, odd - 1)
    others = fitted.copy()
    others[odd] = np.nan
    rest = np.fmax.reduceat(others, doses.first) - np.fmin.reduceat(others, doses.first)
    whole = doses.max(fitted) - doses.min(fitted)
    level = (rest < 2 * noise + 1e-3 * whole) & (rest < 0.3 * whole)
    # The readings have the last word, since a model may pass the neighbour by.
    weight, y = means.w[neighbour], means.y[neighbour]
    remainder = 1 - weight - means.w[odd]
    baseline = -(weight * y + means.w[odd] * means.y[odd]) / remainder
    error = noise / means.span * np.sqrt((1 / weight + 1 / remainder) / means.n)
    level &= means.dose[odd] > 0  # what differs from the untreated level shows at every dose
    single = level & ~(np.sign(means.y[odd]) * (y - baseline) > SUPPORT * error + 1e-9)
    close = np.abs(means.x[odd] - means.x[neighbour]) < np.log2(CLOSE_DOSES)
    return single, single & close & (means.points.replicates.sum(means.trust > 0)[odd] == 1)


def _on_bounds(estimates: Estimates) -> dict[str, Bools]:
    """Find the estimated parameters that are on a bound. Fixed ones do not count."""
    means, values = estimates.means, estimates.values
    flags = {name: np.zeros(len(means), bool) for name in values}
    for model, members, _ in estimates.groups():
        signed = "rate" if model == "exponential" else "slope"
        for sign in (-1, 1):
            curves = np.flatnonzero(members & (values[signed] * sign > 0))
            bounds = curve_bounds(extent(means, curves), estimates.options, sign, model == "bell")
            for name in set(PARAMETERS[model]) - ({"slope"} if model == "hill3" else set()):
                value, (low, high) = values[name][curves], bounds[name]
                linear = name in ("emin", "emax", "beta")
                value = value if linear else np.abs(value)
                near = _NEAR * (means.span[curves] if linear else value)
                touches = np.minimum(np.abs(value - low), np.abs(high - value)) < near
                flags[name][curves] = touches & (low < high)
    return flags


def with_flags(flags: NDArray[Any], more: dict[str, Bools]) -> NDArray[Any]:
    """Return the column of flags with others added."""
    texts, back = np.unique(flags, return_inverse=True)
    had = {name: np.array([name in text.split(";") for text in texts])[back] for name in FLAGS}
    return _joined({name: found | more.get(name, False) for name, found in had.items()})


def _joined(flags: dict[str, Bools]) -> NDArray[Any]:
    codes = sum(found.astype(np.int64) << list(FLAGS).index(name) for name, found in flags.items())
    seen, back = np.unique(codes, return_inverse=True)
    texts = [
        ";".join(n for bit, n in enumerate(FLAGS) if code >> bit & 1) for code in seen.tolist()
    ]
    return np.array(texts, object)[back]
