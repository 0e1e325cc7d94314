"""A steady state is one at which the model comes to rest, and stays."""

import numpy as np
import pytest

from skerry.models.core.objective import Status
from tests.models.ode.cases import both_engines, problem
from tests.models.studies import equations, event, linearised

REST = [np.inf]


def epidemic(engine, beta, gamma, mu, infected=10):
    fluxes = [("-> S", f"{mu} * 1e6"), ("S ->", f"{mu} * S"), ("I ->", f"{gamma + mu} * I")]
    fluxes.append(("S -> I", f"{beta} * S * I / 1e6"))
    return problem(engine, {"S": 1e6 - infected, "I": infected}, fluxes, REST, "S")


@both_engines
@pytest.mark.parametrize(
    ("beta", "gamma", "mu"),
    [(1.5, 0.125, 5.5e-5), (0.3, 0.1, 2.7e-4), (0.5, 0.2, 4e-5), (0.75, 0.5, 3.6e-5)],
)
def test_an_infection_ends_endemic_however_deep_its_troughs(engine, beta, gamma, mu):
    found = epidemic(engine, beta, gamma, mu).predict([])
    assert found == pytest.approx([1e6 * (gamma + mu) / beta], rel=1e-5)


@both_engines
def test_an_infection_that_is_absent_or_cannot_spread_stays_away(engine):
    assert epidemic(engine, 1.5, 0.1, 1e-3, infected=0).predict([]) == pytest.approx([1e6])
    assert epidemic(engine, 0.05, 0.1, 1e-3).predict([]) == pytest.approx([1e6])


@both_engines
def test_a_seed_too_small_to_be_seen_moving_still_grows(engine):
    fluxes = [("-> X", "1e-5 * X"), ("X ->", "1e-5 * X^2"), ("-> Y", "1"), ("Y ->", "Y")]
    seed = {"seed": {"bounds": [0, 2]}}  # its scale is then 1
    slow = problem(engine, {"X": "seed", "Y": 1}, fluxes, REST, "X", parameters=seed)
    assert slow.predict([1e-30]) == pytest.approx([1], rel=1e-5)


@both_engines
def test_a_model_that_starts_on_a_saddle_ends_at_a_stable_state(engine):
    """X' = -(X - 0.5) (X - 1) (X - 2), with a conserved total beside it."""
    fluxes = [("X ->", "X^3"), ("-> X", "3.5 * X^2"), ("X ->", "3.5 * X"), ("-> X", "1")]
    fluxes += [("A -> B", "X * A"), ("B -> A", "B")]
    states = {"X": 1, "A": 1, "B": 1}
    (x,) = problem(engine, states, fluxes, REST, "X").predict([])
    assert min(abs(x - 0.5), abs(x - 2)) < 1e-6
    assert problem(engine, states, fluxes, REST, "A + B").predict([]) == pytest.approx(
        [2], rel=1e-9
    )
    assert problem(engine, states, fluxes, [5.0], "X").predict([]) == pytest.approx([1])


def test_a_symmetric_toggle_does_not_rest_in_the_middle():
    slopes = {"X": "3 / (1 + Y**2) - X", "Y": "3 / (1 + X**2) - Y"}
    found = equations(slopes, REST, start={"X": 0.1, "Y": 0.1}, observed="abs(X - Y)").predict([])
    assert found == pytest.approx([5**0.5], rel=1e-5)


@both_engines
@pytest.mark.parametrize("speed", [1e-6, 1, 1e6])
def test_a_pathway_normalised_to_one_rests_only_below_its_hopf_point(engine, speed):
    """Three equal steps under end-product inhibition oscillate beyond the order -8."""
    rates = [("-> A", "C^g"), ("A -> B", "A"), ("B -> C", "B"), ("C ->", "C")]
    fluxes, order = [(r, f"{speed} * {rate}") for r, rate in rates], {"g": {"bounds": [-20, 0]}}
    pathway = problem(engine, dict.fromkeys("ABC", 1), fluxes, REST, "C", parameters=order)
    x = np.array([[-1], [-7.5], [-8.5], [-15]] * 5)
    found = pathway.assess(x)
    assert found.status.tolist() == ([Status.OK] * 2 + [Status.NO_STEADY_STATE] * 2) * 5
    assert found.costs[:2] == pytest.approx([0, 0], abs=1e-12)


