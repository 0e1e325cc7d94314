import numpy as np
import pytest

import skerry
from skerry.islands.core.tolerances import CostTolerances
from skerry.models.objectives.flat import flat_costs

TIMES = np.linspace(0, 12, 60)
WAVE = 3 + np.sin(TIMES)


def constant(values, times=TIMES, sd=None, transform="linear"):
    """A model whose one observable stays at `level`."""
    noise = {"sigma": {"bounds": [1e-3, 10], "scale": "log"}} if sd == "sigma" else {}
    return skerry.Problem(
        states={"X": "level"},
        fluxes={"none": {"reaction": "X ->", "rate": "0 * X"}},
        observables={"Y": {"formula": "X", "transform": transform} | ({"sd": sd} if sd else {})},
        parameters={"level": {"bounds": [0.1, 10]}} | noise,
        data={"time": list(times), "Y": list(values)},
    )


def test_the_band_surrounds_the_sum_of_squares_about_the_mean():
    squares = np.var(WAVE) * len(WAVE) / 0.1**2
    assert constant(WAVE, sd=0.1).flat_costs == pytest.approx((squares / 1.25, squares * 1.25))


@pytest.mark.parametrize(("transform", "to"), [("linear", np.array), ("log10", np.log10)])
def test_with_fitted_noise_it_surrounds_the_likelihood_of_the_best_constant(transform, to):
    problem = constant(WAVE, sd="sigma", transform=transform)
    level = WAVE.mean() if transform == "linear" else np.exp(np.log(WAVE).mean())
    cost = skerry.evaluate(problem, {"level": level, "sigma": np.std(to(WAVE))}).cost
    apart = len(WAVE) / 2 * np.log(1.25)
    assert problem.flat_costs == pytest.approx((cost - apart, cost + apart))
    tolerances = CostTolerances.of(problem)
    assert [tolerances.is_flat(cost + n * apart) for n in (-2, 0, 2)] == [False, True, False]


@pytest.mark.parametrize("replicates", [1, 6])
def test_noise_about_a_constant_may_be_fitted_by_one(replicates):
    """Replicates are sorted by value, which must not pass for a trend."""
    rng, times = np.random.default_rng(1), np.repeat(TIMES, replicates)
    for _ in range(10):
        data = constant(rng.normal(3, 0.3, len(times)), times).study.measurements
        assert flat_costs(data, np.zeros(len(times)), None) == (np.inf, np.inf)
