"""Fits a batch of curves."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skerry.models.arrays import Floats
from skerry.models.curves.batch import Curves, Fits
from skerry.models.curves.calls import EVIDENCE
from skerry.models.curves.candidates import Candidate, fit_models, free_parameters
from skerry.models.curves.estimates import Estimates
from skerry.models.curves.intervals import intervals
from skerry.models.curves.options import CurveOptions
from skerry.models.curves.outliers import rest_p_value, spike_p_value
from skerry.models.curves.paper import paper_estimates
from skerry.models.curves.points import Means, Points
from skerry.models.curves.robust import robust_p_value, robust_trust
from skerry.models.curves.significance import dose_dependence
from skerry.models.curves.summary import describe

FEWEST_DOSES = 3
STRONG_EVIDENCE = 0.01
"""The p-value that a five-parameter or bell-shaped fit needs."""

UNTESTABLE, UNTESTED_R2 = 4, 0.8
"""With so few points no response could be significant, so this R² of a Hill fit earns a shape."""

_CHUNK = 65_536  # points worked on at once


def fit_curves(curves: Curves, options: CurveOptions, seed: int) -> Fits:
    """Fit every curve. A curve's results depend on the options, the seed and its own data alone."""
    columns = _blank_columns(len(curves), options)
    weights = np.full(len(curves.dose), np.nan)
    counts = [free_parameters(model, options) for model in options.candidates if model != "flat"]
    fewest = max(FEWEST_DOSES, min(counts, default=0))
    with np.errstate(all="ignore"):  # numerical failure is data: it ends as NaN, and a status
        for start, stop in _chunks(curves):
            points, count = Points.gather(curves, start, stop)
            columns["n"][start:stop], weights[points.row] = count, 1.0
            enough = points.doses.count >= fewest
            if not enough.any():
                continue
            points, rows = points.select(enough), start + np.flatnonzero(count)[enough]
            found, weights[points.row] = _fit(points, options, seed)
            finite = np.isfinite(found["auc"] + found["effect"]) & ~np.isinf(found["ec50"])
            columns["status"][rows] = np.array(["failed", "ok"], object)[finite.astype(int)]
            for name, values in found.items():
                columns[name][rows[finite]] = values[finite]
    columns["n_missing"] = np.diff(curves.offsets) - columns["n"]
    columns["flags"][columns["status"] == "too_few_points"] = "few_points"
    return Fits(columns, weights)


def _fit(
    points: Points, options: CurveOptions, seed: int
) -> tuple[dict[str, NDArray[Any]], Floats]:
    means, bells = Means(points), "bell" in options.candidates
    columns = {"spread": means.span * np.sqrt(means.total), "p_spike": spike_p_value(means)}
    hill: Candidate | None
    p_value, hill = dose_dependence(means, bells, seed)
    untested = (means.n <= UNTESTABLE) & (hill.cost < (1 - UNTESTED_R2) * means.total)
    if options.loss == "robust":
        means, hill = Means(points, robust_trust(means, options, seed)), None
        p_value = robust_p_value(p_value, points, means.trust, bells, seed)
    shares, ends = _shares(options), {}
    if options.preset == "paper":
        estimates = paper_estimates(means, options, seed)
    else:
        responds = (p_value <= max(EVIDENCE, options.fdr)) | untested
        candidates, choice = fit_models(
            means, responds, p_value <= STRONG_EVIDENCE, options, seed, hill
        )
        estimates = Estimates.chosen(means, options, candidates, choice)
        ends = intervals(estimates, candidates, choice, responds, shares)
    columns |= describe(estimates) | {"p_value": p_value, "p_rest": rest_p_value(estimates)}
    columns |= {name: estimates.effective_dose(share) for name, share in shares.items()}
    for name, (low, high) in ends.items():
        columns |= {f"{name}_low": low, f"{name}_high": high}
    return columns, means.trust


def _shares(options: CurveOptions) -> dict[str, float]:
    """Return the share of the effect for each ECx column."""
    return {name: x / 100 for x in options.ecx if (name := f"ec{x:g}") != "ec50"}


def _chunks(curves: Curves) -> Iterator[tuple[int, int]]:
    """Divide a batch so that its working arrays stay small."""
    start = 0
    while start < len(curves):
        stop = int(np.searchsorted(curves.offsets, curves.offsets[start] + _CHUNK))
        yield start, min(stop, len(curves))
        start = stop


def _blank_columns(size: int, options: CurveOptions) -> dict[str, NDArray[Any]]:
    doses = list(_shares(options))
    bounded = ("ec50", *doses, "slope", "emin", "emax")
    names = [
        *("status", "model", "n", "n_missing", "emin", "emax", "ec50", "slope", "ic50", *doses),
        *("auc", "effect", "noise", "ssr", "r2", "aicc", "p_value", "flags"),
        *(f"{name}_{end}" for name in bounded for end in ("low", "high")),
        *("asymmetry", "width", "return_slope", "beta", "rate", "min_dose", "max_dose"),
        *("n_discounted", "spread", "p_spike", "p_rest"),
    ]
    texts = {"status": "too_few_points", "model": "", "flags": ""}
    return {
        name: np.array([texts[name]], object).repeat(size)
        if name in texts
        else np.full(size, 0 if name in ("n", "n_missing", "n_discounted") else np.nan)
        for name in names
    }
