"""What PEtab's tables mean, against closed forms."""

import math

import numpy as np
import pytest
from scipy import stats

import skerry
from skerry.diagnosis import first_failure
from tests.models.formats.petab.problems import courses, sbml, write

V1 = "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate"
V2 = "parameterId|lowerBound|upperBound|nominalValue|estimate"
OBSERVABLE = "observableId|observableFormula|noiseFormula"
MEASURED = "observableId|simulationConditionId|time|measurement"
CONDITION, EXPERIMENT = "conditionId|targetId|targetValue", "experimentId|time|conditionId"
IN_EXPERIMENT = "observableId|experimentId|time|measurement"
A1 = 2 * math.exp(-0.5)
TURNOVER = sbml(
    species={"A": 0},
    parameters={"k": 0.5, "u": 1},
    reactions={"feed": ("-> A", "u"), "loss": ("A ->", "k * A")},
)


@pytest.fixture
def load(tmp_path):
    return lambda *given, **tables: skerry.load(write(tmp_path, *given, **tables))


def simulated(problem, x=None):
    return skerry.simulate(problem, x, measured=True)["simulation"].to_pylist()


def test_placeholders_are_filled_row_by_row_and_rows_keep_their_order(load):
    problem = load(
        1,
        parameter=f"{V1}\nk|log10|0.01|10|0.5|1\ns|log|0.1|10|3|1\nsd|lin|0.1|2|0.4|1",
        condition="conditionId|A\nc|\nd|4",
        observable=f"{OBSERVABLE}\ny|observableParameter1_y * A|noiseParameter1_y",
        measurement=f"""{MEASURED}|observableParameters|noiseParameters
            y|d|1|9|-2|0.3
            y|c|1|4|s|sd
            y|c|0|5|s|sd
            y|d|0|7|s|0.2""",
    )
    means = [-4 * A1, 3 * A1, 6, 12]
    assert simulated(problem) == pytest.approx(means, rel=1e-6)
    expected = stats.norm.logpdf([9, 4, 5, 7], means, [0.3, 0.4, 0.4, 0.2]).sum()
    assert skerry.evaluate(problem).log_likelihood == pytest.approx(expected, rel=1e-6)
    assert "sd" in problem.study.likelihood.formulas
    assert problem.box.log.tolist() == [True, True, False]
    curves = [courses(problem, [0], name)["y"] for name in "cd"]
    assert np.concatenate(curves) == pytest.approx([6, -8])


@pytest.mark.parametrize(
    ("version", "columns", "expected"),
    [
        (1, "noiseDistribution\ny|A|0.2 * y|laplace", stats.laplace.logpdf(3, A1, 0.2 * A1)),
        (
            1,
            "observableTransformation\ny|A|0.2|log10",
            stats.lognorm.logpdf(3, 0.2 * math.log(10), scale=A1),
        ),
        (2, "noiseDistribution\ny|A|0.2|log-laplace", stats.loglaplace.logpdf(3, 5, scale=A1)),
    ],
)
def test_the_likelihood_is_the_density_of_the_measurement(load, version, columns, expected):
    head = MEASURED + "\ny|c" if version == 1 else "observableId|time|measurement\ny"
    problem = load(version, observable=f"{OBSERVABLE}|{columns}", measurement=f"{head}|1|3")
    assert skerry.evaluate(problem).log_likelihood == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("prior", "expected"),
    [
        ("objectivePrior|parameterScaleNormal|-1;2", stats.norm.logpdf(math.log10(0.5), -1, 2)),
        ("objectivePrior|laplace|0; 2", stats.laplace.logpdf(0.5, 0, 2)),
        ("objectivePrior|logNormal|0;2", stats.lognorm.logpdf(0.5, 2)),
        ("objectivePrior|parameterScaleUniform|-1;3", -math.log(4)),
        ("objectivePrior|parameterScaleUniform|", 0),
        ("initializationPrior|normal|1;2", 0),
    ],
)
def test_version_1_adds_its_objective_priors_untruncated(load, prior, expected):
    kind, cells = prior.split("|", 1)
    problem = load(1, parameter=f"{V1}|{kind}Type|{kind}Parameters\nk|log10|0.01|10|0.5|1|{cells}")
    score = skerry.evaluate(problem)
    assert score.cost + score.log_likelihood == pytest.approx(-expected)
    assert np.isfinite(problem.costs([problem.box.lower, problem.box.upper])).all()


def test_bounds_that_a_search_cannot_use_are_replaced_and_reported(load):
    problem = load(
        parameter=f"""{V2}|priorDistribution|priorParameters
            k|0|inf|0.5|true
            wide|1e-3|1e3|1e4|true
            narrow|1|5||true
            pinned|3|3|2|true
            normal|1|inf|2|true|normal|2;1""",
        observable=f"{OBSERVABLE}\ny|pinned * wide|1",
    )
    box = problem.box
    assert box.names == ("k", "wide", "narrow", "normal")
    assert box.log.tolist() == [False, True, False, False]
    assert box.upper.tolist() == [500, 1000, 5, 8]
    assert box.nominal().tolist() == [0.5, 1000, 3, 2]
    assert simulated(problem, box.nominal()) == [3000]
    assert "prior of 'wide' rules" in first_failure(problem, box.stated)
    score = skerry.evaluate(problem, box.nominal())
    prior = stats.truncnorm.logpdf(2, -1, np.inf, 2) - math.log(4 * (1e3 - 1e-3))
    assert score.cost + score.log_likelihood == pytest.approx(-prior, abs=1e-5)
    report = str(skerry.check(problem))
    assert "k is searched from 0 to 500, not 0 to inf. wide starts at 1000" in report


