"""Small analytic objectives for testing searches. All of them can be pickled."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from skerry.models.core.box import Box
from skerry.models.core.objective import Assessment, Status


@dataclass(frozen=True)
class Analytic:
    """Wraps a function from rows of parameters to costs. A cost that is not finite blows up."""

    box: Box
    function: Callable
    rejects: bool = True  # whether it takes up the offer of a cutoff

    def assess(self, x, cutoff=np.inf):
        costs = self.function(x)
        status = np.select(
            [~np.isfinite(costs), self.rejects & (costs > cutoff)],
            [Status.BLOW_UP, Status.REJECTED],
            Status.OK,
        )
        return Assessment(np.where(status == Status.OK, costs, np.inf), status, 1e-6 * len(x))


def box(parameters, lower=-5.0, upper=5.0, log=False, start=np.nan):
    """Each of the last four arguments is one value for all parameters, or a value for each."""
    return Box(
        tuple(f"p{i}" for i in range(parameters)),
        np.full(parameters, lower, dtype=float),
        np.full(parameters, upper, dtype=float),
        np.full(parameters, log, dtype=bool),
        np.full(parameters, start, dtype=float),
    )


def sphere(parameters=4, centre=1.0, floor=0.0, **bounds):
    """One basin, of cost `floor` at `centre`."""
    return Analytic(box(parameters, **bounds), partial(_sphere, centre=centre, floor=floor))


def rastrigin(parameters=4):
    """A local minimum near every whole-numbered point; the best costs 0, at all ones."""
    return Analytic(box(parameters), _rastrigin)


def mostly_failing(parameters=4, share=0.01):
    """A sphere about all ones that fails outside a cube holding `share` of the box."""
    return Analytic(box(parameters), partial(_walled, reach=5 * share ** (1 / parameters)))


def always_failing(parameters=4):
    return mostly_failing(parameters, share=0.0)


def _sphere(x, centre=1.0, floor=0.0):
    return floor + np.sum((x - centre) ** 2, axis=1)


def _rastrigin(x):
    return _sphere(x) + np.sum(10 - 10 * np.cos(2 * np.pi * x), axis=1)


def _walled(x, reach):
    return np.where(np.abs(x - 1).max(axis=1) < reach, _sphere(x), np.inf)
