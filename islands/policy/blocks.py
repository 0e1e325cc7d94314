"""Recombines two local minima by blocks of parameters that belong to a few experiments.

The cost is nearly a sum over such blocks. One minimum is then often the better in some of them and
the other in the rest, and no local search or hop would find the best of both.
"""

from collections.abc import Sequence

import numpy as np

from skerry.islands.core.evaluator import Evaluator
from skerry.islands.core.residents import Residents
from skerry.models.core.arrays import Bools, Floats, Ints

_MOST = 48  # blocks that are tried
_APART = 0.01  # in the unit cube


def recombined(
    best: Residents,
    donor: Floats,
    blocks: Sequence[Ints],
    evaluator: Evaluator,
    rng: np.random.Generator,
) -> Residents:
    """Return `best`, with any of the donor's blocks that lower its cost."""
    box, x, bar = evaluator.box, best.x[0], float(best.cost[0])
    apart = np.abs(box.to_unit(x) - box.to_unit(donor)) > _APART
    if not (differing := [block for block in blocks if apart[block].any()]):
        return best
    chosen = np.zeros((min(len(differing), _MOST), len(x)), np.bool_)
    for row, place in zip(chosen, rng.permutation(len(differing)), strict=False):
        row[differing[place]] = True

    def children(taken: Bools) -> Residents:
        return evaluator.vary(best[np.zeros(len(taken), np.int64)], np.where(taken, donor, x), bar)

    singles, joint = children(chosen), np.zeros(len(x), np.bool_)
    for row in np.argsort(singles.cost, kind="stable")[: np.count_nonzero(singles.cost < bar)]:
        if not (joint & chosen[row]).any():
            joint |= chosen[row]
    if not joint.any():
        return best
    return Residents.join([singles, children(joint[None])]).sorted()[:1]
