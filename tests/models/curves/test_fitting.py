import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import least_squares

from benchmarks.curves_data import SCREENS, misses, ragged, read_curves, read_rows
from skerry.models.curves.fitting import fit_curves
from skerry.models.curves.formulas import PARAMETERS, predict
from skerry.models.curves.noise import Noise
from skerry.models.curves.options import CurveOptions
from skerry.models.curves.scale import Scale
from tests.models.curves.one_curve import DOSES, fit, hill, paired

DENSE = np.append(0, np.geomspace(0.001, 100, 16))
LOGISTIC = {"emin": 5.0, "emax": 90.0, "ec50": 0.08}
TRUTHS = [
    ("exponential", {"beta": 1.5, "rate": 0.04}),
    ("exponential", {"beta": -70.0, "rate": -0.2}),
    ("hill3", LOGISTIC | {"slope": 1.0}),
    ("hill", LOGISTIC | {"slope": -0.6}),
    ("hill5", LOGISTIC | {"slope": 2.0, "asymmetry": 0.3}),
    ("hill5", LOGISTIC | {"slope": -0.9, "asymmetry": 4.0}),
    ("bell", LOGISTIC | {"slope": 1.5, "width": 90.0, "return_slope": 2.5}),
    ("bell", LOGISTIC | {"slope": -3.0, "width": 30.0, "return_slope": 1.0}),
]


@pytest.mark.parametrize(("model", "truth"), TRUTHS)
@pytest.mark.parametrize("gap", [0, 0.1])
def test_each_model_is_chosen_and_recovered_from_its_own_data(model, truth, gap):
    named = "hill3,hill" * (model == "hill3")  # by default, a slope of 1 is still estimated
    row = fit(*paired(DENSE, predict(model, truth, DENSE), gap), models=named)
    assert (row.model, row.active) == (model, True)
    assert {name: getattr(row, name) for name in PARAMETERS[model]} == pytest.approx(
        truth, rel=1e-5
    )


@pytest.mark.parametrize(("model", "truth"), TRUTHS)
def test_area_ic50_and_ecx_agree_with_the_curve(model, truth):
    level = float(predict(model, truth, 0.1))
    row = fit(DENSE, predict(model, truth, DENSE), ic50_level=level, ecx=[25])
    ends = np.log([0.001, 100])
    area = quad(lambda x: predict(model, truth, np.exp(x)), *ends)[0] / np.ptp(ends)
    assert (row.auc, row.ic50) == (pytest.approx(area, rel=5e-3), pytest.approx(0.1, rel=1e-5))
    if model != "bell" and truth.get("rate", -1) < 0:
        start, end, quarter, half = predict(model, truth, [0, 1e30, row.ec25, row.ec50])
        assert (np.array([quarter, half]) - start) / (end - start) == pytest.approx([0.25, 0.5])


def mixed_curves(count, rng, with_sd=False):
    curves = []
    for _ in range(count):
        model, truth = TRUTHS[rng.integers(len(TRUTHS))]
        dose = rng.choice(DENSE, rng.integers(5, 30)) * rng.uniform(0.5, 1)
        sd = rng.uniform(1, 3, len(dose)) * rng.choice([0.3, 3, 100])
        response = predict(model, truth, dose) + sd * rng.standard_t(4, len(dose))
        curves.append((dose, response, sd)[: 2 + with_sd])
    return curves


@pytest.mark.parametrize(
    "options",
    [{}, {"loss": "robust"}, {"bounds": {"emin": (0, None)}}, {"preset": "paper"}],
    ids=str,
)
@pytest.mark.parametrize("with_sd", [False, True])
def test_a_fit_does_not_depend_on_its_batch_or_its_row_order(options, with_sd):
    rng, options = np.random.default_rng(2), CurveOptions(**options)
    curves = mixed_curves(3 if options.preset == "paper" else 40, rng, with_sd)
    noise = Noise(Scale(100, 0), 0.5, 0.3, 2.0, 0.6, 0.6, 8.0, 1e-3, 3.0, 0.05)
    together = fit_curves(ragged(curves), options, 7, noise).columns
    for number, curve in enumerate(curves):
        shuffled = rng.permutation(np.transpose(curve)).T
        for name, values in fit_curves(ragged([shuffled]), options, 7, noise).columns.items():
            np.testing.assert_array_equal(values, together[name][[number]], name)


