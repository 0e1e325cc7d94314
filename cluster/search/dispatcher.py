"""Which worker runs which epoch, and what happens when one fails.

Nothing here can change a result: it decides only where and when an epoch runs.
"""

import heapq
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count

from skerry.cluster.search.archipelago import Archipelago
from skerry.cluster.search.job import EpochTask, Finished, Raised
from skerry.cluster.workers.executor import Done, Executor, Joined
from skerry.islands.core.population import Population

BATCH_SECONDS = 0.05  # short epochs share a call, which costs about a millisecond
PREFETCH_SECONDS = 0.25  # a worker with less work than this gets its next batch in advance
SNAPSHOT_BYTES_PER_SECOND = 50e6  # what states may take of the coordinator's link
SNAPSHOT_EPOCHS, SNAPSHOT_SECONDS = 8, 120.0  # the most that a lost worker can cost an island
PATROL_SECONDS = 0.1  # for each 256 workers, so that a patrol stays cheap
ATTEMPTS = 3  # at an epoch that raises
DEATHS = 4  # of workers that were running one epoch


class Stuck(Exception):
    """An epoch fails wherever it runs."""


@dataclass(eq=False)
class _Batch:
    tasks: list[EpochTask]
    expected: float  # seconds
    since: float  # when it was sent, or when the batch before it came back
    copied: int = 0  # how many of its last tasks were given to other workers too


@dataclass(eq=False)
class _Worker:
    remote: bool
    joined: float
    leaving: bool = False
    batches: dict[int, _Batch] = field(default_factory=dict)


@dataclass
class _Island:
    seconds: float = math.inf  # that its last epoch took
    unsaved: float = 0.0  # seconds of work since its last snapshot
    size: int = 0
    holder: int = -1  # the worker that ran its last epoch


