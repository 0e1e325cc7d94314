"""The integrator for models with routines of their own, which may switch and have events.

Within a step every switch keeps its value, so the slopes are smooth. A step ends exactly where a
switch on the clock changes; any other change is found afterwards, on the step's interpolant.

Step sizes are rounded to a coarse grid. Candidates that differ by a hair then take the same steps,
so their difference is a derivative of the computed solution, whatever the tolerance. A job's
*signature* tells whether they did.
"""

from skerry.models.compiled.law import SAME_TIME, CompiledLaw
from skerry.models.compiled.lookout import BRIEFEST, Lookout
from skerry.models.core.objective import Status
from skerry.models.integrator.floors import INF
from skerry.models.integrator.lanes import RUNNING
from skerry.models.integrator.stepping import Integrator, Method
from skerry.models.kernel.emit import Code, Value
from skerry.models.kernel.workspace import Workspace

_DROPPED_BITS = 49  # of 52, which leaves eight step sizes to an octave
_SPARED_LIMITS, _APART = 10, 1e-6
"""Up to so many step limits, a step to a switch is free if it covers this share of the horizon."""

_SEARCH_STEPS = 4  # what it costs to find a switch, in steps


def integrate_switching(code: Code, method: Method) -> None:
    """Write the kernel that runs a queue of jobs."""
    _Switching(code, method).run()


