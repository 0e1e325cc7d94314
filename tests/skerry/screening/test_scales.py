"""The IC50 is at half of a full effect, on whatever scale the responses plainly are."""

import numpy as np
import pandas as pd
import pytest

import skerry
from tests.skerry.screening.tables import DOSES, by_curve, curve


def viability(doses=DOSES):
    shapes = {"mid": {"end": 0}, "inert": {"end": 100}, "weak": {"end": 70}}
    shapes |= {"potent": {"start": 100, "end": 3, "ec50": 1e-9}}
    return pd.concat(curve(name, doses, **shape) for name, shape in shapes.items())


def texts(frame, **options):
    return skerry.screen(frame, **options)["ic50_text"].to_pylist()


@pytest.mark.parametrize(
    ("offset", "factor"), [(0, 1), (0, 0.01), (100, -1), (1, -0.01), (-100, 1), (-1, 0.01)]
)
@pytest.mark.parametrize("doses", [DOSES, [0, *DOSES]])
def test_percentages_and_fractions_are_found_in_either_direction(offset, factor, doses):
    frame = viability(doses).assign(response=lambda rows: offset + factor * rows.response)
    assert texts(frame) == ["0.4", "> 32", "> 32", "< 0.002"]


@pytest.mark.parametrize("factor", [0.003, 0.025, 0.3, 4, 400])
def test_a_raw_scale_has_an_ic50_only_with_an_untreated_level(factor):
    def raw(doses):
        return viability(doses).assign(response=lambda rows: factor * rows.response)

    assert texts(raw(DOSES)) == [""] * 4
    right = ["0.4", "> 32", "> 32", "< 0.002"]
    assert texts(raw([0, *DOSES])) == texts(raw(DOSES), untreated=100 * factor) == right
    assert texts(raw(DOSES), ic50_level=50 * factor) == right


@pytest.mark.parametrize(
    ("header", "level", "text"),
    [
        ("response", 100, "> 32"),
        ("response", 25, "< 0.002"),
        ("response", 0.5, "> 32"),
        ("% viability", 4, "< 0.002"),
        ("% inhibition", 4, "> 32"),
        ("% inhibition", 97, "< 0.002"),
        ("response", 4, ""),
    ],
)
def test_the_header_says_on_which_side_a_lone_level_curve_is(header, level, text):
    frame = curve("a", start=level, end=level + 0.1 * (level < 1), ec50=1e-9, spread=level / 50)
    assert texts(frame.rename(columns={"response": header}), response=header) == [text]


def test_the_side_is_right_where_no_curve_shows_its_start():
    assert texts(curve("tail", start=0, end=100, ec50=0.0008)) == ["< 0.002"]
    dead = [curve(f"dead {n}", start=3, end=3) for n in range(4)]
    assert texts(pd.concat([*dead, curve("inert", end=100)])) == ["< 0.002"] * 4 + ["> 32"]


def test_raw_counts_among_percentages_get_no_ic50():
    assert texts(pd.concat([viability(), curve("raw", start=4e4, end=0)]))[::4] == ["0.4", ""]


def test_a_stimulant_never_has_its_ic50_below_the_doses():
    rising = curve("up", start=20, end=180, ec50=0.001, slope=0.3)
    row = by_curve(skerry.screen(pd.concat([viability(), rising])))["up"]
    assert (row["ic50"], row["ic50_text"]) == (None, "> 32")


def test_repeats_give_the_interval_of_the_mean_of_their_log_ec50s():
    from scipy import stats

    ec50s = [0.33, 0.4, 0.46, 0.42]
    frame = pd.concat(curve("a", ec50=x).assign(day=f"d{n}") for n, x in enumerate(ec50s))
    row = by_curve(skerry.screen(frame, repeat="day"))["a"]
    ends = np.exp(stats.ttest_1samp(np.log(ec50s), 0).confidence_interval())
    assert (row["ec50_low"], row["ec50_high"]) == pytest.approx(ends, rel=0.01)
    assert row["n_repeats"] == 4
    assert by_curve(skerry.screen(frame[::-1], repeat="day"))["a"] == row
