import math
import threading

import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import skerry
from benchmarks import nist
from skerry.models.curves.formulas import predict

X = np.linspace(0, 10, 40)
Y = 3 * np.exp(-0.2 * X) * np.sin(2.7 * X) + np.random.default_rng(0).normal(0, 0.05, 40)
BOUNDS = ([0.1, -5, 0.1], [100, -0.01, 10])


def wave(x, size, decay, frequency):
    return size * np.exp(decay * x) * np.sin(frequency * x)


def quick(f, x=X, y=Y, **options):
    return skerry.curve_fit(f, x, y, **{"bounds": BOUNDS, "seed": 1, "workers": 0} | options)


def test_with_no_start_it_finds_what_scipy_finds_from_the_truth():
    expected = optimize.curve_fit(wave, X, Y, p0=[3, -0.2, 2.7])[0]
    result = quick(wave)
    assert list(result.parameters) == ["size", "decay", "frequency"]
    assert result.x == pytest.approx(expected, rel=1e-5)
    assert result.cost == pytest.approx(np.sum((wave(X, *result.x) - Y) ** 2))
    assert result.fitted["simulated"].to_numpy() == pytest.approx(wave(X, *result.x))


def peak(x, height, centre, width):
    return height * np.exp(-(((x - centre) / width) ** 2))


@pytest.mark.parametrize("origin", [1e7, 1.7e9])
def test_peaks_far_from_zero_are_fitted_and_told_apart_as_they_are_near_it(origin):
    x = np.linspace(-50, 50, 101)
    y = peak(x, 3, -20.25, 4) + peak(x, 3, 20.25, 4)
    near, far = (
        quick(peak, x + at, y, bounds=([0, at - 50, 1], [10, at + 50, 6])) for at in (0, origin)
    )
    assert far.cost == pytest.approx(near.cost, rel=1e-9)
    assert far.evaluations < 2 * near.evaluations
    assert all(f"{origin + centre:.1f}"[:-3] in str(far) for centre in (-20.25, 20.25))
    assert "Other optimum" in str(far)


def test_sigma_gives_the_weighted_mean_and_a_negative_bound_is_named_rightly():
    def level(x, value):
        return value

    options = {"x": [0, 1], "y": pd.Series([-1, -4]), "sigma": [1, 2], "islands": 2}
    assert quick(level, bounds=(-100, -0.1), **options).x == pytest.approx([-1.6])
    assert quick(level, bounds=(-1000, -3), **options).on_bound == {"value": "upper"}


def test_points_where_the_function_is_undefined_are_failures():
    result = quick(lambda x, a: math.sqrt(a) * x, y=2 * X, bounds=(-9, 9), islands=2)
    assert result.x == pytest.approx([4])
    assert result.failures["undefined"] > 0


def test_a_mistake_in_the_function_is_raised_as_it_is():
    with pytest.raises(ValueError, match="could not be broadcast"):
        quick(lambda x, a, b, c: x + np.ones(3))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"bounds": ([0, 0, 0], [1, np.inf, 1])}, r"bounds\[1\]\[1\] is inf"),
        ({"bounds": ([0, 2, 0], [1, 1, 1])}, "bounds of decay are 2 and 1"),
        ({"bounds": ([0, 0], [1, 1, 1])}, r"shape \(3,\)"),
        ({"y": [*Y[1:], np.nan]}, r"y\[39\] is nan"),
        ({"y": Y[1:]}, "f returns shape"),
        ({"sigma": 0}, "positive"),
        ({"p0": [1, 1, 1]}, "p0 for decay"),
    ],
)
def test_bad_input_is_named(options, words):
    with pytest.raises(skerry.InputError, match=words):
        quick(wave, **options)


def test_a_lambda_gives_the_same_bits_on_ray():
    here, there = (
        quick(lambda x, *p: p[0] * np.exp(p[1] * x) * np.sin(p[2] * x), workers=n, max_epochs=4)
        for n in (0, 2)
    )
    assert here.parameters == there.parameters


def test_a_function_that_cannot_travel_is_refused_for_ray_only():
    def locked(x, a, b, c, lock=threading.Lock()):  # noqa: B008
        return wave(x, a, b, c)

    assert quick(locked, workers=None, max_epochs=2).epochs == 2
    with pytest.raises(skerry.InputError, match="pickle"):
        quick(locked, workers=1)


@pytest.mark.parametrize("name", ["MGH10", "Nelson"])
def test_certified_sums_of_squares_are_reached(reference_data, name):
    assert nist.attempt(reference_data / "curves/nist", name, 1)[0]


@pytest.mark.parametrize(
    ("model", "shape"),
    [("hill", {}), ("hill5", {"asymmetry": 0.3}), ("bell", {"width": 200, "return_slope": 2})],
)
def test_one_hard_curve_runs_on_islands(model, shape):
    dose, common = np.append(0, np.geomspace(1e-10, 1e-4, 19)), {"ec50": 2e-8, **shape}
    response = predict(model, {"emin": 5, "emax": 90, "slope": -1.4, **common}, dose)
    result = skerry.fit(skerry.curve_problem(dose, response, model=model), seed=1, workers=0)
    expected = {"e0": 90, "einf": 5, "slope": 1.4, **common}
    assert result.parameters == pytest.approx(expected, rel=1e-4, abs=0)
    assert len(result.migrations)


def test_a_curves_parameters_can_be_fixed_and_bad_curves_are_refused():
    problem = skerry.curve_problem([0, 1, 2], [1, 2, np.nan], bounds={"e0": 1, "slope": (1, 2)})
    assert problem.parameter_names == ["einf", "ec50", "slope"]
    assert problem.predict([3, 1, 1.5]) == pytest.approx([1, 2])
    with pytest.raises(skerry.InputError, match="not logarithms"):
        skerry.curve_problem([-9, -8], [1, 2])
