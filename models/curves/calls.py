"""The last pass over a whole screen, which says which curves are active."""

import numpy as np

from skerry.models.arrays import Bools, Floats
from skerry.models.curves.options import CurveOptions

NOISE_MULTIPLE = 3.0


def call_active(
    p_value: Floats, effect: Floats, noise: Floats, options: CurveOptions
) -> tuple[Bools, Floats]:
    """Return the columns `active` and `q_value`, from those of the same names for every curve.

    This is Benjamini and Hochberg's procedure. A curve whose effect is too small enters it with
    a p-value of 1, since to strike it out afterwards would void the guarantee. A curve with no
    p-value is not active and has no q-value.
    """
    least = NOISE_MULTIPLE * noise if options.threshold is None else options.threshold
    tested = np.flatnonzero(~np.isnan(p_value))
    p = np.where((np.abs(effect) >= least) & (effect != 0), p_value, 1.0)[tested]
    order = np.argsort(p)
    ranked = p[order] * len(p) / np.arange(1, len(p) + 1)
    q_value = np.full(len(p_value), np.nan)
    q_value[tested[order]] = np.minimum.accumulate(ranked[::-1])[::-1]
    return q_value <= options.fdr, q_value
