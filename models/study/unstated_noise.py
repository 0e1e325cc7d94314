"""The noise of measurements that have no sd, for which `Measurements.sd` holds only weights."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skerry.models.core.arrays import Bools, Floats
from skerry.models.study.curve_scales import curve_scales, curve_starts
from skerry.models.study.description import Measurements, Study

RELATIVE_SD = "relative sd"
"""The parameter that scales the noise of all curves without an sd. No user's name has a space.

A likelihood weighs the data against priors and limits, so it needs the size of the noise, and not
just the curves' sizes. One factor for all leaves their weights as in the sum of squares.
"""

RESOLUTION = 1e-7
"""Of a simulated value. No noise is taken to be smaller, so that exact data have a likelihood."""


@dataclass(frozen=True, eq=False)
class _Reweighted(Measurements):
    original: Floats  # the sd as it was read
    unstated: Bools


def unstated(study: Study) -> Bools:
    """Tell which measurements have neither an sd nor a formula for one."""
    data, likelihood = study.measurements, study.likelihood
    if isinstance(data, _Reweighted):
        return data.unstated
    if data.sd_given:
        return np.zeros(len(data.sd), dtype=bool)
    if likelihood:
        is_relative = np.array([*(each == RELATIVE_SD for each in likelihood.formulas), False])
        return np.asarray(is_relative[likelihood.noise])
    logarithmic = np.array([each.transform != "linear" for each in study.observables])
    scales = curve_scales(data.experiment, data.observable, data.value, logarithmic)
    starts = curve_starts(data.experiment, data.observable)
    whole = np.logical_and.reduceat(data.sd == scales, starts)
    return np.repeat(whole, np.diff(starts, append=len(scales)))


def is_reweighted(data: Measurements) -> bool:
    return isinstance(data, _Reweighted)


def as_read(data: Measurements) -> Floats:
    """Return the user's sd, and the curve's scale where there is none."""
    return data.original if isinstance(data, _Reweighted) else data.sd


def with_sd(study: Study, sd: Floats) -> Study:
    """Return the study with other weights. It still knows what the user stated."""
    data = study.measurements
    own: dict[str, Any] = {"sd": sd, "original": as_read(data), "unstated": unstated(study)}
    return replace(study, measurements=_Reweighted(**vars(data) | own))


def weights_for(study: Study, noise: Floats) -> Floats:
    """Return an sd in proportion to this noise, with the geometric mean of the one that was read.

    The likelihood is then the same function of the cost under any weights, so their costs compare.
    In a likelihood, `RELATIVE_SD` is the factor, and a stated sd stays as it is.
    """
    original = as_read(study.measurements)
    rows = unstated(study) if study.likelihood else np.ones(len(noise), dtype=bool)
    return np.where(rows, noise * np.exp(np.mean(np.log(original / noise)[rows])), original)


def likeliest_noise(study: Study, residuals: Floats) -> Floats:
    """Return each sd of a sum of squares, with unstated ones at the scale that fits best.

    `residuals` are in units of `Measurements.sd`.
    """
    data, rows = study.measurements, unstated(study)
    if not rows.any():
        return as_read(data)
    bases = study.log_bases()
    signal = np.divide(1, bases, out=data.value.copy(), where=bases > 0) / data.sd
    scale = max(_rms(residuals[rows]), RESOLUTION * (_rms(signal[rows]) or 1.0))
    return np.where(rows, scale * data.sd, as_read(data))


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))