@pytest.mark.parametrize(("per_dose", "per_response"), [(1e-6, 1), (1e6, 0.01), (1e-90, 1e90)])
def test_units_change_nothing_but_the_units(per_dose, per_response):
    curves = mixed_curves(300, np.random.default_rng(3))
    plain = fit_curves(ragged(curves), CurveOptions(untreated=100), 1).columns
    scaled = ragged([(x * per_dose, y * per_response) for x, y in curves])
    found = fit_curves(scaled, CurveOptions(untreated=100 * per_response), 1).columns
    assert found["model"].tolist() == plain["model"].tolist()
    assert found["flags"].tolist() == plain["flags"].tolist()
    units = {
        "ec50": per_dose,
        "emax": per_response,
        "ssr": per_response**2,
        "slope": 1,
        "p_value": 1,
    }
    for name, unit in units.items():
        np.testing.assert_allclose(found[name] / unit, plain[name], rtol=1e-5, err_msg=name)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"loss": "robust"},
        {"models": "bell"},
        {"models": "flat", "loss": "robust"},
        {"models": "exponential", "fixed": {"rate": 1e30}},
        {"fixed": {"emin": 0, "emax": 1, "ec50": 1, "slope": -1e9}},
        {"preset": "paper"},
    ],
    ids=str,
)
def test_no_curve_stops_a_batch(options):
    rng, curves = np.random.default_rng(4), []
    odd = np.array(
        [0, 1, 1, 2, -1, 1 + 1e-15, 5e-324, 1e-300, 1e300, -1e308, 1e308, np.nan, np.inf]
    )
    for _ in range(10 if "preset" in options else 1500):
        values = rng.lognormal(0, rng.choice([1e-12, 1, 30]), (3, rng.integers(14)))
        spoilt = rng.random(values.shape) < rng.choice([0, 0.1, 0.9], (3, 1))
        curves.append(np.where(spoilt, rng.choice(odd, values.shape), values))
    found = fit_curves(ragged(curves), CurveOptions(**options), 1).columns
    ok = found["status"] == "ok"
    assert ok.any()
    assert (found["emin"] <= found["emax"])[ok].all()
    assert ((found["p_value"] >= 0) & (found["p_value"] <= 1))[ok].all()
    assert np.isnan(found["p_value"][~ok]).all()


def test_an_empty_batch_has_the_usual_columns():
    one = ragged([(DOSES, hill(DOSES))])
    empty = type(one)(one.offsets[:1], one.dose[:0], one.response[:0])
    found, usual = (fit_curves(batch, CurveOptions(), 1).columns for batch in (empty, one))
    assert [(k, v.dtype) for k, v in found.items()] == [(k, v.dtype) for k, v in usual.items()]


def test_a_curve_of_many_points_is_fitted():
    rng = np.random.default_rng(5)
    dose = rng.lognormal(0, 3, 70_000)
    row = fit(dose, hill(dose) + rng.normal(0, 2, len(dose)), models="hill")
    assert (row.ec50, row.slope, row.noise) == pytest.approx((0.4, -1.7, 2), rel=0.01)


def test_four_points_that_plainly_fall_are_not_called_flat():
    row = fit([0.1, 1, 10, 100], [99, 80, 24, 3])
    assert (row.slope < 0, 1 < row.ec50 < 10, "few_points" in row.flags) == (True, True, True)


