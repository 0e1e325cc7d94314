"""Fits of metabolic networks to the steady states of many strains."""

import numpy as np
import pytest
from scipy.optimize import lsq_linear

import skerry
from benchmarks import metabolism
from benchmarks.confirmation import confirm
from benchmarks.reference import reference
from skerry.islands.core.settings import SearchSettings
from skerry.islands.core.stored import from_arrays, to_arrays
from skerry.islands.epoch import run_epoch
from skerry.islands.local.fence import Fence
from skerry.islands.local.gauss_newton import Dense
from skerry.islands.local.levenberg_marquardt import Point, Region, Stride, step
from skerry.islands.local.steering import SteeredModel
from skerry.islands.plan import resolve
from skerry.islands.state import IslandState
from skerry.models.core.least_squares import Accuracy, Residuals
from skerry.models.gma.system import is_gma
from skerry.models.objectives.steady import balances

KINDS = {"both": [], "fluxes": ["--concentrations=0"], "concentrations": ["--fluxes=0"]}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    made = {}
    for kind, options in KINDS.items():
        folder = str(tmp_path_factory.mktemp(kind))
        metabolism.main([folder, "--metabolites=14", "--strains=6", "--shifts=0", *options])
        made[kind] = reference(folder)
        assert made[kind].problem.balances
    return made


def epochs(objective, count, starts=None, between=lambda state: state, **table):
    settings, state = resolve(SearchSettings(**table), objective), None
    for epoch in range(count):
        where = {"seed": 1, "island": 0, "epoch": epoch, "starts": starts}
        state, report = run_epoch(objective, settings, state, None, **where)
        state = between(state)
    return state, report


@pytest.mark.parametrize("kind", KINDS)
def test_a_fit_beats_the_truth_at_steady_states_that_scipy_reaches(cases, kind):
    case = cases[kind]
    best = epochs(case.problem, 2)[1].best
    assert best.cost[0] < case.cost
    assert confirm(case.problem, best.x[0]) == (pytest.approx(best.cost[0], rel=1e-4), [])


@pytest.mark.parametrize("kind", KINDS)
def test_the_data_give_a_start_that_can_be_simulated(cases, kind):
    problem, rng = cases[kind].problem, np.random.default_rng(1)
    guesses = problem.box.from_unit(rng.random((5, len(problem.box))))
    starts = np.array([problem.estimate(guess, rng)[0] for guess in guesses])
    assert np.isfinite(problem.costs(starts)).mean() > 0.5


def test_a_start_is_stable_where_typical_kinetics_are_not():
    """Glycolysis invests ATP to make more, so it collapses if that is too sensitive to ATP."""
    size, states = 12, {"A": 1}
    reactions = {"invest": "A -> M0", "use": "A ->", "gain": f"M{size} -> 2 A"}
    reactions |= {f"step{n}": f"M{n} -> M{n + 1}" for n in range(size)}
    states |= {f"M{n}": 1 for n in range(size + 1)}
    fluxes, parameters = {}, {}
    for name, reaction in reactions.items():
        fluxes[name] = {"reaction": reaction, "rate": f"k_{name} * {reaction.split()[0]}^g_{name}"}
        parameters[f"k_{name}"] = {"bounds": [0.01, 100], "scale": "log"}
        parameters[f"g_{name}"] = {"bounds": [0, 3]}
    parameters["scale"] = {"bounds": [0.5, 2]}
    data = {"time": [np.inf], "observable": ["y"], "value": [1.0], "sd": [0.1]}
    problem = skerry.Problem(
        states=states,
        fluxes=fluxes,
        parameters=parameters,
        observables={"y": "scale * use"},
        data=data,
    )
    x = problem.estimate(problem.box.nominal(), np.random.default_rng(1))[0]
    own = dict(zip(problem.parameter_names, x, strict=True))
    assert own["g_use"] > own["g_invest"] + 0.1  # the closed form's condition, with a margin
    assert confirm(problem, x).unstable == []


