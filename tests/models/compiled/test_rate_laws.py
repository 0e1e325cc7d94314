"""Compiled rate laws against closed forms and SciPy."""

import pickle
from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.special import sici, wrightomega

from skerry.models.core.errors import InputError
from skerry.models.core.objective import Status
from skerry.models.formulas.algebra import MAX_DEPTH
from skerry.models.formulas.expression import Apply
from tests.models.reference import FEATURES_TRUE, every_feature, model
from tests.models.studies import central, equations, event, formula, linearised

TIMES = np.linspace(0, 4, 17)
STIFF = {"Y": "1e8 * (X - Y)"}


def compiled(problem):
    """Return the same problem, kept off the power-law kernel."""
    return type(problem).from_study(replace(problem.study, events=(event("0 > 1"),)))


def test_every_feature_agrees_with_the_power_law_kernel_and_its_sensitivities():
    plain, x = every_feature(), FEATURES_TRUE
    assert compiled(plain).predict(x) == pytest.approx(plain.predict(x), rel=3e-6)
    exact = linearised(plain, x)[1]
    assert linearised(compiled(plain), x)[1] == pytest.approx(exact, abs=1e-4 * np.abs(exact).max())


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("more", [{}, STIFF], ids=["explicit", "stiff"])
def test_a_state_that_empties_stays_empty(signed, more):
    problem = equations(
        {"X": "-(X + 0)**h"} | more,
        [*TIMES, 1e5],
        start={"X": "x0"},
        estimated={"h": (0, 1), "x0": (0, 2)},
        signed=signed,
    )
    times = problem.study.measurements.time
    for order in (0.1, 0.3, 0.5, 0.9):
        for first in (1e-3, 1, 1e5):  # the scale is 1
            exact = np.maximum(first ** (1 - order) - (1 - order) * times, 0) ** (1 / (1 - order))
            assert problem.predict([order, first]) == pytest.approx(exact, abs=2e-6 * first)


@pytest.mark.parametrize("more", [{}, STIFF], ids=["explicit", "stiff"])
@pytest.mark.parametrize("hill", ["X**h / (K**h + X**h)", "1 / (1 + (K / X)**h)"])
def test_a_hill_term_of_an_empty_state_has_a_value_and_derivatives(hill, more):
    problem = equations(
        {"X": f"1 - 2 * {hill}"} | more, TIMES, estimated={"h": (0, 4), "K": (0, 2)}
    )

    def exact(x):
        def slope(_, y):
            return 1 - 2 * abs(y) ** x[0] / (x[1] ** x[0] + abs(y) ** x[0])

        return solve_ivp(slope, (0, 4), [0], "DOP853", TIMES, rtol=1e-11, atol=1e-14).y[0]

    for x in ([0.5, 0.7], [1, 0.7], [2.5, 0.7]):
        assert problem.predict(x) == pytest.approx(exact(x), abs=1e-6)
        assert linearised(problem, x)[1] == pytest.approx(central(exact, x), abs=1e-4)


@pytest.mark.parametrize("signed", [False, True])
def test_a_saturated_enzyme_stops_when_its_substrate_is_gone(signed):
    problem = equations(
        {"X": "-0.7 * X / (K + X)"}, TIMES, start={"X": 1}, estimated={"K": (0, 1)}, signed=signed
    )
    for constant in 10.0 ** -np.arange(13):
        exact = constant * wrightomega((1 - 0.7 * TIMES) / constant - np.log(constant))
        assert problem.predict([constant]) == pytest.approx(exact, abs=1e-6)
        assert problem.costs([constant], 1e-3) == pytest.approx(exact @ exact, rel=1e-2)


def test_a_removable_singularity_is_passed():
    problem = equations({"X": "sin(V + 1) / (V + 1)", "V": -1}, [2.3])
    assert problem.predict([]) == pytest.approx([sici(1)[0] + sici(1.3)[0]], rel=1e-6)


