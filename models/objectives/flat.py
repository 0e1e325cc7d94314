"""The cost of a flat fit, in which each observable is constant.

A model that is switched off or saturated gives one, from starts all over the bounds.
"""

import numpy as np

from skerry.models.core.arrays import Floats
from skerry.models.likelihood.noise import NoiseDensity
from skerry.models.study.description import Likelihood, Measurements
from skerry.models.study.trend import trends

_ALIKE = 1.25  # a variance of the residuals within this factor of a flat fit's is taken for one
_TREND = 3.0  # a normal score


def flat_costs(
    data: Measurements, log_bases: Floats, likelihood: Likelihood | None
) -> tuple[float, float]:
    """Return the costs between which a fit is about flat. Both are inf if the data may be flat.

    Each noise formula is taken for a constant that is fitted too. Priors are left out.
    """
    logged, key = log_bases > 0, np.unique(data.observable, return_inverse=True)[1]
    width = data.sd * np.where(logged, log_bases, 1.0)
    value = np.log(data.value, out=data.value.copy(), where=logged)
    with np.errstate(all="ignore"):
        weight = (width.min() / width) ** 2
        z = ((np.bincount(key, weight * value) / np.bincount(key, weight))[key] - value) / width
        if not trends(data, z, np.zeros_like(key))[0] > _TREND:
            return np.inf, np.inf
        both = z * np.sqrt([[1 / _ALIKE], [_ALIKE]])
        if likelihood is None:
            terms = both**2
        else:
            key = np.unique(likelihood.noise, return_inverse=True)[1]
            rms = np.sqrt([np.bincount(key, each**2) / np.bincount(key) for each in both])[:, key]
            fitted = np.where(likelihood.noise >= 0, rms, 1.0)
            log_sd = np.log(fitted * width * np.where(logged, data.value, 1.0))
            noise = NoiseDensity(likelihood.laplace, likelihood.censored)
            terms = noise.costs(both / fitted, log_sd)
        low, high = np.sort(terms.sum(axis=1))
    return float(low), float(high)
