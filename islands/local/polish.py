"""Levenberg-Marquardt outside any island, from points that are already close."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from skerry.islands.local.sparsity import priced
from skerry.islands.local.stages import Stage, StagedLM
from skerry.models.core.arrays import Floats
from skerry.models.core.least_squares import LeastSquares

_STINT = 0.5  # work between looks at `interrupted`


@dataclass
class Polisher:
    """Its searches share one allowance of work."""

    sparsity: float
    allowance: float
    interrupted: Callable[[], bool]

    @property
    def is_spent(self) -> bool:
        return self.allowance <= 0 or self.interrupted()

    def score(self, objective: LeastSquares, x: Floats) -> float:
        """Return what candidates compete on."""
        found = priced(objective, self.sparsity).assess(x[None])
        self.allowance -= found.work
        return float(found.costs[0])

    def polish(self, objective: LeastSquares, x: Floats, prune: bool = False) -> Floats:
        """Return a point that is no worse. Pruned orders stay so, unless it is to `prune` anew."""
        search = StagedLM.alone(objective, self.sparsity)
        iterate = replace(
            search.begin(x, np.random.default_rng(0)),
            stage=Stage.SHRINK if prune else Stage.FINE,
            penalty=self.sparsity,
        )
        while iterate.stage != Stage.DONE and not self.is_spent:
            before = search.evaluator.counts.work
            iterate = search.advance(iterate, np.inf, before + _STINT)
            self.allowance -= search.evaluator.counts.work - before
        minimum = search.position(iterate.unit)
        return minimum if self.score(objective, minimum) < self.score(objective, x) else x
