"""A `skerry serve` on loopback that can be killed and started again. Linux only."""

import os
import secrets
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import skerry


class Service:
    def __init__(self, folder, *options, environment=()):
        self.root, self.log = Path(folder) / "root", Path(folder) / "service.log"
        self.options = [str(option) for option in options]
        self.token, self.port = secrets.token_hex(16), "0"
        self.environment = {"SKERRY_TOKEN": self.token, **dict(environment)}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Start it, on the same port as the last time."""
        command = [sys.executable, "-m", "skerry", "serve", "--root", self.root, "--port"]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*command, self.port, *self.options],
                env=os.environ | self.environment,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        with self.process.stdout as out:
            self.url = out.readline().strip()
        assert self.url, self.log.read_text()
        self.port = self.url.rpartition(":")[2]

    def client(self, **options):
        return skerry.Client(self.url, self.token, **options)

    @contextmanager
    def children_suspended(self):
        """Suspend the processes that it has now. Work that it gives them cannot end meanwhile."""
        children = descendants(self.process.pid)
        try:
            for pid in children:
                os.kill(pid, signal.SIGSTOP)
            yield
        finally:
            for pid in children:
                os.kill(pid, signal.SIGCONT)

    def kill(self):
        """SIGKILL the service alone, and return the seconds until all its descendants had ended."""
        family = descendants(self.process.pid) if self.process.poll() is None else set()
        self.process.kill()
        self.process.wait()
        began = time.monotonic()
        until(lambda: not family & parents().keys(), 30)
        return time.monotonic() - began


def parents():
    """Map each live process to its parent."""
    found = {}
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, parent = file.read_bytes().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                found[int(file.parent.name)] = int(parent)
    return found


def descendants(pid):
    table, family = parents(), {pid}
    while more := {child for child, parent in table.items() if parent in family} - family:
        family |= more
    return family - {pid}


def until(condition, seconds=120):
    """Return the first true value of a function."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < seconds, f"nothing happened within {seconds} s"
        time.sleep(0.05 + min(waited / 10, 0.25))
    return value
