"""Exports of SBML models, events and derivatives, each read back as a bare model."""

import libsbml
import pytest

import skerry
from skerry import InputError, Problem
from tests.models.export.test_export import sbml_errors
from tests.models.formats.petab.problems import courses, sbml, write
from tests.models.formats.sbml.test_hierarchy import INTERNAL

TIMES = [0, 0.4, 1.3, 2.9, 6.1]
BOUNDS = {"bounds": [0.01, 10]}


def model(level=(3, 2)):
    def edit(model):
        law = model.getReaction("loss").getKineticLaw()
        parameter = law.createLocalParameter() if level[0] == 3 else law.createParameter()
        parameter.setId("k"), parameter.setValue(0.5)
        model.getSpecies("A").setName("My own name")
        model.setNotes('<p xmlns="http://www.w3.org/1999/xhtml">My own note</p>')
        model.getCompartment("cell").setConstant(True)
        model.getParameter("k").setConstant(True)
        model.getReaction("feed").createModifier().setSpecies("food")

    return sbml(
        compartments={"cell": 2},
        species={"A": ("cell", 6, "amount"), "B": 0, "food": ("cell", 1, "boundary")},
        parameters={"k": 0.25, "total": None, "share": None},
        initial={"total": "2 * A"},
        rules={"share": "A / total"},
        reactions={
            "loss": ("A -> B", "cell * k * A"),
            "feed": ("-> A", "cell * k * food"),
            "out": ("B ->", "cell * B"),
        },
        edit=edit,
        level=level,
    )


EXPERIMENTS = {
    "plain": {},
    "changed": {"A": "2 * A", "loss.k": "3 * loss.k", "cell": 5},
    "later": {"steady_state": "changed", "B": 4, "food": 2},
    "ramp": {"k": {"times": [1, 2], "values": [0, "k"], "interpolation": "linear"}},
    "steps": {"loss.k": {"times": [0, 1], "values": [0, 2]}},
    "dosed": {
        "doses": [
            {"time": "lag", "every": 2, "count": 2, "add": {"A": 1}},
            {"time": 0, "add": {"A": 2, "food": 1}},
        ]
    },
}
VALUES = {"loss.k": 0.8, "A": 4, "k": 0.3, "lag": 0.7}


def assert_same(path, problem, values, experiment, names=("A", "B", "share")):
    assert sbml_errors(path) == []
    found = courses(path, TIMES)
    rows = skerry.simulate(problem, values, times=TIMES).to_pylist()
    for name in names:
        own = [r["value"] for r in rows if (r["experiment"], r["observable"]) == (experiment, name)]
        assert found[name] == pytest.approx(own, rel=1e-4, abs=1e-7), name


@pytest.mark.parametrize("level", [(3, 2), (2, 4)])
@pytest.mark.parametrize("experiment", [None, *EXPERIMENTS])
def test_the_users_model_comes_back_with_the_values_and_any_experiment(tmp_path, level, experiment):
    (tmp_path / "m.xml").write_text(model(level))
    parameters = dict.fromkeys(VALUES, BOUNDS)
    problem = Problem(model=tmp_path / "m.xml", parameters=parameters, experiments=EXPERIMENTS)
    path = skerry.export(problem, tmp_path / "out.xml", VALUES, experiment=experiment)
    assert_same(path, problem, VALUES, experiment or "plain")
    text = path.read_text()
    assert "My own name" in text
    assert "My own note" in text
    assert ("initialAssignment" in text) == (experiment not in ("later", "dosed"))
    if experiment is None:
        document = libsbml.readSBMLFromString(text)
        assert (
            document.getModel().getReaction("loss").getKineticLaw().getParameter("k").getValue()
            == 0.8
        )
        assert (document.getLevel(), document.getModel().getNumParameters()) == (level[0], 3)


@pytest.mark.parametrize("experiment", [None, "dosed"])
def test_the_problem_files_own_rules_and_events_go_into_the_model(tmp_path, experiment):
    (tmp_path / "m.xml").write_text(model())
    problem = Problem(
        model=tmp_path / "m.xml",
        parameters={"growth": BOUNDS, "lag": 0.5},
        derivatives={"cell": "piecewise(growth, time < 2 and not B > 9, 0)"},
        events={"e": {"when": "A < 2", "set": {"loss.k": "min(A, 0.1)"}, "delay": 0.3}},
        experiments={"plain": {}, "dosed": EXPERIMENTS["dosed"]},
    )
    path = skerry.export(problem, tmp_path / "out.xml", [0.4], experiment=experiment)
    assert_same(path, problem, [0.4], experiment or "plain")


def test_a_model_with_submodels_comes_back_flattened(tmp_path):
    (tmp_path / "m.xml").write_text(INTERNAL)
    problem = Problem(model=tmp_path / "m.xml", parameters={"a__k": BOUNDS})
    path = skerry.export(problem, tmp_path / "out.xml", [3.0])
    assert_same(path, problem, [3.0], "default", ["a__A", "b__A"])


