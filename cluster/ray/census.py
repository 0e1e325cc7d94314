"""Follows how many CPUs a Ray cluster has, through nodes that come and go and a lost head."""

import math
import os
import select
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from skerry.cluster.ray.remote import QUIET

FRESH_SECONDS = 8.0  # how long a count holds
SILENT_SECONDS = 60.0  # before the counting process is replaced
REJOIN_SECONDS = 2.0


class Census:
    """Ray's driver is a child process, since a dead head node ends any driver."""

    def __init__(self, address: str, notify: Callable[[str], None]) -> None:
        self._address = address
        self._notify = notify
        self._latest = (0, -math.inf)
        self._said = ""
        self._closed = threading.Event()
        self._process: subprocess.Popen[bytes] | None = None
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def cpus(self) -> int | None:
        """Return the count, or None while the cluster does not answer."""
        cpus, when = self._latest
        return cpus if time.monotonic() < when + FRESH_SECONDS else None

    def close(self) -> None:
        self._closed.set()
        while self._thread.is_alive():
            if self._process:
                self._process.kill()
            self._thread.join(0.1)

    def _follow(self) -> None:
        while not self._closed.is_set():
            with suppress(OSError):  # no process could be started
                self._listen()
            self._latest = (0, -math.inf)
            self._closed.wait(REJOIN_SECONDS)

    def _listen(self) -> None:
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "skerry.cluster.ray.count_cpus", self._address],
            env=os.environ | QUIET,
            cwd=sys.prefix,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as self._process:
            lines = self._process.stdout
            assert lines
            while select.select([lines], [], [], SILENT_SECONDS)[0] and (line := lines.readline()):
                if (text := line.decode(errors="replace").strip()).isdecimal():
                    self._latest, text = (int(text), time.monotonic()), f"has {text} CPUs."
                if text != self._said:
                    self._said = text
                    self._notify(f"The Ray cluster at {self._address} {text}")
            self._process.kill()
