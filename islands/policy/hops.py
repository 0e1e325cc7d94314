"""Ways out of a local minimum, from which to search again: basin hopping (Wales and Doye 1997).

A biological model's poor minima mostly have a few parameters on a plateau, where a reaction is
off or saturated and no slope leads back. Each hop keeps much of what the minimum got right.
"""

from dataclasses import replace

import numpy as np

from skerry.islands.core.residents import Residents
from skerry.islands.local.stages import Iterate, StagedLM
from skerry.islands.policy.seeding import core
from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.box import Box

# These, and the sizes and shares in `hop`, are choices, mixed so that none is relied on.
_TRIES = 8  # of which the best is the start
_MOST = 25  # parameters that are drawn anew, on average
_GRAFTS = 0.3  # of hops, where there are donors
_POOLED = 0.8  # of hops, if all parameters have peers


def with_proximal_penalty(iterate: Iterate, box: Box, rng: np.random.Generator) -> Iterate:
    """Pull a search toward the core of the box. Point and pull vary, or all would end alike."""
    anchor = 0.5 + rng.random() * core(box) * (rng.random(len(box)) - 0.5)
    return replace(iterate, proximal=float(10 ** rng.uniform(1.0, 2.5)), anchor=anchor)


def hop(
    minimum: Residents, donors: Floats, search: StagedLM, rng: np.random.Generator
) -> tuple[Residents, Iterate]:
    """Return a start, which may have failed, and its first iterate.

    The start has some parameters from one of the `donors`, or some drawn anew, or all shaken, or
    one value for each set of peers.
    """
    box = search.objective.box
    unit, shape, shaken = box.to_unit(minimum.x), (_TRIES, len(box)), False
    peers = search.objective.layout.local.peers
    if peers and rng.random() < _POOLED * sum(map(len, peers)) / len(box):
        unit = _pooled(unit[0], peers, rng)
    elif len(donors) and rng.random() < _GRAFTS:
        donor = box.to_unit(donors[rng.integers(len(donors))])
        unit = np.where(rng.random(shape) < 0.5, donor, unit)
    elif shaken := rng.random() < 0.5:
        unit = unit + rng.choice([0.03, 0.1]) * rng.standard_normal(shape)
    else:
        chosen = rng.random(len(box)) < min(rng.choice([0.1, 0.25, 0.5]), _MOST / len(box))
        chosen[rng.integers(len(box))] = True
        spread = core(box) if rng.random() < 0.5 else 1.0
        unit = np.where(chosen, 0.5 + spread * (rng.random(shape) - 0.5), unit)
    copies = minimum[np.zeros(_TRIES, dtype=np.int64)]
    start = search.evaluator.vary(copies, box.from_unit(unit)).sorted()[:1]
    iterate = search.begin(start.x[0], rng, float(start.cost[0]))
    return start, with_proximal_penalty(
        iterate, box, rng
    ) if shaken and rng.random() < 0.4 else iterate


def _pooled(unit: Floats, peers: tuple[Ints, ...], rng: np.random.Generator) -> Floats:
    """Experiments are mostly alike, so what suits one of them is a good start for the others."""
    tries, drawn = np.tile(unit, (_TRIES, 1)), rng.choice([0.0, 0.3, 0.6])
    for members in peers:
        values = unit[rng.choice(members, _TRIES)]
        tries[:, members] = np.where(rng.random(_TRIES) < drawn, rng.random(_TRIES), values)[
            :, None
        ]
    return tries
