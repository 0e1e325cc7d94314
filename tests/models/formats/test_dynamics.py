"""Assignments, derivatives, events and doses in a problem file, against closed forms."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import skerry
from skerry import InputError, Problem
from skerry.models.formats.problem_file import study_files, study_from_files
from skerry.models.formulas.formula_set import constant
from skerry.models.formulas.parser import parse_formula
from skerry.models.gma.system import is_gma
from skerry.models.study.fingerprint import fingerprint
from tests.models.formats.petab.problems import courses

K = {"k": {"bounds": [0.01, 10], "start": 0.5}}
DECAY = {"states": {"A": 0}, "fluxes": {"loss": {"reaction": "A ->", "rate": "k * A"}}}


def close(expected):
    return pytest.approx(expected, rel=2e-5, abs=1e-7)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("piecewise(1, 2 > 3, 4, 2 <= 2, 5)", 4),
        ("piecewise(1, 1 < 2 < 2, 7)", 7),
        ("1 < 2 or 2 < 1 and 3 < 1", 1),
        ("not 1 + 1 == 2 || 3 != 3", 0),
        ("2 * (3 ≥ 3) + floor(2.5) + ceil(0.1)", 5),
    ],
)
def test_conditions_bind_as_in_mathematics(text, value):
    assert constant(parse_formula(text, "key")) == value


def test_an_assignment_is_usable_wherever_its_parts_are_and_keeps_a_power_law():
    problem = Problem(
        states={"A": "start"},
        inputs={"enzyme": 2},
        assignments={"Vmax": "k * enzyme", "start": "2 * pi * k", "twice": "2 * loss"},
        fluxes={"loss": {"reaction": "A ->", "rate": "Vmax * A"}},
        parameters=K,
        experiments={"a": {}, "b": {"k": "2 * k"}},
    )
    assert is_gma(problem.study)
    found = courses(problem, [1.0], "b")
    assert (found["A"], found["Vmax"]) == (close([2 * np.pi * np.exp(-2)]), 2)
    assert found["twice"] == close(4 * found["A"])


def test_pi_and_the_logical_words_give_way_to_declared_names():
    problem = Problem(
        states={"A": "pi + not * or"},
        derivatives={"A": 0},
        parameters={"pi": 1, "not": 2, "or": 3},
    )
    assert courses(problem, [0.0])["A"] == 7


def test_a_state_with_a_derivative_may_be_negative():
    problem = Problem(
        states={"v": -1, "w": 1},
        inputs={"current": -0.2},
        derivatives={"v": "3 * (v - v^3 / 3 + w) + current", "w": "-(v - 0.2 + k * w) / 3"},
        parameters=K,
    )
    times = [2.0, 7.0]
    exact = solve_ivp(
        lambda t, y: [3 * (y[0] - y[0] ** 3 / 3 + y[1]) - 0.2, -(y[0] - 0.2 + 0.5 * y[1]) / 3],
        (0, 7), [-1, 1], t_eval=times, rtol=1e-11, atol=1e-12,
    )  # fmt: skip
    assert courses(problem, times)["v"] == close(exact.y[0])


def test_a_tiny_rate_survives_the_addition_and_subtraction_of_one():
    problem = Problem(states={"a": 1e-20, "b": 0}, derivatives={"b": "((1 + a) - 1) / (1 + a)"})
    assert courses(problem, [2.0])["b"] == pytest.approx([2e-20], rel=1e-6, abs=0)


def test_an_s_system_written_as_derivatives_takes_the_fast_path():
    problem = Problem(states={"X": 4}, derivatives={"X": "2 * k - k * X^0.5"}, parameters=K)
    assert is_gma(problem.study)
    found = courses(problem, [3.0])
    assert (found["X"], found["rate(X)"]) == (close([4]), close([0]))


def test_an_event_fires_each_time_that_its_condition_turns_true():
    problem = Problem(
        states={"V": 1},
        parameters={"feed": 2, "drain": 1},
        derivatives={"V": "feed - piecewise(drain, V > 2, 0)"},
        events={"wash": {"when": "V > 5", "set": {"V": 1}}},
    )
    assert courses(problem, [0.25, 3, 3.75, 7.25])["V"] == close([1.5, 4.5, 1.5, 1.5])


def test_an_event_may_set_an_input_or_an_estimated_parameter_after_a_delay():
    problem = Problem(
        states={"A": 1},
        inputs={"on": 1},
        fluxes={"loss": {"reaction": "A ->", "rate": "on * k * A"}},
        parameters=K,
        events={
            "faster": {"when": "time >= 1", "set": {"k": "2 * k"}},
            "stop": {"when": "loss < 0.4", "set": {"on": 0}, "delay": 2},
        },
        experiments={"a": {}, "b": {"on": 0}},
    )
    stop = 2 + np.log(1.25) / 0.5
    assert courses(problem, [9.0], "a")["A"] == close([np.exp(-0.5 - (stop - 1))])
    assert courses(problem, [9.0], "b")["A"] == close([1])


@pytest.mark.parametrize(("at_start", "expected"), [(True, 3), (False, 0)])
def test_an_event_whose_condition_holds_from_the_start(at_start, expected):
    events = {"e": {"when": "A < 1", "set": {"A": 3}, "at_start": at_start}}
    assert courses(Problem(**DECAY, parameters=K, events=events), [0.0])["A"] == expected


def dosed(times, given, k=0.5):
    return [sum(10 * np.exp(-k * (t - d)) for d in given if d <= t + 1e-12) for t in times]


def test_repeated_doses_at_known_times_keep_the_fast_path():
    doses = [{"time": "lag", "every": 0.1, "count": 4, "add": {"A": 10}}]
    problem = Problem(**DECAY, parameters=K | {"lag": 0}, experiments={"e": {"doses": doses}})
    assert is_gma(problem.study)
    assert courses(problem, [0.3, 2])["A"] == close(dosed([0.3, 2], [0, 0.1, 0.2, 0.3]))


@pytest.mark.parametrize("lag", [0.0, 0.7, 2.0])
def test_the_time_of_doses_may_be_estimated(lag):
    series = {"time": "lag", "every": 2, "count": 3, "add": {"A": 10}}
    problem = Problem(
        **DECAY,
        parameters=K | {"lag": {"bounds": [0, 3], "start": lag}},
        experiments={
            "none": {},
            "series": {"doses": series},
            "both": {
                "steady_state": "none",
                "doses": [{"time": "lag", "add": {"A": 10}}, series, {"time": 1, "add": {"A": 10}}],
            },
        },
    )
    times, given = [0, 0.5, 2, 5, 20], [lag, lag + 2, lag + 4]
    assert courses(problem, times, "none")["A"] == close([0] * 5)
    assert courses(problem, times, "series")["A"] == close(dosed(times, given))
    assert courses(problem, times, "both")["A"] == close(dosed(times, [*given, lag, 1]))


def test_a_fit_finds_a_lag_for_each_experiment_and_its_run_reopens(tmp_path):
    times = np.arange(0.25, 12, 0.5)

    def plasma(lag):
        since = np.maximum(times[:, None] - [lag, lag + 4], 0)
        return (20 * (np.exp(-0.5 * since) - np.exp(-since))).sum(axis=1)

    doses = {"doses": [{"time": "lag", "every": 4, "count": 2, "add": {"gut": 10}}]}
    problem = Problem(
        states={"gut": 0, "A": 0},
        fluxes=DECAY["fluxes"] | {"uptake": {"reaction": "gut -> A", "rate": "gut"}},
        parameters={"k": {"bounds": [0.1, 2]}, "lag": {"bounds": [0, 3], "per_experiment": True}},
        experiments={"a": doses, "b": doses},
        data=[{"experiment": n, "time": times, "A": plasma(g)} for n, g in (("a", 0.6), ("b", 2))],
    )
    result = skerry.fit(problem, seed=1, workers=0, max_epochs=3)
    assert result.parameters == pytest.approx({"k": 0.5, "lag[a]": 0.6, "lag[b]": 2}, rel=1e-4)
    stored = study_from_files(study_files(problem.study), "stored")
    assert fingerprint(stored) == fingerprint(problem.study)


def dose(**keys):
    return {"experiments": {"e": {"doses": [{"time": 0, "add": {"A": 1}} | keys]}}}


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"assignments": {"a": "b", "b": "a"}}, "defined through itself"),
        ({"assignments": {"k": "1"}}, "'k' is already a parameter"),
        ({"assignments": {"a": "2 * A"}, "states": {"A": "a"}}, "through 'a': 'A' is a state"),
        ({"assignments": {"a": "1"}, "experiments": {"e": {"a": 2}}}, "'a' is an assignment"),
        ({"derivatives": {"A": "1"}}, "'loss' changes 'A' too"),
        ({"derivatives": {"B": "1"}}, "unknown name 'B'"),
        ({"events": {"e": {"when": "A", "set": {"A": 1}}}}, "is no condition"),
        ({"events": {"e": {"when": "A = 1", "set": {"A": 1}}}}, "compare with =="),
        ({"events": {"e": {"when": "A == 1", "set": {"A": 2}}}}, "Use >= or <="),
        ({"events": {"e": {"trigger": "A > 1", "set": {"A": 1}}}}, "Did you mean 'when'"),
        ({"assignments": {"a": "piecewise(1, A > 2)"}}, "and the value otherwise"),
        ({"assignments": {"a": "piecewise(A > 2, 1, 0.5)"}}, "the condition under which"),
        ({"assignments": {"a": "piecewise(A > 2, k, 0)"}}, "the condition under which"),
        (dose(every=24), "every = 24, count = 7"),
        (dose(count=7), "every = 24, count = 7"),
        (dose(time="k - 1"), r"doses\[0\].time: it can be -0.99"),
        (dose(every=-1, count=2), "Keep it above 0"),
        (dose(every=1, count=10**9), "1,000,000 doses"),
    ],
)
def test_a_fault_is_named(tables, message):
    with pytest.raises(InputError, match=message):
        Problem(**(DECAY | {"parameters": K} | tables))
