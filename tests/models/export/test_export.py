import csv
import json

import numpy as np
import pytest
from typer.testing import CliRunner

import skerry
from skerry.cli.app import app
from skerry.models.export.ids import Ids
from skerry.models.export.notation import infix
from skerry.models.formulas.parser import parse_formula
from tests.models.decay import DATA, DOCUMENT
from tests.models.export.problems import conditions, courses, names, point

libsbml = pytest.importorskip("libsbml")
pytest.importorskip("petab")
pytestmark = pytest.mark.filterwarnings("ignore:::petab.*")


def plain(**changes):
    return skerry.Problem(**DOCUMENT | {"data": DATA} | changes)


def dosed():
    return plain(experiments={"e": {"doses": [{"time": 1, "add": {"A": 1}}]}})


CASES = [(plain, 1), (conditions, 1), (names, 1), (courses, 2), (dosed, 2)]


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def sbml_errors(path):
    document = libsbml.readSBMLFromFile(str(path))
    document.checkConsistency()
    found = [document.getError(i) for i in range(document.getNumErrors())]
    return [each.getMessage() for each in found if each.isError() or each.isFatal()]


@pytest.mark.parametrize(("build", "version"), CASES)
def test_an_exported_problem_is_valid_in_the_lowest_version_that_holds_it(build, version, tmp_path):
    path = skerry.export(build(), tmp_path / "out")
    assert f"format_version: {version}" in path.read_text()
    assert sbml_errors(path.with_name("model.xml")) == []
    if version == 1:
        from petab import v1

        assert not v1.lint_problem(v1.Problem.from_yaml(path))
    else:
        from petab import v2

        assert list(v2.Problem.from_yaml(path).validate()) == []


@pytest.mark.parametrize("build", [build for build, _ in CASES])
def test_an_exported_problem_has_the_same_likelihood(build, tmp_path):
    problem = build()
    x = point(problem)
    again = skerry.load(skerry.export(problem, tmp_path, x))
    assert again.box.start.tolist() == x.tolist()
    before, after = problem.evaluate(x), again.evaluate(x)
    assert np.isfinite(before.log_likelihood)
    assert after.log_likelihood == pytest.approx(before.log_likelihood, rel=1e-5)
    data = problem.study.measurements
    if data.sd_given or problem.is_likelihood:
        assert after.chi2 == pytest.approx(before.chi2, rel=1e-5)


def test_exported_priors_differ_only_by_the_uniform_ones_that_petab_adds(tmp_path):
    problem = courses()
    x, box = point(problem), problem.box
    scores = [each.evaluate(x) for each in (problem, skerry.load(skerry.export(problem, tmp_path)))]
    before, after = (score.cost + score.log_likelihood for score in scores)
    assert after == pytest.approx(before + np.log(box.upper - box.lower)[2:].sum())


@pytest.mark.parametrize("build", [conditions, courses, names])
def test_each_experiment_is_a_valid_sbml_model(build, tmp_path):
    problem = build()
    for place, experiment in enumerate(problem.study.experiments):
        path = skerry.export(problem, tmp_path / f"{place}.xml", experiment=experiment.name)
        assert sbml_errors(path) == []


def test_a_model_that_starts_from_a_steady_state_holds_it_as_numbers(tmp_path):
    after = {"steady_state": "rest", "doses": [{"time": 0, "add": {"B": 1}}]}
    problem = plain(
        fluxes=DOCUMENT["fluxes"] | {"make": {"reaction": "-> A", "rate": 3}},
        experiments={"rest": {}, "after": after},
        data=DATA | {"experiment": "after"},
    )
    path = skerry.export(problem, tmp_path / "m.xml", {"k": 2}, experiment="after")
    document = libsbml.readSBMLFromFile(str(path))
    start = [each.getInitialConcentration() for each in document.getModel().getListOfSpecies()]
    assert start == pytest.approx([3 / 2, 3 / 0.5 + 1], rel=1e-5)
    assert document.getModel().getNumEvents() == 0


def test_valid_names_stay_and_the_others_never_take_their_place(tmp_path):
    ids = Ids(["a b", "a_b", "k[low]"])
    found = [ids.new(name, "x") for name in ("a b", "a_b", "a_b", "k[low]", "Time")]
    assert found == ["a_b_x", "a_b", "a_b_x2", "k_low", "Time_"]
    skerry.export(names(), tmp_path)
    listed = {row["id"]: row["name"] for row in read(tmp_path / "names.tsv")}
    assert (listed["lambda_007"], listed["_Epo"]) == ("lambda[007]", "'+Epo")


