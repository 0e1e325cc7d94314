"""Settings that depend on the problem."""

from skerry.islands.settings import SearchSettings
from skerry.models.objective import Objective


def resolve(settings: SearchSettings, objective: Objective) -> SearchSettings:
    """Fill in what the user left open. Workers have no say, so they cannot change a result."""
    if settings.islands is None:
        return settings.model_copy(update={"islands": 8})
    return settings


def useful_workers(settings: SearchSettings, objective: Objective) -> int:
    """Say how many workers the search can keep busy."""
    return resolve(settings, objective).islands or 1
