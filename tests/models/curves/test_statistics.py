import numpy as np
import pytest
from scipy import stats
from scipy.optimize import curve_fit, least_squares

from benchmarks.curves_data import ELEVEN_DOSES, on_one_design, simulate
from skerry.models.curves.calls import JUDGED, call_active
from skerry.models.curves.fitting import fit_curves
from skerry.models.curves.options import CurveOptions
from tests.models.curves.one_curve import DOSES, fit, hill, paired

WIGGLE = np.array([0.9, -1.2, 0.3, 1.5, -0.6, -1.0, 0.8, 0.1, -1.1, -0.4])


def screen(dose, responses, sd=None, **given):
    options = CurveOptions(**given)
    found = fit_curves(on_one_design(dose, responses, sd), options, 1).columns
    return found, call_active(found, options)[0]


@pytest.mark.parametrize(
    ("dose", "sd", "models"),
    [
        (ELEVEN_DOSES, None, ""),
        (10.0 ** np.arange(6), None, "hill,flat"),
        (np.repeat([0, 1, 5, 25.0], 3), None, ""),
        (2.0 ** np.arange(8), np.geomspace(1, 8, 8), "hill,flat"),
    ],
)
def test_p_values_of_noise_are_as_rare_as_they_say(dose, sd, models):
    noise = np.random.default_rng(1).normal(0, 1 if sd is None else sd, (30_000, len(dose)))
    p = screen(dose, noise, sd, models=models)[0]["p_value"]
    for level in (0.05, 0.01, 0.001):
        low, high = stats.poisson.ppf([0.001, 0.999], np.array([0.7, 1]) * level * len(p))
        assert low <= np.sum(p <= level) <= high


def test_few_calls_are_false_and_clear_responses_are_called_with_honest_intervals():
    responses, ec50 = simulate(20_000, ELEVEN_DOSES, 0.1, np.random.default_rng(2))
    (found, active), real = screen(ELEVEN_DOSES, responses), ec50 > 0
    assert np.mean(~real[active]) < 0.06
    assert active[real].mean() > 0.95
    assert (
        0.93 < np.mean((found["ec50_low"] < ec50) & (ec50 < found["ec50_high"]), where=real) < 0.98
    )
    assert np.mean(found["model"][~real] == "flat") > 0.94
    assert np.mean(found["model"] == "bell") < 0.005


@pytest.mark.parametrize(
    ("dose", "share", "shape", "least"),
    [
        (ELEVEN_DOSES, 0.1, {"size": (15, 15), "slopes": (4, 10)}, 0.98),
        (10.0 ** np.arange(6), 0.1, {}, 0.95),
        (2.0 ** np.arange(8), 0.02, {}, 0.93),
    ],
)
def test_steep_responses_and_short_designs_are_called(dose, share, shape, least):
    responses, ec50 = simulate(20_000, dose, share, np.random.default_rng(5), **shape)
    active, real = screen(dose, responses)[1], ec50 > 0
    assert np.mean(~real[active]) < 0.07
    assert active[real].mean() > least


@pytest.mark.parametrize("dose", [ELEVEN_DOSES, 10.0 ** np.arange(6)])
def test_wild_readings_do_not_become_false_calls(dose):
    responses, ec50 = simulate(20_000, dose, 0.03, np.random.default_rng(6), wild=0.1)
    active, real = screen(dose, responses)[1], ec50 > 0
    assert np.mean(~real[active]) < 0.07
    assert active[real].mean() > 0.6


def test_screens_of_pure_noise_seldom_have_a_call():
    noise = simulate(60_000, 3.0 ** np.arange(8), 0, np.random.default_rng(7))[0]
    found = screen(3.0 ** np.arange(8), noise)[0]
    called = [
        call_active({name: found[name][i::400] for name in JUDGED}, CurveOptions())[0].any()
        for i in range(400)
    ]
    assert np.sum(called) <= stats.binom.ppf(0.99, 400, 0.05)


