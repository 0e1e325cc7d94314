"""An executor that runs real epochs on a simulated clock, over a network as bad as asked."""

import heapq
import pickle
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from skerry.cluster.search.coordinator import Coordinator
from skerry.cluster.search.job import EpochHost, Finished, SearchJob
from skerry.cluster.search.recorder import Recorder
from skerry.cluster.workers.executor import Done, Joined, Leaving, Lost
from skerry.cluster.workers.platforms import this_platform
from tests.cluster.runs import rugged


@dataclass
class Weather:
    """The chance of each mishap, for each batch."""

    drop: float = 0.0
    duplicate: float = 0.0
    delay: float = 0.0
    die: float = 0.0
    leave: float = 0.0
    bunch: float = 0.0  # that the next event is delivered along with this one


class Simulated:
    def __init__(self, workers=3, weather=None, seed=0, seconds=None, size=1000, platform=None):
        self.tasks = []  # (worker, task), for all that were sent
        self._workers = workers
        self._weather = weather or Weather()
        self._rng = np.random.default_rng(seed)
        self._seconds = seconds or (lambda worker, task: self._rng.lognormal(-4, 1.5))
        self._size = size  # that each state claims to have
        self._platform = platform or (lambda worker: this_platform())
        self._time = self._heard = 0.0
        self._events = []
        self._order = count()
        self._hosts = {}
        self._free = {}

    def search(self, settings, store=None, interrupted=lambda: False, notify=lambda text: None):
        self._job = job = SearchJob(rugged(), settings, 7)
        for _ in range(self._workers):
            self._start(0.0)
        recorder = Recorder(job, store, None, notify)
        return Coordinator(job, self, recorder, lambda progress: None, notify).run(interrupted)

    def now(self):
        return self._time

    def submit(self, worker, ticket, tasks):
        self.tasks += [(worker, task) for task in tasks]
        if worker not in self._hosts:
            return
        results, at = [], max(self._time, self._free[worker])
        for task in pickle.loads(pickle.dumps(tasks)):
            (result,) = self._hosts[worker].run([task])
            if isinstance(result, Finished):
                result = replace(result, seconds=self._seconds(worker, task), size=self._size)
                at += result.seconds
            results.append(result)
        self._free[worker] = at
        if self._happens("die"):
            self._post(at, Lost(worker, "simulated"))
            self.dismiss(worker)
        if self._happens("leave"):
            self._post(at, Leaving(worker))
        for _ in range(0 if self._happens("drop") else 1 + self._happens("duplicate")):
            late = self._rng.exponential(30) if self._happens("delay") else 0.0
            self._post(at + 0.001 + late, Done(worker, ticket, pickle.loads(pickle.dumps(results))))

    def poll(self, timeout):
        assert self._time < 1e7, "the search hangs"
        step = max(timeout, (self._time - self._heard) / 20)  # hurry through long silences
        if not self._events or self._events[0][0] > self._time + step:
            self._time += step
            return []
        at, _, event = heapq.heappop(self._events)
        self._time = self._heard = at
        return [event, *(self.poll(timeout) if self._happens("bunch") else ())]

    def dismiss(self, worker):
        if self._hosts.pop(worker, None):
            self._start(max(self._time, self._free[worker]) + 1)

    def _start(self, at):
        worker = len(self._free) + 1
        self._hosts[worker], self._free[worker] = EpochHost(self._job), at
        self._post(at, Joined(worker, self._platform(worker)))

    def _happens(self, mishap):
        return bool(self._rng.random() < getattr(self._weather, mishap))

    def _post(self, at, event):
        heapq.heappush(self._events, (at, next(self._order), event))
