"""What the solver needs of a model, whatever its rate laws."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.formulas.expression import TIME, Expression
from skerry.models.integrator.stepping import Method
from skerry.models.kernel.machine import Kernel
from skerry.models.ode.conservation import Reduction, Total, conserved_totals
from skerry.models.ode.elimination import Elimination
from skerry.models.ode.slopes import Slopes
from skerry.models.ode.sparse import starts
from skerry.models.study.description import Experiment, Flux, Study

Settings: TypeAlias = list[tuple[str, bool, Expression]]
"""Each is a state, whether to add to it or to set it, and the amount."""


@dataclass(frozen=True, eq=False)
class IntegratorOptions:
    lanes: int
    method: Method
    tolerance: float
    scale: Floats  # of each state

    @property
    def stiff(self) -> bool:
        return self.method >= Method.STIFF


def slope_symbol(ramp: str) -> str:
    """Name the rate at which an input changes. No user's name has a prime."""
    return f"{ramp}'"


class System(ABC):
    """dx/dt = N v.

    An input that is ever interpolated linearly, a *ramp*, is carried as one more state with a
    constant flux.
    """

    coefficients: tuple[Expression, ...]  # of symbols; constant within a segment
    latches = 0  # what the integrator remembers beside the states

    def __init__(self, study: Study, more: tuple[Flux, ...] = ()) -> None:
        """Each of `more` drives a further state of its own name."""
        self.signed = study.signed
        self.ramps = tuple(
            name
            for name in study.inputs
            for schedules in [[e.schedules[name] for e in study.experiments if name in e.schedules]]
            if any(schedule.interpolation == "linear" for schedule in schedules)
        )
        self.states = (*study.states, *self.ramps, *(flux.name for flux in more))
        self.index = index = {name: place for place, name in enumerate(self.states)}
        ramps = (Flux(name, {name: 1.0}, ((slope_symbol(name), 1.0),)) for name in self.ramps)
        # Neighbours with equally many terms make the power-law kernel's loops predictable.
        self.reactions = fluxes = sorted(
            [*study.fluxes, *ramps, *more],
            key=lambda flux: sum(base in index for base, _ in flux.factors),
        )
        self.fluxes = len(fluxes)
        # The entries of N, flux by flux.
        self.change_flux = np.repeat(np.arange(self.fluxes), [len(f.stoichiometry) for f in fluxes])
        self.change_start = starts(self.change_flux, self.fluxes)
        self.change_state = np.array([index[s] for f in fluxes for s in f.stoichiometry], np.int64)
        self.change_weight = np.array([w for f in fluxes for w in f.stoichiometry.values()], float)

    @cached_property
    def totals(self) -> dict[int, Total]:
        """What is conserved at a steady state, where no ramp moves and a clock means nothing."""
        idle = {*self.ramps, TIME}
        changes = (
            {self.index[s]: w for s, w in flux.stoichiometry.items() if s not in idle}
            for flux in self.reactions
        )
        return conserved_totals(len(self.states), changes)

    @cached_property
    def reduction(self) -> Reduction:
        return Reduction(self.totals, self.elimination)

    @property
    @abstractmethod
    def elimination(self) -> Elimination: ...

    @abstractmethod
    def step_operations(self, stiff: bool) -> float:
        """Count the vector operations of one step."""

    @abstractmethod
    def lanes(self, jobs: int, stiff: bool) -> int:
        """Choose how many jobs to run at once."""

    @abstractmethod
    def integrator(self, options: IntegratorOptions) -> tuple[Kernel, dict[str, Any]]:
        """Return the kernel, and those of its arguments that describe this system."""

    @abstractmethod
    def slopes(self, varied: Ints, scale: Floats) -> tuple[Slopes, Slopes]:
        """Return the derivatives of the rates and of the jumps, by at least these coefficients."""

    def rates(self, coefficients: Floats, states: Floats) -> Floats:
        """Guess each flux's size from a row of coefficients per regime; inf if it is unknown."""
        return np.full(self.fluxes, np.inf)

    def assigned(self, coefficients: Floats, states: Floats) -> tuple[Ints, Floats]:
        """Return the states that the system itself sets, and likewise guess the amounts."""
        return np.zeros(0, np.int64), np.zeros(0)

    def opening(
        self, experiment: Experiment, time: float, first: bool
    ) -> tuple[dict[str, Expression], Settings]:
        """Return the system's own symbols and settings for a segment, perhaps a job's `first`."""
        return {}, []
