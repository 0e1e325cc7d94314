"""Derivatives against closed forms and finite differences."""

import numpy as np
import pytest

import skerry
from skerry.models.core.least_squares import Accuracy
from skerry.models.formulas.formula_set import FormulaSet
from skerry.models.formulas.parser import parse_formula
from skerry.models.objectives.derivatives import Derivatives
from skerry.models.objectives.ode import misfit_of
from tests.models.reference import (
    FEATURES_TRUE,
    every_feature,
    model,
    published,
    simulated,
    simulated_chain,
    value_of,
)

TIMES = np.array([0.3, 1, 1.7, 3, 9])


def jacobian(problem, x, stored=True, softened=False, tolerance=1e-8):
    derivatives = Derivatives(misfit_of(problem.study), stored)
    whole = np.zeros((derivatives.layout.measurements, len(x)))
    for number, part in enumerate(derivatives.layout.parts):
        block = derivatives.jacobian(number, np.array(x, float), Accuracy(tolerance, softened))
        columns = [block.times(direction) for direction in np.eye(len(part.parameters))]
        whole[part.rows, part.parameters] = np.transpose(columns)
    return whole


def difference(problem, x, direction, softened=False, step=1e-4):
    ahead, behind = (
        problem.residuals(x + sign * step * direction, Accuracy(1e-11, softened)).values
        for sign in (1, -1)
    )
    return (ahead - behind) / (2 * step)


