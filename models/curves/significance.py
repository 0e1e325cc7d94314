"""Tests whether a response depends on the dose.

The statistic is the R² of the best Hill curve. An F test would misjudge it, since EC50 and slope
mean nothing when there is no effect. But under normal noise the centred responses point in a
uniformly random direction, and R² is large only if that direction lies in a tube around the
patterns that Hill curves can make. The tube's volume follows from their area and perimeter
(the formula of Hotelling and Weyl), and is most exact in the far tail.

The test is of the means at the doses, since replicates may share an error. Their own scatter adds
the degrees of freedom that the noise model allows it.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.curves.candidates import Candidate, fit_model
from skerry.models.curves.compiled import SearchSize, ShapeTask
from skerry.models.curves.noise import CurveResiduals, Noise
from skerry.models.curves.options import CurveOptions
from skerry.models.curves.points import FEWEST_DOSES, Means

EVIDENCE = 0.05
"""A curve is known to respond if its p-value is at most this, or the false-discovery rate."""

BUMP_SHARE = 0.1
"""The part of the error rate that is spent on bell-shaped responses, if they are allowed."""

_FEWEST_TREATED = 6  # readings, for a test without the zero dose
_UNEVEN = 30.0  # a `replicate_dof` below this shows that shared errors differ between curves
_BUMP_DOSES = 5  # fewest positive doses
_BUMP_EDGE = 3.6  # slope, times the doublings from one dose to the next
_BUMP_EFFORT = SearchSize(4, 0, 0, 2)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class ResponseTest:
    """What the test found. `hill` is its fit, within the default bounds."""

    p_value: Floats
    hill: Candidate
    spread: Floats  # the root mean square of all that was tested, which says nothing of the p-value
    variance: Floats  # of a reading, about the best shape if the curve changes and else its mean
    dof: Floats

    @property
    def changes(self) -> Bools:
        return self.p_value <= EVIDENCE

    def fit_of(self, means: Means) -> Candidate | None:
        """Return the Hill fit, if it weighs the readings as these means do."""
        return self.hill if self.hill.task.means is means else None


@dataclass(frozen=True)
class _Sums:
    """In the units of a cost. Replicates add `pure` to every one, and `dof` counts them in."""

    total: Floats
    pure: Floats
    dof: Floats


def dose_dependence(means: Means, bells: bool, noise: Noise, seed: int) -> ResponseTest:
    """Test each curve. A zero dose is left to `untreated.py`, if the others can do without it."""
    points, doses, everyone = means.points, means.doses, np.arange(len(means))
    # A level curve has the same noise at every dose, whatever that noise follows.
    scatter = CurveResiduals.about_mean(means, everyone).scatter(
        replace(noise, proportional=0.0, shared_proportional=0.0)
    )
    treated = points.curves.sum((points.dose > 0) & (means.trust > 0))
    enough = (treated >= _FEWEST_TREATED) & (means.distinct > FEWEST_DOSES)
    precision = np.where(doses.spread(enough) & (means.dose == 0), 0.0, 1 / scatter.variance)
    change = np.where(means.w > 0, precision / means.w, 0.0)
    change = np.round(change / doses.spread(doses.max(change)), 9)
    tested = means
    if (change[means.w > 0] != 1).any():
        tested = Means(points, means.trust * points.replicates.spread(change))
    unit = doses.sum(precision) * (tested.span / means.span) ** 2  # of variance, for a cost of 1
    pure = scatter.replicates / unit
    between = doses.sum(tested.w * tested.y**2)
    sums = _Sums(between + pure, pure, tested.distinct - 1 + scatter.replicates_dof)
    (hill,) = fit_model("hill", tested, everyone, CurveOptions(), seed)
    p, least = _tail(hill.task, hill.misfit, sums, second=1), hill.misfit.copy()
    if bells:
        bumps = _bumps(tested, hill.task)
        p[bumps.curves] /= 1 - BUMP_SHARE
        misfit = bumps.search(_BUMP_EFFORT, seed)[0]
        least[bumps.curves] = np.minimum(least[bumps.curves], misfit)
        # No family of patterns gives a smaller p-value than one pattern chosen beforehand.
        one = _subspace_tail(bumps, misfit, sums, 1)
        hopeful = one < BUMP_SHARE * np.minimum(p[bumps.curves], 1)
        bumps = bumps.narrowed(np.flatnonzero(hopeful))
        p_bump = _tail(bumps, misfit[hopeful], sums, second=2)
        p[bumps.curves] = np.minimum(p[bumps.curves], p_bump / BUMP_SHARE)
    p = np.where((tested.n > 3) & (p < 1) & (tested.total > 0), p, 1.0)
    dof = np.where(p <= EVIDENCE, sums.dof - np.minimum(tested.distinct - 1, 3), sums.dof)
    variance = (np.where(p <= EVIDENCE, least, between) + pure) / dof * unit * means.span**2
    spread = means.span * np.sqrt(sums.total * unit / (sums.dof + 1))
    if noise.replicate_dof < _UNEVEN:
        # A wide spread may then be a large shared error, so only the replicates' is independent.
        within = means.span * np.sqrt(scatter.replicates / scatter.replicates_dof)
        spread = np.where(within > 0, within, spread)
    return ResponseTest(p, hill, spread, variance, dof)


def _bumps(means: Means, hill: ShapeTask) -> ShapeTask:
    """Return bells of any position and width, but too broad to be made by one outlier."""
    positive = means.doses.count - means.has_zero
    curves = np.flatnonzero(positive >= _BUMP_DOSES)
    reach = -means.x[means.doses.first + means.has_zero][curves]
    gap = reach / np.minimum(positive[curves] - 1, 10)
    edge = np.log2(_BUMP_EDGE / gap)
    lower = np.array([*hill.lower[:2, curves], -reach, edge, 2 * gap, edge])
    upper = np.array([*hill.upper[:2, curves], -2 * gap, edge, 0.8 * reach, edge])
    return replace(hill, shape="bell", curves=curves, lower=lower, upper=upper)


def _tail(task: ShapeTask, misfit: Floats, sums: _Sums, second: int) -> Floats:
    """Return the chance that noise is fitted so well, by a rising or a falling pattern."""
    _, examples, design = np.unique(_designs(task), return_index=True, return_inverse=True)
    area, perimeter = task.narrowed(examples).measure(second)[:, design]
    one, two, three = (_subspace_tail(task, misfit, sums, k) for k in (1, 2, 3))
    tube: Floats = one + (perimeter * two + area * (three - one)) / (2 * math.pi)
    # With few doses the surface folds over itself, and the space of all patterns is smaller.
    every = _subspace_tail(task, misfit, sums, task.means.distinct[task.curves] - 1)
    return np.where(tube < every, tube, every)


def _subspace_tail(task: ShapeTask, misfit: Floats, sums: _Sums, dimensions: Ints | int) -> Floats:
    """Return the chance of so good a fit by a linear model with this many terms."""
    from scipy.special import betainc

    curves = task.curves
    unexplained = np.clip((misfit + sums.pure[curves]) / sums.total[curves], 1e-20, 1)
    left = sums.dof[curves] - dimensions
    return np.where(left > 0, betainc(left / 2, dimensions / 2, unexplained), 1.0)


def _designs(task: ShapeTask) -> Ints:
    """Return a hash of each curve's doses, weights and box, so that equals are measured once."""

    def mixed(rows: list[Floats]) -> Ints:
        state = np.zeros(len(rows[0]), np.uint64)
        for row in rows:
            for word in (row.view(np.uint64), np.uint64(1)):
                state = (state ^ word ^ (state >> np.uint64(32))) * _MIXER
        return state.view(np.int64)

    doses: Ints = task.means.doses.sum(mixed([task.means.x, task.means.w]))[task.curves]
    return doses + mixed([*task.lower[2:], *task.upper[2:]])
