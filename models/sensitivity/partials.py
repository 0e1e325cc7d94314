"""The partial derivatives of a GMA system along a trajectory: A = df/dx and F = df/dparameters."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from skerry.models.core.arrays import Floats, Ints
from skerry.models.gma.power_law import LOG_LEAST_TRACE, LOG_TRACE
from skerry.models.gma.system import TRACE, PowerLawSystem
from skerry.models.ode.sparse import expand, starts, sums
from skerry.models.ode.timetable import Timetable


class Partials:
    """The patterns of A and F for some experiments, and their values at any states.

    Arrays of values have one row per entry of the pattern and one column per point.
    """

    def __init__(
        self, system: PowerLawSystem, timetable: Timetable, experiments: Ints, scale: Floats
    ) -> None:
        self._system, self._timetable, self._scale = system, timetable, scale[:, None]
        states, terms = len(system.states), len(system.term_flux)
        self._sum_terms = csr_array(
            (np.ones(terms), np.arange(terms), system.term_start), (system.fluxes, terms)
        )
        changes = (system.change_state, system.change_flux)
        self._net = csr_array((system.change_weight, changes), (states, system.fluxes))
        self._gross = abs(self._net)
        diagonal = np.arange(states) * (states + 1)
        keys = np.concatenate([diagonal, system.effect_row * states + system.effect_column])
        keys, place = np.unique(keys, return_inverse=True)
        self.a_row, self.a_column = np.divmod(keys, states)
        self.a_diagonal = place[:states]
        self._to_a = csr_array(
            (system.effect_weight, (place[states:], system.effect_term)), (len(keys), terms)
        )
        self._to_diagonal = self._to_a[self.a_diagonal]

        # A *link* is a coefficient and a parameter on which it depends in some regime.
        slots = timetable.slots
        by_slot = np.argsort(slots.rows, kind="stable")
        slot_start = starts(slots.rows[by_slot], slots.size)
        used = np.isin(timetable.segment_experiment, experiments)
        regimes = np.unique(timetable.segment_regime[used])
        owner, entry = expand(slot_start, timetable.regime_slots[regimes].ravel())
        regime, coefficient = np.divmod(owner, len(system.coefficients))
        self._link_derivative = by_slot[entry]
        links, link = np.unique(
            slots.columns[self._link_derivative] * len(system.coefficients) + coefficient,
            return_inverse=True,
        )
        link_parameter, self._link_coefficient = np.divmod(links, len(system.coefficients))
        self._link_cell = link * len(timetable.regime_slots) + regimes[regime]
        flux_of = np.concatenate([np.arange(system.fluxes), system.term_flux])
        link, change = expand(system.change_start, flux_of[self._link_coefficient])

        self._events = np.flatnonzero(used[timetable.event_segment])
        event, entry = expand(slot_start, timetable.event_slot[self._events])
        self._event_derivative, event = by_slot[entry], self._events[event]
        keys = np.concatenate(
            [
                link_parameter[link] * states + system.change_state[change],
                slots.columns[self._event_derivative] * states + timetable.event_state[event],
            ]
        )
        keys, place = np.unique(keys, return_inverse=True)
        parameter, self.f_state = np.divmod(keys, states)
        self.parameters, self.f_column = np.unique(parameter, return_inverse=True)
        """The parameters on which the states depend; F has a column for each."""
        self._to_f = csr_array(
            (system.change_weight[change], (place[: len(link)], link)), (len(keys), len(links))
        )
        self._event_cell = place[len(link) :] * len(timetable.segments)
        self._event_cell += timetable.event_segment[event]

    def arguments(self) -> dict[str, Any]:
        """Return the patterns as the kernels read them."""
        return {
            "states": len(self._system.states),
            "parameters": len(self.parameters),
            "a_start": starts(self.a_row, len(self._system.states)),
            "a_column": self.a_column,
            "f_start": starts(self.f_column, len(self.parameters)),
            "f_state": self.f_state,
        }

    def flows(self, values: Floats, x: Floats, segments: Ints) -> tuple[Floats, Floats]:
        """Return the net and the gross flow of each state, at each column of states."""
        fluxes = self._system.fluxes
        constants = self._by_point(values[self._timetable.regime_slots.T[:fluxes]], segments)
        rates = constants * self._flux_partials(values, x, segments)[1][:fluxes]
        return self._net @ rates, self._gross @ np.abs(rates)

    def fastest_rate(self, values: Floats, x: Floats, segments: Ints) -> Floats:
        """Return the largest diagonal entry of A, in size, at each column of states."""
        by_state, _ = self._flux_partials(values, x, segments)
        return np.asarray(np.abs(self._to_diagonal @ by_state).max(axis=0))

    def along(
        self, values: Floats, derivatives: Floats, x: Floats, segments: Ints
    ) -> tuple[Floats, Floats]:
        """Return A and F at columns of states, given the slots' values and derivatives."""
        by_state, by_coefficient = self._flux_partials(values, x, segments)
        shape = (len(self._link_coefficient), len(self._timetable.regime_slots))
        chain = sums(self._link_cell, derivatives[self._link_derivative], shape[0] * shape[1])
        links = by_coefficient[self._link_coefficient]
        links *= self._by_point(chain.reshape(shape), segments)
        return self._to_a @ by_state, self._to_f @ links

    def at_events(self, derivatives: Floats, segments: Ints) -> tuple[Floats, Floats]:
        """Return the A and F of the jumps, s += A s + F p, with which these segments open."""
        timetable, count = self._timetable, len(self._timetable.segments)
        resets = self._events[timetable.event_adds[self._events] == 0]
        a = np.zeros((len(self.a_row), count))
        a[self.a_diagonal[timetable.event_state[resets]], timetable.event_segment[resets]] = -1.0
        f = sums(self._event_cell, derivatives[self._event_derivative], len(self.f_state) * count)
        return a[:, segments], f.reshape(-1, count)[:, segments]

    def _flux_partials(self, values: Floats, x: Floats, segments: Ints) -> tuple[Floats, Floats]:
        """Return each flux's derivative by the state of each term, and by each coefficient."""
        system = self._system
        coefficients = self._by_point(values[self._timetable.regime_slots.T], segments)
        constants, orders = coefficients[: system.fluxes], coefficients[system.fluxes :]
        # Zero is taken as next to zero, so that v / x is the slope there, and finite.
        x = np.where(empty := x < 1e-280, 1e-30 * TRACE * self._scale, x)
        logs = np.log(x)[system.term_state]
        exponents = orders * logs
        if (x < TRACE * self._scale).any():  # as the kernel has it
            depth = np.maximum(LOG_TRACE / np.clip(2 - 2 * orders, 1e-3, 1.0), LOG_LEAST_TRACE)
            depth = np.where(empty[system.term_state], LOG_TRACE, depth)
            log_trace = np.log(self._scale)[system.term_state] + np.log(2) * depth
            linear = (logs < log_trace) & (orders > 0)
            exponents = np.where(linear, logs + (orders - 1) * log_trace, exponents)
            logs, orders = np.where(linear, log_trace, logs), np.where(linear, 1.0, orders)
        by_coefficient = np.empty((len(coefficients), x.shape[1]))
        powers = np.exp(self._sum_terms @ exponents, out=by_coefficient[: system.fluxes])
        fluxes = (constants * powers)[system.term_flux]
        np.multiply(fluxes, logs, out=by_coefficient[system.fluxes :])
        fluxes *= orders
        fluxes /= x[system.term_state]
        return fluxes, by_coefficient

    def _by_point(self, by_regime: Floats, segments: Ints) -> Floats:
        if by_regime.shape[1] == 1:
            return by_regime
        return by_regime.take(self._timetable.segment_regime[segments], axis=1)
