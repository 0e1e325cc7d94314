"""What PEtab and SBML allow beside a problem changes nothing about it."""

import math

import libsbml
import pytest
from scipy import stats

import skerry
from tests.models.formats.petab.problems import DECAY, TABLES, courses, sbml, write

EXPECTED = stats.norm.logpdf(1, 2 * math.exp(-0.5), 1)
LOSS = {"parameters": {"k": 0.5}, "reactions": {"loss": ("A ->", "k * A")}}


def extended(version, kind, headers, cells):
    header, row = TABLES[version][kind].split("\n")
    return {kind: f"{header}|{headers}\n{row}|{cells}"}


def assert_unchanged(path):
    assert skerry.evaluate(path).cost == pytest.approx(-EXPECTED, rel=1e-6)


@pytest.mark.parametrize(
    ("version", "kind", "headers", "cells"),
    [
        (1, "measurement", "experimentId", "blot 7"),
        (1, "measurement", "measurementType|measurementCategory", "western|2"),
        (1, "measurement", "Time|Measurement", "12:30|9"),
        (1, "measurement", "note|note|modelId", "a|b|m3"),
        (1, "parameter", "priorType|priorParameters", "normal|3;0.1"),
        (1, "parameter", "parameterNames|Estimate", "rate|no"),
        (1, "observable", "observablePlaceholders", "scale"),
        (2, "measurement", "simulationConditionId|preequilibrationConditionId", "c|b"),
        (2, "observable", "observableTransformation", "lin"),
        (2, "parameter", "objectivePriorType|parameterScale", "parameterScaleUniform|log10"),
    ],
)
def test_an_extra_column_changes_nothing(tmp_path, version, kind, headers, cells):
    path = write(tmp_path, version, **extended(version, kind, headers, cells))
    assert_unchanged(path)
    table = skerry.simulate(path, measured=True).to_pydict()
    assert (table["time"], table["simulation"]) == ([1], [pytest.approx(2 * math.exp(-0.5))])


def test_a_condition_id_of_version_1_may_stand_beside_an_experiment_but_not_for_one(tmp_path):
    tables = {
        "condition": "conditionId|targetId|targetValue\nc|A|2",
        "experiment": "experimentId|time|conditionId\ne|0|c",
    }
    beside = extended(2, "measurement", "simulationConditionId|experimentId", "c|e")
    assert_unchanged(write(tmp_path, **tables, **beside))
    alone = extended(2, "measurement", "simulationConditionId", "c")
    with pytest.raises(skerry.InputError, match=r"'simulationConditionId'.*would not apply"):
        skerry.load(write(tmp_path, **tables, **alone))


@pytest.mark.parametrize("kind", ["ordinal", "censored", "semiquantitative"])
def test_measurements_that_are_no_plain_values_are_refused(tmp_path, kind):
    with pytest.raises(skerry.InputError, match=f"'measurementType': '{kind}' measurements"):
        skerry.load(write(tmp_path, 1, **extended(1, "measurement", "measurementType", kind)))


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_extra_yaml_keys_and_excels_encodings_change_nothing(tmp_path, version, encoding):
    model = DECAY.replace("<model", '<model name="5 µM"')
    path = write(tmp_path, version, model, **extended(version, "measurement", "unit", "µM"))
    text = path.read_text().replace("- condition_files", "- name: A\n  condition_files")
    path.write_text(f"{text}description: 5 µM\nvisualization_files: [a.tsv]\nmeta: {{a: [1]}}\n")
    for file in tmp_path.iterdir():
        file.write_bytes(file.read_text().encode(encoding))
    assert_unchanged(path)


def test_files_under_a_key_of_the_other_version_are_not_left_out(tmp_path):
    path = write(tmp_path, 1)
    path.write_text(path.read_text() + "experiment_files: [e.tsv]\n")
    with pytest.raises(skerry.InputError, match="'experiment_files' does not belong"):
        skerry.load(path)


