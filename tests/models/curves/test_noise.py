"""Calls, potencies and intervals under the noise and the shapes that laboratories get."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import least_squares

from benchmarks.curves_data import on_one_design, read_curves, read_rows
from benchmarks.curves_lab import HOOK_DESIGNS, LABS, Lab, hooks, scores, screened
from skerry.models.curves.fitting import fit_curves
from skerry.models.curves.noise import Noise
from skerry.models.curves.options import CurveOptions
from skerry.models.curves.scale import Scale
from skerry.models.curves.survey import survey
from tests.models.curves.one_curve import DOSES, fit, hill
from tests.models.curves.test_statistics import WIGGLE


@pytest.mark.parametrize("name", LABS)
def test_few_calls_are_false_and_intervals_cover(name):
    curves, truth = LABS[name].simulate(5000, 0.25, np.random.default_rng(1))
    found = scores(screened(curves), truth)
    assert (found.pop("false") <= 0.07, found.pop("called") > 0.99) == (True, True)
    assert list(found.values()) == pytest.approx([0.95] * 3, abs=0.03)


@pytest.mark.parametrize("name", ["error shared by triplicates", "sds from 2 replicates"])
def test_an_inert_curve_is_seldom_called_when_it_is_screened_alone(name):
    curves = LABS[name].simulate(120, 0, np.random.default_rng(2))[0]
    assert screened(curves, 1)["active"].mean() < 0.1


def test_the_survey_recovers_the_noise_that_was_simulated():
    def learnt(lab):
        return survey(lab.simulate(2000, 0.5, np.random.default_rng(3))[0], CurveOptions(), 1)

    plain = learnt(Lab())
    assert (plain.proportional, plain.dilution, plain.shared < 0.03) == (0, 0, True)
    assert plain.typical == pytest.approx(0.04**2, rel=0.1)
    assert learnt(Lab(well=2, shared=4)).shared == pytest.approx(4, rel=0.15)
    assert learnt(Lab(well=3, proportional=0.06)).proportional == pytest.approx(0.8, abs=0.04)
    assert learnt(Lab(10, 2, as_sds=True)).sd_weight < 0.05


def test_sds_that_do_predict_the_noise_keep_their_weight():
    rng = np.random.default_rng(4)
    sd = rng.uniform(1, 8, (300, len(DOSES)))
    noise = survey(on_one_design(DOSES, rng.normal(hill(DOSES), sd), sd), CurveOptions(), 1)
    assert (noise.sd_weight, noise.sd_share > 0.95) == (1, True)


def test_a_plateaus_interval_is_the_sandwich_estimate():
    response, noise = hill(DOSES) * (1 + 0.03 * WIGGLE), Noise(Scale(100, 0), proportional=0.9)
    found = fit_curves(on_one_design(DOSES, response[None]), CurveOptions(), 1, noise).columns
    best = least_squares(lambda p: hill(DOSES, *p) - response, [8, 96, 0.4, -1.7])
    sd = np.sqrt(0.1 + 0.9 * (hill(DOSES, *best.x) / 100) ** 2)
    variance = np.linalg.lstsq(best.jac / sd[:, None], best.fun / sd)[1] / 6
    errors = np.sqrt(variance * ((np.linalg.pinv(best.jac) * sd) ** 2).sum(1))
    low = best.x - stats.t.ppf(0.975, 6) * errors
    assert (*found["emin_low"], *found["emax_low"]) == pytest.approx(low[:2], rel=1e-3)


def test_an_unseen_plateaus_interval_ends_where_the_profile_f_test_rejects():
    response = hill(DOSES, ec50=5, slope=-1) + WIGGLE
    row = fit(DOSES, response, models="hill")
    for end in (row.emin_low, row.emin_high):
        refit = least_squares(lambda p, end=end: hill(DOSES, end, *p) - response, [96, 5, -1])
        assert (2 * refit.cost / row.ssr - 1) * 6 == pytest.approx(stats.f.ppf(0.95, 1, 6), 0.03)


@pytest.mark.parametrize(
    "bounds", [{}, {"emin": (0, 30), "emax": (90, 101), "steepness": (0.8, 3), "ec50": (0.01, 20)}]
)
def test_intervals_keep_to_the_users_bounds_and_are_open_beyond_the_default_ones(bounds):
    found = screened(
        Lab(6, 1, well=12).simulate(1500, 0.8, np.random.default_rng(5))[0], bounds=bounds
    )
    shaped = ~np.isnan(found["ec50"])
    ends = {
        name: np.array([found[f"{name}_low"], found[f"{name}_high"]])
        for name in ("emin", "emax", "ec50")
    }
    ends["steepness"] = np.abs([found["slope_low"], found["slope_high"]])
    for name, (low, high) in bounds.items():
        assert ((ends[name] >= low) & (ends[name] <= high))[:, shaped].all(), name
    steepness = ends["steepness"][:, shaped]
    assert (np.isin(steepness, [0, np.inf]) | ((steepness >= 0.1) & (steepness <= 10.001))).all()
    assert not np.isnan(found["ec50"][found["active"]]).any()


@pytest.mark.parametrize("name", HOOK_DESIGNS)
def test_hooks_are_called_with_their_first_ec50(name):
    curves, ec50 = hooks(1500, 0.3, HOOK_DESIGNS[name], np.random.default_rng(6))
    found = screened(curves)
    assert (
        np.mean(found["active"] & (np.abs(np.log2(found["ec50"] / ec50)) < 1), where=ec50 > 0) > 0.9
    )


def test_a_model_that_plainly_misfits_gives_no_potency():
    dose = np.geomspace(0.001, 100, 20)
    responses = np.random.default_rng(7).normal(hill(dose), 2, (50, len(dose)))
    responses[0] = np.linspace(130, 0, 20) + 55 * np.sin(np.arange(20) * 1.5)
    found = screened(on_one_design(dose, responses))
    assert ["poor_fit" in flags for flags in found["flags"]] == [True] + [False] * 49
    assert np.isnan([found[name][0] for name in ("ec50", "ec90", "ic50", "ec50_low")]).all()
    assert not found["active"][0]


def test_noisy_growth_is_exponential_and_has_an_ec50_above_the_doses():
    dose = np.linspace(0, 1, 11)
    noise = np.random.default_rng(9).uniform(0.95, 1.05, (40, 11))
    found = screened(on_one_design(dose, 1.5 * np.exp(2.75 * dose) * noise))
    assert np.mean(found["model"] == "exponential") > 0.8
    assert (found["active"] & (found["ec50"] > 1)).all()


def test_the_slope_of_a_hill_curve_is_hardly_ever_a_constant():
    found = screened(Lab(10, 1).simulate(1000, 1, np.random.default_rng(7))[0])
    assert np.mean(found["model"] == "hill") > 0.98


@pytest.mark.parametrize("vehicle", [3, 75, 125, 200])
def test_one_odd_vehicle_well_makes_no_hit_but_a_potent_compound_is_one(vehicle):
    dose = np.append(0, DOSES)
    responses = np.random.default_rng(8).normal(100, 2, (100, len(dose)))
    responses[:5, 0], responses[5:10, 1:] = vehicle, responses[5:10, 1:] - 97
    found = screened(on_one_design(dose, responses))
    assert np.flatnonzero(found["active"][:10]).tolist() == [5, 6, 7, 8, 9]
    assert all("vehicle_offset" in flags for flags in found["flags"][:5])
    assert (found["ec50"][5:10] < DOSES[0]).all()


def test_ctrps_most_potent_hits_are_no_offset_vehicles(reference_data):
    folder = reference_data / "curves/screens"
    ids, curves = read_curves(folder / "ctrp_40uM.csv")
    found = screened(curves)
    calls = {
        row["curve"]: row["call"] for row in read_rows(folder / "ctrp_40uM.published_fits.csv")
    }
    hits = [i for i in np.argsort(found["ec50"]) if found["active"][i]]
    assert sum(calls.get(ids[i]) == "down" for i in hits[:51]) > 25


def test_spinach_keeps_the_ec90_of_its_hill_fit(reference_data):
    ids, curves = read_curves(reference_data / "curves/classic/classic_long.csv")
    assert screened(curves)["ec90"][ids.index("spinach:3")] == pytest.approx(34.4, rel=0.01)
