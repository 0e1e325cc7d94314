"""The MGA paper's hill-climber (section 2.9)."""

from dataclasses import dataclass, replace

import numpy as np

from skerry.islands.core.evaluator import Evaluator
from skerry.islands.core.residents import Residents
from skerry.islands.core.settings import ClimbSettings


@dataclass(frozen=True)
class RandomClimb:
    settings: ClimbSettings
    evaluator: Evaluator

    def minimise(self, starts: Residents, rng: np.random.Generator) -> Residents:
        """Try small random changes to each row, and adopt those that lower its cost."""
        settings, evaluator = self.settings, self.evaluator
        box, x, cost = evaluator.box, starts.x.copy(), starts.cost.copy()
        for _ in range(settings.steps):
            unit = box.to_unit(x) + rng.uniform(-settings.size, settings.size, x.shape)
            rows = np.arange(len(x))
            if settings.outside == "reject":
                # Parameter control (2.7) gives these a high cost, so they need no evaluation.
                rows = rows[((unit >= 0) & (unit <= 1)).all(axis=1)]
            if rows.size:
                trial = evaluator.vary(
                    starts[rows], box.from_unit(unit[rows]), float(cost[rows].max())
                )
                lower = trial.cost < cost[rows]
                x[rows[lower]], cost[rows[lower]] = trial.x[lower], trial.cost[lower]
        return replace(starts, x=x, cost=cost)
