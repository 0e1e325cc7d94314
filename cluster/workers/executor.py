"""What passes between a pool's client and its workers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from skerry.models.core.errors import InputError


class Host(Protocol):
    """What runs tasks on one worker, and keeps whatever they leave there."""

    def run(self, tasks: Sequence[Any], team: Any = None) -> Sequence[object]: ...


class Workload(Protocol):
    """What all the tasks of a search, a screen or an analysis share. Each worker gets it once."""

    @property
    def objective(self) -> object:
        """What the parts of a step are called with."""
        ...

    def host(self) -> Host: ...


@dataclass(frozen=True)
class Joined:
    """A worker is ready. No two workers of a pool ever share a number."""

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
    results: Any  # a sequence; its pickle, until the executor has passed it on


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

    def submit(self, worker: int, ticket: int, tasks: Sequence[object]) -> None: ...

    def poll(self, timeout: float) -> list[Event]:
        """Return what has happened, waiting up to `timeout` seconds if nothing has."""
        ...

    def dismiss(self, worker: int) -> None:
        """End a worker. Unless it was leaving, another takes its place."""
        ...
