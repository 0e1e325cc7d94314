"""A study's fluxes as the index tables that the kernels read."""

from functools import cached_property
from typing import Any

import numpy as np

from skerry.models.expression import Expression
from skerry.models.ode.elimination import Elimination, eliminate
from skerry.models.ode.sparse import expand, starts
from skerry.models.study import Flux, Study, product


def slope_symbol(ramp: str) -> str:
    """Name the rate at which an input changes. No user's name has a prime."""
    return f"{ramp}'"


class System:
    """dx/dt = N v, where each flux v is a rate constant times its *terms*, state ^ order.

    An input that is ever interpolated linearly, a *ramp*, is carried as one more state with a
    constant flux. All other inputs are part of the rate constants.
    """

    def __init__(self, study: Study) -> None:
        self.ramps = tuple(
            name
            for name in study.inputs
            for schedules in [[e.schedules[name] for e in study.experiments if name in e.schedules]]
            if any(schedule.interpolation == "linear" for schedule in schedules)
        )
        self.states = study.states + self.ramps
        self.index = index = {name: place for place, name in enumerate(self.states)}
        fluxes = [
            *study.fluxes,
            *(Flux(name, {name: 1.0}, ((slope_symbol(name), 1.0),)) for name in self.ramps),
        ]
        # Neighbours with equally many terms make the kernel's loops predictable.
        fluxes.sort(key=lambda flux: sum(base in index for base, _ in flux.factors))
        self.fluxes = len(fluxes)
        terms = [
            (place, index[base], flux.stoichiometry.get(base, 0.0) < 0, order)
            for place, flux in enumerate(fluxes)
            for base, order in flux.factors
            if isinstance(base, str) and base in index
        ]
        self.coefficients: tuple[Expression, ...] = (
            *(product([pair for pair in f.factors if pair[0] not in index]) for f in fluxes),
            *(term[3] for term in terms),
        )
        self.term_flux, self.term_state, self.term_drains = (
            np.array([term[part] for term in terms], dtype=np.int64) for part in range(3)
        )
        self.term_start = starts(self.term_flux, self.fluxes)
        # The entries of N, flux by flux.
        self.change_flux = np.repeat(np.arange(self.fluxes), [len(f.stoichiometry) for f in fluxes])
        self.change_state = np.array([index[s] for f in fluxes for s in f.stoichiometry], np.int64)
        self.change_weight = np.array([w for f in fluxes for w in f.stoichiometry.values()], float)
        self.change_start = starts(self.change_flux, self.fluxes)
        # An effect is one term's share of one entry of the Jacobian.
        self.effect_term, change = expand(self.change_start, self.term_flux)
        self.effect_row, self.effect_weight = self.change_state[change], self.change_weight[change]
        self.effect_column = self.term_state[self.effect_term]

    @cached_property
    def elimination(self) -> Elimination:
        return eliminate(len(self.states), self.effect_row, self.effect_column)

    @cached_property
    def explicit_step(self) -> float:
        """Count the vector operations of one explicit step."""
        tables = len(self.term_flux) + len(self.change_flux)
        return 6.0 * (30 * len(self.states) + 18 * self.fluxes + 3 * tables + 40)

    @cached_property
    def stiff_step(self) -> float:
        """Count the vector operations of one stiff step."""
        lu = self.elimination
        return 1.8 * self.explicit_step + 5.0 * lu.operations + 40.0 * len(lu.keys)

    def arguments(self) -> dict[str, Any]:
        """Return the tables that the integrator reads."""
        by_state = np.argsort(self.change_state, kind="stable")
        return {
            "states": len(self.states),
            "fluxes": self.fluxes,
            "term_start": self.term_start,
            "term_state": self.term_state,
            "term_drains": self.term_drains,
            "row_start": starts(self.change_state[by_state], len(self.states)),
            "row_flux": self.change_flux[by_state],
            "row_weight": self.change_weight[by_state],
            "effect_start": starts(self.effect_term, len(self.term_flux)),
            "effect_position": self.elimination.position(self.effect_row, self.effect_column),
            "effect_weight": self.effect_weight,
            **self.elimination.arguments(),
        }
