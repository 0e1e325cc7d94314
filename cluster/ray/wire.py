"""The messages between the Ray executor and its group of actors, besides the executor's events.

Tasks and results cross the `ActorGroup` as bytes, which it never opens. That spares it the work,
and gives the receiver arrays that it may write to, which Ray's own would not be.
"""

import os
import sys
from dataclasses import dataclass
from typing import Self

from skerry.cluster.version import VERSION


@dataclass(frozen=True)
class Launch:
    job: bytes
    version: str  # of skerry
    folder: str  # the caller's working directory
    path: list[str]  # the caller's `sys.path`, where its objective's module may be
    address: str | None  # None for an embedded Ray
    workers: int
    leaders: int  # actors beyond this many are helpers
    useful: int | None  # how many the search can keep busy, if it may use the whole cluster

    @classmethod
    def from_here(
        cls, job: bytes, address: str | None, workers: int, leaders: int, useful: int | None
    ) -> Self:
        path = [os.path.abspath(folder) for folder in sys.path]
        return cls(job, VERSION, os.getcwd(), path, address, workers, leaders, useful)


@dataclass(frozen=True)
class Submit:
    worker: int
    ticket: int
    tasks: bytes


@dataclass(frozen=True)
class Ran:
    worker: int
    ticket: int
    results: bytes


@dataclass(frozen=True)
class Dismiss:
    worker: int


@dataclass(frozen=True)
class Resize:
    workers: int
