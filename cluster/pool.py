"""Places work on workers: in this process, on Ray, or first one and then the other."""

import time
from collections.abc import Sequence
from queue import Empty, SimpleQueue

from skerry.cluster.ray.remote import RayExecutor, caller_has_ray
from skerry.cluster.ray.wire import Launch
from skerry.cluster.workers.cores import (
    MOST_WORKERS,
    Workers,
    allowed_now,
    check_workers,
    idle_cores_notice,
    usable_cores,
)
from skerry.cluster.workers.executor import Broken, Event, Joined, Leaving, Notice, Workload
from skerry.cluster.workers.local import WORKER, LocalExecutor
from skerry.models.core.errors import InputError

FIRST_WORKERS = 16  # asked of a cluster for work of any width; more are asked for as these join


class Pool:
    """The executor of searches, screens and analyses. It starts nothing until it is first polled.

    0 `workers` is this process. A function is asked at every poll how many actors the work may
    hold, which may be none for a while. With neither `workers` nor `address`, or if told to
    `start_here`, the work begins in this process and moves to Ray once it `is_long`.

    `useful` is how many workers it can keep busy, if there is such a limit. Only `leaders` of
    them are given tasks, and the others take parts of those tasks' steps.
    """

    def __init__(
        self,
        workload: Workload,
        workers: Workers,
        address: str | None,
        start_here: bool = False,
        useful: int = MOST_WORKERS,
        leaders: int = MOST_WORKERS,
    ) -> None:
        check_workers(workers, address)
        self.is_long = False  # these two are for the client to keep up to date
        self.tasks_left = MOST_WORKERS
        self._workload, self._workers, self._address = workload, workers, address or None
        self._cluster = address or ("auto" if caller_has_ray() else None)
        self._useful, self._leaders, self._cores = useful, leaders, usable_cores()
        self._events: SimpleQueue[Event] = SimpleQueue()
        self._local: LocalExecutor | None = None
        self._ray: RayExecutor | None = None
        self._size = self._joined = 0
        self._on_trial = start_here or (workers is None and not address)

    def now(self) -> float:
        return time.monotonic()

    def submit(self, worker: int, ticket: int, tasks: Sequence[object]) -> None:
        self._owner(worker).submit(worker, ticket, tasks)

    def dismiss(self, worker: int) -> None:
        self._owner(worker).dismiss(worker)

    def poll(self, timeout: float) -> list[Event]:
        self._adjust()
        try:
            first = self._events.get(timeout=timeout)
        except Empty:
            return []
        events = [first, *(self._events.get() for _ in range(self._events.qsize()))]
        return [passed for event in events for passed in self._pass_on(event)]

    def close(self) -> None:
        for executor in (self._ray, self._local):
            if executor:
                executor.close()
        self._ray = self._local = None

    def _owner(self, worker: int) -> LocalExecutor | RayExecutor:
        owner = self._local if worker == WORKER else self._ray
        assert owner
        return owner

    def _adjust(self) -> None:
        """Start, follow a changing number of workers, or move work that has proved long."""
        if self._ray:
            if (size := self._wanted()) != self._size:
                self._size = size
                self._ray.resize(size)
        elif self._local:
            has_share = self._address or not callable(self._workers) or self._workers() > 1
            if self._on_trial and self.is_long and has_share:
                self._on_trial = False
                try:
                    self._start_ray()
                except InputError as error:
                    self._events.put(_staying(str(error)))
        elif self._on_trial or self._workers == 0:
            self._local = LocalExecutor(self._workload, self._events)
        else:
            self._start_ray()

    def _pass_on(self, event: Event) -> list[Event]:
        """This process works on until Ray's first worker joins, and for good if none does."""
        match event:
            case Broken() | Joined(remote=True) if not self._ray:
                return []
            case Broken() if self._ray and self._local and not (self._joined or self._address):
                self._ray.close()
                self._ray = None
                return [_staying(event.cause)]
            case Joined(remote=True):
                self._joined += 1
                if self._local and self._joined == 1:
                    return [event, Leaving(WORKER)]
        return [event]

    def _wanted(self) -> int:
        if (allowed := allowed_now(self._workers)) is not None:
            size = allowed
        elif not self._cluster:
            size = min(self._cores, self._useful)
        elif self._useful < MOST_WORKERS:
            size = self._useful
        else:
            size = FIRST_WORKERS + 2 * self._joined
        return min(size, max(self.tasks_left, self._size))

    def _start_ray(self) -> None:
        self._size, useful = self._wanted(), self._useful
        takes_all = self._workers is None and self._cluster  # Ray will count the cores
        if not (takes_all or callable(self._workers)):
            if (cores := self._workers or self._cores) > useful:
                self._events.put(Notice(idle_cores_notice(cores, useful)))
            if not self._cluster and self._size > self._cores:
                self._events.put(Notice(f"{self._size} workers have to share {self._cores} cores."))
        if self._local and self._size == 1 and not self._address:
            return
        launch = Launch(
            job=_pickled(self._workload),
            address=self._cluster,
            workers=self._size,
            leaders=self._leaders,
            useful=useful if takes_all else None,
        )
        self._ray = RayExecutor(launch, self._events)


def _staying(cause: str) -> Notice:
    return Notice(f"The work stays in this process, on one core. {cause}")


def _pickled(workload: Workload) -> bytes:
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(workload))
    except Exception as error:
        raise InputError(
            f"The problem cannot be sent to workers: {error}. "
            "Keep open files, locks and connections out of it, or use 0 workers."
        ) from error
