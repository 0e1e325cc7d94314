"""What a run folder knows of its Slurm job, and how the two are followed together."""

import json
import os
import re
import subprocess
import time
from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel

from skerry.cluster.search.status import NAME, read_status
from skerry.cluster.storage.store import RunStore
from skerry.models.core.errors import InputError
from skerry.runs.stored import SCREEN, SETTINGS, encoded, read_record

TICKET = "slurm.json"
# In any state but these a job may still run, also in one that a later Slurm adds.
ENDED = {
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
}
HELD = {"HELD", "REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"}
WAITING = {"PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_FED", *HELD}
_BETWEEN = ("queued", "killed", "interrupted")  # what a run says between allocations
# A user's defaults for these commands would hide the job from them.
_FILTERS = ("SQUEUE_", "SCANCEL_", "SLURM_CLUSTERS")


class NoAnswer(OSError):
    """Slurm could not be asked, or refused."""


class SlurmTicket(BaseModel):
    """slurm.json."""

    format: Literal[1]
    job: int
    cluster: str | None = None  # where sbatch named one
    setbacks: int = 0  # allocations in a row that failed, or added no checkpoint

    def write(self, store: RunStore) -> None:
        store.write(TICKET, encoded(self))

    def state(self) -> str | None:
        """Return the job's state, such as PENDING, or None if it has ended. Raises `NoAnswer`."""
        wanted = ["--all", f"--jobs={self.job}", "--states=all"]  # --all adds hidden partitions
        try:
            listing = self._ask("squeue", "--noheader", "--format=%i %T %r", *wanted)
        except NoAnswer as error:
            if "Invalid job id" in str(error):
                return None
            raise
        found = re.search(rf"^ *{self.job} +(\S+)(.*)", listing, re.M)
        if not found or found[1] in ENDED:
            return None
        return "HELD" if found[1] == "PENDING" and "held" in found[2].lower() else found[1]

    def cancel(self) -> None:
        self._ask("scancel", str(self.job))

    def _ask(self, program: str, *words: str) -> str:
        command = [program, *([f"--clusters={self.cluster}"] if self.cluster else []), *words]
        variables = {k: v for k, v in os.environ.items() if not k.startswith(_FILTERS)}
        try:
            answer = subprocess.run(command, env=variables, capture_output=True)
        except FileNotFoundError:
            raise NoAnswer(f"{program} was not found") from None
        if answer.returncode:
            raise NoAnswer(os.fsdecode(answer.stderr).strip() or f"{program} failed")
        return os.fsdecode(answer.stdout)


def read_ticket(store: RunStore) -> SlurmTicket | None:
    return read_record(store, TICKET, SlurmTicket) if store.exists(TICKET) else None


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
    if status["state"] in _BETWEEN:
        with suppress(NoAnswer):
            job = ticket.state()
            status = read_status(store)  # it may have begun, or even ended, meanwhile
            if status["state"] == "interrupted":
                status["state"] = "queued" if job in WAITING else "interrupted"  # if pre-empted
            elif status["state"] in _BETWEEN:
                status["state"] = "queued" if job else "killed"
            if status["state"] == "queued" and job in HELD:
                status["error"] = f"Slurm holds the job: `scontrol release {ticket.job}` frees it."
    return status | {"slurm_job": ticket.job}
