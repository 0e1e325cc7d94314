"""Switches and events against closed forms and SciPy."""

import pickle

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.special import erf

from skerry.models.core.objective import Status
from tests.models.studies import central, equations, event, linearised

TIMES = np.linspace(0, 4, 17)


def bouncing(times=TIMES):
    """A ball that bounces, under a gravity that doubles at an estimated time."""
    return equations(
        {"X": "V", "V": "-g * where(t < late, 1, 2) - 0.1 * V"},
        times,
        start={"X": 2},
        estimated={"g": (0.5, 3), "keep": (0.8, 1), "late": (1, 4)},
        events=[event("X < 0", V="-keep * V")],
    )


def bouncing_by_scipy(x):
    (g, keep, late), now, state, heights = x, 0.0, [2.0, 0.0], np.empty(len(TIMES))

    def floor(_, y):
        return y[0]

    floor.terminal, floor.direction = True, -1
    while now < 4:
        pull, end = (g, late) if now < late else (2 * g, 4)
        run = solve_ivp(
            lambda _, y, pull=pull: [y[1], -pull - 0.1 * y[1]],
            (now, end), state, "DOP853", dense_output=True, events=floor, rtol=1e-12, atol=1e-13,
        )  # fmt: skip
        later = np.searchsorted(TIMES, now)
        heights[later:] = run.sol(TIMES[later:])[0]
        now, state = run.t[-1], run.y[:, -1] * [1, -keep if run.status else 1]
    return heights


def test_events_and_their_derivatives_agree_with_scipy():
    problem, x = bouncing(), [2.0, 0.9, 2.2]
    assert problem.predict(x) == pytest.approx(bouncing_by_scipy(x), abs=1e-6)
    assert linearised(problem, x)[1] == pytest.approx(central(bouncing_by_scipy, x), abs=1e-4)


@pytest.mark.parametrize("lanes", [2, 4])
def test_a_cost_is_the_same_bits_in_any_batch_at_any_width_and_after_pickling(monkeypatch, lanes):
    problem = bouncing()
    x = problem.box.from_unit(np.random.default_rng(0).random((40, 3)))
    x[::7, 1] = -1.0  # these fall through the floor
    x[3::9, 0] = np.nan
    together = problem.costs(x)
    assert 0 < np.isinf(together).sum() < 10
    assert np.array_equal([problem.costs(row)[0] for row in x], together)
    monkeypatch.setattr("skerry.models.compiled.system.CompiledSystem.lanes", lambda *_: lanes)
    assert np.array_equal(pickle.loads(pickle.dumps(problem)).costs(x[::-1])[::-1], together)


def test_nested_switches_on_the_clock_and_on_a_state():
    slope = "where(t < 3, where(X < 1, 1, where(2 * t > 4, -0.25, 0.5)), where(X > 1, -1, 0))"
    expected = np.interp(TIMES, [0, 1, 2, 3, 3.25], [0, 1, 1.5, 1.25, 1])
    assert equations({"X": slope}, TIMES).predict([]) == pytest.approx(expected, abs=1e-12)


def test_every_short_infusion_is_given_and_has_derivatives():
    times = 24 * np.arange(1, 31) + 5.0
    slope = "where(t - period * floor(t / period) < length, 1, 0)"
    problem = equations({"X": slope}, times, estimated={"period": (1, 30), "length": (0, 1)})
    count = np.arange(2, 32)
    assert problem.predict([24, 1e-3]) == pytest.approx(1e-3 * count, rel=1e-9)
    expected = np.column_stack([0 * count, count])
    assert linearised(problem, [24, 0.5])[1] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("period", [0.1, 0.7, 24, 49])
def test_a_measurement_at_a_periodic_dose_sees_it(period):
    dose = event("floor(t / period) > N", N="N + 1")
    times = np.round(period * np.arange(40), 6)
    problem = equations({"N": 0}, times, estimated={"period": (0, 50)}, events=[dose])
    assert problem.predict([period]) == pytest.approx(np.arange(40), abs=1e-12)


def test_a_falling_floor_counts_down():
    problem = equations({"X": "floor(2.5 - t)"}, [0.5, 1.5, 2.5, 3.5])
    assert problem.predict([]) == pytest.approx([1, 2, 2, 1])


