"""The queue: start runs as `queueing` says, share CPUs, and try again after a fault."""

import logging
import math
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from skerry.cluster.storage.lease import LockLost
from skerry.cluster.storage.store import RunStore
from skerry.console.wording import printable
from skerry.memory import machine_bytes
from skerry.models.core.errors import InputError
from skerry.service.child import Execute, Failure
from skerry.service.disk import Disk
from skerry.service.kinds import kind_named
from skerry.service.process import Process
from skerry.service.protocol import RunStatus, User, check_id
from skerry.service.queueing import Entry, Queue
from skerry.service.root import Root
from skerry.service.shares import Needs, divide
from skerry.service.tickets import Ticket

TICK_SECONDS = 0.25
ATTEMPTS = 3  # in a row that save nothing new
RETRY_SECONDS, CLUSTER_RETRY_SECONDS = 0.5, 10.0  # the second, so that a lost head is noticed first
YOUNG_SECONDS = 3.0  # a run that may be short takes only one CPU from the others
REGROW_SECONDS = 10.0  # after a share shrank, so that a trickle of short runs restarts few actors
STOP_SECONDS = 60.0  # for a run to save itself
REUSE_SECONDS = 60.0  # after a longer run, a new process is worth the memory that it frees
IDLE_SECONDS = 300.0
_DAMAGE = (InputError, OSError, ValueError, KeyError, TypeError)  # of a file that a run writes anew

log = logging.getLogger(__name__)


class UnknownRun(LookupError):
    """No run has this id."""


class Conflict(Exception):
    """The request does not suit what the run is, or the state that it is in."""


@dataclass
class _Stint:
    """One attempt at a run."""

    process: Process
    share: int = 1
    shrunk: float = -math.inf
    stop_by: float = math.inf
    is_yielding: bool = False  # a guest that makes way for another


