"""Lowers the error floors of small states, where their relative accuracy matters.

A state's *level* is its share of its usual size. The *depth* of a lane is the lowest level of its
tracked sums (see `ode/tracking.py`), and the floors of all *followed* states sink with it. So a
state that feeds a tracked sum is followed as far down as that sum goes, and no further.

A state that has only just left zero, or is being emptied in no time, has no relative accuracy to
keep: it grows as a high or fractional power of the time. It is *unresolved*, and keeps its floor.
"""

from skerry.models.integrator.lanes import Lanes
from skerry.models.integrator.rate_law import RateLaw
from skerry.models.kernel.emit import Code, Value
from skerry.models.kernel.workspace import Workspace

INF = float("inf")
SHALLOW = 1e-4
"""Down to this depth any model's usual floors are low enough. A system gives its own `shallow`."""

LEAST = 1e-250
"""The level at which a falling autocatalytic state is held, since from zero it could not grow."""

_DEEPEST = 1e-240  # so that the error of a state at LEAST is absolute
_BIRTH = 1e-12  # the level above which a state is resolved, and the floor of a critical one below
_SUDDEN = 1e-8  # of the horizon: a step so short that a state which needs it is unresolved
_EARLY = 1e-3  # of the horizon: after this, what has risen from zero is resolved at any level
_NEW, _UNRESOLVED, _RESOLVED, _HELD = -1.0, 0.0, 1.0, 2.0  # the last holds until the state is fed