def with_package(name, required, content):
    namespace = f"http://www.sbml.org/sbml/level3/version1/{name}/version1"
    declared = f'<sbml xmlns:p="{namespace}" p:required="{required}" '
    return DECAY.replace("<sbml ", declared).replace("</model>", f"{content}</model>")


def constrained(model):
    model.createConstraint().setMath(libsbml.parseL3Formula("A > 0"))


def unset(*names):
    return lambda model: [model.getSpecies(name).unsetInitialConcentration() for name in names]


MODELS = {
    "constraint": sbml(species={"A": 2}, **LOSS, edit=constrained),
    "fbc": with_package("fbc", "false", "<p:listOfObjectives><p:objective/></p:listOfObjectives>"),
    "unknown package": with_package("novel", "false", "<p:listOfThings/>"),
    "unused species": sbml(species={"A": 2, "Z": 0}, **LOSS, edit=unset("Z")),
    "sink": sbml(
        species={"A": 2, "Z": 0},
        parameters={"k": 0.5},
        reactions={"loss": ("A -> Z", "k * A")},
        edit=unset("Z"),
    ),
}


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", MODELS)
def test_what_does_not_enter_the_equations_changes_nothing(tmp_path, version, name):
    path = write(tmp_path, version, MODELS[name])
    assert_unchanged(path)
    assert set(courses(path, [1])) == {"A", "loss", "y"}


@pytest.mark.parametrize(("name", "required"), [("novel", "true"), ("multi", "false")])
def test_a_package_that_changes_the_equations_is_refused(tmp_path, name, required):
    with pytest.raises(skerry.InputError, match=f"package '{name}'"):
        skerry.load(write(tmp_path, 2, with_package(name, required, "<p:listOfSubmodels/>")))


def test_a_species_without_a_value_needs_one_once_it_is_observed(tmp_path):
    observed = {"observable": "observableId|observableFormula|noiseFormula\ny|Z|1"}
    with pytest.raises(skerry.InputError, match="'Z' has no value"):
        skerry.load(write(tmp_path, 1, MODELS["sink"], **observed))
    path = write(tmp_path, 1, MODELS["sink"], condition="conditionId|Z\nc|3", **observed)
    assert courses(path, [1])["y"] == pytest.approx([5 - 2 * math.exp(-0.5)])


@pytest.mark.parametrize("overrides", ["-0.5;2", "-1e-3;k", "+2;-3"])
def test_libpetab_reads_the_overrides_of_a_simulation_table(tmp_path, overrides):
    from petab.v1 import get_simulation_df, split_parameter_replacement_list

    formula = "observableParameter1_y + observableParameter2_y * A"
    path = write(
        tmp_path,
        1,
        observable=f"observableId|observableFormula|noiseFormula\ny|{formula}|1",
        **extended(1, "measurement", "observableParameters|note", f"{overrides}|-2+cmd(1)"),
    )
    skerry.simulate(path, measured=True, out=tmp_path / "out.tsv")
    (row,) = get_simulation_df(tmp_path / "out.tsv").to_dict("records")
    expected = split_parameter_replacement_list(overrides)
    assert split_parameter_replacement_list(row["observableParameters"]) == expected
    assert row["note"] == "'-2+cmd(1)"


@pytest.mark.parametrize(
    ("tables", "note"),
    [
        (
            extended(2, "measurement", "strain|datasetId", "wt|d"),
            "tsv that are not used: 'strain'.",
        ),
        ({"model": MODELS["sink"]}, "are left out: 'Z'."),
        ({"model": MODELS["constraint"]}, "constraints change no equation, and are not checked."),
        ({"parameter": "parameterId|nominalValue|estimate\nkk|3|false"}, "the parameters 'kk'."),
        ({"experiment": "experimentId|time\ne|0"}, "so no condition is applied."),
    ],
)
def test_what_is_passed_over_is_named(tmp_path, tables, note):
    assert not skerry.load(write(tmp_path)).study.notes
    (found,) = skerry.load(write(tmp_path, **tables)).study.notes
    assert found.endswith(note)