@pytest.mark.parametrize("trigger", ["t >= at", "t > at", "(t <= at) * (t >= at)", "at - t < 0"])
def test_a_measurement_at_an_event_sees_it_even_at_the_end(trigger):
    jump = event(trigger, X="X + 1")
    problem = equations({"X": 0}, [0, 1, 2], estimated={"at": (0, 3)}, events=[jump])
    assert problem.predict([1]).tolist() == [0, 1, 1]
    assert problem.predict([2]).tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("trigger", "at_start", "fires"),
    [("t >= 0", True, 1), ("t >= 0", False, 0), ("t > 0", False, 1), ("t <= 0", True, 1)],
)
def test_an_event_at_the_start_fires_if_its_trigger_turns_true(trigger, at_start, fires):
    problem = equations({"X": 0}, events=[event(trigger, at_start, X="X + 1")])
    assert problem.predict([]) == [fires]


def test_a_jump_at_a_measurement_is_no_derivative():
    jump = event("t >= at", X="X + 1")
    problem = equations({"X": "-X"}, [1, 2], estimated={"at": (0, 3)}, events=[jump])
    assert linearised(problem, [1.0])[1][:, 0] == pytest.approx([1, np.exp(-1)], rel=1e-4)


def test_events_that_fire_together_read_the_old_values_and_others_follow():
    events = [event("t >= 1", X="Y"), event("t >= 1", Y="X"), event("X > Y", X="10 * X + Y")]
    problem = equations({"X": 0, "Y": 0}, [0.5, 1], start={"X": 1, "Y": 2}, events=events)
    assert problem.predict([]).tolist() == [1, 21]


def test_an_endless_cascade_fails_and_poisons_nothing():
    events = [event("X > 1", X="back"), event("X < 0", X=2)]
    problem = equations({"X": 1}, [1.2], estimated={"back": (-1, 1)}, events=events)
    found = problem.assess(np.array([[0.5], [-1.0], [0.5]] * 12))
    assert found.status.tolist() == [Status.OK, Status.STEP_LIMIT, Status.OK] * 12
    assert found.costs[found.status == 0] == pytest.approx(0.7**2)


def test_events_fire_during_equilibration_and_not_again_after_it():
    events = [event("X > 1", N="N + 1"), event("(t > 1e4) * (u < 3)", N="N + 10")]
    problem = equations(
        {"X": "u + N - X", "N": 0}, [0, np.inf], fixed={"u": 5}, rest={"u": 2.0}, events=events
    )
    assert problem.predict([]) == pytest.approx([13, 16], rel=1e-6)


def test_a_threshold_that_is_passed_and_left_within_a_step_is_seen():
    """The height is a parabola, which one step would take whole."""
    slopes = {"N": "X > 0.98", "X": "V", "V": -2}
    problem = equations(slopes, [2], start={"V": 2})
    assert problem.predict([]) == pytest.approx([2 * 0.02**0.5])


def test_a_model_at_rest_does_not_step_over_a_pulse_or_a_wave():
    pulse = equations({"X": "exp(-((t - 61) / 0.2)**2)"}, [61.1, 100], start={"X": 1})
    assert pulse.predict([]) == pytest.approx(1 + 0.1 * np.pi**0.5 * (1 + erf([0.5, 99])), rel=1e-6)
    lit = equations({"X": "sin(t) > 0.95"}, [200 * np.pi])
    assert lit.predict([]) == pytest.approx([200 * np.arccos(0.95)])


@pytest.mark.parametrize("slope", ["where(t < w, sin(t * pi / w), 0)", "(t < w) * sin(t * pi / w)"])
def test_a_wave_limits_the_steps_only_while_it_is_on(slope):
    problem = equations({"X": slope}, [1000], fixed={"w": 0.01, "pi": np.pi})
    assert problem.predict([]) == pytest.approx([0.02 / np.pi], rel=1e-6)


def test_a_switch_divides_exactly():
    problem = equations({"X": "floor(N / 49)", "N": 0}, start={"N": 49})
    assert problem.predict([]) == pytest.approx([1])


@pytest.mark.parametrize(
    "other", ["log(X - 9)", "1 / (0 * X)", "(X - 9)**0.5", "floor(log(X - 9))", "t > log(-k)"]
)
def test_a_branch_that_is_not_taken_does_no_harm(other):
    """Y makes the system stiff, so the Jacobian is needed too."""
    slopes = {"X": f"where(X < 5, where(X < 1, k, 0.5), {other})", "Y": "1e7 * (X - Y)"}
    problem = equations(slopes, [3], estimated={"k": (0.5, 2)})
    assert problem.predict([1]) == pytest.approx([2])
    assert linearised(problem, [1])[1][0] == pytest.approx([0.5], rel=1e-4)
