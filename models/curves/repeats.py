"""Potencies from independent repeats: the geometric mean of their own, with a t interval."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.curves.batch import RATIO, Curves
from skerry.models.curves.errors import SIDES, critical_t, two_sided_p
from skerry.models.curves.joint_errors import slots
from skerry.models.curves.options import CurveOptions

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Repeats:
    """Each repeat of each curve as a curve of its own. The groups of one repeat stay together."""

    curves: Curves
    owner: Ints
    repeat: Ints
    slot: Ints  # the same for one repeat of the curves of a group

    @classmethod
    def of(cls, batch: Curves) -> Self:
        assert batch.repeat is not None
        owner = np.repeat(np.arange(len(batch)), np.diff(batch.offsets))
        at = np.arange(batch.offsets[0], batch.offsets[-1])
        usable = np.isfinite(batch.dose[at] + batch.response[at])
        owner, at = owner[usable], at[usable]
        leader = batch.leaders()
        order = np.lexsort([owner, repeat := batch.repeat[at].astype(np.int64), leader[owner]])
        owner, repeat, at = owner[order], repeat[order], at[order]
        first = np.flatnonzero(np.diff(owner << 32 | repeat, prepend=-1))
        owner, repeat = owner[first], repeat[first]
        group = np.unique(leader[owner] << 32 | repeat, return_inverse=True)[1]
        curves = Curves(
            np.append(first, len(at)),
            batch.dose[at],
            batch.response[at],
            None if batch.sd is None else batch.sd[at],
            group=None if batch.group is None else group,
        )
        return cls(curves, owner, repeat, slots(leader[owner], repeat))

    def combine(self, pooled: Columns, each: Columns, leader: Ints, options: CurveOptions) -> None:
        """Replace pooled potencies, where two repeats or more all have one within their doses."""
        size = len(leader)
        count = np.bincount(self.owner, minlength=size)
        agrees = each["slope"] * pooled["slope"][self.owner] > 0

        def all_have(found: Bools) -> Bools:
            return np.asarray(
                (count > 1) & (np.bincount(self.owner, agrees & found, size) == count)
            )

        inside = (each["ec50"] >= each["min_dose"]) & (each["ec50"] <= each["max_dose"])
        has_ec50 = all_have(inside) & ~np.isnan(pooled["ec50"])
        has_ic50 = all_have(each["ic50_side"] == 0) & (pooled["ic50_side"] == 0)
        pooled["ec50_pooled"] = pooled["ec50"].copy()
        found: dict[str, tuple[Any, Any, Any, Any]] = {}
        for name in ("ec50", *options.shares, "ic50"):
            chosen = has_ic50 if name == "ic50" else has_ec50
            logs = np.log(each[name])
            mean = np.bincount(self.owner, logs, size) / count
            pulls = (logs - mean[self.owner]) / np.sqrt(count * (count - 1))[self.owner]
            variance = np.bincount(self.owner, pulls**2, size)
            chosen = chosen & (variance > 0)  # copies of one repeat say nothing
            ends = mean + SIDES * np.sqrt(variance) * critical_t(count - 1, 0.025)
            for suffix, values in zip(("", "_low", "_high"), (mean, *ends), strict=True):
                pooled[name + suffix][chosen] = np.exp(values[chosen])
            found[name] = chosen, mean, pulls, variance
        pooled["repeats_pooled"] = (count > 1) & (
            (~found["ec50"][0] & ~np.isnan(pooled["ec50"]))
            | (~found["ic50"][0] & (pooled["ic50_side"] == 0))
        )
        if options.compare:
            self._compare(pooled, leader, count, *found["ec50"])

    def _compare(
        self,
        pooled: Columns,
        leader: Ints,
        count: Ints,
        averaged: Bools,
        mean: Floats,
        pulls: Floats,
        variance: Floats,
    ) -> None:
        """This is the paired t test if two curves have the same repeats, and Welch's if none."""
        keys = self.owner << 32 | self.slot
        order, wanted = np.argsort(keys), leader[self.owner] << 32 | self.slot
        partner = order[np.minimum(np.searchsorted(keys[order], wanted), len(keys) - 1)]
        paired = keys[partner] == wanted
        both = np.bincount(self.owner, paired * pulls * pulls[partner], len(leader))
        total, dof = variance + variance[leader] - 2 * both, count - 1
        welch = total**2 / (variance**2 / dof + (variance**2 / dof)[leader])
        any_paired = np.bincount(self.owner, paired, len(leader)) > 0
        freedom = np.where(any_paired, np.minimum(dof, dof[leader]), welch)
        chosen = averaged & averaged[leader] & ~np.isnan(pooled["ratio"]) & (total > 0)
        shift, error = mean - mean[leader], np.sqrt(total)
        ends = shift + SIDES * error * critical_t(np.where(chosen, freedom, 1), 0.025)
        rows = *np.exp([shift, *ends]), two_sided_p(shift / error, freedom)
        for name, values in zip(RATIO, rows, strict=True):
            pooled[name][chosen] = values[chosen]
