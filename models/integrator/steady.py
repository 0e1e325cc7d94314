"""Decides when a lane has come to rest, and whether it would stay there.

Newton's method is tried as a segment opens, and again whenever the lane has nearly stopped. Where
it finds no root, as where steady states are not isolated, the lane must prove calm instead.

A steady state is tested by the Cayley transform, v <- (s - J)^-1 (s + J) v. For any s above zero
that shrinks every mode of the Jacobian J that decays, and no other. A *sweep* takes s from the
fastest rate to the slowest. Each s costs the lane one attempt at a step, whose factors it borrows,
so the other lanes go on meanwhile. Modes slower than the last s, such as conserved totals, are
filtered out. If the vector vanishes the state is stable. If it grows, the lane is pushed along it.
"""

from collections.abc import Callable

from skerry.models.integrator.floors import INF, Floors
from skerry.models.integrator.lanes import RUNNING, Lanes
from skerry.models.integrator.newton import Newton
from skerry.models.integrator.rate_law import RateLaw
from skerry.models.integrator.steppers import Floor, Rodas
from skerry.models.kernel.emit import Code, Value
from skerry.models.kernel.workspace import Workspace

_MOVING, _NEAR, _CALM, _TESTED, _STABLE = range(5)
_SLOWED = 30.0  # times the radius: the change, at the present pace, in all the time so far
_SOON, _LATER = 1.5, 10.0  # times as long: to try Newton again after no root, or an unstable one
_RATIO, _ROUNDS = 6.0, 6  # between values of s, and at each: a real mode then shrinks by 1e-5
_SWEEPS = 8  # each with twice the rounds, which resolves a damping ratio of 0.003
_VANISHED, _GROWN = 1e-4, 1e3
_PATIENCE = 1e6  # times as long, at most, for a small measured state: it may be on its way to zero
_PUSH = 1e-4  # relative
_PUSHES = 4  # after which a lane that is at an unstable state again has no steady state