def test_a_failure_costs_infinity_and_poisons_nothing():
    problem = equations({"X": "k * X**2"}, [0.1, 1], start={"X": 1}, estimated={"k": (0, 2)})
    found = problem.assess(np.array([[0.5], [1.5], [0.5]] * 12))
    assert found.status.tolist() == [Status.OK, Status.BLOW_UP, Status.OK] * 12
    assert np.unique(found.costs) == pytest.approx([0.95**-2 + 4, np.inf])


def test_a_very_fast_oscillator_meets_the_work_limit():
    found = equations({"X": "1e6 * Y", "Y": "-1e6 * X"}, start={"X": 1}).assess(np.empty((1, 0)))
    assert found.status[0] == Status.STEP_LIMIT
    assert found.work < 0.1


@pytest.mark.parametrize(
    "slope",
    [
        "zero / X",
        "zero * log(X - 1)",
        "log(X)",
        "log(1 / X)",
        "(1 / X)**0.1",
        "(X - 1)**0.5",
        "(X - 1)**k",
        "(0.5 - t)**1.5",
        "(-k)**k",
        "min(1, log(-k))",
        "max(1, log(X - 1))",
    ],
)
def test_an_undefined_rate_fails(slope):
    problem = equations({"Y": slope, "X": 0}, fixed={"zero": 0}, estimated={"k": (0, 1)})
    assert problem.evaluate([0.3]).status in (Status.UNDEFINED, Status.BLOW_UP)


def test_an_undefined_assignment_fails():
    problem = equations(
        {"X": 1}, events=[event("t > 0.5", X="(X - k)**0.5")], estimated={"k": (0, 1)}
    )
    assert problem.predict([0.25]) == pytest.approx([1])
    assert problem.evaluate([0.75]).status == Status.UNDEFINED


def test_a_base_that_only_reaches_zero_is_defined_and_so_is_a_whole_power_of_a_negative_one():
    filling = equations({"X": "(1 - X)**0.5"}, TIMES)
    assert filling.predict([]) == pytest.approx(1 - np.maximum(1 - TIMES / 2, 0) ** 2, abs=1e-6)
    power = equations({"X": "Y**n", "Y": 0}, start={"Y": -2}, estimated={"n": (-3, 3)})
    assert [power.predict([n])[0] for n in range(-3, 4)] == pytest.approx(
        (-2.0) ** np.arange(-3, 4)
    )


def test_draining_an_empty_state_fails_unless_states_are_signed():
    tables = {"slopes": {"X": "-1 / (1 + X * X)"}, "times": [4 / 3]}
    assert equations(**tables).predict([]) == pytest.approx([-1])
    assert equations(**tables, signed=False).evaluate([]).status == Status.DRAINED


@pytest.mark.parametrize("unit", [1e-18, 1e18])
@pytest.mark.parametrize("second", [1e-9, 1e9])
@pytest.mark.parametrize("feed", ["flux", "event"])
def test_units_do_not_matter_even_to_states_that_start_from_nothing(unit, second, feed):
    problem = equations(
        {"X": f"{int(feed == 'flux')} * u / s - X * (X / u) / s"},
        second * TIMES,
        estimated={"u": (unit / 2, unit * 2), "s": (second / 2, second * 2)},
        events=[event("t >= s", X="X + u")] * (feed == "event"),
        observed="X / u",
    )
    exact = np.tanh(TIMES) if feed == "flux" else (TIMES >= 1) / np.maximum(TIMES, 1)
    assert problem.predict([unit, second]) == pytest.approx(exact, rel=1e-5)


