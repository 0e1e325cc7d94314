"""Brings what was found elsewhere about a fit into its folder."""

from skerry.analysis.refits import Refits
from skerry.cluster.storage.store import RunStore
from skerry.models.core.errors import InputError
from skerry.results.recovery import bring_up_to_date
from skerry.runs.findings import POSTERIOR, PREDICTIONS, REFITS, UNCERTAINTY, findings_about
from skerry.runs.memory_store import copy_files
from skerry.runs.run_folder import Recipe

_OUTCOMES = {"analysis": UNCERTAINTY, "prediction": PREDICTIONS, "posterior": POSTERIOR}


def adopt(theirs: RunStore, ours: RunStore, kind: str) -> None:
    """Tasks that were done here meanwhile are kept, and the next analysis shows them again."""
    if not theirs.exists(_OUTCOMES[kind]):
        raise InputError(f"The {kind} has found nothing yet. Wait for it, and then fetch it.")
    Recipe.read(ours)  # before the lock writes into what may be no run
    with ours.lock():
        fit = bring_up_to_date(ours).identity
        if _OUTCOMES[kind] not in (names := findings_about(theirs, fit)):
            raise InputError(
                f"{ours.location} holds another result than the one that was analysed. Fetch the "
                f"{kind} into a new folder, or analyse this one."
            )
        refits = Refits.read(ours, fit)
        refits.add(Refits.read(theirs, fit))
        refits.write(ours)
        copy_files([name for name in names if name != REFITS], theirs, ours)
