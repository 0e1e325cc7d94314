"""Shared fits, fold shifts and repeats, against SciPy and in simulation."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq, least_squares

from benchmarks.curves_comparisons import SHARING, compared, paired, potency_scores, shift_scores
from benchmarks.curves_data import ragged, read_rows
from benchmarks.curves_lab import LABS, Lab
from skerry.models.curves.fitting import fit_curves
from skerry.models.curves.formulas import predict
from skerry.models.curves.noise import Noise
from skerry.models.curves.options import parse_options
from skerry.models.curves.scale import Scale
from tests.models.curves.one_curve import DOSES, fit, hill

NAMES = ("emin", "emax", "ec50", "slope")
TRIPLE = np.repeat(DOSES, 3)


def together(curves, share=(), repeat=None, **given):
    """Fit one group, whose first curve is the reference, with plain noise."""
    batch = replace(ragged(curves), group=np.zeros(len(curves), np.int64), repeat=repeat)
    options = parse_options({"compare": "line=first", "share": share} | given)
    return fit_curves(batch, options, 1, Noise(Scale(100, 0))).columns


def noisy(seed, *shapes, dose=TRIPLE, sd=3):
    rng = np.random.default_rng(seed)
    return [(dose, rng.normal(hill(dose, **shape), sd)) for shape in shapes]


def scipy_fit(curves, share, start, shift=None):
    """Return rows of `NAMES` and the sum of squares. `shift` holds ln(last EC50 / first)."""
    sizes = [1 if name in share else len(curves) for name in NAMES]
    sizes[2] -= shift is not None

    def rows(x):
        parts = np.split(x, np.cumsum(sizes)[:-1])
        parts[2] = np.exp(parts[2] if shift is None else [*parts[2], parts[2][0] + shift])
        return np.array([np.resize(part, len(curves)) for part in parts])

    def residuals(x):
        pairs = zip(curves, rows(x).T, strict=True)
        return np.concatenate([(hill(c[0], *p) - c[1]) / (*c, 1)[2] for c, p in pairs])

    first = [start[0], start[1], np.log(start[2]), start[3]]
    x = np.concatenate([np.resize(each, size) for each, size in zip(first, sizes, strict=True)])
    best = least_squares(residuals, x, xtol=1e-14, ftol=1e-14, gtol=1e-14)
    return rows(best.x), 2 * best.cost


@pytest.mark.parametrize("share", [*SHARING, ("slope",), ("emin",), ("emax", "slope")], ids=str)
@pytest.mark.parametrize("size", [2, 5])
@pytest.mark.parametrize("slope", [-1.3, 1.3])
def test_a_shared_fit_is_the_least_squares_one(share, size, slope):
    ec50 = np.geomspace(0.05, 3, size)
    curves = noisy(size, *({"ec50": x, "slope": slope, "emin": 5 + 2 * x} for x in ec50))
    found = together(curves, share)
    rows, ssr = scipy_fit(curves, share, (8, 96, ec50, slope))
    assert np.array([found[name] for name in NAMES]) == pytest.approx(rows, rel=2e-4)
    assert found["ssr"].sum() == pytest.approx(ssr)
    assert found["ratio"][1:] == pytest.approx(rows[2, 1:] / rows[2, 0], rel=1e-4)


def test_sds_weigh_one_curve_against_another():
    curves = noisy(1, {"ec50": 0.1}, {"ec50": 1, "emin": 20})
    curves = [(*curve, np.full(30, sd)) for curve, sd in zip(curves, (1, 5), strict=True)]
    rows = scipy_fit(curves, ["emin"], (8, 96, 0.4, -1.7))[0]
    assert together(curves, "emin")["emin"] == pytest.approx(rows[0], rel=1e-4)


@pytest.mark.parametrize("share", SHARING, ids=str)
def test_s_alba_is_fitted_and_compared_as_scipy_does_it(reference_data, share):
    table = read_rows(reference_data / "curves/classic/classic_long.csv")
    curves = [
        np.array([(r["dose"], r["response"]) for r in table if r["curve"] == name], float).T
        for name in ("S.alba:Glyphosate", "S.alba:Bentazone")
    ]
    found = together([tuple(curve) for curve in curves], share)
    rows, ssr = scipy_fit(curves, share, (0.8, 3.8, 40, -3))
    assert np.array([found[name] for name in NAMES]) == pytest.approx(rows, rel=1e-4)
    assert found["ssr"].sum() == pytest.approx(ssr)
    assert found["ratio_low"][1] < found["ratio"][1] < found["ratio_high"][1] < 0.7


@pytest.mark.parametrize("share", SHARING, ids=str)
@pytest.mark.parametrize("size", [2, 4])
def test_with_equal_noise_the_interval_and_tests_are_those_of_extra_sums_of_squares(share, size):
    rng, wiggle = np.random.default_rng(3), np.tile([-4, 0, 4], len(DOSES))
    ec50 = np.geomspace(0.3, 0.42, size)
    curves = [(TRIPLE, rng.normal(hill(TRIPLE, ec50=x), 1) + wiggle) for x in ec50]
    found, start = together(curves, share), (8, 96, 0.4, -1.7)
    least, dof = scipy_fit(curves, share, start)[1], size * 26 + (size - 1) * len(share)

    def p_value(shift):
        rise = scipy_fit(curves, share, start, shift)[1] - least
        return stats.f.sf(rise / least * dof, 1, dof)

    best = np.log(found["ratio"][-1])
    ends = [brentq(lambda x: p_value(x) - 0.05, best + 1e-3 * s, best + s) for s in (-1, 1)]
    own = np.log([found["ratio_low"][-1], found["ratio_high"][-1]])
    assert own - best == pytest.approx(ends - best, rel=0.06)
    assert np.log(found["ratio_p_value"][-1]) == pytest.approx(np.log(p_value(0)), rel=0.15)
    if share:
        apart, extra = scipy_fit(curves, (), start)[1], (size - 1) * len(share)
        expected = stats.f.sf((least - apart) / extra / apart * size * 26, extra, size * 26)
        assert found["p_shared"] == pytest.approx([expected] * size, rel=0.03)


def test_a_curve_that_does_not_respond_has_a_least_shift_only_if_it_is_given_a_plateau():
    curves = noisy(4, {"ec50": 0.1}, {"ec50": 1e6})
    alone, shared = together(curves), together(curves, "emin,emax,slope")
    assert (alone["comparison"][1], np.isnan(alone["ratio"][1])) == ("no_response", True)
    assert (shared["ratio_low"][1] > 40 / 0.1, shared["ratio_high"][1]) == (True, np.inf)
    assert (shared["ec50_low"][1] > 40, shared["ec50_high"][1]) == (True, np.inf)
    assert shared["ratio_p_value"][1] < 1e-10
    assert together(curves, fixed={"emin": 8})["ratio_low"][1] > 100
    backwards = together(curves[::-1], "emin,emax,slope")
    assert (backwards["ratio_low"][1], backwards["ratio_high"][1] < 0.1 / 40) == (0, True)


def test_an_unseen_plateau_leaves_the_shift_open_until_it_is_shared():
    curves = noisy(5, {"ec50": 0.1, "slope": -1}, {"ec50": 150, "slope": -1})
    assert together(curves)["ratio_high"][1] == np.inf
    shared = together(curves, "emin,emax,slope")
    assert 1000 < shared["ratio_low"][1] < 1500 < shared["ratio_high"][1] < 2500


def test_curves_that_cannot_be_compared_say_why_and_keep_their_own_fits():
    curves = noisy(6, {}, {"slope": 1.7}, {"ec50": 2}, {})
    curves[3] = DOSES[:2], hill(DOSES[:2])
    found = together(curves, "emin,emax,slope")
    assert list(found["comparison"]) == ["", "opposite", "ok", "not_fitted"]
    assert list(np.isnan(found["ratio"])) == [True, True, False, True]
    assert found["slope"][1] == pytest.approx(fit(*curves[1]).slope)
    assert list(together(curves[::-1])["comparison"][1:]) == ["reference_not_fitted"] * 3


def test_sharing_that_the_data_refute_is_flagged():
    found = together(noisy(7, {}, {"emin": 40}), "emin")
    assert all("sharing_rejected" in flags for flags in found["flags"])
    assert "sharing_rejected" not in "".join(together(noisy(7, {}, {"ec50": 2}), "emin")["flags"])


def test_a_hook_shares_its_first_phase():
    dose = np.repeat(np.geomspace(1e-3, 1e3, 16), 2)
    bell = {"emin": 8, "emax": 96, "ec50": 0.05, "slope": -1.7, "width": 900, "return_slope": 1.5}
    wiggle = np.tile([-1, 1], 16)
    curves = [(dose, hill(dose) + wiggle), (dose, predict("bell", bell, dose) + wiggle)]
    found = together(curves, "emin,slope")
    assert list(found["model"]) == ["hill", "bell"]
    assert (found["ratio"][1], found["width"][1]) == pytest.approx((0.125, 900), rel=1e-3)


def test_a_shift_does_not_depend_on_units_or_on_other_groups():
    curves = paired(Lab(), 40, np.random.default_rng(8))[0]
    options = parse_options({"compare": "a=b", "share": "emin,slope"})
    found = fit_curves(curves, options, 1, Noise()).columns
    scaled = replace(curves, dose=curves.dose * 1e-9, response=curves.response * 1e5)
    few = replace(curves, offsets=curves.offsets[:7], group=curves.group[:6])
    for name in ("ratio", "ratio_low", "ratio_p_value"):
        other = fit_curves(scaled, options, 1, Noise()).columns[name]
        assert other == pytest.approx(found[name], rel=1e-4, nan_ok=True)
        assert fit_curves(few, options, 1, Noise()).columns[name][5] == found[name][5]


@pytest.mark.parametrize("name", ["proportional, single wells", "3 days, shifts of 0.15 log"])
def test_intervals_of_shifts_cover_and_the_test_holds_its_level(name):
    curves, ratio = paired(LABS[name], 1500, np.random.default_rng(9))
    for share in SHARING[::2]:
        covered, false = shift_scores(compared(curves, share), ratio)
        assert (covered, false) == pytest.approx((0.95, 0.05), abs=0.02)


def test_the_ic50_and_the_benchmark_dose_have_limits_that_hold():
    scores = potency_scores(Lab(), 2000, np.random.default_rng(10))
    assert scores == pytest.approx((0.95, 0.95), abs=0.02)


def test_the_interval_of_the_ic50_is_that_of_the_curve_written_in_terms_of_it():
    ((dose, response),) = noisy(11, {"emin": 30})
    found = together([(dose, response)])

    def residuals(p):
        ec50 = np.exp(p[2]) * ((50 - p[0]) / (p[1] - 50)) ** (-1 / p[3])
        return hill(dose, p[0], p[1], ec50, p[3]) - response

    best = least_squares(residuals, [30, 96, 0, -1.7])
    error = np.sqrt(np.linalg.inv(best.jac.T @ best.jac)[2, 2] * 2 * best.cost / 26)
    ends = np.exp(stats.t.interval(0.95, 26, best.x[2], error))
    assert (*found["ic50_low"], *found["ic50_high"]) == pytest.approx(ends, rel=1e-3)


@pytest.mark.parametrize("slope", [-1.7, 1.7])
@pytest.mark.parametrize("bmr", ["1sd", "2.5 SD", "10%", 15])
def test_the_benchmark_dose_changes_the_response_by_the_benchmark(bmr, slope):
    row = fit(*noisy(12, {"slope": slope, "emin": 40})[0], bmr=bmr)
    start = row.emax if slope < 0 else row.emin
    change = {"1sd": row.noise, "2.5 SD": 2.5 * row.noise, "10%": start / 10, 15: 15}[bmr]
    reached = hill(row.bmd, row.emin, row.emax, row.ec50, row.slope)
    assert (reached - start, row.bmr) == pytest.approx([change * np.sign(slope)] * 2)
    assert 0 < row.bmdl < row.bmd < row.bmdu < row.ec50


def days(*ec50s):
    """Return a curve with a repeat for each EC50, which is exactly that repeat's fit."""
    dose = np.repeat(DOSES, 2)
    parts = [hill(dose, ec50=ec50) + np.tile([-1, 1], len(DOSES)) for ec50 in ec50s]
    return np.tile(dose, len(ec50s)), np.concatenate(parts)


