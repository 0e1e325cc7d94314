"""The right-hand side of a GMA system and its Jacobian, read from index tables.

A flux is c 2^(sum of g log2 x): one logarithm per state and one power per flux. A state at or
below zero gives a factor of zero under a positive order. There is one departure from the pure
law. Below a *trace amount*, a flux that drains a state with an order up to 1 is linear in that
state, so that an emptied state has a finite Jacobian and is drawn back if it overshoots. The
nearer the order is to 1, the lower that amount, so that the state is then always gone in no time.
"""

import math
from collections.abc import Iterator

from skerry.models.integrator.sparse_lu import SparseLU
from skerry.models.integrator.stepping import Integrator, Method
from skerry.models.kernel.elementary import exp2, log2
from skerry.models.kernel.emit import Array, Code, Value
from skerry.models.kernel.workspace import Workspace

LOG_TRACE, LOG_LEAST_TRACE = math.log2(1e-20), math.log2(1e-250)
"""The trace amount, as a share of a state's scale: for orders up to a half, and near 1."""


def integrate(code: Code, method: Method) -> None:
    """Write the kernel that runs a queue of jobs.

    At each output time it stores the watched states and adds their weighted squared distance
    from `targets` to the job's cost.
    """
    space = Workspace(code)
    Integrator(code, space, PowerLaw(code, space, method >= Method.STIFF), method).run()


