"""The MGA paper's hill-climber (section 2.9)."""

from dataclasses import replace

import numpy as np

from skerry.islands.core.evaluator import Evaluator
from skerry.islands.core.residents import Residents
from skerry.islands.core.settings import ClimbSettings
from skerry.models.core.arrays import Ints


def random_climb(
    starts: Residents, settings: ClimbSettings, evaluator: Evaluator, rng: np.random.Generator
) -> Residents:
    """Try small random changes to each row, and adopt those that lower its cost."""
    box, x, cost = evaluator.box, starts.x.copy(), starts.cost.copy()
    for _ in range(settings.steps):
        unit = box.to_unit(x) + rng.uniform(-settings.size, settings.size, x.shape)
        rows = np.arange(len(x))
        if settings.outside == "reject":
            # Parameter control (2.7) gives these a high cost, so they need no evaluation.
            rows = rows[((unit >= 0) & (unit <= 1)).all(axis=1)]
        if rows.size:
            trial = evaluator.vary(starts[rows], box.from_unit(unit[rows]), float(cost[rows].max()))
            lower = trial.cost < cost[rows]
            x[rows[lower]], cost[rows[lower]] = trial.x[lower], trial.cost[lower]
    return replace(starts, x=x, cost=cost)


def adopt(pool: Residents, rows: Ints, minima: Residents) -> Residents:
    """Move each of `rows` to where its best climb ended, and sort the pool again."""
    order = np.argsort(minima.cost, kind="stable")
    climbed, first = np.unique(rows[order], return_index=True)
    others = np.delete(np.arange(len(pool)), climbed)
    return Residents.join([minima[order[first]], pool[others]]).sorted()
