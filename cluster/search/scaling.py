"""Projects how long an island's work takes on a team, from a timed run of it on one core."""

import copy
import pickle
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from skerry.cluster.workers.blas import one_thread
from skerry.islands.core.settings import SearchSettings
from skerry.islands.epoch import run_epoch
from skerry.models.core.objective import Objective
from skerry.models.core.team import Task, branches, deal, pairwise_sum

T = TypeVar("T")


@dataclass(frozen=True)
class Network:
    """The costs of calls between actors on two nodes. `benchmarks.strong_scaling` tests them."""

    call: float = 2e-4  # seconds of the caller
    latency: float = 2.5e-3  # seconds there and back
    bandwidth: float = 3e8  # bytes a second


@dataclass(frozen=True)
class Sum:
    """One call of `Team.sum`."""

    seconds: list[float]  # of each task
    addition: float  # seconds
    request: tuple[int, int]  # the bytes of one task, and of all
    reply: tuple[int, int]  # those of one result, and of the sum

    def bytes_of(self, sizes: tuple[int, int], tasks: int) -> int:
        return sizes[0] + (sizes[1] - sizes[0]) * (tasks - 1) // (len(self.seconds) - 1)

    def projected(self, workers: int, network: Network, places: range | None = None) -> float:
        """Return its seconds on a team, or those of a branch that has these places."""
        sizes = list(map(len, branches(workers)))
        *shares, own = deal(places or range(len(self.seconds)), sizes)
        now, arrivals = 0.0, []
        for share, size in zip(shares, sizes, strict=True):
            if share:
                now += network.call + self.bytes_of(self.request, len(share)) / network.bandwidth
                back = network.latency + self.bytes_of(self.reply, len(share)) / network.bandwidth
                arrivals.append(now + self.projected(size, network, share) + back)
        now += sum(self.seconds[own.start : own.stop]) + (len(own) - 1) * self.addition
        for arrival in reversed(arrivals):
            now = max(now, arrival) + self.addition
        return now


@dataclass
class TimedTeam:
    """Does the work of a team of this size by itself, and keeps the CPU time of every piece."""

    objective: Any
    size: int
    sums: list[Sum] = field(default_factory=list)
    serial: list[float] = field(default_factory=list)  # the seconds before each sum, and after all
    _mark: float = field(default_factory=time.thread_time)

    def sum(self, tasks: Sequence[Task[T]]) -> T:
        if len(tasks) == 1:
            return tasks[0](self.objective)
        seconds, reply, began = list[float](), list[int](), time.thread_time()

        def timed(place: int) -> T:
            start, result = time.thread_time(), tasks[place](self.objective)
            seconds.append(time.thread_time() - start)
            reply.extend([] if place else [_size(result)])
            return result

        total = pairwise_sum(range(len(tasks)), timed, {})
        addition = (time.thread_time() - began - sum(seconds)) / (len(tasks) - 1)
        request = _size(tasks[0]), _size(tasks)
        self.sums.append(Sum(seconds, addition, request, (reply[0], _size(total))))
        self.serial.append(began - self._mark)
        self._mark = time.thread_time()
        return total

    def finish(self) -> None:
        self.serial.append(time.thread_time() - self._mark)

    def projected(self, workers: int, network: Network) -> float:
        return sum(self.serial) + sum(each.projected(workers, network) for each in self.sums)


def projected_gain(objective: Objective, settings: SearchSettings, workers: int) -> float:
    """Say how many times as fast a search is on these workers as on one.

    Where islands would have teams, one island's second epoch is timed with one and without, as
    the members of a team repeat some of each other's work. The first epoch compiles.
    """
    islands = settings.islands or 1
    if (size := workers // islands) < 2:
        return min(workers, islands)
    objective = copy.copy(objective)  # the caller's must not keep a team
    run = partial(run_epoch, objective, settings, immigrants=None, seed=0, island=0)

    def seconds(size: int) -> float:
        run(state, epoch=1, team=(team := TimedTeam(objective, size)))
        team.finish()
        return team.projected(size, Network())

    with one_thread():
        state, _ = run(None, epoch=0, team=TimedTeam(objective, size))
        together = seconds(size)
        return islands * seconds(1) / together


def _size(value: object) -> int:
    arrays: list[pickle.PickleBuffer] = []
    return len(pickle.dumps(value, 5, buffer_callback=arrays.append)) + sum(
        each.raw().nbytes for each in arrays
    )