@pytest.mark.parametrize(
    "text", ["-a^2", "(-a)^2", "a^b^c", "(a^b)^c", "a / (b * c)", "a - (b - c)", "(-2)^a * -b^-0.5"]
)
def test_a_written_formula_means_the_same_to_petabs_parser(text):
    from petab.v1.math import sympify_petab

    values = {"a": 2.0, "b": 3.0, "c": 1.5}
    written = sympify_petab(infix(parse_formula(text, "key")))
    found = written.subs({symbol: values[symbol.name] for symbol in written.free_symbols})
    assert float(found) == pytest.approx(eval(text.replace("^", "**"), values))


def test_a_run_exports_its_fitted_values(tmp_path):
    run, table = tmp_path / "run", tmp_path / "fitted.tsv"
    result = skerry.fit(plain(), out=run, seed=1, max_epochs=1, islands=1, workers=0)
    assert CliRunner().invoke(app, ["export", str(run), "--out", str(table)]).exit_code == 0
    assert [(row["parameterId"], float(row["nominalValue"])) for row in read(table)] == [
        ("k", result.parameters["k"])
    ]
    whole = skerry.export(run, tmp_path / "petab")
    assert whole.with_name("parameters.tsv").read_bytes() == table.read_bytes()


@pytest.mark.parametrize("bound", ["1E-1", "0,1"])
def test_a_petab_run_keeps_the_users_own_table(bound, tmp_path):
    path = skerry.export(plain(), tmp_path / "petab", {"k": 1})
    own = path.with_name("parameters.tsv")
    own.write_text(
        "parameterId\tnote\tparameterScale\tlowerBound\tupperBound\tnominalValue\testimate\n"
        f'd\t007\tlin\t\t\t2\t0\nk\t"a ""b"", c"\tlog10\t{bound}\t10\t1\t1\n'
    )
    skerry.fit(path, out=tmp_path / "run", seed=1, max_epochs=1, islands=1, workers=0)
    fitted = json.loads((tmp_path / "run/result.json").read_text())["parameters"]["k"]
    expected = read(own)
    expected[1] |= {"nominalValue": repr(fitted), "lowerBound": bound.replace(",", ".")}
    assert read(skerry.export(tmp_path / "run", tmp_path / "new.tsv")) == expected
    with pytest.raises(skerry.InputError, match="PEtab already"):
        skerry.export(path, tmp_path / "again")


def test_censored_values_are_refused_by_name_and_leave_nothing(tmp_path):
    problem = plain(data={"time": [1, 2], "A": ["1", "<0.5"]})
    with pytest.raises(skerry.InputError, match="censored values, such as that of 'A' at time 2"):
        skerry.export(problem, tmp_path / "out")
    assert not any(tmp_path.iterdir())
    assert len(read(skerry.export(problem, tmp_path / "p.tsv"))) == 2


@pytest.mark.parametrize(
    ("out", "experiment", "words"),
    [
        ("old.xml", "low", "exists already"),
        (".", None, "exists already"),
        ("old.xml/new", None, "cannot be made"),
        ("problem.yaml", None, "or a folder for a whole PEtab problem"),
        ("new.xml", None, "Choose one of 'rest', 'low'"),
        ("new.xml", "lwo", "Did you mean 'low'"),
        ("new", "low", "only an SBML model is of one experiment"),
    ],
)
def test_a_bad_destination_is_refused_and_nothing_is_overwritten(out, experiment, words, tmp_path):
    (tmp_path / "old.xml").write_text("mine")
    with pytest.raises(skerry.InputError, match=words):
        skerry.export(conditions(), tmp_path / out, experiment=experiment)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_only_a_fractional_power_of_an_empty_state_is_kept_from_below_zero(tmp_path):
    lose = {"reaction": "B ->", "rate": "B^d * B^g * A^0.5"}
    problem = plain(
        fluxes=DOCUMENT["fluxes"] | {"lose": lose, "also": lose | {"rate": "B^g * B"}},
        data={"time": [1.0, 2.0], "B": [1.0, 0.5]},
    )
    document = libsbml.readSBMLFromFile(str(skerry.export(problem, tmp_path / "m.xml")))
    laws = [each.getKineticLaw().getMath() for each in document.getModel().getListOfReactions()]
    assert [libsbml.formulaToL3String(law) for law in laws[1:]] == [
        "max(B, 0)^(d + g) * A^0.5",
        "B^(g + 1)",
    ]
    again = skerry.load(skerry.export(problem, tmp_path / "petab"))
    assert again.evaluate([2, 1]).chi2 == pytest.approx(problem.evaluate([2]).chi2, rel=1e-5)
