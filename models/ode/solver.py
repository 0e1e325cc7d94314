"""Runs the integrator: first the explicit method, then the stiff one for the jobs that ask."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.objective import Status
from skerry.models.formulas.expression import TIME
from skerry.models.integrator.lanes import STIFF, Job
from skerry.models.integrator.stepping import Method
from skerry.models.kernel.workspace import with_scratch
from skerry.models.ode.system import IntegratorOptions, System
from skerry.models.ode.timetable import Timetable
from skerry.models.ode.trajectory import Size, Tape, Trajectory

STEP_LIMIT = 20_000
"""Attempted steps per experiment and method at a tolerance of 1e-7, beside a few for each
segment and output."""

OPERATIONS_PER_WORK = 3e9
"""Operations on 16 lanes in one unit of work, which is then about a second."""

TIGHTER = 1e-2
"""What each level of tightening does to the tolerance."""

_CAPPED_STEPS = 100  # over the measured span, at least, for each level of tightening
_RADIUS = 3.0  # times the root of the tolerance: how near a steady state Newton's method takes over
_TIGHTEST = 1e-13  # the rates themselves are no more exact
_WAITING = -1  # the status of a job for the explicit method

CALL_WORK = 6e-5
"""What Python spends around one call of a kernel."""


@dataclass(frozen=True)
class Effort:
    """How exactly to integrate, and when to give up."""

    tolerance: float
    cutoff: float = np.inf  # on the cost
    patience: float = 1.0  # the share of the step limit
    looser: float = 1.0  # times the tolerance, except on the way to a steady state
    seeking_steps: float = np.inf  # a lower limit for that way, as `Solution.steps` counts them
    timed_steps: float = np.inf  # and one for any other way
    hasty: bool = False  # any stable steady state will do, though it may not be the one reached


@dataclass(frozen=True, eq=False)
class Batch:
    """Jobs, each of which is one row of slot values in one experiment."""

    values: Floats
    candidates: Ints
    experiments: Ints
    effort: Effort
    gives_up: bool = False  # on a candidate's other jobs, once it has failed or passed the cutoff
    keeps_ends: bool = False


@dataclass(frozen=True, eq=False)
class Solution:
    """The outcome for each candidate."""

    status: Ints
    costs: Floats  # the weighted squared distance of the outputs from the targets
    outputs: Floats  # (candidates, rows * watched states), if they were kept
    work: float
    steps: Floats  # the most that one of its jobs attempted, scaled to a tolerance of 1e-5


@dataclass(frozen=True, eq=False)
class Jobs:
    """The outcome of some jobs. The table begins with the equilibrations that they share."""

    table: Ints
    shared: int
    costs: Floats
    ends: Floats
    work: float
    attempts: Ints  # (2, jobs), by the explicit method and by the stiff; -1 where one was not used

    def __getitem__(self, row: Job) -> Ints:
        return self.table[row, self.shared :]


class Solver:
    """Integrates the experiments of a timetable."""

    def __init__(
        self,
        system: System,
        timetable: Timetable,
        scale: Floats,
        tracking: Mapping[str, Any],
        watch: Ints,
        targets: Floats,
        tightening: int,
    ) -> None:
        """`targets` is (rows, watched states, 2): a value and the reciprocal of its sd."""
        self._system, self._timetable, self._watched = system, timetable, len(watch)
        self._scale = scale
        self._operations = [system.step_operations(stiff) for stiff in (False, True)]
        self._size, self._tightening = Size(64, 256), tightening
        self._spare_steps = 20 * len(timetable.segments) + len(timetable.row_time)
        self._settling = int(timetable.settles.sum())
        self._stiff_method = Method.SETTLING if self._settling else Method.STIFF
        self._plan = _plan(timetable)
        self._shares = bool((timetable.equilibration >= 0).any())
        self._kernel = lru_cache(64)(self._bind)
        self._fixed = {
            **timetable.arguments(),
            "latches": system.latches,
            "scale": scale,
            "inverse_scale": 1 / scale,
            **tracking,
            "probe": _probe(len(scale)) * (np.array(system.states) != TIME),
            "watch": watch,
            "watched": len(watch),
            "targets": targets,
            "longest_step": (timetable.span / (_CAPPED_STEPS * tightening) if tightening else 0.0)
            or np.inf,
        }

    def solve(self, values: Floats, effort: Effort, keep: bool) -> Solution:
        """Integrate each row of slot values, and with `keep`, return the outputs too."""
        candidates, experiments = len(values), self._timetable.experiments
        width = len(self._timetable.row_time) * self._watched
        outputs = np.zeros((candidates, width * keep))
        # Experiment by experiment, so that a candidate that has lost skips the later ones.
        place, candidate = np.divmod(np.arange(candidates * len(experiments)), candidates)
        batch = Batch(values, candidate, experiments[place], effort, gives_up=True)
        jobs = self._run_batch(batch, outputs)
        status = jobs[Job.STATUS].reshape(-1, candidates)
        worst = np.where(np.isfinite(values).all(axis=1), status.max(axis=0), Status.UNDEFINED)
        # cumsum adds in one order, whatever the shape.
        costs = jobs.costs.reshape(-1, candidates).cumsum(axis=0)[-1]
        steps = np.zeros(candidates, np.int64)
        np.maximum.at(steps, jobs.table[Job.CANDIDATE], jobs.table[Job.ATTEMPTS])
        return Solution(worst, costs, outputs, jobs.work, steps / self._pace(effort))

    def ends(self, values: Floats, experiments: Ints, effort: Effort) -> tuple[Floats, float]:
        """Return the last states of each of these experiments, or NaN, and the work."""
        batch = Batch(values[None], 0 * experiments, experiments, effort, keeps_ends=True)
        jobs = self._run_batch(batch, np.zeros((1, 0)))
        states = jobs.ends[jobs.shared :, : len(self._scale)]
        return np.where(jobs[Job.STATUS][:, None] > 0, np.nan, states), jobs.work

    def run_jobs(
        self, values: Floats, pairs: tuple[Ints, Ints], effort: Effort, outputs: Floats
    ) -> tuple[Ints, Ints, float]:
        """Integrate these pairs of a row and an experiment, into those rows of `outputs`.

        Return each one's status and the signature of its steps, and the work.
        """
        jobs = self._run_batch(Batch(values, *pairs, effort), outputs)
        return jobs[Job.STATUS], jobs[Job.SIGNATURE], jobs.work

    def record(
        self, values: Floats, courses: Ints, effort: Effort, whole_path: bool = False
    ) -> Trajectory | None:
        """Integrate one row of slot values and keep the steps. Return None if that fails.

        The `whole_path` has the way to each steady state too, and goes as far as a failure.
        """
        timetable = self._timetable
        count = len(courses) + len(set(timetable.equilibration[courses].tolist()) - {-1})
        batch = Batch(values[None], 0 * courses, courses, effort)
        outputs = len(timetable.row_time), self._watched
        while True:
            tape = Tape(self._system, outputs, count, size := self._size)
            jobs = self._run(batch, whole_path=whole_path, **tape.arguments)
            if jobs[Job.STATUS].any() and not whole_path:
                return None
            needed, given = np.array(tape.needed(jobs.table)), np.array(size)
            # A second integration is dear, and pages that are never written cost nothing.
            self._size = Size(*np.maximum(2 * needed + 1, given - given // 8).tolist())
            if (needed <= given).all():
                return tape.trajectory(jobs.table, jobs.shared, jobs.work)

    def _run_batch(self, batch: Batch, outputs: Floats) -> Jobs:
        """`outputs` has a row for each candidate, and no columns if none are wanted."""
        return self._run(
            batch,
            outputs=outputs if outputs.size else np.zeros((1, self._watched)),
            candidate_stride=outputs.shape[1],
            row_stride=self._watched if outputs.size else 0,
        )

    def _run(self, batch: Batch, **given: Any) -> Jobs:
        """First come the shared equilibrations, then the explicit method, then the stiff one."""
        system, values, effort = self._system, batch.values, batch.effort
        table, shared = self._table(batch.candidates, batch.experiments)
        count, status, origin = table.shape[1], table[Job.STATUS], table[Job.ORIGIN]
        ends = np.empty((count if batch.keeps_ends else shared, len(self._scale) + system.latches))
        costs, spent = np.zeros(count), np.where(np.isfinite(values).all(axis=1), 0.0, np.inf)
        tight = max(effort.tolerance * TIGHTER**self._tightening, _TIGHTEST)
        tolerance = max(effort.tolerance * effort.looser * TIGHTER**self._tightening, _TIGHTEST)
        steps, seeking = (
            STEP_LIMIT * effort.patience * (1e-7 / each) ** 0.25 + self._spare_steps
            for each in (tolerance, tight)
        )

        def run(queue: Ints, stiff: bool) -> None:
            if not len(queue):
                return
            table[Job.QUEUE, : len(queue)] = queue
            status[queue], table[Job.ATTEMPTS, queue] = Status.REJECTED.value, 0
            method = self._stiff_method if stiff else Method.EXPLICIT
            # The kernel that finds steady states is slow to compile, so fewer widths are made.
            busy = max(len(queue), self._settling * stiff)
            self._kernel(system.lanes(busy, stiff), method, tolerance)(
                values=values,
                jobs=table,
                job_count=count,
                queued=len(queue),
                costs=costs,
                spent=spent,
                ends=ends,
                kept_ends=len(ends),
                cutoff=effort.cutoff,
                gives_up=int(batch.gives_up),
                # To halve a state, and to double it again.
                trough_steps=max(1, int(0.5 * effort.patience * tolerance**-0.2)),
                step_limit=int(min(steps, effort.timed_steps * self._pace(effort))),
                seeking_limit=int(seeking),
                seeking_cap=int(min(effort.seeking_steps * self._pace(effort), sys.maxsize)),
                seeking_weight=1 / (tight**2 * len(system.states)),
                radius=_RADIUS * tight**0.5,
                hasty=int(effort.hasty),
                **given,
            )
            attempts[int(stiff), queue] = table[Job.ATTEMPTS, queue]

        attempts = np.full((2, count), -1)
        if shared:
            run(np.flatnonzero((status == STIFF) & (origin < 0)), True)
            later = np.flatnonzero(origin >= 0)
            status[later] = np.where(status[origin[later]], status[origin[later]], status[later])
        run(np.flatnonzero(status == _WAITING), False)
        run(np.flatnonzero(status == STIFF), True)
        if shared:
            table[Job.SIGNATURE, later] += table[Job.SIGNATURE, origin[later]]
        return Jobs(table, shared, costs[shared:], ends, self._work(attempts, shared), attempts)

    def _work(self, attempts: Ints, shared: int) -> float:
        """Count a call for the shared equilibrations, and one for each method's other jobs."""
        work, (explicit, stiff) = 0.0, attempts.tolist()
        for own, is_stiff in ((stiff[:shared], True), (explicit, False), (stiff[shared:], True)):
            if (most := max(own, default=-1)) >= 0:
                rounds = max((sum(own) + own.count(-1)) / 16, most)
                work += CALL_WORK + rounds * self._operations[is_stiff] / OPERATIONS_PER_WORK
        return work

    def _table(self, candidates: Ints, experiments: Ints) -> tuple[Ints, int]:
        """Lay out the jobs, after those of the equilibrations that they share. Count the latter."""
        table = self._plan[:, experiments].copy()
        table[Job.CANDIDATE] = candidates
        if not self._shares:
            return table, 0
        segment, size = self._timetable.equilibration[experiments], len(self._timetable.segments)
        keys, table[Job.ORIGIN, segment >= 0] = np.unique(
            (candidates * size + segment)[segment >= 0], return_inverse=True
        )
        first = np.zeros((len(Job), len(keys)), np.int64)
        first[Job.CANDIDATE], first[Job.SEGMENT] = np.divmod(keys, size)
        first[Job.END], first[Job.ORIGIN], first[Job.STATUS] = first[Job.SEGMENT] + 1, -1, STIFF
        return np.hstack([first, table]), len(keys)

    def _pace(self, effort: Effort) -> float:
        """Return the steps that this effort takes for each that a tolerance of 1e-5 does."""
        return float(max(1e-5 / (effort.tolerance * TIGHTER**self._tightening), 0.1) ** 0.25)

    def _bind(self, lanes: int, method: Method, tolerance: float) -> Callable[..., None]:
        system = self._system
        kernel, own = system.integrator(IntegratorOptions(lanes, method, tolerance, self._scale))
        bound = kernel.bind(
            tolerance=tolerance,
            error_weight=1 / (tolerance**2 * len(system.states)),
            first_step=1.5 * tolerance**0.2,
            # The steps that the stiff method is likely to need, counted in explicit ones.
            break_even=3 * tolerance**-0.25 * self._operations[1] / self._operations[0],
            **system.elimination.arguments(),
            **(system.reduction.arguments() if method == Method.SETTLING else {}),
            **own,
            **self._fixed,
            **Tape(system, (0, 0), 0, Size(0, 0)).arguments,
            row_stride=self._watched,
            candidate_stride=0,
            whole_path=0,
        )
        return with_scratch(bound)


def _plan(timetable: Timetable) -> Ints:
    """Return each experiment's column of the table of jobs."""
    plan, course = np.zeros((len(Job), len(timetable.course)), np.int64), timetable.course
    first = timetable.segment_start[course] + (timetable.equilibration >= 0)
    plan[Job.SEGMENT], plan[Job.END] = first, timetable.segment_start[course + 1]
    seeking = np.append(0, np.cumsum(np.isinf(timetable.segment_to)))
    plan[Job.STATUS] = np.where(seeking[plan[Job.END]] > seeking[first], STIFF, _WAITING)
    plan[Job.ORIGIN] = -1
    return plan


def _probe(states: int) -> Floats:
    """Return the relative change that tests a steady state. No symmetry of a model shares it."""
    rng = np.random.default_rng(0)
    return np.asarray(rng.uniform(0.5, 1.0, states) * rng.choice([-1.0, 1.0], states))