def test_a_nominal_value_out_of_bounds_is_evaluated_but_not_searched_from(load):
    problem = load(parameter=f"{V2}\nk|0.01|10|0|true")
    assert (simulated(problem), problem.box.start.tolist()) == ([2], [0.01])


def test_a_parameter_that_differs_between_periods_is_an_input(load):
    problem = load(
        2,
        TURNOVER,
        condition=f"{CONDITION}\nrest|u|k\nup|u|3 * u\noff|u|0",
        experiment=f"{EXPERIMENT}\ne|5|off\ne|-inf|rest\ne|3|up",
        measurement=f"{IN_EXPERIMENT}\ny|e|3|1\ny|e|5|1\ny|e|6|1\ny|e|inf|1",
    )
    assert (problem.study.states, problem.study.inputs) == (("A",), ("u",))
    peak = 3 - 2 * math.exp(-1)
    assert simulated(problem) == pytest.approx([1, peak, peak * math.exp(-0.5), 0], abs=1e-5)
    curves = skerry.simulate(problem).to_pydict()
    assert min(curves["time"]) == 3
    assert all("log-likelihood" in note for note in skerry.check(problem, cores=1).advice)


def test_a_parameter_that_is_set_from_a_state_keeps_that_value(load):
    problem = load(
        2,
        TURNOVER,
        condition=f"{CONDITION}\nhold|u|k * level",
        mapping="petabEntityId|modelEntityId\nlevel|A",
        experiment=f"{EXPERIMENT}\ne|-1|\ne|1|hold",
        measurement=f"{IN_EXPERIMENT}\ny|e|-1|1\ny|e|9|1",
    )
    assert simulated(problem) == pytest.approx([0, 2 - 2 * math.exp(-1)], abs=1e-5)
    assert min(skerry.simulate(problem)["time"].to_pylist()) == -1


def test_an_estimated_parameter_may_be_where_an_event_starts_from(load):
    model = sbml(
        species={"A": 2},
        parameters={"k": 9},
        reactions={"loss": ("A ->", "k * A")},
        events={"double": ("time >= 0.5", {"k": "2 * k"})},
    )
    problem = load(2, model)
    assert simulated(problem) == pytest.approx([2 * math.exp(-0.75)], rel=1e-5)
    assert courses(problem, [0, 1])["k"] == pytest.approx([0.5, 1])


def test_a_compartment_that_differs_between_conditions_divides_the_rate(load):
    model = sbml(
        species={"A": ("cell", 6, "amount")}, parameters={"k": 1}, reactions={"r": ("-> A", "k")}
    )
    tables = {"condition": "conditionId|cell\nc|2\nd|k"}
    problem = load(1, model, measurement=f"{MEASURED}\ny|c|2|1\ny|d|2|1", **tables)
    assert simulated(problem) == pytest.approx([3.5, 14])


def test_a_condition_serves_with_and_without_equilibration(load):
    problem = load(
        1,
        TURNOVER,
        condition="conditionId|u\nlow|\nhigh|3",
        measurement=f"""{MEASURED}|preequilibrationConditionId
            y|high|2|1|low
            y|high|2|1|
            y|low|2|1|high""",
    )
    left = math.exp(-1)
    assert simulated(problem) == pytest.approx([6 - 4 * left, 6 - 6 * left, 2 + 4 * left], rel=1e-5)


def test_the_first_measurement_without_a_positive_noise_is_named(load):
    problem = load(
        observable=f"{OBSERVABLE}\ny|A|A - 1",
        measurement="observableId|time|measurement\ny|3|1\ny|2|1\ny|1|1",
    )
    assert "by time 2, where 'y' is measured; its noise" in first_failure(problem, np.array([0.5]))


@pytest.mark.parametrize(("condition", "experiment"), [("C", "e"), ("c", "E")])
def test_a_row_whose_id_slipped_in_letter_case_is_not_left_out(load, condition, experiment):
    with pytest.raises(skerry.InputError, match=r"line 3.*nothing uses"):
        load(
            condition=f"{CONDITION}\nc|A|1\n{condition}|cell|2",
            experiment=f"{EXPERIMENT}\ne|0|\n{experiment}|1|c",
            measurement=f"{IN_EXPERIMENT}\ny|e|2|1",
        )


def test_tables_as_a_spreadsheet_saves_them_give_the_same_study(load, tmp_path):
    clean = skerry.evaluate(load(1))
    saved = "\ufeffParameterID;parameterScale;lowerBound;upperBound;nominalValue;estimate;\r\n"
    (tmp_path / "parameters.tsv").write_text(saved + " k ;LOG10;0,01;10;0,5;TRUE;\r\n;;;;;;\r\n")
    (tmp_path / "observables.tsv").write_text(f"{OBSERVABLE}\ny|1\xa0*\xa0A|1".replace("|", ","))
    assert skerry.evaluate(tmp_path / "problem.yaml") == clean


