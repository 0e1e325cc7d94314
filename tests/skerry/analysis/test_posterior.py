"""`sample`, against closed forms and quadrature."""

import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import signal, stats

import skerry
from skerry.analysis.mcmc.chain import WARM_BLOCKS, Chain
from skerry.analysis.mcmc.convergence import diagnostics
from skerry.analysis.mcmc.density import Density
from skerry.analysis.mcmc.mixture import Mixture
from skerry.analysis.subject import Subject
from tests.skerry.analysis.cases import NOISE, TIMES, WIDE, decay, fitted, line, stored

DESIGN, VALUES = np.vander(TIMES, 2, increasing=True), 3 + 2 * TIMES + 0.1 * NOISE
QUICK = {"seed": 1, "islands": 2, "max_epochs": 2, "workers": 0}


def sampled(result, draws=2400, chains=1):
    return skerry.sample(result, draws=draws, chains=chains, workers=0)


def follows(draws, cdf, within=0.045):
    return stats.kstest(np.asarray(draws), cdf).statistic < within


def linear(sigma, bounds=([0, 0], [10, 10])):
    return skerry.curve_fit(
        lambda t, a, b: a + b * t, TIMES, VALUES, bounds=bounds, sigma=sigma, **QUICK
    )


def test_a_line_with_stated_noise_has_a_normal_posterior():
    found = sampled(fitted(line()))
    mean, covariance = np.linalg.lstsq(DESIGN, VALUES)[0], 0.01 * np.linalg.inv(DESIGN.T @ DESIGN)
    draws = np.array([found["a"], found["b"]]).T
    distances = np.sum((draws - mean) @ np.linalg.inv(covariance) * (draws - mean), axis=1)
    assert found.converged
    assert follows(distances, stats.chi2(2).cdf)
    assert follows(found["b"], stats.norm(mean[1], covariance[1, 1] ** 0.5).cdf)


def test_unknown_noise_gives_students_t():
    t, y = TIMES[:6], VALUES[:6]
    result = skerry.curve_fit(lambda t, a, b: a + b * t, t, y, bounds=(-20, 20), **QUICK)
    exact = stats.linregress(t, y)
    found = sampled(result)
    assert follows(found["b"], stats.t(4, exact.slope, exact.stderr).cdf)
    reach = stats.t.ppf(0.975, 4) * exact.stderr
    assert found.parameters["b"].upper - exact.slope == pytest.approx(reach, rel=0.15)
    assert "1/sd" in found.prior


def test_an_estimated_sd_on_a_log_scale_has_an_inverse_gamma_square():
    found = sampled(fitted(line(sd=None, observable={"sd": "sigma"}, sigma=WIDE)))
    squares = np.linalg.lstsq(DESIGN, VALUES)[1][0]
    assert follows(np.square(found["sigma"]), stats.invgamma(9, scale=squares / 2).cdf)


def test_parameters_without_data_follow_their_priors_whatever_their_scale():
    parameters = {
        "k": WIDE,
        "flat": {"bounds": [2, 5]},
        "logged": WIDE,
        "gamma": WIDE | {"prior": "gamma(3, 2)"},
        "normal": {"bounds": [0, 10], "prior": "normal(1, 2)"},
    }
    unmeasured = {"sum": "flat + logged + gamma + normal"}
    found = sampled(fitted(decay("k * X", parameters, observables=unmeasured)))
    assert follows(found["flat"], stats.uniform(2, 3).cdf)
    assert follows(found["logged"], stats.loguniform(0.01, 100).cdf)
    assert follows(found["gamma"], stats.gamma(3, scale=2).cdf)
    assert follows(found["normal"], stats.truncnorm(-0.5, 4.5, 1, 2).cdf)
    assert found.parameters["logged"].prior == "log-uniform, 0.01 to 100"
    assert "bounds of flat, logged" in found.notes[0]


def test_hamiltonian_moves_alone_are_exact_at_a_bound_and_between_metrics():
    mean, covariance = np.linalg.lstsq(DESIGN, VALUES)[0], 0.01 * np.linalg.inv(DESIGN.T @ DESIGN)
    sd = covariance[1, 1] ** 0.5
    result = linear(0.1, ([0, mean[1] + sd / 2], [10, 10]))
    density = Density(Subject(result.origin[0], result.x))
    unit = density.unit(result.x)
    own = density.covariance(unit)
    mixture = Mixture.of(
        np.ones(2), np.array([unit, np.add(unit, [0, 0.001])]), np.array([own, 4 * own])
    )
    chain = Chain(unit, mixture, np.array([0.7, 0.4]), np.zeros(2), jumps=0, blocks=WARM_BLOCKS)
    rng, draws = np.random.default_rng(1), []
    for _ in range(40):
        chain, block = chain.advanced(density, rng)
        draws.append(density.parameters(block)[:, 1])
    assert follows(np.ravel(draws), stats.truncnorm(0.5, np.inf, mean[1], sd).cdf, 0.06)


