"""What passes between the coordinator and whatever runs its epochs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, TypeAlias

from skerry.models.core.errors import InputError

if TYPE_CHECKING:  # Ray's driver process needs the events, and starts sooner without the rest
    from skerry.islands.core.population import Population
    from skerry.islands.core.report import EpochReport
    from skerry.islands.state import IslandState


@dataclass(frozen=True, eq=False)
class Task:
    """One epoch of one island."""

    island: int
    epoch: int
    state: IslandState | None  # None at epoch 0, and when the worker kept the last state
    immigrants: Population | None
    snapshot: bool  # whether to send the new state back, or keep it


@dataclass(frozen=True, eq=False)
class Finished:
    report: EpochReport
    seconds: float
    state: IslandState | None
    size: int  # of the state, in bytes


@dataclass(frozen=True)
class Raised:
    summary: str
    traceback: str


Result: TypeAlias = Finished | Raised | None  # None: the task was not run


@dataclass(frozen=True)
class Joined:
    """A worker is ready. No two workers of a search ever share a number."""

    worker: int
    platform: str  # workers with the same platform give the same bits
    remote: bool = True


@dataclass(frozen=True)
class Helping:
    """How many actors now serve in islands' teams. They take no tasks from the coordinator."""

    actors: int
    platforms: frozenset[str]


@dataclass(frozen=True)
class Leaving:
    """A worker should get no more tasks, and be dismissed when it has finished its own."""

    worker: int


@dataclass(frozen=True)
class Lost:
    worker: int
    cause: str


@dataclass(frozen=True, eq=False)
class Done:
    """The results of one `submit`, in the order of its tasks."""

    worker: int
    ticket: int
    results: Sequence[Result]


@dataclass(frozen=True)
class Notice:
    text: str


@dataclass(frozen=True)
class Broken:
    """The executor can run nothing more."""

    cause: str
    refused: bool = False  # it never started, for a reason that the user can mend


class Refused(InputError):
    """Ray could not be used as asked, which may change without a change to the run."""


Event: TypeAlias = Joined | Helping | Leaving | Lost | Done | Notice | Broken


class Executor(Protocol):
    """Runs tasks on workers. Results may come late, twice, out of order or never."""

    def now(self) -> float:
        """Return the time in seconds, from any origin."""
        ...

    def submit(self, worker: int, ticket: int, tasks: Sequence[Task]) -> None: ...

    def poll(self, timeout: float) -> list[Event]:
        """Return what has happened, waiting up to `timeout` seconds if nothing has."""
        ...

    def dismiss(self, worker: int) -> None:
        """End a worker. Unless it was leaving, another takes its place."""
        ...
