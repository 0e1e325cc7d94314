"""A model at rest takes long steps, but none over a pulse or a window, however it is written."""

import numpy as np
import pytest
from scipy.special import gamma

from tests.models.ode import cases
from tests.models.studies import equations, event, linearised

TANH = "(1 - 2 / (1 + exp(2 * min({}, 300))))"  # as SBML's is read
# Each is a formula of u, with its area.
PULSES = {
    "exp(-u**2)": np.pi**0.5,
    "exp(-u**4)": 2 * gamma(1.25),
    "exp(-abs(u))": 2,
    "max(0, 1 - abs(u))": 1,
    "max(0, 1 - u * u)": 4 / 3,
    "max(0, (1 + u) * (1 - u))": 4 / 3,
    "max(0, min(1 + u, 1 - u))": 1,
    "1 - min(1, abs(u))": 1,
    "min(1, max(0, u + 2)) - min(1, max(0, u))": 2,
    "1 / (1 + u**8)": np.pi / 4 / np.sin(np.pi / 8),
    "4 / (exp(u) + exp(-u))**2": 2,
    f"{TANH.format('u + 3')} - {TANH.format('u - 3')}": 12,
    "1 / (1 + exp(-20 * (u + 1))) / (1 + exp(20 * (u - 1)))": 2,
    "exp(u) / (1 + exp(u)) - exp(u - 5) / (1 + exp(u - 5))": 5,
    "max(0, u) * exp(-max(0, u))": 1,
    "abs(u) < 1": 2,
    "u**2 < 1": 2,
    "exp(-u**2) > 0.5": 2 * np.log(2) ** 0.5,
    "(u + 1) * (1 - u) > 0": 2,
}


@pytest.mark.parametrize("clock", ["t", "S"])
@pytest.mark.parametrize("shape", PULSES)
def test_the_whole_of_a_pulse_is_given_wherever_it_lies(shape, clock):
    slopes = {"X": f"({shape.replace('u', f'(({clock} - at) / w)')}) / w", "S": 1}
    ranges = {"at": (0, 1000), "w": (1e-4, 1)}
    problem = equations(slopes, [1000], start={"X": 1}, estimated=ranges)
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.uniform(100, 900, 16), 10 ** rng.uniform(-4, 0, 16)])
    assert problem.costs(x) ** 0.5 == pytest.approx(np.full(16, 1 + PULSES[shape]), rel=1e-4)


def test_a_pulse_reaches_a_stiff_model_and_has_derivatives():
    slopes = {"X": "k * exp(-((t - at) / 0.01)**2) - 0.01 * X", "Y": "1e7 * (X - Y)"}
    problem = equations(slopes, [100], estimated={"k": (0, 200), "at": (0, 100)}, observed="Y")
    value = np.pi**0.5 * np.exp(-0.63)
    residuals, slopes = linearised(problem, [100, 37])
    assert [*residuals, *slopes[0]] == pytest.approx([value, value / 100, value / 100], rel=1e-3)


def test_a_window_is_seen_beside_a_larger_input_that_also_changes():
    window = f"{TANH.format('(t - 40) * 1e3')} - {TANH.format('(t - 40.05) * 1e3')}"
    problem = equations({"X": f"50 * exp(-t / 100) + t + {window}"}, [100])
    assert problem.predict([]) == pytest.approx([5000 * (2 - np.exp(-1)) + 0.1], abs=0.02)


def test_every_pulse_of_a_train_is_given():
    problem = equations({"X": "exp(1e4 * (cos(t) - 1))"}, [20.5 * 2 * np.pi])
    assert problem.predict([]) == pytest.approx([20.5 * (2 * np.pi / 1e4) ** 0.5], rel=1e-4)


@pytest.mark.parametrize(
    "trigger",
    ["abs(S - 3) < 1e-4", "(S - 3)**2 < 1e-8", "(S > 3) * (S < 3.0001)", "abs(S - Z) < 1e-4"],
)
def test_an_event_fires_once_in_a_narrow_window_of_a_state(trigger):
    slopes = {"N": 0, "S": 0.5, "Z": -0.1}
    problem = equations(slopes, [2000], start={"Z": 5}, events=[event(trigger, N="N + 1")])
    assert problem.predict([]) == [1]


def test_states_that_run_side_by_side_do_not_hold_the_search_up():
    problem = equations({"N": "X < Y", "X": "-X", "Y": "-Y"}, [5], start={"X": 1, "Y": 1})
    assert problem.predict([]) == [0]


def test_a_mere_zero_over_zero_is_no_pulse():
    """A rate of Hodgkin and Huxley's kind, whose state swings through the gap 100 times."""
    slopes = {"X": "V / (1 - exp(-V)) - V / 2 - X", "V": "W", "W": "-V"}
    problem = equations(slopes, [100 * np.pi], start={"V": 0.01, "X": 1})
    assert problem.predict([]) == pytest.approx([1], rel=1e-4)


@pytest.mark.parametrize(
    "rate", ["1e4 * max(0, A * B - 1)", "1e12 * (A * B - 1) * exp(-abs(A - 9))"]
)
def test_a_fast_equilibrium_under_a_kink_does_not_shorten_the_steps(rate):
    """A salt precipitates as one of its ions is added."""
    slopes = {"A": f"1 - {rate}", "B": f"-{rate}"}
    problem = equations(slopes, [10], start={"A": 1, "B": 1})
    assert problem.predict([]) == pytest.approx([5 + 26**0.5], rel=1e-5)


def test_a_pulse_where_two_states_meet_is_given():
    slopes = {"X": "exp(-((S - Z) * 1e3)**2) * 1e3", "S": 0.7, "Z": -0.3}
    assert equations(slopes, [100], start={"Z": 37}).predict([]) == pytest.approx([np.pi**0.5])


def test_a_window_whose_ends_an_event_sets_is_given():
    slopes = {"X": "max(0, (t - A) * (B - t)) * 6e6", "A": 0, "B": 0}
    problem = equations(slopes, [100], events=[event("t > 1", A=40, B=40.01)])
    assert problem.predict([]) == pytest.approx([1], rel=1e-5)


def test_a_problem_file_takes_a_window_of_tanh():
    rate = "tanh((time - 30) / 1e-3) - tanh((time - 30.1) / 1e-3)"
    window = cases.problem("compiled", {"X": 1}, [("-> X", rate)], [240.0], "X")
    assert window.predict([]) == pytest.approx([1.2], rel=1e-5)
