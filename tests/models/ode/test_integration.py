"""The integrator against closed forms and SciPy."""

import pickle

import numpy as np
import pytest

from skerry.models.core.errors import InputError, SimulationError
from skerry.models.core.objective import Status
from tests.models.reference import (
    FEATURES_TRUE,
    chain,
    every_feature,
    model,
    predict,
    published,
)
from tests.models.studies import equations, event

TIMES = np.linspace(0, 4, 17)


def status_of(problem, x=()):
    return problem.evaluate(x).status


def test_every_feature_agrees_with_scipy():
    problem = every_feature()
    assert problem.predict(FEATURES_TRUE) == pytest.approx(
        predict(problem, FEATURES_TRUE), rel=3e-6
    )


@pytest.mark.parametrize("seed", range(6))
def test_random_networks_agree_with_scipy(seed):
    rng = np.random.default_rng(seed)
    names = [f"X{i}" for i in range(rng.integers(2, 7))]
    fluxes = {}
    for name, other in zip(names, np.roll(names, 1), strict=True):
        speed, (g, h, m) = 10 ** rng.uniform(-1, 3), rng.uniform([0.3, 0.3, -0.2], [2, 2, 0.2])
        fluxes[f"{name} -> {other}"] = f"{speed} * {name}^{g} * {other}^{m}"
        fluxes[f"{name} ->"] = f"0.3 * {name}^{h}"
    states = {name: rng.uniform(0.2, 3) for name in names}
    problem = model(states, fluxes | {"-> X0": "1"}, times=TIMES, observable="X1")
    assert problem.predict([]) == pytest.approx(predict(problem, []), rel=1e-5)


@pytest.mark.parametrize("rate", [1e-4, 1e7], ids=["explicit", "stiff"])
def test_error_follows_the_tolerance_and_work_its_fifth_root(rate):
    """X follows 1 / (1 + t) whatever the rate at which Y tracks it."""
    fluxes = {"X ->": "X^2", "-> Y": f"{rate} * X", "Y ->": f"{rate} * Y"}
    times = np.geomspace(0.1, 1e4, 20)
    problem = model({"X": 1, "Y": 1}, fluxes, times=times, value=1 / (1 + times))
    runs = {t: problem.assess(np.empty((1600, 0)), tolerance=t) for t in (1e-5, 1e-10)}
    for tolerance, run in runs.items():
        assert np.sqrt(run.costs[0]) < 10 * tolerance
    assert runs[1e-10].work / runs[1e-5].work < 15


def test_robertsons_stiff_problem_matches_its_published_values():
    """Hairer and Wanner's ROBER, at t = 40."""
    fluxes = {"A -> B": "0.04 * A", "B -> A": "1e4 * B * C", "B -> C": "3e7 * B^2"}
    courses = model({"A": 1, "B": 0, "C": 0}, fluxes, observable="A").simulate([], [40])
    expected = [0.7158270687, 9.185534765e-6, 0.2841637457]
    assert courses["value"].to_pylist()[:3] == pytest.approx(expected, rel=1e-6)


def test_a_state_that_empties_stays_empty():
    problem = model({"X": 1}, {"X ->": "X^0.5"}, times=TIMES)
    assert problem.predict([]) == pytest.approx(np.maximum(1 - TIMES / 2, 0) ** 2, abs=1e-7)


@pytest.mark.parametrize("order", [0.02, 0.2, 0.9])
def test_an_emptied_state_passes_on_exactly_what_it_held(order):
    problem = model({"A": 1, "X": 0}, {"A -> X": f"5 * A^{order}"}, times=[3, 50])
    assert problem.predict([]) == pytest.approx([1, 1], rel=1e-6)


def test_an_empty_state_wakes_only_when_fed():
    doses = {"e": {"doses": [{"time": 2, "add": {"X": 1}}]}}
    problem = model({"X": 0}, {"-> X": "X^0.5"}, times=TIMES, experiments=doses)
    assert problem.predict([]) == pytest.approx((TIMES >= 2) * (TIMES / 2) ** 2, rel=1e-6)


