"""Curves fitted per CPU second, beside SciPy's, without reading, compiling or the first pass."""

import time
import warnings
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.optimize import curve_fit
from scipy.special import expit
from threadpoolctl import threadpool_limits

from benchmarks.curves_data import (
    ELEVEN_DOSES,
    SCREENS,
    on_one_design,
    read_curves,
    reference_folder,
    simulate,
)
from skerry.models.curves.fitting import fit_curves
from skerry.models.curves.options import CurveOptions
from skerry.models.curves.survey import SAMPLE_CURVES, survey


def usual(x, y):
    def hill(dose, emin, emax, ec50, slope):
        return emax - (emax - emin) / (1 + (dose / ec50) ** slope)

    curve_fit(hill, x, y, (y.min(), y.max(), np.median(x), 1.0))


def careful(x, y):
    def hill(log_dose, start, end, log_ec50, slope):
        return start + (end - start) * expit(slope * (log_dose - log_ec50))

    x = np.log(np.maximum(x, 1e-300))
    curve_fit(hill, x, y, (y[x.argmin()], y[x.argmax()], np.median(x), 1.0))


def scipy_seconds(recipe, curves):
    start, failures = time.process_time(), 0
    for first, stop in pairwise(curves.offsets):
        try:
            recipe(curves.dose[first:stop], curves.response[first:stop])
        except RuntimeError:
            failures += 1
    return time.process_time() - start, failures


def our_seconds(curves, repeats, **options):
    options = CurveOptions(**options)
    noise = survey(replace(curves, offsets=curves.offsets[: SAMPLE_CURVES + 1]), options, 0)
    fit_curves(curves, options, 0, noise)
    start = time.process_time()
    for seed in range(repeats):
        fit_curves(curves, options, seed, noise)
    return (time.process_time() - start) / repeats


def main():
    warnings.simplefilter("ignore")
    for name in SCREENS[:2]:
        _, curves = read_curves(reference_folder() / "screens" / f"{name}.csv")
        ours = our_seconds(curves, 20, models="hill")
        print(f"{name}: {len(curves) / ours:,.0f} Hill fits a second")
        for recipe in (usual, careful):
            theirs, failures = scipy_seconds(recipe, curves)
            print(
                f"  {theirs / ours:.0f} times SciPy's {len(curves) / theirs:,.0f} with the"
                f" {recipe.__name__} recipe, which fails on {failures / len(curves):.0%}"
            )
    rng = np.random.default_rng(1)
    for share, own_sd, options in (
        (0.1, False, {}),
        (1.0, False, {}),
        (0.1, True, {}),
        (0.1, False, {"loss": "robust"}),
        (0.1, False, {"preset": "paper"}),
    ):
        count = 30 if "preset" in options else 20_000
        responses, _ = simulate(count, ELEVEN_DOSES, share, rng)
        sd = rng.uniform(1, 2, responses.shape) if own_sd else None
        each = our_seconds(on_one_design(ELEVEN_DOSES, responses, sd), 1, **options) / count
        print(
            f"11 points, {share:.0%} real, own sds {own_sd}, {options}: {each * 1e6:,.0f} µs each"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
