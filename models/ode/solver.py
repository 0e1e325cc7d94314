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
    hasty: bool = False  # any stable steady state will do, though it may not be the one reached


@dataclass(frozen=True, eq=False)
class Solution:
    """The outcome for each candidate."""

    status: Ints
    costs: Floats  # the weighted squared distance of the outputs from the targets
    outputs: Floats  # (candidates, rows * watched states), if they were kept
    work: float
    steps: float  # the most that one job attempted, scaled to a tolerance of 1e-5


@dataclass(frozen=True, eq=False)
class Trajectory:
    """One candidate's accepted steps, experiment after experiment."""

    segment: Ints
    row: Ints  # the output on which a step ends, or -1
    start: Floats
    length: Floats  # inf for a segment that is an isolated steady state and nothing else
    curves: Floats  # (steps, states, 5): the parts of the steppers' interpolant
    work: float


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
        self._capacity, self._tightening = 32, tightening
        self._spare_steps = 20 * len(timetable.segments) + len(timetable.row_time)
        self._settling = int(timetable.settles.sum())
        self._stiff_method = Method.SETTLING if self._settling else Method.STIFF
        self._kernel = lru_cache(64)(self._bind)
        self._fixed = {
            **timetable.arguments(),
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
        outputs = np.zeros((candidates, width) if keep else (1, self._watched))
        defined = np.isfinite(values).all(axis=1)
        # Experiment by experiment, so that a candidate that has lost skips the later ones.
        place, candidate = np.divmod(np.arange(candidates * len(experiments)), candidates)
        jobs, costs, work = self._run(
            values,
            (candidate, experiments[place]),
            effort,
            record=False,
            spent=np.where(defined, 0.0, np.inf),
            outputs=outputs,
            candidate_stride=width if keep else 0,
            row_stride=self._watched if keep else 0,
        )
        status = jobs[Job.STATUS].reshape(-1, candidates)
        worst = np.where(defined, status.max(axis=0), Status.UNDEFINED.value)
        # cumsum adds in one order, whatever the shape.
        costs = costs.reshape(-1, candidates).cumsum(axis=0)[-1]
        return Solution(worst, costs, outputs, work, jobs[Job.ATTEMPTS].max() / self._pace(effort))

    def ends(self, values: Floats, experiments: Ints, effort: Effort) -> tuple[Floats, float]:
        """Return the last states of each of these experiments, or NaN, and the work."""
        states = np.full((len(experiments), len(self._scale)), np.nan)
        jobs, _, work = self._run(
            np.tile(values, (len(experiments), 1)),
            (np.arange(len(experiments)), experiments),
            effort,
            record=False,
            spent=np.zeros(len(experiments)),
            outputs=np.zeros((1, self._watched)),
            candidate_stride=0,
            row_stride=0,
            ends=states,
        )
        states[jobs[Job.STATUS] > 0] = np.nan
        return states, work

    def run_jobs(
        self, values: Floats, pairs: tuple[Ints, Ints], effort: Effort, outputs: Floats
    ) -> tuple[Ints, Ints, float]:
        """Integrate these pairs of a row and an experiment, into those rows of `outputs`.

        Return each one's status and the signature of its steps, and the work.
        """
        jobs, _, work = self._run(
            values,
            pairs,
            effort,
            record=False,
            spent=np.where(np.isfinite(values).all(axis=1), 0.0, np.inf),
            outputs=outputs,
            candidate_stride=outputs.shape[1],
            row_stride=self._watched,
        )
        return jobs[Job.STATUS], jobs[Job.SIGNATURE], work

    def record(
        self, values: Floats, experiments: Ints, effort: Effort, whole_path: bool = False
    ) -> Trajectory | None:
        """Integrate one row of slot values and keep the steps. Return None if that fails.

        The `whole_path` has the way to each steady state too, and goes as far as a failure.
        """
        capacity = int(effort.seeking_steps * self._pace(effort)) if whole_path else self._capacity
        while True:
            shape = (len(experiments), capacity)
            steps = {
                "step_segment": np.empty(shape, np.int64),
                "step_row": np.empty(shape, np.int64),
                "step_start": np.empty(shape),
                "step_length": np.empty(shape),
                "step_curves": np.empty((*shape, len(self._system.states), 5)),
            }
            jobs, _, work = self._run(
                values[None],
                (np.zeros_like(experiments), experiments),
                effort,
                record=True,
                spent=np.zeros(1),
                capacity=shape[1],
                whole_path=int(whole_path),
                **steps,
            )
            if jobs[Job.STATUS].any() and not whole_path:
                return None
            counts = jobs[Job.RECORDED]
            capacity = 2 * int(counts.max()) + 1
            self._capacity = self._capacity if whole_path else capacity
            if counts.max() <= shape[1]:
                used = np.arange(shape[1]) < counts[:, None]
                segment, row, start, length, curves = (table[used] for table in steps.values())
                return Trajectory(segment, row, start, length, curves, work)

    def _run(
        self, values: Floats, pairs: tuple[Ints, Ints], effort: Effort, record: bool, **given: Any
    ) -> tuple[Ints, Floats, float]:
        """Return the table of jobs, each one's cost, and the work."""
        system, count = self._system, len(pairs[0])
        jobs, costs = np.zeros((len(Job), count), dtype=np.int64), np.zeros(count)
        jobs[Job.CANDIDATE], jobs[Job.EXPERIMENT] = pairs
        tight = max(effort.tolerance * TIGHTER**self._tightening, _TIGHTEST)
        tolerance = max(effort.tolerance * effort.looser * TIGHTER**self._tightening, _TIGHTEST)
        steps, seeking = (
            STEP_LIMIT * effort.patience * (1e-7 / each) ** 0.25 + self._spare_steps
            for each in (tolerance, tight)
        )
        status, work = jobs[Job.STATUS], 0.0
        status[:] = np.where(self._timetable.settles[pairs[1]], STIFF, -1)
        for stiff, operations in zip((False, True), self._operations, strict=True):
            if not len(queue := np.flatnonzero(status == (STIFF if stiff else -1))):
                continue
            jobs[Job.QUEUE, : len(queue)] = queue
            status[queue], jobs[Job.ATTEMPTS, queue] = Status.REJECTED.value, 0
            method = self._stiff_method if stiff else Method.EXPLICIT
            # The kernel that finds steady states is slow to compile, so fewer widths are made.
            busy = max(len(queue), self._settling * stiff)
            self._kernel(system.lanes(busy, stiff), method, record, tolerance)(
                values=values,
                jobs=jobs,
                job_count=count,
                queued=len(queue),
                costs=costs,
                cutoff=effort.cutoff,
                # To halve a state, and to double it again.
                trough_steps=max(1, int(0.5 * effort.patience * tolerance**-0.2)),
                step_limit=int(steps),
                seeking_limit=int(seeking),
                seeking_cap=int(min(effort.seeking_steps * self._pace(effort), sys.maxsize)),
                seeking_weight=1 / (tight**2 * len(system.states)),
                radius=_RADIUS * tight**0.5,
                hasty=int(effort.hasty),
                keeps_ends=int("ends" in given),
                **{"ends": costs, "whole_path": 0, **given},
            )
            attempts = jobs[Job.ATTEMPTS, queue]
            rounds = max(attempts.sum() / 16, attempts.max())
            work += CALL_WORK + float(rounds) * operations / OPERATIONS_PER_WORK
        return jobs, costs, work

    def _pace(self, effort: Effort) -> float:
        """Return the steps that this effort takes for each that a tolerance of 1e-5 does."""
        return float(max(1e-5 / (effort.tolerance * TIGHTER**self._tightening), 0.1) ** 0.25)

    def _bind(
        self, lanes: int, method: Method, record: bool, tolerance: float
    ) -> Callable[..., None]:
        system = self._system
        kernel, own = system.integrator(
            IntegratorOptions(lanes, method, record, tolerance, self._scale)
        )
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
        )
        return with_scratch(bound)


def _probe(states: int) -> Floats:
    """Return the relative change that tests a steady state. No symmetry of a model shares it."""
    rng = np.random.default_rng(0)
    return np.asarray(rng.uniform(0.5, 1.0, states) * rng.choice([-1.0, 1.0], states))
