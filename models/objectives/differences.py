"""The Jacobian of a small compiled model, from nudged candidates that take the very same steps.

This is Bock's internal numerical differentiation. It passes through events and steady states, and
each experiment is run only for the parameters that act on it.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.core.least_squares import Accuracy, StoredJacobian
from skerry.models.core.nudges import Nudging
from skerry.models.objectives.misfit import Misfit
from skerry.models.objectives.sensitivity_blocks import Block
from skerry.models.ode.solver import Effort

_THOROUGH = 1e-8  # the tolerance from which derivatives are for standard errors, not for a search
_NUDGES = (3e-7, -3e-7, 1e-8)
"""Relative. Where one changes the steps, as now and then it must, the next is tried. If all do, as
when the candidate rests exactly, the last resort is one that outweighs the integrator's error.
For standard errors it is the sensitivity equations."""


class Differences:
    """All rows of the Jacobian, as one part."""

    def __init__(self, misfit: Misfit, acting: list[Ints]) -> None:
        """`acting` has the parameters on which the states of each course depend."""
        self._misfit, count = misfit, len(misfit.study.box)
        timetable = misfit.simulation.timetable
        self.rows, self.parameters = slice(0, len(misfit.points.time)), np.arange(count)
        self._acts: Bools = np.zeros((len(timetable.segment_start) - 1, count), dtype=bool)
        for experiment, parameters in zip(timetable.experiments, acting, strict=True):
            self._acts[experiment, parameters] = True
        by_row = timetable.segment_experiment[timetable.row_segment]
        self._owner: Ints = by_row.repeat(len(misfit.simulation.readout.watch))

    @property
    def planned_bytes(self) -> int:
        slots, jobs = self._misfit.simulation.timetable.slots.size, int(self._acts.sum())
        held = 4 * (len(self._owner) + self.rows.stop) + slots  # for each nudged candidate
        return 8 * (len(self.parameters) * held + 12 * jobs)

    def at(self, x: Floats, accuracy: Accuracy) -> StoredJacobian | None:
        """Linearise at one candidate. Return None if it cannot be integrated."""
        tolerance = accuracy.derivative_tolerance
        nudging = Nudging(_NUDGES[0], max(3e-18 / tolerance, 1e-12), tolerance <= _THOROUGH)
        nudged = _Nudged(self._misfit, self._acts, self._owner, x, accuracy)
        try:
            matrix = nudging.slopes(self._misfit.study.box, x, nudged.changes, nudged.sizes)
        except _Unsolvable:
            return None
        if nudging.thorough and nudged.is_coarse and (exact := self._equations.at(x, accuracy)):
            matrix[:], matrix[self._equations.parameters] = 0.0, exact.matrix.T
        return StoredJacobian(matrix.T, nudged.work)

    @cached_property
    def _equations(self) -> Block:
        return Block(self._misfit, np.unique(self._misfit.points.experiment), True, True)


class _Unsolvable(Exception):
    """The candidate itself fails."""


@dataclass
class _Nudged:
    """The neighbours of one candidate."""

    misfit: Misfit
    acts: Bools  # (experiments, parameters)
    owner: Ints  # the experiment of each output
    x: Floats
    accuracy: Accuracy
    work: float = 0.0
    is_coarse: bool = False  # whether any nudge was the last resort
    _values: Floats = field(init=False)  # the candidate's own

    def changes(self, chosen: Ints, steps: Floats) -> tuple[Floats, Floats]:
        x, simulation, acts = self.x, self.misfit.simulation, self.acts[:, chosen]
        tolerance = self.accuracy.derivative_tolerance
        steps = np.where(x[chosen] + steps > self.misfit.study.box.upper[chosen], -steps, steps)
        # Row 0 is the candidate itself, and row p + 1 has the chosen parameter p nudged.
        inputs = np.empty((len(chosen) + 1, len(x) + len(self.owner)))
        inputs[:, : len(x)] = x
        outputs = np.zeros((len(inputs), len(self.owner)))
        left, usual = np.arange(len(chosen)), np.zeros(len(acts), dtype=np.int64)
        for attempt, nudge in enumerate((*_NUDGES, np.sqrt(tolerance))):
            inputs[left + 1, chosen[left]] = x[chosen[left]] + nudge / _NUDGES[0] * steps[left]
            self.is_coarse |= attempt == len(_NUDGES)
            wanted = np.zeros((len(acts), len(inputs)), dtype=bool)
            wanted[simulation.timetable.experiments, 0] = not attempt
            wanted[:, left + 1] = acts[:, left]
            experiment, row = np.nonzero(wanted)
            status, signature, spent = self.misfit.solver.run_jobs(
                simulation.timetable.slots(inputs), (row, experiment), Effort(tolerance), outputs
            )
            if status[row == 0].any():
                raise _Unsolvable
            usual[experiment[row == 0]], self.work = signature[row == 0], self.work + spent
            astray = (status > 0) | ((signature != usual[experiment]) & (attempt < len(_NUDGES)))
            if not len(left := np.unique(row[astray]) - 1 if astray.any() else left[:0]):
                break
        inputs[:, len(x) :] = outputs[0]
        np.copyto(inputs[1:, len(x) :], outputs[1:], where=acts.T[:, self.owner])
        values = simulation.formulas(inputs)
        self._values, self.work = values[0], self.work + simulation.formulas.work(len(inputs))
        slopes = self._slopes
        with np.errstate(all="ignore"):
            changes = (values[1:] - values[0]) * slopes
            changes[:, ~np.isfinite(values[0] * slopes)] = 0.0
        changes[left] = np.nan  # at the very edge of failure, there is no derivative
        return inputs[np.arange(len(chosen)) + 1, chosen] - x[chosen], changes

    def sizes(self) -> tuple[Floats, Floats]:
        measured = np.zeros(len(self._values))
        measured[self.misfit.measured] = self.misfit.study.measurements.value
        with np.errstate(all="ignore"):
            simulated = np.nan_to_num(self._values * self._slopes, posinf=0.0, neginf=0.0)
            return simulated, np.nan_to_num(measured * self._slopes, posinf=0.0, neginf=0.0)

    @cached_property
    def _slopes(self) -> Floats:
        return self.misfit.slopes(self._values, slice(0, len(self._values)), self.accuracy)
