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

ALONE_SECONDS = 15.0
"""For which a leader works alone, once its calls have cost more time than they saved."""

_SHARED_TIME = 0.8  # of its tasks' own, within which a sum pays: tasks run slower side by side
_MOST_LOSS, _MOST_CREDIT = 0.25, 1.0  # seconds
_CALL_LOSS = 0.02  # seconds. More than that is a fault or a compilation, and not a call's cost.
_LONG_SUM = 0.25  # seconds, beside which any call is cheap


class Branch(NamedTuple):
    number: int  # of its first actor
    handle: Any
    size: int


class Reply(NamedTuple):
    sums: Sums
    failed: list[int]
    own: float = 0.0  # the seconds of the tasks that this actor did
    others: float = 0.0  # and of those below it


class Payoff:
    """Says whether sharing saves time. With short tasks on a busy machine, it does not."""

    def __init__(self) -> None:
        self._loss = 0.0
        self._alone_until = 0.0

    def pays(self, now: float) -> bool:
        return now >= self._alone_until

    def record(self, began: float, ended: float, own: float, others: float) -> None:
        """Take account of one sum, with the seconds of the leader's tasks and of the others'."""
        if others:
            loss = min(ended - began - _SHARED_TIME * (own + others), _CALL_LOSS)
            self._loss = max(self._loss + loss, -_MOST_CREDIT)
            if self._loss > _MOST_LOSS:
                self._loss, self._alone_until = 0.0, ended + ALONE_SECONDS
        elif own > _LONG_SUM:
            self._alone_until = 0.0


class RayTeam:
    """One actor, and the branches below it."""

    patience = 1  # doubles with each missed deadline, in case a helper's first compilation is slow

    def __init__(self, objective: Any, branches: Sequence[Branch]) -> None:
        self.failed: set[int] = set()  # helpers that died or fell silent, at any level
        self.objective, self._branches = objective, branches
        self._payoff = Payoff()

    @property
    def size(self) -> int:
        return 1 + sum(branch.size for branch in self._working())

    def sum(self, tasks: Sequence[Task[T]]) -> T:
        whole, began = range(len(tasks)), time.monotonic()
        reply = self.assist((dict(enumerate(tasks)), whole, whole))
        self._payoff.record(began, time.monotonic(), reply.own, reply.others)
        total: T = reply.sums[whole]
        return total

    def assist(self, request: Request) -> Reply:
        """Do the share that the actor above has sent."""
        tasks, share, whole = request

        def summed(places: range, known: Sums) -> Sums:
            return {
                each: pairwise_sum(each, lambda place: tasks[place](self.objective), known)
                for each in summable(whole, places)
            }

        branches, calls = self._working(), []
        *shares, own = deal(share, [branch.size for branch in branches])
        for branch, places in zip(branches, shares, strict=True):
            if places:
                part = {place: tasks[place] for place in places}, places, whole
                calls.append((branch, places, branch.handle.assist.remote(part)))
        began = time.monotonic()
        known = summed(own, {})
        own_seconds, others = time.monotonic() - began, 0.0
        allowed = began + (1 + HELPER_FACTOR) * own_seconds
        for branch, places, call in reversed(calls):
            deadline = allowed + RayTeam.patience * HELPER_SECONDS * branch.size.bit_length()
            try:
                reply = ray.get(call, timeout=max(0.1, deadline - time.monotonic()))
            except RayTaskError:
                reply = Reply(summed(places, {}), [])  # a task that is at fault raises again
            except RayError as error:
                RayTeam.patience *= 1 + isinstance(error, GetTimeoutError)
                self.failed.add(branch.number)
                reply = self.assist((tasks, places, whole))
            self.failed.update(reply.failed)
            others += reply.own + reply.others
            known = summed(range(share.start, places.stop), known | reply.sums)
        return Reply(known, list(self.failed), own_seconds, others)

    def _working(self) -> list[Branch]:
        if not self._payoff.pays(time.monotonic()):
            return []
        return [branch for branch in self._branches if branch.number not in self.failed]
