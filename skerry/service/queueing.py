"""Which runs go next, and why the others wait. It knows no processes and no clock.

There is a *slot* for each CPU, and a run keeps its slot until it ends. While long runs hold them,
one more run at a time, the *guest*, shares their CPUs. Nobody knows beforehand which runs are
short, so the guest is the run that has had the least time so far.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from skerry.console.wording import count
from skerry.service.protocol import User
from skerry.service.shares import Needs

LONG_SECONDS = 10.0
"""A run has then proved long. It is also a guest's least time, which pays for saving one."""


@dataclass(eq=False)
class Entry:
    """A run that has not ended."""

    id: str
    user: User
    needs: Needs
    served: float = 0.0  # seconds, in the stints that have ended
    began: float | None = None  # its present stint
    is_guest: bool = False
    retry_at: float = 0.0
    cause: str | None = None  # of its last setback
    setbacks: int = 0  # in a row
    saved: int = 0  # work, at the last setback

    @property
    def has_slot(self) -> bool:
        return self.began is not None and not self.is_guest

    def age(self, now: float) -> float:
        """Return all the seconds for which it has run."""
        return self.served + (0.0 if self.began is None else now - self.began)


@dataclass(frozen=True)
class Queue:
    """The runs at one moment."""

    entries: Sequence[Entry]  # in the order of submission
    last_slots: Mapping[User, float]  # when each user last got one
    now: float
    cpus: int
    max_running: int
    is_strict: bool  # whether a guest counts toward `max_running`
    memory: int
    on_cluster: bool

    @cached_property
    def order(self) -> list[Entry]:
        """The runs without a slot, as they get one.

        Users take turns: first the one with fewest, and among equals whoever got one longest ago.
        """
        held, last = Counter(entry.user for entry in self._holders), dict(self.last_slots)
        ranks = {}
        for entry in self.entries:
            if not entry.has_slot:
                ranks[entry] = held[entry.user], last.get(entry.user, -math.inf)
                held[entry.user] += 1
                last[entry.user] = math.inf
        return sorted(ranks, key=ranks.__getitem__)

    @cached_property
    def places(self) -> dict[Entry, int]:
        return {e: place for place, e in enumerate((e for e in self.order if not e.is_guest), 1)}

    @cached_property
    def guest(self) -> Entry | None:
        return next((entry for entry in self.entries if entry.is_guest), None)

    def next_holders(self) -> list[Entry]:
        """Choose runs for the free slots. One that lacks memory is not overtaken."""
        chosen, running = list[Entry](), self._running
        for entry in self.order if self._free_slots > 0 else ():
            if self.now >= entry.retry_at:
                running = running if entry.is_guest else [*running, entry]
                if len(chosen) == self._free_slots or not self._has_room(running):
                    break
                chosen.append(entry)
        return chosen

    def next_guest(self) -> Entry | None:
        """Choose the guest, who may be the present one.

        That makes way for a run with under half its time, so turns double, and an epoch of any
        length is finished in the end. A user's runs of one size are taken for a study, and go back
        for each of them that has proved long. Otherwise a short run would wait for every one.
        """
        now, guest = self.now, self.guest
        if guest and guest.age(now) - guest.served < LONG_SECONDS:
            return guest
        if not (guest or any(entry.age(now) >= LONG_SECONDS for entry in self._holders)):
            return None
        long = Counter((e.user, e.needs) for e in self.entries if e.age(now) >= LONG_SECONDS)

        def rank(entry: Entry) -> float:
            own = entry.age(now) * (1 if entry is guest else 2)
            return own + LONG_SECONDS * long[entry.user, entry.needs]

        return next(filter(self._can_be_guest, sorted(self.order, key=rank)), guest)

    def reason(self, entry: Entry) -> str:
        """Say what a run that is not running waits for."""
        if self.now < entry.retry_at:
            return f"It is about to be tried again. {entry.cause}"
        if self.is_strict and len(self._running) >= self.max_running:
            return f"The service allows {count(self.max_running, 'run')} at a time."
        if self._free_slots <= 0:
            return "Other runs hold the CPUs. It waits for one to end, or for a turn beside them."
        if not self._has_room([*self._running, entry]):
            return "It waits for memory, which other runs hold."
        return "Other runs start first." if self.places[entry] > 1 else entry.cause or "It is next."

    @cached_property
    def _holders(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.has_slot]

    @property
    def _running(self) -> list[Entry]:
        return [*self._holders, self.guest] if self.guest else self._holders

    @property
    def _free_slots(self) -> int:
        return min(self.cpus, self.max_running) - len(self._holders)

    def _can_be_guest(self, entry: Entry) -> bool:
        """A run that starts on a cluster's Ray needs a CPU of its own there."""
        has_cpu = len(self._holders) < self.cpus or entry.needs.starts_here(self.on_cluster)
        return has_cpu and self.now >= entry.retry_at and self._has_room([*self._holders, entry])

    def _has_room(self, together: Sequence[Entry]) -> bool:
        """The memory of a run by itself was checked when it was submitted."""
        if len(together) > self.max_running + (not self.is_strict):
            return False
        needed = sum(entry.needs.memory(1, self.on_cluster) for entry in together)
        return len(together) == 1 or needed <= self.memory
