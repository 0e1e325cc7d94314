"""A process that checks uploads or carries out runs for the service, one at a time.

It stays for the next order, with its libraries and kernels loaded. It ends at once when its
connection closes, so a service that is killed leaves no writer behind.
"""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import NoReturn

from skerry.cluster.storage.store import RunStore
from skerry.cluster.workers.executor import Refused
from skerry.models.core.errors import InputError
from skerry.service.kinds import kind_named
from skerry.service.shares import Needs

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prepare:
    """Answered by `Needs`."""

    kind: str
    folder: str
    address: str | None
    options: str
    files: Mapping[str, bytes]


@dataclass(frozen=True)
class Execute:
    """Answered by whether the run is done. Until then, an int changes its share of CPUs."""

    kind: str
    folder: str
    address: str | None
    needs: Needs
    id: str


@dataclass(frozen=True)
class Failure:
    cause: str
    final: bool  # the input is at fault, so another attempt would end the same way


def log_to_stderr(subject: str) -> None:
    logging.basicConfig(format=f"%(asctime)s {subject}%(message)s", force=True)
    logging.getLogger("skerry").setLevel(logging.INFO)


class Child:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._orders: SimpleQueue[Prepare | Execute] = SimpleQueue()
        self._share = 1
        self._told_to_stop = False

    def serve(self) -> NoReturn:
        # A search has its own handler. The service repeats the signal until that has seen it.
        signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_told_to_stop", True))
        threading.Thread(target=self._listen, daemon=True).start()
        kind_named("fit")
        while True:
            answer = self._answer(self._orders.get())
            with suppress(OSError):
                self._connection.send(answer)

    def _answer(self, order: Prepare | Execute) -> Needs | bool | Failure:
        try:
            kind, store = kind_named(order.kind), RunStore(order.folder)
            if isinstance(order, Prepare):
                return kind.prepare(order.options, order.files, store, order.address)
            log_to_stderr(f"{order.id}: ")
            self._told_to_stop = False
            while store.is_locked():  # as by the last service, until its lease expires
                if self._told_to_stop:
                    return False
                time.sleep(0.1)
            return kind.run(store, lambda: self._share, order.address, order.needs)
        except (Refused, RuntimeError, OSError) as error:  # their messages are for users
            return Failure(str(error), final=False)
        except InputError as error:
            return Failure(str(error), final=True)
        except Exception as error:
            log.exception("An unexpected error")
            return Failure(f"{type(error).__name__}: {error}", final=False)

    def _listen(self) -> None:
        try:
            while True:
                if isinstance(message := self._connection.recv(), int):
                    self._share = message
                else:
                    self._orders.put(message)
                del message  # an upload is large
        finally:
            os._exit(0)


def main() -> None:
    os.set_inheritable(descriptor := int(sys.argv[1]), False)
    Child(Connection(descriptor)).serve()
