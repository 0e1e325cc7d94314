"""Keeps the driver's calls to Ray at a fixed rate, however many workers there are.

Beyond that rate, tasks go in bundles to a few *forwarders*: actors that call the workers in the
driver's place, and hand back whatever has finished with the reply to the next bundle.
"""

import math
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import ray

from skerry.cluster.ray.wire import Forwarding, Submit

SILENT_SECONDS = 30.0  # an exchange waits for no worker, so one this late is lost
RESTART_SECONDS = 5.0

Reply = tuple[int, int, Any]  # worker, ticket, and what the call returned or else its error's text


def summary(error: BaseException) -> str:
    """Shorten Ray's many-line messages to the line that holds the cause."""
    lines = str(getattr(error, "cause", None) or error).strip().splitlines() or [repr(error)]
    return lines[-1].strip()[:300].rstrip(".") + "."


class Forwarder:
    def __init__(self) -> None:
        self._workers: dict[int, Any] = {}
        self._replies: deque[Reply] = deque()

    def exchange(self, workers: dict[int, Any], bundle: list[Submit]) -> list[Reply]:
        """`workers` has the handles that are new to this forwarder."""
        self._workers |= workers
        for each in bundle:
            reply = self._workers[each.worker].run.remote(each.tasks)
            reply.future().add_done_callback(partial(self._keep, each.worker, each.ticket))
        return [self._replies.popleft() for _ in range(len(self._replies))]

    def _keep(self, worker: int, ticket: int, future: Future[Any]) -> None:
        error = future.exception()
        self._replies.append((worker, ticket, summary(error) if error else future.result()))


@dataclass(eq=False)
class _Route:
    """The driver's end of a forwarder."""

    called: float = -math.inf  # when its last exchange began; for a replacement, when it may start
    handle: Any = None
    is_ready: bool = False
    call: Future[list[Reply]] | None = None
    known: set[int] = field(default_factory=set)  # workers whose handles it has or is to get
    workers: dict[int, Any] = field(default_factory=dict)  # these two go with the next exchange
    bundle: list[Submit] = field(default_factory=list)
    unanswered: dict[tuple[int, int], Submit] = field(default_factory=dict)


class Forwarders:
    """For one thread. They run on the driver's node, so no other node's loss can take them.

    Tasks are pure, so those that a lost forwarder held are given to `resend`.
    """

    def __init__(
        self,
        plan: Forwarding,
        deliver: Callable[[int, int, Any], None],
        resend: Callable[[Submit], None],
        wake: Callable[[], None],
    ) -> None:
        self._plan, self._deliver, self._resend, self._wake = plan, deliver, resend, wake
        self._routes: list[_Route] = []
        self._direct_from = -math.inf  # when a direct call is next within the rate

    def prepare_for(self, workers: int) -> None:
        if workers > self._plan.above_workers and not self._routes:
            self._routes = [_Route() for _ in range(self._plan.forwarders)]

    def take(self, submit: Submit, handle: Any) -> bool:
        """Take charge of a task, unless the driver had better call its worker itself."""
        route = self._routes[submit.worker % len(self._routes)] if self._routes else None
        now = time.monotonic()
        if not (route and route.is_ready) or now >= self._direct_from:
            earliest = min(max(self._direct_from, now - 1), now)  # allows a second's worth at once
            self._direct_from = earliest + 1 / self._plan.direct_calls
            return False
        if submit.worker not in route.known:
            route.known.add(submit.worker)
            route.workers[submit.worker] = handle
        route.bundle.append(submit)
        route.unanswered[submit.worker, submit.ticket] = submit
        return True

    def attend(self) -> float:
        """Do what is due, and return the seconds until there may be more."""
        now, pause = time.monotonic(), math.inf
        for place, route in enumerate(self._routes):
            is_silent = route.is_ready and now > route.called + SILENT_SECONDS
            if route.call and (route.call.done() or is_silent):
                if not route.call.done() or route.call.exception():
                    self._replace(place, now)
                    continue
                self._receive(route, route.call.result())
            if not route.call and (route.unanswered or not route.is_ready):
                if (left := route.called + self._plan.period - now) > 0:
                    pause = min(pause, left)
                else:
                    self._exchange(route, now)
        return pause

    def close(self) -> None:
        for route in self._routes:
            if route.handle:
                ray.kill(route.handle)

    def _exchange(self, route: _Route, now: float) -> None:
        if not route.handle:
            here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
            options = {"num_cpus": 0, "label_selector": here, "enable_task_events": False}
            route.handle = ray.remote(Forwarder).options(**options).remote()
        route.call = call = route.handle.exchange.remote(route.workers, route.bundle).future()
        route.workers, route.bundle, route.called = {}, [], now
        call.add_done_callback(lambda _: self._wake())

    def _receive(self, route: _Route, replies: list[Reply]) -> None:
        route.call, route.is_ready = None, True
        for worker, ticket, reply in replies:
            del route.unanswered[worker, ticket]
            self._deliver(worker, ticket, reply)

    def _replace(self, place: int, now: float) -> None:
        lost, self._routes[place] = self._routes[place], _Route(now + RESTART_SECONDS)
        ray.kill(lost.handle)
        for submit in lost.unanswered.values():
            self._resend(submit)
