"""The damped Gauss-Newton model of the simultaneous method, whose moves can steer strains' paths.

The size of a path's gradient tells only how near its edge is. So each path is steered as far as a
fixed rise in the damped cost buys. The data would pull it back in the next step, so no later move
may run along an earlier gradient.
"""

from dataclasses import dataclass

import numpy as np

from skerry.islands.local.fence import Fence
from skerry.islands.local.gauss_newton import Dense
from skerry.islands.local.levenberg_marquardt import Region, bounded_move
from skerry.models.core.arrays import Floats

_PRICE = 50.0  # residual variances, that a step spends on steering one path
_FIRMNESS = 3.0  # the root of a penalty's curvature, over the damped model's
_ROUNDS = 4  # in which earlier gradients are added to those that are held


@dataclass(frozen=True, eq=False)
class SteeredModel:
    """The cost around an iterate, in the unit cube."""

    unit: Floats
    matrix: Floats
    gradient: Floats
    cost: float
    escapes: Floats  # gradients of the paths to steer
    steered: Floats  # those of earlier steps
    variance: float
    slack: float  # that the bounds may add to the merit, which can be a tiny share of the cost

    def minimum(
        self, damping: float, objective: object = None
    ) -> tuple[Floats | None, float, float]:
        """Return the move if there is one, the merit and the work. A team can run it as a task."""
        model, none = Dense(self.matrix), np.zeros(len(self.unit))
        rows, region = np.concatenate([self.escapes, self.steered]), Region(none, none + 1, none)
        if len(rows) and (solve := model.solver(damping, none == 0)):
            rows = np.array([_FIRMNESS * row / np.sqrt(row @ solve(row)) for row in rows])
        held = np.arange(len(rows)) < len(self.escapes)
        offsets = held * _FIRMNESS * np.sqrt(_PRICE * self.variance)
        for _ in range(_ROUNDS):
            fence = Fence(model, rows[held], offsets[held])
            gradient = self.gradient + fence.slope
            if not (found := bounded_move(self.unit, gradient, damping, fence, region, self.slack)):
                return None, np.inf, model.work
            if not (undone := ~held & (rows @ (move := found[0]) > self.variance**0.5)).any():
                break
            held |= undone
        change = move @ (2 * self.gradient + model.times(move) + damping * move)
        return move, self.cost + float(change), model.work
