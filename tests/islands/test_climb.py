"""Levenberg-Marquardt islands on real models."""

import numpy as np
import pytest
from scipy.optimize import least_squares

import skerry
from skerry.islands import epoch
from skerry.islands.core.settings import SearchSettings
from skerry.islands.core.stored import from_arrays, to_arrays
from skerry.islands.plan import resolve, useful_workers
from skerry.islands.state import IslandState
from skerry.models.core.least_squares import Accuracy
from skerry.models.objectives.derivatives import Derivatives
from skerry.models.objectives.ode import misfit_of
from tests.models.reference import (
    FEATURES_TRUE,
    chain,
    every_feature,
    model,
    points,
    published,
    simulated,
    simulated_chain,
)


def fit(problem, seed=1, **options):
    return skerry.fit(problem, seed=seed, workers=0, **options)


def test_every_feature_is_recovered_from_exact_data():
    result = fit(simulated(every_feature, FEATURES_TRUE), islands=2)
    assert result.stop_reason == "converged"
    assert result.x == pytest.approx(FEATURES_TRUE, rel=1e-4)


@pytest.mark.parametrize("stored", [True, False])
def test_the_optimum_is_scipys_with_a_bound_active(stored):
    problem, true = simulated_chain(4, noise=0.05)
    problem.box.upper[3] = true[3] = 0.8 * true[3]
    problem.__dict__["_derivatives"] = Derivatives(misfit_of(problem.study), stored)
    expected = least_squares(
        lambda x: problem.residuals(x, Accuracy(1e-11)).values,
        true,
        bounds=(problem.box.lower, problem.box.upper),
        diff_step=1e-6,
    )
    result = fit(problem, islands=2)
    assert result.cost == pytest.approx(2 * expected.cost, rel=1e-5)
    assert result.x == pytest.approx(expected.x, rel=5e-3)
    assert result.on_bound == {"g0": "upper"}
    assert result.cost == problem.costs(result.x)[0]


@pytest.mark.parametrize("unit", [1e-9, 1e6])
def test_any_unit_fits_as_well(unit):
    plain, _ = simulated_chain(4)
    data = plain.study.measurements
    table = points(["e0", "e1", "e2"], ["X0", "X1", "X2", "X3"], np.unique(data.time))
    problem, true = chain(4, table | {"value": data.value * unit, "sd": data.sd * unit}, unit)
    assert fit(problem).x == pytest.approx(true, rel=1e-4, abs=0)


def test_replicates_fit_to_their_mean_and_results_are_on_the_linear_scale():
    parameters = {"x0": {"bounds": [10, 100], "scale": "log"}}
    problem = model({"X": "x0", "Y": 0}, {"-> Y": "1"}, parameters, [1, 1], value=[10, 30])
    assert fit(problem).parameters == {"x0": pytest.approx(20)}


def test_an_order_is_estimated_from_an_empty_start():
    times = np.linspace(0.2, 3, 8)
    problem = model(
        {"X": 0}, {"-> X": "1", "X ->": "X^h"}, {"h": [0.1, 5]}, times, value=np.tanh(times)
    )
    assert fit(problem).parameters["h"] == pytest.approx(2, rel=1e-5)


def test_candidates_that_blow_up_are_counted_and_do_not_end_the_run():
    times = np.array([0.5, 1])
    problem = model(
        {"X": 1}, {"-> X": "k * X^2"}, {"k": [0, 2]}, times, value=1 / (1 - 0.7 * times)
    )
    result = fit(problem)
    assert result.parameters["k"] == pytest.approx(0.7, rel=1e-6)
    assert result.failures["blow_up"] > 0


def test_a_climb_spans_epochs_and_survives_a_checkpoint(monkeypatch):
    monkeypatch.setattr(epoch, "GENERATION_WORK", 1e-9)  # one step an epoch
    problem, _ = simulated_chain(4, noise=0.05)
    settings, state, paused = SearchSettings(islands=1), None, 0
    for number in range(100):
        place = {"seed": 1, "island": 0, "epoch": number}
        copy = state and from_arrays(IslandState, to_arrays(state))
        state, report = epoch.run_epoch(problem, settings, state, None, **place)
        again = to_arrays(epoch.run_epoch(problem, settings, copy, None, **place)[0])
        np.testing.assert_equal(again, to_arrays(state))
        paused += report.found.underway < np.inf
        if len(report.found.runs):
            break
    assert paused > 3
    assert report.found.runs[0][0] == pytest.approx(fit(problem).cost, rel=1e-4)


def test_islands_start_afresh_and_keep_their_best():
    problem, state = simulated_chain(3, noise=0.05)[0], None
    for number in range(12):
        state, _ = epoch.run_epoch(
            problem, SearchSettings(), state, None, seed=1, island=1, epoch=number
        )
        assert state.population.cost[0] == state.best.cost[0]
    assert state.restart.number >= 2


