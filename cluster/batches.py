"""Maps a function over numbered batches, in this process or on Ray workers."""

import math
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

from skerry.cluster.ray.remote import RayExecutor, caller_has_ray
from skerry.cluster.ray.wire import Launch
from skerry.cluster.workers.cores import MOST_WORKERS, check_workers, usable_cores
from skerry.cluster.workers.executor import (
    Broken,
    Done,
    Event,
    Joined,
    Leaving,
    Lost,
    Notice,
    Refused,
)
from skerry.cluster.workers.local import WORKER, drain

TRIAL_SECONDS = 2.0  # in this process, before Ray is considered
WORTH_RAY_SECONDS = 12.0  # of work left, which pays for Ray's start
ATTEMPTS = 4  # of one batch, by workers that die
FIRST_WORKERS = 16  # asked of a cluster; more are asked for as these join


class BatchesFailed(RuntimeError):
    """The batches that are left cannot be done."""


@dataclass(frozen=True)
class BatchJob:
    """The job of a Ray actor, and its host. `objective` turns a batch into its result."""

    objective: Callable[[bytes], bytes]

    def host(self) -> "BatchJob":
        return self

    def run(self, tasks: Sequence[bytes], team: object = None) -> list[bytes | str]:
        """Return each result, or a text that says what was raised."""
        try:
            return [self.objective(task) for task in tasks]
        except Exception as error:
            return [f"{type(error).__name__}: {error}"]


class BatchMap:
    """A worker holds one batch at a time, which is loaded only then and is all that it can lose.

    `workers` and `address` are as for a search, but with a function for `workers` the work
    always begins in this process.
    """

    def __init__(
        self,
        function: Callable[[bytes], bytes],
        load: Callable[[int], bytes],
        workers: int | Callable[[], int] | None,
        address: str | None,
        notify: Callable[[str], None],
    ) -> None:
        check_workers(workers, address)
        self._job, self._load, self._notify = BatchJob(function), load, notify
        self._workers, self._address = workers, address or None
        self._events: SimpleQueue[Event] = SimpleQueue()
        self._ray: RayExecutor | None = None
        self._size = 0
        self._waiting: deque[int] = deque()
        self._held: dict[int, int | None] = {}  # each worker's batch
        self._leaving: set[int] = set()
        self._deaths: Counter[int] = Counter()
        self._on_trial = callable(workers) or (workers is None and not address)

    @property
    def remote_workers(self) -> int:
        return len(self._held) - (WORKER in self._held)

    def run(self, numbers: Iterable[int]) -> Generator[list[tuple[int, bytes]], None, None]:
        """Yield the batches that have finished, perhaps none, several times a second."""
        self._waiting.extend(numbers)
        total = left = len(self._waiting)
        began = time.monotonic()
        try:
            if self._on_trial or self._workers == 0:
                self._held[WORKER] = None
                self._deal()
            elif left:
                self._start_ray(left)
            while left:
                finished = [done for e in drain(self._events, 0.2) if (done := self._handle(e))]
                if finished and left == total:  # the first batch may have had to compile
                    began = time.monotonic()
                left -= len(finished)
                self._deal()
                if left:
                    self._review(time.monotonic() - began, total - left - 1, left)
                yield finished
        finally:
            if self._ray:
                self._ray.close()

    def _deal(self) -> None:
        for worker in [worker for worker, number in self._held.items() if number is None]:
            if worker in self._leaving:
                del self._held[worker]
                if self._ray and worker != WORKER:
                    self._ray.dismiss(worker)
            elif self._waiting:
                number = self._held[worker] = self._waiting.popleft()
                tasks: list[Any] = [self._load(number)]
                if self._ray and worker != WORKER:
                    self._ray.submit(worker, number, tasks)
                else:  # on a thread, so that a slow batch delays neither a stop nor Ray's start
                    threading.Thread(target=self._here, args=(number, tasks), daemon=True).start()

    def _here(self, number: int, tasks: list[bytes]) -> None:
        results: list[Any] = self._job.run(tasks)
        self._events.put(Done(WORKER, number, results))

    def _handle(self, event: Event) -> tuple[int, bytes] | None:
        match event:
            case Done(worker, number, results) if self._held.get(worker) == number:
                self._held[worker] = None
                if not isinstance(result := list[object](results)[0], bytes):
                    raise BatchesFailed(f"Batch {number} raised {result}")
                return number, result
            case Joined(worker) if self._ray:
                self._held[worker] = None
                self._leaving.add(WORKER)
            case Leaving(worker):
                self._leaving.add(worker)
            case Lost(worker, cause) if (lost := self._held.pop(worker, None)) is not None:
                self._deaths[lost] += 1
                if self._deaths[lost] == ATTEMPTS:
                    raise BatchesFailed(f"{ATTEMPTS} workers died on batch {lost}: {cause}")
                self._waiting.appendleft(lost)
                self._notify(f"A worker was lost, and its batch goes to another. {cause}")
            case Notice(text):
                self._notify(text)
            case Broken(cause, refused) if self._ray:
                if self._address or WORKER not in self._held or WORKER in self._leaving:
                    raise Refused(cause) if refused else BatchesFailed(cause)
                self._ray.close()
                self._ray = None
                self._notify(f"The work stays in this process, on one core. {cause}")
        return None

    def _review(self, seconds: float, done: int, left: int) -> None:
        """Follow a changing number of workers, or move work that has proved long.

        `seconds` and `done` count from the end of the first batch. Before that, `done` is -1.
        """
        if self._ray:
            if (size := self._wanted(left)) != self._size:
                self._size = size
                self._ray.resize(size)
        elif (
            self._on_trial
            and left > 1
            and seconds > (WORTH_RAY_SECONDS if done < 0 else TRIAL_SECONDS)
            and seconds / max(done, 1) * left > WORTH_RAY_SECONDS
            and (self._address or not callable(self._workers) or self._workers() > 1)
        ):
            self._on_trial = False
            if self._address or usable_cores() > 1 or caller_has_ray():
                self._start_ray(left)

    def _wanted(self, left: int) -> int:
        most: float = math.inf
        if callable(self._workers):
            most = self._workers()
        elif self._workers:
            most = self._workers
        elif self._address or caller_has_ray():
            most = max(self._size, FIRST_WORKERS + 2 * self.remote_workers)
        else:
            most = usable_cores()
        return int(min(most, max(left, self._size)))

    def _start_ray(self, left: int) -> None:

        import cloudpickle

        self._size = self._wanted(left)
        launch = Launch.from_here(
            job=cloudpickle.dumps(self._job),
            address=self._address or ("auto" if caller_has_ray() else None),
            workers=self._size,
            islands=MOST_WORKERS,  # so that every actor takes batches, and none is a helper
            useful=MOST_WORKERS if self._workers is None else None,
        )
        self._ray = RayExecutor(launch, self._events)
