"""What `analyze` adds."""

import json
import os
import pickle
import shutil
import signal

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq

import skerry
from skerry.analysis import tasks
from skerry.analysis.refits import LocalMinimum
from tests.skerry.analysis.cases import NOISE, TIMES, WIDE, decay, fitted, line

RISE = stats.chi2.ppf(0.95, 1)


@pytest.fixture
def run(finished, here):
    return shutil.copytree(finished, here / "run")


def test_a_profile_ends_where_the_closed_form_cost_has_risen_by_chi_squared():
    result = fitted(decay("k * X", {"k": WIDE}, sd=0.6, noise=0.3))
    values = 2 * np.exp(-TIMES / 2) + 0.3 * NOISE

    def excess(k):
        return np.sum((2 * np.exp(-k * TIMES) - values) ** 2) / 0.6**2 - result.cost - RISE

    k = skerry.analyze(result, profiles=True, workers=0).parameters["k"]
    ends = brentq(excess, 0.01, k.value), brentq(excess, k.value, 100)
    assert (k.lower, k.upper) == pytest.approx(ends, rel=2e-3)
    assert k.method == "profile"


@pytest.mark.parametrize("sd", [0.1, None])
def test_profiles_of_a_linear_model_repeat_its_intervals(sd):
    result = fitted(line(sd=sd))
    found = skerry.analyze(result, profiles=True, workers=0)
    for name, linear in result.uncertainty.parameters.items():
        profile = found.profiles[name]
        ends = pytest.approx((linear.lower, linear.upper), abs=0.01 * linear.se)
        assert (profile.lower, profile.upper) == ends
    assert found.better is None


@pytest.mark.parametrize(("sd", "noise"), [(0.02, 0.02), (None, 0.02), (None, 0)])
@pytest.mark.parametrize("bounds", [WIDE, {"bounds": [0, 10]}, {"bounds": [0.2, 1.5]}])
def test_profiles_leave_both_factors_of_a_product_open_although_bounds_end_the_valley(
    sd, noise, bounds
):
    parameters = {"k1": bounds, "k2": bounds, "x0": WIDE}
    result = fitted(decay("k1 * k2 * X", parameters, sd, noise, states={"X": "x0"}))
    found = skerry.analyze(result, profiles=True, workers=0)
    for name in ("k1", "k2"):
        profile, estimate = found.profiles[name], found.parameters[name]
        assert (profile.lower, profile.upper, estimate.identifiable) == (None, None, False)
        flat = np.array(profile.values)[np.array(profile.costs) < profile.limit]
        assert flat.max() > 4 * flat.min()
    assert found.parameters["x0"].identifiable


def test_a_term_of_a_sum_has_the_upper_limit_that_a_rate_of_zero_sets():
    result = fitted(decay("(a + b) * X", {"a": {"bounds": [0, 5]}, "b": {"bounds": [0, 5]}}))
    a = skerry.analyze(result, profiles="a", workers=0).parameters["a"]
    whole = fitted(decay("k * X", {"k": WIDE})).uncertainty.parameters["k"]
    assert (a.lower, a.verdict) == (None, "redundant")
    assert a.upper == pytest.approx(whole.upper, rel=1e-3)


def test_a_profile_that_finds_a_better_optimum_says_how_to_go_on(cli):
    early = "--islands 1 --max-epochs 1 --preset eadrm-paper --config short.toml --workers 0"
    with open("short.toml", "w") as file:
        file.write("[search.stop]\nmax_generations = 1\n")
    assert cli(f"fit problem.toml --out run --seed 1 {early}").code == 0
    shown = cli("analyze run --profile k_clear --workers 0").out
    better = skerry.Uncertainty.load("run").better
    assert "the profile of k_clear found a cost of" in shown
    assert "--start-from run/better.json" in shown
    least = min(fitted("problem.toml").history["best_cost"].to_pylist())
    assert better.cost == pytest.approx(least, rel=1e-4)
    assert skerry.evaluate("problem.toml", "run/better.json").cost == pytest.approx(better.cost)


@pytest.mark.parametrize("sd", [0.1, None])
def test_the_bootstrap_of_a_linear_model_repeats_its_errors(sd):
    found = skerry.analyze(fitted(line(sd=sd)), bootstrap=150, workers=0)
    b, again = found.parameters["b"], found.bootstrap.parameters["b"]
    assert again.se == pytest.approx(b.se, rel=0.15)
    assert (again.lower, again.upper) == pytest.approx((b.lower, b.upper), abs=0.6 * b.se)


