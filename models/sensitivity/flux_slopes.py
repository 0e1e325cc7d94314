"""Each flux's derivatives by the states and by the coefficients: all that differs between systems.

Arrays have a column for each point, though coefficients may have one for all.
"""

from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from skerry.models.core.arrays import Floats, Ints
from skerry.models.formulas.formula_set import FormulaSet
from skerry.models.gma.power_law import LOG_LEAST_TRACE, LOG_TRACE
from skerry.models.gma.system import TRACE, PowerLawSystem
from skerry.models.ode.system import System


class FluxSlopes(Protocol):
    """A *term* is a state in a flux, and a *use* a coefficient in one. Repeats add."""

    term_flux: Ints
    term_state: Ints
    use_flux: Ints
    use_coefficient: Ints
    damps_itself: bool  # the Jacobian's diagonal tells how fast its modes are

    def __call__(self, coefficients: Floats, x: Floats) -> tuple[Floats, Floats]:
        """Return the derivatives by the terms and by the uses."""


def flux_slopes(system: System, scale: Floats) -> FluxSlopes:
    if isinstance(system, PowerLawSystem):
        return PowerLawSlopes(system, scale)
    return FormulaSlopes(system.rate_formulas(), len(system.states), system.signed)


class FormulaSlopes:
    damps_itself = False

    def __init__(self, rates: FormulaSet, states: int, signed: bool) -> None:
        self._rates, self._least = rates, -np.inf if signed else 0.0
        self._terms, self._uses = (np.flatnonzero((rates.columns < states) == k) for k in (1, 0))
        self.term_flux, self.term_state = rates.rows[self._terms], rates.columns[self._terms]
        self.use_flux = rates.rows[self._uses]
        self.use_coefficient = rates.columns[self._uses] - states

    def __call__(self, coefficients: Floats, x: Floats) -> tuple[Floats, Floats]:
        coefficients = np.broadcast_to(coefficients, (len(coefficients), x.shape[1]))
        slopes = self._rates.derivatives(np.vstack([np.maximum(x, self._least), coefficients]).T).T
        return slopes[self._terms], slopes[self._uses]


class PowerLawSlopes:
    """The uses are the rate constants, and then the orders."""

    damps_itself = True

    def __init__(self, system: PowerLawSystem, scale: Floats) -> None:
        self._fluxes, self._scale, terms = system.fluxes, scale[:, None], len(system.term_flux)
        self.term_flux, self.term_state = system.term_flux, system.term_state
        self.use_flux = np.concatenate([np.arange(system.fluxes), system.term_flux])
        self.use_coefficient = np.arange(len(self.use_flux))
        self._sum_terms = csr_array(
            (np.ones(terms), np.arange(terms), system.term_start), (system.fluxes, terms)
        )

    def __call__(self, coefficients: Floats, x: Floats) -> tuple[Floats, Floats]:
        constants, orders = coefficients[: self._fluxes], coefficients[self._fluxes :]
        # Zero is taken as next to zero, so that v / x is the slope there, and finite.
        x = np.where(empty := x < 1e-280, 1e-30 * TRACE * self._scale, x)
        logs = np.log(x)[self.term_state]
        exponents = orders * logs
        if (x < TRACE * self._scale).any():  # as the kernel has it
            depth = np.maximum(LOG_TRACE / np.clip(2 - 2 * orders, 1e-3, 1.0), LOG_LEAST_TRACE)
            depth = np.where(empty[self.term_state], LOG_TRACE, depth)
            log_trace = np.log(self._scale)[self.term_state] + np.log(2) * depth
            linear = (logs < log_trace) & (orders > 0)
            exponents = np.where(linear, logs + (orders - 1) * log_trace, exponents)
            logs, orders = np.where(linear, log_trace, logs), np.where(linear, 1.0, orders)
        by_use = np.empty((len(coefficients), x.shape[1]))
        powers = np.exp(self._sum_terms @ exponents, out=by_use[: self._fluxes])
        fluxes = (constants * powers)[self.term_flux]
        np.multiply(fluxes, logs, out=by_use[self._fluxes :])
        fluxes *= orders
        fluxes /= x[self.term_state]
        if empty.any():  # a flux that is stopped must force nothing, or a growing mode would show
            stops = empty[self.term_state] & (orders > 0)
            count = self._sum_terms @ stops
            by_use *= count[self.use_flux] == 0
            fluxes *= count[self.term_flux] == stops
        return fluxes, by_use