REFUSED = [
    (1, "parameter", f"{V1}\nk|log10|0.01|10|0.5|1\nk|lin|0|1|1|1", "line 3.*defined twice"),
    (1, "parameter", f"{V1}\nk|log10|-2|1|0.5|1", "negative on a log scale"),
    (1, "parameter", f"{V1}\nk|ln|1|2|1|1", "'parameterScale': 'ln' is not known"),
    (1, "parameter", f"{V1}\nk|lin|||1|1", "give a lowerBound"),
    (1, "parameter", f"{V1}\nk|lin|0|1||0", "give its nominalValue"),
    (1, "parameter", f"{V1}\nk|lin|-inf|inf||1", "needs a range"),
    (1, "parameter", f"{V1}|priorDistribution\nk|lin|0|1|1|1|normal", "prior would be lost"),
    (2, "parameter", f"{V2}|priorDistribution\nk|0|1|1|true|normal", "takes 2 numbers"),
    (2, "parameter", f"{V2}\nk|0|1|1|true\nloss|0|1|1|true", "has a formula for 'loss'"),
    (1, "condition", "conditionId|AA\nc|1", "'AA' is not in the model. Did you mean 'A'"),
    (1, "condition", "conditionId|k\nc|1", "also in the parameter table"),
    (1, "condition", "conditionId|A\nc|1,5", "Write decimals with a point"),
    (2, "condition", f"{CONDITION}\nc|A|1\nc|A|2", "line 3.*set twice"),
    (2, "experiment", f"{EXPERIMENT}\ne|0|c", "'c' is not in the condition table"),
    (2, "parameter", f"{V2}\nK|||3|false", "nothing uses 'K'. Did you mean 'k'"),
    (2, "observable", f"{OBSERVABLE}\ny|B|1", "line 2, column 'observableFormula': 'B' is in"),
    (2, "observable", f"{OBSERVABLE}\ny|A|0", "the noise of 'y' is 0"),
    (2, "observable", f"{OBSERVABLE}\nA|A|1", "'A' is also in the model"),
    (2, "observable", f"{OBSERVABLE}\ny z|A|1", "not an id"),
    (2, "observable", f"{OBSERVABLE}|noiseDistributon\ny|A|1|laplace", "mean 'noiseDistribution'"),
    (2, "observable", f"{OBSERVABLE}|observableTransformation\ny|A|1|log", "would stay linear"),
    (1, "observable", f"{OBSERVABLE}\ny|A|noiseParameter1_y", "has 0 entries.*1 placeholders"),
    (1, "observable", f"{OBSERVABLE}\ny|A|noiseParameter2_y", "noiseParameter1_y is skipped"),
    (1, "measurement", f"{MEASURED}\ny|c|1|1\ny|c|2|", "line 3.*give a finite number"),
    (1, "measurement", f"{MEASURED}\ny|c|-1|1", "from the experiment's start at 0"),
    (1, "measurement", f"{MEASURED}\nz|c|1|1", "'z' is not in the observable table"),
    (1, "measurement", f"{MEASURED}|noiseDistribution\ny|c|1|1|laplace", "table says normal"),
    (1, "measurement", f"{MEASURED}|censoringType\ny|c|1|1|left-censored", "'censoringType'"),
    (1, "measurement", "observableId|time|measurement\ny|1|1", "'simulationConditionId' is miss"),
    (1, "measurement", MEASURED, "no measurements"),
]


@pytest.mark.parametrize(
    ("version", "kind", "text", "message"), REFUSED, ids=lambda x: str(x)[-20:]
)
def test_a_faulty_table_is_refused_with_its_place(load, version, kind, text, message):
    with pytest.raises(skerry.InputError, match=rf"s\.tsv.*{message}"):
        load(version, **{kind: text})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("model.xml", "https://example.invalid/model.xml", "is a URL"),
        ("language: sbml", "language: pysb", "language 'pysb' is not supported"),
        ("2.0.0", "3.0.0", "format_version '3.0.0'"),
        ("measurement_files", "measurment_files", "Did you mean 'measurement_files'"),
        ("model_files:", "extensions: {sciml: {required: true}}\nmodel_files:", "'sciml'"),
        ("model_files:", "model_files:\n  n: {language: sbml, location: a}", "Several models"),
        ("- parameters.tsv", "- [parameters.tsv", "line 1.: this is not valid YAML"),
        ("- parameters.tsv", "- !!python/object/apply:os.getcwd []", "must list the names"),
        ("- measurements.tsv", "- measurements.tsv\n- ./measurements.tsv", "listed twice"),
        ("model.xml", "modle.xml", "no such file. Did you mean 'model.xml'"),
    ],
)
def test_a_faulty_yaml_file_is_refused(tmp_path, old, new, message):
    path = write(tmp_path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(skerry.InputError, match=message):
        skerry.load(path)
