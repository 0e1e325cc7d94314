"""The ways of a large analysis, tried on small problems."""

import numpy as np
import pytest

import skerry
from skerry.analysis import information
from skerry.analysis.subject import Subject
from skerry.models.objectives.derivatives import Derivatives
from skerry.models.objectives.ode import misfit_of
from skerry.models.objectives.whole_jacobian import ACCURACY
from tests.models.reference import model, simulated_chain


def test_a_jacobian_that_a_search_only_applies_is_built_in_pieces(monkeypatch):
    problem, true = simulated_chain(20)
    expected = problem.whole_jacobian(true, lambda: None)
    monkeypatch.setattr("skerry.models.sensitivity.writing.BUFFERED", 1)
    monkeypatch.setattr("skerry.models.objectives.derivatives._STORED_ENTRIES", 0)
    problem.__dict__["_derivatives"] = Derivatives(misfit_of(problem.study))
    found = problem.whole_jacobian(true, lambda: None)
    assert found.dtype == np.float32
    assert found == pytest.approx(expected, rel=1e-6, abs=1e-9)
    assert np.array_equal(problem.whole_jacobian(true, lambda: None, threads=3), found)


@pytest.mark.parametrize("stored", [False, True])
def test_an_analysis_is_not_limited_by_the_memory_planned_for_products(monkeypatch, stored):
    """A fast oscillation takes far more steps than planned, as does a tight tolerance."""
    fluxes = {"-> X": "k * X", "X -> Y": "k * X * Y", "Y ->": "k * Y"}
    problem, x = model({"X": 2, "Y": 1}, fluxes, {"k": [1, 1000]}), np.array([200.0])
    expected = problem.whole_jacobian(x, lambda: None)
    monkeypatch.setattr("skerry.models.sensitivity.equations._ALWAYS_BYTES", 0)
    monkeypatch.setattr("skerry.models.objectives.derivatives._STORED_ENTRIES", 0)
    problem.__dict__["_derivatives"] = Derivatives(misfit_of(problem.study), stored)
    assert problem.jacobian(0, x, ACCURACY) is None
    assert problem.whole_jacobian(x, lambda: None) == pytest.approx(expected, rel=1e-6)


def test_a_large_problem_of_full_rank_has_the_inverse_of_its_information(monkeypatch):
    problem, true = simulated_chain(3)
    monkeypatch.setattr(information, "_LARGE", 0)
    monkeypatch.setattr(information, "_PANEL", 2)
    found = information.Information.of(Subject(problem, true))
    shared = information.Information.of(Subject(problem, true, threads=3))
    assert np.array_equal(shared.root, found.root)
    assert found.root @ found.root.T == pytest.approx(
        np.linalg.inv(found.jacobian.T @ found.jacobian)
    )


def test_a_fit_says_when_it_has_more_parameters_than_the_data_can_fix(monkeypatch):
    monkeypatch.setattr(information, "_LARGE", 0)
    bounds = {name: [0.1, 10] for name in "abc"}
    problem = model({"X": 1}, {"-> X": "a * c", "X ->": "b * X"}, bounds, [np.inf] * 4, value=2.0)
    result = skerry.fit(problem, seed=1, islands=1, max_epochs=1, workers=0)
    assert "more parameters than the data can fix: at most 1 combination of the 3" in str(result)
