"""The Ray actor, which runs islands' epochs or helps another actor with its own."""

import os
import pickle
import socket
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any, TypeVar

import ray
from ray.exceptions import RayError, RayTaskError

from skerry.cluster.version import VERSION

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


class Actor:
    """It imports the rest of skerry only once the versions are known to match."""

    def start(self, version: str, folder: str, path: list[str], job: bytes) -> tuple[str, str]:
        """Load the job, and return this worker's platform and node."""
        if version != VERSION:
            raise RuntimeError(f"{socket.gethostname()} has skerry {VERSION}")
        from skerry.cluster.workers.blas import one_thread
        from skerry.cluster.workers.platforms import this_platform

        self._for_life = ExitStack()
        self._for_life.enter_context(one_thread())
        sys.path += [entry for entry in path if entry not in sys.path]
        with suppress(OSError):  # this node need not share the caller's files
            os.chdir(folder)
        loaded = pickle.loads(job)
        self._objective = loaded.objective
        self._host = loaded.host()
        self.lead({})
        return this_platform(), ray.get_runtime_context().get_node_id()

    def lead(self, helpers: dict[int, Any]) -> None:
        self._team = RayTeam(self._objective, helpers)

    def run(self, tasks: bytes) -> tuple[bytes, list[int]]:
        results = self._host.run(pickle.loads(tasks), self._team)
        return pickle.dumps(results), list(self._team.failed)

    def assist(self, tasks: list[Callable[[Any], T]]) -> list[T]:
        return [task(self._objective) for task in tasks]
