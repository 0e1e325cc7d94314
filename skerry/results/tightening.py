"""The check of a cost against a tighter simulation, and the levels that a run may go through."""

from copy import copy

from skerry.models.core.arrays import Floats
from skerry.models.core.objective import Objective
from skerry.models.problem import Problem


class Tightenings:
    """Level 0 is the problem as it was given."""

    def __init__(self, problem: Problem) -> None:
        self._levels = [problem]
        while tighter := self._levels[-1].tightened():
            self._levels.append(tighter)
        self._verdicts: dict[tuple[Problem, bytes], bool] = {}

    def problem(self, level: int) -> Problem:
        return self._levels[min(level, len(self._levels) - 1)]

    def objective(self, level: int) -> Objective:
        return self.problem(level).searched

    def is_too_loose(self, level: int, x: Floats) -> bool:
        """`x` is a point of the level's `objective`."""
        if (problem := self.problem(level)) is self._levels[-1]:
            return False
        if (key := (problem, x.tobytes())) not in self._verdicts:
            own = copy(problem)  # an epoch may be using the problem's buffers on another thread
            whole = own.completed(x)
            self._verdicts[key] = self._verdicts[problem, whole.tobytes()] = own.is_confirmed(whole)
        return not self._verdicts[key]

    def is_confirmed(self, problem: Problem, x: Floats) -> bool:
        """Ask any form of the problem, unless the search has."""
        known = self._verdicts.get((problem, x.tobytes()))
        return problem.is_confirmed(x) if known is None else known
