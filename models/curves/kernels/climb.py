"""Hill-climbing on curves: Levenberg-Marquardt on the genes, by variable projection."""

import math
from collections.abc import Sequence
from typing import TypeAlias

from skerry.models.curves.kernels.lanes import LINEAR, CurveLanes
from skerry.models.kernel.elementary import exp2
from skerry.models.kernel.emit import Operand, Value

INF = float("inf")
_LONGEST_STEP = 1.5  # in doublings
_ROUNDING = 1e-25  # of a cost, when the responses span 1

Matrix: TypeAlias = dict[tuple[int, int], Value]
"""The upper triangle of a symmetric matrix."""


class Climber:
    """Holds each lane's best point, with its cost and normal equations."""

    def __init__(self, curves: CurveLanes) -> None:
        self.curves, self.code = curves, curves.code
        self._size = size = LINEAR + curves.genes
        self._shares = curves.space.take(curves.capacity * (curves.genes + 1))
        self.point = [self.code.vector(0.0) for _ in range(size)]
        self.cost = self.code.vector(INF)
        # J'J, bordered by J'r.
        self._pairs = [(i, j) for i in range(size) for j in range(i, size + 1)]
        self._normal = {pair: self.code.vector(0.0) for pair in self._pairs}

    def climb(
        self, genes: Sequence[Value], tolerance: Operand, steps: Operand, pinned: bool = False
    ) -> None:
        """Descend until a step promises less than this share of the cost.

        With `pinned`, the midpoint stays where it is.
        """
        code = self.code
        trial = [code.variable(gene) for gene in genes]
        damping, promised, taken = code.vector(0.03), code.vector(1.0), code.variable(0)
        self.cost.now = INF
        live = code.vector(1)
        with code.repeat(lambda: (live.now > 0).any() & (taken.now <= steps)):
            cost, point, normal = self._evaluate([gene.now for gene in trial])
            better = (live.now > 0) & ((cost < self.cost.now) | taken.now.equals(0))
            gain = 2.0 * (self.cost.now - cost) / promised.now - 1.0
            relief = code.at_most(code.at_least(1.0 - gain * gain * gain, 0.2), 2.0)  # Nielsen
            raised = code.at_least(damping.now * 4.0, 1e-4)
            damping.now = code.select(better, damping.now * relief, raised)
            kept = (self.cost, *self.point, *self._normal.values())
            for variable, value in zip(kept, (cost, *point, *normal.values()), strict=True):
                variable.now = code.select(better, value, variable.now)
            step, promise = self._step(damping.now, pinned)
            for gene, value in zip(trial, self._moved(step, pinned), strict=True):
                gene.now = value
            promised.now = promise
            live.now = code.select(promise > self.cost.now * tolerance + _ROUNDING, live.now, 0)
            taken.now += 1

    def covariance(self) -> Matrix:
        """Return the inverse of J'J. A parameter on a bound is still uncertain; a fixed one not."""
        curves = self.curves
        matrix = {pair: entry.now for pair, entry in self._normal.items()}
        for j in range(self._size):
            matrix = self._sweep(matrix, j, curves.lower[j] >= curves.upper[j])
        return {pair: -entry for pair, entry in matrix.items() if pair[1] < self._size}

    def _evaluate(self, genes: Sequence[Value]) -> tuple[Value, list[Value], Matrix]:
        code, curves = self.code, self.curves
        _, start, end = curves.solve(genes, self._shares)
        rise = curves.rise(start, end)
        cost, sums = code.vector(0.0), {pair: code.vector(0.0) for pair in self._pairs}
        for i in code.range(0, curves.doses):
            g, *derivatives = (
                self._shares[i * (len(genes) + 1) + j] for j in range(len(genes) + 1)
            )
            residual = curves.y[i] - code.fma(rise, g, start)
            columns = [1.0 - g, g, *(rise * d for d in derivatives), residual]
            for (a, b), total in sums.items():
                total.now = code.fma(curves.w[i] * columns[a], columns[b], total.now)
            cost.now = code.fma(curves.w[i] * residual, residual, cost.now)
        return cost.now, [start, end, *genes], {pair: total.now for pair, total in sums.items()}

    def _step(self, damping: Value, pinned: bool) -> tuple[list[Value], Value]:
        """Return the step of the genes, and the fall in cost that it promises."""
        code, curves, size = self.code, self.curves, self._size
        matrix = {pair: entry.now for pair, entry in self._normal.items()}
        low = [p.now <= bound for p, bound in zip(self.point, curves.lower, strict=True)]
        high = [p.now >= bound for p, bound in zip(self.point, curves.upper, strict=True)]
        for j in range(LINEAR):
            matrix = self._sweep(matrix, j, low[j] | high[j])
        genes = range(LINEAR + pinned, size)
        gradient = {j: matrix[j, size] for j in genes}
        reduced = matrix
        matrix = reduced | {(j, j): reduced[j, j] * (1.0 + damping) for j in genes}
        for j in genes:
            held = (low[j] & (gradient[j] <= 0.0)) | (high[j] & (gradient[j] >= 0.0))
            matrix = self._sweep(matrix, j, held)
        step = [matrix[j, size] for j in range(size)]
        if pinned:
            step[LINEAR] = code.vector(0.0).now
        # A plateau that the step would carry past its bound stops there, and the genes adapt.
        for i in range(LINEAR):
            wanted = self.point[i].now + step[i]
            past = (wanted < curves.lower[i]) | (wanted > curves.upper[i])
            pull = code.select(past, (curves.clip(wanted, i) - wanted) / matrix[i, i], 0.0)
            for j in genes:
                step[j] = code.fma(pull, matrix[i, j], step[j])
        longest = slope = bend = code.vector(0.0).now
        for j in genes:
            longest = code.at_least(longest, abs(step[j]))
            slope += step[j] * gradient[j]
            for i in genes:
                bend += step[i] * step[j] * reduced[min(i, j), max(i, j)]
        scale = _LONGEST_STEP / code.at_least(longest, _LONGEST_STEP)
        return [part * scale for part in step[LINEAR:]], scale * (2.0 * slope - scale * bend)

    def _moved(self, step: Sequence[Value], pinned: bool) -> list[Value]:
        """Return the genes after a step.

        With the midpoint beyond the doses, the cost has a valley along which the share at the
        nearest dose stays the same. The step bends to follow it.
        """
        code, curves = self.code, self.curves
        genes = [gene.now for gene in self.point[LINEAR:]]
        moved = [curves.clip(gene + step[j], LINEAR + j) for j, gene in enumerate(genes)]
        if len(genes) > 1 and not pinned:
            beyond = genes[0] - code.at_most(code.at_least(genes[0], curves.anchors[1]), 0.0)
            change = moved[1] - genes[1]
            after = (beyond * code.fma(change, math.log(2), 1.0) + step[0]) * exp2(-change)
            moved[0] = curves.clip(genes[0] + (after - beyond), LINEAR)
        return moved

    def _sweep(self, matrix: Matrix, pivot: int, held: Value) -> Matrix:
        """Apply the sweep operator, which solves for one parameter unless it is held."""
        floor = self._normal[pivot, pivot].now * 1e-14 + 1e-100
        inverse = self.code.select(held, 0.0, 1.0 / self.code.at_least(matrix[pivot, pivot], floor))
        line = [matrix[min(i, pivot), max(i, pivot)] for i in range(self._size + 1)]
        swept = {(i, j): matrix[i, j] - line[i] * inverse * line[j] for i, j in matrix}
        for i, entry in enumerate(line):
            swept[min(i, pivot), max(i, pivot)] = -inverse if i == pivot else entry * inverse
        return swept
