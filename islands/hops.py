"""Ways out of a summit, from which to climb again: basin hopping (Wales and Doye 1997).

A biological model's poor summits mostly have a few parameters on a plateau, where a reaction is
off or saturated and no slope leads back. Each hop keeps much of what the summit got right.
"""

import numpy as np

from skerry.islands.evaluator import Evaluator
from skerry.islands.residents import Residents
from skerry.islands.seeding import core
from skerry.models.arrays import Floats

_TRIES = 8  # of which the best is climbed from
_MOST = 25  # parameters that are drawn anew, on average


def tether(rng: np.random.Generator) -> float:
    """Draw the strength of a pull to the middle of the bounds; see `Climb.tether`."""
    return float(10 ** rng.uniform(1.5, 3.5))


def hop(
    summit: Residents, donors: Floats, evaluator: Evaluator, rng: np.random.Generator
) -> tuple[Residents, float]:
    """Return a start, which may have failed, and the tether of its climb.

    `donors` are other summits in the unit cube, whose parameters may be grafted on.
    """
    box, kind, pull = evaluator.box, rng.random(), 0.0
    unit, shape = box.to_unit(summit.x), (_TRIES, len(box))
    if kind < 0.5:
        chosen = rng.random(len(box)) < min(rng.choice([0.1, 0.25, 0.5]), _MOST / len(box))
        chosen[rng.integers(len(box))] = True
        spread = core(box) if rng.random() < 0.5 else 1.0
        unit = np.where(chosen, 0.5 + spread * (rng.random(shape) - 0.5), unit)
    elif kind < 0.8:
        unit = unit + rng.choice([0.03, 0.1]) * rng.standard_normal(shape)
    else:
        unit, pull = unit + 0.03 * rng.standard_normal(shape), tether(rng)
    if len(donors) and rng.random() < GRAFT:
        donor = donors[rng.integers(len(donors))]
        unit, pull = np.where(rng.random(shape) < 0.5, donor, box.to_unit(summit.x)), 0.0
    tries = evaluator.vary(summit[np.zeros(_TRIES, dtype=np.int64)], box.from_unit(unit))
    return tries.sorted()[:1], pull


GRAFT = 0.3
