"""`predict`, against closed forms."""

import json
import shutil

import numpy as np
import pyarrow.csv
import pytest
from scipy import stats

import skerry
from skerry.analysis import refit
from skerry.analysis.refits import Refits
from skerry.cluster.storage.store import RunStore
from tests.skerry.analysis.cases import NOISE, TIMES, WIDE, decay, fitted, line, stored

FEW = {"members": 39, "workers": 0}


def ends(prediction):
    return np.array([prediction[key].to_pylist() for key in ("value", "lower", "upper")], float)


@pytest.fixture(scope="module")
def straight():
    return fitted(line())


@pytest.fixture(scope="module")
def fed():
    """X' = feed - k X, which settles at feed / k."""
    values = 2 - 2 * np.exp(-TIMES / 2) + 0.05 * NOISE
    return fitted(
        skerry.Problem(
            states={"X": 0},
            inputs={"feed": 1},
            fluxes={
                "gain": {"reaction": "-> X", "rate": "feed"},
                "loss": {"reaction": "X ->", "rate": "k * X"},
            },
            parameters={"k": WIDE},
            data={"time": TIMES, "X": values, "X_sd": 0.05},
        )
    )


@pytest.mark.parametrize("sd", [0.1, None])
def test_a_line_has_the_interval_of_linear_regression(sd):
    result = fitted(line(sd=sd))
    value, lower, upper = ends(skerry.predict(result, observable="X", times=10, members=160))[:, 0]
    design, at = np.vander(TIMES, 2), np.array([10, 1])
    slope, squares, *_ = np.linalg.lstsq(design, 3 + 2 * TIMES + 0.1 * NOISE)
    noise = 1.96 * sd if sd else stats.t.ppf(0.975, 18) * np.sqrt(squares[0] / 18)
    reach = noise * np.sqrt(at @ np.linalg.inv(design.T @ design) @ at)
    assert value == pytest.approx(at @ slope, abs=0.3 * reach)
    assert (value - lower, upper - value) == pytest.approx((reach, reach), rel=0.3)


@pytest.mark.parametrize(("bounds", "sd"), [(WIDE, 0.02), ({"bounds": [0, 5]}, 2e-4)])
def test_what_the_data_leave_open_spans_what_the_bounds_allow(bounds, sd):
    """Only k1 * k2 = 0.5 is determined, along a valley that is bent on a linear scale."""
    problem = decay("k1 * k2 * X", {"k1": bounds, "k2": bounds}, sd, sd, observables={"a": "k1"})
    found = ends(skerry.predict(fitted(problem), observable=["a", "X"], times=2, **FEW))
    assert found[1, 0] < 0.35
    assert found[2, 0] > 3
    assert found[1:, 1] == pytest.approx(2 / np.e, abs=sd)


def test_refits_that_cannot_move_still_give_the_linear_interval(monkeypatch):
    asked = {"observable": "X", "times": 10, **FEW}
    whole = ends(skerry.predict(fitted(line()), **asked))[:, 0]
    monkeypatch.setattr(refit, "_ANCHORED_STEPS", 0)
    stuck = ends(skerry.predict(fitted(line()), **asked))[:, 0]
    assert stuck[1:] - stuck[0] == pytest.approx(whole[1:] - whole[0], rel=0.02)


def test_the_interval_holds_the_predictions_of_both_optima():
    found = skerry.predict(fitted(stored("two-optima")), observable="gut", times=2, **FEW)
    _, lower, upper = ends(found)[:, 0]
    assert 5 < lower < 100 * np.exp(-2 * 1.3)
    assert 100 * np.exp(-2 * 0.148) < upper < 80


def test_a_prior_that_cannot_be_redrawn_still_spreads_its_parameter():
    parameters = {"k": WIDE, "c": {"bounds": [0.001, 100], "prior": "gamma(25, 0.4)"}}
    result = fitted(decay("k * X", parameters, observables={"a": "c"}))
    found = ends(skerry.predict(result, observable="a", times=0, members=100))
    assert found[1:, 0] == pytest.approx(stats.gamma.ppf([0.025, 0.975], 25, scale=0.4), abs=1.5)


def test_a_steady_state_under_another_input_follows_the_parameters_interval(fed):
    k = fed.uncertainty.parameters["k"]
    found = skerry.predict(fed, set={"feed": 3}, times=[np.inf], observable=["X", "loss"])
    assert ends(found)[:, 0] == pytest.approx([3 / k.value, 3 / k.upper, 3 / k.lower], rel=0.006)
    assert ends(found)[:, 1] == pytest.approx(3, rel=1e-5)
    assert "feed = 3" in str(found)


def test_setting_an_estimated_parameter_holds_it_in_every_member(fed):
    found = skerry.predict(fed, set={"k": 4}, times=np.inf, observable="X")
    assert ends(found) == pytest.approx(0.25, rel=1e-5)


