"""The messages between the Ray executor and its group of actors, besides the executor's events.

Tasks and results cross the `ActorGroup` as bytes, which it never opens. That spares it the work,
and gives the receiver arrays that it may write to, which Ray's own would not be.
"""

import os
import sys
from dataclasses import dataclass, field

from skerry.cluster.version import VERSION


@dataclass(frozen=True)
class Forwarding:
    """A call costs Ray's driver about 2 ms, so it must make far fewer than 500 a second."""

    above_workers: int = 64  # fewer seldom ask that much of it, and are spared the forwarders
    direct_calls: float = 50.0  # a second, straight to workers
    forwarders: int = 8
    period: float = 0.08  # seconds between the calls to each


FORWARDING = Forwarding()


@dataclass(frozen=True)
class Launch:
    job: bytes  # with none, the cluster's CPUs are reported every second
    address: str | None  # None for an embedded Ray
    workers: int = 0
    leaders: int = 0  # actors beyond this many are helpers
    useful: int | None = None  # how many the search can keep busy, if it may use the whole cluster
    forwarding: Forwarding = field(default_factory=lambda: FORWARDING)
    version: str = field(default_factory=lambda: VERSION)
    folder: str = field(default_factory=os.getcwd)
    # The caller's own, where its objective's module may be.
    path: list[str] = field(default_factory=lambda: [*map(os.path.abspath, sys.path)])


@dataclass(frozen=True)
class Submit:
    worker: int
    ticket: int
    tasks: bytes


@dataclass(frozen=True)
class Dismiss:
    worker: int


@dataclass(frozen=True)
class Resize:
    workers: int
