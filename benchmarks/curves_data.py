"""Real and simulated dose-response curves, for the benchmarks and tests of curve fitting."""

import csv
import os
import sys
from pathlib import Path

import numpy as np
from scipy.special import expit

from skerry.models.curves.batch import Curves

SCREENS = ("ncats_qhts_pmp22", "ctrp_40uM", "tox21_era_bla")
ELEVEN_DOSES = 50 / 3.0 ** np.arange(10, -1, -1)


def reference_folder():
    if not (folder := os.environ.get("SKERRY_REFERENCE_DATA")):
        sys.exit("Set SKERRY_REFERENCE_DATA to the folder that holds curves/.")
    return Path(folder, "curves")


def read_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def read_curves(path):
    """Return the ids and curves of a table with the columns curve, dose and response."""
    points = {}
    for row in read_rows(path):
        points.setdefault(row["curve"], []).append((float(row["dose"]), float(row["response"])))
    return list(points), ragged([np.transpose(pairs) for pairs in points.values()])


def ragged(curves):
    """Return a batch from (dose, response) or (dose, response, sd) for each curve."""
    offsets = np.cumsum([0, *(len(curve[0]) for curve in curves)])
    return Curves(offsets, *(np.concatenate(x, dtype=float) for x in zip(*curves, strict=True)))


def on_one_design(dose, responses, sd=None):
    """Return a batch from a matrix with a curve in each row."""
    count = len(responses)
    sd = None if sd is None else np.broadcast_to(sd, responses.shape).ravel()
    return Curves(np.arange(count + 1) * len(dose), np.tile(dose, count), responses.ravel(), sd)


def simulate(count, dose, share, rng, size=(15, 50), slopes=(0.5, 4), wild=0):
    """Return responses, and the true EC50s with NaN for noise.

    A share of the curves are Hill curves of either direction, whose EC50 is anywhere inside the
    doses and whose effect is `size` noise sds. The noise differs 30-fold between curves.
    A share `wild` of all curves have one reading off by 10 to 30 sds.
    """

    def log_uniform(low, high):
        return np.exp(rng.uniform(np.log(low), np.log(high), (count, 1)))

    ec50, noise = log_uniform(dose[dose > 0].min(), dose.max()), log_uniform(0.5, 15)
    real = rng.random((count, 1)) < share
    effect = real * rng.choice([-1, 1], (count, 1)) * log_uniform(*size)
    with np.errstate(divide="ignore"):
        signal = effect * expit(log_uniform(*slopes) * np.log(dose / ec50))
    if wild:
        error = (rng.random(count) < wild) * rng.uniform(10, 30, count) * rng.choice([-1, 1], count)
        signal[np.arange(count), rng.integers(len(dose), size=count)] += error
    responses = 100 + noise * (signal + rng.standard_normal(signal.shape))
    return responses, np.where(real, ec50, np.nan)[:, 0]


def misses(path, columns, ids, curves):
    """Count the references inside the default bounds, and those that we exceed by over 0.1%."""
    best = {row["curve"]: row for row in read_rows(path.with_suffix(".best4pl.csv"))}
    ssr, emin, emax = np.array([[best[i][x] for i in ids] for x in ("ssr", "emin", "emax")], float)
    low, high = (f.reduceat(curves.response, curves.offsets[:-1]) for f in (np.fmin, np.fmax))
    inside = (emin >= low - 10 * (high - low)) & (emax <= high + 10 * (high - low))
    return inside.sum(), np.sum(inside & ~(columns["ssr"] <= 1.001 * ssr))
