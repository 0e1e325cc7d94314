"""Brings an analysis that was made elsewhere into the folder of its fit."""

from skerry.analysis.refits import Refits
from skerry.cluster.storage.store import RunStore
from skerry.models.core.errors import InputError
from skerry.results.recovery import bring_up_to_date
from skerry.results.uncertainty import Uncertainty
from skerry.runs.findings import UNCERTAINTY
from skerry.runs.run_folder import Recipe
from skerry.runs.stored import read_record


def adopt(theirs: RunStore, ours: RunStore) -> None:
    """Tasks that were done here meanwhile are kept, and the next analysis shows them again."""
    if not theirs.exists(UNCERTAINTY):
        raise InputError("The analysis has found nothing yet. Wait for it, and then fetch it.")
    found = read_record(theirs, UNCERTAINTY, Uncertainty)
    Recipe.read(ours)  # before the lock writes into what may be no run
    with ours.lock():
        if bring_up_to_date(ours).identity != found.fit:
            raise InputError(
                f"{ours.location} holds another result than the one that was analysed. Fetch the "
                "analysis into a new folder, or analyse this one."
            )
        refits = Refits.read(ours, found.fit)
        refits.add(Refits.read(theirs, found.fit))
        refits.write(ours)
        found.write(ours)
