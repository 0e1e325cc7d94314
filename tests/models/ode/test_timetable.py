"""Many schedules and doses, against closed forms."""

import tracemalloc

import numpy as np
import pytest

import skerry
from skerry.models.compiled.system import CompiledSystem
from skerry.models.gma.system import PowerLawSystem
from skerry.models.ode.timetable import Timetable
from tests.models.decay import decay
from tests.models.formats.petab.problems import courses, write

END = 10.0


def schedules(rng, count, knots):
    return {
        f"u{number}": {
            "times": np.sort(rng.choice(np.arange(0, 1.2 * END, 1 / 64), knots, replace=False)),
            "values": rng.uniform(0, 2, knots),
            "interpolation": ("step", "linear")[number % 2],
        }
        for number in range(count)
    }


def area(schedule, end):
    times, values = schedule["times"], schedule["values"]
    edges = np.unique([0, *times[times < end], end])
    middles = (edges[1:] + edges[:-1]) / 2
    if schedule["interpolation"] == "linear":
        return np.diff(edges) @ np.interp(middles, times, values)
    return np.diff(edges) @ values[np.maximum(times.searchsorted(middles) - 1, 0)]


def filling(inputs, rate="{}", **tables):
    """Return a problem whose state is the integral of its inputs."""
    fluxes = {f"f{name}": {"reaction": "-> X", "rate": rate.format(name)} for name in inputs}
    data = {"experiment": "a", "time": [END], "X": [1]}
    tables |= {"inputs": inputs, "fluxes": fluxes, "parameters": {}}
    return skerry.Problem(states={"X": 1}, data=data, **tables)


@pytest.mark.parametrize("rate", ["{}", "{} + 0 * sin(X)"])
@pytest.mark.parametrize("seed", range(3))
def test_interleaved_steps_ramps_and_doses_add_up(rate, seed):
    rng = np.random.default_rng(seed)
    inputs, others = schedules(rng, 4, 12), schedules(rng, 4, 5)
    doses = [{"time": time, "add": {"X": 0.5}} for time in rng.integers(0, 12, 8)]
    swapped = {"u0": others["u1"], "u1": others["u0"], "u3": 0.25}
    problem = filling(inputs, rate, experiments={"a": {"doses": doses}, "b": swapped})
    times = [0, 2, 3.3, END]
    a, b = (courses(problem, times, name) for name in "ab")
    for place, time in enumerate(times):
        given = 0.5 * sum(dose["time"] <= time for dose in doses)
        fed = sum(area(each, time) for each in inputs.values())
        assert a["X"][place] == pytest.approx(1 + given + fed, rel=1e-6)
        fed = sum(area(each, time) for each in (others["u0"], others["u1"], inputs["u2"]))
        assert b["X"][place] == pytest.approx(1 + 0.25 * time + fed, rel=1e-6)
    ramp = inputs["u1"]
    assert a["fu1"] == pytest.approx(np.interp(times, ramp["times"], ramp["values"]), rel=1e-6)


def test_the_slots_and_events_of_a_timetable_grow_with_the_knots_alone():
    study = filling(schedules(np.random.default_rng(0), 40, 10)).study
    timetable = Timetable(study, PowerLawSystem(study), [np.array([END])])
    assert max(timetable.slots.size, len(timetable.event_slot)) <= 2 * 40 * 10


def test_a_series_of_petab_doses_is_compiled_once(tmp_path):
    def problem(count):
        doses = "".join(f"\nc{n}|A|A + {n}" for n in range(count))
        periods = "".join(f"\ne|{n}|c{n}" for n in range(count))
        tables = {
            "condition": f"conditionId|targetId|targetValue{doses}",
            "experiment": f"experimentId|time|conditionId{periods}",
            "measurement": "observableId|experimentId|time|measurement\ny|e|40|1",
        }
        return skerry.load(write(tmp_path, **tables))

    few, many = problem(3), problem(40)
    assert CompiledSystem(many.study)._lengths == CompiledSystem(few.study)._lengths
    expected = sum((n or 2) * np.exp(-0.5 * (40 - n)) for n in range(40))
    assert courses(many, [40])["A"] == pytest.approx([expected], rel=1e-5)


def test_too_many_times_are_refused_before_any_is_laid_out():
    data = {"experiment": [f"e{n}" for n in range(200)], "time": 1, "A": 1}
    problem, times = skerry.Problem.from_study(decay(data)), np.linspace(0, 4, 100_000)
    tracemalloc.start()
    try:
        with pytest.raises(skerry.InputError, match="80,000,000 values are asked for"):
            skerry.simulate(problem, times=times)
        assert tracemalloc.get_traced_memory()[1] < 20 * times.nbytes
    finally:
        tracemalloc.stop()
