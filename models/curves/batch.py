"""Curves to fit, and their fits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skerry.models.core.arrays import Floats, Ints

FLAGS = {
    "ec50_above_doses": "The EC50 is above the highest dose.",
    "ec50_below_doses": "The EC50 is below the lowest positive dose.",
    "no_plateau": "The doses do not reach both plateaus, so emin or emax is extrapolated.",
    "slope_on_bound": "The slope is on a bound.",
    "on_bound": "A parameter is on a bound.",
    "few_points": "There are too few points to compare models or to trust intervals.",
    "single_dose": "The effect shows at only one dose.",
    "lone_point": "The effect is one reading, which may be an outlier. Retest it.",
    "poor_fit": "The model misses much of what the doses do, so it gives no potency.",
    "vehicle_offset": "The zero dose is not where the other doses start, so it was left out.",
    "failed_plate": "The controls of its plate failed, so its responses are not to be trusted.",
    "failed_plate_left_out": "Its readings from a plate whose controls failed were left out.",
    "control_outlier": "A control well of its plate was far from the others, and was left out.",
    "sharing_rejected": "The curves of its group fit far better without their shared parameters.",
    "repeats_pooled": "A repeat has no potency within its doses, so the pooled fit gives it.",
    "outliers": "The robust loss discounted some points.",
    "ic50_not_reached": "The fitted curve never reaches the IC50 level.",
    "ic50_outside_doses": "The IC50 is outside the tested doses.",
}
"""Each flag, with its meaning for people."""

RATIO = ("ratio", "ratio_low", "ratio_high", "ratio_p_value")
"""The columns of a curve's EC50 over its reference's."""

DISCOUNTED = 0.25
"""A point whose robust weight is below this counts as discounted."""


@dataclass(frozen=True)
class Curves:
    """A ragged batch: curve i has the points offsets[i] to offsets[i + 1], in any order.

    Doses are plain concentrations. A point is missing if its dose is negative, or if its dose or
    response is NaN or infinite. A curve may have no points. An sd that is not a positive number
    is replaced by the mean of the curve's others, or by 1 if there are none. `repeat` numbers
    the independent repeat, such as the day, that each point is from. `group` numbers the curves
    that are compared or share parameters. They stand together, with any reference first, and a
    curve that stands alone has a negative number.
    """

    offsets: Ints
    dose: Floats
    response: Floats
    sd: Floats | None = None
    repeat: Floats | None = None
    group: Ints | None = None

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def leaders(self) -> Ints:
        """Return the first curve of each curve's group."""
        each = np.arange(len(self))
        if self.group is None:
            return each
        starts = (np.diff(self.group, prepend=-1) != 0) | (self.group < 0)
        return np.maximum.accumulate(each * starts)


@dataclass(frozen=True)
class Fits:
    """The fits of a batch.

    `columns` has one entry per curve, and the same keys in the same order for the same options.
    Text is in object arrays. A number that does not apply is NaN; an interval's end may be
    infinite or zero. Doses and responses are in the units of the data.

        status              "ok", "too_few_points", or "failed" (no finite fit within the bounds)
        model               a name from MODELS; "" unless the status is "ok"
        n, n_missing        points used and points missing (integers)
        emin, emax          plateaus, emin <= emax; both are the level of a flat curve
        ec50                relative: the dose halfway between the plateaus
        slope               negative for a falling curve
        ic50                absolute: the lowest dose at which the response is `ic50_level`
        ic50_level          NaN if the scale of the responses is unknown
        ic50_side           -1 if that level is passed before the lowest dose, 1 if it is not
                            passed by the highest, and 0 if it is crossed between them
        ec10, ec90...       one for each of `ecx`: the dose that gives this share of the effect
        auc                 mean fitted response over the log of the tested positive doses
        effect              largest fitted change from the lowest dose, over the doses; signed
        noise               residual standard deviation
        threshold           the least effect at which the curve can be active
        ssr, r2, aicc       weighted by 1 / sd^2 and the robust weights, where there are any
        p_value             of the hypothesis that the response does not depend on the dose
        p_untreated         of the hypothesis that the lowest doses leave the untreated level alone
        p_rest              of the fit's shape, without the most extreme reading
        p_spike             of the reading at an inner dose that stands out most from the others
        spread              root mean square of the tested responses about their mean
        flags               keys of FLAGS, joined by ";"
        X_low, X_high       95% interval, for X in ec50, ic50, each ECx, slope, emin and emax
        bmd, bmdl, bmdu     the dose that changes the response by `bmr`, and one-sided 95% limits
        asymmetry, width, return_slope, beta, rate      the other parameters of `predict`
        min_dose, max_dose  the lowest positive and the highest dose used
        n_discounted        points whose robust weight is below DISCOUNTED (integers)
        n_repeats, ec50_pooled      only with repeats; the fit to all of them has that EC50
        p_shared            only with `share`: of the hypothesis that those parameters are common
        reference           only with `compare`: that curve's place in the batch, or -1
        comparison          "ok", or why the pair has no `RATIO`; "" without a reference

    `weights` has one entry per point, in the order given: 1 for a point that counts in full,
    down to 0 for one that the robust loss ignores, and NaN for a missing one.
    """

    columns: dict[str, NDArray[Any]]
    weights: Floats
    repeats: dict[str, NDArray[Any]] | None = None
    """The columns of each repeat's own fit, with its `curve` in the batch and its `repeat`."""
