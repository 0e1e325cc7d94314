"""Run a search to its end."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from queue import SimpleQueue

from skerry.cluster.blas import one_thread
from skerry.cluster.coordinator import Coordinator
from skerry.cluster.host import Job
from skerry.cluster.journal import read_history
from skerry.cluster.local import LocalExecutor
from skerry.cluster.outcome import Outcome, Progress, SearchFailed
from skerry.cluster.recorder import Recorder, read_population
from skerry.cluster.signals import stop_requests
from skerry.cluster.status import read_status
from skerry.cluster.store import RunStore
from skerry.islands.plan import resolve
from skerry.islands.settings import SearchSettings
from skerry.models.arrays import Floats
from skerry.models.objective import Objective

__all__ = ["SearchFailed", "read_history", "read_population", "read_status", "search"]


def search(
    objective: Objective,
    settings: SearchSettings,
    *,
    seed: int,
    workers: int | None = None,
    address: str | None = None,
    store: RunStore | None = None,
    checkpoint_epochs: int | None = None,
    starts: Floats | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    on_notice: Callable[[str], None] | None = None,
) -> Outcome:
    """Minimise `objective`, going on from the newest good checkpoint of a locked `store`."""
    notify = on_notice or (lambda text: None)
    job = Job(objective, resolve(settings, objective), int(seed), starts)
    with stop_requests() as interrupted, one_thread():
        recorder = Recorder(job, store, checkpoint_epochs, notify)
        if recorder.resumed:
            job = replace(job, starts=recorder.resumed.starts)
        with closing(LocalExecutor(job, SimpleQueue())) as executor:
            report = on_progress or (lambda progress: None)
            return Coordinator(job, executor, recorder, report, notify).run(interrupted)