def test_a_tiny_state_under_a_small_order_still_drives_a_flux():
    """A settles at 1e-15, where A^0.2 is 1e-3."""
    fluxes = {"-> A": "1e-3", "A ->": "A^0.2", "-> X": "A^0.1"}
    late = model({"A": 1, "X": 0}, fluxes, times=[10, 110]).predict([])
    assert late[1] - late[0] == pytest.approx(100 * 1e-3**0.5, rel=1e-5)


def test_draining_an_empty_state_fails_rather_than_invent_mass():
    problem = model({"X": 1, "Y": 0}, {"X -> Y": "k"}, {"k": [0, 5]}, times=[1])
    assert [status_of(problem, [k]) for k in (0.9, 1.0, 1.1)] == [0, 0, Status.DRAINED]


def test_an_inhibitor_that_empties_fails():
    problem = model({"I": 1, "X": 1}, {"I ->": "1", "-> X": "I^-1"}, times=[2])
    assert problem.costs([[]]) == np.inf


def test_a_blow_up_costs_infinity_though_the_earlier_points_fit():
    problem = model({"X": 1}, {"-> X": "k * X^2"}, {"k": [0, 2]}, times=[0, 1])
    result = problem.assess(np.array([[0.5], [1.5], [0.5]]))
    assert result.status.tolist() == [Status.OK, Status.BLOW_UP, Status.OK]
    assert result.costs[0] == result.costs[2] == pytest.approx(1.0, rel=1e-5)
    assert result.costs[1] == np.inf
    assert np.isnan(problem.predict([1.5])).all()
    with pytest.raises(SimulationError, match="blew up"):
        problem.simulate([1.5])


def oscillator(**options):
    fluxes = {"-> X": "k * X", "X -> Y": "k * X * Y", "Y ->": "k * Y"}
    return model({"X": 2, "Y": 1}, fluxes, {"k": [1, 1e8]}, **options)


def test_a_very_fast_oscillator_meets_the_work_limit():
    assert [status_of(oscillator(), [k]) for k in (500, 1e7)] == [Status.OK, Status.STEP_LIMIT]


def test_an_undefined_formula_fails():
    problem = model(
        {"X": 1}, {"X ->": "k * X"}, {"k": [0, 2]}, [1], "y", observables={"y": "log(X - 0.5)"}
    )
    assert problem.assess(np.array([[0.1], [2], [np.nan]])).status.tolist() == [
        0,
        *[Status.UNDEFINED] * 2,
    ]


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_do_not_change_a_trajectory(unit):
    (plain, x), (scaled, y) = chain(4), chain(4, unit=unit)
    assert scaled.predict(y) / unit == pytest.approx(plain.predict(x), rel=1e-9)


@pytest.mark.parametrize("unit", [1e-12, 1.0, 1e12])
def test_states_that_start_from_nothing_find_their_own_scale(unit):
    fluxes = {"-> A": f"{unit}", "A ->": "A", "-> B": "A"}
    seen = {"y": f"B / {unit}"}
    problem = model({"A": 0, "B": 0}, fluxes, times=TIMES, observable="y", observables=seen)
    assert problem.predict([]) == pytest.approx(TIMES - 1 + np.exp(-TIMES), rel=1e-6)


def test_a_log_observable_is_accurate_far_below_its_start():
    seen = {"y": {"formula": "X", "transform": "log"}}
    problem = model({"X": 1}, {"X ->": "X"}, times=[25], observable="y", observables=seen)
    assert problem.predict([]) == pytest.approx([np.exp(-25)], rel=1e-5, abs=0)


def test_time_starts_at_zero_and_a_fitted_initial_value_acts():
    times = np.array([10, 20, 30])
    problem = model({"X": "x0"}, {"X ->": "0.1 * X"}, {"x0": [0, 5]}, times=times)
    for start in (1, 2):
        assert problem.predict([start]) == pytest.approx(start * np.exp(-0.1 * times), rel=1e-6)


def test_each_point_has_its_own_sd_and_replicates_all_count():
    data = {"time": [1, 1, 2], "observable": ["X"] * 3, "value": [1, 3, 4], "sd": [0.5, 2, 4]}
    score = model({"X": 2}, {"X ->": "k * X"}, {"k": [0, 1]}, data=data).evaluate([0])
    assert score.cost == pytest.approx(4 + 0.25 + 0.25)
    assert score.log_likelihood == pytest.approx(-2.25 - np.log((2 * np.pi) ** 1.5 * 4))