@both_engines
@pytest.mark.parametrize("seed", range(3))
def test_random_systems_at_their_fixed_point_stay_exactly_if_their_eigenvalues_say_so(engine, seed):
    rng, names = np.random.default_rng(seed), "ABCD"
    turnover = 10 ** rng.uniform(-3, 3, 4)
    fluxes = []
    for name, rate in zip(names, turnover, strict=True):
        made = " * ".join(f"{other}^g{name}{other}" for other in names)
        fluxes += [(f"-> {name}", f"{rate} * {made}"), (f"{name} ->", f"{rate} * {name}")]
    orders = {f"g{name}{other}": {"bounds": [-2, 2]} for name in names for other in names}
    system = problem(engine, dict.fromkeys(names, 1), fluxes, REST, "A", parameters=orders)
    x = rng.uniform(-1.3, 1.3, (24, 16))
    values = np.linalg.eigvals(turnover[:, None] * (x.reshape(-1, 4, 4) - np.eye(4)))
    damping = (values.real / abs(values)).max(axis=1)
    clear = abs(damping) > 0.01
    assert 4 < (damping < 0).sum() < 20
    costs = system.costs(x)
    assert np.array_equal((costs < 1e-12)[clear], (damping < 0)[clear])
    assert np.array_equal(costs[:6], [system.costs(row)[0] for row in x[:6]])


@both_engines
def test_a_steady_state_beyond_an_unstable_one_has_derivatives(engine):
    """X' = (X - 1) (k - X) (X - 1 / k), whichever side it leaves the saddle on."""
    fluxes = [("X ->", "X^3"), ("-> X", "(1 + k + 1 / k) * X^2"), ("X ->", "(1 + k + 1 / k) * X")]
    fluxes.append(("-> X", "1"))
    saddle = problem(engine, {"X": 1}, fluxes, REST, "X", parameters={"k": {"bounds": [1.5, 4]}})
    expected = 1 if saddle.predict([2.0]) > 1 else -0.25
    assert linearised(saddle, [2.0])[1][0] == pytest.approx([expected], rel=1e-3)


def test_a_line_of_steady_states_is_at_rest_where_the_model_meets_it():
    slopes = {"X": "X * (1 - X - Y)", "Y": "Y * (1 - X - Y)"}
    assert equations(slopes, REST, start={"X": 0.1, "Y": 0.3}).predict([]) == pytest.approx([0.25])


@pytest.mark.parametrize(
    ("signal", "final"),
    [
        ("1 / (1 + exp(500 - t))", 1),
        ("exp(t - 1e5) / (1 + exp(t - 1e5))", 1),
        ("t**12 / (1e4**12 + t**12)", 1),
        ("min(1, max(0, t - 1e6))", 1),
        ("(t * t > 1e9)", 1),
        ("1 - exp(-(t / 1e6)**4)", 1),
        ("t / (1 + t)", 1),
        ("exp(-t) * sin(t)", 0),
        ("exp(-(t - 1e4)**2)", 0),
    ],
)
def test_no_steady_state_is_declared_before_an_input_has_come(signal, final):
    driven = equations({"X": f"1 + 2 * ({signal}) - X"}, REST, start={"X": 1})
    assert driven.predict([]) == pytest.approx([1 + 2 * final], rel=1e-5)


def test_a_late_pulse_leaves_its_mark_on_the_steady_state():
    kept = equations({"X": "exp(-(t - 1e4)**2)"}, REST, start={"X": 1})
    assert kept.predict([]) == pytest.approx([1 + np.pi**0.5], rel=1e-5)
    window = equations({"X": 0}, REST, events=[event("abs(t - 1e5) < 1", X=7)])
    assert window.predict([]) == [7]


def test_a_model_that_is_driven_for_ever_has_no_steady_state_unless_the_drive_is_off():
    forced = equations({"X": "1 + a * sin(t) - X"}, REST, estimated={"a": (0, 1)})
    assert forced.evaluate([0.5]).status == Status.NO_STEADY_STATE
    assert forced.predict([0.0]) == pytest.approx([1], rel=1e-6)
    drifting = equations({"X": "1 + 1e-12 * t - X"}, REST, start={"X": 1})
    assert drifting.evaluate([]).status == Status.NO_STEADY_STATE
