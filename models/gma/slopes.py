"""The derivatives of power laws by the states, the rate constants and the orders."""

import math

from skerry.models.gma.power_law import LOG_LEAST_TRACE, LOG_TRACE
from skerry.models.kernel.elementary import exp2, log2
from skerry.models.kernel.emit import Code, Value
from skerry.models.kernel.workspace import Workspace

_EMPTY = 1e-280
_NEXT_TO_ZERO = 1e-30  # of the trace amount


class PowerLawSlopes:
    """A `SlopeLaw`. The uses are the coefficients: the rate constants, and then the orders."""

    def __init__(self, code: Code, space: Workspace) -> None:
        self._code, self._states = code, code.integer("law_states")
        self._fluxes, self._trace = code.integer("fluxes"), code.reals("trace_amount")
        self._term_start, self._term_state = map(code.integers, ("term_start", "term_state"))
        terms = self._term_start[self._fluxes]
        self.x, self._logs, self._inverses = (space.take(self._states) for _ in range(3))
        self.coefficients = space.take(self._fluxes + terms)
        self.results = space.take(2 * terms + self._fluxes)
        self._orders = self.coefficients.after(self._fluxes)
        self._by_constant = self.results.after(terms)
        self._by_order = self._by_constant.after(self._fluxes)

    def restart(self) -> None:
        """Nothing is kept."""

    def update(self, record: Value) -> None:
        code, scarce = self._code, self._code.variable(0)
        for state in code.range(0, self._states):
            # Zero is taken as next to zero, so that v / x is the slope there, and finite.
            x = code.select(
                self.x[state] < _EMPTY, _NEXT_TO_ZERO * self._trace[state], self.x[state]
            )
            self._logs[state], self._inverses[state] = log2(x), 1.0 / x
            scarce.now |= (x < self._trace[state]).flags()
        with code.when(scarce.now.equals(0)):
            for flux in code.range(0, self._fluxes):
                self._plain(flux)
        with code.when(scarce.now > 0):
            for flux in code.range(0, self._fluxes):
                self._near_zero(flux)

    def _plain(self, flux: Value) -> None:
        code, exponent = self._code, self._code.vector(0.0)
        for term in code.row(self._term_start, flux):
            log = self._logs[self._term_state[term]]
            exponent.now = code.fma(self._orders[term], log, exponent.now)
        power = self._by_constant[flux] = exp2(exponent.now)
        rate = self.coefficients[flux] * power
        for term in code.row(self._term_start, flux):
            state = self._term_state[term]
            self.results[term] = rate * self._orders[term] * self._inverses[state]
            self._by_order[term] = rate * math.log(2) * self._logs[state]

    def _near_zero(self, flux: Value) -> None:
        """Below its trace amount, a flux is linear in a state, as the integrator has it."""
        code, exponent, stops = self._code, self._code.vector(0.0), self._code.vector(0.0)
        for term in code.row(self._term_start, flux):
            state, order = self._term_state[term], self._orders[term]
            gap = code.at_least(code.at_most(2.0 - 2.0 * order, 1.0), 1e-3)
            depth = code.at_least(LOG_TRACE / gap, LOG_LEAST_TRACE)
            depth = code.select(self.x[state] < _EMPTY, LOG_TRACE, depth)
            log, trace = self._logs[state], depth + code.reals("log_scale")[state]
            linear = (log < trace) & (order > 0.0)
            exponent.now += code.select(linear, log + (order - 1.0) * trace, order * log)
            self.results[term] = code.select(linear, 1.0, order)
            self._by_order[term] = code.select(linear, trace, log)
            stops.now += self._stops(term)
        # A flux that is stopped must force nothing, or a growing mode would show.
        power, runs = exp2(exponent.now), stops.now.equals(0.0)
        rate, self._by_constant[flux] = (
            self.coefficients[flux] * power,
            code.select(runs, power, 0.0),
        )
        for term in code.row(self._term_start, flux):
            slope = rate * self.results[term] * self._inverses[self._term_state[term]]
            self.results[term] = code.select(stops.now.equals(self._stops(term)), slope, 0.0)
            self._by_order[term] = code.select(runs, rate * math.log(2) * self._by_order[term], 0.0)

    def _stops(self, term: Value) -> Value:
        empty = self.x[self._term_state[term]] < _EMPTY
        return self._code.select(empty & (self._orders[term] > 0.0), 1.0, 0.0)
