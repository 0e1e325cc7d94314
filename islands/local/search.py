"""What an island needs from a local search, and those that `climb.method` can name."""

from collections.abc import Callable, Mapping
from typing import Protocol

import numpy as np

from skerry.islands.core.evaluator import Evaluator
from skerry.islands.core.residents import Residents
from skerry.islands.core.settings import ClimbSettings
from skerry.islands.local.random_climb import RandomClimb


class LocalSearch(Protocol):
    """It reaches the objective through an `Evaluator`, which counts its work."""

    def minimise(self, starts: Residents, rng: np.random.Generator) -> Residents:
        """Return, for each start in order, a point that is no worse."""
        ...


LOCAL_SEARCHES: Mapping[str, Callable[[ClimbSettings, Evaluator], LocalSearch] | None] = {
    "none": None,
    "random": RandomClimb,
}
"""These end within a generation. "lm" can also pause between steps, so `BasinHopping` runs it."""
