"""The folder that holds all that a service knows.

service.json           the layout's format
token                  the administrator's, unless SKERRY_TOKEN is set
users.json             the named users, once there is one
runs/ID/ticket.json    what was asked, and whether it has ended
runs/ID/user           its user's name, to outlast a damaged ticket
runs/ID/STATE          empty; the run's state, while a full disk keeps it out of the ticket
runs/ID/run/           the run folder
scratch/               entries of runs/ on their way in or out, each moved in one step
"""

import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from skerry.cluster.storage.files import sync_folder
from skerry.cluster.storage.lease import LOCK_FILES
from skerry.cluster.storage.store import RunStore
from skerry.models.core.errors import InputError
from skerry.runs.stored import read_record
from skerry.service.protocol import ID, TOKEN_VARIABLE, check_id, check_token
from skerry.service.tickets import OWNER, RUN, Ticket, read_ticket
from skerry.service.users import USERS

LAYOUT, TOKEN = "service.json", "token"


class ServiceLayout(BaseModel):
    format: Literal[1]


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
        """Read every run's ticket, oldest first."""
        ids = filter(ID.fullmatch, self.store.names("runs"))
        found = {id: read_ticket(self._entry(id)) for id in ids if self._entry(id).is_dir()}
        return dict(sorted(found.items(), key=lambda item: item[1].submitted))

    def run_folder(self, id: str) -> Path:
        return self._entry(id) / RUN

    def holds(self, id: str) -> bool:
        return self._entry(id).exists()

    def save(self, id: str, ticket: Ticket) -> None:
        self.store.confirm()
        ticket.write(self._entry(id))

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """Yield the place for a new run folder, which is removed unless it is admitted."""
        entry = Path(tempfile.mkdtemp(dir=self.scratch))
        try:
            yield entry / RUN
        finally:
            shutil.rmtree(entry, ignore_errors=True)

    def admit(self, id: str, ticket: Ticket, draft: Path) -> None:
        if ticket.user:
            RunStore(draft.parent).write(OWNER, ticket.user.encode())
        ticket.write(draft.parent)
        draft.parent.rename(self._entry(id))
        sync_folder(self.path / "runs")

    def withdraw(self, id: str) -> Path:
        """Move a run out of runs/, which takes no space, and return where it is to be removed."""
        place = self.scratch / secrets.token_hex(8)
        with suppress(FileNotFoundError):  # it has been removed by hand
            self._entry(id).rename(place)
        return place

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
    with store.lock(even_if_full=True):  # so that runs can be collected, and deleted to make room
        if foreign <= {LAYOUT, TOKEN, USERS, "runs", "scratch"} and not _is_json(path / LAYOUT):
            store.write(LAYOUT, ServiceLayout(format=1).model_dump_json().encode() + b"\n")
        read_record(store, LAYOUT, ServiceLayout)
        root = Root(path, store)
        for folder in (root.scratch, path / "runs"):
            folder.mkdir(mode=0o700, exist_ok=True)
        for left in root.scratch.iterdir():
            shutil.rmtree(left, ignore_errors=True) if left.is_dir() else left.unlink()
        yield root


def _is_json(file: Path) -> bool:
    try:
        json.loads(file.read_bytes())
    except (FileNotFoundError, ValueError):
        return False
    return True
