"""The part that every fit works out."""

import pickle

import numpy as np
import pytest
from scipy import stats

import skerry
from benchmarks import coverage, nist
from skerry.analysis.appraisal import appraise
from skerry.analysis.combinations import _formulas
from skerry.analysis.goodness import Goodness
from skerry.analysis.subject import Subject
from skerry.cluster.search.tally import RunTotals
from skerry.islands.core.population import Population
from skerry.islands.core.report import EpochReport, Found
from skerry.islands.core.stored import from_json, to_json
from skerry.islands.core.tolerances import CostTolerances
from skerry.models.core.objective import Status
from skerry.models.objectives import derivatives
from tests.skerry.analysis.cases import NOISE, TIMES, WIDE, decay, fitted, line

DESIGN = np.c_[np.ones(len(TIMES)), TIMES]
UNIT_SE = np.sqrt(np.diag(np.linalg.inv(DESIGN.T @ DESIGN)))
Z = stats.norm.ppf(0.975)


def errors(found):
    return [each.se for each in found.parameters.values()]


def is_open(estimate):
    return (estimate.lower, estimate.upper, estimate.identifiable) == (None, None, False)


def quick_curve_fit(f, x, y, bounds, **options):
    return skerry.curve_fit(f, x, y, bounds=bounds, seed=1, islands=1, max_epochs=1, **options)


def test_a_stated_sd_gives_the_intervals_of_weighted_regression():
    found = fitted(line()).uncertainty
    assert errors(found) == pytest.approx(0.1 * UNIT_SE, rel=1e-6)
    b = found.parameters["b"]
    assert (b.lower, b.upper) == pytest.approx((b.value - Z * b.se, b.value + Z * b.se))
    assert found.goodness.p_value == pytest.approx(stats.chi2.sf(found.goodness.chi2, 18))
    assert (found.noise, found.goodness.poor, found.at_minimum) == ("stated", False, True)


def test_a_log_scaled_parameter_has_an_interval_that_is_symmetric_in_its_logarithm():
    a = fitted(line(sd=1.0, a=WIDE)).uncertainty.parameters["a"]
    assert a.se == pytest.approx(UNIT_SE[0], rel=1e-6)
    assert a.upper / a.value == pytest.approx(a.value / a.lower)
    assert np.log(a.upper / a.value) == pytest.approx(Z * a.se / a.value)


def test_an_sd_that_is_too_small_is_a_poor_fit_and_makes_no_interval_narrow():
    result = fitted(line(sd=0.001))
    regression = stats.linregress(TIMES, 3 + 2 * TIMES + 0.1 * NOISE)
    assert result.uncertainty.parameters["b"].se == pytest.approx(regression.stderr, rel=1e-5)
    assert "Poor fit" in str(result)


@pytest.mark.parametrize("values", [1 + TIMES**2, 1 + 50.0 * (np.arange(20) == 7)])
def test_a_wrong_model_is_a_poor_fit_without_any_sd(values):
    assert fitted(line(values, sd=None)).uncertainty.goodness.poor


@pytest.mark.parametrize("noise", [0, 0.02])
def test_a_right_model_is_no_poor_fit_without_any_sd(noise):
    found = fitted(decay("k * X", {"k": WIDE}, None, noise)).uncertainty
    assert not found.goodness.poor
    assert found.parameters["k"].lower < 0.5 < found.parameters["k"].upper


@pytest.mark.parametrize("noise", ["proportional", "by-observable", "by-experiment"])
def test_errors_without_an_sd_follow_the_true_noise_whatever_its_kind(noise):
    times = np.linspace(0.01, 4, 400)
    exact = coverage.solution(times)
    sd = coverage.NOISES[noise](exact)
    task = coverage.problem(
        times, exact + sd * np.random.default_rng(1).normal(size=sd.shape), None
    )
    found, covariance = appraise(Subject(task, coverage.TRUE), lambda: None)
    inverse = np.linalg.pinv(covariance.information.jacobian)
    true = np.linalg.norm(inverse * sd.ravel() / task.study.measurements.sd, axis=1)
    assert errors(found) == pytest.approx(true, rel=0.2)