@pytest.mark.parametrize("speed", [1e-9, 1.0, 1e9])
def test_a_steady_state_keeps_what_is_conserved_at_any_speed(speed):
    fluxes = {"A -> X": f"{3 * speed} * A", "X -> A": f"{speed} * X"}
    assert model({"A": 4, "X": 0}, fluxes, times=[np.inf]).predict([]) == pytest.approx([3])


def test_a_pause_between_fast_and_slow_processes_is_no_steady_state():
    fluxes = {"A -> B": "1e3 * A", "B -> A": "1e3 * B", "B -> X": "1e-4 * B"}
    problem = model({"A": 1, "B": 0, "X": 0}, fluxes, times=[np.inf])
    assert problem.predict([]) == pytest.approx([1], rel=1e-5)


def test_growth_and_oscillation_reach_no_steady_state():
    assert status_of(model({"X": 1}, {"-> X": "1"}, times=[np.inf])) == Status.NO_STEADY_STATE
    assert status_of(oscillator(times=[np.inf]), [1]) == Status.NO_STEADY_STATE


def test_doses_differ_after_equilibration():
    experiments = {"rest": {}} | {
        f"d{dose}": {"steady_state": "rest", "doses": [{"time": 0, "add": {"X": dose}}]}
        for dose in (0, 10)
    }
    data = {"experiment": ["d0", "d10"], "time": [1, 1], "X": [1, 1]}
    problem = model({"X": 7}, {"-> X": "2", "X ->": "X"}, experiments=experiments, data=data)
    assert problem.predict([]) == pytest.approx([2, 2 + 10 / np.e], rel=1e-6)


def test_an_experiment_equilibrates_from_its_own_initial_values():
    problem = model(
        {"A": "total", "X": 0},
        {"A -> X": "A", "X -> A": "X"},
        {"total": {"bounds": [0, 9], "per_experiment": True}},
        experiments={"low": {}, "pulse": {"steady_state": "low"}},
        data={"experiment": ["low", "pulse"], "time": [np.inf, 0], "X": [1, 1]},
    )
    assert problem.parameter_names == ["total[low]", "total[pulse]"]
    assert problem.predict([2, 8]) == pytest.approx([1, 4])


@pytest.mark.parametrize("make", [every_feature, lambda: chain(5)[0]], ids=["features", "chain"])
def test_a_cost_does_not_depend_on_its_batch_or_on_a_cutoff_above_it(make):
    problem, rng = make(), np.random.default_rng(1)
    x = problem.box.from_unit(rng.random((70, len(problem.box))))
    costs, order = problem.costs(x), rng.permutation(70)
    assert np.isfinite(costs).sum() > 20
    assert np.array_equal(problem.costs(x[order]), costs[order])
    assert [pickle.loads(pickle.dumps(problem)).costs(x[0])[0], problem.costs(x[9])[0]] == [
        *costs[[0, 9]]
    ]
    cutoff = np.sort(costs)[10]
    assert np.array_equal(problem.assess(x, cutoff).costs, np.where(costs <= cutoff, costs, np.inf))


def test_a_cutoff_saves_work():
    problem = oscillator(times=np.linspace(0.01, 1, 100))
    x = np.full((16, 1), 200.0)
    assert problem.assess(x, cutoff=1.0).work < problem.assess(x).work / 5


def test_the_wrong_number_of_parameters_is_refused():
    with pytest.raises(InputError, match="13 columns"):
        every_feature().costs(np.ones((4, 3)))


@pytest.mark.parametrize("name", ["branched-noisy", "network-30", "network-200"])
def test_reference_costs_are_matched(reference_data, name):
    problem, x, cost = published(reference_data, name)
    assert problem.costs(x)[0] == pytest.approx(cost, rel=1e-6)


def test_a_state_far_above_its_initial_value_is_no_pole_where_steps_are_short():
    kick = event("t >= 1000", Y=1)
    slopes = {"X": "1 - X", "Y": "-1e9 * Y"}
    problem = equations(slopes, [2000], start={"X": 1e-9}, events=[kick])
    assert problem.predict([]) == pytest.approx([1.0])
