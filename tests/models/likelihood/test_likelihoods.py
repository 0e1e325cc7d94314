"""Costs, gradients and information against scipy.stats and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import skerry
from skerry.models.core.objective import Status
from skerry.models.likelihood.noise import NoiseDensity
from skerry.models.problem import Problem
from tests.models.studies import central, formula, linearised

TIMES = np.array([0.5, 1, 2, 3, 4.5])
VALUES = np.array([1.9, 1.1, 0.7, 0.5, 0.15])
SIDES = np.array([1, 0, 0, -1, -1])
X = np.array([0.6, 2.2, 0.2])
ENGINES = {
    "stored": ("k * X", True),
    "matrix-free": ("k * X", False),
    "compiled": ("k * abs(X)", True),
}
LAWS = {"normal": stats.norm, "laplace": stats.laplace}
SCALES = {"linear": lambda y: y, "log": np.log, "log10": np.log10}


def decay(rate="k * X", values=VALUES, priors=(), **observable):
    parameters = {name: {"bounds": [0.01, 10]} for name in ("k", "x0", "s")}
    for name, prior in dict(priors).items():
        parameters[name]["prior"] = prior
    return Problem(
        states={"X": "x0"},
        fluxes={"v": {"reaction": "X ->", "rate": rate}},
        observables={"X": {"sd": "s"} | observable},
        parameters=parameters,
        data={"time": TIMES, "X": values},
    )


def mean_and_sd(x, transform):
    state = x[1] * np.exp(-x[0] * TIMES)
    return np.array([SCALES[transform](state), x[2] * (1 + state)])


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("transform", SCALES)
@pytest.mark.parametrize("noise", LAWS)
def test_the_rows_give_the_gradient_with_limits_and_priors(engine, transform, noise):
    rate, stored = ENGINES[engine]
    values = [f"{' ><'[side]}{value}" for side, value in zip(SIDES, VALUES, strict=True)]
    priors = {"k": "log-normal(0, 0.5)", "s": "gamma(2, 0.3)"}
    problem = decay(rate, values, priors, sd="s * (1 + X)", noise=noise, transform=transform)
    beliefs = {0: stats.lognorm(0.5), 2: stats.gamma(2, scale=0.3)}
    y = SCALES[transform](VALUES)
    stretch = {"linear": 1, "log": VALUES, "log10": VALUES * np.log(10)}[transform]

    def cost(x):
        law = LAWS[noise](*mean_and_sd(x, transform))
        terms = np.choose(SIDES + 1, [law.logcdf(y), law.logpdf(y) - np.log(stretch), law.logsf(y)])
        prior = sum(b.logpdf(x[i]) - np.log(b.cdf(10) - b.cdf(0.01)) for i, b in beliefs.items())
        return -terms.sum() - prior

    residuals, matrix = linearised(problem, X, stored)
    assert problem.costs(X) == pytest.approx(cost(X), abs=1e-5)
    assert matrix.T @ residuals == pytest.approx(central(cost, X), rel=2e-4)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("transform", SCALES)
@pytest.mark.parametrize("noise", LAWS)
def test_the_rows_give_the_fisher_information(engine, transform, noise):
    rate, stored = ENGINES[engine]
    priors = {"x0": "normal(2, 0.5)"}
    problem = decay(rate, priors=priors, sd="s * (1 + X)", noise=noise, transform=transform)
    by_mean, by_sd = central(lambda x: mean_and_sd(x, transform), X)
    sd = mean_and_sd(X, transform)[1][:, None]
    information = (by_mean / sd).T @ (by_mean / sd) + np.diag([0, 4, 0])
    information += {"normal": 2, "laplace": 1}[noise] * (by_sd / sd).T @ (by_sd / sd)
    matrix = linearised(problem, X, stored)[1]
    assert matrix.T @ matrix == pytest.approx(information, rel=2e-4)


def test_a_limit_has_the_curvature_of_its_term_and_a_gradient_however_far_off():
    z = np.array([-1e12, -1e6, -3, -0.5, 0.5, 3])
    gradient, curvature = NoiseDensity(np.zeros(6, bool), np.ones(6, np.int64)).rows(z, False)
    assert gradient[0, :2] == pytest.approx(z[:2])
    second = (stats.norm.logcdf(z[2:, None] + [-1e-3, 0, 1e-3]) @ [-1, 2, -1]) / 1e-6
    assert curvature[0] == pytest.approx([1, 1, *second], rel=1e-5)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("noise", LAWS)
def test_an_empty_state_is_below_any_limit_on_a_log_scale(engine, noise):
    rate, stored = ENGINES[engine]
    problem = Problem(
        states={"X": 1, "P": 0},
        fluxes={"v": {"reaction": "X -> P", "rate": rate}},
        observables={"P": {"sd": "s", "transform": "log", "noise": noise}},
        parameters={name: {"bounds": [0.01, 10]} for name in "ks"},
        data={"time": [0, 1, 2], "P": ["<0.1", 0.5, 0.7]},
    )
    residuals, matrix = linearised(problem, [0.5, 0.2], stored)
    expected = central(lambda x: problem.costs(x, 1e-11)[0], [0.5, 0.2])
    assert matrix.T @ residuals == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("values", [VALUES, ["<9"] * 5], ids=["values", "limits"])
def test_an_sd_of_zero_or_less_fails(values):
    study = decay(values=values).study  # a problem file would refuse this formula
    likelihood = replace(study.likelihood, formulas=(formula("s * (x0 - 1)"),))
    problem = Problem.from_study(replace(study, likelihood=likelihood))
    status = problem.assess(np.array([[1, x0, 1] for x0 in (0.5, 1, 2)], float)).status
    assert status.tolist() == [Status.UNDEFINED, Status.UNDEFINED, Status.OK]


def test_a_fit_reports_the_chi2_that_evaluate_gives():
    problem = decay(values=[1.9, 1.1, 0.9, 0.4, "<0.3"], noise="laplace")
    result = skerry.fit(problem, seed=1, workers=0, max_epochs=2)
    x = list(result.parameters.values())
    z = (problem.predict(x) - [1.9, 1.1, 0.9, 0.4, 0.3]) / x[2]
    assert result.uncertainty.goodness.chi2 == pytest.approx(z[:4] @ z[:4])
    assert skerry.evaluate(problem, result).chi2 == pytest.approx(z[:4] @ z[:4])


@pytest.mark.parametrize("unit", [1e-3, 1e3], ids=["negative cost", "positive cost"])
def test_a_sparse_fit_with_estimated_noise_keeps_only_the_true_orders(unit):
    times = np.linspace(0.1, 4, 30)
    true = {"A": np.exp(-times), "B": 2 * np.exp(-0.5 * times)}
    rng = np.random.default_rng(0)
    problem = Problem(
        states={"A": 1, "B": 2},
        fluxes={
            "a": {"reaction": "A ->", "rate": "ka * A^gaa * B^gab"},
            "b": {"reaction": "B ->", "rate": "kb * B * A^gba"},
        },
        observables={f"y{name}": {"formula": f"{unit} * {name}", "sd": "s"} for name in true},
        parameters={name: {"bounds": [0.1, 10], "scale": "log"} for name in ("ka", "kb")}
        | {name: {"bounds": [-1, 2]} for name in ("gaa", "gab", "gba")}
        | {"s": {"bounds": [1e-7, 1e3], "scale": "log"}},
        data={"time": times} | {f"y{n}": unit * rng.normal(y, 0.05) for n, y in true.items()},
    )
    found = skerry.fit(problem, seed=1, workers=0, sparse=True, max_epochs=1).parameters
    assert (found["gab"], found["gba"]) == (0, 0)
    assert [found["gaa"], found["s"]] == pytest.approx([1, 0.05 * unit], rel=0.2)
