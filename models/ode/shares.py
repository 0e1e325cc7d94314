"""Divides the jobs of one simulation among a team, with the same outcome as on one worker.

Jobs are independent, except that a candidate skips those that have not begun when one has failed.
Which those are depends on the division. So a candidate's first failure, in the order in which one
worker would begin its jobs, is the only one that is reported, and no later job's work is counted.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.objective import Status
from skerry.models.core.team import TASK_WORK, WORKER_WORK, Sharing
from skerry.models.integrator.lanes import Job
from skerry.models.ode.solver import Batch, Jobs, Solver
from skerry.models.ode.sparse import expand

_USUAL_STEPS = 100  # of the stiff method in a job, before any has been run
_DIVISIBLE = 0.01  # the work of one candidate, at that many steps


@dataclass(frozen=True, eq=False)
class _Outcomes:
    """Those of some jobs. Every array but the last has a row for each."""

    status: Ints
    signature: Ints
    attempts: Ints  # in its shared equilibration, by the explicit method and by the stiff, or -1
    costs: Floats
    ends: Floats
    outputs: Floats  # those of each job in turn

    def __add__(self, later: "_Outcomes") -> "_Outcomes":
        names = (field.name for field in fields(self))
        return _Outcomes(*(np.concatenate([getattr(self, n), getattr(later, n)]) for n in names))

    def up_to_failure(self, candidates: Ints, equilibrations: Ints) -> "_Outcomes":
        """Leave out what follows each candidate's first failure.

        `equilibrations` numbers those of the jobs in the order in which they begin.
        """
        jobs = np.arange(len(candidates))
        turns = np.column_stack([equilibrations, jobs, jobs]) + len(jobs) * np.arange(3)
        last = np.where(self.attempts >= 0, turns, -1).max(axis=1)
        is_undefined = (self.status == Status.OK) & ~np.isfinite(self.costs)
        status = np.where(is_undefined, Status.UNDEFINED.value, self.status)
        failure, failed = np.full(candidates.max() + 1, 3 * len(jobs)), status > Status.REJECTED
        np.minimum.at(failure, candidates[failed], last[failed])
        limit = failure[candidates]
        return replace(
            self,
            status=np.where(last > limit, Status.REJECTED.value, status),
            attempts=np.where(turns > limit[:, None], -1, self.attempts),
        )


class SharingSolver(Solver, Sharing):
    """It uses as much of a team as pays."""

    def useful_workers(self, jobs: int) -> int:
        """Say how many workers are worth holding for steps of so many jobs."""
        return self._shares_of(jobs, self._usual_work / WORKER_WORK)

    @cached_property
    def is_divisible(self) -> bool:
        """Whether candidates are worth dividing, at the price of running past a cutoff."""
        return len(self._timetable.experiments) * self._usual_work > _DIVISIBLE

    def outcomes(self, batch: Batch, width: int) -> _Outcomes:
        """Run a share of a batch whose candidates have this many outputs."""
        jobs = super()._run_batch(batch, outputs := np.zeros((len(batch.values), width)))
        origin, own = jobs[Job.ORIGIN], jobs.attempts[:, jobs.shared :]
        return _Outcomes(
            jobs[Job.STATUS],
            jobs[Job.SIGNATURE],
            np.column_stack([np.where(origin < 0, -1, jobs.attempts[1, origin]), *own]),
            jobs.costs,
            jobs.ends[jobs.shared :],
            outputs[self._cells(batch)] if width else np.zeros(0),
        )

    def _run_batch(self, batch: Batch, outputs: Floats) -> Jobs:
        team, kind, workers = self._team, (batch.effort.tolerance, batch.effort.hasty), 1
        if team and (self.is_divisible or not batch.gives_up):
            each = self._job_work.get(kind, self._usual_work) / TASK_WORK
            workers = min(team.size, self._shares_of(len(batch.candidates), each))
        if team and workers > 1:
            shares = (
                _share(batch, each)
                for each in np.array_split(np.arange(len(batch.candidates)), workers)
            )
            found = team.sum([self._call("outcomes", each, outputs.shape[1]) for each in shares])
            jobs = self._joined(batch, found, outputs)
        elif batch.gives_up and self.is_divisible:
            found = self.outcomes(_share(batch, np.arange(len(batch.candidates))), outputs.shape[1])
            jobs = self._joined(batch, found, outputs)
        else:
            jobs = super()._run_batch(batch, outputs)
        if team and not jobs[Job.STATUS].any():
            self._job_work[kind] = jobs.work / len(batch.candidates)
        return jobs

    def _shares_of(self, jobs: int, each: float) -> int:
        """`each` job is worth this part of a share. Every share must also fill its lanes."""
        return max(1, min(int(jobs * each), -(-jobs // self._system.lanes(1, True))))

    def _joined(self, batch: Batch, found: _Outcomes, outputs: Floats) -> Jobs:
        table, shared = self._table(batch.candidates, batch.experiments)
        origin, before = table[Job.ORIGIN, shared:], np.full((2, shared), -1)
        if batch.gives_up:
            found = found.up_to_failure(batch.candidates, origin)
        if outputs.size:
            outputs[self._cells(batch)] = found.outputs
        before[1, origin[origin >= 0]] = found.attempts[origin >= 0, 0]
        explicit, stiff = attempts = np.hstack([before, found.attempts[:, 1:].T])
        table[Job.ATTEMPTS] = np.where(stiff < 0, np.maximum(explicit, 0), stiff)
        table[Job.STATUS, shared:], table[Job.SIGNATURE, shared:] = found.status, found.signature
        ends = np.vstack([np.zeros((shared, found.ends.shape[1])), found.ends])
        return Jobs(table, shared, found.costs, ends, self._work(attempts, shared), attempts)

    def _cells(self, batch: Batch) -> tuple[Ints, Ints]:
        """Return the rows and columns of the outputs of each job in turn."""
        job, columns = expand(self._timetable.row_start * self._watched, batch.experiments)
        return batch.candidates[job], columns

    @cached_property
    def _usual_work(self) -> float:
        return self._work(np.tile([[-1], [_USUAL_STEPS]], 160), 0) / 160

    @cached_property
    def _job_work(self) -> dict[tuple[float, bool], float]:
        """In the last batch of each kind that had no failure."""
        return {}


def _share(batch: Batch, jobs: Ints) -> Batch:
    rows, candidates = np.unique(batch.candidates[jobs], return_inverse=True)
    return replace(
        batch,
        values=batch.values[rows] if len(rows) < len(batch.values) else batch.values,
        candidates=candidates,
        experiments=batch.experiments[jobs],
        effort=replace(batch.effort, cutoff=np.inf),
    )
