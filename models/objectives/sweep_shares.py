"""Divides the sweeps of one stored Jacobian among a team, with the results of one worker.

A sweep gives some columns, or some rows, of one course, and no two give the same entry. So it does
not matter how they are divided. Every worker integrates the trajectory for itself, which takes no
longer than waiting for it would.
"""

from dataclasses import dataclass

import numpy as np

from skerry.models.core.arrays import Floats
from skerry.models.core.least_squares import Accuracy, Jacobian
from skerry.models.core.team import ENTRY_WORK, TASK_WORK, WORKER_WORK, Call, Sharing, Team, results
from skerry.models.objectives.sensitivity_blocks import Block


@dataclass(frozen=True, eq=False)
class _Share:
    rectangles: list[tuple[int, tuple[slice, slice], Floats]]  # a matrix's number, where, and what
    direct: Floats | None  # in the first share only
    work: float  # of the whole Jacobian
    sweep_work: float


class SharingBlock(Block, Sharing):
    """A block that is kept. It uses as much of a team as pays."""

    _sweep_work = 0.0  # in the last Jacobian

    def useful_workers(self) -> int:
        """A share must also be worth half of what each worker repeats."""
        sweeps, repeated = self.sensitivity.usual_work(self.units)
        return self._shares_of(sweeps, max(WORKER_WORK, repeated / 2))

    def at(self, x: Floats, accuracy: Accuracy) -> Jacobian | None:
        team = self._team
        if team and (count := min(team.size, self._shares_of(self._sweep_work, TASK_WORK))) > 1:
            return self._shared(
                team, [self._call("share", x, accuracy, n, count) for n in range(count)]
            )
        if (applied := self.applied(x, accuracy)) is None:
            return None
        self._sweep_work = applied.equations.matrix_work(self.units) if team else 0.0
        return self.stored(applied)

    def share(self, x: Floats, accuracy: Accuracy, number: int, count: int) -> _Share | None:
        if (applied := self.applied(x, accuracy)) is None:
            return None
        equations, rectangles = applied.equations, []
        flat = equations.jacobian(self.units, number, count)
        for place, matrix in enumerate(self.units.matrices(flat)):
            rows, columns = (np.flatnonzero(matrix.any(axis)) for axis in (1, 0))
            if len(rows):
                where = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
                rectangles.append((place, where, matrix[where].copy()))
        direct = None if number else applied.direct
        return _Share(rectangles, direct, applied.work, equations.matrix_work(self.units))

    def _shared(self, team: Team, tasks: list[Call]) -> Jacobian | None:
        shares = [each for each in results(team, tasks) if each]
        if not shares:
            return None
        first, matrices = shares[0], self.units.matrices(flat := self.units.zeros())
        for place, where, values in (each for share in shares for each in share.rectangles):
            matrices[place][where] += values
        self._sweep_work = first.sweep_work
        assert first.direct is not None
        return self.completed(flat, first.direct, first.work)

    def _shares_of(self, work: float, least: float) -> int:
        pays = work > ENTRY_WORK * self.units.entries
        return max(1, min(len(self.units.table), int(work / least)) * pays)
