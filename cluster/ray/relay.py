"""The process that is Ray's driver for one search, and the parent of its embedded Ray.

It ends, with all that it started, when its connection to the search closes for any reason.
"""

import logging
import os
import shutil
import signal
import socket
import sys
import threading
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NoReturn

from skerry.cluster.ray import scratch
from skerry.cluster.ray.private import kill_descendants, start_embedded
from skerry.cluster.ray.wire import Launch
from skerry.cluster.workers.executor import Broken

CONNECT_SECONDS = 10.0


class Relay:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._inbox: SimpleQueue[Any] = SimpleQueue()
        self._parent = os.getppid()
        self._folder: Path | None = None

    def run(self) -> NoReturn:
        try:
            threading.Thread(target=self._listen, daemon=True).start()
            launch: Launch = self._inbox.get()
            if self._start(launch):
                from skerry.cluster.ray.actors import ActorGroup

                # Slurm signals every process of a job, and it is for the search to act on that.
                signal.signal(signal.SIGTERM, signal.SIG_IGN)
                ActorGroup(launch, self._connection, self._inbox).run()
        except BaseException:
            traceback.print_exc()
        self._end()

    def _start(self, launch: Launch) -> bool:
        try:
            if launch.address is None:
                self._folder = scratch.claim()
                start_embedded(self._folder, launch.workers, len(launch.job))
            else:
                join(launch.address)
        except Exception as error:
            cause = " ".join(str(error).split()).rstrip(".")
            if launch.address is None:
                text = f"Ray could not start: {cause}. `--workers 0` searches without it."
            else:
                text = (
                    f"The Ray cluster at {launch.address} could not be joined: {cause}. Give its "
                    "head's HOST:PORT or `auto`, on one of its nodes, with its RAY_AUTH_TOKEN."
                )
            self._connection.send(Broken(text, refused=True))
            return False
        return True

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while os.getppid() == self._parent:  # a child that it forked may hold the socket open
                if self._connection.poll(1.0):
                    self._inbox.put(self._connection.recv())
        self._end()

    def _end(self) -> NoReturn:
        try:
            if self._folder:
                kill_descendants()
                shutil.rmtree(self._folder, ignore_errors=True)
        finally:
            os.killpg(os.getpid(), signal.SIGKILL)  # a cluster ends a dead driver's actors
            os._exit(1)


def join(address: str) -> None:
    if "://" in address:
        raise ValueError("a URL is for Ray Client or the Jobs API, which a search does not use")
    if address != "auto":  # Ray itself would keep trying for minutes
        host, _, port = address.rpartition(":")
        if not (host and port.isdecimal()):
            raise ValueError("it is not of the form HOST:PORT")
        socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS).close()
    import ray

    ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)


if __name__ == "__main__":
    Relay(Connection(int(sys.argv[1]))).run()
