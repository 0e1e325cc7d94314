"""The partial derivatives of a system along a trajectory: A = df/dx and F = df/dparameters."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from skerry.models.core.arrays import Floats, Ints
from skerry.models.ode.sparse import expand, starts, sums
from skerry.models.ode.system import System
from skerry.models.ode.timetable import Timetable
from skerry.models.sensitivity.flux_slopes import flux_slopes

_BALANCINGS = 6


class Partials:
    """The patterns of A and F for some experiments, and their values at any states.

    Arrays of values have one row per entry of the pattern and one column per point.
    """

    def __init__(
        self, system: System, timetable: Timetable, experiments: Ints, scale: Floats
    ) -> None:
        self._system, self._timetable, states = system, timetable, len(system.states)
        self._slopes = slopes = flux_slopes(system, scale)
        changes = (system.change_state, system.change_flux)
        self._net = csr_array((system.change_weight, changes), (states, system.fluxes))
        self._gross = abs(self._net)
        diagonal = np.arange(states) * (states + 1)
        term, change = expand(system.change_start, slopes.term_flux)
        keys = np.append(diagonal, system.change_state[change] * states + slopes.term_state[term])
        keys, place = np.unique(keys, return_inverse=True)
        self.a_row, self.a_column = np.divmod(keys, states)
        self.a_diagonal = place[:states]
        self._to_a = csr_array(
            (system.change_weight[change], (place[states:], term)),
            (len(keys), len(slopes.term_flux)),
        )
        self._to_diagonal = self._to_a[self.a_diagonal]

        # A *link* is a use of a coefficient and a parameter on which it depends in some regime.
        slots = timetable.slots
        by_slot = np.argsort(slots.rows, kind="stable")
        slot_start = starts(slots.rows[by_slot], slots.size)
        used = np.isin(timetable.segment_experiment, experiments)
        regimes = np.unique(timetable.segment_regime[used])
        read = timetable.regime_slots[regimes][:, slopes.use_coefficient]
        owner, entry = expand(slot_start, read.ravel())
        regime, use = np.divmod(owner, uses := max(read.shape[1], 1))
        self._link_derivative = by_slot[entry]
        links, link = np.unique(
            slots.columns[self._link_derivative] * uses + use, return_inverse=True
        )
        link_parameter, self._link_use = np.divmod(links, uses)
        self._link_cell = link * len(timetable.regime_slots) + regimes[regime]
        link, change = expand(system.change_start, slopes.use_flux[self._link_use])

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
        """Return each state's net and gross flow under power laws, at each column of states."""
        fluxes = self._system.fluxes
        constants = self._by_point(values[self._timetable.regime_slots.T[:fluxes]], segments)
        rates = constants * self._flux_partials(values, x, segments)[1][:fluxes]
        return self._net @ rates, self._gross @ np.abs(rates)

    def fastest_rate(self, values: Floats, x: Floats, segments: Ints) -> Floats:
        """Return about half the size of A's largest eigenvalue, at each column of states."""
        by_state, _ = self._flux_partials(values, x, segments)
        if self._slopes.damps_itself:
            return np.asarray(np.abs(self._to_diagonal @ by_state).max(axis=0))
        # A few steps of the power method on |A| tighten Gershgorin's bound.
        sizes, vector = np.abs(self._to_a @ by_state), np.ones_like(x)
        first, least = starts(self.a_row, len(x))[:-1], sizes[self.a_diagonal].max(axis=0) + 1e-300
        for _ in range(_BALANCINGS):
            ratios = np.add.reduceat(sizes * vector[self.a_column], first) / vector
            vector *= np.minimum(ratios / (least + np.median(ratios, axis=0)), 1e30) + 0.1
        return np.asarray(ratios.max(axis=0) / 2)

    def along(
        self, values: Floats, derivatives: Floats, x: Floats, segments: Ints
    ) -> tuple[Floats, Floats]:
        """Return A and F at columns of states, given the slots' values and derivatives."""
        by_state, by_use = self._flux_partials(values, x, segments)
        shape = (len(self._link_use), len(self._timetable.regime_slots))
        chain = sums(self._link_cell, derivatives[self._link_derivative], shape[0] * shape[1])
        links = by_use[self._link_use]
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
        return self._slopes(self._by_point(values[self._timetable.regime_slots.T], segments), x)

    def _by_point(self, by_regime: Floats, segments: Ints) -> Floats:
        if by_regime.shape[1] == 1:
            return by_regime
        return by_regime.take(self._timetable.segment_regime[segments], axis=1)
