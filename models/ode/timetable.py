"""Cuts experiments into segments, so that no step of the integrator crosses a discontinuity."""

import bisect
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.formulas.expression import Apply, Expression, names, substitute
from skerry.models.formulas.formula_set import FormulaSet
from skerry.models.ode.sparse import starts
from skerry.models.ode.system import Settings, System, slope_symbol
from skerry.models.study.description import Experiment, Schedule, Study


@dataclass(frozen=True)
class Segment:
    """A stretch of time with constant coefficients. One that never ends seeks a steady state."""

    experiment: int
    start: float
    end: float
    values: Mapping[str, Expression]  # of every symbol that is not a state
    changed: Collection[str] | None  # the symbols that may differ from the segment before, or all
    events: Settings
    outputs: Floats  # an output on a boundary belongs to the later segment


class Timetable:
    """The segments of all experiments, with the times at which states are wanted.

    Each distinct coefficient or amount is a *slot*, which `slots` computes from the estimated
    parameters. Each distinct list of the system's coefficients is a *regime*. Experiments whose
    states must behave alike are one *course*, which has the segments and the number of the first.
    """

    def __init__(self, study: Study, system: System, times: Sequence[Floats]) -> None:
        """`times` holds each experiment's output times, rising and distinct."""
        by_name = {experiment.name: experiment for experiment in study.experiments}
        self.course, alike = np.arange(len(times)), defaultdict(list)
        read = sorted({*system.ramps, *(n for each in system.coefficients for n in names(each))})
        for place in (place for place, own in enumerate(times) if len(own)):
            alike[_protocol(study.experiments[place], by_name, read)].append(place)
        self.segments: list[Segment] = []
        for places in alike.values():
            self.course[places] = place = places[0]
            wanted = np.unique(np.concatenate([times[each] for each in places]))
            self.segments += _segments(place, study.experiments[place], by_name, system, wanted)
        slot_of: dict[Expression, int] = {}
        regime_of: dict[bytes, int] = {}
        regimes, events = [], []
        readers = defaultdict(list)  # of each symbol, among the coefficients
        for index, coefficient in enumerate(system.coefficients):
            for name in set(names(coefficient)):
                readers[name].append(index)
        regime = np.zeros(len(system.coefficients), np.int64)
        for place, segment in enumerate(self.segments):
            stale: Sequence[int] = range(len(regime))
            if segment.changed is not None:
                stale = sorted({index for name in segment.changed for index in readers[name]})
            for index in stale:
                meant = substitute(system.coefficients[index], segment.values.__getitem__)
                regime[index] = slot_of.setdefault(meant, len(slot_of))
            regimes.append(regime_of.setdefault(regime.tobytes(), len(regime_of)))
            events += [
                (place, system.index[state], adds, slot_of.setdefault(amount, len(slot_of)))
                for state, adds, amount in segment.events
            ]
        column = {name: [place] for place, name in enumerate(study.box.names)}
        self.slots = FormulaSet((e, [slot], column.__getitem__) for e, slot in slot_of.items())
        self.segment_regime: Ints = np.array(regimes)
        self.regime_slots: Ints = np.frombuffer(bytearray().join(regime_of), np.int64).reshape(
            len(regime_of), len(regime)
        )
        self.event_segment, self.event_state, self.event_adds, self.event_slot = np.array(
            events, dtype=np.int64
        ).T.copy()
        self.segment_experiment: Ints = np.array([s.experiment for s in self.segments])
        self.segment_start = starts(self.segment_experiment, len(study.experiments))
        self.segment_from: Floats = np.array([s.start for s in self.segments], dtype=float)
        self.segment_to: Floats = np.array([s.end for s in self.segments], dtype=float)
        self.experiments: Ints = np.flatnonzero(np.diff(self.segment_start))  # the courses
        seeks = np.isinf(self.segment_to)
        self.settles: Bools = np.isin(self.course, self.segment_experiment[seeks])
        """Which experiments seek a steady state."""
        self.timed: Bools = np.isin(self.course, self.segment_experiment[~seeks])
        """Which have more than that."""
        self.equilibration = self._shared_equilibrations(study)[self.course]
        """For each, the first segment that is the same as its own equilibration, or else -1."""
        # A row is one output time of one experiment.
        self.row_time: Floats = np.concatenate([s.outputs for s in self.segments])
        self.row_segment: Ints = np.repeat(
            np.arange(len(self.segments)), [len(s.outputs) for s in self.segments]
        )
        self.row_start = starts(self.segment_experiment[self.row_segment], len(study.experiments))
        began = min(study.experiments[place].start for place in self.experiments)
        self.span = float(self.row_time[np.isfinite(self.row_time)].max(initial=began) - began)

    @property
    def varied_coefficients(self) -> Ints:
        """Those that depend on an estimated parameter in any regime."""
        return np.flatnonzero(np.isin(self.regime_slots, self.slots.rows).any(axis=0))

    def parameters_of(self, course: int) -> Ints:
        """Return the estimated parameters on which the states of a course depend."""
        first, last = self.segment_start[course : course + 2]
        is_read = np.zeros(self.slots.size, np.bool_)
        is_read[self.regime_slots[np.unique(self.segment_regime[first:last])]] = True
        is_read[self.event_slot[slice(*self.event_segment.searchsorted([first, last]))]] = True
        return np.unique(self.slots.columns[is_read[self.slots.rows]])

    def _shared_equilibrations(self, study: Study) -> Ints:
        alike, start = defaultdict(list), starts(self.event_segment, len(self.segments))
        for place in self.experiments:
            if study.experiments[place].steady_state is not None:
                first = self.segment_start[place]
                own = slice(start[first], start[first + 1])
                settings = self.event_state[own].tobytes(), self.event_slot[own].tobytes()
                alike[self.segment_regime[first], settings].append(place)
        shared = np.full(len(self.course), -1)
        for places in alike.values():
            shared[places] = self.segment_start[places[0]] if len(places) > 1 else -1
        return shared

    def arguments(self) -> dict[str, Any]:
        """Return the tables that the integrator reads."""
        return {
            "slots": self.slots.size,
            "span": self.span,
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


def _protocol(
    experiment: Experiment, by_name: Mapping[str, Experiment], read: list[str]
) -> Hashable:
    """Return all that the states depend on, given the symbols that the rates read."""
    before = experiment.steady_state
    return (
        experiment.start,
        tuple(map(experiment.values.get, read)),
        *(tuple(each.items()) for each in (experiment.initial, experiment.origin)),
        tuple(experiment.schedules.items()),
        tuple((dose.time, *dose.add.items()) for dose in experiment.doses),
        tuple((change.time, *change.assign.items()) for change in experiment.changes),
        None if before is None else _protocol(by_name[before], by_name, read),
    )


def _segments(
    place: int,
    experiment: Experiment,
    by_name: Mapping[str, Experiment],
    system: System,
    times: Floats,
) -> Iterator[Segment]:
    if experiment.steady_state is not None:
        before = by_name[experiment.steady_state]
        initial = {**before.initial, **experiment.origin}
        before = replace(before, initial=initial, start=0.0)  # it has a clock of its own
        yield _Segmenter(place, before, system).segment(0.0, np.inf, times[:0])
    cutter = _Segmenter(place, experiment, system)
    breaks = {*cutter.knots, *cutter.doses, *(change.time for change in experiment.changes)}
    if np.isinf(times[-1]):  # the search for a steady state begins after the last measurement
        breaks |= set(times[-2:-1].tolist())
    begins = [experiment.start, *sorted(t for t in breaks if experiment.start < t <= times[-1])]
    pieces = np.split(times, np.searchsorted(times, begins[1:]))
    yield from map(cutter.segment, begins, [*begins[1:], times[-1]], pieces)


class _Segmenter:
    """Makes an experiment's segments in order. Each costs only what happens at its start."""

    def __init__(self, place: int, experiment: Experiment, system: System) -> None:
        self._place, self._experiment, self._system = place, experiment, system
        self._ramps = set(system.ramps)
        self._fixed = {**experiment.values, **{slope_symbol(ramp): 0.0 for ramp in system.ramps}}
        self._scheduled = {name: (each, 0) for name, each in experiment.schedules.items()}
        self._scheduled |= {slope_symbol(n): (each, 1) for n, each in experiment.schedules.items()}
        self.doses = {dose.time: dose for dose in experiment.doses}
        self.knots: dict[float, list[str]] = defaultdict(list)
        for name, schedule in experiment.schedules.items():
            for time in schedule.times:
                self.knots[time].append(name)

    def segment(self, start: float, end: float, outputs: Floats) -> Segment:
        experiment, system = self._experiment, self._system
        begins = start == experiment.start
        own, events = system.opening(experiment, start, begins and experiment.steady_state is None)
        values = _Values(own, self._fixed, self._scheduled, start)
        inputs = self.knots.get(start, [])
        if begins:
            events += [(state, False, amount) for state, amount in experiment.initial.items()]
        # A ramp is a state, which its slope carries from one of its own knots to the next.
        ramps = system.ramps if begins else [name for name in inputs if name in self._ramps]
        events += [(ramp, False, values[ramp]) for ramp in ramps]
        if dose := self.doses.get(start):
            events += [(state, True, amount) for state, amount in dose.add.items()]
        changed = None if begins else [*own, *inputs, *map(slope_symbol, inputs)]
        return Segment(self._place, start, end, values, changed, events, outputs)


@dataclass(frozen=True, eq=False, slots=True)
class _Values(Mapping[str, Expression]):
    """The symbols' values from some time on. A schedule is read only when it is asked for."""

    own: Mapping[str, Expression]  # the system's
    fixed: Mapping[str, Expression]
    scheduled: Mapping[str, tuple[Schedule, int]]  # with 0 for its level and 1 for its slope
    time: float

    def __getitem__(self, name: str) -> Expression:
        if name not in self.scheduled:
            return self.fixed[name] if name in self.fixed else self.own[name]
        schedule, part = self.scheduled[name]
        return _level_and_slope(schedule, self.time)[part]

    def __iter__(self) -> Iterator[str]:
        return iter({**self.own, **self.fixed, **self.scheduled})

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _level_and_slope(schedule: Schedule, time: float) -> tuple[Expression, Expression]:
    knot = bisect.bisect_right(schedule.times, time) - 1
    level, slope = schedule.values[max(knot, 0)], schedule.slope(knot)
    if slope == 0.0:
        return level, slope
    return Apply("+", (level, Apply("*", (slope, time - schedule.times[knot])))), slope