def test_an_experiment_that_fails_is_named_and_spoils_no_other(fed):
    strains = {"experiment": ["double", "shut"], "feed": [2, 1], "k": ["k", "0"]}
    found = skerry.predict(fed, conditions=strains, times=np.inf, observable="X")
    double, shut = found.to_pylist()
    assert double["lower"] < 4 < double["upper"]
    assert (shut["value"], shut["lower"], shut["upper"]) == (None, None, None)
    assert "in shut" in found.notes[0]
    with pytest.raises(skerry.SimulationError):
        skerry.predict(fed, set={"k": 0}, times=np.inf)


def test_a_new_experiments_own_parameter_is_not_taken_to_be_known():
    start = {"bounds": [1, 9], "per_experiment": True}
    problem = decay("k * X", {"k": WIDE, "x0": start}, states={"X": "x0"})
    asked = {"conditions": {"experiment": ["new"], "k": ["2 * k"]}, "times": 0, "observable": "X"}
    found = skerry.predict(result := fitted(problem), **asked)
    assert ends(found)[1:, 0] == pytest.approx([1.2, 8.8], abs=0.5)
    assert "x0[new]" in found.notes[0]
    assert ends(skerry.predict(result, set={"x0": 3}, **asked)) == pytest.approx(3)


@pytest.mark.parametrize("sd", [{"X_sd": 0.05}, {}])
def test_new_data_are_scored_against_the_noise_and_the_ensemble(fed, sd):
    times = np.linspace(0.1, 8, 400)
    values = 2 - 2 * np.exp(-times / 2) + np.random.default_rng(1).normal(0, 0.05, 400)
    found = skerry.predict(fed, data={"time": times, "X": values} | sd)
    k = fed.parameters["k"]
    chi2 = np.sum(((1 - np.exp(-k * times)) / k - values) ** 2) / 0.05**2
    assert found.score.chi2 == pytest.approx(chi2, rel=1e-4)
    assert 0.92 < found.score.covered / 400 < 0.98
    assert "no clear departure" in str(found)
    assert "new data depart" in str(skerry.predict(fed, data={"time": times, "X": 1.2 * values}))


def test_one_gross_miss_is_a_departure_in_the_experiment_that_was_asked_for(fed):
    strains = {"experiment": ["double"], "feed": [2]}
    asked = {"conditions": strains, "experiment": np.array(["double"])}
    met, missed = (skerry.predict(fed, data={"time": [30], "X": [x]}, **asked) for x in (4, 2))
    assert met.scores["double"].covered == 1
    assert "new data depart" in str(missed)


def test_a_limit_is_met_by_any_prediction_on_its_side(fed):
    data = {"time": [20, 21, 22], "X": [">1", "<3", "<1"], "X_sd": 0.05}
    score = skerry.predict(fed, data=data).score
    assert score.covered == 2
    assert score.chi2 == pytest.approx(((1 / fed.parameters["k"] - 1) / 0.05) ** 2, rel=1e-3)


def test_a_petab_fit_scores_its_own_table_as_evaluate_does(root):
    result = fitted(root / "examples/petab/problem.yaml", max_epochs=1)
    found = skerry.predict(result, data=root / "examples/petab/measurements.tsv", **FEW)
    assert found.score.chi2 == pytest.approx(result.chi2, rel=1e-4)
    assert found.score.covered >= 0.9 * result.measurements


def test_the_command_keeps_its_ensemble_and_resumes_to_the_same_table(cli, finished):
    whole = skerry.predict(skerry.Result.load(finished), members=45)
    shutil.copytree(finished, "run")

    def stop(progress):
        if progress.tasks_done >= 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        skerry.predict("run", members=45, progress=stop)
    assert 10 <= len(Refits.read(RunStore("run"), whole.fit).members) < 45
    answer = cli("predict run --members 45 --out p.csv --json")
    assert json.loads(answer.out)["members"] == 45
    table = pyarrow.csv.read_csv("p.csv")
    assert ",".join(table.column_names) == "experiment,time,observable,value,lower,upper"
    assert table == whole.table == skerry.Prediction.load("run").table
    assert set(table["observable"].to_pylist()) == {"gut", "plasma", "absorb", "clear"}
    assert cli("predict run --out p.csv").code == 2
    with RunStore("run").lock():
        assert "plasma" in cli("predict run --members 45 --times 1,inf --observable plasma").out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"observable": "x"}, "Did you mean 'X'"),
        ({"experiment": "nothing"}, "no experiment 'nothing'"),
        ({"times": [-1]}, "negative"),
        ({"times": "soon"}, "times cannot be 'soon'"),
        ({"times": np.arange(3e6)}, "the limit is"),
        ({"members": 5}, "members cannot be 5"),
        ({"set": {"nothing": 1}}, "to set"),
        ({"set": {"a": np.nan}}, "finite"),
    ],
)
def test_a_bad_request_is_refused_before_any_refit(straight, options, message):
    with pytest.raises(skerry.InputError, match=message):
        skerry.predict(straight, **options)
    assert not straight.store.exists("refits.json")