def test_calls_do_not_depend_on_the_order_of_curves_or_on_the_unit():
    responses = simulate(2000, DOSES, 0.1, np.random.default_rng(8), size=(3, 30), wild=0.05)[0]
    active = screen(DOSES, responses)[1]
    assert 50 < active.sum() < 250
    assert np.array_equal(screen(DOSES, responses[::-1] / 100)[1][::-1], active)


def judged(p):
    given = {"p_value": p, "p_rest": p, "p_untreated": np.nan, "effect": 9.0, "threshold": 3.0}
    given |= {"p_spike": 1.0, "spread": 1.0, "n": 10, "flags": ""}
    return {name: np.broadcast_to(values, len(p)) for name, values in given.items()}


def test_q_values_in_one_stratum_are_storeys():
    p = np.random.default_rng(3).random(200) ** 2
    active, q = call_active(judged(np.append(p, np.nan)), CurveOptions())
    nulls = (np.sum(p > 0.05) + 1) / 0.95 / 200
    expected = nulls * stats.false_discovery_control(np.where(p > 0.05, 1, p))
    assert q[:-1] == pytest.approx(np.where(p > 0.05, 1, expected))
    assert active.tolist() == [*(q[:-1] <= 0.05), False]


def test_an_effect_must_exceed_the_noise_or_else_the_users_threshold():
    dose = np.repeat(DOSES, 40)
    steps = np.array([[-10], [10], [40.0]]) * (dose > 0.3)
    responses = np.random.default_rng(9).normal(100 + steps, [[1], [5], [20.0]])
    assert screen(dose, responses)[1].tolist() == [True, False, False]
    assert screen(dose, responses, threshold=20)[1].tolist() == [False, False, True]


def test_the_tests_of_one_reading_and_of_the_rest_are_t_tests():
    spiked = 100 + WIGGLE + 6 * (np.arange(10) == 4)
    alone = stats.ttest_ind(spiked[4:5], np.delete(spiked, 4)).pvalue
    assert fit(DOSES, spiked).p_spike == pytest.approx(8 * alone)
    response = hill(DOSES, ec50=20) + WIGGLE
    row = fit(DOSES, response, models="hill")
    shape = hill(DOSES, row.emin, row.emax, row.ec50, row.slope)
    rest = stats.pearsonr(shape[:-1], response[:-1], alternative="greater").pvalue
    assert (row.p_rest, row.spread) == pytest.approx((rest, response.std()))


@pytest.mark.parametrize("slope", [-2.5, 2.5])
def test_six_points_do_not_get_a_simpler_model_that_plainly_misses_them(slope):
    dose = np.geomspace(0.01, 10, 6)
    row = fit(dose, hill(dose, 40, 100, 0.3, slope) + WIGGLE[:6] / 2)
    assert (row.model, row.ec50, row.active) == ("hill", pytest.approx(0.3, rel=0.05), True)


def test_four_points_get_a_shape_only_if_it_fits():
    assert fit([0.01, 0.1, 1, 10], [100, 98, 101, 99]).model == "flat"
    assert 0.3 < fit([0.01, 0.1, 1, 10], [100, 85, 30, 3]).ec50 < 0.7


@pytest.mark.parametrize("where", range(10))
@pytest.mark.parametrize("loss", ["squares", "robust"])
def test_one_wild_reading_is_neither_active_nor_a_bell(where, loss):
    row = fit(DOSES, 100 + WIGGLE + 60 * (np.arange(10) == where), loss=loss)
    assert not row.active
    assert row.model != "bell"


def test_an_effect_at_the_top_dose_is_active_if_replicated_or_begun():
    replicated = fit(*paired(DOSES, 100 - 60.0 * (DOSES == 40)))
    assert replicated.active
    assert "single_dose" in replicated.flags
    assert fit(DOSES, 100 + WIGGLE - np.append(np.zeros(8), [12, 60])).active


