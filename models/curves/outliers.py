"""What the last pass needs from each curve, to tell responses from wild readings."""

import numpy as np

from skerry.models.core.arrays import Bools, Floats
from skerry.models.curves.estimates import Estimates
from skerry.models.curves.points import Means


def spike_p_value(means: Means) -> Floats:
    """Test whether one reading at an inner dose stands out from all the others.

    No monotone response does that, so such curves show how often the screen's readings are wild.
    """
    from scipy.special import betainc

    curves, doses, w = means.points.curves, means.doses, means.reading_w
    inner = np.ones(len(means.dose), bool)
    inner[doses.first] = inner[doses.last] = False
    inner = means.points.replicates.spread(inner)
    explained = curves.max(np.where(inner, w * means.reading_y**2 / (1 - w), 0))
    each = betainc((means.n - 2) / 2, 0.5, np.clip(1 - explained / means.total, 0, 1))
    p: Floats = np.fmin(each * curves.sum(inner), 1.0)
    return p


def rest_p_value(estimates: Estimates) -> Floats:
    """Test whether the readings still follow the fit's shape without the most extreme one."""
    from scipy.special import stdtr

    means, curves = estimates.means, estimates.means.points.curves
    w = means.reading_w.copy()
    w[curves.argmax(w * means.reading_y**2)] = 0
    fitted = (estimates.fitted - means.doses.spread(means.centre)) / means.doses.spread(means.span)
    x, y = (
        values - curves.spread(curves.sum(w * values) / curves.sum(w))
        for values in (means.points.replicates.spread(fitted), means.reading_y)
    )
    xx, yy = curves.sum(w * x * x), curves.sum(w * y * y)
    r, dof = curves.sum(w * x * y) / np.sqrt(xx * yy), means.n - 3
    varies: Bools = (xx > 1e-24) & (yy > 1e-24) & (dof > 0)
    return np.where(varies, stdtr(dof, -r * np.sqrt(dof / np.maximum(1 - r * r, 1e-12))), 1.0)
