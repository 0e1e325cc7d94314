"""Quick shares of the large checks of simulation, and inputs that it once got wrong."""

import pytest

import skerry
from benchmarks import differential, sbml_suite

ORDER_OF_EVENTS = ("00934", "00935", "00953", "00962", "00963", "00967", "00978", "01229", "01591")


@pytest.mark.parametrize("seed", [*range(40), 450, 629, 3978])
def test_a_random_model_agrees_with_scipy(seed):
    error, where = differential.difference(seed)
    assert error <= differential.ALLOWED, where


def test_no_case_in_a_share_of_the_sbml_test_suite_is_wrong(reference_data):
    cases = sbml_suite.cases(reference_data)
    share = {*cases[::12], *(case for case in cases if case.name in ORDER_OF_EVENTS)}
    found = {case.name: sbml_suite.outcome(case) for case in sorted(share)}
    assert {name: each for name, each in found.items() if each[0] in ("wrong", "failed")} == {}
    assert found["00978"][0] == "right"
    assert sum(verdict == "right" for verdict, _ in found.values()) > 0.85 * len(found)


def test_every_known_fault_is_mended(reference_data):
    folders = sorted((reference_data / "faults" / "simulation").iterdir())
    assert len(folders) >= 11
    for folder in folders:
        (path,) = folder.glob("problem.*")
        assert skerry.evaluate(path).chi2 < (20 if folder.name == "sliding" else 0.01), folder.name
