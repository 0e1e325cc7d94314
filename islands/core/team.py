"""How an island hands parts of one step to other workers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from skerry.models.core.objective import Objective

T = TypeVar("T")


class Team(Protocol):
    """The workers that serve one island."""

    def map(self, tasks: Sequence[Callable[[Any], T]]) -> Iterator[T]:
        """Yield `task(objective)` for each task, in order. The results may be read-only.

        A task is a pure function that can be pickled, so where it runs does not matter to its
        result. The same position goes to the same worker each time, which keeps caches warm.
        """
        ...


@dataclass(frozen=True)
class Alone:
    """The team of an island that has no helpers."""

    objective: Objective

    def map(self, tasks: Sequence[Callable[[Any], T]]) -> Iterator[T]:
        return (task(self.objective) for task in tasks)
