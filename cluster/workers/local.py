"""The executor that runs tasks in this process."""

import ctypes
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from queue import SimpleQueue

from skerry.cluster.workers.executor import Done, Event, Joined, Workload
from skerry.cluster.workers.platforms import this_platform

WORKER = 0
CANCEL_SECONDS = 2.0  # how long to wait for compiled code to return to Python


class _Cancelled(BaseException):
    pass


class LocalExecutor:
    """One worker, on a thread of its own, so that a long task never delays a stop."""

    def __init__(self, workload: Workload, events: SimpleQueue[Event]) -> None:
        self._host = workload.host()
        self._events = events
        self._closed = False
        self._batches: SimpleQueue[tuple[int, Sequence[object]] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="skerry-worker", daemon=True)
        self._thread.start()
        events.put(Joined(WORKER, this_platform(), remote=False))

    def submit(self, worker: int, ticket: int, tasks: Sequence[object]) -> None:
        self._batches.put((ticket, tasks))

    def dismiss(self, worker: int) -> None:
        self._batches.put(None)

    def close(self) -> None:
        """Abandon the running task, as Ctrl-C would. It is pure, so nothing is left half done.

        A flag would not do: a user's function checks none, and would run on beside its caller.
        """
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
        """Say whether a task is running, and not importing a module that would stay broken."""
        frame = sys._current_frames().get(self._thread.ident or 0)
        stack = [caller.f_code for caller, _ in traceback.walk_stack(frame)] if frame else []
        is_running = self._host.run.__code__ in stack
        return is_running and all(code.co_name != "<module>" for code in stack)

    def _work(self) -> None:
        with suppress(_Cancelled):
            while (batch := self._batches.get()) and not self._closed:
                ticket, tasks = batch
                self._events.put(Done(WORKER, ticket, self._host.run(tasks)))
