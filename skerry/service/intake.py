"""Turn an upload into a queued run, once, however often it is sent."""

import hashlib
import json
import threading
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from skerry.cluster.storage.store import RunStore
from skerry.models.core.errors import InputError
from skerry.service.checkers import Checkers
from skerry.service.child import Prepare
from skerry.service.kinds import kind_named
from skerry.service.protocol import User
from skerry.service.scheduler import Conflict, Scheduler, UnknownRun
from skerry.service.tickets import Ticket


class QueueFull(Exception):
    """The queue has no room at present."""


class Intake:
    """Threads may submit at the same time, but not under the same id."""

    def __init__(self, scheduler: Scheduler, max_queued: int) -> None:
        self.max_queued = max_queued
        self._scheduler = scheduler
        self._checkers = Checkers()
        self._admitting = threading.Lock()

    def submit(
        self, id: str, user: User, kind: str, options: str, files: Mapping[str, bytes]
    ) -> bool:
        """Queue a run, and say whether it is new."""
        kind_named(kind)
        sums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        upload = json.dumps([kind, options, sums], sort_keys=True)
        digest = hashlib.sha256(upload.encode()).hexdigest()
        scheduler, root = self._scheduler, self._scheduler.root

        def order(draft: Path) -> Prepare:
            return Prepare(kind, str(draft), scheduler.address, options, files)

        with suppress(UnknownRun):
            if (known := scheduler.ticket(id)).user != user:
                raise Conflict(f"{id} is another user's run. Choose another id.")
            if known.digest == digest:
                return False
            if not known.digest and known.kind == kind:
                with root.draft() as draft:
                    self._checkers.prepare(order(draft))
                    if _have_same_inputs(kind, options, draft, root.run_folder(id)):
                        return False
        if root.holds(id):
            raise Conflict(f"{id} is a run of other files or settings. Choose another id.")
        self._check_queue(user)
        with root.draft() as draft:
            needs = self._checkers.prepare(order(draft))
            with self._admitting:
                self._check_queue(user)
                now = datetime.now(UTC)
                ticket = Ticket(
                    format=1, kind=kind, digest=digest, needs=needs, submitted=now, user=user
                )
                root.admit(id, ticket, draft)
                scheduler.add(id, ticket)
        return True

    def close(self) -> None:
        self._checkers.close()

    def _check_queue(self, user: User) -> None:
        if self._scheduler.waiting(user) >= self.max_queued:
            raise QueueFull(
                f"The service's queue is full, at {self.max_queued:,} for each user. Try again "
                "when some of your runs have started."
            )


def _have_same_inputs(kind: str, options: str, first: Path, second: Path) -> bool:
    inputs = kind_named(kind).inputs
    with suppress(InputError):
        return inputs(options, RunStore(first)) == inputs(options, RunStore(second))
    return False