class Floors:
    def __init__(self, code: Code, space: Workspace, system: RateLaw, lanes: Lanes) -> None:
        self.code, self._system, self._lanes = code, system, lanes
        self._caps, self._standing, self._levels = (space.take(system.states) for _ in range(3))
        self._count, self._state = code.integer("followed"), code.integers("followed_state")
        self._depth = code.vector(INF)
        self._lowest = code.vector(1.0)  # of the job's depths
        self.regrown = code.vector(0)
        """1 where a state has grown back from being held, and so too early."""

    def set_up(self) -> None:
        for state in self.code.range(0, self._system.states):
            self._caps[state] = INF

    @property
    def halvings(self) -> Value:
        """The whole number of them that leads to the job's lowest depth."""
        return 1023 - (self._lowest.now.bits() >> 52)

    def of(self, state: Value) -> Value:
        """Return the size below which a state's error is absolute rather than relative."""
        return self.code.at_most(self._system.floor(state), self._caps[state])

    def least(self, state: Value) -> Value:
        """Return the size at which a state is held, which is 0 unless it is autocatalytic."""
        held = self.code.integers("autocatalytic")[state] > 0
        return self.code.select(held, LEAST * self.code.reals("scale")[state], 0.0)

    def open(self, fresh: Value) -> None:
        """Take note of the lanes whose states may have been set from outside."""
        code, system, lanes = self.code, self._system, self._lanes
        begins, early = fresh & lanes.attempts.now.equals(0), _EARLY * lanes.horizon.now
        self.regrown.now = code.select(fresh, 0, self.regrown.now)
        self._lowest.now = code.select(begins, 1.0, self._lowest.now)
        for index in code.range(0, self._count):
            standing, size = self._standing[state := self._state[index]], system.size_of(state)
            level = abs(system.x[state]) / size
            kept = standing.equals(_HELD) & ~begins & (level < _BIRTH)
            kept |= abs(system.x[state]) <= self.least(state)  # as a shared equilibration left it
            now = code.select(level > 0.0, code.select(kept, _HELD, _RESOLVED), _NEW)
            awaited = fresh & now.equals(_NEW) & (code.integers("critical")[state] > 0)
            lanes.h.now = code.select(awaited, code.at_most(lanes.h.now, early), lanes.h.now)
            self._standing[state] = code.select(fresh, now, standing)
            self._levels[state] = code.select(fresh, level, self._levels[state])
        self._sink(fresh)

    def damps(self) -> Value:
        """Find the stiff steps that are so long as to damp the growth of the deepest states."""
        code, deepest = self.code, self._depth.now <= _DEEPEST
        damps = code.variable(deepest & ~deepest)
        with code.when(deepest.any()):
            for index in code.range(0, self._count):
                size = abs(self._system.x[state := self._state[index]])
                held = (size > 0.0) & (size < _DEEPEST**0.9 * self._system.size_of(state))
                damps.now |= deepest & held & (self._system.pivot(state) < 0.0)
        return damps.now

    def note(self, tried: Value, accepted: Value, h: Value) -> None:
        """Take note of a step from `x` to `point`, which this may raise to where it is held.

        Most steps have nothing to note, as every state is large or stays at zero.
        """
        code, system = self.code, self._system
        low = code.variable(self._depth.now < INF)
        for index in code.range(0, self._count):
            old, new = abs(system.x[state := self._state[index]]), abs(system.point[state])
            small = code.at_most(old, new) < code.real("shallow") * system.size_of(state)
            low.now |= small & (old + new > 0.0)
        with code.when((chosen := low.now & tried).any()):
            self._review(chosen, chosen & accepted, h)
            self._sink(chosen)

    def _review(self, tried: Value, accepted: Value, h: Value) -> None:
        code, system, lanes = self.code, self._system, self._lanes
        stretch = 1.0 + h / (lanes.t.now - lanes.start.now)
        gentle = (stretch * stretch) * (stretch * stretch)
        late = lanes.t.now + h - lanes.start.now > _EARLY * lanes.horizon.now
        short = tried & (h < _SUDDEN * lanes.horizon.now)
        for index in code.range(0, self._count):
            old, new = system.x[state := self._state[index]], system.point[state]
            standing, least, size = self._standing[state], self.least(state), system.size_of(state)
            before, after, birth = abs(old), abs(new), _BIRTH * size
            held, large, fed = standing.equals(_HELD), after > birth, after >= 1e6 * before
            back = accepted & held & large & ~fed & (lanes.end.now < INF)
            self.regrown.now = code.select(back, 1, self.regrown.now)
            sudden = short & (before < birth) & ~(abs(new - old) < 0.01 * before)
            rises = (standing <= _UNRESOLVED) & (after > before) & (before > 0.0)
            rises &= (after < gentle * before) | (standing.equals(_NEW) & late)
            lost = ~(((old > 0.0) & (new > 0.0)) | ((old < 0.0) & (new < 0.0)))
            falls = accepted & (standing > _UNRESOLVED) & (old > 0.0) & (new < least) & ~large
            falls &= least > 0.0
            for holds, outcome in (  # a later rule beats an earlier one
                (accepted & (rises | (held & fed)), _RESOLVED),
                ((sudden | (accepted & lost)) & (standing > _NEW), _UNRESOLVED),
                (accepted & large, _RESOLVED),
                (falls, _HELD),
            ):
                standing = code.select(holds, outcome, standing)
            self._standing[state] = standing
            new = system.point[state] = code.select(falls, least, new)
            level = code.select(accepted, abs(new), before) / size
            self._levels[state] = code.select(standing > _UNRESOLVED, level, 0.0)

    def _sink(self, chosen: Value) -> None:
        """Set the floors of the chosen lanes, from the levels of their resolved states."""
        code, depth = self.code, self.code.vector(INF)
        for tracked in code.range(0, code.integer("sums")):
            total = code.vector(0.0)
            for entry in code.row(code.integers("sum_start"), tracked):
                total.now += self._levels[code.integers("sum_state")[entry]]
            first = code.integers("sum_state")[code.integers("sum_start")[tracked]]
            offset = code.reals("sum_offset")[tracked] * code.reals("scale")[first]
            own = code.at_least(total.now, offset / self._system.size_of(first))
            depth.now = code.select(total.now > 0.0, code.at_most(own, depth.now), depth.now)
        deep = code.select(
            depth.now < code.real("shallow"), code.at_least(depth.now, _DEEPEST), INF
        )
        self._depth.now = code.select(chosen, deep, self._depth.now)
        self._lowest.now = code.at_most(self._lowest.now, self._depth.now)
        for index in code.range(0, self._count):
            resolved = self._standing[state := self._state[index]] > _UNRESOLVED
            birth = code.select(code.integers("critical")[state] > 0, _BIRTH, INF)
            cap = code.select(resolved, deep, birth) * self._system.size_of(state)
            self._caps[state] = code.select(chosen, cap, self._caps[state])
