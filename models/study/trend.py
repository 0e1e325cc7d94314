"""Whether deviations that are neighbours in time have the same sign more often than noise would."""

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.study.curve_scales import curve_starts
from skerry.models.study.description import Measurements


def trends(data: Measurements, deviations: Floats, group: Ints) -> Floats:
    """Return each group's autocorrelation at lag 1, as a normal score. Replicates count as one."""
    begins = np.zeros(len(data.time), dtype=bool)
    begins[curve_starts(data.experiment, data.observable)] = True
    firsts = np.flatnonzero(begins | np.r_[True, data.time[1:] != data.time[:-1]])
    means = np.add.reduceat(deviations, firsts) / np.diff(firsts, append=len(begins))
    means /= np.abs(means).max() or 1.0  # their fourth powers must not overflow
    products = np.zeros(len(begins))
    products[firsts[:-1]] = means[:-1] * means[1:] * ~begins[firsts[1:]]
    spread = np.sqrt(np.bincount(group, products**2))
    return np.asarray(np.bincount(group, products) / np.where(spread > 0, spread, 1.0))
