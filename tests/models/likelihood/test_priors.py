import numpy as np
import pytest
from scipy import stats

from skerry.models.core.box import Box
from skerry.models.core.errors import InputError
from skerry.models.likelihood.priors import ARGUMENTS, Priors, check_prior
from skerry.models.study.description import Prior

CASES = {
    "uniform": ((0.2, 5.0), stats.uniform(0.2, 4.8)),
    "normal": ((1.0, 0.7), stats.norm(1, 0.7)),
    "laplace": ((1.0, 0.7), stats.laplace(1, 0.7)),
    "log-uniform": ((0.2, 5.0), stats.loguniform(0.2, 5)),
    "log-normal": ((0.3, 0.7), stats.lognorm(0.7, scale=np.exp(0.3))),
    "log-laplace": ((0.3, 0.7), stats.loglaplace(1 / 0.7, scale=np.exp(0.3))),
    "cauchy": ((1.0, 0.7), stats.cauchy(1, 0.7)),
    "chisquare": ((3.0,), stats.chi2(3)),
    "exponential": ((0.7,), stats.expon(scale=0.7)),
    "gamma": ((0.6, 2.0), stats.gamma(0.6, scale=2)),
    "rayleigh": ((0.7,), stats.rayleigh(scale=0.7)),
}
SCALES = {"linear": lambda x: x, "log": np.log, "log10": np.log10}


def box(count=1, lower=0.5, upper=9.0):
    ones = np.ones(count)
    names = tuple(f"p{i}" for i in range(count))
    return Box(names, lower * ones, upper * ones, ones < 0, np.nan * ones)


@pytest.mark.parametrize("name", ARGUMENTS)
def test_costs_are_scipys_on_every_scale_truncated_or_not(name):
    arguments, reference = CASES[name]
    x = np.linspace(0.5, 9, 40)
    for scale, scaled in SCALES.items():
        for truncated in (False, True):
            priors = Priors([Prior("p0", name, arguments, scale, truncated)], box())
            mass = np.diff(reference.cdf(scaled(x[[0, -1]]))) if truncated else 1
            with np.errstate(all="ignore"):
                expected = np.where(
                    scaled(x) < reference.support()[0], np.inf, -reference.logpdf(scaled(x))
                )
            assert priors.cost(x[:, None]) == pytest.approx(expected + np.log(mass), abs=1e-11)


@pytest.mark.parametrize("scale", SCALES)
def test_rows_multiply_to_the_gradient_of_the_cost(scale):
    listed = [Prior(f"p{i}", name, CASES[name][0], scale) for i, name in enumerate(CASES)]
    priors = Priors([*listed, Prior("p1", "normal", (2.0, 3.0), scale)], box(12))
    assert priors.parameters.tolist() == list(range(1, 11))
    for x in np.random.default_rng(1).uniform(1.7, 4.9, (5, 12)):
        residuals, slopes = priors.rows(x)
        steps = 1e-6 * np.eye(12)[priors.parameters]
        gradient = (priors.cost(x + steps) - priors.cost(x - steps)) / 2e-6
        assert residuals * slopes == pytest.approx(gradient, abs=1e-6)
        assert np.all(slopes > 0)


def test_a_normal_prior_is_one_more_measurement():
    residuals, slopes = Priors([Prior("p0", "normal", (1.0, 0.5))], box()).rows(np.array([2.5]))
    assert (residuals[0], slopes[0]) == pytest.approx((3, 2))


@pytest.mark.parametrize(
    ("name", "mode"), [("laplace", 1.0), ("cauchy", 1.0), ("exponential", 0.0), ("gamma", 0.0)]
)
def test_rows_are_finite_at_the_mode(name, mode):
    residuals, slopes = Priors([Prior("p0", name, CASES[name][0])], box()).rows(np.array([mode]))
    assert np.isfinite(residuals[0])
    assert 0 < slopes[0] < np.inf


def test_truncation_far_in_a_tail_keeps_its_digits():
    priors = Priors([Prior("p0", "normal", (0.0, 1.0), truncated=True)], box(1, 20, 21))
    assert priors.cost(np.array([[20.5]]))[0] == pytest.approx(
        -stats.truncnorm.logpdf(20.5, 20, 21)
    )


def test_no_priors_cost_nothing():
    priors = Priors([], box(2))
    assert priors.cost(np.ones((3, 2))).tolist() == [0, 0, 0]
    assert [len(part) for part in priors.rows(np.ones(2))] == [0, 0]


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("lognormal", (0, 1), "Did you mean 'log-normal'"),
        ("normal", (0,), r"Write normal\(mean, sd\)"),
        ("normal", (0, 0), "sd = 0. Give a finite number above 0"),
        ("laplace", (np.nan, 1), "location = nan"),
        ("uniform", (2, 1), "runs from 2 to 1"),
        ("log-uniform", (0, 1), "lower = 0"),
    ],
)
def test_a_bad_prior_is_refused_with_its_cause(name, arguments, words):
    with pytest.raises(InputError, match=f"^here: .*{words}"):
        check_prior(Prior("p0", name, arguments), "here")
