"""`status.json`, which lets any process follow a run from its folder."""

import json
import math
import time
from typing import Any

from skerry.cluster.search.outcome import UNFINISHED, Progress
from skerry.cluster.storage.store import RunStore
from skerry.models.core.errors import InputError

NAME = "status.json"


def write_status(store: RunStore, state: str, progress: Progress, **details: str) -> None:
    status = {
        "format": 1,
        "state": state,
        "epoch": progress.epoch,
        "checkpoint_epoch": progress.checkpoint_epoch,
        "cost": progress.cost if math.isfinite(progress.cost) else None,
        "evaluations": progress.evaluations,
        "seconds": round(progress.seconds, 3),
        "islands": len(progress.island_costs),
        "workers": progress.workers if state == "running" else 0,
        "updated": round(time.time(), 3),
        **details,
    }
    store.write(NAME, json.dumps(status, indent=2).encode() + b"\n")


def write_stop(store: RunStore, progress: Progress, reason: str, error: str | None = None) -> None:
    """Say how a run has ended. With an `error` it has not finished, whatever stopped its search."""
    state = reason if reason in UNFINISHED else "failed" if error else "finished"
    write_status(store, state, progress, stop_reason=reason, **({"error": error} if error else {}))


def read_status(store: RunStore) -> dict[str, Any]:
    """Return a run's status. Its `state` is running, finished, interrupted, failed or killed."""
    was_locked = store.is_locked()  # asked twice, since the run may start or end meanwhile
    try:
        status: dict[str, Any] = json.loads(store.read(NAME))
    except FileNotFoundError:
        if not was_locked:
            raise InputError(
                f"{store.location} has no {NAME}, so no search has run there. "
                "Give the folder that `skerry fit --out` made."
            ) from None
        return {"format": 1, "state": "running", "epoch": 0, "checkpoint_epoch": None, "cost": None}
    except ValueError:
        raise InputError(
            f"{store.location}: {NAME} is damaged. `skerry resume` writes it again."
        ) from None
    if status["state"] == "running" and not (was_locked or store.is_locked()):
        status |= {"state": "killed", "workers": 0}
    return status
