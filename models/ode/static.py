"""Stands in for the integrator where a study has no states."""

from typing import Any

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.integrator.lanes import Job
from skerry.models.ode.solver import CALL_WORK, Batch, Jobs, Solver
from skerry.models.ode.timetable import Timetable


class StaticSolver(Solver):
    """Its only output is the independent variable, which is known. Formulas do all the rest."""

    _tightening = 0  # it is exact already

    def __init__(self, timetable: Timetable, watch: Ints, targets: Floats) -> None:
        self._timetable, self._watched = timetable, len(watch)
        self._outputs = timetable.row_time.repeat(len(watch))
        summed = targets[:, 1] > 0
        distances = (self._outputs[summed] - targets[summed, 0]) * targets[summed, 1]
        self._share = float(distances @ distances) / len(timetable.experiments)

    def _run(self, batch: Batch, **given: Any) -> Jobs:
        if given["candidate_stride"]:
            given["outputs"][:] = self._outputs
        count = len(batch.candidates)
        work = CALL_WORK + 2e-8 * len(batch.values) * len(self._outputs)  # that of the formulas
        table = np.zeros((len(Job), count), np.int64)
        return Jobs(table, 0, np.full(count, self._share), np.zeros(0), work, table[:2])
