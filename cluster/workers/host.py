"""What a worker does with its tasks, in any executor."""

import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass

from skerry.cluster.workers.executor import Finished, Raised, Result, Task
from skerry.islands.core.settings import SearchSettings
from skerry.islands.core.stored import to_arrays
from skerry.islands.core.team import Team
from skerry.islands.epoch import run_epoch
from skerry.islands.state import IslandState
from skerry.models.core.arrays import Floats
from skerry.models.core.objective import Objective

BATCH_LIMIT_SECONDS = 0.25  # a batch that proves this slow hands its other tasks back


@dataclass(frozen=True, eq=False)
class Job:
    """Everything that is the same for all the epochs of a search."""

    objective: Objective
    settings: SearchSettings  # resolved
    seed: int
    starts: Floats | None = None

    @property
    def islands(self) -> int:
        assert self.settings.islands is not None
        return self.settings.islands

    def host(self) -> "Host":
        return Host(self)


class Host:
    """Runs epochs, and keeps the states that it was not asked to send back."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._kept: dict[int, tuple[int, IslandState]] = {}  # by island: next epoch and state

    def run(self, tasks: Sequence[Task], team: Team | None = None) -> list[Result]:
        deadline = time.monotonic() + BATCH_LIMIT_SECONDS
        return [self._run(task, team) if time.monotonic() < deadline else None for task in tasks]

    def _run(self, task: Task, team: Team | None) -> Result:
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