def test_a_bell_that_returns_to_its_baseline_is_active():
    row = fit(ELEVEN_DOSES, [1, -2, 1, 12, 61, 93, 90, 49, 7, 2, -1])
    assert (row.model, row.active) == ("bell", True)


def test_the_ec50_interval_ends_where_the_profile_f_test_rejects():
    response = hill(DOSES) + 4 * WIGGLE
    row = fit(DOSES, response, models="hill")
    for end in (row.ec50_low, row.ec50_high):
        refit = least_squares(
            lambda p, end=end: hill(DOSES, p[0], p[1], end, p[2]) - response, [8, 96, -1.7]
        )
        assert (2 * refit.cost / row.ssr - 1) * 6 == pytest.approx(
            stats.f.ppf(0.95, 1, 6), rel=0.02
        )


def test_the_other_intervals_are_scipys_on_the_log_scale():
    def model(dose, emin, emax, log_ec90, log_steepness):
        steepness = np.exp(log_steepness)
        return hill(dose, emin, emax, np.exp(log_ec90) / 9 ** (1 / steepness), -steepness)

    response = hill(DOSES) + 2 * WIGGLE
    row = fit(DOSES, response, models="hill")
    best, covariance = curve_fit(model, DOSES, response, [8, 96, 0, 0.5])
    low, high = stats.t.interval(0.95, 6, best, np.sqrt(np.diag(covariance)))
    ours = row.emin_low, row.emax_low, np.log(row.ec90_low), np.log(-row.slope_high)
    assert ours == pytest.approx(low, abs=1e-3)
    ours = row.emin_high, row.emax_high, np.log(row.ec90_high), np.log(-row.slope_low)
    assert ours == pytest.approx(high, abs=1e-3)


def test_a_slope_that_the_data_cannot_give_is_1_and_does_not_narrow_the_intervals():
    response = 100 + 3 * WIGGLE[::-1] - np.append(np.zeros(8), [5, 26])
    chosen, free = fit(DOSES, response), fit(DOSES, response, models="hill")
    assert chosen.model == "hill3"
    assert chosen.ec50_low <= free.ec50_low < free.ec50_high <= chosen.ec50_high
    assert chosen.slope_low < -1 < chosen.slope_high


def test_a_steep_slope_is_found_if_the_noise_allows_and_else_the_intervals_hold_the_plateau():
    dose = np.logspace(-4, 3, 8)
    truth = hill(dose, 1, 1000, 0.01, 2.75)
    for noise in np.random.default_rng(1).uniform(-0.1, 0.1, (15, len(dose))):
        response = truth * (1 + noise)
        plain, weighted = fit(dose, response), fit(dose, response, 0.058 * response)
        assert plain.emin_low < 1 < plain.emin_high
        assert weighted.model == "hill"
        assert (weighted.emin, weighted.slope) == pytest.approx((1, 2.75), rel=0.15)


@pytest.mark.parametrize("error", [45, -45, 1e6])
@pytest.mark.parametrize("where", [2, 7])
def test_the_robust_loss_names_an_outlier_and_fits_as_if_it_were_missing(where, error):
    response, spoilt = hill(DOSES) + WIGGLE, np.arange(10) == where
    row = fit(DOSES, response + error * spoilt, loss="robust")
    assert row.weights.tolist() == (1.0 - spoilt).tolist()
    assert (row.n_discounted, row.flags, row.active) == (1, {"outliers"}, True)
    assert row.ec50 == pytest.approx(fit(DOSES[~spoilt], response[~spoilt]).ec50)


def test_the_robust_loss_leaves_noise_alone_and_does_not_flatter_it():
    noise = np.random.default_rng(4).standard_normal((4000, 11))
    found, _ = screen(ELEVEN_DOSES, noise, loss="robust")
    assert np.mean(found["n_discounted"] > 0) < 0.02
    assert np.mean(found["p_value"] < 0.01) < 0.013
