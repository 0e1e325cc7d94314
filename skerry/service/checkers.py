"""The processes that check uploads, which the service can afford to lose."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from skerry.models.core.errors import InputError
from skerry.service.child import Failure, Prepare
from skerry.service.process import Process
from skerry.service.shares import Needs

CHECK_SECONDS = 240.0
SLOW_SECONDS = 1.0  # about what another process takes to start
MOST_CHECKS = 8  # at a time


class Checkers:
    """Quick checks take turns in one process. Another starts when all that run have proved slow.

    Any thread may call it, and up to `MOST_CHECKS` at a time.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._idle = [Process()]
        self._busy: dict[Process, float] = {}  # and since when

    def prepare(self, order: Prepare) -> Needs:
        with self._borrowed() as process:
            process.send(order)
            answer = process.answer(CHECK_SECONDS)
        if isinstance(answer, Failure):
            if answer.final:
                raise InputError(answer.cause)
            raise OSError(f"The upload could not be checked and stored. {answer.cause}")
        assert isinstance(answer, Needs)
        return answer

    def close(self) -> None:
        with self._changed:
            for process in (*self._idle, *self._busy):
                process.kill()

    @contextmanager
    def _borrowed(self) -> Iterator[Process]:
        with self._changed:
            while self._busy and not self._idle:
                if (left := max(self._busy.values()) + SLOW_SECONDS - time.monotonic()) <= 0:
                    break
                self._changed.wait(left)
            if self._idle and not self._idle[-1].is_alive():
                self._idle.pop().close()
            process = self._idle.pop() if self._idle else Process()
            self._busy[process] = time.monotonic()
        try:
            yield process
        finally:
            with self._changed:
                del self._busy[process]
                if self._idle or not process.is_alive():
                    process.close()
                else:
                    self._idle.append(process)
                self._changed.notify_all()
