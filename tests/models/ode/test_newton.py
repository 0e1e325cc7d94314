"""Newton's method finds the steady state that integration leads to, with its derivatives."""

import numpy as np
import pytest

from skerry.models.core.least_squares import Accuracy
from tests.models.ode.cases import problem
from tests.models.studies import central, linearised

REST = [np.inf]
both_engines = pytest.mark.parametrize("engine", ["power laws", "autonomous"])


@both_engines
@pytest.mark.parametrize("speed", [1, 1e7])
def test_binding_rests_at_the_root_that_its_totals_give(engine, speed):
    fluxes = [("A + B -> C", f"{speed} * k * A * B"), ("C -> A + B", f"{speed} * C")]
    fluxes += [("-> D", "1e-3 * C"), ("D ->", "1e-3 * D")]
    free = {"k": {"bounds": [0.1, 10]}, "a": {"bounds": [0.1, 10]}}
    binding = problem(
        engine, {"A": "a", "B": 2, "C": 0, "D": 0}, fluxes, REST, "D", parameters=free
    )

    def bound(k, a):
        half = (a + 2 + 1 / k) / 2
        return half - np.sqrt(half**2 - 2 * a)

    assert binding.predict([3.0, 1.5]) == pytest.approx([bound(3, 1.5)], rel=1e-11)
    slopes = [bound(3 + 1e-30j, 1.5).imag * 1e30, bound(3, 1.5 + 1e-30j).imag * 1e30]
    assert linearised(binding, [3.0, 1.5])[1][0] == pytest.approx(slopes, rel=1e-6)


@both_engines
@pytest.mark.parametrize(("start", "end"), [(0.01, 1), (1.55, 1), (1.999, 1), (2.001, 3), (50, 3)])
def test_a_bistable_model_ends_on_its_own_side(engine, start, end):
    """X' = -(X - 1) (X - 2) (X - 3). From 1.55, Newton's method alone jumps to 3."""
    fluxes = [("X ->", "X^3"), ("-> X", "6 * X^2"), ("X ->", "11 * X"), ("-> X", "6")]
    assert problem(engine, {"X": start}, fluxes, REST, "X").predict([]) == pytest.approx([end])


@both_engines
@pytest.mark.parametrize("seed", range(3))
def test_an_s_system_rests_where_its_logarithms_solve_a_linear_system(engine, seed):
    rng, names = np.random.default_rng(seed), "ABCD"
    orders = np.round(rng.uniform(-0.2, 0.2, (4, 4)), 2)
    inflow, speed = np.round(rng.uniform(0.5, 2, 4), 2), [1e-3, 1, 10, 1e3]
    fluxes = []
    for name, row, size, fast in zip(names, orders, inflow, speed, strict=True):
        terms = " * ".join(f"{other}^{order}" for other, order in zip(names, row, strict=True))
        fluxes += [(f"-> {name}", f"{fast * size} * {terms}"), (f"{name} ->", f"{fast} * {name}")]
    system = problem(engine, dict.fromkeys(names, 1), fluxes, REST, "A")
    expected = np.exp(np.linalg.solve(np.eye(4) - orders, np.log(inflow)))
    assert system.predict([]) == pytest.approx(expected[:1], rel=1e-11)


@both_engines
@pytest.mark.parametrize("observed", "XY")
def test_a_steady_state_needs_no_state_to_damp_itself(engine, observed):
    """X is made and used at rates that only Y sets, so the Jacobian has a zero on its diagonal."""
    fluxes = [("-> X", "k"), ("X ->", "Y^2"), ("-> Y", "X"), ("Y ->", "3 * Y")]
    states = {"X": 5.5, "Y": 2.2} if observed == "X" else {"Y": 2.2, "X": 5.5}
    loop = problem(engine, states, fluxes, REST, observed, parameters={"k": {"bounds": [1, 9]}})
    size = 3 if observed == "X" else 1
    assert loop.predict([4.0]) == pytest.approx([2 * size], rel=1e-10)
    assert linearised(loop, [4.0])[1][0] == pytest.approx([size / 4], rel=1e-6)


@both_engines
@pytest.mark.parametrize("dose", [0, 1e-30, 0.5])
@pytest.mark.parametrize("states", [{"A": 1, "P": 0}, {"P": 0, "A": 1}])
def test_a_cycle_has_derivatives_with_no_stimulus(engine, dose, states):
    fluxes = [
        ("A -> P", f"k * {dose} * A"),
        ("P -> A", "P"),
        ("-> Y", "k"),
        ("-> Y", "P"),
        ("Y ->", "Y"),
    ]
    cycle = problem(
        engine, states | {"Y": 1}, fluxes, REST, "Y", parameters={"k": {"bounds": [1, 9]}}
    )
    assert linearised(cycle, [2.0])[1][0] == pytest.approx([1 + dose / (1 + 2 * dose) ** 2])


def random_network(seed):
    """Mass action, with some reactions switched off and some states empty."""
    rng, names = np.random.default_rng(seed), list("ABCDEF")
    fluxes = [(f"{name} -> {names[(n + 1) % 6]}", name) for n, name in enumerate(names)]
    for _ in range(5):
        a, b, c, d = rng.permutation(names)[:4]
        kinds = [(f"{a} + {b} -> {c} + {d}", f"{a} * {b}"), (f"{a} -> {b}", f"{a} * {c}")]
        fluxes.append([*kinds, (f"-> {a}", "1"), (f"{a} ->", f"{a}^1.5")][rng.integers(4)])
    levels = rng.choice([0, 1e-3, 1, 1, 1, 50], len(fluxes))
    fluxes = [(r, f"{levels[n]} * k{n} * {rate}") for n, (r, rate) in enumerate(fluxes)]
    states = dict(zip(names, rng.choice([0, 0.3, 1], 6).tolist(), strict=True))
    free = {f"k{n}": {"bounds": [0.1, 10]} for n in range(len(fluxes))}
    observed = "A + 2 * B + 3 * C + 4 * D + 5 * E + 6 * F"
    return problem("power laws", states, fluxes, REST, observed, parameters=free)


@pytest.mark.parametrize("seed", [1, 2, 3, 4, 5, 46, 58, 69, 82, 102])
def test_random_steady_states_have_the_derivatives_of_finite_differences(seed):
    """In the later ones all flow has stopped, so that the steady state is not isolated."""
    network, x = random_network(seed), np.linspace(0.7, 1.9, 11)
    expected = central(lambda y: network.residuals(y, Accuracy(1e-10)).values, x)
    assert linearised(network, x)[1] == pytest.approx(expected, rel=2e-3, abs=2e-3)