@pytest.mark.parametrize(("sd", "noise"), [(0.02, 0.02), (None, 0.02), (None, 0), (1e-9, 0)])
@pytest.mark.parametrize("bounds", [WIDE, {"bounds": [0, 10]}])
def test_only_a_product_is_determined_however_good_the_data(sd, noise, bounds):
    parameters = {"k1": bounds, "k2": bounds, "x0": WIDE}
    result = fitted(decay("k1 * k2 * X", parameters, sd, noise, states={"X": "x0"}))
    k1, k2, x0 = result.uncertainty.parameters.values()
    assert (is_open(k1), is_open(k2), k1.se, x0.identifiable) == (True, True, None, True)
    assert "k1, k2: only k1 * k2 can be determined" in str(result)


@pytest.mark.parametrize(
    ("rate", "determined"),
    [
        ("a / b * X", ("a / b",)),
        ("a * b^2 * X", ("a * b^2",)),
        ("a * b / c * X", ("a * b / c",)),
        ("(a + b) * X", ("a + b",)),
        ("(a + 2 * b) * X", ("a + 2 * b",)),
        ("a * b * X / (1 + c * d * X)", ("a * b", "c * d")),
    ],
)
def test_a_combination_is_named_as_a_modeller_would_write_it(rate, determined):
    x = {
        name: value
        for name, value in zip("abcd", (0.3, 0.7, 1.9, 0.2), strict=True)
        if name in rate
    }
    problem = decay(rate, dict.fromkeys(x, WIDE))
    found, _ = appraise(Subject(problem, np.array(list(x.values()))), lambda: None)
    assert tuple(f for each in found.combinations for f in each.determined) == determined


@pytest.mark.parametrize("formula", ["a * b", "a + b"])
def test_a_sum_and_a_product_are_told_apart_where_their_terms_are_equal(formula):
    problem = decay(f"({formula} + 0.1) * X", {"a": WIDE, "b": WIDE})
    found, _ = appraise(Subject(problem, np.array([0.4, 0.4])), lambda: None)
    assert found.combinations[0].determined == (formula,)


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
def test_a_symmetry_that_only_the_integration_shows_is_found_in_any_units(unit):
    parameters = {"k": WIDE, "x0": {"bounds": [0, 10 * unit]}, "gain": {"bounds": [0, 10 / unit]}}
    data = {"time": TIMES, "y": 2 * np.exp(-TIMES / 2)}
    problem = decay(
        "k * X", parameters, states={"X": "x0"}, observables={"y": "gain * X"}, data=data
    )
    found, _ = appraise(Subject(problem, np.array([0.5, 4 * unit, 0.5 / unit])), lambda: None)
    assert [each.determined for each in found.combinations] == [("x0 * gain",)]
    assert found.parameters["k"].identifiable


def test_an_initial_value_that_the_steady_state_forgets_gets_no_interval():
    problem = skerry.Problem(
        states={"X": "x0"},
        fluxes={"in": {"reaction": "-> X", "rate": "s"}, "out": {"reaction": "X ->", "rate": "X"}},
        parameters={"x0": WIDE, "s": WIDE},
        data={"time": [60, 70, 80, np.inf], "X": [2.0] * 4},
    )
    assert is_open(fitted(problem).uncertainty.parameters["x0"])


@pytest.mark.parametrize("bounds", [{"bounds": [1e-3, 1e9], "scale": "log"}, {"bounds": [0, 1e4]}])
def test_a_saturation_that_is_barely_seen_has_no_upper_limit(bounds):
    problem = decay("V * X / (K + X)", {"V": bounds, "K": bounds})
    found, _ = appraise(Subject(problem, np.array([15.7, 30.0])), lambda: None)
    assert all(map(is_open, found.parameters.values()))
    assert found.combinations[0].determined == ("V / K",)


