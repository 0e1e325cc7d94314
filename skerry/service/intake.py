"""Turn an upload into a queued run, once, however often it is sent."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from skerry.models.errors import InputError
from skerry.service.child import Failure, Prepare
from skerry.service.kinds import MODULES
from skerry.service.process import Process
from skerry.service.root import Ticket
from skerry.service.scheduler import Conflict, Scheduler, UnknownRun
from skerry.service.shares import Needs

CHECK_SECONDS = 240.0


class QueueFull(Exception):
    """The queue has no room at present."""


class Intake:
    """For one thread at a time. Uploads are parsed in a process that the service can lose."""

    def __init__(self, scheduler: Scheduler, max_queued: int) -> None:
        self.max_queued = max_queued
        self._scheduler = scheduler
        self._process = Process()

    def submit(self, id: str, kind: str, options: str, files: Mapping[str, bytes]) -> bool:
        """Queue a run, and say whether it is new."""
        if kind not in MODULES:
            raise InputError(f"kind cannot be {kind[:40]!r}. Use one of: {', '.join(MODULES)}.")
        sums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        digest = hashlib.sha256(json.dumps([kind, options, sums], sort_keys=True).encode())
        scheduler, root = self._scheduler, self._scheduler.root
        with suppress(UnknownRun):
            if scheduler.ticket(id).digest == digest.hexdigest():
                return False
        if root.holds(id):
            raise Conflict(f"{id} is a run of other files or settings. Choose another id.")
        if scheduler.counts()[0] >= self.max_queued:
            raise QueueFull(
                f"The service's queue is full, at {self.max_queued:,}. Try again when some runs "
                "have started."
            )
        with root.draft() as draft:
            needs = self._prepare(Prepare(kind, str(draft), scheduler.address, options, files))
            now = datetime.now(UTC)
            ticket = Ticket(
                format=1, kind=kind, digest=digest.hexdigest(), needs=needs, submitted=now
            )
            root.admit(id, ticket, draft)
        scheduler.add(id, ticket)
        return True

    def close(self) -> None:
        self._process.kill()

    def _prepare(self, order: Prepare) -> Needs:
        if not self._process.is_alive():
            self._process.close()
            self._process = Process()
        self._process.send(order)
        answer = self._process.answer(CHECK_SECONDS)
        if isinstance(answer, Failure):
            if answer.final:
                raise InputError(answer.cause)
            raise OSError(f"The upload could not be checked and stored. {answer.cause}")
        assert isinstance(answer, Needs)
        return answer
