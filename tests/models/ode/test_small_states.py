"""States keep their relative accuracy wherever it matters, against closed forms and SciPy."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import expm

from skerry.models.core.objective import Status
from skerry.models.ode.production import Production
from skerry.models.ode.ranges import Ranges
from tests.models.ode.cases import both_engines, problem
from tests.models.studies import central, equations, linearised


def treated_culture(engine, days, times, size=1e9, stiff=False):
    """It shrinks at the rate 2 - r for so many days, and then grows at r."""
    fluxes = [("-> N", "r * N"), ("N ->", f"r * N^2 / {size}"), ("N ->", "drug * N")]
    fluxes += [("-> F", "1e9 * N"), ("F ->", "1e9 * F")] * stiff
    return problem(
        engine,
        {"N": size} | {"F": size} if stiff else {"N": size},
        fluxes,
        times,
        "N",
        sd=0.01 * size,
        inputs={"drug": {"times": [0, days], "values": [2, 0]}},
        parameters={"r": {"bounds": [0.5, 1.5]}},
    )


def regrowth(r, days, times):
    """1 / N obeys a linear equation."""
    trough = (1 + r / (2 - r)) * np.exp((2 - r) * days) - r / (2 - r)
    return 1 / (1 + (trough - 1) * np.exp(-r * (times - days)))


@both_engines
@pytest.mark.parametrize("stiff", [False, True])
@pytest.mark.parametrize(("days", "size"), [(28, 1e9), (100, 1e-12), (500, 1e12)])
def test_a_culture_regrows_on_time_from_any_trough(engine, stiff, days, size):
    times = 2 * days + np.array([-3.0, 0, 3])
    found = treated_culture(engine, days, times, size, stiff).predict([1.0])
    assert found / size == pytest.approx(regrowth(1.0, days, times), rel=1e-4)


@both_engines
def test_derivatives_pass_through_a_trough(engine):
    times = np.array([298.0, 301.0])
    expected = 100 * central(lambda x: regrowth(x[0], 150, times), [1.0], 1e-7)
    found = linearised(treated_culture(engine, 150, times), [1.0])[1]
    assert found == pytest.approx(expected, rel=1e-2)


@both_engines
@pytest.mark.parametrize("stiff", [False, True])
def test_a_culture_may_fall_beyond_the_doubles_but_not_come_back(engine, stiff):
    gone = treated_culture(engine, 2000, [2100.0], stiff=stiff)
    assert gone.predict([1.0]) == pytest.approx([0], abs=1e-100)
    back = treated_culture(engine, 2000, [3000.0], stiff=stiff)
    assert back.evaluate([1.0]).status == Status.DRAINED


@both_engines
def test_a_culture_that_has_died_out_can_be_seeded_again(engine):
    fluxes = [("-> N", "N"), ("N ->", "drug * N"), ("-> A", "feed"), ("A -> N", "A")]
    inputs = {
        "drug": {"times": [0, 1000], "values": [2, 3]},
        "feed": {"times": [0, 1000], "values": [0, 1]},
    }
    seeded = problem(engine, {"N": 1, "A": 0}, fluxes, [1001.0], "N", inputs=inputs)
    assert seeded.predict([]) == pytest.approx([0.5 - np.exp(-1) + 0.5 * np.exp(-2)], rel=1e-5)


@both_engines
def test_two_stages_that_multiply_only_through_each_other(engine):
    fluxes = [("-> J", "2 * A"), ("J -> A", "J"), ("J ->", "drug * J"), ("A ->", "drug * A")]
    inputs = {"drug": {"times": [0, 60], "values": [2, 0]}}
    stages = problem(engine, {"J": 0, "A": 1}, fluxes, [120.0], "A", inputs=inputs)
    expected = expm(120 * np.array([[-1, 2], [1, 0]]))[1, 1] * np.exp(-120)
    assert stages.predict([]) == pytest.approx([expected], rel=1e-4)


@both_engines
def test_a_rare_mutant_takes_over_on_time(engine):
    fluxes = [("-> R", "1e-15 * N"), ("-> R", "R"), ("N -> R", "1e-16 * N")]
    mutant = problem(engine, {"N": 1e12, "R": 0}, fluxes, [30.0], "R", sd=1e8)
    assert mutant.predict([]) == pytest.approx([1.1e-3 * np.expm1(30)], rel=1e-4)


def test_an_order_near_one_is_kept_in_a_deep_trough():
    fluxes = [("-> N", "on * N^0.99"), ("N ->", "off * N^0.99")]
    inputs = {
        "on": {"times": [0, 50], "values": [0, 1]},
        "off": {"times": [0, 50], "values": [1, 0]},
    }
    back = problem("power laws", {"N": 1}, fluxes, [100.0], "N", inputs=inputs)
    assert back.predict([]) == pytest.approx([1], rel=1e-4)  # from 0.5^100


@both_engines
def test_an_epidemic_returns_on_time(engine):
    mu, times = 2e-4, np.array([100, 3000, 6000, 9000.0])
    fluxes = [("-> S", f"{mu} * 1e6"), ("S -> I", "4e-7 * S * I"), ("I ->", "0.2 * I")]
    sir = problem(engine, {"S": 1e6, "I": 1}, [*fluxes, ("S ->", f"{mu} * S")], times, "S", 1e3)

    def slopes(_, y):
        return [mu * (1e6 - y[0]) - 4e-7 * y[0] * np.exp(y[1]), 4e-7 * y[0] - 0.2]

    run = solve_ivp(
        slopes, (0, 9000), [1e6, 0], "DOP853", times, rtol=1e-11, first_step=0.1, max_step=2
    )
    assert sir.predict([]) == pytest.approx(run.y[0], rel=1e-4)


@both_engines
@pytest.mark.parametrize(
    ("observed", "sd", "exact"),
    [
        ("-log10(B)", 1, lambda a, b: -np.log10(b)),
        ("A / B", 1, lambda a, b: a / b),
        ("A / (A + B)", 1, lambda a, b: a / (a + b)),
        ("1e30 * B", 0.01, lambda a, b: 1e30 * b),
        ("B", 1e-32, lambda a, b: b),
        ("B^0.01", 1, lambda a, b: b**0.01),
        ("B / (1e-30 + B)", 1, lambda a, b: b / (1e-30 + b)),
    ],
)
def test_accuracy_follows_what_is_observed(engine, observed, sd, exact):
    t = np.array([30.0, 70.0])
    chain = problem(engine, {"A": 1, "B": 0}, [("A -> B", "A"), ("B ->", "3 * B")], t, observed, sd)
    expected = exact(np.exp(-t), (np.exp(-t) - np.exp(-3 * t)) / 2)
    assert chain.predict([]) == pytest.approx(expected, rel=1e-4, abs=0)


@both_engines
def test_the_ph_of_a_titration(engine):
    fluxes = [("H + OH ->", "1.4e11 * H * OH"), ("-> H + OH", "1.4e-3"), ("-> OH", "0.01")]
    found = problem(engine, {"H": 0.1, "OH": 1e-13}, fluxes, [9, 11, 20.0], "-log10(H)")
    assert found.predict([]) == pytest.approx([2, 12, 13], abs=1e-5)


def test_a_drug_acts_for_as_long_as_it_is_above_a_tiny_constant():
    slopes = {"E": "D / (1e-15 + D)", "D": "-D"}
    assert equations(slopes, [60], start={"D": 1}).predict([]) == pytest.approx([np.log(1e15)])
    above = equations(slopes | {"E": "D > 1e-15"}, [60], start={"D": 1})
    assert above.predict([]) == pytest.approx([np.log(1e15)])


def test_a_state_that_comes_to_zero_by_cancellation_is_not_followed_into_rounding_error():
    slopes = {"X": "0.5 * X + 0.3 - Y", "Y": "X + 0.3 - Y"}
    found = equations(slopes, [2000, np.inf], start={"X": 1}, observed="Y").predict([])
    assert found == pytest.approx([0.3, 0.3])


@pytest.mark.parametrize(
    ("fluxes", "expected"),
    [
        ([("A -> B", "A / (1 + A)"), ("B -> A", "B^2 / (4 + B^2)")], ""),
        ([("A <-> B", "(A - B / 2) / (1 + A + B + C)")], ""),
        ([("A + B -> C", "A * B"), ("C -> A + B", "C")], ""),
        ([("-> B", "A"), ("-> A", "1 / (1 + B)")], ""),
        ([("A -> B", "A * B")], "B"),
        ([("A -> B + C", "A"), ("B -> A", "B"), ("C -> A", "C")], "A"),
        ([("-> B", "1 - exp(-A)"), ("B -> A", "B")], "A"),
        ([("-> A", "1 / (1 + (2 / A)^3)"), ("A -> C", "A")], "A"),
        ([("A <->", "A * (A - 1)")], "A"),
    ],
)
def test_the_structure_tells_which_states_multiply_themselves(fluxes, expected):
    states = dict.fromkeys("ABC", 1)
    study = problem("compiled", states, [*fluxes, ("A + B + C ->", "A * B * C")], [1], "A").study
    assert Production(study, Ranges(study, states, 1.0)).autocatalytic() == list(expected)


@both_engines
def test_a_trough_in_one_lane_changes_no_bit_in_another(engine):
    culture = treated_culture(engine, 40, [60.0, 90.0])
    x = np.random.default_rng(0).uniform(0.5, 2.5, (40, 1))
    assert np.array_equal(culture.costs(x), [culture.costs(row)[0] for row in x])


@both_engines
@pytest.mark.parametrize(
    ("observed", "exact"),
    [
        ("C / B", lambda b, c: c / b),
        ("1e12 * C", lambda b, c: c),
        ("C^0.1", lambda b, c: c**0.1 / 10**1.2),
    ],
)
def test_products_far_smaller_than_their_source_are_right_from_zero(engine, observed, exact):
    t = np.array([1, 10, 50.0])
    fluxes = [("A -> B", "1e-24 * A"), ("B -> C", "0.5 * B"), ("C ->", "2 * C")]
    trace = problem(engine, {"A": 1e12, "B": 0, "C": 0}, fluxes, t, observed, sd=1e-3)
    slow, fast = np.exp(-0.5 * t), np.exp(-2 * t)
    expected = exact(2 * (1 - slow), 0.5 * (1 - fast) - (slow - fast) / 1.5)
    assert trace.predict([]) == pytest.approx(expected, rel=1e-4)


@both_engines
def test_a_small_measured_state_must_come_to_rest_too_unless_it_is_vanishing(engine):
    states, others = {"A": 1, "B": 1}, [("-> B", "1"), ("B ->", "B"), ("A ->", "1e10 * A^2")]
    fed = problem(engine, states, [*others, ("-> A", "1e-20")], [np.inf], "log10(A)")
    assert fed.predict([]) == pytest.approx([-15], rel=1e-6)
    assert problem(engine, states, others, [np.inf], "A^0.5").predict([]) < 1e-9