@pytest.mark.parametrize("share", SHARING[::2], ids=str)
@pytest.mark.parametrize("second", [(0, 1, 2), (3, 4, 5)], ids=["paired", "unpaired"])
def test_repeats_give_geometric_means_with_t_intervals(second, share):
    first, other = np.array([0.1, 0.3, 0.16]), np.array([0.5, 2.1, 0.7])
    repeat = np.repeat([0.0, 1, 2, *second], 20)
    found = together([days(*first), days(*other)], share, repeat)
    ends = np.exp(stats.ttest_1samp(np.log(first), 0).confidence_interval())
    own = [found[name][0] for name in ("ec50", "ec50_low", "ec50_high")]
    assert own == pytest.approx([stats.gmean(first), *ends], rel=1e-4)
    assert found["ic50"][0] == pytest.approx(stats.gmean(first) * (46 / 42) ** (1 / 1.7), rel=1e-4)
    logs = np.log(other), np.log(first)
    test = stats.ttest_ind(*logs, equal_var=False) if second[0] else stats.ttest_rel(*logs)
    own = [found[name][1] for name in ("ratio_low", "ratio_high", "ratio_p_value")]
    assert own == pytest.approx([*np.exp(test.confidence_interval()), test.pvalue], rel=1e-3)


def test_a_repeat_with_no_potency_leaves_the_pooled_fit_and_a_flag():
    found = together([days(1, 2, 3), days(5, 10, 100)], repeat=np.repeat([0.0, 1, 2] * 2, 20))
    assert ["repeats_pooled" in flags for flags in found["flags"]] == [False, True]
    assert found["ec50"][1] == found["ec50_pooled"][1]
    assert found["ratio"][1] == pytest.approx(found["ec50"][1] / found["ec50_pooled"][0])
    assert found["ratio_low"][1] < found["ratio"][1] < found["ratio_high"][1]
