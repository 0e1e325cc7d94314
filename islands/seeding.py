"""How start values and an earlier run's parameters enter a search."""

import numpy as np

from skerry.islands.evaluator import Evaluator
from skerry.islands.residents import Residents
from skerry.islands.settings import SearchSettings
from skerry.models.arrays import Floats

SPACING = 3  # one island in this many is seeded, so that a poor start cannot mislead them all


def plant_starts(
    founders: Residents,
    starts: Floats | None,
    settings: SearchSettings,
    island: int,
    evaluator: Evaluator,
    rng: np.random.Generator,
) -> Residents:
    """Replace the worst founders with the box's start and this island's share of `starts`.

    NaN entries are drawn at random, and values outside the bounds are moved onto them. At least
    half of the founders stay.
    """
    turn, unseeded = divmod(island, SPACING)
    box, rows = evaluator.box, []
    # Neither paper puts the start itself in the population.
    if settings.preset is None and not np.isnan(box.start).all():
        rows.append(box.start[None])
    if starts is not None and len(starts):
        seeded = len(range(0, settings.islands or 1, SPACING))
        rows.append(starts[turn % len(starts) :: seeded])
    if unseeded or not rows:
        return founders
    x = np.concatenate(rows)[: len(founders) // 2]
    x = np.where(np.isnan(x), evaluator.sample(len(x), rng), np.clip(x, box.lower, box.upper))
    return Residents.join([evaluator.evaluate(x), founders[: -len(x)]]).sorted()
