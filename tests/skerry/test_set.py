"""Other values for a problem's names, and changed copies of it."""

import json

import numpy as np
import pytest

import skerry
from skerry import InputError, Problem
from tests.models.formats.petab.problems import sbml, write

TABLES = {
    "states": {"S": "S0"},
    "inputs": {"signal": 1},
    "fluxes": {
        "make": {"reaction": "-> S", "rate": "a * signal"},
        "lose": {"reaction": "S ->", "rate": "k * S"},
    },
    "parameters": {
        "a": {"bounds": [0.1, 10], "start": 2},
        "k": 1,
        "S0": {"bounds": [0, 10], "start": 4, "per_experiment": True},
    },
    "experiments": {
        "rest": {"signal": 0.5},
        "fast": {"k": "2 * k"},
        "step": {"steady_state": "rest", "signal": 3},
    },
    "data": {"experiment": ["rest", "fast", "step"], "time": 1, "S": 1, "S_sd": 1},
}


def at_one(start, level, k=1):
    return level + (start - level) * np.exp(-k)


def values(problem, name, **settings):
    rows = skerry.simulate(problem, times=[1], set=settings).to_pylist()
    return {row["experiment"]: row["value"] for row in rows if row["observable"] == name}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [at_one(4, 1), at_one(4, 1, 2), at_one(1, 6)]),
        ({"a": 4, "S0": 1}, [at_one(1, 2), at_one(1, 2, 2), at_one(2, 12)]),
        ({"k": 2}, [at_one(4, 0.5, 2), at_one(4, 0.5, 4), at_one(0.5, 3, 2)]),
        ({"S": 9}, [at_one(9, 1), at_one(9, 1, 2), at_one(1, 6)]),
        ({"signal": 5}, [at_one(4, 10), at_one(4, 5, 2), at_one(1, 10)]),
        ({"signal": 5, "k": 2}, [at_one(4, 5, 2), at_one(4, 2.5, 4), at_one(0.5, 5, 2)]),
    ],
)
def test_a_value_holds_in_every_experiment(settings, expected):
    problem = Problem(**TABLES)
    found = values(problem, "S", **settings)
    assert [found[name] for name in TABLES["experiments"]] == pytest.approx(expected, rel=1e-5)
    cost = skerry.evaluate(problem, set=settings).cost
    assert cost == pytest.approx(np.sum((np.array(expected) - 1) ** 2), rel=1e-4)


def test_the_same_holds_for_petab(tmp_path):
    model = sbml(
        species={"S": 4},
        parameters={"signal": 1, "k": 1, "a": 7},
        reactions={"make": ("-> S", "a * signal"), "lose": ("S ->", "k * S")},
    )
    path = write(
        tmp_path, 1, model,
        parameter="parameterId|parameterScale|nominalValue|estimate\na|lin|2|0",
        condition="conditionId|signal\nrest|0.5\nstep|3",
        observable="observableId|observableFormula|noiseFormula\ny|S|1",
        measurement="observableId|preequilibrationConditionId|simulationConditionId|time|"
        "measurement\ny||rest|1|1\ny|rest|step|1|1",
    )  # fmt: skip
    found = values(path, "S", signal=5, k=2, a=4, S=9)
    expected = [at_one(9, 10, 2), at_one(1, 10, 2)]
    assert [found["rest"], found["step"]] == pytest.approx(expected, rel=1e-5)
    with pytest.raises(InputError, match="Did you mean 'signal'"):
        values(path, "S", signl=1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"signl": 1}, "Did you mean 'signal'"),
        ({"make": 1}, "'make' is a flux"),
        ({"k": np.nan}, "finite"),
        ({"S": -1}, "negative"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        skerry.evaluate(Problem(**TABLES), set=settings)


def test_a_result_stands_for_its_problem_and_keeps_its_fitted_noise(tmp_path):
    times = np.arange(8.0)
    noisy = at_one(4, 2, times) + np.random.default_rng(1).normal(0, 0.05, 8)
    problem = Problem(**TABLES | {"experiments": None, "data": {"time": times, "S": noisy}})
    result = skerry.fit(problem, out=tmp_path, seed=1, workers=0, max_epochs=2)
    for source in (result, skerry.Result.load(tmp_path)):
        assert skerry.evaluate(source, set={"k": 1}).cost == pytest.approx(result.cost)
        assert skerry.evaluate(source, set={"k": 2}).cost > 10 * result.cost


def test_a_changed_copy_leaves_the_problem_as_it_was():
    problem = Problem(**TABLES)
    copy = problem.changed(
        parameters={"a": 4, "k": {"bounds": [0.1, 10], "start": 1}},
        experiments={"new": {"signal": 0}},
    )
    assert problem.parameters == TABLES["parameters"]
    assert copy.parameter_names[0] == "k"
    assert copy.parameters["a"] == 4
    assert values(copy, "S")["new"] == pytest.approx(at_one(4, 0), rel=1e-5)
    alone = problem.changed(data=None, experiments={"fast": None})
    assert values(alone, "S").keys() == {"rest", "step"}
    with pytest.raises(InputError, match="'data' is missing"):
        alone.evaluate(alone.box.nominal())


def test_the_commands_take_settings(here, cli):
    (here / "m.xml").write_text(sbml(parameters={"x": 1, "k": 1}, rates={"x": "k"}))
    assert cli("simulate m.xml --out out.csv --times 3 --set k=2 --set x=-1").code == 0
    assert float((here / "out.csv").read_text().split()[1].split(",")[-1]) == pytest.approx(5)
    write(here)
    assert json.loads(cli("evaluate problem.yaml --set A=0").out)["chi2"] == 1
    assert "as in --set k1=0.5" in cli("evaluate problem.yaml --set A").err
