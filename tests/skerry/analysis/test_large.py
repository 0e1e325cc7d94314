"""The ways of a large analysis, tried on small problems."""

import numpy as np
import pytest

import skerry
from skerry.analysis import information
from skerry.analysis.subject import Subject
from skerry.models.objectives import sensitivity_blocks
from skerry.models.objectives.derivatives import Derivatives
from skerry.models.objectives.ode import misfit_of
from tests.models.reference import model, simulated_chain


def test_a_jacobian_that_a_search_only_applies_is_built_in_pieces(monkeypatch):
    problem, true = simulated_chain(20)
    expected = problem.whole_jacobian(true, lambda: None)
    monkeypatch.setattr(sensitivity_blocks, "_WRITTEN", 1)
    monkeypatch.setattr("skerry.models.objectives.derivatives._STORED_ENTRIES", 0)
    problem.__dict__["_derivatives"] = Derivatives(misfit_of(problem.study))
    found = problem.whole_jacobian(true, lambda: None)
    assert found.dtype == np.float32
    assert found == pytest.approx(expected, rel=1e-6, abs=1e-9)


def test_a_large_problem_of_full_rank_has_the_inverse_of_its_information(monkeypatch):
    problem, true = simulated_chain(3)
    monkeypatch.setattr(information, "_LARGE", 0)
    found = information.Information.of(Subject(problem, true))
    assert found.root @ found.root.T == pytest.approx(
        np.linalg.inv(found.jacobian.T @ found.jacobian)
    )


def test_a_fit_says_when_it_has_more_parameters_than_the_data_can_fix(monkeypatch):
    monkeypatch.setattr(information, "_LARGE", 0)
    bounds = {name: [0.1, 10] for name in "abc"}
    problem = model({"X": 1}, {"-> X": "a * c", "X ->": "b * X"}, bounds, [np.inf] * 4, value=2.0)
    result = skerry.fit(problem, seed=1, islands=1, max_epochs=1, workers=0)
    assert "more parameters than the data can fix: at most 1 combination of the 3" in str(result)
