"""Tests whether a response depends on the dose.

The statistic is the R² of the best Hill curve. An F test would misjudge it, since EC50 and slope
mean nothing when there is no effect. But under normal noise the centred responses point in a
uniformly random direction, and R² is large only if that direction lies in a tube around the
patterns that Hill curves can make. The tube's volume follows from their area and perimeter
(the formula of Hotelling and Weyl), and is most exact in the far tail.
"""

import math
from dataclasses import replace

import numpy as np

from skerry.models.arrays import Floats, Ints
from skerry.models.curves.candidates import Candidate, fit_model
from skerry.models.curves.compiled import Effort, Task
from skerry.models.curves.options import CurveOptions
from skerry.models.curves.points import Means

BUMP_SHARE = 0.1
"""The part of the error rate that is spent on bell-shaped responses, if they are allowed."""

_BUMP_DOSES = 5  # fewest positive doses
_BUMP_EDGE = 3.6  # slope, times the doublings from one dose to the next
_BUMP_EFFORT = Effort(4, 0, 0, 2)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def dose_dependence(means: Means, bells: bool, seed: int) -> tuple[Floats, Candidate]:
    """Return each curve's p-value, and the Hill fit within the default bounds that gave it."""
    (hill,) = fit_model("hill", means, np.arange(len(means)), CurveOptions(), seed)
    p = _tail(hill.task, hill.misfit, second=1)
    if bells:
        bumps = _bumps(means, hill.task)
        p[bumps.curves] /= 1 - BUMP_SHARE
        misfit = bumps.search(_BUMP_EFFORT, seed)[0]
        # No family of patterns gives a smaller p-value than one pattern chosen beforehand.
        hopeful = _subspace_tail(bumps, misfit, 1) < BUMP_SHARE * np.minimum(p[bumps.curves], 1)
        bumps = bumps.narrowed(np.flatnonzero(hopeful))
        p_bump = _tail(bumps, misfit[hopeful], second=2)
        p[bumps.curves] = np.minimum(p[bumps.curves], p_bump / BUMP_SHARE)
    return np.where((means.n > 3) & (p < 1), p, 1.0), hill


def _bumps(means: Means, hill: Task) -> Task:
    """Return bells of any position and width, but too broad to be made by one outlier."""
    positive = means.doses.count - means.has_zero
    curves = np.flatnonzero(positive >= _BUMP_DOSES)
    reach = -means.x[means.doses.first + means.has_zero][curves]
    gap = reach / np.minimum(positive[curves] - 1, 10)
    edge = np.log2(_BUMP_EDGE / gap)
    lower = np.array([*hill.lower[:2, curves], -reach, edge, 2 * gap, edge])
    upper = np.array([*hill.upper[:2, curves], -2 * gap, edge, 0.8 * reach, edge])
    return replace(hill, shape="bell", curves=curves, lower=lower, upper=upper)


def _tail(task: Task, misfit: Floats, second: int) -> Floats:
    """Return the chance that noise is fitted so well, by a rising or a falling pattern."""
    _, examples, design = np.unique(_designs(task), return_index=True, return_inverse=True)
    area, perimeter = task.narrowed(examples).measure(second)[:, design]
    one, two, three = (_subspace_tail(task, misfit, k) for k in (1, 2, 3))
    tube: Floats = one + (perimeter * two + area * (three - one)) / (2 * math.pi)
    # With few doses the surface folds over itself, and the space of all patterns is smaller.
    every = _subspace_tail(task, misfit, task.means.distinct[task.curves] - 1)
    return np.where(tube < every, tube, every)


def _subspace_tail(task: Task, misfit: Floats, dimensions: Ints | int) -> Floats:
    """Return the chance of so good a fit by a linear model with this many terms."""
    from scipy.special import betainc

    means, curves = task.means, task.curves
    unexplained = np.clip((misfit + means.scatter[curves]) / means.total[curves], 1e-20, 1)
    left = means.n[curves] - 1 - dimensions
    return np.where(left > 0, betainc(left / 2, dimensions / 2, unexplained), 1.0)


def _designs(task: Task) -> Ints:
    """Return a hash of each curve's doses, weights and box, so that equals are measured once."""

    def mixed(rows: list[Floats]) -> Ints:
        state = np.zeros(len(rows[0]), np.uint64)
        for row in rows:
            for word in (row.view(np.uint64), np.uint64(1)):
                state = (state ^ word ^ (state >> np.uint64(32))) * _MIXER
        return state.view(np.int64)

    doses: Ints = task.means.doses.sum(mixed([task.means.x, task.means.w]))[task.curves]
    return doses + mixed([*task.lower[2:], *task.upper[2:]])
