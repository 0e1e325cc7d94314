"""Fits a batch of curves."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.curves.batch import RATIO, Curves, Fits
from skerry.models.curves.calls import least_effects
from skerry.models.curves.candidates import free_parameters
from skerry.models.curves.choice import choose, poor_fits
from skerry.models.curves.comparison import REJECTED, Comparison
from skerry.models.curves.crossings import benchmark_crossing, ic50_crossing
from skerry.models.curves.estimates import Estimates
from skerry.models.curves.intervals import intervals, settled
from skerry.models.curves.noise import Noise
from skerry.models.curves.options import CurveOptions
from skerry.models.curves.outliers import rest_p_value, spike_p_value
from skerry.models.curves.paper import paper_estimates
from skerry.models.curves.points import FEWEST_DOSES, DosePoints, Means
from skerry.models.curves.repeats import Repeats
from skerry.models.curves.robust import robust_p_value, robust_trust
from skerry.models.curves.significance import EVIDENCE, ResponseTest, dose_dependence
from skerry.models.curves.summary import describe, with_flags
from skerry.models.curves.survey import SAMPLE_CURVES, survey
from skerry.models.curves.untreated import (
    DEPARTED,
    full_responses,
    untreated_p_value,
    vehicle_trust,
)

UNTESTABLE, UNTESTED_R2 = 4, 0.8
"""With so few points no response could be significant, so this R² of a Hill fit earns a shape."""

_CHUNK = 65_536  # points worked on at once


def fit_curves(
    curves: Curves, options: CurveOptions, seed: int, noise: Noise | None = None
) -> Fits:
    """Fit every curve. Its results depend on the options, the seed, the noise and its own data.

    By default the batch is a whole screen, and the noise is learnt from its first curves.
    """
    if noise is None:
        noise = survey(replace(curves, offsets=curves.offsets[: SAMPLE_CURVES + 1]), options, seed)
    with np.errstate(all="ignore"):  # numerical failure is data: it ends as NaN, and a status
        fits = _fit_pooled(curves, options, seed, noise)
        if curves.repeat is None:
            return fits
        columns, repeats = fits.columns, Repeats.of(curves)
        each = _fit_pooled(repeats.curves, options, seed, noise, compares=False).columns
        repeats.combine(columns, each, curves.leaders(), options)
    pooled = {"repeats_pooled": columns.pop("repeats_pooled")}
    columns["flags"] = with_flags(columns["flags"], pooled)
    return replace(fits, repeats=each | {"curve": repeats.owner, "repeat": repeats.repeat})


def _fit_pooled(
    curves: Curves, options: CurveOptions, seed: int, noise: Noise, compares: bool = True
) -> Fits:
    columns, leader = _blank_columns(len(curves), options), curves.leaders()
    group = np.full(len(curves), -1) if curves.group is None else curves.group
    is_reference = (leader == np.arange(len(curves))) & bool(options.compare and compares)
    if curves.repeat is not None:
        columns["n_repeats"] = np.zeros(len(curves), np.int64)
    weights = np.full(len(curves.dose), np.nan)
    counts = [free_parameters(model, options) for model in options.candidates if model != "flat"]
    fewest = max(FEWEST_DOSES, min(counts, default=0))
    for start, stop in _chunks(curves, leader):
        points, count = DosePoints.gather(curves, start, stop)
        columns["n"][start:stop], weights[points.row] = count, 1.0
        enough = points.doses.count >= fewest
        if not enough.any():
            continue
        points, rows = points.select(enough), start + np.flatnonzero(count)[enough]
        places = (group[rows], is_reference[rows]) if compares or options.share else None
        found, weights[points.row] = _fit(points, places, options, noise, seed)
        finite = np.isfinite(found["auc"] + found["effect"]) & ~np.isinf(found["ec50"])
        columns["status"][rows] = np.array(["failed", "ok"], object)[finite.astype(int)]
        for name, values in found.items():
            columns[name][rows[finite]] = values[finite]
    columns["n_missing"] = np.diff(curves.offsets) - columns["n"]
    columns["flags"][columns["status"] == "too_few_points"] = "few_points"
    if options.compare:
        own, has = columns["comparison"], leader < np.arange(len(curves))
        theirs = own[leader]
        columns["comparison"] = np.where(theirs == "ok", own, "reference_" + theirs) * has
        columns["reference"] = np.where(has, leader, -1)
    return Fits(columns, weights)


def _fit(
    points: DosePoints,
    places: tuple[Ints, Bools] | None,
    options: CurveOptions,
    noise: Noise,
    seed: int,
) -> tuple[dict[str, NDArray[Any]], Floats]:
    """`places` has each curve's group, and whether it is that group's reference."""
    means, bells = Means(points.moderated(noise.sd_weight)), "bell" in options.candidates
    evidence = dose_dependence(means, bells, noise, seed)
    p_value, hill = evidence.p_value, evidence.hill
    columns: dict[str, NDArray[Any]] = {"spread": evidence.spread, "p_spike": spike_p_value(means)}
    untested = (means.n <= UNTESTABLE) & (hill.cost < (1 - UNTESTED_R2) * means.total)
    if options.loss == "robust":
        means = Means(means.points, robust_trust(means, options, seed))
        p_value = robust_p_value(p_value, means.points, means.trust, bells, noise, seed)
        evidence = dose_dependence(means, bells, noise, seed)
    columns |= {
        "p_value": p_value,
        "p_untreated": untreated_p_value(means, evidence, options, noise),
    }
    if points.repeat is not None:
        columns["n_repeats"] = means.repeats
    vehicle_sd = np.nan_to_num(noise.untreated * full_responses(means, noise))
    trust, choice, comparison = means.trust, None, None
    poor = offset = np.zeros(len(means), bool)
    departed = columns["p_untreated"] <= DEPARTED
    responds = (p_value <= max(EVIDENCE, options.fdr)) | untested | departed
    if options.preset == "paper":
        separate = paper_estimates(Means(points), options, seed)
    else:
        means, offset = _with_untreated(means, evidence, departed, options, noise)
        choice = choose(means, responds, options, noise, seed, evidence.fit_of(means))
        separate = Estimates.chosen(means, options, choice)
        poor = poor_fits(choice, noise, evidence.variance, evidence.dof)
    if options.is_grouped and places:
        comparison = Comparison(separate, *places, responds, poor, noise)
        columns |= comparison.columns()
    estimates = comparison.estimates() if comparison else separate
    flags = {"poor_fit": poor, "vehicle_offset": offset}
    if "p_shared" in columns:
        flags["sharing_rejected"] = columns["p_shared"] < REJECTED
    columns |= describe(estimates, noise.scale, flags)
    # The call is made from each curve's own fit. One through every point leaves no residual, but
    # the test's simpler one did.
    columns |= {"effect": separate.effect, "p_rest": rest_p_value(separate)}
    columns["noise"] = np.where(np.isnan(separate.noise), evidence.variance**0.5, separate.noise)
    columns["threshold"] = least_effects(columns["noise"], vehicle_sd, options)
    columns |= {name: estimates.effective_dose(share) for name, share in options.shares.items()}
    crossings = {"ic50": ic50_crossing(estimates, columns["ic50"], columns["ic50_level"], noise)}
    crossings["bmd"], columns["bmr"] = benchmark_crossing(estimates, columns["noise"])
    columns["bmd"] = crossings["bmd"].dose
    if choice:
        ends = intervals(separate, choice, responds, crossings, noise)
        if comparison:
            comparison.add_intervals(ends, crossings)
        columns |= settled(ends, estimates, crossings)
        columns["bmdl"], columns["bmdu"] = columns.pop("bmd_low"), columns.pop("bmd_high")
    if not options.models:  # a model that was asked for keeps its numbers, and is only flagged
        columns["threshold"][poor] = np.nan
        for name in columns.keys() - {"ic50_level", "ic50_side"}:
            if name.startswith(("ec", "ic", "bm")):
                columns[name] = np.where(poor, np.nan, columns[name])
    return columns, trust


def _with_untreated(
    means: Means, evidence: ResponseTest, departed: Bools, options: CurveOptions, noise: Noise
) -> tuple[Means, Bools]:
    """Return the readings to fit, and the curves whose zero dose is not among them.

    A curve that has left the controls' level gets that level as its zero dose. One that has not
    left its own zero dose must not bend to meet it, unless the user asked for a plain fit.
    """
    weight = vehicle_trust(means, evidence, noise)
    weight[departed | ("flat" not in options.candidates)] = 1.0
    offset, adds = weight == 0, departed & ~means.has_zero
    if not ((weight < 1) | adds).any():
        return means, offset
    trust = means.trust * np.where(means.points.dose == 0, means.points.curves.spread(weight), 1)
    added = np.where(adds, options.untreated or 0.0, np.nan)
    points, source = means.points.with_zero_doses(offset, added)
    return Means(points, np.where(points.row < 0, 1.0, trust[source])), offset


def _chunks(curves: Curves, leader: Ints) -> Iterator[tuple[int, int]]:
    """Divide a batch between its groups, so that its working arrays stay small."""
    start = 0
    while start < len(curves):
        stop = int(np.searchsorted(curves.offsets, curves.offsets[start] + _CHUNK))
        stop = int(np.searchsorted(leader, stop))
        yield start, stop
        start = stop


def _blank_columns(size: int, options: CurveOptions) -> dict[str, NDArray[Any]]:
    doses = list(options.shares)
    bounded = ("ec50", "ic50", *doses, "slope", "emin", "emax")
    names = [
        *("status", "model", "n", "n_missing", "emin", "emax", "ec50", "slope", "ic50", *doses),
        *("auc", "effect", "noise", "ssr", "r2", "aicc", "p_value", "flags"),
        *(f"{name}_{end}" for name in bounded for end in ("low", "high")),
        *("bmd", "bmdl", "bmdu", "bmr"),
        *("asymmetry", "width", "return_slope", "beta", "rate", "min_dose", "max_dose"),
        *(
            "n_discounted",
            "spread",
            "p_spike",
            "p_rest",
            "p_untreated",
            "threshold",
            "ic50_level",
            "ic50_side",
        ),
        *["p_shared"] * bool(options.share),
        *["comparison", *RATIO] * bool(options.compare),
    ]
    texts = {"status": "too_few_points", "model": "", "flags": "", "comparison": "not_fitted"}
    return {
        name: np.array([texts[name]], object).repeat(size)
        if name in texts
        else np.full(size, 0 if name in ("n", "n_missing", "n_discounted") else np.nan)
        for name in names
    }