class PowerLaw:
    """A `RateLaw`."""

    def __init__(self, code: Code, space: Workspace, stiff: bool) -> None:
        self.code, self._lu = code, SparseLU(code)
        self.states, self._fluxes = code.integer("states"), code.integer("fluxes")
        self._term_start, self._term_state = map(code.integers, ("term_start", "term_state"))
        self._term_drains = code.integers("term_drains")
        self._row_start, self._row_flux = map(code.integers, ("row_start", "row_flux"))
        self._row_weight = code.reals("row_weight")
        self._trace, self._log_scale = code.reals("trace_amount"), code.reals("log_scale")
        self.size = self._fluxes + self._term_start[self._fluxes]
        self.coefficients = space.take(self.size)  # rate constants, then kinetic orders
        self._orders = self.coefficients.after(self._fluxes)
        self.point, self._logs = space.take(self.states), space.take(self.states)
        self._flux = space.take(self._fluxes)
        self.x, self.vector = space.take(self.states), space.take(self.states)
        self._matrix = space.take(self._lu.size if stiff else 0)
        self._depths, self._outdated = space.take(self.size - self._fluxes), code.variable(1)
        self._scarce = code.variable(0)  # a bit for each lane with a state below its trace amount

    def restart(self) -> None:
        self._outdated.now = 1

    def put(self, state: Value, value: Value) -> None:
        self.point[state], self._logs[state] = value, log2(value)
        self._scarce.now |= (value < self._trace[state]).flags()

    def update(self, live: Value) -> None:
        """Compute the fluxes. Both branches give the same bits to a lane with no scarce state."""
        code = self.code
        careful = (self._scarce.now & live.flags()) > 0
        self._scarce.now = 0
        with code.when(~careful):
            for flux in code.range(0, self._fluxes):
                power = code.vector(0.0)
                for term in code.row(self._term_start, flux):
                    log = self._logs[self._term_state[term]]
                    power.now = code.fma(self._orders[term], log, power.now)
                self._flux[flux] = self.coefficients[flux] * exp2(power.now)
        with code.when(careful):
            with code.when(self._outdated.now > 0):
                self._find_depths()
            for flux in code.range(0, self._fluxes):
                self._flux[flux] = self._near_zero(flux)

    def slope(self, state: Value) -> Value:
        total = self.code.vector(0.0)
        for entry in self.code.row(self._row_start, state):
            flux = self._flux[self._row_flux[entry]]
            total.now = self.code.fma(self._row_weight[entry], flux, total.now)
        return total.now

    def update_turnover(self) -> None:
        """The fluxes are at hand."""

    def turnover(self, state: Value) -> Value:
        total = self.code.vector(0.0)
        for entry in self.code.row(self._row_start, state):
            total.now += abs(self._row_weight[entry] * self._flux[self._row_flux[entry]])
        return total.now

    def floor(self, state: Value) -> Value:
        return self.code.reals("error_floor")[state]

    def size_of(self, state: Value) -> Value:
        return self.code.reals("scale")[state]

    def linearise(self, shift: Value, live: Value) -> Array:
        code, matrix, reciprocals = self.code, self._matrix, self.vector
        for at in code.range(0, self._lu.size):
            matrix[at] = 0.0
        for row in code.range(0, self.states):
            matrix[self._lu.diagonal[row]] = shift
        start, position = code.integers("effect_start"), code.integers("effect_position")
        weight = code.reals("effect_weight")
        for state in code.range(0, self.states):
            reciprocals[state] = 1.0 / self.point[state]
        for term, derivative in self._derivatives(reciprocals, live):
            for effect in code.row(start, term):
                at = position[effect]
                matrix[at] = code.fma(-weight[effect], derivative, matrix[at])
        return matrix

    def factor(self, shift: Value, live: Value) -> None:
        self._lu.factor(self.linearise(shift, live), self.vector)

    def pivot(self, state: Value) -> Value:
        return self._lu.pivot(self._matrix, state)

    def solve(self) -> None:
        self._lu.solve(self._matrix, self.vector)

    def _derivatives(self, reciprocals: Array, live: Value) -> Iterator[tuple[Value, Value]]:
        code = self.code
        for flux in code.range(0, self._fluxes):
            for term in code.row(self._term_start, flux):
                state, order = self._term_state[term], self._orders[term]
                derivative = code.variable(order * self._flux[flux] * reciprocals[state])
                with code.when((live & (self.point[state] < self._trace[state])).any()):
                    drains = (order <= 1.0) & (self._term_drains[term] > 0)
                    limit = self._log_trace(term) + code.select(drains, 0.0, LOG_TRACE)
                    scarce = live & (self._logs[state] < limit) & (order >= 0.0)
                    with code.when(scarce.any()):
                        secant = code.select(order > 0.0, self._near_zero(flux, term), 0.0)
                        derivative.now = code.select(scarce, secant, derivative.now)
                yield term, derivative.now

    def _find_depths(self) -> None:
        """Find where each drain's rate constant is 1e10 times that at its state's scale."""
        code = self.code
        for term in code.range(0, self._term_start[self._fluxes]):
            gap = code.at_least(code.at_most(2.0 - 2.0 * self._orders[term], 1.0), 1e-3)
            self._depths[term] = code.at_least(LOG_TRACE / gap, LOG_LEAST_TRACE)
        self._outdated.now = 0

    def _log_trace(self, term: Value) -> Value:
        state = self._term_state[term]
        depth = self.code.select(self.point[state] > 0.0, self._depths[term], LOG_TRACE)
        return depth + self._log_scale[state]

    def _near_zero(self, flux: Value, secant: Value | None = None) -> Value:
        """Return a flux, or its slope from zero to the trace amount in the term `secant`."""
        code = self.code
        power, factor = code.vector(0.0), code.vector(1.0)
        for term in code.row(self._term_start, flux):
            state, order = self._term_state[term], self._orders[term]
            x, log, trace = self.point[state], self._logs[state], self._log_trace(term)
            linear = (log < trace) & (order > 0.0) & (order <= 1.0) & (self._term_drains[term] > 0)
            if secant is not None:
                linear |= term.equals(secant)
                x = code.select(term.equals(secant), 1.0, x)
            exponent = code.select(linear, order - 1.0, order)
            power.now = code.fma(exponent, code.select(linear, trace, log), power.now)
            factor.now *= code.select(linear, x, 1.0)
        return self.coefficients[flux] * exp2(power.now) * factor.now
