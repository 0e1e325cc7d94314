"""Models without states, against SciPy and against the same curve as a function."""

import numpy as np
import pytest
from scipy.optimize import curve_fit

import skerry
from skerry.models.ode.solver import Solver

DOSE = np.append(0, np.geomspace(0.01, 100, 14))
BOUND = 5 * DOSE / (2 + DOSE) + np.random.default_rng(0).normal(0, 0.1, 15)


def binding(top, kd):
    return top * DOSE / (kd + DOSE)


def problem(**changes):
    tables = {
        "variable": "dose",
        "observables": {"bound": {"formula": "top * dose / (kd + dose)", "sd": 0.1}},
        "parameters": {"top": {"bounds": [0, 10]}, "kd": {"bounds": [0.01, 100], "scale": "log"}},
        "data": {"Dose": DOSE, "bound": BOUND},
    }
    return skerry.Problem(**tables | changes)


def test_a_curve_is_fitted_stored_and_analysed_with_no_integrator(tmp_path, monkeypatch):
    monkeypatch.delattr(Solver, "_bind")
    run = tmp_path / "run"
    result = skerry.fit(problem(), seed=1, workers=0, max_epochs=3, out=run)
    x, covariance = curve_fit(
        lambda _, *p: binding(*p), DOSE, BOUND, [4, 1], np.full(15, 0.1), absolute_sigma=True
    )
    assert result.x == pytest.approx(x, rel=1e-4)
    found = skerry.analyze(run, profiles="kd", workers=0)
    errors = [each.se for each in found.parameters.values()]
    assert errors == pytest.approx(np.sqrt(covariance.diagonal()), rel=1e-3)
    (band,) = found.bands
    doses = np.array(band.time)
    assert band.fit == pytest.approx(x[0] * doses / (x[1] + doses), rel=1e-3)
    assert skerry.Result.load(run).plot().axes[0].get_xlabel() == "dose"


def test_experiments_share_parameters_and_the_variable_itself_can_be_measured():
    shared = problem(
        observables={"bound": "top * dose / (2 + dose)", "given": "dose", "blank": "top"},
        parameters={"top": {"bounds": [0, 10], "per_experiment": True}},
        data={
            "experiment": ["a", "a", "b", "b", "b"],
            "dose": [2, 3, 6, 1, 0],
            "observable": ["bound", "given", "bound", "given", "blank"],
            "value": [0] * 5,
            "sd": [1] * 5,
        },
    )
    assert sorted(shared.predict([1, 8])) == pytest.approx([0.5, 1, 3, 6, 8])
    assert shared.costs([[1, 8]]) == pytest.approx([0.25 + 1 + 9 + 36 + 64])


def test_its_noise_can_be_estimated():
    noisy = problem(
        observables={"bound": {"formula": "5 * dose / (2 + dose)", "sd": "s"}},
        parameters={"s": {"bounds": [0.001, 10], "scale": "log"}},
    )
    rms = np.sqrt(np.mean((BOUND - binding(5, 2)) ** 2))
    assert skerry.fit(noisy, seed=1, workers=0, max_epochs=3).x == pytest.approx([rms], rel=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"states": {"X": 1}}, "change with time"),
        ({"variable": None}, "'states' is missing"),
        ({"observables": None}, "'observables' is missing"),
        ({"variable": "kd"}, "declared below"),
        ({"variable": "log dose"}, "no name"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(skerry.InputError, match=message):
        problem(**changes)