def unknown_network(data=None):
    rates = {f"{r}{i}": f"k{r}{i} * A^{r}{i}A * B^{r}{i}B" for i in "AB" for r in ("in", "out")}
    reactions = dict(zip(["-> A", "A ->", "-> B", "B ->"], rates.values(), strict=True))
    parameters = {
        name: [0.1, 10] if name[0] == "k" else [-2, 2]
        for rate in rates
        for name in (f"k{rate}", f"{rate}A", f"{rate}B")
    }
    experiments = {f"e{a}{b}": {"A": a / 4, "B": b / 4} for a in (1, 12) for b in (1, 12)}
    data = data or points(experiments, "AB", np.linspace(0.1, 2, 20))
    return model({"A": 1, "B": 1}, reactions, parameters, experiments=experiments, data=data)


def test_a_sparse_fit_finds_the_network_and_refits_without_bias():
    true = np.array([2, 0, -0.8, 1.5, 0.7, 0, 1, 1.2, 0, 2, 0, 0.6])
    problem = simulated(unknown_network, true, noise=0.01)
    result = fit(problem, settings={"sparsity": 2}, islands=4)
    assert np.array_equal(result.x == 0, true == 0)
    assert result.cost == problem.costs(result.x)[0] < problem.costs(true)[0]
    assert not np.array_equal(fit(problem, islands=2).x == 0, true == 0)


def test_the_plan_follows_the_size_but_never_overrules_the_user():
    small, large = chain(4)[0], chain(600)[0]
    assert (small.layout.stored, large.layout.stored) == (True, False)
    assert [resolve(SearchSettings(), each).islands for each in (small, large)] == [8, 2]
    own = resolve(SearchSettings(islands=3, mga={"population": 99}), large)
    assert (own.islands, own.mga.population, own.eadrm.population) == (3, 99, 16)
    assert useful_workers(SearchSettings(islands=2), chain(220)[0]) == 2 * 3  # three experiments


@pytest.mark.parametrize("name", ["branched-exact", "genes5"])
def test_exact_reference_problems_are_solved(reference_data, name):
    problem, true, _ = published(reference_data, name)
    assert np.all(np.abs(fit(problem).x - true) < 1e-4 * np.where(true, np.abs(true), 1))


@pytest.mark.parametrize(("name", "goal"), [("branched-noisy", None), ("jak2-stat5", 60.9)])
def test_noisy_reference_problems_are_solved(reference_data, name, goal):
    problem, _, cost = published(reference_data, name)
    assert fit(problem).cost <= (goal or cost)


def test_a_target_stops_a_search_and_does_not_change_it(monkeypatch):
    monkeypatch.setattr(epoch, "GENERATION_WORK", 1e-9)  # one step an epoch
    problem, _ = simulated_chain(4, noise=0.05)
    free = fit(problem, islands=3, max_epochs=6).history.drop_columns("seconds")
    costs = free["best_cost"].to_numpy()
    for target in (costs[0], costs.min()):
        aimed = fit(problem, islands=3, target=target)
        first = np.flatnonzero(costs <= target)[0] // 3
        assert (aimed.stop_reason, aimed.epochs) == ("target", first + 1)
        assert aimed.history.drop_columns("seconds") == free.slice(
            0, 3 * aimed.epochs if first else 1
        )
    unmet = fit(problem, islands=3, target=-1.0, max_epochs=6)
    assert unmet.history.drop_columns("seconds") == free


def test_a_problem_that_falls_to_the_first_search_costs_one_short_epoch():
    problem, true = simulated_chain(4, noise=0.05)
    result = fit(problem, target=problem.costs(true)[0])
    assert (result.stop_reason, result.epochs) == ("target", 1)
    assert np.isfinite(result.history["best_cost"].to_numpy()).all()
    assert len(result.history) == 1


def test_a_pruned_order_is_not_said_to_be_on_a_bound():
    times, fluxes = np.linspace(0.2, 3, 12), {"X ->": "k * X * Y^g", "-> Y": "1"}
    values = np.exp(-times) + np.random.default_rng(0).normal(0, 0.002, 12)
    problem = model({"X": 1, "Y": 1}, fluxes, {"k": [0, 5], "g": [0, 2]}, times, value=values)
    result = fit(problem, settings={"sparsity": 5}, islands=2)
    assert (result.parameters["g"], result.on_bound) == (0, {})


def test_a_model_that_needs_very_many_steps_is_still_searched():
    fluxes = {"-> X": "150 * X", "X -> Y": "150 * X * Y", "Y ->": "150 * Y", "-> Z": "k"}
    problem = model({"X": 2, "Y": 1, "Z": 0}, fluxes, {"k": [0, 5]}, [4], "Z", 6.0)
    assert np.isfinite(problem.survey(np.ones((3, 1)), np.inf).costs).all()


def test_many_islands_get_long_epochs_that_hold_several_restarts():
    problem = simulated_chain(3, noise=0.05)[0]
    settings = resolve(SearchSettings(islands=1000), problem)
    state, report = epoch.run_epoch(problem, settings, None, None, seed=1, island=0, epoch=0)
    assert settings.migration.interval == report.generations == 80
    assert state.restart.number >= 2
