"""The algorithms that `[search] algorithm` can name."""

from skerry.islands.core.settings import IslandSettings
from skerry.islands.evolution.algorithm import Algorithm
from skerry.islands.evolution.cmaes import Cmaes
from skerry.islands.evolution.de import De
from skerry.islands.evolution.eadrm import Eadrm
from skerry.islands.evolution.memory import Memory
from skerry.islands.evolution.mga import Mga

ALGORITHMS: dict[str, type[Algorithm]] = {"mga": Mga, "eadrm": Eadrm, "cmaes": Cmaes, "de": De}


def algorithm_for(settings: IslandSettings, memory: Memory | None = None) -> Algorithm:
    """Return the algorithm that an island runs, with its memory from the last epoch."""
    name = str(settings.algorithm)
    return ALGORITHMS[name](getattr(settings, name), memory)
