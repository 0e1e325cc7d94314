"""Replays a recorded fit with the real coordinator and teams, on Ray nodes on loopback.

Actors sleep in place of computing, and exchange as many bytes as the fit did.
"""

import os
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np

from skerry.cluster.pool import Pool
from skerry.cluster.ray.node import COMMAND
from skerry.cluster.ray.remote import private_environment
from skerry.cluster.search.coordinator import Coordinator
from skerry.cluster.search.job import Finished, SearchJob
from skerry.cluster.search.recorder import Recorder
from skerry.cluster.search.scaling import Sum, TimedTeam
from skerry.cluster.workers.executor import Broken, Helping

NODES = 4


@dataclass(frozen=True)
class Epoch:
    team: TimedTeam
    state: object
    report: object


@dataclass(frozen=True, eq=False)
class Result:
    call: Sum
    tasks: int
    payload: np.ndarray

    @classmethod
    def of(cls, call, tasks):
        return cls(call, tasks, np.empty(call.bytes_of(call.reply, tasks), np.uint8))

    def __add__(self, other):
        if self.call.addition > 1e-4:  # a sleep takes that long in any case
            time.sleep(self.call.addition)
        return self.of(self.call, self.tasks + other.tasks)


@dataclass(frozen=True, eq=False)
class Sleep:
    call: Sum
    place: int
    payloads: tuple[bytes, bytes]  # what all tasks share, and its own

    def __call__(self, objective):
        time.sleep(self.call.seconds[self.place])
        return Result.of(self.call, 1)


@dataclass(frozen=True, eq=False)
class Replay(SearchJob):
    rows: tuple = ()

    def host(self):
        return self

    def run(self, tasks, team):
        return [self._sleep_through(self.rows[task.epoch][task.island], team) for task in tasks]

    def _sleep_through(self, epoch, team):
        began = time.monotonic()
        for serial, call in zip(epoch.team.serial, epoch.team.sums, strict=False):
            own = call.bytes_of(call.request, 2) - call.request[0]
            shared, places = bytes(max(call.request[0] - own, 0)), range(len(call.seconds))
            time.sleep(serial)
            team.sum([Sleep(call, place, (shared, bytes(own))) for place in places])
        time.sleep(epoch.team.serial[-1])
        return Finished(epoch.report, time.monotonic() - began, epoch.state, 0)


@contextmanager
def cluster(cpus):
    """Yield the address of nodes that end with this block."""
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, private_environment(), clear=True))
        role = ["--head-for", "127.0.0.1"]
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        for _ in range(NODES):
            command = [*COMMAND, *role, f"--cpus={-(-cpus // NODES)}"]
            node = stack.enter_context(subprocess.Popen(command, text=True, **pipes))
            role = ["--join", node.stdout.readline().strip()]
        yield role[1]


def replay(rows, job, workers):
    """Return the seconds of a second pass. In the first, the actors connect to each other."""
    stop = job.settings.stop.model_copy(update={"max_epochs": len(rows)})
    job = Replay(job.objective, job.settings.model_copy(update={"stop": stop}), job.seed, rows=rows)
    with (
        cluster(workers) as address,
        closing(Pool(job, workers, address, leaders=job.islands)) as pool,
    ):
        events, helpers = [], workers - job.islands
        while not any(isinstance(each, Helping) and each.actors == helpers for each in events):
            events += pool.poll(1.0)
            assert not [each for each in events if isinstance(each, Broken)], events
        poll, waiting = pool.poll, []
        pool.poll = lambda timeout: [waiting.pop(0) for _ in range(len(waiting))] or poll(timeout)
        for _ in range(2):
            time.sleep(3)
            waiting += events
            recorder = Recorder(job, None, None, print)
            outcome = Coordinator(job, pool, recorder, lambda progress: None, print).run(bool)
        return outcome.seconds