class Settling:
    def __init__(
        self, code: Code, space: Workspace, system: RateLaw, lanes: Lanes, floors: Floors
    ) -> None:
        self.code, self._system, self._lanes, self._floors = code, system, lanes, floors
        self._probe, self._count = space.take(system.states), code.integer("own_states")
        self._stage, self._sweep, self._pushes = (code.vector(0) for _ in range(3))
        self._since, self._earliest, self._least_norm = (code.vector(0.0) for _ in range(3))
        self._shift, self._fastest, self._slowest = (code.vector(1.0) for _ in range(3))
        self._newton, self._left = (
            Newton(code, space, system, floors, lanes),
            space.take(system.states),
        )
        self._solved, self._recorded, self._signature = (code.vector(0) for _ in range(3))
        self._retry = code.vector(0.0)

    @property
    def solved(self) -> Value:
        """Where `x` is Newton's root."""
        return self._solved.now > 0

    @property
    def testing(self) -> Value:
        return self._stage.now.equals(_TESTED) & self._lanes.phase.now.equals(RUNNING)

    @property
    def hopeless(self) -> Value:
        return self._pushes.now > _PUSHES

    def step(self, wanted: Value) -> Value:
        """Return the size of the next attempt. One of no length delivers a root."""
        wanted = self.code.select(self.solved, 0.0, wanted)
        return self.code.select(self.testing, 1.0 / (Rodas.GAMMA * self._shift.now), wanted)

    def reset(self, disturbed: Value) -> None:
        for variable, value in ((self._stage, _MOVING), (self._since, INF), (self._earliest, -INF)):
            variable.now = self.code.select(disturbed, value, variable.now)

    def open(self, fresh: Value, awaits_nothing: Value) -> None:
        self.reset(fresh)
        code, lanes = self.code, self._lanes
        seeks = fresh & awaits_nothing & lanes.end.now.equals(INF) & (code.integer("smooth") > 0)
        self._newton.open(fresh)
        for variable, value in (
            (self._pushes, 0),
            (self._solved, 0),
            (self._retry, 0.0),
            (self._recorded, lanes.recorded.now),
            (self._signature, lanes.signature.now),
        ):
            variable.now = code.select(fresh, value, variable.now)
        self._stage.now = code.select(seeks, _NEAR, self._stage.now)

    def settled(self, accepted: Value, h: Value) -> Value:
        """Find the lanes that end this step at a steady state that has proved stable.

        A lane is calm when its states, moving as they now do, would hardly change in all the
        time that has passed. It must stay calm for a hundred times as long, lest it be only
        resting between a fast process and a slow one.
        """
        code, lanes, system = self.code, self._lanes, self._system
        seeking = accepted & lanes.end.now.equals(INF)
        stable, now = seeking & self._stage.now.equals(_STABLE), lanes.t.now + h
        with code.when(seeking.any()):
            owed = seeking & (lanes.due.now < INF)  # an output at the segment's start
            self._recorded.now = code.select(owed, lanes.recorded.now + 1, self._recorded.now)
            elapsed = now - lanes.start.now + lanes.horizon.now
            allowed = code.at_least(code.real("tolerance"), 1e-6) * h / elapsed

            def change(state: Value) -> Value:
                return system.point[state] - system.x[state]

            moved, passed = self.largest(change), now - lanes.start.now
            near = (moved * passed <= _SLOWED * code.real("radius") * h) & (
                passed >= self._retry.now
            )
            near &= seeking & ~stable & (code.integer("smooth") > 0)
            self._stage.now = code.select(near, _NEAR, self._stage.now)
            calm = moved <= allowed
            since = code.select(calm, code.at_most(self._since.now, elapsed), INF)
            self._since.now = code.select(seeking, since, self._since.now)
            proved = code.variable((now - lanes.start.now >= 100.0 * since) & seeking)
            with code.when(proved.now.any()):
                small = self.largest(change, self._measured) <= allowed
                proved.now &= (small | (elapsed > _PATIENCE * since)) & (now >= self._earliest.now)
            self._stage.now = code.select(proved.now & ~stable, _CALM, self._stage.now)
        return stable

    def largest(self, change: Callable[[Value], Value], lower: Floor | None = None) -> Value:
        """Return the largest change, relative down to 1e-6 of a state's scale or to `lower`."""
        code, most = self.code, self.code.vector(0.0)
        for state in code.range(0, self._count):  # all but a clock
            floor = 1e-6 * code.reals("scale")[state]
            if lower:
                floor = code.at_most(lower(state), floor)
            own = abs(change(state)) / (abs(self._system.x[state]) + floor)
            most.now = code.select(own.equals(own), code.at_least(most.now, own), INF)
        return most.now

    def begin(self, next_change: Callable[[Value], Value]) -> None:
        """Start to test the lanes that are calm, unless `next_change` gives a time to wait for."""
        code = self.code
        self._try_newton()
        calm = self._stage.now.equals(_CALM) & self._lanes.phase.now.equals(RUNNING)
        with code.when(calm.any()):
            until = next_change(calm)
            starts, slow = calm & ~(until < INF), 1.0 / self._lanes.horizon.now
            self._earliest.now = code.select(calm & ~starts, until, self._earliest.now)
            self._disturb(starts & ~self.solved)
            rate = code.at_least(self._rate(starts), slow)
            rate = code.select(rate < INF, rate, slow)
            for variable, value in (
                (self._fastest, 2.0 * rate),
                (self._shift, 2.0 * rate),
                (self._slowest, code.at_least(1e-13 * rate, 1e-8 * slow)),
                (self._least_norm, INF),
                (self._sweep, 0),
            ):
                variable.now = code.select(starts, value, variable.now)
            moving = code.select(calm, _MOVING, self._stage.now)
            self._stage.now = code.select(starts, _TESTED, moving)

    def test(self) -> None:
        """Go on with the sweeps, while the factors of the last attempt are at hand."""
        code, testing, shift = self.code, self.testing, self._shift.now
        with code.when(testing.any()):
            last = shift <= self._slowest.now
            self._transform(testing, last)
            norm = self.largest(self._probe.__getitem__, self._trough)
            ends, final = testing & last, self._sweep.now >= _SWEEPS - 1
            grown = ~(norm < code.select(final, 2.0, _GROWN) * self._least_norm.now)
            unstable = ends & grown
            stable = testing & ~unstable & ((norm < _VANISHED) | (ends & final))
            self._least_norm.now = code.select(
                ends, code.at_most(norm, self._least_norm.now), self._least_norm.now
            )
            self._sweep.now += code.select(ends, 1, 0)
            self._fastest.now *= code.select(ends, _RATIO, 1.0)
            following = code.select(last, self._fastest.now, shift * (1 / _RATIO))
            self._shift.now = code.select(testing, following, shift)
            self._stage.now = code.select(stable, _STABLE, self._stage.now)
            # The path to a root says nothing more.
            ended, lanes = stable & self.solved, self._lanes
            for variable, value in (
                (
                    lanes.recorded,
                    code.select(
                        code.integer("whole_path") > 0, lanes.recorded.now, self._recorded.now
                    ),
                ),
                (lanes.signature, self._signature.now),
            ):
                variable.now = code.select(ended, value, variable.now)
            with code.when(unstable.any()):
                self._push(unstable & ~self.solved, norm)
                self._go_back(unstable & self.solved)

    def _try_newton(self) -> None:
        code, lanes, system = self.code, self._lanes, self._system
        near = self._stage.now.equals(_NEAR) & lanes.phase.now.equals(RUNNING)
        near &= ~(lanes.due.now < INF)

        def adopt(found: Value) -> None:
            for state in code.range(0, system.states):
                self._left[state] = code.select(found, system.x[state], self._left[state])
                system.x[state] = code.select(found, self._newton.root[state], system.x[state])
            self._disturb(found)
            self._newton.project(found, self._probe)
            self._stage.now = code.select(found, _CALM, self._stage.now)
            self._solved.now = code.select(found, 1, self._solved.now)

        with code.when(near.any()):
            first = self._retry.now.equals(0.0)
            self._wait(near, _SOON)
            far = first & (code.integer("hasty") > 0)
            self._newton.solve(near, far, 1.0 / lanes.h.now, adopt)

    def _go_back(self, chosen: Value) -> None:
        """Leave a root that is unstable, for the place from which it was found."""
        code, x = self.code, self._system.x
        for state in code.range(0, self._system.states):
            x[state] = code.select(chosen, self._left[state], x[state])
        self._solved.now = code.select(chosen, 0, self._solved.now)
        self._wait(chosen, _LATER)

    def _wait(self, chosen: Value, factor: float) -> None:
        code, lanes = self.code, self._lanes
        until = factor * (lanes.t.now + lanes.h.now - lanes.start.now)
        self._retry.now = code.select(chosen, until, self._retry.now)
        self._stage.now = code.select(chosen, _MOVING, self._stage.now)

    def _disturb(self, chosen: Value) -> None:
        """Set the probe. What is exactly zero stays so."""
        code = self.code
        for state in code.range(0, self._system.states):
            own = self._system.x[state] * code.reals("probe")[state]
            self._probe[state] = code.select(chosen, own, self._probe[state])

    def _measured(self, state: Value) -> Value:
        counts = self.code.integers("measured")[state] > 0
        return self.code.select(counts, self._floors.of(state), INF)

    def _trough(self, state: Value) -> Value:
        least = self._floors.least(state)
        return self.code.select(least > 0.0, least, INF)

    def _rate(self, live: Value) -> Value:
        """Estimate the fastest rate, from the change in the slopes along the probe."""
        code, system = self.code, self._system
        for share in (0.0, 1e-6):
            for state in code.range(0, system.states):
                system.put(state, code.fma(share, self._probe[state], system.x[state]))
            system.update(live)
            for state in code.range(0, system.states):
                before = system.vector[state] if share else 0.0
                system.vector[state] = system.slope(state) - before
        return 1e6 * self.largest(system.vector.__getitem__)

    def _transform(self, testing: Value, last: Value) -> None:
        """At the last s, take v - s (s - J)^-1 v instead, which removes the slower modes."""
        code, system, probe = self.code, self._system, self._probe
        left = code.variable(
            code.select(testing, _ROUNDS, 0) << code.select(last, 0, self._sweep.now)
        )
        weight = code.select(last, 1.0, 2.0) * self._shift.now
        with code.repeat(lambda: (left.now > 0).any()):
            for state in code.range(0, system.states):
                system.vector[state] = probe[state]
            system.solve()
            for state in code.range(0, system.states):
                new = code.fma(weight, system.vector[state], -probe[state])
                probe[state] = code.select(left.now > 0, new, probe[state])
            left.now -= 1

    def _push(self, unstable: Value, norm: Value) -> None:
        code, system, lanes = self.code, self._system, self._lanes
        moves, share = unstable & (norm < INF), _PUSH / norm
        for state in code.range(0, self._count):
            pushed = code.fma(share, self._probe[state], system.x[state])
            system.x[state] = code.select(moves, pushed, system.x[state])
        lanes.h.now = code.select(moves, 1.0 / self._fastest.now, lanes.h.now)
        self._pushes.now += code.select(unstable, code.select(moves, 1, _PUSHES + 1), 0)
        self.reset(unstable)
