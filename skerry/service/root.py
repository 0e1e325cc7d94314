"""The folder that holds all that a service knows.

service.json           the layout's format
token                  unless SKERRY_TOKEN is set
runs/ID/ticket.json    what was asked, and whether it has ended
runs/ID/run/           the run folder
scratch/               entries of runs/ on their way in or out, each moved in one step
"""

import logging
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from skerry.cluster.files import sync_folder
from skerry.cluster.lease import LOCK_FILES
from skerry.cluster.store import RunStore
from skerry.models.errors import InputError
from skerry.service.kinds import MODULES
from skerry.service.protocol import ID, TOKEN_VARIABLE, check_id, check_token
from skerry.service.shares import Needs
from skerry.stored import encoded, read_record

LAYOUT, TICKET, TOKEN = "service.json", "ticket.json", "token"
log = logging.getLogger(__name__)


class Layout(BaseModel):
    format: Literal[1]


class Ticket(BaseModel):
    """A running run stays "queued" here, which is what it is after a kill."""

    model_config = ConfigDict(frozen=True)

    format: Literal[1]
    kind: str
    digest: str  # of the upload, which tells a retry from another submission with the same id
    needs: Needs
    submitted: datetime
    state: Literal["queued", "finished", "failed", "cancelled"] = "queued"
    ended: datetime | None = None
    error: str | None = None
    progress: dict[str, Any] | None = None  # at its end, so that a listing reads no folder


class Root:
    def __init__(self, path: Path, store: RunStore) -> None:
        self.path = path
        self.scratch = path / "scratch"
        self.store = store

    def token(self) -> str:
        """Return the token in the root's own file, which the first start generates."""
        file = self.path / TOKEN
        if not file.exists():
            with tempfile.NamedTemporaryFile("w", dir=self.scratch, delete=False) as new:  # 0600
                print(secrets.token_hex(32), file=new, flush=True)
                os.fsync(new.fileno())
            os.replace(new.name, file)
        if file.stat().st_mode & 0o077:
            raise InputError(
                f"{file} is open to other users. Delete it to get a new token, or set "
                f"{TOKEN_VARIABLE}."
            )
        return check_token(file.read_text(errors="replace"), str(file))

    def tickets(self) -> dict[str, Ticket]:
        """Read every run's ticket, oldest first. A damaged one costs only its own run."""
        found = {}
        for id in filter(ID.fullmatch, self.store.names("runs")):
            try:
                ticket = read_record(RunStore(self._entry(id)), TICKET, Ticket)
            except (InputError, OSError) as error:
                log.warning("%s is left out: %s", id, error)
                continue
            if ticket.kind in MODULES:
                found[id] = ticket
            else:
                log.warning("%s is left out: this skerry cannot run a %r.", id, ticket.kind)
        return dict(sorted(found.items(), key=lambda item: item[1].submitted))

    def run_folder(self, id: str) -> Path:
        return self._entry(id) / "run"

    def holds(self, id: str) -> bool:
        return self._entry(id).exists()

    def save(self, id: str, ticket: Ticket) -> None:
        self.store.write(f"runs/{check_id(id)}/{TICKET}", encoded(ticket))

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """Yield the place for a new run folder, which is removed unless it is admitted."""
        entry = Path(tempfile.mkdtemp(dir=self.scratch))
        try:
            yield entry / "run"
        finally:
            shutil.rmtree(entry, ignore_errors=True)

    def admit(self, id: str, ticket: Ticket, draft: Path) -> None:
        RunStore(draft.parent).write(TICKET, encoded(ticket))
        draft.parent.rename(self._entry(id))
        sync_folder(self.path / "runs")

    def withdraw(self, id: str, draft: Path) -> None:
        self._entry(id).rename(draft)

    def _entry(self, id: str) -> Path:
        return self.path / "runs" / check_id(id)


@contextmanager
def open_root(location: str) -> Iterator[Root]:
    """Become the only service of a folder that is new, or that a service has used."""
    if "://" in location:
        raise InputError(f"--root cannot be {location}. Give a folder of a file system.")
    path = Path(location).expanduser().absolute()
    store = RunStore(path)
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        foreign = set(store.names()) - {*LOCK_FILES, "lost+found"}
    except OSError as error:
        raise InputError(
            f"{location} cannot be used: {error.strerror}. Give a folder that you may write to."
        ) from None
    if foreign and not store.exists(LAYOUT):
        raise InputError(f"{location} is not empty, and is no service's root. Give a new folder.")
    with store.lock():
        if not store.exists(LAYOUT):
            store.write(LAYOUT, Layout(format=1).model_dump_json().encode() + b"\n")
        read_record(store, LAYOUT, Layout)
        root = Root(path, store)
        shutil.rmtree(root.scratch, ignore_errors=True)
        for folder in (root.scratch, path / "runs"):
            folder.mkdir(mode=0o700, exist_ok=True)
        yield root
