"""Standard errors, against SciPy's on closed forms in units of 1."""

import numpy as np
import pytest
from scipy.optimize import curve_fit
from scipy.special import wrightomega

import skerry
from skerry.models.objectives.whole_jacobian import ACCURACY
from tests.skerry.analysis.cases import NOISE, TIMES, stored

OPTIONS = {"seed": 1, "workers": 0, "islands": 4, "max_epochs": 3}
UNITS = [(1, 100), (1e-9, 1), (1e-12, 1), (1, 1e7), (1e9, 1e12)]  # and the upper bound
SD = 0.05


def errors(result):
    return np.array([each.se for each in result.uncertainty.parameters.values()])


def reference(f, truth):
    y = f(TIMES, *truth) + SD * NOISE
    found = curve_fit(f, TIMES, y, truth, np.full(len(y), SD), True, method="trf", jac="3-point")
    return y, np.sqrt(found[1].diagonal())


def substrate(t, v, k, first=10.0):
    return k * wrightomega(np.log(first / k) + (first - v * t) / k).real


def michaelis(unit, highest, y, **tables):
    return skerry.Problem(
        states={"S": 10 * unit},
        fluxes={"use": {"reaction": "S ->", "rate": "V * S / (K + S)"}},
        parameters={"V": {"bounds": [unit / 100, unit * 100], "scale": "log", "start": 2 * unit}}
        | {"K": {"bounds": [0, highest], "start": 2 * unit}}
        | tables.pop("more", {}),
        data={"time": TIMES, "S": y * unit} | ({} if tables else {"S_sd": SD * unit + 0 * y}),
        **tables,
    )


def test_a_nanomolar_constant_between_0_and_1():
    result = skerry.fit(stored("wide-bounds-se"), seed=1, workers=0)
    assert errors(result) == pytest.approx([2.65e-11, 2.30e-10], rel=3e-3, abs=0)


@pytest.mark.parametrize(("unit", "highest"), UNITS)
def test_a_rate_law(unit, highest):
    y, expected = reference(substrate, [3, 3])
    result = skerry.fit(michaelis(unit, highest, y), **OPTIONS)
    assert errors(result) / unit == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize(("unit", "highest"), UNITS[:4])
def test_a_likelihood_that_estimates_its_noise(unit, highest):
    y, expected = reference(substrate, [3, 3])
    noise = {"observables": {"S": {"sd": "s"}}, "more": {"s": {"bounds": [0, highest]}}}
    result = skerry.fit(michaelis(unit, highest, y, **noise), **OPTIONS)
    s = result.x[2] / unit
    expected = [*expected * s / SD, s / np.sqrt(2 * len(y))]
    assert errors(result) / unit == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize(("unit", "highest"), UNITS)
def test_a_function(unit, highest):
    y, expected = reference(substrate, [3, 3])
    result = skerry.curve_fit(
        lambda t, v, k: substrate(t, v, k, 10 * unit),
        TIMES,
        y * unit,
        sigma=SD * unit,
        p0=[2 * unit, 2 * unit],
        bounds=([unit / 100, 0], [unit * 100, highest]),
        **OPTIONS,
    )
    assert errors(result) / unit == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("rate", ["k * A", "k * abs(A)"], ids=["power laws", "compiled"])
@pytest.mark.parametrize(("unit", "highest"), UNITS[:4])
def test_an_unmeasured_amount_and_a_background(rate, unit, highest):
    def f(t, a, k, b):
        return a * k / (k - 2) * (np.exp(-2 * t) - np.exp(-k * t)) + b

    y, expected = reference(f, [10, 0.6, 0.5])
    problem = skerry.Problem(
        states={"A": "a", "B": 0},
        fluxes={
            "make": {"reaction": "A -> B", "rate": rate},
            "lose": {"reaction": "B ->", "rate": "2 * B"},
        },
        parameters={n: {"bounds": [0, 5 if n == "k" else highest]} for n in "akb"},
        observables={"y": "B + b"},
        data={"time": TIMES, "y": y * unit, "y_sd": SD * unit + 0 * y},
    )
    assert errors(skerry.fit(problem, **OPTIONS)) / [unit, 1, unit] == pytest.approx(
        expected, rel=5e-3
    )


@pytest.mark.parametrize("x", [0.0, 1e-25, 1e-13, 1e-9])
@pytest.mark.parametrize("width", [1e-8, 1, 1e6])
def test_the_slope_at_or_next_to_zero(x, width):
    problem = skerry.Problem(
        states={"S": 1e-9},
        fluxes={"use": {"reaction": "S ->", "rate": "abs(S)"}},
        parameters={"K": {"bounds": [0, width]}},
        observables={"y": "S / (K + S)"},
        data={"time": TIMES, "y": 1 + 0 * TIMES, "y_sd": 1 + 0 * TIMES},
    )
    s = 1e-9 * np.exp(-TIMES)
    slopes = problem.jacobian(0, np.array([x]), ACCURACY).matrix[:, 0]
    assert slopes == pytest.approx(-s / (x + s) ** 2, rel=1e-4)


def test_a_time_that_is_far_from_zero():
    start = 1.7e6  # as a clock's seconds are
    problem = skerry.Problem(
        states={"T": 0},
        fluxes={"clock": {"reaction": "-> T", "rate": "abs(1 + 0 * T)"}},
        parameters={"peak": {"bounds": [start, start + 5]}},
        observables={"y": f"exp(-(T - (peak - {start}))^2)"},
        data={"time": TIMES, "y": np.exp(-((TIMES - 2) ** 2)), "y_sd": SD + 0 * TIMES},
    )
    slopes = 2 * (TIMES - 2) * np.exp(-((TIMES - 2) ** 2))
    expected = SD / np.linalg.norm(slopes)
    assert errors(skerry.fit(problem, **OPTIONS)) == pytest.approx([expected], rel=1e-3)


def test_profiles_and_the_bootstrap_are_those_of_narrow_bounds():
    y, _ = reference(substrate, [3, 3])
    ends = []
    for unit, highest in [(1, 100), (1e-13, 1)]:
        result = skerry.fit(michaelis(unit, highest, y), **OPTIONS)
        found = skerry.analyze(result, profiles="K", bootstrap=39, workers=0)
        both = found.parameters["K"], found.bootstrap.parameters["K"]
        ends.append([end / unit for each in both for end in (each.lower, each.upper)])
    assert ends[1] == pytest.approx(ends[0], rel=5e-3)
