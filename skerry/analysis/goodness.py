"""How well the model fits, in all and in parts, and the criteria for comparing models."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import chdtrc, ndtri, ndtri_exp, stdtr

from skerry.analysis.subject import Subject
from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.study.trend import trends
from skerry.runs.findings import POOR, Appraisal, Criteria, GroupFit
from skerry.runs.weighting import Weighting

_SLIGHT = 1e-3  # of the data's size: smaller residuals are no poor fit, however smooth
_GROSS = 0.5  # of the data's size
_FEWEST = 3  # measurements of a part that is called gross


@dataclass(frozen=True)
class Goodness:
    """Censored measurements have no residual, and count only if the fit passes their limits."""

    subject: Subject
    fitted: int  # parameters

    def overall(self) -> GroupFit:
        return self._misfits(np.zeros_like(self.subject.curve), False, False)[0]

    def by_experiment(self) -> tuple[GroupFit, ...]:
        return self._misfits(self.subject.data.experiment, True, False)

    def by_observable(self) -> tuple[GroupFit, ...]:
        return self._misfits(self.subject.data.observable, False, True)

    def by_curve(self) -> tuple[GroupFit, ...]:
        return self._misfits(self.subject.curve, True, True)

    def poor_parts(self) -> tuple[str, ...]:
        """Name what is fitted poorly, the worst first. A curve is left to a poor whole."""
        total, wholes = self.overall().measurements, (*self.by_experiment(), *self.by_observable())
        wholes = tuple(each for each in wholes if each.poor and each.measurements < total)
        named = {(each.experiment, each.observable) for each in wholes}
        curves = [
            each
            for each in self.by_curve()
            if each.poor and named.isdisjoint({(each.experiment, None), (None, each.observable)})
        ]
        parts = [*wholes, *(each for each in curves if each.measurements < total)]
        return tuple(
            " in ".join(filter(None, (each.observable, each.experiment)))
            for each in sorted(parts, key=lambda each: -each.rms)
        )

    @classmethod
    def behind(cls, subject: Subject, found: Appraisal | None) -> Self:
        """Return the one with an appraisal's degrees of freedom."""
        spent = found.goodness.measurements - found.goodness.dof if found else subject.estimated
        return cls(subject, round(spent))

    @cached_property
    def _scores(self) -> Floats:
        return normal_scores(self.subject)

    @cached_property
    def _violations(self) -> Floats:
        """How far the fit is on the wrong side of each limit. The unseen residual is no smaller."""
        if not (likelihood := self.subject.likelihood):
            return np.zeros(len(self._scores))
        beyond = np.fmax(likelihood.censored * self.subject.residuals, 0.0)
        return as_normal(np.minimum(beyond, 1e100), likelihood.laplace)

    def _is_gross(self, group: Ints, counts: Ints, level: float) -> Bools:
        """Tell where the residuals are over half the size of their curves and observables.

        A small curve may be all noise, as a blank control is. So residuals that are large only
        beside their own curves must also lie to one side, by Student's t.
        """
        subject, observed = self.subject, self.subject.observed
        unit = np.abs(subject.data.value).max() or 1.0  # squares must not overflow
        squares, misses = (subject.data.value / unit) ** 2, subject.residuals * subject.sd

        def shares(key: Ints) -> Floats:
            sizes = unit * np.sqrt(np.bincount(key, squares)[key] / np.bincount(key)[key])
            sizes = np.where(subject.log_base > 0, 2.0, np.where(sizes > 0, sizes, 1.0))
            return np.where(observed, misses / sizes, 0.0)

        own, limit = shares(subject.curve), _GROSS**2 * counts
        total, length = np.bincount(group, own), np.bincount(group, own**2)
        with np.errstate(all="ignore"):
            t = total * np.sqrt((counts - 1) / np.maximum(counts * length - total**2, 0))
        is_biased = 2 * stdtr(counts - 1, -np.abs(t)) < level
        least = np.minimum(own**2, shares(subject.data.observable) ** 2)
        is_large = np.bincount(group, least) > limit
        return np.asarray(is_large | (is_biased & (length > limit)))

    def _misfits(self, key: Ints, experiment: bool, observable: bool) -> tuple[GroupFit, ...]:
        subject, data = self.subject, self.subject.data
        _, firsts, group = np.unique(key, return_index=True, return_inverse=True)
        counts = np.bincount(group, subject.observed)
        chi2, sums = np.bincount(group, self._scores**2), np.bincount(group, self._scores)
        # The test needs normal scores, but what is reported is the chi2 of `evaluate` and PEtab.
        plain = np.bincount(group, np.where(subject.observed, subject.residuals, 0.0) ** 2)
        rms = np.sqrt(chi2 / np.maximum(counts, 1))
        dof = counts * max(0.0, 1 - self.fitted / max(counts.sum(), 1))
        trend = trends(data, self._scores, group)
        level = POOR / len(counts)
        poor = (trend > -ndtri(level)) & (rms > _SLIGHT * subject.signal / math.sqrt(len(key)))
        p_values = np.full(len(counts), np.nan)
        if data.sd_given or subject.likelihood:
            p_values = np.where(dof > 0, chdtrc(dof, chi2), np.nan)
            if subject.noise_is_fitted:  # which makes chi2 the count, unless something holds it
                p_values = np.where((p := chdtrc(counts, chi2)) < level, p, np.nan)
            poor |= p_values < level
        passed = np.bincount(group, self._violations > 0)
        poor |= (passed > 0) & (chdtrc(passed, np.bincount(group, self._violations**2)) < level)
        # Estimated noise explains any misfit, so there it is held against the data's own size.
        is_whole = not (experiment or observable)
        is_unstated = not (data.sd_given or subject.likelihood)
        if subject.objective.scales_curves and (
            is_unstated or (is_whole and subject.noise_is_fitted)
        ):
            poor |= self._is_gross(group, counts, level) & (is_whole or counts >= _FEWEST)
        return tuple(
            GroupFit(
                experiment=subject.experiments[data.experiment[first]] if experiment else None,
                observable=subject.observables[data.observable[first]] if observable else None,
                measurements=int(counts[i]),
                chi2=plain[i],
                rms=rms[i],
                mean=sums[i] / max(counts[i], 1),
                dof=dof[i],
                p_value=None if np.isnan(p_values[i]) else p_values[i],
                trend=trend[i],
                poor=bool(poor[i]),
            )
            for i, first in enumerate(firsts)
        )


