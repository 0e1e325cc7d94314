"""The Ray actors that share the steps of one island.

They form a tree. Each passes most of its tasks on to the branches below it, and adds their sums to
its own. So neither the calls nor the sums of a large team fall on one actor, or on Ray's driver.
"""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from skerry.models.core.team import Task, deal, pairwise_sum, summable

T = TypeVar("T")
Request: TypeAlias = tuple[dict[int, Task[Any]], range, range]  # tasks, their places, all places
Sums: TypeAlias = dict[range, Any]

# A branch's deadline is this for each of its levels, plus this many times its head's own time.
HELPER_SECONDS, HELPER_FACTOR = 20.0, 10.0


class Branch(NamedTuple):
    number: int  # of its first actor
    handle: Any
    size: int


class RayTeam:
    """One actor, and the branches below it."""

    patience = 1  # doubles with each missed deadline, in case a helper's first compilation is slow

    def __init__(self, objective: Any, branches: Sequence[Branch]) -> None:
        self.failed: set[int] = set()  # helpers that died or fell silent, at any level
        self.objective, self._branches = objective, branches

    @property
    def size(self) -> int:
        return 1 + sum(branch.size for branch in self._working())

    def sum(self, tasks: Sequence[Task[T]]) -> T:
        whole = range(len(tasks))
        total: T = self._sums(dict(enumerate(tasks)), whole, whole)[whole]
        return total

    def assist(self, request: Request) -> tuple[Sums, list[int]]:
        """Do the share that the actor above has sent."""
        return self._sums(*request), list(self.failed)

    def _sums(self, tasks: dict[int, Task[Any]], share: range, whole: range) -> Sums:
        def summed(places: range, known: Sums) -> Sums:
            return {
                each: pairwise_sum(each, lambda place: tasks[place](self.objective), known)
                for each in summable(whole, places)
            }

        branches, calls = self._working(), []
        *shares, own = deal(share, [branch.size for branch in branches])
        for branch, places in zip(branches, shares, strict=True):
            if places:
                request = {place: tasks[place] for place in places}, places, whole
                calls.append((branch, places, branch.handle.assist.remote(request)))
        began = time.monotonic()
        known = summed(own, {})
        allowed = began + (1 + HELPER_FACTOR) * (time.monotonic() - began)
        for branch, places, reply in reversed(calls):
            deadline = allowed + RayTeam.patience * HELPER_SECONDS * branch.size.bit_length()
            try:
                sums, failed = ray.get(reply, timeout=max(0.1, deadline - time.monotonic()))
            except RayTaskError:
                sums, failed = summed(places, {}), []  # if a task is at fault, it raises again here
            except RayError as error:
                RayTeam.patience *= 1 + isinstance(error, GetTimeoutError)
                self.failed.add(branch.number)
                sums, failed = self._sums(tasks, places, whole), []
            self.failed.update(failed)
            known = summed(range(share.start, places.stop), known | sums)
        return known

    def _working(self) -> list[Branch]:
        return [branch for branch in self._branches if branch.number not in self.failed]
