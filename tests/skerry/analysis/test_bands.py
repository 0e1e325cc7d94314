from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chi2

import skerry
from benchmarks.band_coverage import KINDS, TIMES, simulated
from skerry.models.study.ranges import formula_ranges
from tests.skerry.analysis.cases import WIDE, decay, fitted, stored


def band_of(problem):
    (band,) = skerry.analyze(fitted(problem), workers=0).bands
    return band


def test_an_amount_stays_positive_though_a_measurement_need_not():
    band = band_of(stored("negative-band"))
    assert min(band.lower) >= 0
    assert all(a <= b <= c for a, b, c in zip(band.lower, band.fit, band.upper, strict=True))
    assert band.new_lower[-1] < -0.27  # as the last one is


@pytest.mark.parametrize("kind", KINDS)
def test_other_curves_near_zero_stay_positive(kind):
    assert min(band_of(simulated(kind, 3)).lower) == 0


def test_the_tail_of_a_decay_reaches_as_high_as_its_profile_likelihood():
    problem = simulated("decay", 1)
    band, y = band_of(problem), problem.study.measurements.value
    a, k = (
        each.reshape(-1, 1)
        for each in np.meshgrid(np.linspace(1, 9, 400), np.geomspace(0.1, 3, 400))
    )
    costs = np.sum((a * np.exp(-k * TIMES) - y) ** 2, axis=1) / 0.5**2
    kept = costs <= costs.min() + chi2.ppf(0.95, 1)
    highest = np.max(a[kept] * np.exp(-k[kept] * np.array(band.time)), axis=0)
    assert band.upper == pytest.approx(highest, rel=0.15)


@pytest.mark.parametrize(("formula", "side"), [("X + b", "crosses"), ("-X", "below")])
def test_an_observable_keeps_its_own_sign(formula, side):
    data = stored("negative-band").study.measurements
    parameters = {"k": WIDE, "a": WIDE} | ({"b": {"bounds": [-1, 1]}} if "b" in formula else {})
    values = data.value * (-1 if side == "below" else 1)
    band = band_of(
        decay(
            "k * X",
            parameters,
            states={"X": "a"},
            observables={"y": formula},
            data={"time": data.time, "y": values, "y_sd": data.sd},
        )
    )
    assert min(band.lower) < 0
    assert (max(band.upper) > 0) == (side == "crosses")


@pytest.mark.parametrize(
    ("rate", "is_positive"),
    [("k * X / (1 + X)", True), ("k * (X - Y) / (1 + X + Y)", True), ("k", False)],
)
def test_where_states_may_be_negative_those_that_cannot_are_found(rate, is_positive):
    problem = decay(
        rate,
        {"k": WIDE},
        states={"X": 2, "Y": 0, "Z": 0},
        fluxes={
            "turn": {"reaction": "X -> Y", "rate": rate},
            "sense": {"reaction": "-> Z", "rate": "X"},
        },
    )
    ranges = formula_ranges(replace(problem.study, signed=True), ["X", "Z"])
    assert [low == 0 for low, _ in ranges] == [is_positive] * 2
