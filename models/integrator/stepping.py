"""The adaptive integrator: each lane has its own job, time and step size."""

from collections.abc import Callable
from enum import IntEnum

from skerry.models.core.objective import Status
from skerry.models.integrator.floors import INF, Floors
from skerry.models.integrator.lanes import RUNNING, SEGMENT_DONE, STIFF, Lanes
from skerry.models.integrator.rate_law import RateLaw
from skerry.models.integrator.recording import Record, Recorder
from skerry.models.integrator.steady import Settling
from skerry.models.integrator.steppers import Rodas, Stepper, Tsitouras
from skerry.models.kernel.elementary import exp2, log2
from skerry.models.kernel.emit import Array, Code, Value
from skerry.models.kernel.workspace import Workspace


class Method(IntEnum):
    EXPLICIT = 0
    STIFF = 1
    SETTLING = 2  # the stiff method, in a kernel that can also find steady states


def interpolate(curve: Array, s: Value) -> Value:
    """Evaluate an interpolant, in the form that the steppers share."""
    value = curve[4]
    for part, by in ((3, 1.0 - s), (2, s), (1, 1.0 - s), (0, s)):
        value = s.code.fma(by, value, curve[part])
    return value


class Integrator:
    """The public methods are those that a model with switches extends or uses."""

    def __init__(self, code: Code, space: Workspace, system: RateLaw, method: Method) -> None:
        self.code, self.system, self._space = code, system, space
        self.stiff = stiff = method >= Method.STIFF
        self.settles = method == Method.SETTLING
        self.states, self.x = system.states, system.x
        self.curves, self.sampled = space.take(self.states * 5), space.take(self.states)
        self.lanes = Lanes(code, system)
        self.recorder = Recorder(code, system, self.lanes, self.curves)
        self.floors = Floors(code, space, system, self.lanes)
        if self.settles:
            self.settling = Settling(code, space, system, self.lanes, self.floors)
        self.stepper: Stepper = (Rodas if stiff else Tsitouras)(code, space, system, self.floors.of)
        self.tolerance, self.scale = code.real("tolerance"), code.reals("scale")
        self._guard = code.reals("guard")  # 1 / scale, or 0 for a state that may be negative

    def run(self) -> None:
        with self._space.granted():
            self.set_up()
            with self.code.repeat(self._prepare):
                self._step()

    def set_up(self) -> None:
        self.floors.set_up()

    def open(self, fresh: Value) -> Value:
        """Take the lanes that begin a segment, and return those whose stepping starts anew."""
        return fresh

    def aim(self) -> tuple[Value, Value]:
        """Return the size of the next step, and the time that it may not pass."""
        lanes = self.lanes
        longest = self.code.select(lanes.end.now < INF, self.code.real("longest_step"), INF)
        return self.code.at_most(lanes.h.now, longest), lanes.end.now

    def vet(self, error: Value, h: Value) -> Value:
        """Return the error by which an attempted step is judged."""
        return error

    def conclude(self, accepted: Value, h: Value, reached: Value, lands: Value) -> Value:
        """Give the outputs of an attempted step, and take it. Return the time at its end."""
        if self.settles:
            reached = self.code.select(self.settling.settled(accepted, h), INF, reached)
        self.sample(lambda: accepted & (self.lanes.due.now <= reached), h)
        self.keep_step(accepted, h, self.code.constant(1.0))
        self.stepper.advance(accepted)
        return reached

    def awaits_nothing(self) -> Value:
        """Tell where no switch is still to come at a known time."""
        return self.lanes.t.now < INF

    def next_change(self, calm: Value) -> Value:
        """Return a time by which the time itself will have disturbed a lane at rest, or inf."""
        return self.code.constant(INF)

    def step_limit(self) -> Value:
        code, seeking = self.code, self.lanes.end.now.equals(INF)
        troughs = code.integer("trough_steps") * self.floors.halvings
        on_the_way = troughs + code.integer("seeking_limit")
        on_the_way = code.at_most(on_the_way, code.integer("seeking_cap"))
        return code.select(seeking, on_the_way, troughs + code.integer("step_limit"))

    def forgiven(self, state: Value) -> Value:
        """Return a state, plus any amount by which it may be below zero beside its scale's."""
        return self.x[state]

    def sampled_value(self, state: Value, value: Value) -> Value:
        return value

    def _prepare(self) -> Value:
        fresh = self.lanes.refill()
        busy = self.lanes.phase.now.equals(RUNNING).any()
        self.recorder.mark(Record.SEGMENT, fresh)
        fresh = self.open(fresh)
        with self.code.when(fresh.any()):
            self.system.restart()
            self.stepper.restart(fresh)
            self._choose_first_step(fresh)
            self.floors.open(fresh)
            if self.settles:
                self.settling.open(fresh, self.awaits_nothing())
        if self.settles:
            self.settling.begin(self.next_change)
        return busy

    def _choose_first_step(self, fresh: Value) -> None:
        """Resolve the fastest turnover, even at rest: the sensitivities are moving then."""
        code, lanes = self.code, self.lanes
        fastest = code.vector(0.0)
        for state in code.range(0, code.integer("own_states")):  # all but a clock
            size = code.fma(1e-3, self.scale[state], abs(self.x[state]))
            fastest.now = code.at_least(fastest.now, self.system.turnover(state) / size)
        own = code.select(lanes.end.now.equals(INF) & (fastest.now > 0.0), 1.0 / fastest.now, 0.0)
        horizon = code.at_least(own, code.real("span"))
        horizon = code.select(horizon > 0.0, horizon, 1.0)
        first = code.real("first_step") / (fastest.now + 1.0 / horizon)
        lanes.horizon.now = code.select(fresh, horizon, lanes.horizon.now)
        lanes.h.now = code.select(fresh, first, lanes.h.now)

    def _step(self) -> None:
        code, lanes = self.code, self.lanes
        live, t, (wanted, stop) = lanes.phase.now.equals(RUNNING), lanes.t.now, self.aim()
        tried = live & ~self.settling.testing if self.settles else live
        lands = 1.02 * wanted >= stop - t
        h = code.select(live, code.select(lands, stop - t, wanted), 0.0)
        attempted = self.settling.step(h) if self.settles else h
        squares, strained = self.stepper.attempt(attempted, live, tried)
        weights = code.real("seeking_weight"), code.real("error_weight")
        error = self.vet(squares * code.select(lanes.end.now.equals(INF), *weights), h)
        if self.stiff:
            error = code.select(self.floors.damps(), INF, error)
        accepted = tried & (error <= 1.0)
        self.floors.note(tried, accepted, h)
        reached = self.conclude(accepted, h, code.select(lands, stop, t + h), lands)
        lanes.t.now = code.select(accepted, reached, t)
        factor = 0.9 * exp2(log2(error) * -0.1)
        factor = code.select(error < INF, code.at_most(code.at_least(factor, 0.2), 6.0), 0.1)
        following = code.select(accepted & lands, code.at_least(h * factor, wanted), h * factor)
        lanes.h.now = code.select(tried, following, lanes.h.now)
        if self.settles:
            self.settling.test()
        lanes.attempts.now += 1
        lanes.phase.now = code.select(live, self.verdict(accepted, strained), lanes.phase.now)

    def verdict(self, accepted: Value, strained: Value) -> Value:
        """Return each running lane's next phase."""
        code, lanes = self.code, self.lanes
        lowest, highest = code.vector(0.0), code.vector(0.0)
        for state in code.range(0, code.integer("own_states")):
            lowest.now = code.at_most(lowest.now, self.forgiven(state) * self._guard[state])
            relative = abs(self.x[state]) * code.reals("inverse_scale")[state]
            highest.now = code.at_least(highest.now, relative)
        t, h, seeking = lanes.t.now, lanes.h.now, lanes.end.now.equals(INF)
        exhausted = lanes.attempts.now >= self.step_limit()
        restless = exhausted | (t > 1e30 * lanes.horizon.now)
        if self.settles:
            restless |= self.settling.hopeless
        pole = code.variable((highest.now > 1e6) & (h < 1e-10 * (t - lanes.start.now)))
        with code.when(pole.now.any()):
            pole.now &= self._soars(t - lanes.start.now)
        rules = [  # a later rule beats an earlier one
            (exhausted, Status.STEP_LIMIT),
            (seeking & restless, Status.NO_STEADY_STATE),
            (pole.now | (highest.now > 1e100) | ~(h > 1e-40 * lanes.horizon.now), Status.BLOW_UP),
            (accepted & (t >= lanes.end.now) & ~(lanes.due.now <= t), SEGMENT_DONE),
            ((lowest.now < -10.0 * self.tolerance) | (self.floors.regrown.now > 0), Status.DRAINED),
            (lanes.cost.now > lanes.allowance.now, Status.REJECTED),
        ]
        if not self.stiff:
            # Near zero, a fractional order is stiff in a way that the method's own test misses.
            strained |= lowest.now < 0.0
            strain = code.at_least(lanes.strain.now + code.select(strained, 2, -1), 0)
            lanes.strain.now = strain
            slow = lanes.end.now - t > code.real("break_even") * h
            hopeless = (lanes.attempts.now > 500) & (lanes.end.now - t > 1e5 * h)
            rules.insert(2, (hopeless | ((strain > 24) & (slow | exhausted)), STIFF))
        phase = lanes.phase.now
        for holds, outcome in rules:
            phase = code.select(holds, outcome, phase)
        return phase

    def _soars(self, elapsed: Value) -> Value:
        """Tell where a state is huge, and doubles in a tiny share of the time so far."""
        code, found = self.code, self.code.vector(0)
        for state in code.range(0, code.integer("own_states")):
            x, rise = self.x[state], self.system.slope(state) * elapsed
            is_huge = abs(x) * code.reals("inverse_scale")[state] > 1e6
            found.now = code.select(is_huge & ~(rise / x < 1e6), 1, found.now)
        return found.now > 0

    def interpolant(self, state: Value, h: Value, into: Array) -> None:
        start = self.x[state]
        change = self.system.point[state] - start
        for index, part in enumerate((start, change, *self.stepper.bends(state, h, change))):
            into[index] = part

    def sample(self, pending: Callable[[], Value], h: Value) -> None:
        code, lanes = self.code, self.lanes
        watched, watch = code.integer("watched"), code.integers("watch")
        with code.when(pending().any()):
            for index in code.range(0, watched):
                self.interpolant(watch[index], h, self.curves.after(index * 5))
            inverse = 1.0 / h
            with code.repeat(lambda: pending().any()):
                s = (lanes.due.now - lanes.t.now) * inverse
                s = code.select(s < 1.0, s, 1.0)  # also for a steady state or an empty step
                for index in code.range(0, watched):
                    state, value = watch[index], interpolate(self.curves.after(index * 5), s)
                    least = code.select(self._guard[state] > 0.0, 0.0, -INF)
                    self.sampled[index] = self.sampled_value(state, code.at_least(value, least))
                fraction = code.variable(s)
                for lane in code.each_lane(pending()):
                    self.recorder.output(lane, lanes.row.lane(lane).now, fraction.lane(lane).now)
                    self._deliver(lane, watched)

    def _deliver(self, lane: Value, watched: Value) -> None:
        code, lanes = self.code, self.lanes
        row = lanes.row.lane(lane).now
        targets = code.reals("targets").after(row * watched * 2)  # pairs of value and 1 / sd
        first = lanes.candidate.lane(lane).now * code.integer("candidate_stride")
        output = code.reals("outputs").after(first + row * code.integer("row_stride"))
        cost = code.variable(0.0)
        for index in code.range(0, watched):
            value = output[index] = self.sampled.lane(index, lane).now
            residual = (value - targets[2 * index]) * targets[2 * index + 1]
            cost.now = code.fma(residual, residual, cost.now)
        lanes.cost.lane(lane).now += cost.now
        lanes.seek_output(lane, row + 1)

    def keep_step(self, accepted: Value, h: Value, extent: Value) -> None:
        solved = self.settling.solved if self.settles else accepted & ~accepted
        kind = self.code.select(solved, Record.STEADY, Record.STEP)
        self.recorder.step(accepted, kind, h, extent, lambda n, to: self.interpolant(n, h, to))
