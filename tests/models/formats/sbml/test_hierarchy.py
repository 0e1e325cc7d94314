"""Models of the package comp."""

import numpy as np
import pytest

import skerry
from skerry.models.formats.problem_file import study_files, study_from_files
from skerry.models.study.fingerprint import fingerprint
from tests.models.formats.petab.problems import DECAY, courses, load_model

INSIDE = DECAY[DECAY.index("<model>") + len("<model>") : DECAY.index("</model>")]


def whole(definitions, reference="decay"):
    """Two copies of a submodel, in one of which a parameter is replaced."""
    return f"""<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2"
      xmlns:comp="http://www.sbml.org/sbml/level3/version1/comp/version1" comp:required="true">
    <model id="whole">
      <listOfParameters><parameter id="fast" value="2" constant="true">
        <comp:listOfReplacedElements><comp:replacedElement comp:submodelRef="b" comp:idRef="k"/>
        </comp:listOfReplacedElements>
      </parameter></listOfParameters>
      <comp:listOfSubmodels>
        <comp:submodel comp:id="a" comp:modelRef="{reference}"/>
        <comp:submodel comp:id="b" comp:modelRef="{reference}"/>
      </comp:listOfSubmodels>
    </model>{definitions}</sbml>"""


def external(source):
    return whole(
        "<comp:listOfExternalModelDefinitions>"
        f'<comp:externalModelDefinition comp:id="decay" comp:source="{source}"/>'
        "</comp:listOfExternalModelDefinitions>"
    )


INTERNAL = whole(
    f'<comp:listOfModelDefinitions><comp:modelDefinition id="decay">{INSIDE}'
    "</comp:modelDefinition></comp:listOfModelDefinitions>"
)


@pytest.mark.parametrize("model", [INTERNAL, external("parts/decay.xml")])
def test_submodels_are_flattened_and_stored_with_the_problem(tmp_path, model):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/decay.xml").write_text(DECAY)
    problem = load_model(tmp_path, model)
    found = courses(problem, [1.0])
    assert [*found["a__A"], *found["b__A"]] == pytest.approx(2 * np.exp([-0.5, -2]), rel=1e-5)
    stored = study_from_files(study_files(problem.study), "stored")
    assert fingerprint(stored) == fingerprint(problem.study)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (whole("", "whole"), "contains itself"),
        (whole(""), "'decay' has no definition"),
        (external("model.xml"), "contains itself"),
        (external("absent.xml"), "no such file"),
        (external("urn:miriam:biomodels.db:1"), "is a URL"),
        (INTERNAL.replace('idRef="k"', 'idRef="q"'), "cannot be flattened"),
    ],
)
def test_a_hierarchy_that_cannot_be_flattened_is_refused(tmp_path, model, message):
    with pytest.raises(skerry.InputError, match=message):
        load_model(tmp_path, model)


def test_an_uploaded_model_reads_no_submodel_from_the_disk(tmp_path):
    (tmp_path / "decay.xml").write_text(DECAY)
    files = study_files(load_model(tmp_path, INTERNAL).study)
    files["petab-model.xml"] = external(tmp_path / "decay.xml").encode()
    with pytest.raises(skerry.InputError, match="not among the files given"):
        study_from_files(files, "upload")
