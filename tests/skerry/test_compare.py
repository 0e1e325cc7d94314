import json

import numpy as np
import pytest
from scipy import stats

import skerry
from skerry import InputError, Problem

X = np.arange(1.0, 13)
Y = 3 + 0.5 * X + np.random.default_rng(4).normal(0, 0.3, 12)
FORMULAS = {"flat": "a", "line": "a + b * x", "bent": "a + b * x + c * x^2"}


def fitted(name, out=None, label="y", observable=None, **data):
    problem = Problem(
        variable="x",
        observables={label: {"formula": FORMULAS[name]} | (observable or {})},
        parameters={key: {"bounds": [-10, 10]} for key in "abc" if key in FORMULAS[name]},
        data={"x": X, label: Y, "sd": 0.3} | data,
    )
    return skerry.fit(problem, out=out, seed=1, workers=0, islands=1, max_epochs=2)


def test_the_criteria_and_weights_are_those_of_polynomial_regression(here, cli):
    for name in FORMULAS:
        fitted(name, name)
    fits = json.loads(cli("compare flat line bent --json").out)["fits"]
    assert [fit["run"] for fit in fits] == ["line", "bent", "flat"]
    likelihood = np.array(
        [stats.norm.logpdf(Y, np.polyval(np.polyfit(X, Y, n), X), 0.3).sum() for n in (1, 2, 0)]
    )
    counts = np.array([2, 3, 1])
    for key, weight, price in (("aic", "weight", 2), ("bic", "bic_weight", np.log(12))):
        expected = price * counts - 2 * likelihood
        support = np.exp(-expected / 2)
        assert [fit[key] for fit in fits] == pytest.approx(expected, abs=1e-5)
        assert [fit[weight] for fit in fits] == pytest.approx(support / support.sum(), abs=1e-5)
    assert cli("compare flat line").out.splitlines()[1].split()[:2] == ["line", "2"]


def test_names_and_noise_may_differ_and_every_likelihood_is_of_the_values_themselves():
    logarithmic = fitted("line", label="z", observable={"transform": "log10"}, sd=0.03)
    found = skerry.compare({"plain": fitted("line"), "log": logarithmic})
    a, b = logarithmic.x
    expected = stats.lognorm.logpdf(Y, 0.03 * np.log(10), scale=a + b * X).sum()
    assert {fit.run: fit.log_likelihood for fit in found.fits}["log"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"y": Y + (X == 3)}, "their values differ"),
        ({"x": 2 * X}, "their times differ"),
        ({"sd": 0.2}, "their sds differ"),
        ({"x": X[1:], "y": Y[1:]}, "they have 12 and 11 measurements"),
    ],
)
def test_fits_of_different_data_are_refused(data, message):
    with pytest.raises(InputError, match=message):
        skerry.compare(fitted("flat"), fitted("flat", **data))


def test_one_run_is_not_compared_with_itself(finished):
    for runs, message in (([finished], "two or more"), ([finished] * 2, "given twice")):
        with pytest.raises(InputError, match=message):
            skerry.compare(*runs)
