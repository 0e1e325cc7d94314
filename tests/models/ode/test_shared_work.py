"""Experiments that are alike, or that begin with the same equilibration, are simulated once."""

import numpy as np
import pytest

import skerry
from skerry.models.core.objective import Status
from tests.models.studies import central, linearised

STEPS = {"a": (2.0, 1.0, [1, 3]), "b": (2.0, 5.0, [2, 3, 7]), "c": (0.5, 1.0, [0, 1])}


def stepped(rate="k * X"):
    """From rest, each has a new feed. Two differ only in a gain, which no rate reads."""
    runs = {
        name: {"steady_state": "rest", "feed": feed, "gain": gain}
        for name, (feed, gain, _) in STEPS.items()
    }
    rows = [(name, float(time)) for name, each in STEPS.items() for time in each[2]]
    names, times = zip(*rows, strict=True)
    return skerry.Problem(
        states={"X": 0.1},
        inputs={"feed": 1, "gain": 1},
        fluxes={
            "in": {"reaction": "-> X", "rate": "feed"},
            "out": {"reaction": "X ->", "rate": rate},
        },
        observables={"y": "gain * X"},
        parameters={"k": {"bounds": [-1, 10]}},
        experiments={"rest": {}, **runs},
        data={"experiment": names, "time": times, "y": np.ones(7), "y_sd": np.ones(7)},
    )


def exact(x):
    return np.array(
        [
            gain * (feed + (1 - feed) * np.exp(-x[0] * time)) / x[0]
            for feed, gain, times in STEPS.values()
            for time in times
        ]
    )


@pytest.mark.parametrize("rate", ["k * X", "k * abs(X)"])
@pytest.mark.parametrize("stored", [None, True, False])
def test_each_experiment_keeps_its_own_values_and_derivatives(rate, stored):
    problem = stepped(rate)
    timetable = problem._misfit.simulation.timetable
    assert len(timetable.experiments) == 2
    assert len(set(timetable.equilibration[timetable.experiments])) == 1
    assert problem.predict([0.7]) == pytest.approx(exact([0.7]), rel=1e-6)
    assert linearised(problem, [0.7], stored)[1] == pytest.approx(central(exact, [0.7]), rel=1e-4)


def test_a_failed_equilibration_fails_its_own_candidate_alone():
    problem, x = stepped(), np.array([[0.7], [-0.5], [2.0]] * 7)
    found = problem.assess(x)
    assert set(found.status[1::3]) <= {Status.NO_STEADY_STATE, Status.BLOW_UP}
    assert found.costs[[0, 2]] == pytest.approx([np.sum((exact(k) - 1) ** 2) for k in x[[0, 2]]])
    assert np.array_equal(found.costs, [problem.costs(row)[0] for row in x])