def normal_scores(subject: Subject) -> Floats:
    """Return the residuals, with a Laplace one as the normal one that is as likely to be passed."""
    scores = np.where(subject.observed, subject.residuals, 0.0)
    return as_normal(scores, subject.likelihood.laplace) if subject.likelihood else scores


def as_normal(scores: Floats, laplace: Bools) -> Floats:
    return np.where(laplace, -np.sign(scores) * ndtri_exp(-np.abs(scores) - math.log(2)), scores)


def criteria(subject: Subject, weighting: Weighting | None) -> Criteria | None:
    """Return None for a perfect fit with unknown noise, whose likelihood has no maximum."""
    count, fitted = len(subject.sd), subject.estimated
    if not (subject.data.sd_given or subject.likelihood):
        if not subject.cost:
            return None
        fitted += 1  # the best common factor of the sd
    if weighting:  # with that factor, a level for each observable
        fitted += len(weighting.observables) - 1
    log_likelihood = subject.objective.evaluate(subject.x).log_likelihood
    aic, spare = 2 * fitted - 2 * log_likelihood, count - fitted - 1
    return Criteria(
        parameters=fitted,
        log_likelihood=log_likelihood,
        aic=aic,
        aicc=aic + 2 * fitted * (fitted + 1) / spare if spare > 0 else None,
        bic=fitted * math.log(count) - 2 * log_likelihood,
    )
