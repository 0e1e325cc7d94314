"""Decides which curves of a group can be fitted together, and compares each with its reference."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.curves.batch import RATIO
from skerry.models.curves.crossings import Crossing
from skerry.models.curves.estimates import Estimates
from skerry.models.curves.formulas import MODELS
from skerry.models.curves.groups import GroupFit
from skerry.models.curves.noise import Noise
from skerry.models.curves.points import Runs

REJECTED = 0.01
"""The `p_shared` below which curves are flagged as not having their shared parameters in common."""


class Comparison:
    """A curve joins its group if it runs the same way as the reference, or else as most do.

    One that does not respond joins if the others or the user give it a far plateau. Its EC50 is
    then known to be beyond the doses, and its shift has a limit on one side.
    """

    def __init__(
        self,
        separate: Estimates,
        group: Ints,
        is_reference: Bools,
        responds: Bools,
        poor: Bools,
        noise: Noise,
    ) -> None:
        """A curve whose `group` is negative stands alone. A reference comes first in its group."""
        self._separate, self._is_reference = separate, is_reference
        options, responds = separate.options, responds & (separate.model > 0) & ~poor
        runs = _runs(np.where(group < 0, -1 - np.arange(len(group)), group))
        own = np.where(responds, np.sign(separate.values["slope"]), 0)
        way = runs.spread(np.sign(runs.sum(own * np.where(is_reference, len(own), 1) * 2.0)))
        way = np.where(way == 0, runs.spread(own[runs.argmax(np.abs(own))]), way)
        given = {*options.share, *options.fixed}
        has_end = ((way < 0) & ("emin" in given)) | ((way > 0) & ("emax" in given))
        joins = np.where(responds, own == way, has_end & ~poor)
        self._fault = np.select(
            [joins, poor, responds], ["ok", "poor_fit", "opposite"], "no_response"
        ).astype(object)
        joins &= runs.spread(runs.sum(joins)) > 1
        elaborate = runs.spread(
            runs.max(joins & responds & (separate.model > MODELS.index("hill")))
        )
        self._fits: list[tuple[Ints, GroupFit]] = []
        for kind in (-2, -1, 1, 2):  # apart, so that plain groups need only Hill's parameters
            if len(curves := np.flatnonzero(joins & (way * (1 + elaborate) == kind))):
                sign = 1 if kind > 0 else -1
                fit = GroupFit(separate, curves, _runs(group[curves]), sign, responds, noise)
                self._fits.append((curves, fit))

    def estimates(self) -> Estimates:
        """Return the jointly fitted parameters, if any are shared."""
        separate = self._separate
        if not separate.options.share:
            return separate
        values = {name: each.copy() for name, each in separate.values.items()}
        joint = replace(separate, model=separate.model.copy(), values=values)
        for curves, fit in self._fits:
            for each in values.values():
                each[curves] = np.nan
            fit.assign(joint)
        return joint

    def add_intervals(self, ends: dict[str, Floats], crossings: Mapping[str, Crossing]) -> None:
        for _, fit in self._fits if self._separate.options.share else ():
            fit.add_intervals(ends, crossings)

    def columns(self) -> dict[str, NDArray[Any]]:
        """Return `p_shared`, the `RATIO`, and as `comparison` why a curve did not join."""
        options, found = self._separate.options, np.full((5, len(self._fault)), np.nan)
        for curves, fit in self._fits:
            found[0, curves] = fit.p_shared
            compared, rows = fit.shifts(self._is_reference)
            found[1:, compared] = rows
        columns: dict[str, NDArray[Any]] = {"p_shared": found[0]} if options.share else {}
        if options.compare:
            columns |= {"comparison": self._fault, **dict(zip(RATIO, found[1:], strict=True))}
        return columns


def _runs(group: Ints) -> Runs:
    return Runs(np.diff(np.flatnonzero(np.diff(group, prepend=group[0] - 1)), append=len(group)))