def test_a_child_with_other_orders_keeps_the_reference_state(cases):
    case, rng = cases["both"], np.random.default_rng(1)
    problem, box = case.problem, case.problem.box
    varied = box.from_unit(box.to_unit(case.true) + 0.01 * rng.standard_normal((1, len(box))))
    child = problem.balances.around(case.true)(varied)[0]
    orders = problem.kinetic_orders
    assert np.abs(child - varied[0])[orders].max() < 0.01 * np.abs(child - case.true)[orders].max()
    wild = problem.data.experiment == 0
    expected = problem.predict(case.true)[wild]
    assert problem.predict(child)[wild] == pytest.approx(expected, rel=1e-3)
    assert problem.predict(varied[0])[wild] != pytest.approx(expected, rel=1e-2)


def test_a_network_with_other_rate_laws_is_fitted_alike(cases):
    """One rate gains a factor that is 1 to six digits."""
    case, text = cases["both"], cases["both"].path.read_text()
    saturating = case.path.with_name("saturating.toml")
    saturating.write_text(text.replace('rate = "k_R2 *', 'rate = "k_R2 / (1 + 1e-6 * M1) *', 1))
    problem = skerry.load(saturating)
    assert not is_gma(problem.study)
    best = epochs(problem, 2)[1].best
    assert best.cost[0] < case.cost
    assert confirm(case.problem, best.x[0]) == (pytest.approx(best.cost[0], rel=1e-3), [])


def test_a_cascade_that_always_settles_keeps_the_ordinary_search():
    states, fluxes = {"P0": 1}, {}
    for n in range(1, 17):
        states |= {f"A{n}": 1, f"P{n}": 0}
        fluxes[f"on{n}"] = {"reaction": f"A{n} -> P{n}", "rate": f"k{n} * P{n - 1} * A{n}"}
        fluxes[f"off{n}"] = {"reaction": f"P{n} -> A{n}", "rate": f"d{n} * P{n}"}
    free = {f"{p}{n}": {"bounds": [0.1, 10], "scale": "log"} for p in "kd" for n in range(1, 17)}
    data = {"time": [np.inf], "observable": ["P16"], "value": [0.5], "sd": [0.1]}
    assert skerry.Problem(states=states, fluxes=fluxes, parameters=free, data=data).balances is None


def test_a_start_that_has_a_cost_is_not_lost(cases):
    case = cases["both"]
    report = epochs(case.problem, 1, case.true[None], migration={"interval": 1})[1]
    assert report.best.cost[0] <= case.problem.costs(case.true)[0]


def test_at_balanced_states_the_simultaneous_model_is_that_of_the_simulation(cases):
    case = cases["both"]
    problem, x, accuracy = case.problem, case.true, Accuracy(1e-9)
    states = problem.balances.reached(x, np.inf)[0]
    found = problem.balances.linearise(0, x, states, np.zeros(len(states)), 0.0)
    residuals, steps = problem.residuals(x, accuracy).values, np.diag(1e-6 * np.abs(x))
    ends = [[problem.residuals(x + s * h, accuracy).values for h in steps] for s in (1, -1)]
    slopes = np.subtract(*ends).T / (2 * steps.diagonal())
    normal = slopes.T @ slopes
    sizes = np.sqrt(normal.diagonal()) + 0.1  # some parameters have no effect
    assert found.cost == pytest.approx(residuals @ residuals, rel=1e-7)
    assert found.gradient / sizes == pytest.approx(residuals @ slopes / sizes, abs=1e-4)
    upper = np.triu_indices(len(x))
    assert np.abs((found.matrix - normal[upper]) / np.outer(sizes, sizes)[upper]).max() < 1e-5


def test_a_search_paused_between_simultaneous_steps_goes_on_to_the_same_bits(cases):
    problem, paused = cases["both"].problem, []

    def through_a_checkpoint(state):
        paused.append(state.restart.iterate is not None and state.restart.iterate.unbalanced)
        return from_arrays(IslandState, to_arrays(state))

    short = {"migration": {"interval": 1}}
    restored = epochs(problem, 4, between=through_a_checkpoint, **short)[0]
    assert any(paused)
    np.testing.assert_equal(to_arrays(restored), to_arrays(epochs(problem, 4, **short)[0]))


