"""Newton's method for a steady state, in the logarithms of the states and at fixed totals.

A root counts only if the reduced matrix is regular there. It is then isolated, so it owes nothing
to the path that led to it. The determinant must also have the sign that stability implies.
"""

import math
from collections.abc import Callable

from skerry.models.integrator.floors import INF, Floors
from skerry.models.integrator.lanes import Lanes
from skerry.models.integrator.rate_law import RateLaw
from skerry.models.integrator.reduced import Reduced
from skerry.models.kernel.elementary import exp2
from skerry.models.kernel.emit import Array, Code, Value
from skerry.models.kernel.workspace import Workspace

_CONVERGED = 1e-7  # a step this short leaves an error of about its square
_SINGULAR = 1e12  # the states' relative change, for a relative change of 1 in the flows
_HIDDEN = 1e5  # how much a raised pivot may understate that
_SLOWEST = 1e14  # relaxation, in horizons
_NOISE = 1e-15  # in the flows, relative
_CONTRACTION = 0.25  # from one step to the next, near a root that is surely the nearest
_LONGEST = 2.0  # step, in natural logarithms
_DAMPED_STEPS, _STEPS = 16, 80
_AIM = 1.0  # the length of a step of pseudo-transient continuation


class Newton:
    def __init__(
        self, code: Code, space: Workspace, system: RateLaw, floors: Floors, lanes: Lanes
    ) -> None:
        self.code, self._system, self._floors = code, system, floors
        self._horizon = lanes.horizon
        self._reduced = reduced = Reduced(code)
        self._matrix, self._totals = space.take(reduced.lu.size), space.take(reduced.count)
        self.root, self._step, self._noise = (space.take(system.states) for _ in range(3))

    def open(self, fresh: Value) -> None:
        """Note the totals, from which a long integration would drift."""
        for total in self._reduced.each_total():
            amount = self._reduced.amount(total, self._system.x)
            self._totals[total] = self.code.select(fresh, amount, self._totals[total])

    def solve(
        self, chosen: Value, far: Value, fastest: Value, on_root: Callable[[Value], None]
    ) -> None:
        """Search from `x`, and call `on_root` with the lanes that have found a `root`.

        Most give up unless every state is within `radius` of it. Those that may go `far` take
        damped steps, and then begin again by pseudo-transient continuation at the `fastest` rate.
        """
        code, system, radius = self.code, self._system, self.code.real("radius")
        going, steps = code.variable(chosen), code.variable(0)
        limit, shift = code.vector(0.0), code.vector(0.0)
        limit.now = radius
        for state in code.range(0, system.states):
            self.root[state] = system.x[state]
        with code.repeat(lambda: going.now.any() & (steps.now < _STEPS)):
            length, gain = self._linearise(going.now, shift.now)
            allowed = far | (length <= code.at_least(limit.now, _CONVERGED))
            ends = shift.now.equals(0.0) & (length <= code.at_least(_NOISE * gain, _CONVERGED))
            self._move(going.now, code.at_most(_LONGEST / length, 1.0))
            found = going.now & ends & (gain < _SINGULAR) & (far | (length <= radius))
            with code.when(found.any()):
                on_root(found & self._may_be_stable() & self._is_isolated())
            following = shift.now * code.at_most(code.at_least(length * (1 / _AIM), 0.03), 4.0)
            shift.now = code.select(following * _SINGULAR > fastest, following, 0.0)
            going.now &= allowed & ~ends & (length < INF)
            limit.now, steps.now = _CONTRACTION * length, steps.now + 1
            with code.when(steps.now.equals(_DAMPED_STEPS)):
                going.now &= far
                shift.now = fastest
                for state in code.range(0, system.states):
                    self.root[state] = system.x[state]

    def project(self, chosen: Value, change: Array) -> None:
        """Take from a change of the states the shift of the root that its totals would cause.

        This uses the last factors, so it is for `on_root`.
        """
        code, reduced, shift = self.code, self._reduced, self._step
        for state in code.range(0, self._system.states):
            shift[state] = 0.0
        for total in reduced.each_total():
            shift[reduced.dependent[total]] = reduced.amount(total, change)
        reduced.lu.solve(self._matrix, shift)
        for state in code.range(0, self._system.states):
            change[state] = code.select(chosen, change[state] - shift[state], change[state])

    def _linearise(self, live: Value, shift: Value) -> tuple[Value, Value]:
        """Find the step. Return its length, and the gain from errors in the flows to the states."""
        code, system, reduced = self.code, self._system, self._reduced
        for state in code.range(0, system.states):
            system.put(state, self.root[state])
        system.update(live)
        system.update_turnover()
        for state in code.range(0, system.states):
            self._step[state] = system.slope(state)
            self._noise[state] = system.turnover(state) * code.reals("probe")[state]
        for total in reduced.each_total():
            state = reduced.dependent[total]
            lost = self._totals[total] - reduced.amount(total, self.root)
            self._step[state] = code.select(state < code.integer("own_states"), lost, 0.0)
            self._noise[state] = reduced.sum(total, lambda at, weight: abs(weight * self.root[at]))
        reduced.reduce(system.linearise(shift, live), self._matrix)
        raised = reduced.lu.factor(self._matrix, system.vector, self._size)
        length, gain = self._solved_length(self._step), self._solved_length(self._noise)
        return length, gain * code.select(raised, _HIDDEN, 1.0)

    def _size(self, state: Value) -> Value:
        return abs(self.root[state]) + self._floors.of(state)

    def _solved_length(self, vector: Array) -> Value:
        code, most = self.code, self.code.vector(0.0)
        self._reduced.lu.solve(self._matrix, vector)
        for state in code.range(0, self._system.states):
            own = abs(vector[state]) / self._size(state)
            most.now = code.select(own.equals(own), code.at_least(most.now, own), INF)
        return most.now

    def _move(self, chosen: Value, share: Value) -> None:
        """Below its floor a state moves linearly, and one that cannot be negative only shrinks."""
        code = self.code
        for state in code.range(0, self._system.states):
            x, step = self.root[state], share * self._step[state]
            large = abs(x) > self._floors.of(state)
            ratio = code.select(large & (abs(step) > 1e-4 * abs(x)), step / x, 0.0)
            least = code.select(code.reals("guard")[state] > 0.0, 1e-3 * abs(x), -INF)
            linear = code.at_least(x + step, least)
            moved = code.select(ratio.equals(0.0), linear, x * exp2(ratio * math.log2(math.e)))
            self.root[state] = code.select(chosen, moved, x)

    def _is_isolated(self) -> Value:
        """The gain from the flows says nothing where none flows, so give every state an inflow."""
        code, system, most = self.code, self._system, self.code.vector(0.0)
        for state in code.range(0, system.states):
            self._noise[state] = system.size_of(state) * code.reals("probe")[state]
        for total in self._reduced.each_total():
            self._noise[self._reduced.dependent[total]] = 0.0
        self._reduced.lu.solve(self._matrix, self._noise)
        for state in code.range(0, system.states):
            own = abs(self._noise[state]) / (abs(self.root[state]) + system.size_of(state))
            most.now = code.select(own.equals(own), code.at_least(most.now, own), INF)
        return most.now < _SLOWEST * self._horizon.now

    def _may_be_stable(self) -> Value:
        code, sign = self.code, self.code.vector(1.0)
        for state in code.range(0, self._system.states):
            sign.now *= code.select(self._reduced.lu.pivot(self._matrix, state) < 0.0, -1.0, 1.0)
        return sign.now > 0.0
