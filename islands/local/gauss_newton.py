"""The Gauss-Newton model of the cost around one point, with its work spread over a team.

Each part of the Jacobian is a task. The parts are fixed by the problem and summed in one
order, so the bits do not depend on how many workers there are. Coordinates are the unit cube's.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from scipy.linalg.blas import dsymv
from scipy.linalg.lapack import dpotrf, dpotrs, dsyevd

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.core.box import Box
from skerry.models.core.least_squares import Accuracy, Jacobian, JacobianLayout, LeastSquares, Part
from skerry.models.core.team import Team, results

Solver = Callable[[Floats], Floats]
_Action = Callable[..., tuple[Floats, float]]

_FLOPS_PER_WORK = 4e10
_SMALL, _SMALL_ROWS = 100, 4000  # parameters and residuals
_LADDER = 10 ** -np.arange(0, 18, 0.125)
_DESCENTS = 8
_SKETCHES = 24  # random products from which the preconditioner is estimated
_MAX_PRODUCTS, _MIN_PRODUCTS = 150, 25
# A solution stops early where stiffness makes products dear: this much work for each parameter of
# each part pays for the most products on a smooth problem.
_SOLUTION_WORK = 2e-4
_FORCING = 0.3  # conjugate gradients stop when their gains fall this far below their average


class Quadratic(Protocol):
    """The curvature H of a model of the cost."""

    def times(self, step: Floats) -> Floats: ...

    def solver(self, ridge: float, free: Bools) -> Solver | None: ...


class BreakdownError(ArithmeticError):
    """The derivatives cannot be computed at this point."""


@dataclass(frozen=True, eq=False)
class _Term:
    """What a part gives. Vectors and square matrices add up, as zero outside their parameters."""

    values: Floats
    parameters: Ints
    work: float

    def __add__(self, other: "_Term") -> "_Term":
        both, work = self.parameters, self.work + other.work
        if np.array_equal(both, other.parameters):
            return _Term(self.values + other.values, both, work)
        both = np.union1d(both, other.parameters)
        return _Term(self.over(both) + other.over(both), both, work)

    def over(self, parameters: Ints) -> Floats:
        """Return the values with zeros added, for sorted parameters that include its own."""
        if np.array_equal(parameters, self.parameters):
            return self.values
        places, rank = parameters.searchsorted(self.parameters), self.values.ndim
        padded = np.zeros((len(parameters),) * rank)
        padded[np.ix_(*[places] * rank)] = self.values
        return padded


@dataclass(frozen=True, eq=False)
class _Task:
    """Applies `action(jacobian, *arguments)` to one part. Raises BreakdownError."""

    action: _Action
    part: int
    x: Floats
    accuracy: Accuracy
    arguments: tuple[Any, ...]

    def __call__(self, objective: LeastSquares) -> _Term:
        if (jacobian := objective.jacobian(self.part, self.x, self.accuracy)) is None:
            raise BreakdownError
        with np.errstate(all="ignore"):
            values, work = self.action(jacobian, *self.arguments)
        if not np.isfinite(values).all():
            raise BreakdownError
        return _Term(values, objective.layout_for(self.accuracy).parts[self.part].parameters, work)


def _normal(jacobian: Jacobian) -> tuple[Floats, float]:
    matrix, operations = jacobian.normal()
    return matrix, jacobian.work + operations / _FLOPS_PER_WORK


def _itself(jacobian: Jacobian) -> tuple[Floats, float]:
    matrix = jacobian.matrix
    return matrix, jacobian.work + matrix.size * matrix.shape[1] / _FLOPS_PER_WORK


def _sketch(jacobian: Jacobian, rows: slice) -> tuple[Floats, float]:
    signs = np.random.default_rng(rows.start).choice(
        [-1.0, 1.0], (_SKETCHES, rows.stop - rows.start)
    )
    products = np.stack([jacobian.transposed_times(row) for row in signs], axis=1)
    return products, jacobian.work + _SKETCHES * jacobian.product_work


def _pull(jacobian: Jacobian, residuals: Floats) -> tuple[Floats, float]:
    return jacobian.transposed_times(residuals), jacobian.product_work


def _product(jacobian: Jacobian, direction: Floats) -> tuple[Floats, float]:
    return jacobian.transposed_times(jacobian.times(direction)), 2 * jacobian.product_work


class GaussNewton:
    """Stands for H = J^T J. Its `work` grows as it is used."""

    corrections: int  # further solutions with one matrix that are cheaper than a new model
    trials_per_solution = 1  # all but the first only shorten its move
    is_small = False  # then J is held whole, and a factorisation costs less than a simulation

    def __init__(
        self, layout: JacobianLayout, box: Box, team: Team, x: Floats, accuracy: Accuracy
    ) -> None:
        self._layout, self._team = layout, team
        self._point = team.objective.with_solved(x, accuracy), accuracy
        self._slope, self.work = np.append(box.slope(x), np.ones(layout.solved)), 0.0

    def pull(self, residuals: Floats) -> Floats:
        """Return J^T residuals."""
        return self._total(_pull, lambda part: residuals[part.rows])

    def times(self, step: Floats, plain: bool = False) -> Floats:
        """Return H step, or J^T J step if `plain`."""
        raise NotImplementedError

    def augment(self, matrix: Floats) -> None:
        """Add a term to H, if the model `is_small`."""
        raise NotImplementedError

    def solver(self, ridge: float, free: Bools) -> Solver | None:
        """Return a solver of (H + ridge I) d = b in the free coordinates, 0 in the others.

        Return None if that matrix is singular to working precision.
        """
        raise NotImplementedError

    def ridge_for(
        self, length: float, gradient: Floats, free: Bools, least: float
    ) -> tuple[float, float]:
        """Return the ridge for a step of up to about this length, and that step's length.

        The model must be small.
        """
        raise NotImplementedError

    def _divided(
        self, action: _Action, *arguments: Callable[[Part], Any]
    ) -> tuple[list[_Task], list[_Term]]:
        """Return the tasks for the team, and the terms of the slight parts that follow them."""
        parts = self._layout.parts
        tasks = [
            _Task(action, number, *self._point, tuple(each(part) for each in arguments))
            for number, part in enumerate(parts)
        ]
        shared = sum(not part.is_slight for part in parts)
        return tasks[:shared], [task(self._team.objective) for task in tasks[shared:]]

    def _total(self, action: _Action, *arguments: Callable[[Part], Any]) -> Floats:
        tasks, slight = self._divided(action, *arguments)
        with np.errstate(all="ignore"):
            total = sum(slight, self._team.sum(tasks))
        self.work += total.work
        return total.over(np.arange(len(self._slope))) * self._slope

    def _each(
        self, action: _Action, *arguments: Callable[[Part], Any]
    ) -> Iterator[tuple[Part, Floats]]:
        tasks, slight = self._divided(action, *arguments)
        terms = results(self._team, tasks) + slight
        self.work += sum(term.work for term in terms)
        return zip(self._layout.parts, (term.values for term in terms), strict=True)


class Dense:
    """A matrix H that is held whole, and solved by Cholesky. Only its upper triangle is read."""

    def __init__(self, matrix: Floats) -> None:
        self._matrix = self._plain = matrix
        self.work = 0.0

    def times(self, step: Floats, plain: bool = False) -> Floats:
        return np.asarray(dsymv(1.0, (self._plain if plain else self._matrix).T, step, lower=True))

    def solver(self, ridge: float, free: Bools) -> Solver | None:
        matrix = self._matrix.copy()
        matrix[~free] = matrix[:, ~free] = 0.0
        matrix.flat[:: len(free) + 1] += np.where(free, ridge, 1.0)
        self.work += 1e-4 + len(matrix) ** 3 / _FLOPS_PER_WORK
        factor, fault = dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)
        return None if fault else lambda b: np.asarray(dpotrs(factor, b * free, lower=True)[0])


class Stored(Dense, GaussNewton):
    """Forms H, less what a change of the solved parameters would undo (Kaufman 1975)."""

    def __init__(
        self, layout: JacobianLayout, box: Box, team: Team, x: Floats, accuracy: Accuracy
    ) -> None:
        GaussNewton.__init__(self, layout, box, team, x, accuracy)
        own, size, rows = len(x), len(self._slope), layout.parts[-1].rows.stop
        self.is_small = own <= _SMALL and rows <= _SMALL_ROWS
        self.corrections = 2 if self.is_small else 4
        with np.errstate(all="ignore"):
            if self.is_small:
                whole = np.zeros((rows, size))
                for part, matrix in self._each(_itself):
                    whole[part.rows, part.parameters] = matrix
                whole *= self._slope
                self._whole = whole[:, :own]
                if layout.solved:
                    self._whole -= whole[:, own:] @ _regression(whole[:, own:].T @ whole, own)
                self._matrix = self._whole.T @ self._whole
            else:
                normal = self._total(_normal)
                normal *= self._slope[:, None]
                self._undone, self._matrix = _regression(normal[own:], own), normal
                if layout.solved:
                    self._matrix = normal[:own, :own] - normal[:own, own:] @ self._undone
        if not np.isfinite(self._matrix).all():
            raise BreakdownError
        self._plain = self._matrix

    def pull(self, residuals: Floats) -> Floats:
        if self.is_small:
            return np.asarray(residuals @ self._whole)
        own, solved = np.split(super().pull(residuals), [len(self._matrix)])
        return np.asarray(own - solved @ self._undone)

    def augment(self, matrix: Floats) -> None:
        self._matrix = self._plain + matrix

    def ridge_for(
        self, length: float, gradient: Floats, free: Bools, least: float
    ) -> tuple[float, float]:
        values, vectors, fault = dsyevd(self._matrix[free][:, free])
        self.work += 1e-4 + 10 * len(values) ** 3 / _FLOPS_PER_WORK
        shares = np.square(gradient[free] @ vectors)
        if fault or not 0 < shares.sum() < np.inf:
            return least + 1.0, length
        # The first ridge of the ladder is sure to give a step that is short enough.
        floor = max(least, 1e-15 * values[-1] - min(values[0], 0.0))
        ridges = floor + np.sqrt(shares.sum()) / length * _LADDER
        with np.errstate(all="ignore"):
            lengths = np.sqrt(np.square(1 / (values + ridges[:, None])) @ shares)
        rung = max(int(lengths.searchsorted(length, "right")) - 1, 0)
        ridge, size = float(ridges[rung]), float(lengths[rung])
        # Eigenvalues this small are lost to rounding, but a factorisation minds no scaling.
        for _ in range(_DESCENTS if least < ridge < 1e-13 * values[-1] else 0):
            if (solve := self.solver(lower := max(least, ridge / 100), free)) is None:
                break
            if not (longer := float(np.linalg.norm(solve(gradient)))) <= length:
                break
            ridge, size = lower, longer
        return ridge, size


def _regression(products: Floats, own: int) -> Floats:
    """Fit the first `own` columns of J by the others, given the others' products with all."""
    sizes = np.sqrt(np.diagonal(products, own))[:, None]
    scaled = products / (sizes := np.where(sizes > 0, sizes, 1.0))
    gram = scaled[:, own:] / sizes.T + 1e-14 * np.eye(len(sizes))
    if not np.isfinite(gram).all():
        raise BreakdownError
    return np.asarray(np.linalg.solve(gram, scaled[:, :own]) / sizes)


