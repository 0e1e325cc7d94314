"""Sorts measurements into the panels that show them: time courses, or responses to a dose."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from skerry.analysis.subject import Subject
from skerry.models.core.arrays import Floats, Ints
from skerry.models.study.description import Experiment, Study
from skerry.reporting.charts import COLOURS, Axis

DOSE_RATIO = 30  # doses that are this many times apart get a log scale


@dataclass(frozen=True, eq=False)
class Trace:
    """Measurements that one line passes through."""

    label: str
    rows: Ints
    x: Floats


@dataclass(frozen=True, eq=False)
class Panel:
    observable: int
    experiment: int | None  # of a time course
    subtitle: str
    x: Axis
    series: Sequence[Trace]

    @property
    def rows(self) -> Ints:
        return np.concatenate([each.rows for each in self.series])


@dataclass(frozen=True, eq=False)
class _Design:
    """How some experiments differ."""

    scale: Axis
    x: Floats  # of each
    lines: Sequence[tuple[str, Sequence[int]]]  # a label, and the places of its experiments


def formula_numbers(subject: Subject) -> Ints:
    """Tell apart the measurements that PEtab gives their own scale or offset."""
    return subject.likelihood.mean if subject.likelihood else np.full(len(subject.curve), -1)


def panels(subject: Subject) -> list[Panel]:
    """Steady states, and what experiments measure only once, are compared across experiments."""
    label, x = subject.objective.variable
    if not (model := subject.objective.written):
        rows = np.argsort(x, kind="stable")
        return [Panel(0, None, "", Axis(label), [Trace("", rows, x[rows])])]
    data, formula = subject.data, formula_numbers(subject)
    steady = np.isinf(data.time)
    courses, once = [], defaultdict(list)
    for rows in groups_of(subject.curve, formula, steady):
        first = rows[0]
        if data.time[first] == data.time[rows[-1]]:
            once[data.observable[first], data.time[first], formula[first]].append(rows)
        else:
            courses.append(rows)
    across = []
    strays: dict[tuple[int, float], list[Ints]] = defaultdict(list)
    for (observable, time, _), members in once.items():
        if len(members) > 1:
            across.append(members)
        else:
            strays[observable, time] += members
    for (_, time), members in strays.items():
        measured = {data.experiment[rows[0]] for rows in members}
        if len(measured) > 1 or time in (np.inf, model.study.experiments[min(measured)].start):
            across.append(members)
        else:
            courses += members

    by_curve, scales = defaultdict(list), {}
    for rows in sorted(courses, key=lambda rows: rows[0]):
        key = int(data.experiment[rows[0]]), int(data.observable[rows[0]])
        by_curve[key].append(Trace("", rows, data.time[rows]))
    for e in {e for e, _ in by_curve}:
        scales[e] = _time_scale(label, data.time[(data.experiment == e) & ~steady])
    found = [Panel(o, e, subject.experiments[e], scales[e], s) for (e, o), s in by_curve.items()]
    study, designs = model.study, {}
    for members in across:
        if (numbers := tuple(data.experiment[rows[0]] for rows in members)) not in designs:
            designs[numbers] = _design([study.experiments[e] for e in numbers])
        found.append(_across(study, members, designs[numbers]))
    return found


def groups_of(*keys: Ints) -> list[Ints]:
    order = np.lexsort(keys[::-1])
    return np.split(order, np.flatnonzero(np.diff(np.array(keys)[:, order]).any(axis=0)) + 1)


def _time_scale(label: str, times: Floats) -> Axis:
    sampled = np.unique(times[times > 0])
    crowded = len(sampled) > 4 and times.min() >= 0 and np.median(sampled) < sampled[-1] / 12
    return Axis(label, True, float(sampled[0])) if crowded else Axis(label)


def _across(study: Study, members: Sequence[Ints], design: _Design) -> Panel:
    data, first = study.measurements, members[0][0]
    when = "at steady state" if np.isinf(data.time[first]) else f"at time {data.time[first]:g}"
    series = []
    for label, places in design.lines:
        places = sorted(places, key=lambda place: design.x[place])
        rows = [members[place] for place in places]
        x = np.repeat(design.x[places], [len(each) for each in rows])
        series.append(Trace(label, np.concatenate(rows), x))
    return Panel(int(data.observable[first]), None, when, design.scale, series)


def _design(experiments: Sequence[Experiment]) -> _Design:
    """Draw against the setting with most levels, with a line for each mix of the others.

    Where that makes no lines, draw against the experiments' names.
    """
    places = range(len(experiments))
    settings = [dict(_settings(each)) for each in experiments]
    varied: dict[tuple[object, ...], str] = {}  # settings that go together count once
    for name in dict.fromkeys(name for each in settings for name in each):
        if len(set(levels := tuple(each.get(name, 0.0) for each in settings))) > 1:
            varied.setdefault(levels, name)
    numeric = [levels for levels in varied if all(isinstance(v, float) for v in levels)]
    if len(set(doses := max(numeric, key=lambda levels: len(set(levels)), default=()))) > 2:
        name, x, lines = varied.pop(doses), np.array(doses, np.float64), defaultdict(list)
        for place in places:
            lines[tuple(levels[place] for levels in varied)].append(place)
        if len(lines) <= min(len(COLOURS), len(places) / 2):
            labelled = [
                (_mix(list(varied.values()), mix) or experiments[some[0]].name, some)
                for mix, some in lines.items()
            ]
            return _Design(Axis.spanning(name, x, DOSE_RATIO), x, labelled)
    scale = Axis("experiment", names=tuple(each.name for each in experiments))
    return _Design(scale, np.array(places, np.float64), [("", places)])


def _settings(experiment: Experiment) -> Iterator[tuple[str, object]]:
    yield from experiment.values.items()
    yield from ((f"initial {name}", value) for name, value in experiment.initial.items())
    for name, schedule in experiment.schedules.items():
        steps = zip(schedule.times, schedule.values, strict=True)
        yield from ((f"{name} at time {time:g}", value) for time, value in steps)
    for dose in experiment.doses:
        yield from ((f"{name} added at time {dose.time:g}", v) for name, v in dose.add.items())


def _mix(names: Sequence[str], levels: Sequence[object]) -> str:
    pairs = zip(names, levels, strict=True)
    return ", ".join(f"{name} = {level:g}" for name, level in pairs if isinstance(level, float))
