"""Keeps each job's steps and jumps, from which its sensitivities are solved.

A job has room for `capacity` records, and all of them for `room` interpolants. Any that do not fit
are counted. Nothing is kept if the capacity is 0.
"""

from collections.abc import Callable, Iterator
from enum import IntEnum

from skerry.models.integrator.lanes import Lanes
from skerry.models.integrator.rate_law import RateLaw
from skerry.models.kernel.emit import Array, Code, Operand, Value


class Record(IntEnum):
    """What happened. All but a step hold only the states, as they were before it."""

    STEP = 0
    STEADY = 1  # Newton's method found an isolated steady state
    SEGMENT = 2  # one opened, with its events
    RANG = 3  # a switch on the clock changed, or a delay ended
    CROSSED = 4  # any other switch changed
    # The rest are the parts of a jump in a compiled model.
    ARRIVING = 5
    ENTERING = 6
    REACTING_AT_INSTANT = 7
    REACTING = 8
    LEAVING = 9


class Recorder:
    def __init__(self, code: Code, system: RateLaw, lanes: Lanes, curves: Array) -> None:
        self._code, self._system, self._lanes, self._curves = code, system, lanes, curves
        self._capacity = code.integer("capacity")

    def mark(self, kind: Record, chosen: Value) -> None:
        code, system = self._code, self._system
        with code.when((self._capacity > 0) & chosen.any()):
            for lane, place, curves in self._each(chosen):
                self._describe(place, kind, 0.0, 0.0)
                for state in code.range(0, system.states):
                    curves[state * 5] = system.x.lane(state, lane).now

    def step(
        self,
        accepted: Value,
        kind: Value,
        h: Value,
        extent: Value,
        interpolant: Callable[[Value, Array], None],
    ) -> None:
        """A step that passes a switch counts only up to the share `extent` of its length."""
        code, states = self._code, self._system.states
        with code.when(self._capacity > 0):
            for state in code.range(0, states):
                interpolant(state, self._curves.after(state * 5))
            known = [code.variable(each) for each in (kind, h, extent)]
            for lane, place, curves in self._each(accepted):
                self._describe(place, *(each.lane(lane).now for each in known))
                for index in code.range(0, states * 5):
                    curves[index] = self._curves.lane(index, lane).now

    def output(self, lane: Value, row: Value, fraction: Value) -> None:
        """Note where an output lies in the step that is about to be kept."""
        with self._code.when(self._capacity > 0):
            self._code.integers("output_record")[row] = self._record(lane)
            self._code.reals("output_fraction")[row] = fraction

    def _each(self, chosen: Value) -> Iterator[tuple[Value, Value, Array]]:
        code, lanes, states = self._code, self._lanes, self._system.states
        latches = code.integer("latches")
        for lane in code.each_lane(chosen):
            count, place = lanes.recorded.lane(lane), self._record(lane)
            used = code.integers("room_used")
            with code.when((count.now < self._capacity) & (used[0] < code.integer("room"))):
                code.integers("step_place")[place] = used[0]
                code.integers("step_segment")[place] = lanes.segment.lane(lane).now
                code.reals("step_start")[place] = lanes.t.lane(lane).now
                for latch in code.range(0, latches):
                    held = self._system.x.lane(states + latch, lane).now
                    code.reals("step_latches")[used[0] * latches + latch] = held
                yield lane, place, code.reals("step_curves").after(used[0] * states * 5)
            count.now += 1
            used[0] += 1

    def _describe(self, place: Value, kind: Operand, h: Operand, extent: Operand) -> None:
        self._code.integers("step_kind")[place] = kind
        self._code.reals("step_length")[place] = h
        self._code.reals("step_extent")[place] = extent

    def _record(self, lane: Value) -> Value:
        lanes = self._lanes
        return lanes.job.lane(lane).now * self._capacity + lanes.recorded.lane(lane).now
