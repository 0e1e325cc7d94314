"""Faults that users have reported against other dose-response tools."""

import numpy as np
import pytest

from tests.models.curves.one_curve import DOSES, fit, hill, paired


def test_zero_doses_count_as_they_are():
    dose = np.array([0, 0.05, 0.2, 0.8, 3, 12])
    row = fit(*paired(dose, hill(dose)))
    assert (row.n, row.min_dose) == (12, 0.05)
    assert (row.ssr, row.emin, row.emax, row.ec50, row.slope) == pytest.approx(
        (12, 8, 96, 0.4, -1.7)
    )


@pytest.mark.parametrize("models", ["", "hill"])
def test_constant_responses_are_flat_with_no_ec50_or_r2(models):
    row = fit(DOSES, np.full(10, 73.1), models=models)
    assert (row.status, row.model, row.emin, row.emax, row.ssr) == ("ok", "flat", 73.1, 73.1, 0)
    assert np.isnan([row.ec50, row.r2]).all()
    assert (row.p_value, row.active) == (1, False)


def test_noise_is_flat_with_no_ec50():
    row = fit(*paired(DOSES, np.full(10, 60.0), 3))
    assert (row.model, row.emin, row.r2, row.active) == ("flat", pytest.approx(60), 0, False)
    assert np.isnan(row.ec50)


@pytest.mark.parametrize("models", ["", "hill"])
def test_an_ec50_beyond_the_doses_is_flagged_and_has_no_upper_limit(models):
    row = fit(*paired(DOSES, hill(DOSES, 0, 100, 350, -1), 0.5), models=models)
    assert row.ec50 == pytest.approx(350, rel=1e-4)
    assert {"ec50_above_doses", "no_plateau"} <= row.flags
    assert row.ec50_high == row.ec90_high == np.inf


@pytest.mark.parametrize("slope", [2.0, -2.0])
def test_the_slope_gives_the_direction_and_ecx_rises_either_way(slope):
    row = fit(*paired(DOSES, hill(DOSES, slope=slope)))
    assert (row.emin, row.emax, row.slope) == pytest.approx((8, 96, slope))
    assert (row.ec10, row.ec50, row.ec90) == pytest.approx((0.4 / 3, 0.4, 1.2))
    assert np.sign(row.effect) == np.sign(slope)
    assert row.active
    assert not row.flags


def test_missing_points_are_counted_and_the_rest_are_fitted():
    dose, response = paired(DOSES, hill(DOSES))
    response[4:6], dose[8:10] = (np.nan, np.inf), (np.nan, -1)
    row = fit(dose, response)
    assert (row.n, row.n_missing, row.ec50) == (16, 4, pytest.approx(0.4))
    assert np.flatnonzero(np.isnan(row.weights)).tolist() == [4, 5, 8, 9]


@pytest.mark.parametrize(
    ("dose", "response"),
    [([], []), ([1, 2, 3], [np.nan] * 3), ([1, 10], [70, 30]), ([0] * 6, [1, 2, 3, 4, 5, 6])],
)
def test_too_few_points_is_a_status(dose, response):
    row = fit(dose, response)
    assert (row.status, row.model, row.active) == ("too_few_points", "", False)
    assert row.n + row.n_missing == len(dose)


def test_a_step_is_fitted_between_its_doses_with_the_slope_on_its_bound():
    row = fit(3 * 2.0 ** np.arange(8), [80] * 4 + [10] * 4)
    assert (row.ec50, row.slope) == pytest.approx((np.sqrt(24 * 48), -10))
    assert "slope_on_bound" in row.flags
    assert 24 < row.ec50_low < row.ec50_high < 48


def test_the_absolute_ic50_is_not_the_relative_ec50():
    partial = fit(*paired(DOSES, hill(DOSES, 30, 100, 2, -1)))
    assert (partial.ec50, partial.ic50) == pytest.approx((2, 5))
    shallow = fit(*paired(DOSES, hill(DOSES, 65, 100, 2, -1)))
    assert (shallow.ec50, np.isnan(shallow.ic50)) == (pytest.approx(2), True)
    assert "ic50_not_reached" in shallow.flags


@pytest.mark.parametrize("fixed", [{}, {"beta": 150}])
def test_an_exponential_beats_hill_on_its_own_data_and_has_a_half_effect_dose(fixed):
    dose = np.array([0, 1, 2, 3, 5, 8, 11.0])
    row = fit(*paired(dose, 150 * np.exp(-0.3 * dose)), fixed=fixed, ic50_level=50)
    assert (row.model, row.slope < 0) == ("exponential", True)
    assert (row.beta, row.rate, row.ssr) == pytest.approx((150, -0.3, 14))
    assert (row.ec50, row.ec90, row.ic50) == pytest.approx(np.log([2, 10, 3]) / 0.3)