def test_the_bootstrap_gives_no_interval_to_what_the_data_leave_open():
    result = fitted(decay("k1 * k2 * X", {"k1": WIDE, "k2": WIDE}))
    k1 = skerry.analyze(result, bootstrap=40, workers=0).bootstrap.parameters["k1"]
    assert (k1.se, k1.lower, k1.upper) == (None, None, None)


def test_bands_correlations_and_criteria_are_those_of_regression():
    result = fitted(line())
    found, design = skerry.analyze(result), np.c_[np.ones(20), TIMES]
    covariance = 0.01 * np.linalg.inv(design.T @ design)
    (band,) = found.bands
    grid = np.c_[np.ones(len(band.time)), band.time]
    variance = np.einsum("ij,jk,ik->i", grid, covariance, grid)
    assert band.upper == pytest.approx(grid @ result.x + 1.959964 * np.sqrt(variance))
    assert band.new_lower == pytest.approx(grid @ result.x - 1.959964 * np.sqrt(variance + 0.01))
    correlation = covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])
    assert found.correlations.matrix[0][1] == pytest.approx(correlation, abs=1e-6)
    values = 3 + 2 * TIMES + 0.1 * NOISE
    fit = stats.norm.logpdf(values, design @ result.x, 0.1).sum()
    assert (found.criteria.aic, found.criteria.bic) == pytest.approx(
        (4 - 2 * fit, 2 * np.log(20) - 2 * fit)
    )
    result = fitted(line(sd=None))
    residuals = values - design @ result.x
    fit = stats.norm.logpdf(residuals, 0, residuals.std()).sum()
    assert skerry.analyze(result).criteria.aic == pytest.approx(6 - 2 * fit)


def test_a_band_is_closed_where_the_data_determine_the_curve_but_not_its_parameters():
    (product,) = skerry.analyze(fitted(decay("k1 * k2 * X", {"k1": WIDE, "k2": WIDE}))).bands
    (plain,) = skerry.analyze(fitted(decay("k * X", {"k": WIDE}))).bands
    assert product.upper == pytest.approx(plain.upper, rel=1e-4)


def test_an_experiment_that_disagrees_is_named_and_predicted_badly():
    rates = {"a": 0.5, "b": 0.5, "c": 0.5, "odd": 0.6}
    data = {
        "experiment": np.repeat(list(rates), 20).tolist(),
        "time": np.tile(TIMES, 4),
        "observable": ["X"] * 80,
        "value": np.concatenate([2 * np.exp(-k * TIMES) for k in rates.values()]),
        "sd": [0.04] * 80,
    }
    problem = decay("k * X", {"k": WIDE}, data=data, experiments={name: {} for name in rates})
    found = skerry.analyze(problem, fitted(problem), leave_out=True, workers=0)
    assert max(found.experiments, key=lambda each: each.rms).experiment == "odd"
    assert found.experiments[3].poor
    error = 2 * (np.exp(-0.5 * TIMES) - np.exp(-0.6 * TIMES)) / 0.04
    assert found.left_out["odd"].predicted_rms == pytest.approx(
        np.sqrt(np.mean(error**2)), rel=1e-3
    )


def test_other_seeds_are_fits_that_can_be_repeated():
    result = fitted(problem := decay("k1 * k2 * X", {"k1": WIDE, "k2": WIDE}))
    seeds = skerry.analyze(result, seeds=2, workers=0).seeds
    k1 = [
        each.parameters["k1"] for each in (result, *(fitted(problem, seed=s) for s in seeds.seeds))
    ]
    assert tuple(dict(seeds.parameters["k1"]).values()) == pytest.approx(sorted(k1))
    assert seeds.agreeing == 2


def test_two_workers_give_the_answer_of_this_process(finished):
    problem = skerry.load(finished / "problem.toml")
    result = fitted(problem)
    asked = {"profiles": "k_clear", "bootstrap": 6, "seeds": 1}
    assert skerry.analyze(result, **asked, workers=2) == skerry.analyze(result, **asked, workers=0)


