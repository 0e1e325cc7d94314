"""Runs the integrator: first the explicit method, then the stiff one for the jobs that ask."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skerry.models.arrays import Floats, Ints
from skerry.models.kernel.lanes import STIFF
from skerry.models.kernel.machine import aligned
from skerry.models.objective import Status
from skerry.models.ode.system import System
from skerry.models.ode.timetable import Timetable

STEP_LIMIT = 20_000
"""Attempted steps per experiment and method at a tolerance of 1e-7, beside a few for each
segment and output."""

OPERATIONS_PER_WORK = 3e9
"""Operations on 16 lanes in one unit of work, which is then about a second."""

CALL_WORK = 6e-5
"""What Python spends around one call of a kernel."""


@dataclass(frozen=True)
class Effort:
    """How exactly to integrate, and when to give up."""

    tolerance: float
    cutoff: float = np.inf  # on the cost
    patience: float = 1.0  # the share of the step limit


@dataclass(frozen=True, eq=False)
class Solution:
    """The outcome for each candidate."""

    status: Ints
    costs: Floats  # the weighted squared distance of the outputs from the targets
    outputs: Floats  # (candidates, rows * watched states), if they were kept
    work: float


@dataclass(frozen=True, eq=False)
class Trajectory:
    """One candidate's accepted steps, experiment after experiment."""

    segment: Ints
    row: Ints  # the output on which a step ends, or -1
    start: Floats
    length: Floats
    curves: Floats  # (steps, states, 5): the parts of the steppers' interpolant
    work: float


class Solver:
    """Integrates the experiments of a timetable."""

    def __init__(
        self,
        system: System,
        timetable: Timetable,
        scale: Floats,
        logged: Floats,
        watch: Ints,
        targets: Floats,
    ) -> None:
        """`targets` is (rows, watched states, 2): a value and the reciprocal of its sd."""
        self._system, self._timetable, self._watched = system, timetable, len(watch)
        self._scale, self._logged = scale, logged
        self._operations = [system.step_operations(stiff) for stiff in (False, True)]
        self._capacity = 32
        self._spare_steps = 20 * len(timetable.segments) + len(timetable.row_time)
        self._kernels: dict[tuple[int, bool, bool], Callable[..., None]] = {}
        self._fixed = {
            **timetable.arguments(),
            "scale": scale,
            "inverse_scale": 1 / scale,
            "logged": logged,
            "watch": watch,
            "watched": len(watch),
            "targets": targets,
        }

    def solve(self, values: Floats, effort: Effort, keep: bool) -> Solution:
        """Integrate each row of slot values, and with `keep`, return the outputs too."""
        candidates, experiments = len(values), self._timetable.experiments
        width = len(self._timetable.row_time) * self._watched
        outputs = np.zeros((candidates, width) if keep else (1, self._watched))
        defined = np.isfinite(values).all(axis=1)
        # Experiment by experiment, so that a candidate that has lost skips the later ones.
        place, candidate = np.divmod(np.arange(candidates * len(experiments)), candidates)
        status, costs, _, _, work = self._run(
            values,
            (candidate, experiments[place]),
            effort,
            record=False,
            spent=np.where(defined, 0.0, np.inf),
            outputs=outputs,
            candidate_stride=width if keep else 0,
            row_stride=self._watched if keep else 0,
        )
        worst = np.where(defined, status.reshape(-1, candidates).max(axis=0), Status.UNDEFINED)
        # cumsum adds in one order, whatever the shape.
        return Solution(worst, costs.reshape(-1, candidates).cumsum(axis=0)[-1], outputs, work)

    def run_jobs(
        self, values: Floats, jobs: tuple[Ints, Ints], effort: Effort, outputs: Floats
    ) -> tuple[Ints, Ints, float]:
        """Integrate these pairs of a row and an experiment, into those rows of `outputs`.

        Return each one's status and the signature of its steps, and the work.
        """
        status, _, _, signature, work = self._run(
            values,
            jobs,
            effort,
            record=False,
            spent=np.where(np.isfinite(values).all(axis=1), 0.0, np.inf),
            outputs=outputs,
            candidate_stride=outputs.shape[1],
            row_stride=self._watched,
        )
        return status, signature, work

    def record(self, values: Floats, experiments: Ints, tolerance: float) -> Trajectory | None:
        """Integrate one row of slot values and keep the steps. Return None if that fails."""
        while True:
            shape = (len(experiments), self._capacity)
            steps = {
                "step_segment": np.empty(shape, np.int64),
                "step_row": np.empty(shape, np.int64),
                "step_start": np.empty(shape),
                "step_length": np.empty(shape),
                "step_curves": np.empty((*shape, len(self._system.states), 5)),
            }
            status, _, counts, _, work = self._run(
                values[None],
                (np.zeros_like(experiments), experiments),
                Effort(tolerance),
                record=True,
                spent=np.zeros(1),
                capacity=shape[1],
                **steps,
            )
            if status.any():
                return None
            self._capacity = 2 * int(counts.max())
            if counts.max() <= shape[1]:
                used = np.arange(shape[1]) < counts[:, None]
                segment, row, start, length, curves = (table[used] for table in steps.values())
                return Trajectory(segment, row, start, length, curves, work)  # type: ignore[arg-type]

    def _run(
        self, values: Floats, jobs: tuple[Ints, Ints], effort: Effort, record: bool, **given: Any
    ) -> tuple[Ints, Floats, Ints, Ints, float]:
        system, tolerance = self._system, effort.tolerance
        steps = STEP_LIMIT * effort.patience * (1e-7 / tolerance) ** 0.25
        queue = np.arange(len(jobs[0]))
        status, costs = np.full(len(queue), Status.REJECTED.value), np.zeros(len(queue))
        recorded, signature, work = np.zeros_like(queue), np.zeros_like(queue), 0.0
        given |= {
            "values": values,
            "job_candidate": jobs[0],
            "job_experiment": jobs[1],
            "signature": signature,
            "status": status,
            "costs": costs,
            "recorded": recorded,
            "tolerance": tolerance,
            "cutoff": effort.cutoff,
            "step_limit": int(steps) + self._spare_steps,
            "error_weight": 1 / (tolerance**2 * len(system.states)),
            "first_step": 1.5 * tolerance**0.2,
            # The steps that the stiff method is likely to need, counted in explicit ones.
            "break_even": 3 * tolerance**-0.25 * self._operations[1] / self._operations[0],
        }
        for stiff, operations in zip((False, True), self._operations, strict=True):
            attempts = np.zeros_like(status)
            lanes = system.lanes(len(queue), stiff)
            self._kernel(lanes, stiff, record)(
                queue=queue,
                queued=len(queue),
                attempts=attempts,
                error_floor=system.error_floor(self._scale, self._logged, tolerance, stiff),
                scratch=aligned(system.scratch(stiff) * lanes),
                **given,
            )
            rounds = max(attempts.sum() / 16, attempts.max())
            work += CALL_WORK + float(rounds) * operations / OPERATIONS_PER_WORK
            queue = np.flatnonzero(status == STIFF)
            if not len(queue):
                break
            status[queue] = Status.REJECTED
        return status, costs, recorded, signature, work

    def _kernel(self, lanes: int, stiff: bool, record: bool) -> Callable[..., None]:
        if (lanes, stiff, record) not in self._kernels:
            bound = self._system.integrator(lanes, stiff, record, **self._fixed)
            self._kernels[lanes, stiff, record] = bound
        return self._kernels[lanes, stiff, record]