class Scheduler:
    """Any thread may call it. `cpus` says how many there are to share at present.

    A guest may run beside `max_running` others, unless that limit `is_strict`.
    """

    def __init__(
        self,
        root: Root,
        address: str | None,
        cpus: Callable[[], int],
        max_running: int,
        is_strict: bool = True,
    ) -> None:
        self.root = root
        self.address = address
        self.cpus = cpus
        self.max_running = max_running
        self.retries = 0
        self._is_strict = is_strict
        self._memory = machine_bytes()
        self._changed = threading.Condition()
        self._tickets = root.tickets()
        self._unfinished = {
            id: Entry(id, ticket.user, ticket.needs)
            for id, ticket in self._tickets.items()
            if ticket.state == "queued"
        }
        self._unsaved: set[str] = set()  # the tickets that wait for room on the disk
        self._disk = Disk(root.scratch)
        self._stints: dict[str, _Stint] = {}
        self._last_slots: dict[User, float] = {}
        self._idle = [(time.monotonic(), Process())]
        self._stopping = False

    def run(self) -> None:
        """Work until told to `stop`, and every run has saved itself."""
        with self._changed:
            try:
                while self._stints or not self._stopping:
                    with suppress(OSError):
                        self.root.store.confirm()
                    now = time.monotonic()
                    if self._unsaved and self._disk.has_room():
                        for id in list(self._unsaved):
                            self._record(id, self._tickets[id])
                    if (cpus := self.cpus()) and not self._stopping:
                        self._start_runs(now)
                        self._share(now, cpus)
                    self._end_processes(now)
                    self._changed.wait(TICK_SECONDS)
            finally:
                self._stopping = True
                for stint in self._stints.values():
                    stint.process.kill()
                for _, process in self._idle:
                    process.close()

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()

    def counts(self) -> tuple[int, int]:
        """Return how many runs are queued, and how many are running."""
        with self._changed:
            return len(self._unfinished) - len(self._stints), len(self._stints)

    def waiting(self, user: User) -> int:
        """Count a user's queued runs."""
        with self._changed:
            return sum(e.user == user and e.began is None for e in self._unfinished.values())

    def ticket(self, id: str) -> Ticket:
        if (ticket := self._tickets.get(check_id(id))) is None:
            raise UnknownRun(f"There is no run {id}. `skerry status` lists the runs.")
        return ticket

    def status(self, id: str) -> RunStatus:
        with self._changed:
            facts = self._facts(id, self._queue())
        return self._status(id, *facts)

    def statuses(self, user: User = None) -> list[RunStatus]:
        """List a user's runs, or for the administrator everyone's."""
        with self._changed:
            queue = self._queue()
            ids = [id for id, ticket in self._tickets.items() if user in (None, ticket.user)]
            found = {id: self._facts(id, queue) for id in ids}
        return [self._status(id, *facts) for id, facts in found.items()]

    def add(self, id: str, ticket: Ticket) -> None:
        """Queue a run that the root holds."""
        with self._changed:
            self._tickets[id], self._unfinished[id] = ticket, Entry(id, ticket.user, ticket.needs)
            self._changed.notify()
        log.info("%s: queued", id)

    def cancel(self, id: str) -> None:
        with self._changed:
            if (ticket := self.ticket(id)).state != "queued":
                return
            ticket = ticket.model_copy(update={"state": "cancelled", "ended": datetime.now(UTC)})
            self._record(id, ticket)  # first, so that no restart can undo it
            if id not in self._stints:
                del self._unfinished[id]
                log.info("%s: cancelled", id)
            self._changed.notify()

    def resume(self, id: str) -> None:
        with self._changed:
            if (ticket := self.ticket(id)).state in ("queued", "finished"):
                return
            if id in self._stints:
                raise Conflict(f"{id} is still stopping. Wait for that, and then resume it.")
            cleared = {"state": "queued", "ended": None, "error": None, "progress": None}
            self._record(id, ticket := ticket.model_copy(update=cleared))
            self.add(id, ticket)

    def delete(self, id: str) -> None:
        with self._changed:
            if check_id(id) in self._unfinished:
                raise Conflict(f"{id} has not ended. Cancel it, or wait for it, first.")
            if id not in self._tickets:
                return
            place = self.root.withdraw(id)
            del self._tickets[id]
            self._unsaved.discard(id)
        shutil.rmtree(place, ignore_errors=True)
        log.info("%s: deleted", id)
        with self._changed:
            self._disk.try_again()

    def _queue(self) -> Queue:
        limits = self.cpus(), self.max_running, self._is_strict, self._memory
        entries = list(self._unfinished.values())
        return Queue(entries, self._last_slots, time.monotonic(), *limits, bool(self.address))

    def _facts(self, id: str, queue: Queue) -> tuple[Ticket, dict[str, Any]]:
        """Return a run's ticket, and what overrules that and its folder."""
        ticket, unended = self.ticket(id), {"ended": None, "stop_reason": None}
        if stint := self._stints.get(id):
            return ticket, {"state": "running", "cpus": stint.share, **unended}
        if not (entry := self._unfinished.get(id)):
            return ticket, {"workers": 0}
        outage = None
        if not queue.cpus:
            outage = "The Ray cluster cannot be reached, or has no CPUs."
        elif fault := self._disk.fault:
            outage = f"It waits for space on the service's disk ({fault})."
        why = {"queue_reason": outage or queue.reason(entry), "error": outage or entry.cause}
        return ticket, {"queue_position": queue.places[entry], "workers": 0, **why, **unended}

    def _status(self, id: str, ticket: Ticket, facts: dict[str, Any]) -> RunStatus:
        fields = dict(ticket) | (ticket.progress or self._progress(id, ticket)) | facts
        return RunStatus(id=id, **fields)

    def _start_runs(self, now: float) -> None:
        if all(entry.has_slot for entry in self._unfinished.values()) or not self._disk.has_room():
            return
        for entry in self._queue().next_holders():
            if not (entry.is_guest or self._start(entry, now)):
                return
            entry.is_guest, self._last_slots[entry.user] = False, now
        queue = self._queue()
        if (chosen := queue.next_guest()) and chosen is not queue.guest:
            if queue.guest:
                self._stints[queue.guest.id].is_yielding = True
            else:
                chosen.is_guest = self._start(chosen, now)

    def _start(self, entry: Entry, now: float) -> bool:
        try:
            process = self._idle.pop()[1] if self._idle else Process()
        except OSError as error:
            entry.cause = f"No process could be started: {error}."
            return False
        id, entry.began = entry.id, now
        self._stints[id] = stint = _Stint(process)
        process.send(stint.share)
        folder = str(self.root.run_folder(id))
        process.send(Execute(self._tickets[id].kind, folder, self.address, entry.needs, id))
        threading.Thread(target=self._attend, args=(id, stint), daemon=True).start()
        log.info("%s: running", id)
        return True

    def _share(self, now: float, cpus: int) -> None:
        def needs(id: str) -> Needs:
            is_young = self._unfinished[id].age(now) < YOUNG_SECONDS
            return self._tickets[id].needs.model_copy(update={"cpus": 1} if is_young else {})

        users = [self._tickets[id].user for id in self._stints]
        shares = divide([*map(needs, self._stints)], cpus, self._memory, bool(self.address), users)
        for stint, share in zip(self._stints.values(), shares, strict=True):
            if share < stint.share:
                stint.shrunk = now
            elif share == stint.share or now < stint.shrunk + REGROW_SECONDS:
                continue
            stint.share = share
            stint.process.send(share)

    def _end_processes(self, now: float) -> None:
        for id, stint in self._stints.items():
            if self._stopping or stint.is_yielding or self._tickets[id].state == "cancelled":
                stint.stop_by = min(stint.stop_by, now + STOP_SECONDS)
                (stint.process.interrupt if now < stint.stop_by else stint.process.kill)()
        while len(self._idle) > 1 and now > self._idle[0][0] + IDLE_SECONDS:
            self._idle.pop(0)[1].close()

    def _attend(self, id: str, stint: _Stint) -> None:
        """Wait for a stint to end, and settle what becomes of its run and its process."""
        answer = stint.process.answer()
        progress, saved = self._progress(id, self._tickets[id]), self._saved(id)
        with self._changed:
            del self._stints[id]
            now, entry = time.monotonic(), self._unfinished[id]
            is_fresh = entry.age(now) - entry.served < REUSE_SECONDS
            entry.served, entry.began, entry.is_guest = entry.age(now), None, False
            if answer is True and is_fresh and not self._stopping:
                self._idle.append((now, stint.process))
            else:
                stint.process.close()
            if answer is True:
                self._end(id, state="finished", progress=progress)
                self._disk.try_again()
            elif self._tickets[id].state == "cancelled":
                self._end(id, state="cancelled", progress=progress)
            elif isinstance(answer, Failure) and not (self._stopping or stint.is_yielding):
                log.warning("%s: %s", id, printable(answer.cause))
                if not self._disk.is_to_blame(answer.cause) and (
                    answer.final or not self._may_retry(entry, answer.cause, saved)
                ):
                    self._end(id, state="failed", progress=progress, error=answer.cause)
            self._changed.notify()

    def _may_retry(self, entry: Entry, cause: str, saved: int) -> bool:
        if saved > entry.saved:
            entry.setbacks, entry.saved = 0, saved
        entry.setbacks += bool(self.cpus())  # a cluster that is down is no fault of the run's
        entry.cause = cause
        pause = CLUSTER_RETRY_SECONDS if self.address else RETRY_SECONDS
        entry.retry_at = time.monotonic() + pause
        self.retries += entry.setbacks < ATTEMPTS
        return entry.setbacks < ATTEMPTS

    def _end(self, id: str, **ending: Any) -> None:
        del self._unfinished[id]
        ticket = self._tickets[id].model_copy(update=ending | {"ended": datetime.now(UTC)})
        with suppress(LockLost):  # the root's next service comes to the same end again
            self._record(id, ticket)
        log.info("%s: %s", id, ticket.state)

    def _record(self, id: str, ticket: Ticket) -> None:
        """Change a ticket now, and on the disk as soon as it has room."""
        self._tickets[id] = ticket
        try:
            self.root.save(id, ticket)
            self._unsaved.discard(id)
        except OSError:
            self._unsaved.add(id)

    def _progress(self, id: str, ticket: Ticket) -> dict[str, Any]:
        with suppress(*_DAMAGE):
            return kind_named(ticket.kind).progress(RunStore(self.root.run_folder(id)))
        return {}

    def _saved(self, id: str) -> int:
        with suppress(*_DAMAGE):
            return kind_named(self._tickets[id].kind).saved(RunStore(self.root.run_folder(id)))
        return 0