class _Switching(Integrator):
    system: CompiledLaw

    def __init__(self, code: Code, method: Method) -> None:
        space = Workspace(code)
        super().__init__(code, space, CompiledLaw(code, space), method)
        self._lookout = Lookout(code, space, self.system)
        self._rang, self._crossed, self._undefined = (code.vector(0) for _ in range(3))
        self._spared = code.vector(0)
        self._clock = code.integer("clock")  # the last state, or -1

    def set_up(self) -> None:
        super().set_up()
        self.system.set_up()

    def open(self, fresh: Value) -> Value:
        code, lanes, system = self.code, self.lanes, self.system
        running = lanes.phase.now.equals(RUNNING)
        rang, crossed = running & (self._rang.now > 0), running & (self._crossed.now > 0)
        opening = fresh | rang | crossed
        with code.when(opening.any()):
            system.note_peaks(afresh=(afresh := lanes.attempts.now.equals(0)))
            self._spared.now = code.select(afresh, 0, self._spared.now)
            endless = system.begin(fresh, rang, crossed, self.recorder.mark)
            system.note_peaks()
            for state in code.range(0, self.states):
                total = system.turnover(state) + self.x[state]
                undefined = opening & ~total.equals(total)
                lanes.phase.now = code.select(undefined, Status.UNDEFINED, lanes.phase.now)
            lanes.phase.now = code.select(endless, Status.STEP_LIMIT, lanes.phase.now)
        return opening

    def aim(self) -> tuple[Value, Value]:
        code, end, alarm = self.code, self.lanes.end.now, self.system.alarm
        h, landmark = super().aim()
        rounded = (h.bits() + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS
        stop = code.select(alarm < end - self._slack(end), alarm, landmark)
        return (rounded << _DROPPED_BITS).bits(), stop

    def vet(self, error: Value, h: Value) -> Value:
        code, lanes, (pole, undefined) = self.code, self.lanes, self.system.check()
        self._undefined.now = code.select(undefined, 1, 0)
        hops = h <= code.real("hop") * (lanes.t.now - lanes.start.now)
        judged = code.variable(code.select(pole & ~hops, INF, error))
        with code.when((code.integer("watches") + code.integer("pulses")) > 0):
            self._lookout.keep(lambda state, curve: self.interpolant(state, h, curve))
        with code.when(code.integer("pulses") > 0):
            hidden = code.select(h > BRIEFEST * abs(lanes.t.now), self._lookout.hidden(h), 0.0)
            # As an error, it asks for a step that is shorter in proportion.
            hidden = hidden * hidden * hidden * hidden * hidden
            judged.now = code.at_least(judged.now, hidden * hidden)
        return judged.now

    def conclude(self, accepted: Value, h: Value, reached: Value, lands: Value) -> Value:
        code, lanes, alarm = self.code, self.lanes, self.system.alarm
        whole, share = reached, code.vector(INF)
        with code.when(code.integer("watches") > 0):
            share.now = self._lookout.first_switch(accepted)
        crossed = share.now < INF
        reached = code.select(share.now < 1.0, code.fma(share.now, h, lanes.t.now), reached)
        slack = self._slack(reached)
        rings = accepted & lands & (alarm <= reached + slack)
        switched = crossed | rings
        if self.settles:
            self.settling.reset(switched)
            waits = switched | (alarm < INF)
            reached = code.select(self.settling.settled(accepted & ~waits, h), INF, reached)
        # An output at the moment of a switch waits for the events.
        until = code.select(switched & (reached < lanes.end.now), reached - slack, reached)
        self.sample(lambda: accepted & self._before(lanes.due.now, until, switched), h)
        self.keep_step(accepted, h, code.at_most(share.now, 1.0))
        with code.when(crossed.any()):
            self._lookout.keep(lambda state, curve: self.interpolant(state, h, curve), every=True)
        self.stepper.advance(accepted)
        with code.when(crossed.any()):
            for state in code.range(0, self.states):
                at_switch = self._lookout.at(state, share.now)
                self.x[state] = code.select(crossed, at_switch, self.x[state])
        with code.when(self._clock >= 0):
            self.x[self._clock] = code.select(rings, whole, self.x[self._clock])
        self.system.note_peaks()
        self._rang.now, self._crossed.now = code.select(rings, 1, 0), code.select(crossed, 1, 0)
        lanes.attempts.now += _SEARCH_STEPS * self._crossed.now
        apart = (reached - lanes.t.now > _APART * lanes.horizon.now) & (lanes.end.now < INF)
        self._spared.now += code.select(switched & apart, 1 + _SEARCH_STEPS * self._crossed.now, 0)
        # The row tells which outputs came before the switch.
        marks = code.select(accepted, 1, 0) + code.select(lands, 2, 0)
        marks += code.select(switched, 4 + 4 * lanes.row.now, 0)
        signed = lanes.signature.now * 31 + marks + (self.aim()[0].bits() >> 46)
        if self.settles:
            signed = code.select(
                self.settling.testing | self.settling.solved, lanes.signature.now, signed
            )
        lanes.signature.now = signed
        return reached

    def verdict(self, accepted: Value, strained: Value) -> Value:
        # Beyond a switch, the end of the step was never reached.
        undefined = accepted & (self._undefined.now > self._crossed.now)
        phase = super().verdict(accepted, strained)
        return self.code.select(undefined & ~phase.equals(Status.DRAINED), Status.UNDEFINED, phase)

    def awaits_nothing(self) -> Value:
        return ~(self.system.alarm < INF)

    def next_change(self, calm: Value) -> Value:
        until = self.code.vector(INF)
        with self.code.when((self._clock >= 0) & self.code.integer("smooth").equals(0)):
            until.now = self._lookout.next_change(calm, self.lanes, self.settling.largest)
        return until.now

    def step_limit(self) -> Value:
        most = _SPARED_LIMITS * self.code.integer("step_limit")
        return super().step_limit() + self.code.at_most(self._spared.now, most)

    def forgiven(self, state: Value) -> Value:
        return self.code.fma(10.0 * self.tolerance, self.system.peak[state], self.x[state])

    def sampled_value(self, state: Value, value: Value) -> Value:
        on_time = self.code.select(self.lanes.due.now < INF, self.lanes.due.now, value)
        return self.code.select(state.equals(self._clock), on_time, value)

    @staticmethod
    def _before(due: Value, reached: Value, strictly: Value) -> Value:
        return (due < reached) | (due.equals(reached) & ~strictly)

    def _slack(self, time: Value) -> Value:
        return self.code.select(time < INF, SAME_TIME * abs(time), 0.0)
