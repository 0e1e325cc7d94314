"""A run's ticket, which says what was asked and whether it has ended."""

import logging
import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict

from skerry.cluster.storage.store import RunStore
from skerry.models.core.errors import InputError
from skerry.runs.stored import encoded, read_record
from skerry.service.kinds import kind_named, kind_of
from skerry.service.protocol import User, check_user
from skerry.service.shares import Needs

TICKET, OWNER, RUN = "ticket.json", "user", "run"
StoredState = Literal["queued", "finished", "failed", "cancelled"]
_NO_NEEDS = Needs(cpus=1, worker_bytes=0, held_bytes=0)

log = logging.getLogger(__name__)


class Ticket(BaseModel):
    """A running run stays "queued" here, which is what it is after a kill."""

    model_config = ConfigDict(frozen=True)

    format: Literal[1]
    kind: str
    digest: str  # of the upload, to tell a retry from another submission; empty if it was lost
    needs: Needs
    submitted: datetime
    user: User = None
    state: StoredState = "queued"
    ended: datetime | None = None
    error: str | None = None
    progress: dict[str, Any] | None = None  # at its end, so that a listing reads no folder

    def write(self, entry: Path) -> None:
        """If this raises, the state is still kept as an empty file's name, which takes no space."""
        for state in get_args(StoredState):
            if state != self.state:
                (entry / state).unlink(missing_ok=True)
        try:
            RunStore(entry).write(TICKET, encoded(self))
        except OSError:
            (entry / self.state).touch()
            raise
        (entry / self.state).unlink(missing_ok=True)


def read_ticket(entry: Path) -> Ticket:
    """Return the ticket of a folder of runs/. One that cannot be read is made anew from the run."""
    try:
        ticket = read_record(RunStore(entry), TICKET, Ticket)
    except (InputError, OSError):
        log.warning("%s: its %s cannot be read, so its folder is asked.", entry.name, TICKET)
        ticket = _rebuilt(entry)
    for state in get_args(StoredState):
        if os.path.exists(entry / state):
            ended = None if state == "queued" else _changed(entry / state)
            news = {"state": state, "ended": ended, "error": None, "progress": None}
            return ticket.model_copy(update=news)
    return ticket


def _rebuilt(entry: Path) -> Ticket:
    """Queue what is not done: a cancellation is easier to repeat than lost work is to notice."""
    store, times = RunStore(entry / RUN), [_changed(entry), *map(_changed, entry.glob(f"{RUN}/*"))]
    known: dict[str, Any] = {"kind": "unknown", "needs": _NO_NEEDS, "submitted": min(times)}
    with suppress(InputError, OSError):  # then it is the administrator's
        known["user"] = check_user((entry / OWNER).read_text(errors="replace"))
    try:
        known["kind"] = kind_of(store)
        kind = kind_named(known["kind"])
        if kind.is_done(store):
            known |= {"state": "finished", "ended": max(times)}
        else:
            known["needs"] = kind.needs(store)
    except Exception as error:  # whatever is wrong with one run, the others are served
        cause = f"Its {TICKET} is damaged, and so is its folder: {error}"
        known |= {"state": "failed", "ended": max(times), "error": cause}
    return Ticket(format=1, digest="", **known)


def _changed(path: Path) -> datetime:
    return datetime.fromtimestamp(path.lstat().st_mtime, UTC)
