"""Maps a function over numbered batches, on a pool's workers."""

import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Self

from skerry.cluster.pool import Pool
from skerry.cluster.workers.cores import Workers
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
from skerry.cluster.workers.local import WORKER

TRIAL_SECONDS = 2.0  # in this process, before Ray is considered
WORTH_RAY_SECONDS = 12.0  # of work left, which pays for Ray's start
ATTEMPTS = 4  # of one batch, by workers that die


class BatchesFailed(RuntimeError):
    """The batches that are left cannot be done."""


@dataclass(frozen=True)
class BatchJob:
    """A workload that is its own host. `objective` turns a batch into its result."""

    objective: Callable[[bytes], bytes]

    def host(self) -> Self:
        return self

    def run(self, tasks: Sequence[bytes], team: object = None) -> list[bytes | str]:
        """Return each result, or a text that says what was raised."""
        try:
            return [self.objective(task) for task in tasks]
        except (Exception, SystemExit) as error:
            return [f"{type(error).__name__}: {error}"]


class BatchMap:
    """A worker holds one batch at a time, which is loaded only then and is all that it can lose.

    `workers` and `address` are a `Pool`'s. With a function for `workers` the work always begins
    in this process.
    """

    def __init__(
        self,
        function: Callable[[bytes], bytes],
        load: Callable[[int], bytes],
        workers: Workers,
        address: str | None,
        notify: Callable[[str], None],
    ) -> None:
        self._pool = Pool(BatchJob(function), workers, address, start_here=callable(workers))
        self._load, self._notify = load, notify
        self._waiting: deque[int] = deque()
        self._held: dict[int, int | None] = {}  # each worker's batch
        self._leaving: set[int] = set()
        self._deaths: Counter[int] = Counter()

    @property
    def remote_workers(self) -> int:
        return len(self._held) - (WORKER in self._held)

    def run(
        self, numbers: Iterable[int], stride: int = 0
    ) -> Generator[list[tuple[int, bytes]], None, None]:
        """Yield the batches that have finished, perhaps none, several times a second.

        With a `stride`, a batch is loaded only after the one that many before it was yielded.
        """
        self._waiting.extend(numbers)
        total = left = len(self._waiting)
        unseen = set(self._waiting) if stride else set()
        began = time.monotonic()
        with closing(self._pool) as pool:
            while left:
                pool.tasks_left = min(left, stride or left)
                pool.is_long = _is_long(time.monotonic() - began, total - left - 1, left)
                finished = [done for event in pool.poll(0.2) if (done := self._handle(event))]
                if finished and left == total:  # the first batch may have had to compile
                    began = time.monotonic()
                left -= len(finished)
                self._deal(lambda number: number - stride not in unseen)
                yield finished
                if stride:
                    unseen.difference_update(number for number, _ in finished)
                    self._deal(lambda number: number - stride not in unseen)

    def _deal(self, is_ready: Callable[[int], bool]) -> None:
        for worker in [worker for worker, number in self._held.items() if number is None]:
            if worker in self._leaving:
                del self._held[worker]
                self._pool.dismiss(worker)
            elif (number := next(filter(is_ready, self._waiting), None)) is not None:
                self._waiting.remove(number)
                self._held[worker] = number
                self._pool.submit(worker, number, [self._load(number)])

    def _handle(self, event: Event) -> tuple[int, bytes] | None:
        match event:
            case Done(worker, number, [result]) if self._held.get(worker) == number:
                self._held[worker] = None
                if not isinstance(result, bytes):
                    raise BatchesFailed(f"Batch {number} raised {result}")
                return number, result
            case Joined(worker):
                self._held[worker] = None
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
            case Broken(cause, refused):
                raise Refused(cause) if refused else BatchesFailed(cause)
        return None


def _is_long(seconds: float, done: int, left: int) -> bool:
    """`seconds` and `done` count from the end of the first batch. Before that, `done` is -1."""
    has_pace = seconds > (WORTH_RAY_SECONDS if done < 0 else TRIAL_SECONDS)
    return has_pace and left > 1 and seconds / max(done, 1) * left > WORTH_RAY_SECONDS
