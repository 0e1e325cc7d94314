"""A modelled cluster for the real coordinator to drive. The other coordinator scripts use it.

Workers replay a recorded epoch, so they cost nothing. The clock is simulated, and is charged with
the CPU time that the coordinator really takes, pickling included.
"""

import heapq
import math
import pickle
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from skerry.cluster.ray.wire import Forwarding
from skerry.cluster.search.coordinator import Coordinator
from skerry.cluster.search.job import EpochHost, EpochTask, SearchJob
from skerry.cluster.search.recorder import Recorder
from skerry.cluster.workers.executor import Done, Joined
from skerry.islands.core.settings import SearchSettings
from skerry.models.core.box import Box
from skerry.models.core.objective import Assessment


@dataclass(frozen=True)
class Bowl:
    """A cheap objective whose only purpose is to give states and migrants their real sizes."""

    parameters: int

    @property
    def box(self):
        n = self.parameters
        names = tuple(f"p{i}" for i in range(n))
        return Box(names, -np.ones(n), np.ones(n), np.zeros(n, bool), np.full(n, np.nan))

    def assess(self, x, cutoff=np.inf):
        return Assessment((x**2).sum(axis=1), np.zeros(len(x), np.int64), 1e-6 * len(x))


@dataclass(frozen=True)
class Costs:
    epoch: float = 0.0  # mean seconds
    spread: float = 0.0  # standard deviation of the logarithm of an epoch's seconds
    call: float = 0.0  # seconds of Ray's driver, which serves one call at a time
    latency: float = 0.0  # seconds each way
    bandwidth: float = np.inf  # bytes a second, of the coordinator's link
    forwarding: Forwarding | None = None
    forwarded: float = 0.0  # seconds of the driver for a task that it bundles


class Modelled:
    def __init__(self, parameters, islands, workers, costs, epochs, lag=1, topology="ring"):
        settings = SearchSettings(
            islands=islands,
            climb={"method": "none"},
            migration={"lag": lag, "topology": topology},
            stop={"max_epochs": epochs},
        )
        self.job = SearchJob(Bowl(parameters), settings, 1)
        self.useful_seconds = 0.0
        (self._recorded,) = EpochHost(self.job).run([EpochTask(0, 0, None, None, True)])
        self._costs = costs
        self._rng = np.random.default_rng(1)
        self._reached = {}
        self._order = count()
        self._events = [(0.0, next(self._order), Joined(w, "model")) for w in range(workers)]
        self._free = [0.0] * workers
        self._driver_free = self._link_free = self._time = 0.0
        self._plan = plan = costs.forwarding
        if plan and min(islands, workers) <= plan.above_workers:
            self._plan = None
        self._forwarder_free, self._direct_from = defaultdict(float), -math.inf
        self._mark = time.process_time()

    def search(self, store=None, on_progress=lambda progress: None):
        recorder = Recorder(self.job, store, None, print)
        return Coordinator(self.job, self, recorder, on_progress, print).run(lambda: False)

    def now(self):
        mark = time.process_time()
        self._time, self._mark = self._time + mark - self._mark, mark
        return self._time

    def submit(self, worker, ticket, tasks):
        size = len(pickle.dumps(tasks))
        costs, now = self._costs, self.now()
        sent, is_forwarded = self._sent(worker, now)
        at = max(sent + size / costs.bandwidth + costs.latency, self._free[worker])
        results = [self._result(task) for task in tasks]
        self._free[worker] = at + sum(result.seconds for result in results)
        done = Done(worker, ticket, pickle.dumps(results))
        back = self._free[worker] + costs.latency
        back = self._exchange(worker, back) if is_forwarded else back
        heapq.heappush(self._events, (back, next(self._order), done))
        self._mark = time.process_time()  # the workers' part is not the coordinator's

    def poll(self, timeout):
        now, events = self.now(), []
        self._time = max(now, min(now + timeout, self._events[0][0] if self._events else np.inf))
        while self._events and self._events[0][0] <= self._time:
            at, _, event = heapq.heappop(self._events)
            if isinstance(event, Done):
                transfer = len(event.results) / self._costs.bandwidth
                self._link_free = max(self._link_free, at) + transfer
                event = replace(event, results=pickle.loads(event.results))
            events.append(event)
        self._time = max(self._time, self._link_free)
        return events

    def dismiss(self, worker):
        raise AssertionError("no modelled worker fails")

    def _sent(self, worker, now):
        """Return when the call to the worker has been made, and whether a forwarder made it."""
        costs, plan = self._costs, self._plan
        is_forwarded = plan and now < self._direct_from
        spare = 1 - plan.forwarders * costs.call / plan.period if plan else 1  # beside exchanges
        cost = costs.forwarded if is_forwarded else costs.call
        self._driver_free = max(self._driver_free, now) + cost / spare
        if not is_forwarded:
            if plan:
                self._direct_from = max(self._direct_from, now - 1) + 1 / plan.direct_calls
            return self._driver_free, False
        free, place = self._forwarder_free, worker % plan.forwarders
        free[place] = max(free[place], self._exchange(worker, self._driver_free)) + costs.call
        return free[place], True

    def _exchange(self, worker, after):
        """Return when the next exchange with a worker's forwarder has been made."""
        plan = self._plan
        phase = worker % plan.forwarders / plan.forwarders
        return (math.ceil(after / plan.period - phase) + phase) * plan.period + self._costs.call

    def _result(self, task):
        costs, recorded = self._costs, self._recorded
        seconds = costs.epoch * self._rng.lognormal(-(costs.spread**2) / 2, costs.spread)
        if task.epoch >= self._reached.get(task.island, 0):  # a copy or a replay is no gain
            self._reached[task.island] = task.epoch + 1
            self.useful_seconds += seconds
        accepted = np.zeros(len(task.immigrants or ()), bool)
        report = replace(recorded.report, island=task.island, epoch=task.epoch, accepted=accepted)
        state = recorded.state if task.snapshot else None
        # A copy, or pickle would send the arrays that a batch's results share only once.
        return pickle.loads(
            pickle.dumps(replace(recorded, report=report, seconds=seconds, state=state))
        )
