"""The Jacobian of a compiled model, from nudged candidates that take the very same steps.

This is Bock's internal numerical differentiation. It passes through events and steady states, and
each experiment is run only for the parameters that act on it.
"""

import numpy as np

from skerry.models.arrays import Bools, Floats, Ints
from skerry.models.least_squares import Accuracy, StoredJacobian
from skerry.models.ode.misfit import Misfit
from skerry.models.ode.solver import Effort

_NUDGES = (3e-7, -3e-7, 1e-8)
"""Relative. Where one changes the steps, as now and then it must, the next is tried. If all do, as
when the candidate rests exactly, the last resort is one that outweighs the integrator's error."""


class Differences:
    """All rows of the Jacobian, as one part."""

    def __init__(self, misfit: Misfit) -> None:
        self._misfit, count = misfit, len(misfit.study.box)
        timetable = misfit.simulation.timetable
        self.rows, self.parameters = slice(0, len(misfit.points.time)), np.arange(count)
        self._acts: Bools = np.zeros((len(timetable.segment_start) - 1, count), dtype=bool)
        for experiment in timetable.experiments:
            used = np.isin(timetable.slots.rows, timetable.slots_of(experiment))
            self._acts[experiment, timetable.slots.columns[used]] = True
        by_row = timetable.segment_experiment[timetable.row_segment]
        self._owner: Ints = by_row.repeat(len(misfit.simulation.readout.watch))

    @property
    def planned_bytes(self) -> int:
        slots, jobs = self._misfit.simulation.timetable.slots.size, int(self._acts.sum())
        held = 4 * (len(self._owner) + self.rows.stop) + slots  # for each nudged candidate
        return 8 * (len(self.parameters) * held + 12 * jobs)

    def at(self, x: Floats, accuracy: Accuracy) -> StoredJacobian | None:
        """Linearise at one candidate. Return None if it cannot be integrated."""
        simulation, box = self._misfit.simulation, self._misfit.study.box
        size = np.maximum(np.abs(x), np.where(box.log, 0.0, 1e-3 * (box.upper - box.lower)))
        size *= np.where(x + size * _NUDGES[0] > box.upper, -1.0, 1.0)
        # Row 0 is the candidate itself, and row p + 1 has parameter p nudged.
        inputs = np.empty((len(x) + 1, len(x) + len(self._owner)))
        inputs[:, : len(x)] = x
        outputs, work = np.zeros((len(inputs), len(self._owner))), 0.0
        left, usual = self.parameters, np.zeros(len(self._acts), dtype=np.int64)
        for attempt, nudge in enumerate((*_NUDGES, np.sqrt(accuracy.derivative_tolerance))):
            inputs[left + 1, left] = x[left] + nudge * size[left]
            wanted = np.zeros((len(self._acts), len(inputs)), dtype=bool)
            wanted[simulation.timetable.experiments, 0] = not attempt
            wanted[:, left + 1] = self._acts[:, left]
            experiment, row = np.nonzero(wanted)
            status, signature, spent = self._misfit.solver.run_jobs(
                simulation.timetable.slots(inputs),
                (row, experiment),
                Effort(accuracy.derivative_tolerance),
                outputs,
            )
            if status[row == 0].any():
                return None
            usual[experiment[row == 0]], work = signature[row == 0], work + spent
            astray = (status > 0) | ((signature != usual[experiment]) & (attempt < len(_NUDGES)))
            if not len(left := np.unique(row[astray]) - 1 if astray.any() else left[:0]):
                break
        moved = self._acts.T[:, self._owner]
        moved[left] = False  # at the very edge of failure, there is no derivative
        inputs[:, len(x) :] = outputs[0]
        np.copyto(inputs[1:, len(x) :], outputs[1:], where=moved)
        values = simulation.formulas(inputs)
        slopes = self._misfit.slopes(values[0], self.rows, accuracy)
        with np.errstate(all="ignore"):
            matrix = (values[1:] - values[0]) * slopes
            matrix /= (inputs[self.parameters + 1, self.parameters] - x)[:, None]
        matrix[~np.isfinite(matrix)] = 0.0
        return StoredJacobian(matrix.T, work + simulation.formulas.work(len(inputs)))
