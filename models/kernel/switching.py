"""The integrator for models with routines of their own, which may switch and have events.

Within a step every switch keeps its value, so the slopes are smooth. A step ends exactly where a
switch on the clock changes; any other change is found afterwards, on the step's interpolant.

Step sizes are rounded to a coarse grid. Candidates that differ by a hair then take the same steps,
so their difference is a derivative of the computed solution, whatever the tolerance. A job's
*signature* tells whether they did.
"""

from skerry.models.kernel.compiled_law import CompiledLaw
from skerry.models.kernel.emit import Array, Code, Value
from skerry.models.kernel.integrator import INF, Integrator, interpolate
from skerry.models.kernel.lanes import RUNNING
from skerry.models.kernel.workspace import Workspace
from skerry.models.objective import Status

SCRATCH_PER_STATE = 20
"""Vectors of scratch per state, beside the memory of the model's routines."""

_DROPPED_BITS = 49  # of 52, which leaves eight step sizes to an octave
_HALVINGS = 54


def integrate_switching(code: Code, stiff: bool) -> None:
    """Write the kernel that runs a queue of jobs, as `integrator.integrate` does."""
    _Switching(code, stiff).run()


class _Switching(Integrator):
    system: CompiledLaw

    def __init__(self, code: Code, stiff: bool) -> None:
        space = Workspace(code)
        super().__init__(code, space, CompiledLaw(code, space), stiff, record=False)
        self._whole_curves, self._ends = space.take(self.states * 5), space.take(self.states)
        self._switched = code.vector(0)
        self._clock = code.integer("clock")  # the last state, or -1

    def open(self, fresh: Value) -> Value:
        code, lanes = self.code, self.lanes
        switched = (self._switched.now > 0) & lanes.phase.now.equals(RUNNING)
        self._switched.now = 0
        with code.when((fresh | switched).any()):
            endless = self.system.begin(fresh, switched)
            lanes.phase.now = code.select(endless, Status.STEP_LIMIT, lanes.phase.now)
            self.system.note_peaks(afresh=lanes.attempts.now.equals(0))
        return fresh | switched

    def aim(self) -> tuple[Value, Value]:
        rounded = (self.lanes.h.now.bits() + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS
        return (rounded << _DROPPED_BITS).bits(), self.code.at_most(
            self.lanes.end.now, self.system.alarm
        )

    def conclude(self, accepted: Value, h: Value, reached: Value, lands: Value) -> Value:
        code, lanes = self.code, self.lanes
        whole, fraction = reached, code.vector(1.0)
        crossed = accepted & self.system.would_switch()
        with code.when(crossed.any()):
            fraction.now = self._first_switch(crossed, h)
        reached = code.select(fraction.now < 1.0, code.fma(fraction.now, h, lanes.t.now), reached)
        rings = accepted & lands & (reached >= self.system.alarm)
        switched = crossed | rings
        lanes.calm_since.now = code.select(switched, INF, lanes.calm_since.now)
        if self.stiff:
            waits = switched | (self.system.alarm < INF)
            reached = code.select(self.settled(accepted & ~waits, h), INF, reached)
        # An output at the moment of a switch waits for the events.
        self.sample(lambda: accepted & self._before(lanes.due.now, reached, switched), h)
        self.stepper.advance(accepted)
        with code.when(crossed.any()):
            for state in code.range(0, self.states):
                at_switch = interpolate(self._crossing(state), fraction.now)
                self.x[state] = code.select(crossed, at_switch, self.x[state])
        with code.when(self._clock >= 0):
            self.x[self._clock] = code.select(rings, whole, self.x[self._clock])
        self.system.note_peaks()
        self._switched.now = code.select(switched, 1, 0)
        marks = code.select(accepted, 1, 0) + code.select(lands, 2, 0) + 4 * self._switched.now
        lanes.signature.now = lanes.signature.now * 31 + marks + (self.aim()[0].bits() >> 46)
        return reached

    def sampled_value(self, state: Value, value: Value) -> Value:
        on_time = self.code.select(self.lanes.due.now < INF, self.lanes.due.now, value)
        return self.code.select(state.equals(self._clock), on_time, value)

    @staticmethod
    def _before(due: Value, reached: Value, strictly: Value) -> Value:
        return (due < reached) | (due.equals(reached) & ~strictly)

    def _crossing(self, state: Value) -> Array:
        return self._whole_curves.after(state * 5)

    def _first_switch(self, crossed: Value, h: Value) -> Value:
        """Bisect for the share of the step just past the switch. `point` ends as it began."""
        code, system = self.code, self.system
        for state in code.range(0, self.states):
            self.interpolant(state, h, self._crossing(state))
            self._ends[state] = system.point[state]
        low, high = code.vector(0.0), code.vector(1.0)
        for _ in code.range(0, _HALVINGS):
            middle = 0.5 * (low.now + high.now)
            for state in code.range(0, self.states):
                system.put(state, interpolate(self._crossing(state), middle))
            past = system.would_switch()
            low.now, high.now = (
                code.select(past, low.now, middle),
                code.select(past, middle, high.now),
            )
        for state in code.range(0, self.states):
            system.put(state, self._ends[state])
        return code.select(crossed, high.now, 1.0)