def test_an_interrupted_analysis_goes_on_to_the_same_answer_and_repeats_nothing(run, monkeypatch):
    whole = skerry.analyze(shutil.copytree(run, "whole"), profiles=True, bootstrap=20, workers=0)

    def interrupt(progress):
        if progress.tasks_done >= 3:
            os.kill(os.getpid(), signal.SIGTERM)

    with pytest.raises(KeyboardInterrupt):
        skerry.analyze(run, bootstrap=20, workers=0, progress=interrupt)
    left = skerry.Uncertainty.load(run).unfinished
    assert 0 < left <= 17
    calls, replicate = [], tasks.replicate
    monkeypatch.setattr(tasks, "replicate", lambda *a: calls.append(1) or replicate(*a))
    skerry.analyze(run, bootstrap=20, workers=0)
    assert len(calls) == left
    assert skerry.analyze(run, profiles=True, workers=0) == whole == skerry.Uncertainty.load(run)


def test_an_analysis_outlives_a_resumption_only_if_the_result_does(here):
    options = {"out": "run", "settings": {"climb": {"method": "none"}}}
    fitted("problem.toml", **options)
    skerry.analyze("run", bootstrap=2, workers=0)
    shutil.copytree("run", "before")
    skerry.resume("run", workers=0)
    assert skerry.Uncertainty.load("run").bootstrap.refits == 2
    skerry.resume("run", max_epochs=6, workers=0)
    assert not (here / "run/uncertainty.json").exists()
    for name in ("uncertainty.json", "refits.json"):
        shutil.copy(here / "before" / name, "run")
    with pytest.raises(skerry.InputError, match="no analysis of its present result"):
        skerry.Uncertainty.load("run")
    assert skerry.analyze("run").bootstrap is None


def test_a_result_from_before_there_were_intervals_prints_and_is_analysed(run, cli):
    stored = json.loads((run / "result.json").read_text())
    now = {key: stored.pop(key) for key in ("uncertainty", "islands", "agreeing_islands")}
    (run / "result.json").write_text(json.dumps(stored))
    assert "k_absorb" in str(skerry.Result.load(run))
    assert cli("analyze run").code == 0
    found = json.loads((run / "uncertainty.json").read_text())
    assert (found["format"], found["parameters"]) == (1, now["uncertainty"]["parameters"])
    assert {"se", "lower", "upper", "identifiable"} <= found["parameters"]["k_absorb"].keys()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run --profile k_claer", "Did you mean 'k_clear'"),
        ("run --bootstrap -1", "bootstrap cannot be -1"),
        ("run --leave-out", "only one has measurements"),
        ("run --server http://127.0.0.1:1 --workers 2", "for a local analysis"),
        ("nowhere", "Give a folder that `skerry fit --out` made"),
    ],
)
def test_a_bad_request_is_refused_and_writes_nothing(run, cli, contents, line, message):
    before = contents(".")
    answer = cli(f"analyze {line}")
    assert (answer.code, contents(".")) == (2, before)
    assert message in answer.err


def test_a_result_is_analysed_with_no_problem_but_its_own():
    result = fitted(line())
    with pytest.raises(skerry.InputError, match="not a fit of this problem"):
        skerry.analyze(line(sd=0.2), result)
    with pytest.raises(skerry.InputError, match="Give its run folder"):
        skerry.analyze(pickle.loads(pickle.dumps(result)))


@pytest.mark.parametrize("is_pruned", [True, False])
def test_other_seeds_of_a_sparse_fit_pay_for_their_kinetic_orders(monkeypatch, is_pruned):
    parameters, step = {"k": WIDE, "g": {"bounds": [-2, 2]}}, {"times": [0, 2], "values": [1, 3]}
    problem = decay("k * X * U^g", parameters, sd=None, inputs={"U": step})
    sparse, full = fitted(problem, sparse=True, max_epochs=4), fitted(problem)
    assert sparse.parameters["g"] == 0
    assert full.cost < sparse.cost
    own, other = (sparse, full) if is_pruned else (full, sparse)
    monkeypatch.setattr(tasks.Worker, "_search", lambda *_: LocalMinimum.of(other.x, other.cost))
    result = sparse.model_copy(update={"parameters": own.parameters, "cost": own.cost})
    found = skerry.analyze(problem, result.appraised(*sparse.origin), seeds=1, workers=0)
    assert found.seeds.agreeing == (0 if is_pruned else 1)
    assert (found.better and found.better.parameters) == (None if is_pruned else sparse.parameters)
