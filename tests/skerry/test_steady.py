import json
import runpy

import numpy as np
import pyarrow.csv
import pytest

import skerry
from benchmarks import metabolism
from benchmarks.reference import reference

approx = pytest.approx


def model(fluxes, states, **tables):
    named = {f"v{i}": {"reaction": r, "rate": v} for i, (r, v) in enumerate(fluxes.items())}
    return skerry.Problem(states=states, fluxes=named, **tables)


def test_a_power_law_has_its_closed_form():
    # X = (a S^g / b)^(1 / h)
    parameters = {"a": 3, "b": {"bounds": [0.1, 10]}, "g": 0.5, "h": {"bounds": [0.1, 2]}}
    problem = model(
        {"-> X": "a * S^g", "X ->": "b * X^h"}, {"X": 1}, inputs={"S": 2}, parameters=parameters
    )
    found, x = skerry.steady(problem, {"b": 2, "h": 0.8}, set={"S": 4}), 3**1.25
    assert found.states == approx({"X": x})
    assert found.fluxes == approx({"v0": 6, "v1": 6})
    assert found.eigenvalues == approx([-0.8 * 6 / x])
    assert found.stable
    expected = {"S": 0.625, "a": 1.25, "b": -1.25, "g": 0.625 * np.log(4), "h": -np.log(x)}
    assert found.gains["X"] == approx(expected)
    assert found.gains["v1"] == approx({"S": 0.5, "a": 1, "b": 0, "g": np.log(2), "h": 0})


@pytest.mark.parametrize("total", [5, {"bounds": [1, 9]}])
def test_a_parameter_acts_through_a_conserved_total_and_through_other_defaults(total):
    # A = total / (1 + on / off), and off = on / K.
    parameters = {"total": total, "on": 2, "K": 4}
    fluxes = {"A -> B": "on * A", "B -> A": "off * B"}
    states, inputs = {"A": "total", "B": 0}, {"off": "on / K"}
    found = skerry.steady(model(fluxes, states, inputs=inputs, parameters=parameters))
    assert found.eigenvalues == approx([-2.5])
    assert found.gains["A"] == approx({"total": 1, "on": 0, "K": -0.8, "off": 0.8}, abs=1e-9)


def test_gains_follow_an_earlier_steady_state_a_dose_and_a_knockout():
    # At rest A = a / b. Closed off, A + B keeps that and the dose, and B takes k / (k + 1) of it.
    problem = model(
        {"-> A": "E * a", "A ->": "E * b * A", "A -> B": "k * A", "B -> A": "B"},
        {"A": 1, "B": 1},
        inputs={"E": 1},
        parameters={"a": 6, "b": 2, "k": 3},
        experiments={
            "rest": {},
            "shut": {
                "steady_state": "rest",
                "E": 0,
                "B": 0,
                "doses": [{"time": 1, "add": {"B": 1}}],
            },
        },
    )
    found = skerry.steady(problem, experiment="shut")
    assert found.states == approx({"A": 1, "B": 3})
    assert found.eigenvalues == approx([-4])
    assert found.gains["B"] == approx({"E": 0, "a": 0.75, "b": -0.75, "k": 0.25}, abs=1e-6)


@pytest.mark.parametrize("seed", [1, 2])
def test_gains_match_differences_and_obey_the_summation_theorems(tmp_path, seed):
    metabolism.main([str(tmp_path), "--metabolites=16", "--strains=1", f"--seed={seed}"])
    case = reference(str(tmp_path))
    found = skerry.steady(case.problem, case.true, experiment="strain1")
    enzymes = case.problem.study.inputs
    for name in (*found.states, *found.fluxes, *found.observables):
        expected = approx(float(name not in found.states), abs=1e-7)
        assert sum(found.control[name].values()) == expected
        assert sum(found.gains[name][each] for each in enzymes) == expected
    direction = np.random.default_rng(seed).normal(size=len(case.true))
    up, down = (
        skerry.steady(case.problem, case.true * np.exp(h * direction), experiment="strain1").states
        for h in (1e-5, -1e-5)
    )
    for name in found.states:
        gains = [found.gains[name][each] for each in case.problem.parameter_names]
        assert gains @ direction == approx(np.log(up[name] / down[name]) / 2e-5, rel=1e-4)