def test_a_value_of_each_experiment_needs_one_to_be_chosen(tmp_path):
    (tmp_path / "m.xml").write_text(model())
    parameters = {"A": BOUNDS | {"per_experiment": True}}
    problem = Problem(
        model=tmp_path / "m.xml", parameters=parameters, experiments={"a": {}, "b": {}}
    )
    with pytest.raises(InputError, match="its own value of 'A'"):
        skerry.export(problem, tmp_path / "out.xml", [1, 2])
    assert_same(
        skerry.export(problem, tmp_path / "b.xml", [1, 2], experiment="b"), problem, [1, 2], "b"
    )


@pytest.mark.parametrize("experiment", [None, "plain", "long"])
def test_a_petab_problem_gives_its_own_model_back(tmp_path, experiment):
    path = write(
        tmp_path, 2, model(),
        parameter="parameterId|lowerBound|upperBound|nominalValue|estimate\n"
        "k|0.01|10|0.5|true\nbolus|0|9|1|true\nfood|||3|false",
        condition="conditionId|targetId|targetValue\nlow|food|0.5\nlow|A|1\nhigh|food|4\n"
        "add|B|B + bolus",
        experiment="experimentId|time|conditionId\nplain|0|\nlong|-inf|low\nlong|0|high\nlong|2|add",
        measurement="observableId|experimentId|time|measurement\ny|plain|1|1\ny|long|1|1",
    )  # fmt: skip
    values = {"k": 2, "bolus": 5}
    out = skerry.export(path, tmp_path / "out.xml", values, experiment=experiment)
    assert_same(out, path, values, experiment or "plain")


def written():
    return Problem(
        states={"V": 1, "gut": 0},
        inputs={"feed": 2},
        parameters={"drain": BOUNDS, "lag": BOUNDS, "gain": BOUNDS | {"per_experiment": True}},
        assignments={"full": "piecewise(1, V > 2 or gut >= 9, 0.5)"},
        derivatives={"V": "feed - full * drain"},
        fluxes={"uptake": {"reaction": "gut ->", "rate": "gut * V"}},
        events={"wash": {"when": "V > 4", "set": {"V": -1, "feed": "feed + 1"}, "delay": 0.1}},
        observables={"seen": "gain * full * gut"},
        experiments={
            "a": {},
            "b b": {"doses": EXPERIMENTS["dosed"]["doses"][0] | {"add": {"gut": 1}}},
        },
        data={"experiment": ["a", "b b", "b b"], "time": [3, 1, 5], "V": 1, "seen": 0.5},
    )


def test_events_derivatives_and_estimated_dose_times_are_exported(tmp_path):
    problem, x = written(), [1.2, 0.7, 2, 3]
    path = skerry.export(problem, tmp_path / "b.xml", x, experiment="b b")
    assert_same(path, problem, x, "b b", ["V", "gut", "seen"])
    again = skerry.load(skerry.export(problem, tmp_path / "petab", x))
    expected = problem.evaluate(x).log_likelihood
    assert again.evaluate(x).log_likelihood == pytest.approx(expected, rel=1e-4)


def test_a_problem_with_an_sbml_model_is_exported_as_petab(tmp_path):
    (tmp_path / "m.xml").write_text(model())
    data = {"experiment": list(EXPERIMENTS), "time": 2.5, "A": 1, "share": 0.3, "loss": 1}
    parameters = dict.fromkeys(VALUES, BOUNDS)
    problem = Problem(
        model=tmp_path / "m.xml", parameters=parameters, experiments=EXPERIMENTS, data=data
    )
    again = skerry.load(skerry.export(problem, tmp_path / "petab", VALUES))
    expected = skerry.evaluate(problem, VALUES).log_likelihood
    assert skerry.evaluate(again).log_likelihood == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("parameters", [None, [1.2, 0.7, 2, 3]])
def test_an_exported_parameter_table_is_read_back(tmp_path, parameters):
    problem = written()
    table = skerry.export(problem, tmp_path / "values.tsv", parameters)
    assert "gain_b_b" in table.read_text()
    assert skerry.evaluate(problem, table) == skerry.evaluate(problem, parameters)


def test_a_parameter_table_may_not_contradict_what_the_problem_fixes(tmp_path):
    rows = "parameterId|lowerBound|upperBound|nominalValue|estimate\n"
    rows += "k|0.01|10|0.5|true\ncell|||2|false"
    path = write(tmp_path, parameter=rows)
    table = skerry.export(path, tmp_path / "values.tsv", [0.25])
    assert skerry.evaluate(path, table) == skerry.evaluate(path, [0.25])
    table.write_text(table.read_text().replace("\t2\t", "\t3\t"))
    with pytest.raises(InputError, match="line 3: the problem fixes 'cell' at 2"):
        skerry.evaluate(path, table)
