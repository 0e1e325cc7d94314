"""The algorithms that `[search] algorithm` can name: `de` is the class `De` of de.py."""

from importlib import import_module

from skerry.islands.core.settings import AlgorithmTables, IslandSettings
from skerry.islands.evolution.algorithm import Algorithm
from skerry.islands.evolution.memory import Memory

ALGORITHMS: dict[str, type[Algorithm]] = {
    name: getattr(import_module(f"{__package__}.{name}"), name.capitalize())
    for name in AlgorithmTables.model_fields
}


def algorithm_for(settings: IslandSettings, memory: Memory | None = None) -> Algorithm:
    """Return the algorithm that an island runs, with its memory from the last epoch."""
    name = str(settings.algorithm)
    return ALGORITHMS[name](getattr(settings, name), memory)