@pytest.mark.parametrize("stored", [True, False])
@pytest.mark.parametrize("softened", [True, False])
def test_every_feature_matches_finite_differences(stored, softened):
    problem, x = simulated(every_feature, FEATURES_TRUE), 1.1 * FEATURES_TRUE
    exact = jacobian(problem, x, stored, softened)
    for column, direction in zip(exact.T, np.eye(len(x)), strict=True):
        expected = difference(problem, x, direction, softened)
        assert column == pytest.approx(expected, abs=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("stored", [True, False])
def test_other_rate_laws_match_finite_differences_through_doses_and_steady_states(stored):
    rates = {
        "-> S": "feed / (1 + (P / K)^n)",
        "S + A -> P + B": "V * S * A / (K + S)",
        "B -> A": "k * B * exp(-P / 10)",
        "P ->": "k * sqrt(P)",
    }
    times = [0.3, 1, 4, np.inf]
    problem = skerry.Problem(
        states={"S": 1, "P": 0.5, "A": "total", "B": 0.2},
        inputs={"feed": 1},
        fluxes={f"v{n}": {"reaction": r, "rate": v} for n, (r, v) in enumerate(rates.items())},
        parameters={name: {"bounds": [0.1, 10]} for name in ("V", "K", "n", "k", "total")},
        experiments={
            "rest": {},
            "shift": {
                "steady_state": "rest",
                "feed": 1.5,
                "doses": [{"time": 2, "add": {"S": "K"}}],
            },
        },
        data={
            "experiment": ["rest"] * 8 + ["shift"] * 8,
            "time": times * 4,
            "observable": (["S"] * 4 + ["B"] * 4) * 2,
            "value": np.ones(16),
            "sd": np.ones(16),
        },
    )
    x = np.array([3.0, 0.8, 2.2, 1.1, 1.4])
    for column, direction in zip(jacobian(problem, x, stored).T, np.eye(5), strict=True):
        expected = difference(problem, x, direction)
        assert column == pytest.approx(expected, abs=1e-4 * np.abs(expected).max())


def test_the_adjoint_is_the_transpose():
    problem, rng = every_feature(), np.random.default_rng(0)
    block = Derivatives(misfit_of(problem.study), False).jacobian(0, FEATURES_TRUE, Accuracy(1e-3))
    direction, weights = rng.normal(size=13), rng.normal(size=problem.layout.measurements)
    forward = weights @ block.times(direction)
    assert block.transposed_times(weights) @ direction == pytest.approx(forward, rel=1e-10)


@pytest.mark.parametrize("order", [0.3, 1.0, 2.0])
def test_the_derivative_by_an_order_is_finite_from_zero(order):
    problem = model({"X": 0}, {"-> X": "1", "X ->": "X^h"}, {"h": [0.1, 3]}, times=TIMES)
    expected = difference(problem, np.array([order]), np.ones(1))
    assert jacobian(problem, [order])[:, 0] == pytest.approx(expected, abs=2e-5)


def test_an_emptied_state_forgets_its_parameters():
    problem = model({"X": 1}, {"X ->": "k * X^0.5"}, {"k": [0, 3]}, times=TIMES)
    expected = -TIMES * np.maximum(1 - TIMES / 2, 0)
    assert jacobian(problem, [1])[:, 0] == pytest.approx(expected, abs=1e-5)


def test_a_state_that_stays_at_zero_still_responds():
    """With k = 0 nothing moves, yet dX/dk = t - 1 + exp(-t)."""
    problem = model({"A": 0, "X": 0}, {"-> A": "k", "A -> X": "A"}, {"k": [0, 1]}, times=TIMES)
    assert jacobian(problem, [0])[:, 0] == pytest.approx(TIMES - 1 + np.exp(-TIMES), rel=1e-4)


@pytest.mark.parametrize("rate", [0.5, 20, 1e6])
def test_sensitivities_move_while_the_states_rest(rate):
    problem = model({"X": 1}, {"-> X": f"{rate} * k", "X ->": f"{rate} * X"}, {"k": [0, 2]}, TIMES)
    assert jacobian(problem, [1])[:, 0] == pytest.approx(1 - np.exp(-rate * TIMES), rel=1e-4)


def test_a_parameter_of_an_observable_alone_has_a_column():
    seen = {"y": "gain * X"}
    problem = model({"X": 1}, {"X ->": "X"}, {"gain": [0, 9]}, TIMES, "y", observables=seen)
    for stored in (True, False):
        assert jacobian(problem, [2], stored)[:, 0] == pytest.approx(np.exp(-TIMES), rel=1e-6)


def test_a_stiff_published_model_matches_finite_differences(reference_data):
    problem, x, _ = published(reference_data, "purine")
    direction = x * np.random.default_rng(0).normal(size=len(x))
    expected = difference(problem, x, direction, step=1e-7)
    error = jacobian(problem, x, tolerance=1e-6) @ direction - expected
    assert np.linalg.norm(error) < 1e-3 * np.linalg.norm(expected)


def test_formulas_and_their_derivatives_match_plain_arithmetic():
    texts = ["a", "2", "a * b * a", "b / a - 3", "-a^b", "exp(a) + log(b)", "log2(a) * log10(b)"]
    trees = [parse_formula(text, "test") for text in [*texts, "b * a * b"]]
    formulas = FormulaSet((t, [i], {"a": [0], "b": [1]}.get) for i, t in enumerate(trees))
    x = np.array([1.7, 0.6])
    assert formulas(x[None])[0] == pytest.approx([value_of(t, {"a": 1.7, "b": 0.6}) for t in trees])
    exact = np.zeros((len(trees), 2))
    np.add.at(exact, (formulas.rows, formulas.columns), formulas.derivatives(x))
    steps = 1e-6 * np.eye(2)
    assert pytest.approx((formulas(x + steps) - formulas(x - steps)) / 2e-6, abs=1e-7) == exact.T


def test_regression_on_slopes_lands_near_the_truth_from_any_guess():
    problem, true = simulated_chain(6)
    for guess in problem.box.from_unit(np.random.default_rng(0).random((3, len(true)))):
        estimate, _ = problem.estimate(guess, np.random.default_rng(0))
        assert np.median(np.abs(estimate / true - 1)) < 0.1


def test_regression_copes_with_every_feature():
    problem = simulated(every_feature, FEATURES_TRUE, noise=0.02)
    guess = problem.box.from_unit(np.full(13, 0.7))
    assert (
        problem.costs(problem.estimate(guess, np.random.default_rng(0))[0])
        < problem.costs(guess) / 3
    )


def test_tables_far_beyond_the_plan_are_not_made(monkeypatch):
    monkeypatch.setattr("skerry.models.sensitivity.equations._ALWAYS_BYTES", 0)
    fluxes = {"-> X": "k * X", "X -> Y": "k * X * Y", "Y ->": "k * Y"}
    problem = model({"X": 2, "Y": 1}, fluxes, {"k": [1, 1000]})
    applied = Derivatives(misfit_of(problem.study), stored=False)
    assert applied.jacobian(0, np.array([10.0]), Accuracy(1e-6)) is not None
    assert applied.jacobian(0, np.array([900.0]), Accuracy(1e-6)) is None
    assert problem.jacobian(0, np.array([900.0]), Accuracy(1e-6)) is not None
