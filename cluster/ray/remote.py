"""The executor that runs tasks on Ray actors.

Ray's driver lives in a child process, the relay. So this process never imports Ray or has its
signal handlers changed by it, can stop while Ray is still starting, and outlives a dead head
node, which ends any driver. Only a Ray that the caller has started is used from this process.
"""

import os
import pickle
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue

from skerry.cluster.ray import scratch
from skerry.cluster.ray.wire import Dismiss, Launch, Resize, Submit
from skerry.cluster.workers.executor import Broken, Done, Event

STOP_SECONDS = 5.0

# Stock Ray reports usage, asks the routing table for a public address, and under `uv run`
# uploads the working directory.
QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}
PRIVATE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_BACKEND_LOG_LEVEL": "warning",
    "RAY_enable_metrics_collection": "0",
    # A larger reply goes through the object store, which takes 10 ms more between nodes.
    "RAY_max_direct_call_object_size": "4000000",
    "RAY_memory_monitor_refresh_ms": "0",  # it would kill workers for other programs' memory
    "RAY_raylet_client_connect_timeout_milliseconds": "20",  # the raylet's wait for its own store
    "RAY_raylet_client_num_connect_attempts": "1500",
    "RAY_task_events_report_interval_ms": "0",
}


def private_environment() -> dict[str, str]:
    """Return it with a new token, and with nothing that was meant for another cluster."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    return kept | QUIET | PRIVATE | {"RAY_AUTH_TOKEN": secrets.token_hex(32)}


def caller_has_ray() -> bool:
    """Say whether this program has called `ray.init`."""
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


class RayExecutor:
    """Passes tasks to the actors, and their events back."""

    def __init__(self, launch: Launch, events: SimpleQueue[Event]) -> None:
        self._events = events
        self._socket, theirs = socket.socketpair()
        for end in (self._socket, theirs):
            end.setblocking(True)  # whatever `socket.setdefaulttimeout` was told
        self._connection = Connection(os.dup(self._socket.fileno()))
        self._commands: SimpleQueue[Launch | Submit | Dismiss | Resize | None] = SimpleQueue()
        self._commands.put(launch)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - closed by `close`
        self._relay: subprocess.Popen[bytes] | None = None
        self._threads = [threading.Thread(target=f, daemon=True) for f in (self._send, self._read)]
        if launch.address in (None, "auto") and caller_has_ray():
            from skerry.cluster.ray.actors import serve

            connection = Connection(theirs.detach())
            self._threads.append(threading.Thread(target=serve, args=(connection,), daemon=True))
        else:
            with theirs:
                self._relay = self._start_relay(theirs.fileno(), embedded=launch.address is None)
        for thread in self._threads:
            thread.start()

    def submit(self, worker: int, ticket: int, tasks: Sequence[object]) -> None:
        self._commands.put(Submit(worker, ticket, pickle.dumps(tasks)))

    def dismiss(self, worker: int) -> None:
        self._commands.put(Dismiss(worker))

    def resize(self, workers: int) -> None:
        self._commands.put(Resize(workers))

    def close(self) -> None:
        """Hang up. The other end then tidies up just as it does when this process is killed."""
        with self._socket, suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._commands.put(None)
        if self._relay:
            try:
                self._relay.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(self._relay.pid, signal.SIGKILL)
                self._relay.wait()
            scratch.sweep()
        for thread in self._threads:
            thread.join(STOP_SECONDS)
        self._connection.close()
        self._log.close()

    def _start_relay(self, descriptor: int, embedded: bool) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "skerry.cluster.ray.relay", str(descriptor)],
            env=private_environment() if embedded else os.environ | QUIET,
            cwd=sys.prefix,  # Ray lets the driver's folder shadow its workers' modules
            pass_fds=[descriptor],
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,  # out of Ctrl-C's reach
        )

    def _send(self) -> None:
        with suppress(OSError):  # `_read` reports it
            while command := self._commands.get():
                self._connection.send(command)

    def _read(self) -> None:
        try:
            while True:
                event = self._connection.recv()
                if isinstance(event, Done):
                    event = Done(event.worker, event.ticket, pickle.loads(event.results))
                self._events.put(event)
        except Exception as error:
            self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 600))
            last_words = " ".join(self._log.read().decode(errors="replace").split())
            cause = "Ray's driver was killed, or lost its head node. Its last output"
            self._events.put(Broken(f"{cause}: {last_words or repr(error)}"))
