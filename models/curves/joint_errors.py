"""The standard errors of a joint fit, in which each curve keeps its own noise."""

from dataclasses import replace

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.curves.errors import Error, Gradient
from skerry.models.curves.joint import END, START, JointTask, sweep
from skerry.models.curves.noise import CurveResiduals, Noise
from skerry.models.curves.points import Means, Runs

_RIDGE = 1e-10  # of a curve's weight, so that what the doses do not show has a finite variance


class JointErrors:
    """Stacks of matrices have one for each curve or group, along their first axis."""

    def __init__(
        self, task: JointTask, point: Floats, means: Means, curves: Ints, unit: Floats, noise: Noise
    ) -> None:
        """`unit` is each curve's span, in the units of the task."""
        self._task, self._point, self._means, self._curves = task, point, means, curves
        self._owner = task.groups.spread(np.arange(len(task.groups.count)))
        self._unit, self._columns = unit, task.linearised(point)
        own = self._columns / task.doses.spread(unit)
        at, inside = means.doses.part(curves)[1], (point > task.lower) & (point < task.upper)
        fit = CurveResiduals(means, curves, means.y[at] - own[-1], own[:-1], inside)
        scatter = fit.scatter(noise)
        variance, self._dof = fit.moderated(noise, scatter, (task.lower < task.upper).sum(axis=0))
        self._variance = np.where(self._dof > 0, np.maximum(variance, 1e-22), 0)
        pull = task.weight**2 * scatter.variance * task.doses.spread(unit**2)
        self._pull = np.where(task.weight > 0, pull, 0)
        # The covariance of J'Wr, over each curve's variance.
        self._scatter = _stacked(task.products(self._columns[:-1], self._pull))
        diluted = task.weight**2 * scatter.diluted * task.doses.spread(unit**2)
        self._diluted = _stacked(task.products(self._columns[:-1], diluted))
        self._eliminate(task.products(self._columns, task.weight))
        self._scores = None if means.points.repeat is None else self._of_repeats(fit)

    def test_sharing(self, rise: Floats, is_flat: Bools) -> Floats:
        """Return the p-value of each group's rise in cost over separate fits, and learn from it.

        This is the extra-sum-of-squares F test, scaled for the noise that each curve has.
        """
        from scipy.special import fdtrc

        task, groups = self._task, self._task.groups
        free = task.lower < task.upper
        whole = -_stacked(self._swept(self._bordered, range(len(free)))[:-1, :-1])
        level = task.doses.sum(self._pull) / task.doses.sum(task.weight)
        apart = np.where(is_flat, level, _trace(whole, self._scatter))
        together = _trace(self._own, self._scatter)
        together += _trace(self._inverse[self._owner], self._reduced(self._scatter))
        expected = np.maximum(apart - together, 0)  # over each curve's variance
        common = free[list(task.common)].sum(axis=0)
        extra = groups.sum(np.where(is_flat, 1, free.sum(axis=0)) - free.sum(axis=0) + common)
        extra = np.maximum(extra - common[groups.first], 0)
        f = rise / groups.sum(expected * self._variance)
        p = np.where(extra > 0, fdtrc(extra, groups.sum(self._dof), np.maximum(f, 0)), np.nan)
        # What sharing leaves unexplained is noise too, as it is in the F test of the shift.
        more = groups.spread(np.where(groups.sum(expected) > 0, extra / groups.count, 0))
        seen = np.nan_to_num(groups.spread(np.maximum(rise, 0) / groups.sum(expected)), posinf=0)
        self._variance = (self._dof * self._variance + more * seen) / (self._dof + more)
        self._dof = self._dof + more
        return p

    def __call__(self, gradient: Gradient) -> Error:
        """Return the error of an estimate that each curve has."""
        rows = np.zeros(self._point.T.shape)
        for index, value in gradient.items():
            rows[:, index] = value
        return self.of_sum([np.arange(len(rows))], [rows])

    def of_sum(self, members: list[Ints], gradients: list[Floats]) -> Error:
        """Return the error of sums of estimates, each over different curves of one group."""
        group, groups = self._owner[members[0]], self._task.groups
        pairs = list(zip(members, gradients, strict=True))
        pulled = sum(np.einsum("mp,mps->ms", c, self._follows[m]) for m, c in pairs)
        common = _times(self._inverse[group], np.asarray(pulled))
        own = [_times(self._own[m], c) for m, c in pairs]
        moves = [a + _times(self._follows[m], common) for a, m in zip(own, members, strict=True)]
        size = np.nan_to_num(self._variance)[:, None, None]

        def parts(matrices: Floats) -> Floats:
            """Return rows for each of the curves, and one for the rest of their group."""
            reduced = self._reduced(matrices)
            rest = _by_group(groups, reduced)[group] - sum(reduced[m] for m in members)
            forms = [_form(matrices[m], move) for m, move in zip(members, moves, strict=True)]
            return np.maximum([*forms, _form(rest, common)], 0)

        variances, total = parts(self._scatter * size), parts(self._normal).sum(axis=0)
        freedom = np.array([*(self._dof[m] for m in members), groups.sum(self._dof)[group]])
        freedom[-1] = np.maximum(freedom[-1] - freedom[:-1].sum(axis=0), 1)
        variance = variances.sum(axis=0)
        dof = 1 / ((variances / variance) ** 2 / freedom).sum(axis=0)  # Satterthwaite
        diluted = (
            parts(self._diluted * size).sum(axis=0) / variance if self._diluted.any() else 0 * dof
        )
        if self._scores is not None:
            scores = np.einsum("mpr,mps->msr", self._scores, self._follows)
            pulls = np.einsum("ms,msr->mr", common, _by_group(groups, scores)[group])
            for m, step in zip(members, own, strict=True):
                pulls += np.einsum("mp,mpr->mr", step, self._scores[m])
            spread = (pulls**2).sum(axis=1)
            repeats = np.min([self._means.repeats[self._curves[m]] for m in members], axis=0)
            repeated = (repeats > 1) & (spread > 0)
            variance, dof = np.where(repeated, [spread, repeats - 1], [variance, dof])
        curvature = sum((c * move).sum(axis=1) for c, move in zip(gradients, moves, strict=True))
        usual = np.nan_to_num(self._variance * self._unit**2)[members[-1]]
        noise = np.where(total > 0, variance / total, usual)
        return Error(np.asarray(curvature), noise, np.where(total > 0, dof, freedom[0]), diluted)

    def among_others(self, curves: Ints, groups: Runs) -> JointTask:
        """Return the task for parts of groups, in which the rest of each is a quadratic form."""
        task, owner = self._task, self._owner[curves[groups.first]]
        part = task.of_curves(curves, groups)
        if not task.common or (groups.count == task.groups.count[owner]).all():
            return part
        others = task.groups.sum(self._schur)[..., owner] - groups.sum(self._schur[..., curves])
        anchor = self._point[list(task.common)][:, curves[groups.first]]
        return replace(part, others=others, anchor=anchor)

    def _eliminate(self, bordered: Floats) -> None:
        """Find how each curve's own parameters follow the common ones, and both covariances."""
        task, size = self._task, len(self._point)
        common = list(task.common)
        own = [row for row in range(size) if row not in common]
        self._bordered, self._normal = bordered, _stacked(bordered[:-1, :-1])
        swept = self._swept(bordered, own)
        is_own = np.isin(np.arange(size), own)
        self._own = -_stacked(swept[:-1, :-1]) * np.outer(is_own, is_own)
        self._follows = -_stacked(swept[:-1, common])
        self._follows[:, common] = np.eye(len(common))
        self._schur = swept[np.ix_([*common, -1], [*common, -1])]
        inverse, fixed = task.groups.sum(self._schur), task.lower >= task.upper
        for place, row in enumerate(common):
            sweep(inverse, place, fixed[row, task.groups.first], np.full(1, 1e-100))
        self._inverse = -_stacked(inverse[:-1, :-1])

    def _swept(self, bordered: Floats, rows: list[int] | range) -> Floats:
        matrix, fixed = bordered.copy(), self._task.lower >= self._task.upper
        ridge = _RIDGE * (bordered[START, START] + bordered[END, END])
        for row in range(len(fixed)):
            matrix[row, row] += ridge
        for row in rows:
            sweep(matrix, row, fixed[row], ridge)
        return matrix

    def _reduced(self, matrices: Floats) -> Floats:
        """Return quadratic forms in the common parameters, with each curve's own following them."""
        return np.asarray(self._follows.transpose(0, 2, 1) @ matrices @ self._follows)

    def _of_repeats(self, fit: CurveResiduals) -> Floats:
        """Return how far each repeat's J'Wr is from the mean of its curve's."""
        means, task = self._means, self._task
        readings, at = means.points.curves.part(self._curves)
        assert means.points.repeat is not None
        member = readings.spread(np.arange(len(self._curves)))
        slot = slots(self._owner[member], means.points.repeat[at])
        replicates = means.points.replicates.part(fit.at)[0]
        weight = means.reading_w[at] * replicates.spread(task.weight / means.w[fit.at])
        apart = (means.reading_y[at] - replicates.spread(means.y[fit.at])) * self._unit[member]
        pull = np.nan_to_num(weight) * (apart + replicates.spread(self._columns[-1]))
        shape = len(self._curves), int(slot.max()) + 1

        def table(values: Floats) -> Floats:
            sums = np.bincount(member * shape[1] + slot, values, shape[0] * shape[1])
            return np.asarray(sums, np.float64).reshape(shape)

        used = table(means.trust[at]) > 0
        scores = np.array([table(pull * replicates.spread(row)) for row in self._columns[:-1]])
        count = used.sum(axis=1, keepdims=True)
        scores -= scores.sum(axis=2, keepdims=True) / count
        scores *= used * np.sqrt(count / np.maximum(count - 1, 1))
        return scores.transpose(1, 0, 2)


def slots(owner: Ints, repeat: Ints) -> Ints:
    """Number the repeats from 0 within each owner."""
    keys, back = np.unique(owner << 32 | repeat, return_inverse=True)
    return np.asarray(back - np.searchsorted(keys >> 32, owner))


def _stacked(matrices: Floats) -> Floats:
    return np.ascontiguousarray(np.moveaxis(matrices, -1, 0))


def _by_group(groups: Runs, stack: Floats) -> Floats:
    return np.add.reduceat(stack, groups.first)


def _times(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray(np.einsum("mij,mj->mi", matrices, vectors))


def _form(matrices: Floats, vectors: Floats) -> Floats:
    return np.asarray((_times(matrices, vectors) * vectors).sum(axis=1))


def _trace(first: Floats, second: Floats) -> Floats:
    return np.asarray((first * second).sum(axis=(1, 2)))
