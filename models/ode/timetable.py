"""Cuts experiments into segments, so that no step of the integrator crosses a discontinuity."""

import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skerry.models.arrays import Floats, Ints
from skerry.models.expression import Apply, Expression, substitute
from skerry.models.formula_set import FormulaSet
from skerry.models.ode.sparse import starts
from skerry.models.ode.system import Settings, System, slope_symbol
from skerry.models.study import Experiment, Schedule, Study


@dataclass(frozen=True)
class Segment:
    """A stretch of time with constant coefficients. One that never ends seeks a steady state."""

    experiment: int
    start: float
    end: float
    values: Mapping[str, Expression]  # of every symbol that is not a state
    events: Settings
    outputs: Floats  # an output on a boundary belongs to the later segment


class Timetable:
    """The segments of all experiments, with the times at which states are wanted.

    Each distinct coefficient or amount is a *slot*, which `slots` computes from the estimated
    parameters. Each distinct list of the system's coefficients is a *regime*.
    """

    def __init__(self, study: Study, system: System, times: Sequence[Floats]) -> None:
        """`times` holds each experiment's output times, rising and distinct."""
        by_name = {experiment.name: experiment for experiment in study.experiments}
        self.segments = [
            segment
            for place, experiment in enumerate(study.experiments)
            if len(times[place])
            for segment in _segments(place, experiment, by_name, system, times[place])
        ]
        slot_of: dict[Expression, int] = {}
        regime_of: dict[tuple[int, ...], int] = {}
        regimes, events = [], []
        for place, segment in enumerate(self.segments):
            if not place or segment.values != self.segments[place - 1].values:
                meant = (substitute(c, segment.values.__getitem__) for c in system.coefficients)
                regime = tuple(slot_of.setdefault(each, len(slot_of)) for each in meant)
            regimes.append(regime_of.setdefault(regime, len(regime_of)))
            events += [
                (place, system.index[state], adds, slot_of.setdefault(amount, len(slot_of)))
                for state, adds, amount in segment.events
            ]
        column = {name: [place] for place, name in enumerate(study.box.names)}
        self.slots = FormulaSet((e, [slot], column.__getitem__) for e, slot in slot_of.items())
        self.segment_regime: Ints = np.array(regimes)
        self.regime_slots: Ints = np.array(list(regime_of), dtype=np.int64)
        self.event_segment, self.event_state, self.event_adds, self.event_slot = np.array(
            events, dtype=np.int64
        ).T.copy()
        self.segment_experiment: Ints = np.array([s.experiment for s in self.segments])
        self.segment_start = starts(self.segment_experiment, len(study.experiments))
        self.segment_from: Floats = np.array([s.start for s in self.segments], dtype=float)
        self.segment_to: Floats = np.array([s.end for s in self.segments], dtype=float)
        self.experiments: Ints = np.flatnonzero(np.diff(self.segment_start))  # with outputs
        # A row is one output time of one experiment.
        self.row_time: Floats = np.concatenate([s.outputs for s in self.segments])
        self.row_segment: Ints = np.repeat(
            np.arange(len(self.segments)), [len(s.outputs) for s in self.segments]
        )
        self.row_start = starts(self.segment_experiment[self.row_segment], len(study.experiments))
        began = self.segment_from.min()
        self.span = float(self.row_time[np.isfinite(self.row_time)].max(initial=began) - began)

    def slots_of(self, experiment: int) -> Ints:
        """Return the slots that an experiment reads."""
        own = self.segment_experiment == experiment
        coefficients = self.regime_slots[self.segment_regime[own]]
        return np.union1d(coefficients, self.event_slot[own[self.event_segment]])

    def arguments(self) -> dict[str, Any]:
        """Return the tables that the integrator reads."""
        return {
            "slots": self.slots.size,
            "span": self.span,
            "segment_start": self.segment_start,
            "segment_from": self.segment_from,
            "segment_to": self.segment_to,
            "segment_regime": self.segment_regime,
            "regime_slots": self.regime_slots,
            "event_start": starts(self.event_segment, len(self.segments)),
            "event_state": self.event_state,
            "event_adds": self.event_adds,
            "event_slot": self.event_slot,
            "output_start": starts(self.row_segment, len(self.segments)),
            "output_time": np.append(self.row_time, np.nan),  # a lane reads one row ahead
        }


def _segments(
    place: int,
    experiment: Experiment,
    by_name: Mapping[str, Experiment],
    system: System,
    times: Floats,
) -> Iterator[Segment]:
    begin, first = experiment.start, experiment.steady_state is None
    if experiment.steady_state is not None:
        before = by_name[experiment.steady_state]
        before = replace(before, initial={**before.initial, **experiment.origin}, start=begin)
        values, events = _opening(before, system, begin, True)
        yield Segment(place, begin, np.inf, values, events, times[:0])
    breaks = {time for schedule in experiment.schedules.values() for time in schedule.times}
    breaks |= {dose.time for dose in experiment.doses} | {c.time for c in experiment.changes}
    if np.isinf(times[-1]):  # the search for a steady state begins after the last measurement
        breaks |= set(times[-2:-1].tolist())
    begins = [begin, *sorted(time for time in breaks if begin < time <= times[-1])]
    pieces = np.split(times, np.searchsorted(times, begins[1:]))
    for start, end, outputs in zip(begins, [*begins[1:], times[-1]], pieces, strict=True):
        opening = _opening(experiment, system, start, first and start == begin)
        yield Segment(place, start, end, *opening, outputs)


def _opening(
    experiment: Experiment, system: System, time: float, first: bool
) -> tuple[Mapping[str, Expression], Settings]:
    """Return the values that hold from this time on, and the events at this time."""
    values, events = system.opening(experiment, time, first)
    values |= experiment.values
    values |= {slope_symbol(ramp): 0.0 for ramp in system.ramps}
    for name, schedule in experiment.schedules.items():
        values[name], values[slope_symbol(name)] = _level_and_slope(schedule, time)
    if time == experiment.start:
        events += [(state, False, amount) for state, amount in experiment.initial.items()]
    events += [(ramp, False, values.pop(ramp)) for ramp in system.ramps]
    for dose in experiment.doses:
        if dose.time == time:
            events += [(state, True, amount) for state, amount in dose.add.items()]
    return values, events


def _level_and_slope(schedule: Schedule, time: float) -> tuple[Expression, Expression]:
    knot = bisect.bisect_right(schedule.times, time) - 1
    level, slope = schedule.values[max(knot, 0)], schedule.slope(knot)
    if slope == 0.0:
        return level, slope
    return Apply("+", (level, Apply("*", (slope, time - schedule.times[knot])))), slope