@pytest.mark.parametrize(
    "bounds",
    [
        {"emin": (20, 30), "emax": (80, 90), "ec50": (0.01, 10), "slope": (-5, -0.2)},
        {"emin": (0, 5), "emax": (0, 200), "ec50": (0.6, 3), "slope": (-1.2, -0.2)},
        {"emin": (0, 50), "emax": (99, 120), "ec50": (0.001, 0.2), "slope": (-20, -3)},
    ],
)
def test_a_bounded_and_weighted_fit_is_as_good_as_scipys(bounds):
    rng = np.random.default_rng(6)
    sd = rng.uniform(1, 6, 10)
    response = hill(DOSES) + sd * rng.standard_normal(10)
    row = fit(DOSES, response, sd, models="hill", bounds=bounds)
    box = np.transpose(list(bounds.values()))
    best = min(
        2 * least_squares(lambda p: (hill(DOSES, *p) - response) / sd, start, bounds=box).cost
        for start in rng.uniform(*box, (5, 4))
    )
    assert row.ssr == pytest.approx(best, rel=1e-6)
    assert all(low <= getattr(row, name) <= high for name, (low, high) in bounds.items())
    assert "on_bound" in row.flags


@pytest.mark.parametrize("slope", [1.7, -1.7])
def test_fixed_values_are_kept_exactly_and_are_certain(slope):
    fixed = {"emin": 0.0, "emax": 100.0, "steepness": 1.5}
    row = fit(*paired(DOSES, hill(DOSES, slope=slope)), fixed=fixed, models="hill")
    assert (row.emin, row.emax, row.slope) == (0, 100, np.copysign(1.5, slope))
    assert (row.emax_low, row.emax_high) == pytest.approx((100, 100))
    assert not row.flags


def test_a_response_in_the_forbidden_direction_is_flat_and_inactive():
    row = fit(*paired(DOSES, hill(DOSES)), bounds={"slope": (0, None)})
    assert (row.model, row.active) == ("flat", False)


def test_a_point_without_an_sd_takes_the_mean_of_the_others():
    response, sd = hill(DOSES) + np.sin(np.arange(10)), np.array([0, np.nan, *[1, 3] * 4])
    assert fit(DOSES, response, sd).ssr == fit(DOSES, response, [2, 2, *sd[2:]]).ssr


def test_the_paper_preset_evolves_the_right_family():
    dose = np.linspace(0, 2, 10)
    grown = fit(dose, 1.5 * np.exp(2.75 * dose), preset="paper")
    assert (grown.model, grown.beta, grown.rate) == (
        "exponential",
        pytest.approx(1.5, rel=0.05),
        pytest.approx(2.75, rel=0.01),
    )
    fallen = fit(DOSES * 1e3, hill(DOSES), preset="paper")  # growth overflows at these doses
    assert fallen.model == "hill"
    assert (fallen.ec50, fallen.slope) == pytest.approx((400, -1.7), rel=0.01)


@pytest.mark.parametrize("name", [*(f"screens/{x}" for x in SCREENS), "classic/dr4pl_hard_long"])
def test_hill_fits_of_real_curves_reach_the_best_known(reference_data, name):
    path = reference_data / "curves" / f"{name}.csv"
    ids, curves = read_curves(path)
    found = fit_curves(curves, CurveOptions(models="hill"), 1).columns
    inside, missed = misses(path, found, ids, curves)
    assert set(found["status"]) == {"ok"}
    assert inside > 0
    assert missed <= 0.005 * inside


def test_classic_ec50s_match_drc(reference_data):
    folder = reference_data / "curves/classic"
    ids, curves = read_curves(folder / "classic_long.csv")
    ours = fit_curves(curves, CurveOptions(models="hill"), 1).columns["ec50"]
    theirs = {
        row["curve"]: float(row["e"]) for row in read_rows(folder / "classic.drc_LL4_tight.csv")
    }
    del theirs["heartrate"], theirs["O.mykiss"]  # outside the box, and with no EC50 to find
    assert {name: ours[ids.index(name)] for name in theirs} == pytest.approx(theirs, rel=1e-3)


def test_the_width_of_the_vectors_changes_nothing(monkeypatch):
    batch, results = ragged(mixed_curves(60, np.random.default_rng(8))), []
    for lanes in (2, 4):
        monkeypatch.setattr("skerry.models.curves.compiled.register_width", lambda n=lanes: n)
        results.append(fit_curves(batch, CurveOptions(), 1).columns)
    for name, values in results[0].items():
        np.testing.assert_array_equal(values, results[1][name], name)
