"""The executor that runs epochs in this process."""

import ctypes
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

from skerry.cluster.workers.executor import Done, Event, Joined, Task
from skerry.cluster.workers.host import Host, Job
from skerry.cluster.workers.platforms import this_platform

WORKER = 0
CANCEL_SECONDS = 2.0  # how long to wait for compiled code to return to Python


class _Cancelled(BaseException):
    pass


class LocalExecutor:
    """One worker, on a thread of its own, so that a long epoch never delays a stop."""

    def __init__(self, job: Job, events: SimpleQueue[Event]) -> None:
        self._host = Host(job)
        self._events = events
        self._closed = False
        self._batches: SimpleQueue[tuple[int, Sequence[Task]] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="skerry-epochs", daemon=True)
        self._thread.start()
        events.put(Joined(WORKER, this_platform(), remote=False))

    def now(self) -> float:
        return time.monotonic()

    def submit(self, worker: int, ticket: int, tasks: Sequence[Task]) -> None:
        self._batches.put((ticket, tasks))

    def poll(self, timeout: float) -> list[Event]:
        return drain(self._events, timeout)

    def dismiss(self, worker: int) -> None:
        self._batches.put(None)

    def close(self) -> None:
        """Abandon the running epoch, as Ctrl-C would. It is pure, so nothing is left half done."""
        self._closed = True
        self._batches.put(None)
        deadline = time.monotonic() + CANCEL_SECONDS
        while self._thread.is_alive() and time.monotonic() < deadline:
            if self._can_cancel():
                thread = ctypes.c_ulong(self._thread.ident or 0)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(_Cancelled))
                self._thread.join(CANCEL_SECONDS)
                return
            self._thread.join(0.01)

    def _can_cancel(self) -> bool:
        """Say whether an epoch is running, and not importing a module that would stay broken."""
        frame = sys._current_frames().get(self._thread.ident or 0)
        stack = [caller.f_code for caller, _ in traceback.walk_stack(frame)] if frame else []
        return Host.run.__code__ in stack and all(code.co_name != "<module>" for code in stack)

    def _work(self) -> None:
        with suppress(_Cancelled):
            while (batch := self._batches.get()) and not self._closed:
                ticket, tasks = batch
                self._events.put(Done(WORKER, ticket, self._host.run(tasks)))


def drain(events: SimpleQueue[Event], timeout: float) -> list[Event]:
    """Wait for one event, and take those that are queued behind it."""
    try:
        first = events.get(timeout=timeout)
    except Empty:
        return []
    return [first, *(events.get() for _ in range(events.qsize()))]