def test_many_strains_are_fitted_from_a_sample_and_through_checkpoints(tmp_path, monkeypatch):
    monkeypatch.setattr(balances, "_SAMPLE", 8)
    monkeypatch.setattr(balances, "_SAMPLE_ROWS", 1)
    metabolism.main([str(tmp_path), "--metabolites=14", "--strains=30", "--shifts=0"])
    case, sizes = reference(str(tmp_path)), []

    def through_a_checkpoint(state):
        if state.restart.iterate and (now := state.restart.iterate.unbalanced):
            sizes.append(len(now.states))
        return from_arrays(IslandState, to_arrays(state))

    short = {"migration": {"interval": 1}}
    restored, report = epochs(case.problem, 20, between=through_a_checkpoint, **short)
    assert (sizes[0], sizes[-1]) == (8, 31)
    assert report.best.cost[0] < case.cost
    np.testing.assert_equal(to_arrays(restored), to_arrays(epochs(case.problem, 20, **short)[0]))


def test_a_merit_far_below_the_cost_is_not_spoilt_by_the_bounds():
    """One nearly singular strain makes most of the cost, and a small move takes that away."""
    rng, unit, none = np.random.default_rng(1), np.full(30, 0.5), np.zeros((0, 30))
    unit[0] = 0.999
    slopes = rng.normal(size=(200, 30)) * np.append(1e4, np.ones(199))[:, None]
    residuals = rng.normal(size=200) - slopes @ np.full(30, 0.2)
    normal = slopes.T @ slopes, residuals @ slopes, residuals @ residuals
    merit = SteeredModel(unit, *normal, none, none, 1.0, 0.2).minimum(1.0)[1]
    damped = np.vstack([slopes, np.eye(30)]), np.append(-residuals, np.zeros(30))
    best = lsq_linear(*damped, (-unit, 1 - unit), "bvls")
    assert best.active_mask.any()
    assert merit == pytest.approx(2 * best.cost, abs=0.2)


@pytest.mark.parametrize("size", [1e-3, 1.0, 1e6])
def test_a_path_is_steered_alike_near_its_edge_and_far_from_it_and_stays_so(size):
    def move(gradient, escapes, steered):
        model = SteeredModel(np.full(2, 0.5), 1e4 * np.eye(2), gradient, 0, escapes, steered, 1, 1)
        return model.minimum(0.0)[0]

    row, none, pull = np.array([[size, 0.0]]), np.zeros((0, 2)), np.array([1e3, 1e3])
    assert move(0 * pull, row, none) == pytest.approx([-0.9 * np.sqrt(50 / 1e4), 0])
    assert move(-pull, none, row) == pytest.approx([0.01, 0.1])
    assert move(pull, none, row) == pytest.approx([-0.1, -0.1])


def test_each_correction_of_a_step_comes_nearer_to_the_floor_of_a_curved_valley():
    def valley(unit):
        values = np.array([300 * (unit[1] - unit[0] ** 2), 0.9 - unit[0]])
        return Point(unit, Residuals(values, values @ values, None))

    class Model(Dense):
        is_small, corrections, trials_per_solution = False, 3, 1

        def pull(self, residuals):
            return residuals @ slopes

    def measure(unit):
        trials.append(valley(unit))
        return trials[-1]

    start, slopes, trials = valley(np.array([0.5, 0.25])), np.array([[-300, 300], [-1, 0.0]]), []
    model, region = Model(slopes.T @ slopes), Region(np.zeros(2), np.ones(2), np.zeros(2))
    step(start, Stride(1.0, 0.0), model, model.pull(start.residuals.values), region, measure)
    heights = [abs(trial.residuals.values[0]) for trial in trials]
    assert len(heights) > 2
    assert heights[2] < heights[1] < heights[0]


def test_a_fenced_model_solves_the_system_with_its_penalties():
    rng = np.random.default_rng(1)
    root, rows, right = rng.normal(size=(9, 6)), rng.normal(size=(2, 6)), rng.normal(size=6)
    free, whole = np.arange(6) != 2, root.T @ root + rows.T @ rows
    fence = Fence(Dense(root.T @ root), rows, 0.0)
    step = fence.solver(0.3, free)(right)
    assert fence.times(right) == pytest.approx(whole @ right)
    assert step[free] == pytest.approx(
        np.linalg.solve((whole + 0.3 * np.eye(6))[free][:, free], right[free])
    )
    assert step[2] == 0
