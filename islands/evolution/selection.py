"""Ways to draw ranks from a sorted population. Rank 0 is the best."""

import numpy as np

from skerry.models.core.arrays import Bools, Ints


def biased_ranks(size: int, count: int, bias: float, rng: np.random.Generator) -> Ints:
    """Draw `count` ranks with replacement.

    MGA equation 3: a bias of 1 is uniform, and 2 puts half the draws in the best quarter.
    """
    return (size * rng.random(count) ** bias).astype(np.int64)


def distinct_biased_ranks(
    reserved: Bools, count: int, bias: float, rng: np.random.Generator
) -> Ints:
    """Return at most `count` different ranks, ascending. Those marked `reserved` go first.

    The rest follow `biased_ranks` with repeats thrown away. Giving each rank an exponential waiting
    time at the rate of its probability, and taking the earliest, has the same distribution.
    """
    size = len(reserved)
    chance = np.diff(np.linspace(0, 1, size + 1) ** (1 / bias))
    wait = np.where(reserved, -1.0, rng.standard_exponential(size) / chance)
    return np.sort(np.argsort(wait, kind="stable")[:count])


def tournament_winners(size: int, count: int, entrants: int, rng: np.random.Generator) -> Ints:
    """Hold `count` tournaments, each among `entrants` different individuals.

    Only the best rank of each matters, so it is drawn straight from its distribution.
    """
    entrants = min(entrants, size)
    ranks = np.arange(size - entrants)
    all_worse = np.cumprod(1 - entrants / (size - ranks))  # that no entrant has this rank or better
    return np.searchsorted(1 - all_worse, rng.random(count), side="right")
