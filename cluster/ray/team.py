"""The Ray actors that share the steps of one island."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import ray
from ray.exceptions import RayError, RayTaskError

T = TypeVar("T")

HELPER_SECONDS, HELPER_FACTOR = 20.0, 10.0  # a helper's deadline: this, plus times the leader's


class RayTeam:
    """Deals tasks out in turn to this actor and its helpers, with one call to each."""

    def __init__(self, objective: Any, helpers: dict[int, Any]) -> None:
        self.failed: set[int] = set()  # helpers that died or fell silent
        self._objective = objective
        self._helpers = helpers

    def map(self, tasks: Sequence[Callable[[Any], T]]) -> Iterator[T]:
        size = 1 + len(self._helpers)
        if size == 1:
            return (task(self._objective) for task in tasks)
        replies = {
            seat: (number, helper.assist.remote(list(tasks[seat::size])))
            for seat, (number, helper) in enumerate(self._helpers.items(), start=1)
            if seat < len(tasks) and number not in self.failed
        }
        began = time.monotonic()
        shares = {0: [task(self._objective) for task in tasks[::size]]}
        deadline = time.monotonic() + HELPER_SECONDS + HELPER_FACTOR * (time.monotonic() - began)
        for seat, (number, reply) in replies.items():
            try:
                shares[seat] = ray.get(reply, timeout=max(0.1, deadline - time.monotonic()))
            except RayTaskError:
                pass  # if the task is at fault, it raises again here
            except RayError:
                self.failed.add(number)
        return (
            shares[i % size][i // size] if i % size in shares else task(self._objective)
            for i, task in enumerate(tasks)
        )