class Dispatcher:
    """Hands the oldest, longest epochs to whichever worker is free."""

    def __init__(
        self,
        archipelago: Archipelago,
        executor: Executor,
        snapshot_epochs: int | None,
        notify: Callable[[str], None],
    ) -> None:
        self._archipelago = archipelago
        self._executor = executor
        self._snapshot_epochs = snapshot_epochs
        self._notify = notify
        self._islands = [_Island() for _ in archipelago.islands]
        self._workers: dict[int, _Worker] = {}
        self._idle: dict[int, None] = {}  # ordered sets of workers
        self._nearly_idle: dict[int, None] = {}
        self._queue: list[tuple[int, float, int]] = []  # a heap of (epoch, -seconds, island)
        self._queued: set[tuple[int, int]] = set()  # (island, epoch)
        self._tickets = count()
        self._errors: Counter[tuple[int, int]] = Counter()
        self._deaths: dict[tuple[int, int], list[float]] = {}
        self._slowest: float | None = None
        self._usual = 0.0  # a running mean of epochs' seconds
        self._next_patrol = -math.inf

    @property
    def actors(self) -> int:
        return sum(worker.remote for worker in self._workers.values())

    def join(self, event: Joined) -> None:
        self._workers[event.worker] = _Worker(event.remote, self._executor.now())
        self._file(event.worker)

    def retire(self, number: int) -> None:
        if worker := self._workers.get(number):
            worker.leaving = True
            self._file(number)

    def lose(self, number: int, cause: str) -> None:
        """Forget a worker, whose messages are ignored from now on, and run its epochs again."""
        if not (worker := self._workers.pop(number, None)):
            return
        self._file(number)
        self._notify(f"Lost a worker, so its epochs will run again: {cause}")
        tasks = [task for batch in worker.batches.values() for task in batch.tasks]
        for task in filter(self._is_current, tasks):
            # A dying node takes many workers with it, so only a fresh one's death is evidence.
            deaths = self._deaths.setdefault((task.island, task.epoch), [])
            if not deaths or worker.joined >= deaths[-1]:
                deaths.append(self._executor.now())
            if len(deaths) >= DEATHS:
                raise Stuck(
                    f"{DEATHS} workers in a row died in epoch {task.epoch} of island "
                    f"{task.island}. It may need more memory, or crash or hang. The last: {cause}"
                )
            self._archipelago.rewind(task.island)

    def receive(self, event: Done) -> None:
        worker = self._workers.get(event.worker)
        if not worker or not (batch := worker.batches.pop(event.ticket, None)):
            return
        for other in worker.batches.values():
            other.since = self._executor.now()
        copied = batch.tasks[len(batch.tasks) - batch.copied :]
        for task, result in zip(batch.tasks, event.results, strict=True):
            if isinstance(result, Finished):
                self._accept(event.worker, result)
            elif self._is_current(task) and (result or task not in copied):
                if isinstance(result, Raised):
                    self._count_error(task, result)
                self._archipelago.rewind(task.island)
        self._file(event.worker)

    def dispatch(self) -> None:
        """Give out every epoch that can run."""
        self._enqueue()
        while self._idle or self._nearly_idle:
            if (island := self._pop(math.inf)) is None:
                break
            holder = self._islands[island].holder
            free = self._idle or self._nearly_idle
            number = holder if holder in free else next(reversed(free))
            islands, expected = [island], self._expected(island)
            share = len(self._queued) / len(self._workers)
            while len(islands) <= share and expected < BATCH_SECONDS:
                if (island := self._pop(BATCH_SECONDS - expected)) is None:
                    break
                islands.append(island)
                expected += self._expected(island)
            self._send(number, islands)
        if (now := self._executor.now()) >= self._next_patrol:
            self._next_patrol = now + PATROL_SECONDS * max(1, len(self._workers) / 256)
            self._patrol(now)

    def _enqueue(self) -> None:
        archipelago = self._archipelago
        while ready := archipelago.take_ready():
            for island, epoch in ready:
                if not self._is_due(island, epoch):
                    continue
                holder = self._islands[island].holder
                if archipelago.has_snapshot(island):
                    if (island, epoch) not in self._queued:
                        self._queued.add((island, epoch))
                        heapq.heappush(self._queue, (epoch, -self._expected(island), island))
                elif holder in self._workers and not self._workers[holder].leaving:
                    self._send(holder, [island])
                else:
                    archipelago.rewind(island)

    def _pop(self, seconds: float) -> int | None:
        """Take the most urgent island, unless its epoch is expected to outlast `seconds`."""
        while self._queue and -self._queue[0][1] <= seconds:
            epoch, _, island = heapq.heappop(self._queue)
            self._queued.remove((island, epoch))
            if self._is_due(island, epoch):
                return island
        return None

    def _expected(self, island: int) -> float:
        suspect = (island, self._archipelago.position[island]) in self._deaths  # so it runs alone
        return math.inf if suspect else self._islands[island].seconds

    def _send(self, number: int, islands: list[int]) -> None:
        worker, ticket = self._workers[number], next(self._tickets)
        tasks = [self._task(island, worker) for island in islands]
        expected = sum(map(self._expected, islands))
        worker.batches[ticket] = _Batch(tasks, expected, self._executor.now())
        self._file(number)
        self._executor.submit(number, ticket, tasks)

    def _task(self, island: int, worker: _Worker) -> EpochTask:
        archipelago, known = self._archipelago, self._islands[island]
        epoch = archipelago.position[island]
        arrivals = [migrants for _, migrants in archipelago.arrivals(island, epoch)]
        at_risk = known.unsaved + known.seconds
        snapshot = (
            not worker.remote
            or known.size * len(self._workers) <= SNAPSHOT_BYTES_PER_SECOND * at_risk
            or at_risk >= SNAPSHOT_SECONDS
            or archipelago.snapshot_age(island) + 1 >= SNAPSHOT_EPOCHS
            or epoch + 1 == archipelago.horizon
            or (self._snapshot_epochs is not None and (epoch + 1) % self._snapshot_epochs == 0)
        )
        immigrants = Population.join(arrivals) if arrivals else None
        return EpochTask(island, epoch, archipelago.state(island), immigrants, snapshot)

    def _accept(self, number: int, result: Finished) -> None:
        report = result.report
        if self._archipelago.record(report, result.state):
            known = self._islands[report.island]
            known.seconds, known.size, known.holder = result.seconds, result.size, number
            known.unsaved = known.unsaved + result.seconds if result.state is None else 0.0
            self._slowest = max(self._slowest or 0.0, result.seconds)
            self._usual += 0.02 * (result.seconds - self._usual)
            self._errors.pop((report.island, report.epoch), None)
            self._deaths.pop((report.island, report.epoch), None)

    def _count_error(self, task: EpochTask, error: Raised) -> None:
        self._errors[task.island, task.epoch] += 1
        where = f"Epoch {task.epoch} of island {task.island}"
        if self._errors[task.island, task.epoch] >= ATTEMPTS:
            stuck = Stuck(f"{where} failed {ATTEMPTS} times with {error.summary}")
            stuck.add_note(error.traceback)
            raise stuck
        if self._errors.total() == 1:
            self._notify(f"{where} will run again after {error.summary}")

    def _is_current(self, task: EpochTask) -> bool:
        return self._is_due(task.island, task.epoch)

    def _is_due(self, island: int, epoch: int) -> bool:
        return self._archipelago.position[island] == epoch != self._archipelago.horizon

    def _file(self, number: int) -> None:
        """Put a worker in the set that its load calls for."""
        self._idle.pop(number, None)
        self._nearly_idle.pop(number, None)
        if not (worker := self._workers.get(number)):
            return
        batches = list(worker.batches.values())
        if worker.leaving:
            if not batches:
                del self._workers[number]
                self._executor.dismiss(number)
        elif not batches:
            self._idle[number] = None
        elif (
            worker.remote
            and len(batches) == 1
            and max(batches[0].expected, self._usual) < PREFETCH_SECONDS
        ):
            self._nearly_idle[number] = None

    def _patrol(self, now: float) -> None:
        """Copy late epochs to idle workers, and replace a worker that has gone silent."""
        slowest = 120.0 if self._slowest is None else self._slowest
        spare = len(self._idle)
        for number, worker in list(self._workers.items()):
            batches = list(worker.batches.values())
            if not batches:
                continue
            age = now - batches[0].since
            oldest = batches[0].tasks[0]
            # Each attempt gets longer, in case the epoch is honestly that slow.
            patience = 4 ** len(self._deaths.get((oldest.island, oldest.epoch), ()))
            if worker.remote and age > patience * (60 + 30 * slowest):
                self._executor.dismiss(number)
                self.lose(number, f"it was silent for {age:.0f} s")
            elif spare > 0 and age > 0.1 + 3 * min(batches[0].expected, slowest):
                # What waits behind a slow epoch moves at once; the epoch itself only much later.
                straggling = age > 2 + 3 * slowest
                for batch in batches:
                    first = 0 if straggling or batch is not batches[0] else 1
                    late = batch.tasks[first : len(batch.tasks) - batch.copied]
                    batch.copied += len(late)
                    for task in filter(self._is_current, late):
                        self._archipelago.rewind(task.island)
                        spare -= 1
