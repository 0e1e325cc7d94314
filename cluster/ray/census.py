"""Follows how many CPUs a Ray cluster has, through nodes that come and go and a lost head."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from typing import Any

from skerry.cluster.ray.remote import RayExecutor
from skerry.cluster.ray.wire import Launch

FRESH_SECONDS = 8.0  # how long a count holds
SILENT_SECONDS = 60.0  # before the counting process is replaced
REJOIN_SECONDS = 2.0


class Census:
    """It listens to an executor that has no job, and replaces one that fails."""

    def __init__(self, address: str, notify: Callable[[str], None]) -> None:
        self._address = address
        self._notify = notify
        self._latest = (0, -math.inf)
        self._said = ""
        self._closed = threading.Event()
        self._heard: SimpleQueue[Any] = SimpleQueue()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def cpus(self) -> int | None:
        """Return the count, or None while the cluster does not answer."""
        cpus, when = self._latest
        return cpus if time.monotonic() < when + FRESH_SECONDS else None

    def close(self) -> None:
        self._closed.set()
        while self._thread.is_alive():
            self._heard.put(None)
            self._thread.join(0.1)

    def _follow(self) -> None:
        while not self._closed.is_set():
            with suppress(OSError, Empty):  # no process could be started, or it is silent
                self._listen()
            self._latest = (0, -math.inf)
            self._closed.wait(REJOIN_SECONDS)

    def _listen(self) -> None:
        self._heard = SimpleQueue()
        with closing(RayExecutor(Launch(b"", self._address), self._heard)):
            while isinstance(news := self._heard.get(timeout=SILENT_SECONDS), int):
                self._latest = (news, time.monotonic())
                self._say(f"The Ray cluster at {self._address} has {news} CPUs.")
        if news:
            self._say(f"The cluster cannot be reached. {news.cause}")

    def _say(self, text: str) -> None:
        if text != self._said:
            self._said = text
            self._notify(text)
