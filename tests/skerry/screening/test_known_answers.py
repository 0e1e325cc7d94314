"""Simulated tables as laboratories make them, in inputs/, each with its right answer."""

import csv
from pathlib import Path

import pytest

import skerry
from tests.skerry.screening.tables import by_curve

INPUTS = Path(__file__).parent / "inputs"


def screened(name, **options):
    return by_curve(skerry.screen(INPUTS / name, **options))


def column(rows, name):
    return {curve: row[name] for curve, row in rows.items()}


@pytest.mark.parametrize(
    ("name", "options", "ec50s"),
    [
        ("two_row_header.csv", {"wide": True}, {"Drug A": 0.03, "Drug B": 1}),
        ("two_row_header.xlsx", {"wide": True}, {"Drug A": 0.03, "Drug B": 1}),
        ("side_by_side_doses.csv", {"wide": True, "dose": "Conc A"}, {"A": 0.1, "B": 1}),
        ("side_by_side_doses.csv", {"wide": True}, {"A": 0.1, "B": 1}),
        ("prism_mean_sd_n.csv", {"wide": True}, {"A": 0.1, "B": 0.5}),
        ("cp1252.csv", {}, {"A": 0.098}),
        ("utf16.txt", {}, {"A": 0.098}),
        ("percent_cells.xlsx", {}, {"A": 0.1}),
        ("unused_cell_line.csv", {}, {"A|HeLa": 0.03, "A|MCF7": 1}),
    ],
)
def test_each_layout_gives_its_potencies(name, options, ec50s):
    rows = screened(name, **options)
    assert column(rows, "ec50") == pytest.approx(ec50s, rel=0.15)
    assert column(rows, "ic50") == pytest.approx(ec50s, rel=0.15)


def test_an_ic50_that_is_not_crossed_has_a_side():
    texts = column(screened("potent_called_inactive.csv"), "ic50_text")
    assert float(texts.pop("mid")) == pytest.approx(0.1, rel=0.1)
    assert list(texts.values()) == ["< 0.003"] * 2 + ["> 10"] * 3
    assert screened("not_reached_below_50.csv")["A"]["ic50_text"] == "< 0.002"


def test_a_compound_that_kills_at_every_dose_is_active_against_the_untreated_level():
    rows = screened("potent_called_inactive.csv", untreated=100)
    assert [name for name, row in rows.items() if not row["active"]] == ["inert"]
    assert (rows["very_potent"]["ec50_text"], rows["very_potent"]["n"]) == ("< 0.003", 24)
    assert rows["very_potent"]["effect"] == pytest.approx(-97, abs=2)


def test_raw_counts_have_no_ic50_until_their_scale_is_given(here, cli):
    ended = cli(f"screen {INPUTS / 'raw_counts_ic50.csv'} --out out")
    assert "--control" in ended.out.partition("No IC50")[2]
    assert set(column(screened("raw_counts_ic50.csv"), "ic50").values()) == {None}
    given = column(screened("raw_counts_ic50.csv", untreated=40_000), "ic50")
    assert given == pytest.approx({"A": 0.05, "B": 0.1, "C": 0.03}, rel=0.1)


def test_hooks_are_active_with_the_potency_of_their_first_phase():
    for row in screened("hook_10_doses.csv").values():
        assert (row["model"], row["active"]) == ("bell", True)
        assert (row["ec50"], row["ic50"]) == pytest.approx((0.005, 0.005), rel=0.4)


def test_the_slope_is_estimated():
    slopes = list(column(screened("slope_is_a_constant.csv"), "slope").values())
    assert slopes[1:] == pytest.approx([-1.59, -1.55, -1.56], abs=0.005)


@pytest.mark.parametrize(
    ("name", "options"),
    [("sd_of_duplicates_all_noise.csv", {"sd": "sd"}), ("technical_replicates_all_inert.csv", {})],
)
def test_inert_compounds_are_not_called(name, options):
    assert list(column(screened(name, **options), "active").values()) == [False] * 200


def test_plates_are_judged_and_an_empty_well_moves_nothing(here, caplog):
    rows = screened("plate_qc.csv", control="DMSO", positive_control="blank", out="out")
    with open("out/plates.csv", newline="") as file:
        plates = list(csv.DictReader(file))
    assert [plate["status"] for plate in plates] == ["ok", "failed", "wells_left_out"]
    assert [float(plate["z_prime"]) for plate in plates] == pytest.approx([0.93, -135, -1], 0.05)
    assert list(column(rows, "flags").values()) == ["", "failed_plate", "control_outlier"]
    assert rows["X_one_empty_DMSO_well"]["ic50"] == pytest.approx(0.1, rel=0.05)
    assert "'failed' (Z' -135)" in caplog.text
