"""Least squares for groups of logistic curves that have some parameters in common.

Parameters are in the kernels' order: start, end, and the base-2 logarithms of the midpoint and the
steepness. Groups with an asymmetric curve or a bell add those of `asymmetry`, `width` and
`return_slope`. Each curve's own parameters are eliminated before its group's common ones are solved
for, so a step takes time in proportion to the number of curves.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.curves.bounds import SPAN_MARGIN
from skerry.models.curves.points import Runs

START, END, MIDPOINT, STEEPNESS = range(4)
HILL = 4  # parameters

_LN2 = math.log(2)
_STEP = 1e-6  # of a gene, for a derivative
_LONGEST_STEP = 1.5  # in doublings
_PROFILE_ROUNDS, _PROFILE_STEPS = 24, 25


def share(genes: Floats, x: Floats) -> Floats:
    """Return the share of the effect at each base-2 logarithm of a dose."""
    apart = x - genes[0]
    odds = np.exp2(np.clip(apart * np.exp2(genes[1]), -400, 400))
    if len(genes) == 2:
        return np.asarray(odds / (1 + odds))
    asymmetry = np.exp2(genes[2])
    done = -np.expm1(-asymmetry * np.log1p(np.expm1(_LN2 / asymmetry) * odds))
    return np.asarray(done / (1 + np.exp2(np.minimum((apart - genes[3]) * np.exp2(genes[4]), 400))))


def response(point: Floats, x: Floats) -> Floats:
    return np.asarray(point[START] + (point[END] - point[START]) * share(point[MIDPOINT:], x))


def sweep(matrix: Floats, pivot: int, held: Bools, floor: Floats) -> None:
    """Solve symmetric matrices, stacked along the last axis, for a parameter unless it is held."""
    inverse = ~held / np.maximum(matrix[pivot, pivot], floor)
    scaled = matrix[pivot] * inverse
    matrix -= matrix[pivot][:, None] * scaled
    matrix[pivot] = matrix[:, pivot] = scaled
    matrix[pivot, pivot] = -inverse


@dataclass(frozen=True)
class JointTask:
    """Arrays have a row for each parameter and a column for each curve, or an entry for each dose.

    A common parameter has the same value and bounds throughout its group.
    """

    groups: Runs  # of curves
    doses: Runs  # of each curve
    x: Floats
    y: Floats
    weight: Floats
    lower: Floats
    upper: Floats
    common: tuple[int, ...]
    others: Floats | None = None
    """For each group, the cost of curves that stand outside it, as a quadratic form in the common
    parameters' distance from `anchor`: J'J, bordered by J'r."""
    anchor: Floats | None = None

    def of_curves(self, curves: Ints, groups: Runs) -> "JointTask":
        """Return the task for other groups, made of these curves."""
        doses, at = self.doses.part(curves)
        data = self.x[at], self.y[at], self.weight[at]
        box = self.lower[:, curves], self.upper[:, curves]
        return JointTask(groups, doses, *data, *box, self.common)

    def part(self, chosen: Ints) -> tuple["JointTask", Ints]:
        """Return the task for some groups, and their curves."""
        groups, curves = self.groups.part(chosen)
        task = self.of_curves(curves, groups)
        if self.others is not None and self.anchor is not None:
            task = replace(task, others=self.others[..., chosen], anchor=self.anchor[:, chosen])
        return task, curves

    def misfit(self, point: Floats) -> Floats:
        """Return each curve's cost."""
        residual = self.y - response(self.doses.spread(point), self.x)
        return self.doses.sum(self.weight * residual**2)

    def linearised(self, point: Floats) -> Floats:
        """Return rows of the response's derivative by each parameter, and last the residuals."""
        start, rise = self.doses.spread(np.array([point[START], point[END] - point[START]]))
        columns = np.empty((len(point) + 1, len(self.x)))
        if len(point) == HILL:
            slope = self.doses.spread(np.exp2(point[STEEPNESS]))
            z = np.clip((self.x - self.doses.spread(point[MIDPOINT])) * slope, -400, 400)
            left = np.divide(1, 1 + (odds := np.exp2(z)), out=columns[START])
            done = np.multiply(odds, left, out=columns[END])
            bend = rise * done * left * _LN2
            columns[MIDPOINT], columns[STEEPNESS] = -bend * slope, bend * z * _LN2
        else:
            genes = self.doses.spread(point[MIDPOINT:])
            done = columns[END] = share(genes, self.x)
            columns[START] = 1 - done
            for row, step in enumerate(_STEP * np.eye(len(genes))[:, :, None], MIDPOINT):
                columns[row] = (share(genes + step, self.x) - done) * (rise / _STEP)
        columns[-1] = self.y - start - rise * done
        return columns

    def products(self, columns: Floats, weight: Floats) -> Floats:
        """Return each curve's weighted sums of the products of two rows."""
        matrix = np.empty((len(columns), len(columns), len(self.doses.count)))
        for i, row in enumerate(columns * weight):
            matrix[i, i:] = matrix[i:, i] = self.doses.sum(row * columns[i:])
        return matrix

    def descend(self, point: Floats, tolerance: Floats, steps: int) -> tuple[Floats, Floats]:
        """Return the point that Levenberg-Marquardt reaches, and each group's cost there.

        A group stops when a step promises it less than its `tolerance`.
        """
        task, point = self, np.clip(point, self.lower, self.upper)
        cost, normal = task._evaluate(point)
        best, least = point.copy(), cost.copy()
        live, curves = np.arange(len(cost)), np.arange(point.shape[1])
        damping = np.full(len(cost), 1e-3)
        for _ in range(steps):
            step, promise = task._step(point, normal, damping)
            if len(going := np.flatnonzero(promise > tolerance[live])) < len(live):
                if not len(going):
                    break
                task, kept = task.part(going)
                live, curves = live[going], curves[kept]
                cost, damping, promise = (a[going] for a in (cost, damping, promise))
                point, normal, step = (a[..., kept] for a in (point, normal, step))
            trial = np.clip(point + step, task.lower, task.upper)
            new, matrix = task._evaluate(trial)
            gain = 2 * (cost - new) / promise - 1
            better = new < cost
            relief = np.clip(1 - gain**3, 0.1, 2)  # Nielsen
            damping = np.where(better, damping * relief, np.maximum(damping * 5, 1e-4))
            moves = task.groups.spread(better)
            cost = np.where(better, new, cost)
            point, normal = np.where(moves, trial, point), np.where(moves, matrix, normal)
            best[:, curves], least[live] = point, cost
        return best, least

    def shifted(self, point: Floats, distance: Floats) -> tuple["JointTask", Floats]:
        """Return the task with the midpoint of each group's last curve moved, and held there.

        In a pair it is held relative to the first curve's, and each goes half of the way.
        """
        point, last = point.copy(), self.groups.last
        lower, upper = self.lower.copy(), self.upper.copy()
        if len(last) == point.shape[1]:
            lower[MIDPOINT] = upper[MIDPOINT] = point[MIDPOINT] = point[MIDPOINT] + distance
            return replace(self, lower=lower, upper=upper), point
        offset = np.zeros(point.shape[1])
        offset[last] = point[MIDPOINT, last] - point[MIDPOINT, last - 1] + distance
        point[MIDPOINT] = self.groups.spread(point[MIDPOINT, last - 1] - distance / 2)
        lower[MIDPOINT] = self.groups.spread(self.groups.min(lower[MIDPOINT] - offset))
        upper[MIDPOINT] = self.groups.spread(self.groups.max(upper[MIDPOINT] - offset))
        x, common = self.x - self.doses.spread(offset), (*self.common, MIDPOINT)
        return replace(self, x=x, lower=lower, upper=upper, common=common), point

    def profile(self, best: Floats, allowance: Floats, guess: Floats) -> Floats:
        """Return rows of how far `shifted` can go each way before the cost rises by the allowance.

        That is infinite if a default bound, and not the data, would end it.
        """
        size = len(allowance)
        task, curves = self.part(np.tile(np.arange(size), 2))
        limit, least = np.tile(allowance, 2), np.tile(self._evaluate(best)[0], 2)
        sign, inner = np.repeat([-1.0, 1.0], size), best[:, curves]
        here, groups = np.tile(np.minimum(guess, 1.0), 2), task.groups
        room = np.where(
            groups.spread(sign > 0) == np.isin(np.arange(len(curves)), groups.last),
            task.upper[MIDPOINT] - inner[MIDPOINT],
            inner[MIDPOINT] - task.lower[MIDPOINT],
        )
        room = np.maximum(groups.sum(room), 1e-6)
        near, near_rise = np.zeros((2, 2 * size))
        far, far_rise = np.full((2, 2 * size), np.inf)
        ends, live = np.full(2 * size, np.inf), np.flatnonzero(np.isfinite(limit))
        for _ in range(_PROFILE_ROUNDS):
            if not len(live):
                break
            part, own = task.part(live)
            at = here[live] = np.minimum(here[live], room[live])
            held, start = part.shifted(inner[:, own], sign[live] * (at - near[live]))
            point, cost = held.descend(start, 2e-3 * limit[live], _PROFILE_STEPS)
            point[MIDPOINT] += part.x[part.doses.last] - held.x[part.doses.last]
            rise = np.sqrt(np.maximum(cost - least[live], 0) / limit[live])
            inside, close = rise < 1, np.abs(rise - 1) < 0.02
            inner[:, own] = np.where(part.groups.spread(inside), point, inner[:, own])
            near[live[inside]], near_rise[live[inside]] = at[inside], rise[inside]
            far[live[~inside]], far_rise[live[~inside]] = at[~inside], rise[~inside]
            way = np.clip((1 - near_rise) / (far_rise - near_rise), 0.1, 0.9)
            between = (near + (far - near) * way)[live]
            beyond = at * np.minimum(1.02 / rise, 3)
            here[live] = np.where(close, at / rise, np.where(far[live] < np.inf, between, beyond))
            done = close | (far[live] < 1.01 * near[live])
            strays = part._strays(point) & (done | (inside & (at > 2)))
            is_open = strays | (inside & (at >= room[live]))
            ends[live] = np.where(is_open, np.inf, here[live])
            live = live[~(done | is_open)]
        return np.reshape(sign * ends, (2, size))

    def _strays(self, point: Floats) -> Bools:
        """Find the groups in which a plateau has left the data, and takes the midpoint with it.

        Parallel curves keep their distance, however far their common plateau goes.
        """
        free = self.lower < self.upper
        remote = (np.abs(point[:MIDPOINT]) >= 0.9 * SPAN_MARGIN) & free[:MIDPOINT]
        if len(self.groups.count) < point.shape[1]:
            for plateau in {START, END}.intersection(self.common):
                remote[plateau] &= free[STEEPNESS] & (STEEPNESS not in self.common)
        return self.groups.max(remote[START] | remote[END])

    def _outside(self, point: Floats) -> tuple[Floats, Floats]:
        """Return the cost of the `others` of each group, and their J'r."""
        assert self.others is not None
        assert self.anchor is not None
        size = len(self.anchor)
        apart = point[list(self.common[:size])][:, self.groups.first] - self.anchor
        pull = self.others[:size, size]
        left = pull - (self.others[:size, :size] * apart).sum(axis=1)
        return -(apart * (pull + left)).sum(axis=0), left

    def _evaluate(self, point: Floats) -> tuple[Floats, Floats]:
        """Return each group's cost, and each curve's J'J, bordered by J'r."""
        normal = self.products(self.linearised(point), self.weight)
        cost = self.groups.sum(normal[-1, -1])
        if self.others is not None:  # which are counted with each group's first curve
            more, pull = self._outside(point)
            rows, first = np.array(self.common[: len(pull)], np.int64), self.groups.first
            normal[np.ix_(rows, rows, first)] += self.others[:-1, :-1]
            normal[rows[:, None], -1, first] += pull
            normal[-1, rows[:, None], first] += pull
            cost += more
        return cost, normal

    def _step(self, point: Floats, normal: Floats, damping: Floats) -> tuple[Floats, Floats]:
        """Return the step, and the fall in each group's cost that it promises."""
        groups, common, rows = self.groups, list(self.common), np.arange(len(point))
        own = [row for row in range(len(point)) if row not in common]
        gradient = normal[:-1, -1].copy()
        gradient[common] = groups.spread(groups.sum(gradient[common]))
        held = ((point <= self.lower) & (gradient <= 0)) | ((point >= self.upper) & (gradient >= 0))
        # A parameter that the doses hardly show must not make a long step of its little curvature.
        least = 1e-7 * (normal[START, START] + normal[END, END])
        scale, matrix = normal[rows, rows] + least, normal.copy()
        matrix[rows, rows] += groups.spread(damping) * scale
        for row in own:
            sweep(matrix, row, held[row], 1e-14 * scale[row])
        step = matrix[:-1, -1].copy()
        if common:
            reduced = groups.sum(matrix[np.ix_([*common, -1], [*common, -1])])
            for place, row in enumerate(common):
                sweep(reduced, place, held[row, groups.first], 1e-14 * groups.sum(scale[row]))
            step[common] = groups.spread(reduced[:-1, -1])
            step[own] -= (matrix[own][:, common] * step[common]).sum(axis=1)
        promise = groups.sum((step * normal[:-1, -1]).sum(axis=0))
        step[MIDPOINT:] = np.clip(step[MIDPOINT:], -_LONGEST_STEP, _LONGEST_STEP)
        return step, promise
