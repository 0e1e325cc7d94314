"""The service's end of a child process."""

import math
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from multiprocessing.connection import Connection

from skerry.cluster.workers.blas import ONE_THREAD
from skerry.service.child import Execute, Failure, Prepare
from skerry.service.protocol import TOKEN_VARIABLE
from skerry.service.shares import Needs

# A run of a service waits for a busy cluster, where one at a terminal would give up.
_PATIENT = {"SKERRY_WAIT_SECONDS": str(math.inf)}
_PROGRAM = """
from skerry.startup import import_quickly
import_quickly()
from skerry.service.child import main
main()
"""


class Process:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        environment = _PATIENT | os.environ | ONE_THREAD
        environment.pop(TOKEN_VARIABLE, None)
        with ours, theirs:
            self._popen = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM, str(theirs.fileno())],
                env=environment,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # out of Ctrl-C's reach
            )
            self._connection = Connection(ours.detach())

    def is_alive(self) -> bool:
        return self._popen.poll() is None

    def send(self, message: Prepare | Execute | int) -> None:
        with suppress(OSError):  # `answer` reports it
            self._connection.send(message)

    def answer(self, seconds: float | None = None) -> Needs | bool | Failure:
        """Wait for the answer to an order. A process that takes over `seconds` is killed."""
        try:
            if self._connection.poll(seconds):
                answer: Needs | bool | Failure = self._connection.recv()
                return answer
            self.kill()
            return Failure(f"It took more than {seconds:g} s. Make it smaller.", final=True)
        except (EOFError, OSError):
            code = self._popen.wait()
        how = signal.strsignal(-code) if code < 0 else f"exit code {code}"
        return Failure(f"Its process died ({how}), perhaps for want of memory.", final=False)

    def interrupt(self) -> None:
        self._popen.terminate()

    def kill(self) -> None:
        self._popen.kill()
        self._popen.wait()

    def close(self) -> None:
        self.kill()
        self._connection.close()