@pytest.mark.parametrize("unrolled", [2500, 0], ids=["unrolled", "tables"])
def test_both_forms_of_the_lu_solve_robertsons_problem(monkeypatch, unrolled):
    """Hairer and Wanner's ROBER, at t = 40. With a wrong LU, it would take far more work."""
    monkeypatch.setattr("skerry.models.compiled.model._UNROLLED", unrolled)
    slopes = {"B": "0.04 * A - 1e4 * B * C - 3e7 * B**2", "A": "1e4 * B * C - 0.04 * A"}
    problem = equations(slopes | {"C": "3e7 * B**2"}, [40], start={"A": 1})
    assert problem.predict([]) == pytest.approx([9.185534765e-6], rel=1e-6)
    assert problem.assess(np.empty((1, 0))).work < 1e-3


@pytest.mark.parametrize("seed", range(2))
def test_both_forms_of_the_lu_agree_on_a_network_that_fills_in(monkeypatch, seed):
    rng, slopes = np.random.default_rng(seed), {}
    for state in range(8):
        a, b = rng.integers(8, size=2)
        slopes[f"X{state}"] = f"{10 ** rng.uniform(0, 7)} * (1 / (1 + X{a} * X{b}) - X{state})"
    unrolled = equations(slopes, TIMES).predict([])
    monkeypatch.setattr("skerry.models.compiled.model._UNROLLED", 0)
    assert equations(slopes, TIMES).predict([]) == pytest.approx(unrolled, rel=1e-10)


def test_the_rows_of_a_problem_file_all_count_as_they_should():
    """Times start at 0, each row has its own sd, and doses differ after an equilibration."""
    data = {"experiment": ["none", "none", "ten"], "time": [10, 10, 10], "X": [1, 3, 0]}
    problem = model(
        {"X": 0},
        {"-> X": "k - X / 10 - 0 * time"},
        {"k": [0, 1]},
        experiments={
            "rest": {},
            "none": {"steady_state": "rest"},
            "ten": {"steady_state": "rest", "doses": [{"time": 0, "add": {"X": 10}}]},
        },
        data=data | {"X_sd": [1, 0.5, 2]},
    )
    assert problem.costs([0.2]) == pytest.approx(1 + 4 + (1 + 5 / np.e) ** 2, rel=1e-6)


def test_a_model_may_have_no_change_or_no_parameter_in_its_rates():
    still = equations({"X": 0}, [0, 1, np.inf], start={"X": "a"}, estimated={"a": (0, 3)})
    assert still.predict([2]).tolist() == [2, 2, 2]
    assert linearised(still, [2])[1] == pytest.approx(np.ones((3, 1)))
    gain = equations({"X": "1 - X"}, TIMES, estimated={"a": (0, 3)}, observed="a * X")
    assert linearised(gain, [2])[1][:, 0] == pytest.approx(1 - np.exp(-TIMES), abs=1e-6)


def test_the_deepest_formula_is_compiled_and_pickled():
    deep = reduce(lambda f, _: Apply("abs", (f,)), range(MAX_DEPTH - 3), formula("t - k"))
    slope = Apply("if", (Apply("<", (deep, 0.25)), 1.0, 0.0))
    problem = equations({"X": slope}, estimated={"k": (0, 1)}, observed="X + dX")
    assert pickle.loads(pickle.dumps(problem)).predict([0.5]) == pytest.approx([0.5])


def test_a_long_sum_of_states_is_compiled():
    slopes = {f"X{i}": f"-X{i}" for i in range(200)}
    total = Apply("+", tuple(slopes))
    problem = equations({"Y": total} | slopes, start=dict.fromkeys(slopes, 1))
    assert problem.predict([]) == pytest.approx([200 * (1 - np.exp(-1))])


def test_a_model_past_the_limit_is_refused_before_it_is_compiled(monkeypatch):
    monkeypatch.setattr("skerry.models.compiled.graph.MAX_NODES", 10_000)
    names = [f"X{i}" for i in range(100)]
    total = Apply("+", (1.0, *names))
    problem = equations({name: Apply("/", (name, total)) for name in names})
    with pytest.raises(InputError, match="operations, which is the limit"):
        problem.evaluate([])
