"""Looks for parameters that fit as well as the best, though its intervals leave them out.

Such a fit is another *optimum* if a refit from it stays away, and the profile on the way back rises
above both. Otherwise it lies along a valley that the linear intervals do not follow.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, zip_longest

import numpy as np

from skerry.analysis.covariance import Covariance
from skerry.analysis.refit import Allowance, refit
from skerry.analysis.symmetries import images
from skerry.models.core.arrays import Bools, Floats
from skerry.models.objectives.calibration import Pause
from skerry.runs.findings import Appraisal, Estimate, Interval, Optimum

MOST_OPTIMA = 32
_RIDGE = 0.03  # the least height between two optima, as a share of the rise that ends an interval
_CROSSINGS = (0.5, 0.8, 0.2)  # shares of the way between them
_MOST_CONFIRMING = 20  # times that work: the most that 500 simulations may add to it
_BATCH, _ROW_WORK = 32, 2e-5  # what Python spends on each


@dataclass(frozen=True)
class Thoroughness:
    """Work is counted and never timed, so the findings depend on the seed alone."""

    guessing: float  # the work for starts that do not fit yet
    confirming: float  # for those that do, beside 500 simulations
    draws: int  # random starts
    # Beyond this many parameters, guesses are too many and too dear to be worth a refit, and so are
    # fits that are only just outside an interval. Beyond three times as many, none is made.
    few: int


UNASKED, ASKED = Thoroughness(0.04, 0.5, 0, 10), Thoroughness(1.0, 5.0, 16, 200)


@dataclass(frozen=True, eq=False)
class _Fit:
    x: Floats
    cost: float


@dataclass
class OptimumFinder:
    """Adds to the other fits that an appraisal knows of."""

    covariance: Covariance
    known: Appraisal
    pause: Pause
    thoroughness: Thoroughness
    _optima: list[_Fit] = field(default_factory=list)
    _outlying: list[_Fit] = field(default_factory=list)
    _confirming: Allowance = field(default_factory=lambda: Allowance(0.0))

    def search(
        self, candidates: Sequence[Floats]
    ) -> tuple[tuple[Optimum, ...], tuple[Optimum, ...]]:
        """Return the other optima, and the other fits that lie far beyond an interval's end.

        The first of the `candidates` is the one that the search thought best.
        """
        subject, thoroughness = self.covariance.subject, self.thoroughness
        if np.isinf(self._ends).all():  # nothing is claimed that another fit could gainsay
            return self.known.other_optima, self.known.outlying_fits
        self._optima = [_Fit(subject.x, subject.cost)]
        self._optima += (_Fit(each.x, each.cost) for each in self.known.other_optima)
        self._outlying = [_Fit(each.x, each.cost) for each in self.known.outlying_fits]
        simulation = subject.objective.assess(subject.x[None]).work
        more = min(500 * simulation, _MOST_CONFIRMING * thoroughness.confirming)
        self._confirming = Allowance(thoroughness.confirming + more)
        left = self._take(self._scored(candidates, Allowance(np.inf)))
        # The search may have stopped short, or weighed the data otherwise than the final fit.
        first = subject.at(candidates[0]).cost if left else np.inf
        near = (first if first < np.inf else subject.cost) + 2 * self.covariance.rise
        self._refit_from([each for each in left if each.cost <= near], self._confirming)
        if 10 * simulation < thoroughness.guessing and len(subject.x) <= 3 * thoroughness.few:
            self._guess([each for each in left if each.cost > near])
        return self._listed(self._optima[1:]), self._listed(self._outlying)

    def _guess(self, minima: list[_Fit]) -> None:
        """Try the images of the best, and refit by turns from those, `minima` and random draws."""
        subject, box, work = (
            self.covariance.subject,
            self.covariance.subject.box,
            self.thoroughness.guessing,
        )
        cutoff = np.inf if self._is_small else self._limit
        mirrored = self._take(self._scored(images(box, subject.x), Allowance(work / 4), cutoff))
        if self._is_small:
            allowance, shape = Allowance(work), (self.thoroughness.draws, len(box))
            draws = box.from_unit(np.random.default_rng(0).random(shape))
            turns = zip_longest(mirrored, minima, self._take(self._scored(draws, allowance)))
            self._refit_from([each for turn in turns for each in turn if each], allowance)
        # Symmetries combine, so the images of each optimum found may be optima too.
        for optimum in islice(self._optima, 1, None):
            self._take(self._scored(images(box, optimum.x), Allowance(work / 4), self._limit))

    def _refit_from(self, starts: Sequence[_Fit], allowance: Allowance) -> None:
        for start in starts:
            if allowance.left > 0 and self._is_new(start.x):
                self._take([self._refitted(start.x, allowance, hope=self._limit)])

    @property
    def _is_small(self) -> bool:
        return len(self.covariance.subject.x) <= self.thoroughness.few

    @cached_property
    def _limit(self) -> float:
        return self.covariance.subject.cost + self.covariance.rise

    @cached_property
    def _ends(self) -> Floats:
        """(2, parameters): the ends, infinite where open. None is nearer than a cost resolves."""
        covariance, found = self.covariance, self.known.parameters.values()
        x = covariance.subject.x
        ends = np.array([[each.lower, each.upper] for each in found], dtype=np.float64).T
        with np.errstate(all="ignore"):
            wider = np.sqrt(np.maximum(covariance.least_rise / covariance.rises, 1.0))
            ends = x + (ends - x) * wider
        return np.where(np.isnan(ends), [[-np.inf], [np.inf]], ends)

    def _apart(self, a: Floats, b: Floats) -> Floats:
        """Say how far each parameter differs, in half-widths. An open side counts for nothing."""
        return np.asarray(np.abs(self._place(a) - self._place(b)))

    def _place(self, points: Floats) -> Floats:
        subject = self.covariance.subject
        x, ends = subject.x, np.where(points < subject.x, *self._ends)
        with np.errstate(all="ignore"):
            places = np.where(
                subject.box.log,
                np.log(points / x) / np.abs(np.log(np.abs(ends) / x)),
                (points - x) / np.abs(ends - x),
            )
        return np.where(np.isfinite(places), places, 0.0)

    def _is_new(self, points: Floats) -> Bools:
        """Tell whether a point, or each row, is outside the intervals of all known fits."""
        known = np.array([each.x for each in (*self._optima, *self._outlying)])
        apart = self._apart(points[..., None, :], known).max(axis=-1)
        return np.asarray(np.all(apart > (1 if self._is_small else 2), axis=-1))

    def _scored(
        self, points: Iterable[Floats], allowance: Allowance, cutoff: float = np.inf
    ) -> list[_Fit]:
        """Score those that are new, for as long as the work lasts. The best come first."""
        subject, found = self.covariance.subject, list[_Fit]()
        box, rest = subject.box, iter(points)
        while allowance.left > 0 and (rows := list(islice(rest, _BATCH))):
            self.pause()
            batch = np.where(subject.pruned, 0.0, np.clip(rows, box.lower, box.upper))
            if len(batch := batch[np.isfinite(batch).all(axis=1) & self._is_new(batch)]):
                scores = subject.objective.survey(batch, cutoff)
                allowance.left -= scores.work
                found += map(_Fit, batch, scores.costs.tolist())
            allowance.left -= _ROW_WORK * len(rows)
        return sorted((each for each in found if each.cost < np.inf), key=lambda each: each.cost)

    def _take(self, fits: Sequence[_Fit]) -> list[_Fit]:
        """File those that fit as well as the best, and return the others."""
        for fit in fits:
            if fit.cost <= self._limit and self._is_new(fit.x):
                top = self._refitted(fit.x, self._confirming) if self._confirming.left > 0 else fit
                if self._is_new(top.x) and len(self._optima) <= MOST_OPTIMA and self._stands(top):
                    self._optima.append(top)
                else:
                    self._note(top)
                    self._note(fit)
        return [fit for fit in fits if fit.cost > self._limit]

    def _note(self, fit: _Fit) -> None:
        """Keep a fit that is the first to lie far beyond some end."""
        x = self.covariance.subject.x
        far, side = self._apart(fit.x, x) > 2, fit.x > x
        for each in self._optima[1:]:  # whose own intervals are unknown
            far &= self._apart(each.x, x) <= 1
        for each in self._outlying:
            far &= (self._apart(each.x, x) <= 2) | ((each.x > x) != side)
        if far.any():
            self._outlying.append(fit)

    def _stands(self, top: _Fit) -> bool:
        """Tell whether a ridge parts a minimum from the nearest optimum, if the work lasts."""
        other = min(self._optima, key=lambda each: float(self._apart(top.x, each.x).sum()))
        j = int(self._apart(top.x, other.x).argmax())
        ridge = max(top.cost, other.cost) + _RIDGE * self.covariance.rise
        return any(self._is_above(ridge, other.x, top.x, j, share) for share in _CROSSINGS)

    def _is_above(self, ridge: float, a: Floats, b: Floats, j: int, share: float) -> bool:
        """Hold one parameter part of the way from `a` to `b`, and try to get below the ridge."""
        subject = self.covariance.subject
        with np.errstate(all="ignore"):
            line = a + share * (b - a)
            power = np.where(a * b > 0, a * (b / a) ** share, line)
        starts = np.clip([power, line, a, b], subject.box.lower, subject.box.upper)
        starts[:, j] = (power if subject.box.log[j] else line)[j]
        costs = subject.objective.assess(starts).costs
        if costs.min() <= ridge:
            return False
        # One refit may lose the valley, so a second begins from an end.
        for start in starts[[costs[:2].argmin(), 2 + costs[2:].argmin()]]:
            if self._confirming.left <= 0:
                return False
            if self._refitted(start, self._confirming, hope=ridge, held=j).cost <= ridge:
                return False
        return self._confirming.left > 0

    def _refitted(
        self, x: Floats, allowance: Allowance, hope: float = np.inf, held: int = -1
    ) -> _Fit:
        subject = self.covariance.subject
        fixed = subject.pruned | (np.arange(len(x)) == held)
        return _Fit(*refit(subject.objective, x, fixed, self.pause, allowance, hope))

    def _listed(self, fits: Sequence[_Fit]) -> tuple[Optimum, ...]:
        names = self.covariance.subject.box.names
        return tuple(
            Optimum(parameters=dict(zip(names, each.x.tolist(), strict=True)), cost=each.cost)
            for each in sorted(fits, key=lambda each: each.cost)
        )


def qualified(
    estimates: Mapping[str, Estimate], optima: Sequence[Optimum], outlying: Sequence[Optimum]
) -> dict[str, Estimate]:
    """Withdraw what other fits gainsay.

    An end is opened if a fit lies beyond it by as much again. A parameter that another optimum
    puts outside its interval is ambiguous, and keeps the interval of this one.
    """
    found = {}
    for name, own in estimates.items():
        values = [own.value, *(each.parameters[name] for each in outlying)]
        lower = None if _is_far_beyond(min(values), own.lower, own.value) else own.lower
        upper = None if _is_far_beyond(max(values), own.upper, own.value) else own.upper
        found[name] = own
        if (lower, upper) != (own.lower, own.upper):
            ends = Interval(se=own.se, lower=lower, upper=upper)
            found[name] = Estimate.between(own.value, ends, own.method)
        if any(found[name].excludes(each.parameters[name]) for each in optima):
            changes = {"verdict": "ambiguous", "identifiable": False}
            found[name] = found[name].model_copy(update=changes)
    return found


def _is_far_beyond(value: float, end: float | None, centre: float) -> bool:
    """By as much again, as a difference or as a ratio."""
    if end is None or value == centre or end == centre:
        return False
    by_ratio = 0 < value / end < end / centre < 1 if end * centre > 0 else False
    return (value - end) / (end - centre) > 1 or by_ratio
