"""The Runge-Kutta methods by which the sensitivity equations are solved. Both are of order 4."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np


class Kind(IntEnum):
    """What a step of the grid does."""

    OPENING = 0  # the events with which a segment opens
    JUMP = 1  # a part of what happens at a switch
    EXPLICIT = 2
    IMPLICIT = 3
    STEADY = 4  # the move to a steady state, where A s + F p = 0 and the totals stay as they were


@dataclass(frozen=True)
class Method:
    """Each stage has an increment k. At the fraction t of a step, s has gained the sum of
    t (u + t (v + t w)) k over the stages, which is right to the third order.
    """

    nodes: tuple[float, ...]  # the distinct ones
    earlier: tuple[tuple[float, ...], ...]  # the weights of the increments in each stage's point
    weights: tuple[float, ...]  # and in the step
    dense: tuple[tuple[float, ...], ...]  # u, v and w for each stage


CLASSICAL = Method(
    (0.0, 0.5, 1.0),
    ((), (0.5,), (0.0, 0.5), (0.0, 0.0, 1.0)),
    (1 / 6, 1 / 3, 1 / 3, 1 / 6),
    ((1.0, -3 / 2, 2 / 3), (0.0, 1.0, -2 / 3), (0.0, 1.0, -2 / 3), (0.0, -1 / 2, 2 / 3)),
)
CLASSICAL_NODES = (0, 1, 1, 2)  # of each stage

GAMMA = 0.25
_EARLIER = (
    (),
    (1 / 2,),
    (17 / 50, -1 / 25),
    (371 / 1360, -137 / 2720, 15 / 544),
    (25 / 24, -49 / 48, 125 / 16, -85 / 12),
)
_NODES = (1 / 4, 3 / 4, 11 / 20, 1 / 2, 1.0)


def _dense() -> tuple[tuple[float, ...], ...]:
    """Meet the conditions of order 3, and be exact where a stiff state follows a parabola."""
    a, c = np.array([(*row, GAMMA, 0, 0, 0, 0)[:5] for row in _EARLIER]), np.array(_NODES)
    conditions = [c**0, c, c**2, a @ c, np.linalg.solve(a, c**2)]
    powers = [(1, 0, 0), (0, 1 / 2, 0), (0, 0, 1 / 3), (0, 0, 1 / 6), (0, 1, 0)]
    # Rounding keeps the last bits of this machine's LAPACK out of the kernel.
    return tuple(
        tuple(float(f"{w:.12g}") for w in row) for row in np.linalg.solve(conditions, powers)
    )


SDIRK = Method(_NODES, _EARLIER, (*_EARLIER[-1], GAMMA), _dense())
"""L-stable, with `GAMMA` on the diagonal (Hairer and Wanner)."""
