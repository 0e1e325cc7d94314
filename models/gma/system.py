"""A study's fluxes as the index tables that the power-law kernels read."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.formulas.expression import TIME, names
from skerry.models.gma.power_law import LOG_TRACE, integrate
from skerry.models.gma.slopes import PowerLawSlopes
from skerry.models.kernel.machine import Kernel, kernel, register_width
from skerry.models.ode.elimination import Elimination, eliminate
from skerry.models.ode.slopes import Slopes
from skerry.models.ode.sparse import expand, starts
from skerry.models.ode.system import IntegratorOptions, System
from skerry.models.study.description import Study, product

TRACE = 2.0**LOG_TRACE
"""The share of its scale below which a state may be drained linearly."""

FLOOR = 1e-6
"""The share of its scale below which a state's error is absolute rather than relative."""


def is_gma(study: Study) -> bool:
    """Tell whether a study is of power laws alone, with no events, clock or negative states."""
    moving = {*study.states, *(name for e in study.experiments for name in e.schedules)}
    return not (
        study.signed
        or not study.states
        or study.events
        or any(experiment.changes or experiment.start for experiment in study.experiments)
        or any(TIME in names(formula) for formula in study.formulas())
        or any(
            not moving.isdisjoint(names(part))
            for flux in study.fluxes
            for base, order in flux.factors
            for part in ((order,) if isinstance(base, str) else (base, order))
        )
    )


class PowerLawSystem(System):
    """Each flux is a rate constant, which holds any input but a ramp, times *terms*, x ^ order."""

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        index, fluxes = self.index, self.reactions
        terms = [
            (place, index[base], flux.stoichiometry.get(base, 0.0) < 0, order)
            for place, flux in enumerate(fluxes)
            for base, order in flux.factors
            if isinstance(base, str) and base in index
        ]
        self.coefficients = (
            *(product([pair for pair in f.factors if pair[0] not in index]) for f in fluxes),
            *(term[3] for term in terms),
        )
        self.term_flux, self.term_state, self.term_drains = (
            np.array([term[part] for term in terms], dtype=np.int64) for part in range(3)
        )
        self.term_start = starts(self.term_flux, self.fluxes)
        # An effect is one term's share of one entry of the Jacobian.
        self.effect_term, change = expand(self.change_start, self.term_flux)
        self.effect_row, self.effect_weight = self.change_state[change], self.change_weight[change]
        self.effect_column = self.term_state[self.effect_term]

    @cached_property
    def elimination(self) -> Elimination:
        return eliminate(len(self.states), self.effect_row, self.effect_column)

    def step_operations(self, stiff: bool) -> float:
        tables, lu = len(self.term_flux) + len(self.change_flux), self.elimination
        explicit = 6.0 * (30 * len(self.states) + 18 * self.fluxes + 3 * tables + 40)
        return 1.8 * explicit + 5.0 * lu.operations + 40.0 * len(lu.keys) if stiff else explicit

    def lanes(self, jobs: int, stiff: bool) -> int:
        """More registers per value hide latency, while jobs fill them and the cache holds them."""
        width, scratch = register_width(), 22 * len(self.states) + len(self.coefficients)
        scratch += self.fluxes + stiff * len(self.elimination.keys)  # vectors, roughly
        if jobs <= width or scratch >= 6000:
            return width
        return width * (4 if stiff and jobs >= 16 * width and scratch < 1500 else 2)

    def integrator(self, options: IntegratorOptions) -> tuple[Kernel, dict[str, Any]]:
        by_state, scale = np.argsort(self.change_state, kind="stable"), options.scale
        # Under a fractional order a state at a billionth of its scale can carry a large flux.
        # That makes the system stiff, so the stiff method's error is relative all the way down.
        floor = TRACE * scale / (30 * options.tolerance) if options.stiff else FLOOR * scale
        return kernel(integrate, options.lanes, options.method), {
            "states": len(self.states),
            "own_states": len(self.states),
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
            "smooth": 1,
            "guard": 1 / scale,
            "error_floor": floor,
            "shallow": 1e-11 if options.stiff else FLOOR,
            "trace_amount": TRACE * scale,
            "log_scale": np.log2(scale),
        }

    def slopes(self, varied: Ints, scale: Floats) -> tuple[Slopes, Slopes]:
        arguments = {
            "law_states": len(self.states),
            "fluxes": self.fluxes,
            "term_start": self.term_start,
            "term_state": self.term_state,
            "trace_amount": TRACE * scale,
            "log_scale": np.log2(scale),
        }
        rates = Slopes(
            len(self.states),
            self.change_start,
            self.change_state,
            self.change_weight,
            self.term_flux,
            self.term_state,
            np.concatenate([np.arange(self.fluxes), self.term_flux]),
            np.arange(len(self.coefficients)),
            PowerLawSlopes,
            lambda _: arguments,
            30.0 * len(self.states) + 18 * self.fluxes + 8 * len(self.term_flux),
            damps_itself=True,
        )
        none = np.zeros(0, np.int64)
        jumps = replace(rates, term_flux=none, term_state=none, use_flux=none, use_coefficient=none)
        return rates, jumps

    def rates(self, coefficients: Floats, states: Floats) -> Floats:
        sizes: Floats = np.abs(coefficients[:, : self.fluxes]).max(axis=0)
        orders = coefficients[0, self.fluxes :]
        with np.errstate(all="ignore"):
            np.multiply.at(sizes, self.term_flux, states[self.term_state] ** orders)
        return sizes
