"""Keeps a step from crossing edges that earlier trials have met, by stiff quadratic penalties."""

from dataclasses import dataclass, replace

import numpy as np

from skerry.islands.local.gauss_newton import Quadratic, Solver
from skerry.models.core.arrays import Bools, Floats

_STIFFNESS = 10.0  # the root of the penalty for repeating a failed step, over its promised gain
_RETREAT = 0.15  # the share of the promised gain that is spent on moving away from new edges


@dataclass(frozen=True, eq=False)
class Fence:
    """A `Quadratic`: the model plus the squares of `rows` @ step + `offset`."""

    model: Quadratic
    rows: Floats
    offset: Floats | float

    @property
    def slope(self) -> Floats:
        return np.asarray((np.ones(len(self.rows)) * self.offset) @ self.rows)

    def beyond(
        self, normals: Floats, move: Floats, promised: float, solve: Solver
    ) -> "Fence | None":
        """Add the edges that this move has crossed, if it has crossed any.

        The next move retreats from them, since edges curve. Most can be left at little cost.
        """
        along, size = normals @ move, _STIFFNESS * promised**0.5
        if not (along > 0).any():
            return None
        rows = size * normals[along > 0] / along[along > 0, None]
        ease = np.array([max(row @ solve(row), 0.0) for row in rows])
        offset = np.sqrt(_RETREAT * promised * ease / len(rows))
        offset = np.append(np.ones(len(self.rows)) * self.offset, offset)
        return Fence(self.model, np.concatenate([self.rows, rows]), offset)

    def eased(self) -> "Fence":
        """Retreat less, as suits a shorter step."""
        return replace(self, offset=self.offset / 4)

    def own(self, step: Floats) -> Floats:
        return np.asarray((self.rows @ step) @ self.rows)

    def times(self, step: Floats) -> Floats:
        return self.model.times(step) + self.own(step)

    def solver(self, ridge: float, free: Bools) -> Solver | None:
        """This is Woodbury's identity."""
        if (solve := self.model.solver(ridge, free)) is None or not len(self.rows):
            return solve
        solved = np.array([solve(row) for row in self.rows])
        small = np.eye(len(solved)) + self.rows @ solved.T
        return lambda right: solve(right) - np.linalg.solve(small, solved @ right) @ solved