class MatrixFree(GaussNewton):
    """Applies H by a forward and an adjoint sweep, and solves by conjugate gradients.

    The preconditioner is H's block for each group of parameters. For random signs z, the
    average of (J^T z)(J^T z)^T is H, so a few adjoint sweeps estimate all blocks at once.
    """

    corrections, trials_per_solution = 1, 3

    def __init__(
        self, layout: JacobianLayout, box: Box, team: Team, x: Floats, accuracy: Accuracy
    ) -> None:
        super().__init__(layout, box, team, x, accuracy)
        groups = self._layout.groups
        order = np.argsort(groups, kind="stable")
        place = np.empty_like(order)
        place[order] = np.arange(len(order)) - groups[order].searchsorted(groups[order])
        self._cell, self._shape = (groups, place), (groups.max() + 1, place.max() + 1)
        self._blocks = np.zeros((*self._shape, self._shape[1]))
        for part, share in self._each(_sketch, lambda part: part.rows):
            sketch = np.zeros((*self._shape, _SKETCHES))
            own = part.parameters
            sketch[groups[own], place[own]] = share * self._slope[own, None]
            self._blocks += sketch @ sketch.swapaxes(1, 2) / _SKETCHES

    def times(self, step: Floats, plain: bool = False) -> Floats:
        direction = step * self._slope
        return self._total(_product, lambda part: direction[part.parameters])

    def solver(self, ridge: float, free: Bools) -> Solver | None:
        inside = self._padded(free)
        blocks = self._blocks * (inside[:, :, None] * inside[:, None, :])
        diagonal = np.einsum("gii->gi", blocks)
        diagonal += np.where(inside, ridge + 1e-10 * diagonal, 1.0)
        inverses = np.asarray(np.linalg.inv(blocks), np.float64)
        return partial(self._conjugate_gradients, inverses, ridge, free)

    def _conjugate_gradients(
        self, inverses: Floats, ridge: float, free: Bools, right: Floats
    ) -> Floats:
        step, direction, residual = np.zeros(len(right)), np.zeros(len(right)), right * free
        previous, total, recent = 1.0, 0.0, 0.0
        budget = self.work + _SOLUTION_WORK * len(right) * len(self._layout.parts)
        for count in range(1, _MAX_PRODUCTS + 1):
            smoothed = np.einsum("gij,gj->gi", inverses, self._padded(residual))[self._cell]
            if not (size := float(residual @ smoothed)) > 0:
                break
            direction = smoothed + size / previous * direction
            curved = (self.times(direction) + ridge * direction) * free
            length, previous = size / float(direction @ curved), size
            step, residual = step + length * direction, residual - length * curved
            # Nash and Sofer's test on the quadratic model, with the gains smoothed.
            total, recent = total + length * size, 0.5 * recent + 0.5 * length * size
            if count * recent < _FORCING * total or (self.work > budget and count >= _MIN_PRODUCTS):
                break
        return step

    def _padded(self, vector: Floats | Bools) -> Floats:
        padded = np.zeros(self._shape)
        padded[self._cell] = vector
        return padded


def linearise(
    layout: JacobianLayout, box: Box, team: Team, x: Floats, accuracy: Accuracy
) -> GaussNewton:
    """Build the model that suits the problem's size. Raises BreakdownError."""
    return (Stored if layout.stored else MatrixFree)(layout, box, team, x, accuracy)
