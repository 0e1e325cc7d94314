"""What a run folder knows of its Slurm job, and how the two are followed together."""

import json
import shutil
import subprocess
import time
from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel

from skerry.cluster.status import NAME, read_status
from skerry.cluster.store import RunStore
from skerry.models.errors import InputError
from skerry.stored import SCREEN, SETTINGS, encoded, read_record

TICKET = "slurm.json"
LIVE = "PENDING,CONFIGURING,RUNNING,SUSPENDED,COMPLETING"


class Ticket(BaseModel):
    """slurm.json."""

    format: Literal[1]
    job: int
    cluster: str | None = None  # where sbatch named one
    setbacks: int = 0  # allocations in a row that failed, or added no checkpoint

    def write(self, store: RunStore) -> None:
        store.write(TICKET, encoded(self))

    def command(self, program: str, *words: str) -> list[str]:
        return [program, *([f"--clusters={self.cluster}"] if self.cluster else []), *words]

    def is_listed(self, states: str = LIVE) -> bool | None:
        """Say whether Slurm has the job in one of these states, or None if it cannot be asked."""
        if not shutil.which("squeue"):
            return None
        wanted = [f"--jobs={self.job}", f"--states={states}"]
        ask = self.command("squeue", "--noheader", "--format=%i", *wanted)
        answer = subprocess.run(ask, capture_output=True, text=True, errors="replace")
        if answer.returncode:
            return False if "Invalid job id" in answer.stderr else None
        return str(self.job) in answer.stdout.split()


def read_ticket(store: RunStore) -> Ticket | None:
    return read_record(store, TICKET, Ticket) if store.exists(TICKET) else None


def last_status(store: RunStore) -> dict[str, Any]:
    """Return the figures that a search last wrote, or those of one that has not begun."""
    with suppress(InputError):
        return read_status(store)
    return {"format": 1, "state": "queued", "epoch": 0, "checkpoint_epoch": None, "cost": None}


def write_state(store: RunStore, state: str, error: str | None = None) -> None:
    """Change the state in the status of a locked run, and keep its figures."""
    kept = {k: v for k, v in last_status(store).items() if k not in ("stop_reason", "error")}
    status = kept | {"state": state, "workers": 0, "updated": round(time.time(), 3)}
    if error:
        status["error"] = error
    store.write(NAME, json.dumps(status, indent=2).encode() + b"\n")


def follow(store: RunStore) -> dict[str, Any]:
    """Return any run's status. Between allocations, only Slurm knows whether another will come."""
    is_run = store.exists(SETTINGS) or store.exists(SCREEN)
    status = last_status(store) if is_run and not store.exists(NAME) else read_status(store)
    if not (ticket := read_ticket(store)):
        return status
    state = status["state"]
    if state == "interrupted" and ticket.is_listed("PENDING"):  # it was pre-empted
        status["state"] = "queued"
    elif state in ("queued", "killed") and (listed := ticket.is_listed()) is not None:
        status = read_status(store)  # it may have begun, or even ended, meanwhile
        if status["state"] in ("queued", "killed"):
            status["state"] = "queued" if listed else "killed"
    return status | {"slurm_job": ticket.job}
