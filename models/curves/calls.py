"""The last pass over a whole screen, which says which curves are active.

Under normal noise of any size, a curve's p-value is independent of the spread of its responses.
So curves can be put in strata by spread, and the strata that are rich in responses can be given
more of the error rate, with no assumption about how the noise differs between curves. This is
hypothesis weighting, after Hu, Zhao and Zhou (2010) and Ignatiadis and others (2016).
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.curves.options import CurveOptions
from skerry.models.curves.significance import EVIDENCE
from skerry.models.curves.untreated import DEPARTED

JUDGED = (
    "p_value",
    "p_untreated",
    "p_rest",
    "p_spike",
    "spread",
    "effect",
    "threshold",
    "n",
    "flags",
)
"""The columns that the call reads."""

NOISE_MULTIPLE = 3.0

_STRONG = 0.005  # p-values below this show how rich a stratum is
_SPIKE = 0.01  # a `p_spike` below this counts as a wild reading
_WILD_MARGIN = 4.0  # so that wild readings take a quarter of the error rate at most
_TOP_STRATUM, _GROWTH = 20, 1.5  # curves in the first, and each one's size over the one before


def least_effects(noise: Floats, vehicle_sd: Floats, options: CurveOptions) -> Floats:
    """Return the effect that each curve needs, given its noise and its untreated level's error."""
    if options.threshold is not None:
        return np.full(len(noise), options.threshold)
    least: Floats = NOISE_MULTIPLE * np.hypot(noise, vehicle_sd)
    return least


def call_active(columns: Mapping[str, NDArray[Any]], options: CurveOptions) -> tuple[Bools, Floats]:
    """Return the columns `active` and `q_value`, given the `JUDGED` ones for every curve.

    A curve whose effect is too small enters with a p-value of 1, since to strike it out afterwards
    would void the error rate. A curve with no p-value is not active and has no q-value.
    """
    tested = ~np.isnan(columns["p_value"])
    q_value = np.full(len(tested), np.nan)
    if tested.any():
        found = {name: columns[name][tested] for name in JUDGED}
        stratum, effect = _strata(found["spread"]), np.abs(found["effect"])
        p = np.maximum(found["p_value"], _wild_chance(found, stratum))
        small = ~(effect >= found["threshold"]) | (effect == 0)
        p[small] = 1.0
        q = _q_values(p, stratum, max(EVIDENCE, options.fdr))
        # The test against the untreated level is not independent of the spread, so has no strata.
        if (compared := ~np.isnan(found["p_untreated"])).any():
            p = np.where(small, 1.0, found["p_untreated"])[compared]
            q[compared] = np.minimum(q[compared], _q_values(p, 0 * stratum[compared], DEPARTED))
        q_value[tested] = q
    return q_value <= options.fdr, q_value


def adjusted(p_value: Floats) -> Floats:
    """Return the q-values of Benjamini and Hochberg, for the p-values that are not NaN."""
    order = np.argsort(p_value)[: np.count_nonzero(~np.isnan(p_value))]
    rate, q_value = p_value[order] * len(order) / np.arange(1, len(order) + 1), p_value.copy()
    q_value[order] = np.minimum.accumulate(rate[::-1])[::-1]
    return q_value


def _strata(spread: Floats) -> Ints:
    """Number strata from the widest spread down. They are finest there, where responses gather."""
    wider = len(spread) - np.searchsorted(np.sort(spread), spread, "right")
    steps: Floats = np.log1p(wider * (_GROWTH - 1) / _TOP_STRATUM) / np.log(_GROWTH)
    return steps.astype(np.int64)


def _wild_chance(found: Mapping[str, NDArray[Any]], stratum: Ints) -> Floats:
    """Return the chance that a level curve has a wild end reading, and as much support for it.

    Readings are taken to go wild as often at the two end doses as at the inner ones. A lone point
    has no support, so it also needs a screen with enough readings to show that wild ones are rare.
    """
    inner = np.maximum(found["n"] - 2, 1)
    excess = np.bincount(stratum, ((found["p_spike"] < _SPIKE) - _SPIKE) * 2 / inner)
    rate = excess[stratum] / np.bincount(stratum)[stratum]
    lone = np.array(["lone_point" in flags for flags in found["flags"]])
    chance: Floats = np.maximum(_WILD_MARGIN * rate * found["p_rest"], lone * 2 / inner.sum())
    return chance


def _q_values(p: Floats, stratum: Ints, limit: float) -> Floats:
    """Return the least false-discovery rate at which each curve is called.

    Curves are ranked by p-value over their stratum's odds of a response. A cut in that ranking is
    a p-value for each stratum, of at most `limit`, and noise passes it at that rate.
    """
    strong, hopeful = p <= _STRONG, np.flatnonzero(p <= limit)
    nulls = (np.bincount(stratum, p > limit) + 1) / (1 - limit)  # Storey's estimate
    nulls = np.minimum(nulls, np.bincount(stratum))
    hits = np.bincount(stratum, strong) + 1
    # A curve must not vouch for its own stratum against the others.
    others = hits[stratum] - strong * (len(hits) > 1)
    score = (p * nulls[stratum] / others)[hopeful]
    order = np.argsort(score)
    false = np.zeros(len(order))
    for count, weight in zip(nulls, hits, strict=True):
        false += np.minimum(score[order] * weight, count * limit)
    rate = false / np.arange(1, len(order) + 1)
    q = np.ones(len(p))
    q[hopeful[order]] = np.minimum.accumulate(rate[::-1])[::-1]
    return np.minimum(np.maximum(q, p), 1.0)
