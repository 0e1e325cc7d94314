"""Which islands send migrants to which."""

from functools import cache, lru_cache
from math import isqrt

import numpy as np

from skerry.islands.core.settings import Topology


def sources(
    topology: Topology, island: int, islands: int, seed: int, epoch: int
) -> tuple[int, ...]:
    """Return, in ascending order, the islands whose emigrants of `epoch` reach `island`."""
    senders: set[int]
    match topology:
        case "ring":
            senders = {(island - 1) % islands}
        case "torus":
            width = _torus_width(islands)
            column = island % width
            senders = {(island + step) % islands for step in (-width, width)}
            senders |= {island - column + (column + step) % width for step in (-1, 1)}
        case "star":
            senders = {0} if island else set(range(islands))
        case "full":
            senders = set(range(islands))
        case "random":
            senders = {_random_ring(islands, seed, epoch)[island]}
        case "none":
            senders = set()
    return tuple(sorted(senders - {island}))


@cache
def _torus_width(islands: int) -> int:
    """Return the short side of the squarest grid. A prime count makes a two-way ring."""
    return max(width for width in range(1, isqrt(islands) + 1) if islands % width == 0)


@lru_cache(maxsize=16)
def _random_ring(islands: int, seed: int, epoch: int) -> dict[int, int]:
    """Map each island to the one before it in a ring that is shuffled for this epoch."""
    # A key of one number cannot coincide with an island's key, which has two.
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(epoch,)))
    order = rng.permutation(islands)
    return dict(zip(order.tolist(), np.roll(order, 1).tolist(), strict=True))