def test_an_end_beyond_a_bound_is_open_and_the_other_is_kept():
    result = fitted(line(2 * TIMES - 0.01 + 0.01 * NOISE))
    a = result.uncertainty.parameters["a"]
    assert result.on_bound == {"a": "lower"}
    assert (a.lower, a.identifiable, a.verdict) == (None, False, "one-sided")
    assert a.upper == pytest.approx(Z * 0.1 * UNIT_SE[0], rel=1e-5)
    assert result.uncertainty.at_minimum
    assert is_open(fitted(line(b={"bounds": [1.99, 2.01]})).uncertainty.parameters["b"])


def test_a_point_that_is_no_minimum_says_so():
    assert not appraise(Subject(line(), np.array([3.0, 2.5])), lambda: None)[0].at_minimum


def test_a_pruned_order_is_held_at_zero():
    parameters = {"k": WIDE, "g": {"bounds": [-1, 1]}}
    result = fitted(decay("k * X * U^g", parameters, inputs={"U": 2}), sparse=True, max_epochs=4)
    k, g = result.uncertainty.parameters.values()
    assert (g.verdict, g.se, k.identifiable) == ("pruned", None, True)
    assert list(skerry.analyze(result, profiles=True, workers=0).profiles) == ["k"]


def test_no_interval_is_given_where_nothing_is_left_to_show_the_noise():
    result = fitted(decay("k * X", {"k": WIDE}, data={"time": [1], "X": [1.2]}))
    assert not result.uncertainty.parameters
    assert "give sd or more data" in str(result)


def test_a_fit_too_large_to_store_its_jacobian_leaves_the_same_intervals_to_analyze(monkeypatch):
    stored = fitted(line(sd=None)).uncertainty
    monkeypatch.setattr(derivatives, "_STORED_ENTRIES", 0)
    result = fitted(line(sd=None))
    assert "`skerry analyze` gives them" in str(result)
    assert errors(skerry.analyze(result)) == pytest.approx(errors(stored), rel=1e-3)


def test_an_estimated_sd_gives_the_intervals_of_regression():
    result = fitted(line(sd=None, observable={"sd": "sigma"}, sigma=WIDE))
    regression = stats.linregress(TIMES, 3 + 2 * TIMES + 0.1 * NOISE)
    reach = stats.t.ppf(0.975, 17) * regression.stderr * np.sqrt(18 / 17)  # sigma counts too
    for found in (result.uncertainty, skerry.analyze(result, profiles="b", workers=0)):
        b, sigma = found.parameters["b"], found.parameters["sigma"]
        assert (b.value - b.lower, b.upper - b.value) == pytest.approx((reach, reach), rel=0.01)
        assert sigma.se == pytest.approx(sigma.value / np.sqrt(40), rel=1e-3)


def test_a_fitted_sd_makes_no_poor_fit_of_many_parameters():
    problem = line(sd=None, observable={"sd": "sigma"}, sigma=WIDE)
    goodness = Goodness(Subject(problem, fitted(problem).x), 18).overall()
    assert goodness.chi2 == pytest.approx(20, rel=1e-3)
    assert (goodness.p_value, goodness.poor) == (None, False)


def test_laplace_noise_has_the_information_of_its_scale():
    found = fitted(line(observable={"noise": "laplace"})).uncertainty
    assert errors(found) == pytest.approx(0.1 * UNIT_SE, rel=1e-4)


def test_a_prior_determines_what_the_data_cannot_and_the_bootstrap_knows_its_width():
    known = {"bounds": [0.1, 10], "prior": "normal(2, 0.1)"}
    result = fitted(decay("k1 * k2 * X", {"k1": WIDE, "k2": known}))
    found = skerry.analyze(result, bootstrap=40, workers=0)
    assert found.parameters["k1"].identifiable
    assert found.parameters["k2"].se == pytest.approx(0.1, rel=1e-3)
    assert found.bootstrap.parameters["k2"].se == pytest.approx(0.1, rel=0.3)


