"""Run a search to its end."""

import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from skerry.cluster.pool import Pool
from skerry.cluster.search.checkpoint import Checkpoint
from skerry.cluster.search.coordinator import TOO_LOOSE, Coordinator
from skerry.cluster.search.job import SearchJob
from skerry.cluster.search.outcome import Outcome, Progress
from skerry.cluster.search.recorder import Recorder
from skerry.cluster.storage.store import RunStore
from skerry.cluster.workers.blas import one_thread
from skerry.cluster.workers.cores import Workers
from skerry.cluster.workers.platforms import is_repeatable
from skerry.cluster.workers.signals import stop_requests
from skerry.islands.core.settings import SearchSettings
from skerry.islands.core.tolerances import CostTolerances
from skerry.islands.local.sparsity import priced
from skerry.islands.plan import resolve, useful_workers
from skerry.models.core.arrays import Floats
from skerry.models.core.errors import InputError
from skerry.models.core.objective import Objective

TRIAL_SECONDS = 3.0  # in this process, before Ray is considered
RAY_START_SECONDS = 5.0
_ANEW = "The islands begin again, some of them from that fit."


class AccuracyLevels(Protocol):
    """Ever more exact forms of an objective, which is itself level 0."""

    def objective(self, level: int) -> Objective: ...

    def is_too_loose(self, level: int, x: Floats) -> bool:
        """Tell whether there is a next level, and it gives another cost."""
        ...


def search(
    objective: Objective,
    settings: SearchSettings,
    *,
    seed: int,
    workers: Workers = None,
    address: str | None = None,
    start_here: bool = False,
    store: RunStore | None = None,
    checkpoint_epochs: int | None = None,
    starts: Floats | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    on_notice: Callable[[str], None] | None = None,
    tightenings: AccuracyLevels | None = None,
) -> Outcome:
    """Minimise `objective`, going on from the newest good checkpoint of a locked `store`.

    `workers`, `address` and `start_here` are a `Pool`'s, and change only the speed.

    A search that has converged on a cost that `tightenings` refutes goes on at their next level.
    The caller writes the final tables and status.

    Raises `SearchFailed` when an error repeats, and `InputError` when every candidate fails or
    the cluster cannot be used.
    """
    if checkpoint_epochs is not None and checkpoint_epochs < 1:
        raise InputError(f"checkpoint_epochs cannot be {checkpoint_epochs}. Make it 1 or more.")
    notify = on_notice or (lambda text: None)
    job = SearchJob(objective, resolve(settings, objective), int(seed), starts)
    with stop_requests() as interrupted, one_thread():
        recorder = Recorder(job, store, checkpoint_epochs, notify)
        if resumed := recorder.resumed:
            level = resumed.tally.tightening
            objective = tightenings.objective(level) if tightenings else objective
            job = replace(job, objective=objective, starts=resumed.starts)
            if not (is_repeatable(resumed.tally.platforms) or _still_holds(resumed, job)):
                notify("The checkpoint's best cost is not what this skerry simulates. " + _ANEW)
                recorder.resumed = _afresh(resumed, job, level)
        while True:
            level = recorder.resumed.tally.tightening if recorder.resumed else 0
            check = partial(tightenings.is_too_loose, level) if tightenings else lambda x: False
            useful = useful_workers(job.settings, job.objective)
            with closing(Pool(job, workers, address, start_here, useful, job.islands)) as pool:
                report = _reporter(pool, job.settings, on_progress)
                coordinator = Coordinator(job, pool, recorder, report, notify, check)
                outcome = coordinator.run(interrupted)
            if not (tightenings and outcome.stop_reason == TOO_LOOSE):
                break
            notify("A tighter simulation gives the best fit another cost. " + _ANEW)
            objective = tightenings.objective(level + 1)
            job = replace(job, objective=objective, starts=None)
            recorder.resumed = _afresh(coordinator.checkpoint(), job, level + 1)
    if outcome.cost == math.inf and outcome.stop_reason != "interrupted":
        # Time ran out within the first epoch, so all that can be offered is the start values.
        return replace(outcome, cost=float(objective.assess(outcome.x[None]).costs[0]))
    return outcome


def _reporter(
    pool: Pool, settings: SearchSettings, watch: Callable[[Progress], None] | None
) -> Callable[[Progress], None]:
    """Pass each report on, and tell the pool whether the run has proved long."""
    first: Progress | None = None

    def report(now: Progress) -> None:
        nonlocal first
        first = first or now
        has_pace = now.seconds - first.seconds >= TRIAL_SECONDS
        pool.is_long = has_pace and _seconds_left(settings, first, now) > RAY_START_SECONDS
        if watch:
            watch(now)

    return report


def _seconds_left(settings: SearchSettings, first: Progress, now: Progress) -> float:
    """Estimate when the limits end the run, from its pace so far."""
    stop, interval = settings.stop, settings.migration.interval
    counts = [
        (stop.max_epochs, first.epoch, now.epoch),
        (stop.max_generations, first.epoch * interval, now.epoch * interval),
        (stop.max_evaluations, first.evaluations, now.evaluations),
        (stop.max_seconds, first.seconds, now.seconds),
    ]
    elapsed = now.seconds - first.seconds
    left = [
        (limit - count) * elapsed / (count - start) if count > start else math.inf
        for limit, start, count in counts
        if limit is not None
    ]
    return (max if stop.require == "all" else min)(left, default=math.inf)


def _cost(checkpoint: Checkpoint, job: SearchJob) -> float:
    if (x := checkpoint.tally.x) is None:
        return math.inf
    return float(priced(job.objective, job.settings.sparsity).assess(np.array([x])).costs[0])


def _still_holds(checkpoint: Checkpoint, job: SearchJob) -> bool:
    """Tell whether its costs are this objective's. Another version may simulate differently."""
    now, then = _cost(checkpoint, job), checkpoint.tally.cost
    return now == then or abs(now - then) <= CostTolerances.of(job.objective).margin(min(now, then))


def _afresh(checkpoint: Checkpoint, job: SearchJob, level: int) -> Checkpoint:
    tally = checkpoint.tally.afresh(_cost(checkpoint, job), level)
    return Checkpoint(tally, checkpoint.saved.outdated(), None)
