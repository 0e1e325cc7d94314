"""A search as a pool's workload: its tasks, their results, and what a worker does with them."""

import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass

from skerry.islands.core.population import Population
from skerry.islands.core.report import EpochReport
from skerry.islands.core.settings import SearchSettings
from skerry.islands.core.stored import to_arrays
from skerry.islands.epoch import run_epoch
from skerry.islands.plan import useful_workers
from skerry.islands.state import IslandState
from skerry.models.core.arrays import Floats
from skerry.models.core.objective import Objective
from skerry.models.core.team import Team

BATCH_LIMIT_SECONDS = 0.25  # a batch that proves this slow hands its other tasks back


@dataclass(frozen=True, eq=False)
class EpochTask:
    """One epoch of one island."""

    island: int
    epoch: int
    state: IslandState | None  # None at epoch 0, and when the worker kept the last state
    immigrants: Population | None
    snapshot: bool  # whether to send the new state back, or keep it


@dataclass(frozen=True, eq=False)
class Finished:
    report: EpochReport
    seconds: float
    state: IslandState | None
    size: int  # of the state, in bytes


@dataclass(frozen=True)
class Raised:
    summary: str
    traceback: str


@dataclass(frozen=True, eq=False)
class SearchJob:
    """Everything that is the same for all the epochs of a search."""

    objective: Objective
    settings: SearchSettings  # resolved
    seed: int
    starts: Floats | None = None

    @property
    def islands(self) -> int:
        assert self.settings.islands is not None
        return self.settings.islands

    def host(self) -> "EpochHost":
        return EpochHost(self)


class EpochHost:
    """Runs epochs, and keeps the states that it was not asked to send back."""

    def __init__(self, job: SearchJob) -> None:
        self._job = job
        # This plans the parts of a step, which a helper would else do while its leader waits.
        useful_workers(job.settings, job.objective)
        self._kept: dict[int, tuple[int, IslandState]] = {}  # by island: next epoch and state

    def run(
        self, tasks: Sequence[EpochTask], team: Team | None = None
    ) -> list[Finished | Raised | None]:
        """The result of a task that was not run is None."""
        deadline = time.monotonic() + BATCH_LIMIT_SECONDS
        return [self._run(task, team) if time.monotonic() < deadline else None for task in tasks]

    def _run(self, task: EpochTask, team: Team | None) -> Finished | Raised | None:
        job, state, began = self._job, task.state, time.monotonic()
        kept = self._kept.pop(task.island, None)
        if state is None and task.epoch > 0:
            if kept is None or kept[0] != task.epoch:
                return None
            state = kept[1]
        try:
            state, report = run_epoch(
                job.objective,
                job.settings,
                state,
                task.immigrants,
                seed=job.seed,
                island=task.island,
                epoch=task.epoch,
                starts=job.starts if task.epoch == 0 else None,
                team=team,
            )
        except (Exception, SystemExit) as error:
            return Raised(f"{type(error).__name__}: {error}", traceback.format_exc())
        if not task.snapshot:
            self._kept[task.island] = (task.epoch + 1, state)
        size = sum(array.nbytes for array in to_arrays(state).values())
        return Finished(report, time.monotonic() - began, state if task.snapshot else None, size)
