"""How the workers of one island share a step, without changing its bits.

A step's tasks are added up pairwise, in an order that depends only on their number. The range of
tasks is halved again and again, and each half is summed before it is added to the other. A worker
can therefore sum any such range, and send one result for it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

T = TypeVar("T")
Task: TypeAlias = Callable[[Any], T]
"""A pure function of the objective that can be pickled. Where it runs cannot change its result."""

TASK_WORK = 1.5e-3
"""The least work that is worth a call to a worker that is there."""

WORKER_WORK = 0.012
"""The least work in each step that is worth holding another worker for."""

ENTRY_WORK = 2.5e-8
"""The least work for each entry of a task's result, so that sending it costs little beside it."""


class Team(Protocol):
    """The workers that serve one island."""

    @property
    def objective(self) -> Any:
        """This worker's copy."""

    @property
    def size(self) -> int:
        """How many workers there are now. No result may depend on it."""

    def sum(self, tasks: Sequence[Task[T]]) -> T:
        """Add up the tasks' results with `+`. The sum may be read-only.

        Of equally many tasks, each goes to the same worker every time, which keeps caches warm.
        """


@dataclass(frozen=True)
class Alone:
    """The team of an island that has no helpers."""

    objective: Any
    size = 1

    def sum(self, tasks: Sequence[Task[T]]) -> T:
        return pairwise_sum(range(len(tasks)), lambda place: tasks[place](self.objective), {})


@dataclass(frozen=True, eq=False)
class Call:
    """A task that calls a method, which is named by its dotted path from the objective."""

    method: str
    arguments: tuple[Any, ...]

    def __call__(self, objective: Any) -> Any:
        with np.errstate(all="ignore"):
            return attrgetter(self.method)(objective)(*self.arguments)


class Sharing:
    """A part of an objective that divides its own work, once it has been given a team."""

    _team: Team | None = None

    def share_with(self, team: Team, path: str) -> None:
        """`path` leads to it from the objective."""
        self._team, self._path = team, path

    def _call(self, method: str, *arguments: Any) -> Call:
        return Call(f"{self._path}.{method}", arguments)


@dataclass(frozen=True, eq=False)
class _Listed:
    task: Task[Any]

    def __call__(self, objective: Any) -> list[Any]:
        return [self.task(objective)]


def results(team: Team, tasks: Sequence[Task[T]]) -> list[T]:
    """Return every task's result, in order."""
    return team.sum([_Listed(task) for task in tasks])


def pairwise_sum(places: range, term: Callable[[int], T], known: dict[range, T]) -> T:
    """Add up the terms at these places, using up any sums that are `known`."""
    if places in known:
        return known.pop(places)
    if len(places) == 1:
        return term(places[0])
    left, right = (pairwise_sum(half, term, known) for half in _halves(places))
    return left + right  # type: ignore[operator,no-any-return]


def summable(whole: range, share: range) -> Iterator[range]:
    """Cover a share with the fewest of the ranges that the pairwise sum of the `whole` forms."""
    if share.start <= whole.start and whole.stop <= share.stop:
        yield whole
    elif share and share.start < whole.stop and whole.start < share.stop:
        for half in _halves(whole):
            yield from summable(half, share)


def branches(size: int) -> Iterator[range]:
    """Yield the seats of each branch of a team, the largest first. Seat 0 is the team's own head.

    The first worker of a branch heads it in the same way, so none calls more than log2(size).
    """
    seats = range(size)
    while len(seats) > 1:
        seats, branch = _halves(seats)
        yield branch


def deal(places: range, sizes: Sequence[int]) -> list[range]:
    """Divide places among branches of these sizes, from the end. The last share is their head's."""
    shares, workers = [], 1 + sum(sizes)
    for size in sizes:
        kept = len(places) - (2 * len(places) * size + workers - 1) // (2 * workers)
        shares.append(places[kept:])
        places, workers = places[:kept], workers - size
    return [*shares, places]


def _halves(places: range) -> tuple[range, range]:
    middle = (len(places) + 1) // 2
    return places[:middle], places[middle:]
