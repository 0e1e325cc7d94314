"""Run a search to its end."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from skerry.cluster.blas import one_thread
from skerry.cluster.coordinator import Coordinator
from skerry.cluster.crew import Crew
from skerry.cluster.host import Job
from skerry.cluster.journal import read_history
from skerry.cluster.outcome import Outcome, Progress, SearchFailed
from skerry.cluster.recorder import Recorder
from skerry.cluster.signals import stop_requests
from skerry.cluster.status import read_status
from skerry.cluster.store import RunStore
from skerry.islands.plan import resolve
from skerry.islands.settings import SearchSettings
from skerry.models.arrays import Floats
from skerry.models.errors import InputError
from skerry.models.objective import Objective

__all__ = ["SearchFailed", "read_history", "read_status", "search"]


def search(
    objective: Objective,
    settings: SearchSettings,
    *,
    seed: int,
    workers: int | Callable[[], int] | None = None,
    address: str | None = None,
    start_here: bool = False,
    store: RunStore | None = None,
    checkpoint_epochs: int | None = None,
    starts: Floats | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    on_notice: Callable[[str], None] | None = None,
) -> Outcome:
    """Minimise `objective`, going on from the newest good checkpoint of a locked `store`.

    `workers` and `address` change only the speed. 0 workers is this process, and with neither a
    run starts here and moves to Ray if it proves long. A function for `workers` is asked several
    times a second how many actors the run may hold, which may be none for a while. Such a run
    too begins in this process if told to `start_here`.

    Raises `SearchFailed` when an error repeats, and `InputError` when every candidate fails or
    the cluster cannot be used.
    """
    if checkpoint_epochs is not None and checkpoint_epochs < 1:
        raise InputError(f"checkpoint_epochs cannot be {checkpoint_epochs}. Make it 1 or more.")
    notify = on_notice or (lambda text: None)
    job = Job(objective, resolve(settings, objective), int(seed), starts)
    with stop_requests() as interrupted, one_thread():
        recorder = Recorder(job, store, checkpoint_epochs, notify)
        if recorder.resumed:
            job = replace(job, starts=recorder.resumed.starts)
        with closing(Crew(job, workers, address, start_here)) as crew:

            def report(progress: Progress) -> None:
                crew.note(progress)
                if on_progress:
                    on_progress(progress)

            outcome = Coordinator(job, crew, recorder, report, notify).run(interrupted)
    if outcome.cost == math.inf and outcome.stop_reason != "interrupted":
        # Time ran out within the first epoch, so all that can be offered is the start values.
        return replace(outcome, cost=float(objective.assess(outcome.x[None]).costs[0]))
    return outcome