def test_an_oscillator_gives_its_unstable_steady_state():
    # The Brusselator rests at (a, b / a), with trace b - 1 - a^2 and determinant a^2.
    fluxes = {"-> X": "a", "Y -> X": "X^2 * Y", "X -> Y": "b * X", "X ->": "X"}
    found = skerry.steady(model(fluxes, {"X": 1, "Y": 1}, parameters={"a": 1, "b": 3}))
    assert found.states == approx({"X": 1, "Y": 3})
    assert found.eigenvalues == approx(np.roots([1, -1, 1]))
    assert (found.stable, found.reached) == (False, False)
    assert "unstable" in str(found)
    assert "'X', 'Y' kept oscillating" in str(found)


@pytest.mark.parametrize("rate", ["2 * A", "2 * A^0.5", "2 * A^1.5"])
def test_a_state_that_empties_has_no_gains_and_spoils_no_others(rate):
    found = skerry.steady(model({"A -> B": rate}, {"A": "dose", "B": 1}, parameters={"dose": 3}))
    assert found.states == {"A": 0, "B": approx(4)}
    assert found.stable
    assert json.loads(found.to_json())["gains"]["A"] == {"dose": None}
    assert found.gains["B"]["dose"] == approx(0.75)


def test_a_model_without_a_steady_state_names_what_runs_away():
    problem = model({"-> X": "2", "X -> Y": "X / (1 + X)", "Y ->": "Y"}, {"X": 1, "Y": 1})
    with pytest.raises(skerry.SimulationError, match=r"no steady state: 'X' ran away\.$"):
        skerry.steady(problem)


def test_the_command_takes_sbml_and_writes_tables(cli, here):
    pytest.importorskip("libsbml")
    problem = model({"-> X": "a", "X ->": "X^2"}, {"X": 1}, parameters={"a": 4})
    skerry.export(problem, out=here / "model.xml")
    printed = json.loads(cli("steady model.xml --set a=9 --json --out all.csv").out)
    assert printed["states"] == approx({"X": 3})
    assert printed["eigenvalues"] == [[approx(-6), 0]]
    assert printed["gains"]["X"] == approx({"a": 0.5})
    rows = pyarrow.csv.read_csv(here / "all.csv").to_pylist()
    assert {"quantity": "gain", "name": "X", "by": "a", "value": approx(0.5)} in rows
    assert "stable" in cli("steady model.xml --out all.json").out
    assert json.loads((here / "all.json").read_text())["stable"] is True
    assert "exists already" in cli("steady model.xml --out all.json").err
    assert "no experiment 'wild'" in cli("steady model.xml --experiment wild").err


def test_a_run_and_its_result_stand_for_the_fitted_problem(finished):
    result = skerry.Result.load(finished)
    expected = skerry.steady(finished / "problem.toml", result.parameters).eigenvalues
    for source in (finished, result):
        assert skerry.steady(source).eigenvalues == approx(expected)


def test_the_report_shows_the_largest_gains(tmp_path):
    # X = (S / k)^2
    problem = model(
        {"-> X": "S", "X ->": "k * X^0.5"},
        {"X": 1},
        inputs={"S": 2},
        parameters={"k": {"bounds": [0.1, 10]}},
        data={"time": [np.inf] * 2, "X": [3.9, 4.1]},
    )
    skerry.fit(problem, out=tmp_path / "run", seed=1, islands=1, max_epochs=1, workers=0)
    skerry.report(tmp_path / "run")
    page = (tmp_path / "run/report.html").read_text()
    assert "is stable. The leading eigenvalue is -0.25." in page
    assert '["P",["k"]],["Y",["X"]],["Gain",[-2' in page


def test_the_yeast_example_is_the_model_that_made_its_data(root):
    script = runpy.run_path(root / "examples/yeast/simulate.py")
    rows = script["table"](np.random.default_rng(1))
    assert (root / "examples/yeast/data.csv").read_text().splitlines() == rows
    problem = skerry.load(root / "examples/yeast/problem.toml")
    assert skerry.steady(problem, script["TRUE"]).states == approx(script["WILD"])
    assert skerry.evaluate(problem, script["TRUE"]).chi2 == approx(
        len(problem.data.value), rel=0.15
    )
