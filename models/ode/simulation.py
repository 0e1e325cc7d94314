"""A study's model, made ready to give values at chosen points."""

from functools import cached_property

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.formulas.expression import TIME
from skerry.models.formulas.formula_set import FormulaSet
from skerry.models.ode.readout import Points, Readout
from skerry.models.ode.scales import state_scales
from skerry.models.ode.shares import SharingSolver
from skerry.models.ode.solver import Solver
from skerry.models.ode.static import StaticSolver
from skerry.models.ode.system import System
from skerry.models.ode.timetable import Timetable
from skerry.models.ode.tracking import tracking
from skerry.models.study.description import Study


class Simulation:
    """Joins the timetable, the solver and the readout for one set of points."""

    def __init__(self, study: Study, system: System, points: Points) -> None:
        self.system, self._tightening = system, study.tightening
        self.timetable = Timetable(study, system, points.times(len(study.experiments)))
        self.readout = Readout(study, system, self.timetable, points)
        self.scale = state_scales(study, system, self.timetable)
        wanted = (points.formulas[place] for place in np.unique(points.formula))
        self._tracking = tracking(study, wanted, system.states, self.scale, self.timetable.span)
        self.outputs = len(self.timetable.row_time) * len(self.readout.watch)

    def solver(self, summed: tuple[Ints, Floats, Floats] | None = None) -> Solver:
        """Given outputs, values and weights, it also sums (weight * (output - value))^2."""
        targets = np.zeros((self.outputs, 2))
        if summed:
            outputs, targets[outputs, 0], targets[outputs, 1] = summed
        watch = self.readout.watch
        if self.system.states == (TIME,):
            return StaticSolver(self.timetable, watch, targets)
        return SharingSolver(
            self.system,
            self.timetable,
            self.scale,
            self._tracking,
            watch,
            targets,
            self._tightening,
        )

    @cached_property
    def formulas(self) -> FormulaSet:
        """Give every point from the parameters and the outputs."""
        return self.readout.formulas(np.arange(len(self.readout.row)))