def test_many_parameters_follow_their_normal_posterior():
    design = np.random.default_rng(2).normal(size=(40, 26))
    start = {"bounds": (-9, 9), "p0": np.zeros(26), "sigma": 1, "islands": 1, "max_epochs": 1}
    result = skerry.curve_fit(lambda x, *p: x @ p, design, np.zeros(40), seed=1, **start)
    found = skerry.sample(result, draws=1500, chains=1, workers=0)
    draws = np.array([found[name] for name in result.parameters])
    assert follows(np.square(design @ draws).sum(axis=0), stats.chi2(26).cdf, 0.06)


def test_both_optima_of_an_oral_dose_get_their_due():
    """Swapping ka and ke, with V in proportion, keeps the likelihood and the log-uniform prior."""
    found = sampled(fitted(stored("two-optima")), 2400, chains=2)
    share = np.mean(np.greater(found["ka"], found["ke"]))
    assert found.converged
    assert share == pytest.approx(0.5, abs=0.04)
    assert sorted(each.share for each in found.optima) == pytest.approx(sorted([share, 1 - share]))


def test_a_wide_optimum_that_fits_clearly_worse_is_found_and_weighed_by_its_mass():
    def f(x, p):
        return np.array([40 * (p - 1), 0.0]) if p < 3 else np.array([p - 7, 2.5])

    result = skerry.curve_fit(f, np.zeros(2), np.zeros(2), bounds=(0, 12), sigma=1, **QUICK)
    far = np.exp(-(2.5**2) / 2)
    assert result.other_optima == ()
    assert np.mean(np.greater(sampled(result)["p"], 3)) == pytest.approx(
        far / (far + 1 / 40), abs=0.04
    )


@pytest.mark.parametrize("memory", [0.0, 0.9, -0.4])
def test_diagnostics_are_those_of_arviz(memory):
    arviz = pytest.importorskip("arviz")
    noise = np.random.default_rng(3).standard_t(3, (4, 501))
    draws = signal.lfilter([1], [1, -memory], noise) + 0.1 * np.arange(4)[:, None]
    theirs = arviz.rhat(draws), arviz.ess(draws), arviz.ess(draws, method="tail")
    assert diagnostics(draws) == pytest.approx(theirs, rel=0.01)


def test_another_seed_begins_other_chains():
    result = linear(0.1)
    first, other = (skerry.sample(result, draws=8, chains=1, seed=seed) for seed in (1, 2))
    assert first["a"] != other["a"]


def test_too_few_draws_are_called_unconverged_and_load_into_arviz():
    arviz = pytest.importorskip("arviz")
    found = skerry.sample(linear(0.1), draws=101, chains=2, workers=0)
    assert (len(found), found.converged) == (101, False)
    assert "Not converged do not rely" in str(found)
    assert float(arviz.rhat(found.to_arviz())["b"]) == pytest.approx(found.parameters["b"].rhat)


def test_chains_that_were_stopped_or_extended_equal_unbroken_ones(cli, finished):
    whole = sampled(skerry.Result.load(finished), 300, chains=2)
    shutil.copytree(finished, "run")

    def stop(progress):
        if progress.tasks_done >= 7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        skerry.sample("run", chains=2, progress=stop)
    seen = []
    skerry.sample("run", chains=2, draws=40, progress=seen.append)
    assert seen[0].tasks_done >= 7
    assert "R-hat" in cli("sample run --chains 2 --draws 300").out
    table = pq.read_table("run/posterior.parquet")
    assert table.column_names == ["chain", "draw", "k_absorb", "k_clear", "g_clear"]
    assert table == whole.table
    with open("run/posterior.json") as file:
        assert json.load(file)["draws"] == 300


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draws": 5}, "16 or more"),
        ({"chains": 0}, "chains cannot be 0"),
        ({"draws": 1.5}, "whole"),
    ],
)
def test_a_bad_request_is_refused(finished, options, message):
    with pytest.raises(skerry.InputError, match=message):
        skerry.sample(finished, **options)
