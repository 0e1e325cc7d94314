"""Chooses where a search runs, and moves it from this process to Ray when that pays."""

import math
import time
from collections.abc import Callable, Sequence
from queue import SimpleQueue

from skerry.cluster.ray.remote import RayExecutor, caller_has_ray
from skerry.cluster.ray.wire import Launch
from skerry.cluster.search.outcome import Progress
from skerry.cluster.workers.cores import check_workers, idle_cores_notice, usable_cores
from skerry.cluster.workers.executor import Broken, Event, Joined, Leaving, Notice, Task
from skerry.cluster.workers.host import Job
from skerry.cluster.workers.local import WORKER, LocalExecutor, drain
from skerry.islands.plan import useful_workers
from skerry.models.core.errors import InputError

TRIAL_SECONDS = 3.0  # in this process, before Ray is considered
RAY_START_SECONDS = 5.0


class Crew:
    """An executor made of the other two. It starts nothing until it is first polled."""

    def __init__(
        self,
        job: Job,
        workers: int | Callable[[], int] | None,
        address: str | None,
        start_here: bool = False,
    ) -> None:
        check_workers(workers, address)
        self._job = job
        self._workers = workers
        self._address = address or None
        self._events: SimpleQueue[Event] = SimpleQueue()
        self._local: LocalExecutor | None = None
        self._ray: RayExecutor | None = None
        self._size = 0
        self._first: Progress | None = None
        self._latest: Progress | None = None
        self._on_trial = start_here or (workers is None and not address)
        self._moving = False  # Ray is starting, while this process searches

    def now(self) -> float:
        return time.monotonic()

    def submit(self, worker: int, ticket: int, tasks: Sequence[Task]) -> None:
        self._owner(worker).submit(worker, ticket, tasks)

    def dismiss(self, worker: int) -> None:
        self._owner(worker).dismiss(worker)

    def poll(self, timeout: float) -> list[Event]:
        if not (self._local or self._ray):
            if self._on_trial or self._workers == 0:
                self._local = LocalExecutor(self._job, self._events)
            else:
                self._start_ray()
        if self._first and self._latest:
            self._review(self._first, self._latest)
            self._latest = None
        events = drain(self._events, timeout)
        if self._moving:
            for event in events:
                if isinstance(event, Broken) and not self._address:
                    self._stay(event.cause)
                    return [e for e in events if not isinstance(e, Broken | Joined)]
                if isinstance(event, Joined) and event.remote:
                    self._moving = False
                    return [*events, Leaving(WORKER)]
        return events

    def note(self, progress: Progress) -> None:
        self._first, self._latest = self._first or progress, progress

    def _review(self, first: Progress, progress: Progress) -> None:
        """Follow a changing number of workers, or move a run that has proved long."""
        if self._ray and callable(self._workers) and (size := self._workers()) != self._size:
            self._size = size
            self._ray.resize(size)
        elif (
            self._on_trial
            and progress.seconds - first.seconds >= TRIAL_SECONDS
            and self._seconds_left(first, progress) > RAY_START_SECONDS
            and (self._address or not callable(self._workers) or self._workers() > 1)
        ):
            self._on_trial = False
            try:
                self._start_ray()
            except InputError as error:
                self._stay(str(error))
            self._moving = self._ray is not None

    def close(self) -> None:
        for executor in (self._ray, self._local):
            if executor:
                executor.close()
        self._ray = self._local = None

    def _owner(self, worker: int) -> LocalExecutor | RayExecutor:
        owner = self._local if worker == WORKER else self._ray
        assert owner
        return owner

    def _stay(self, cause: str) -> None:
        if self._ray:
            self._ray.close()
        self._ray, self._moving = None, False
        for event in drain(self._events, 0):
            if not isinstance(event, Broken | Joined):
                self._events.put(event)
        self._events.put(Notice(f"The search stays in this process, on one core. {cause}"))

    def _start_ray(self) -> None:
        job, workers = self._job, self._workers
        useful = useful_workers(job.settings, job.objective)
        address = self._address or ("auto" if caller_has_ray() else None)
        if callable(workers):
            self._size = workers()
        elif workers is None and address:
            self._size = useful
        else:
            cores = workers or usable_cores()
            self._size = workers or min(cores, useful)
            if cores > useful:
                self._events.put(Notice(idle_cores_notice(cores, useful)))
            if not address and self._size > (allowed := usable_cores()):
                self._events.put(Notice(f"{self._size} workers have to share {allowed} cores."))
        if self._local and self._size == 1 and not self._address:
            return

        launch = Launch.from_here(
            job=_pickled(job),
            address=address,
            workers=self._size,
            islands=job.islands,
            useful=useful if workers is None and address else None,
        )
        self._ray = RayExecutor(launch, self._events)

    def _seconds_left(self, first: Progress, now: Progress) -> float:
        """Estimate when the limits end the run, from its pace so far."""
        stop, elapsed = self._job.settings.stop, now.seconds - first.seconds
        interval = self._job.settings.migration.interval
        counts = [
            (stop.max_epochs, first.epoch, now.epoch),
            (stop.max_generations, first.epoch * interval, now.epoch * interval),
            (stop.max_evaluations, first.evaluations, now.evaluations),
            (stop.max_seconds, first.seconds, now.seconds),
        ]
        left = [
            (limit - count) * elapsed / (count - start) if count > start else math.inf
            for limit, start, count in counts
            if limit is not None
        ]
        return (max if stop.require == "all" else min)(left, default=math.inf)


def _pickled(job: Job) -> bytes:
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(job))
    except Exception as error:
        raise InputError(
            f"The problem cannot be sent to workers: {error}. "
            "Keep open files, locks and connections out of it, or use 0 workers."
        ) from error