def test_a_laplace_prior_at_its_mode_is_no_more_precise_than_its_own_sd():
    known = {"bounds": [0.1, 10], "prior": "laplace(2, 0.1)"}
    found = fitted(decay("k1 * k2 * X", {"k1": WIDE, "k2": known})).uncertainty.parameters["k2"]
    assert (found.value, found.se) == pytest.approx((2, stats.laplace.std(scale=0.1)), rel=1e-2)


def test_censored_values_tell_less_than_measured_ones_and_count_in_no_chi2():
    values = 3 + 2 * TIMES + 0.1 * NOISE
    result = fitted(line([">8" if value > 8 else value for value in values]))
    found, seen = skerry.analyze(result, bootstrap=40, workers=0), DESIGN[values <= 8]
    alone = 0.1 * np.sqrt(np.linalg.inv(seen.T @ seen)[1, 1])
    assert 0.7 * alone < found.parameters["b"].se <= alone
    assert found.bootstrap.parameters["b"].se == pytest.approx(alone, rel=0.35)
    assert found.goodness.measurements == len(seen)


@pytest.mark.parametrize("name", ["Misra1a", "Bennett5", "Eckerle4", "MGH09"])
def test_standard_errors_are_the_ones_that_nist_certifies(reference_data, name):
    assert nist.attempt(reference_data / "curves/nist", name, 1)[2] < 5e-4


def test_a_function_has_regression_intervals_for_negative_parameters_and_wide_bounds():
    y = -3e-4 + 2 * TIMES + 1e-5 * NOISE
    result = quick_curve_fit(lambda t, a, b: a + b * t, TIMES, y, ([-1, -1e6], [-1e-9, 1e6]))
    regression, a = stats.linregress(TIMES, y), result.uncertainty.parameters["a"]
    expected = [regression.intercept_stderr, regression.stderr]
    assert errors(result.uncertainty) == pytest.approx(expected, rel=1e-4)
    assert a.upper - a.value == pytest.approx(stats.t.ppf(0.975, 18) * a.se)
    profile = skerry.analyze(result, profiles="a", workers=0).profiles["a"]
    assert (profile.lower, profile.upper) == pytest.approx((a.lower, a.upper), rel=1e-3)
    assert pickle.loads(pickle.dumps(result)) == result


def test_a_function_has_its_product_and_its_unused_parameter_named():
    y = np.exp(-TIMES / 2)
    result = quick_curve_fit(lambda t, a, b, c: np.exp(-a * b * t), TIMES, y, (0.1, 10))
    assert all(map(is_open, result.uncertainty.parameters.values()))
    texts = [each.text for each in result.uncertainty.combinations]
    assert texts == ["only a * b can be determined", "small changes have no effect on the fit"]


def test_only_islands_that_found_the_best_cost_themselves_are_counted():
    def report(island, minima, independent):
        best = Population.of(np.zeros((1, 1)), np.ones(1))
        counts = (1.0, 1, 1, np.zeros(len(Status), int), 1.0)
        found = Found(list(zip(minima, independent, strict=True)))
        return EpochReport(island, 0, best, best, np.zeros(0, bool), *counts, found=found)

    tally = RunTotals()
    tally.add([report(0, [1.0], [1]), report(1, [5.0, 1.0], [1, 0]), report(2, [3.0], [1])])
    assert tally.agreeing_islands(1.0, CostTolerances()) == 1
    tally = from_json(RunTotals, to_json(tally))
    tally.add([report(0, [1.0, 4.0], [1, 1]), report(1, [], []), report(2, [1.00001], [1])])
    assert tally.agreeing_islands(1.0, CostTolerances()) == 2
    assert "2 of 2 reached this cost independently" in str(fitted(line()))
    assert fitted(line(), settings={"climb": {"method": "none"}}).agreeing_islands is None


def test_a_value_that_is_nearly_zero_is_not_written_into_a_product():
    x, gradient = np.array([1e-13, 1.07, 0.11]), np.array([[1, -0.062, 0.615]])
    written, _ = _formulas(gradient, x, ("b", "k1", "k2"), straight=False, exact=True)
    assert written == ("b - 0.062 * k1 + 0.615 * k2",)
