"""Looks for what happens between the ends of a step: switches that change, and pulses.

The model's routines bound its formulas by interval arithmetic, given bounds on the states.
"""

from collections.abc import Callable, Iterator

from skerry.models.compiled.law import CompiledLaw
from skerry.models.integrator.floors import INF
from skerry.models.integrator.lanes import Lanes
from skerry.models.integrator.stepping import interpolate
from skerry.models.kernel.emit import Array, Code, Value
from skerry.models.kernel.workspace import Workspace

BRIEFEST = 1e-12
"""The share of the time within which nothing is looked for."""

_EXACT, _FINE, _COARSE = 2.0**-52, 2.0**-36, 2.0**-6  # shares of a step
_DOUBTS = 200  # parts that are halved on suspicion alone, before the coarse ones must do
_FUTURE, _LOOKS = 1e15, 4000  # in horizons: how far a lane at rest looks ahead, and how often


class Lookout:
    def __init__(self, code: Code, space: Workspace, system: CompiledLaw) -> None:
        self.code, self._system = code, system
        self._curves, self._kept = space.take(system.states * 5), space.take(system.states)

    def keep(self, interpolant: Callable[[Value, Array], None], every: bool = False) -> None:
        """Keep interpolants of the step just attempted: of `every` state, or of those read."""
        for state in self.code.range(0, self._system.states) if every else self._each_read():
            interpolant(state, self._curves.after(state * 5))

    def at(self, state: Value, share: Value) -> Value:
        return interpolate(self._curves.after(state * 5), share)

    def hidden(self, h: Value) -> Value:
        """Return more than 1 where the step may have passed over a pulse."""
        code, system = self.code, self._system
        for state in self._each_read():
            self._enclose(state, system.x[state], system.point[state], code.constant(1.0))
        return system.hidden(h)

    def first_switch(self, accepted: Value) -> Value:
        """Return the share of the step just past a switch, or inf. `point` ends as it began.

        The step is cleared from its start, part by part. A part in which a switch has changed or
        may have changed is halved.
        """
        code, system = self.code, self._system
        for state in self._each_read():
            self._kept[state] = system.point[state]
        clear, width, past = code.vector(0.0), code.vector(1.0), code.vector(INF)
        doubts, looking = code.vector(0), code.variable(accepted)
        with code.repeat(lambda: looking.now.any()):
            end = code.at_most(clear.now + width.now, 1.0)
            part = end - clear.now
            for state in self._each_read():
                system.put(state, code.select(end < 1.0, self.at(state, end), self._kept[state]))
                self._enclose(state, self.at(state, clear.now), system.point[state], part)
            has, may = system.probe()
            doubted = may & ~has & (part > code.select(doubts.now < _DOUBTS, _FINE, _COARSE))
            cleared = looking.now & ~has & ~doubted
            past.now = code.select(looking.now & has, end, past.now)
            clear.now = code.select(cleared, end, clear.now)
            doubts.now += code.select(doubted, 1, 0)
            left = past.now - clear.now
            width.now = code.at_most(code.select(cleared, 2.0, 0.5) * part, 0.5 * left)
            looking.now &= (clear.now < 1.0) & (left > _EXACT)
        for state in self._each_read():
            system.put(state, self._kept[state])
        return past.now

    def next_change(
        self, calm: Value, lanes: Lanes, largest: Callable[[Callable[[Value], Value]], Value]
    ) -> Value:
        """Run the clock alone, and return a time by which the states would move, or inf.

        The factors of the last step turn a change in the slopes into one in the states, of which
        `largest` gives the size. A formula that loses its value in the far future ends the search.
        """
        code, system, clock = self.code, self._system, self.code.integer("clock")
        for state in code.range(0, system.states):
            system.low[state] = system.high[state] = system.point[state] = system.x[state]
        system.update(calm)
        for state in code.range(0, system.states):
            self._kept[state] = system.slope(state)
        now = system.x[clock]
        clear, width, until = code.variable(now), code.variable(lanes.h.now), code.vector(INF)
        looks, looking = code.variable(0), code.variable(calm)
        with code.repeat(lambda: looking.now.any()):
            system.low[clock] = system.x[clock] = clear.now
            system.high[clock] = system.point[clock] = end = clear.now + width.now
            system.update(calm)
            for state in code.range(0, system.states):
                system.vector[state] = system.slope(state) - self._kept[state]
            system.solve()
            moved, (has, may) = largest(system.vector.__getitem__), system.probe()
            looks.now += 1
            found = ((moved > 1e-6) & (moved < INF)) | has | (looks.now >= _LOOKS)
            until.now = code.select(looking.now & found, end, until.now)
            doubted = may | (system.hidden(width.now) > 1.0) | ~(moved < INF)
            doubted &= width.now > BRIEFEST * end
            looking.now &= ~found & (
                doubted | ((moved < INF) & (end < _FUTURE * lanes.horizon.now))
            )
            clear.now = code.select(doubted, clear.now, end)
            width.now *= code.select(doubted, 0.25, 2.0)
        system.x[clock] = now
        return until.now

    def _each_read(self) -> Iterator[Value]:
        """Loop over the states on which switches and pulses depend."""
        for index in self.code.range(0, self.code.integer("read")):
            yield self.code.integers("read_state")[index]

    def _enclose(self, state: Value, first: Value, last: Value, part: Value) -> None:
        """Bound a state over a part of the step, from its ends and the interpolant's curvature."""
        code, curve = self.code, self._curves.after(state * 5)
        bend = (abs(curve[2]) + 2.0 * abs(curve[3]) + abs(curve[4])) * part * part
        noise = 10.0 * code.real("tolerance") * abs(last)  # of the interpolant itself
        margin = code.at_least(0.25 * (bend - abs(last - first)) - noise, 0.0)
        self._system.low[state] = code.at_most(first, last) - margin
        self._system.high[state] = code.at_least(first, last) + margin
