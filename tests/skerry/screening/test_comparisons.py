"""Comparisons, repeats and units, from a table to the files that people open."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest
from scipy import stats

import skerry
from skerry.screening.inputs import screen_files
from tests.skerry.screening.tables import DOSES, by_curve, curve, hill

LINES = {"mutant": 5, "WT": 1, "other": 0.5}
SHARED = {"compare": "line=WT", "share": "emin,emax,slope"}


def panel(drugs=12):
    """All of one cell line, and then all of the next. The last drug has no reference."""
    frames = [
        curve(f"D{n}", ec50=0.1 * (1 + n / 4) * fold).assign(line=line)
        for line, fold in LINES.items()
        for n in range(drugs - (line == "WT"))
    ]
    return pd.concat(frames).rename(columns={"curve": "drug"})


def test_each_curve_is_compared_with_the_reference_that_has_its_other_ids(here, cli, small_batches):
    panel().to_csv("t.csv", index=False)
    ended = cli("screen t.csv --out out --compare LINE=wt --share emin,emax --share slope")
    assert "2 of the curves, such as 'D11|mutant', have no curve of 'WT'" in ended.out
    pairs = pd.read_csv("out/comparisons.csv")
    assert list(pairs.curve) == [f"D{n}|{line}" for n in range(11) for line in ("mutant", "other")]
    assert list(pairs.reference) == [f"D{n}|WT" for n in range(11) for _ in range(2)]
    assert list(pairs.ratio) == pytest.approx([5, 0.5] * 11, rel=1e-4)
    assert ((pairs.ratio_low < pairs.ratio) & (pairs.ratio < pairs.ratio_high)).all()
    assert np.allclose(pairs.q_value, stats.false_discovery_control(pairs.p_value), atol=0)
    rows = pd.read_csv("out/curves.csv")
    assert list(rows.curve[:3]) == ["D0|WT", "D0|mutant", "D0|other"]
    assert (len(rows), rows[:3].slope.nunique()) == (35, 1)
    assert openpyxl.load_workbook("out/curves.xlsx")["Comparisons"].max_row == 23


def test_batches_and_workers_change_no_bit_and_the_order_of_rows_only_the_last(here, monkeypatch):
    table = panel()
    table["response"] += np.random.default_rng(1).normal(0, 3, len(table))
    expected = skerry.screen(table, **SHARED)
    monkeypatch.setattr("skerry.models.screens.gathering.BATCH_CURVES", 2)  # less than a group
    assert skerry.screen(table, workers=2, **SHARED).equals(expected)
    shuffled = by_curve(skerry.screen(table.sample(frac=1, random_state=1), **SHARED))
    for name, row in by_curve(expected).items():
        assert (shuffled[name]["ratio_low"] or 0) == pytest.approx(row["ratio_low"] or 0, rel=1e-5)


def test_a_killed_comparison_resumes_and_another_is_refused(here, small_batches, killed):
    expected = skerry.screen(panel(), **SHARED)
    assert killed(lambda name: "000002" in name, skerry.screen, panel(), out="out", **SHARED)
    with pytest.raises(skerry.InputError, match="differs in its share"):
        skerry.screen(panel(), out="out", resume=True, compare="line=WT")
    assert skerry.screen(panel(), out="out", resume=True, **SHARED).equals(expected)


def test_columns_of_a_wide_table_are_compared_and_sharing_alone_joins_all():
    wide = {"dose": DOSES, "A": hill(DOSES), "B": hill(DOSES, ec50=2), "C": hill(DOSES, end=20)}
    rows = by_curve(skerry.screen(wide, wide=True, compare={"curve": "B"}))
    assert (rows["A"]["ratio"], rows["A"]["reference"]) == (pytest.approx(0.2), "B")
    rows = skerry.screen(wide, wide=True, share="emin")
    assert (len(set(rows["emin"].to_pylist())), "ratio" in rows.column_names) == (1, False)


def test_a_screen_too_large_to_show_shows_whole_pairs(here, monkeypatch):
    monkeypatch.setattr("skerry.screening.results.MOST_SHOWN", 7)
    skerry.screen(panel(), out="out", **SHARED)
    shown = pd.read_excel("out/curves.xlsx", sheet_name=None)
    assert set(shown["Comparisons"].reference) <= set(shown["7 of 35"].curve)
    assert len(shown["Comparisons"]) >= 3


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"compare": "line"}, "as in cell_line=HeLa"),
        ({"compare": "line=WR"}, "no curve has the line 'WR'"),
        ({"compare": "gene=WT", "curve": ["drug", "line"]}, "'gene' is not an id column"),
        ({"compare": "line=WT", "share": "ec50"}, "'ec50' cannot be shared"),
        ({"compare": "line=WT", "models": "exponential"}, "only logistic curves"),
        ({"compare": "line=WT", "bmr": "-1"}, "bmr cannot be '-1'"),
    ],
)
def test_a_comparison_that_cannot_be_made_is_refused(given, words):
    with pytest.raises(skerry.InputError, match=words):
        screen_files(panel(2), **given)


def test_each_repeat_is_listed_beside_the_geometric_mean(here):
    days = {"Mon": 0.1, "Tue": 0.4, "Fri": 0.25}
    table = pd.concat(curve("a", ec50=ec50).assign(day=day) for day, ec50 in days.items())
    (row,) = skerry.screen(table, repeat="day", out="out").to_pylist()
    each = pd.read_csv("out/repeats.csv")
    assert dict(zip(each.repeat, each.ec50, strict=True)) == pytest.approx(days, rel=1e-5)
    assert (row["ec50"], row["ic50"]) == pytest.approx(stats.gmean(each[["ec50", "ic50"]]))


@pytest.mark.parametrize(
    ("header", "given", "unit", "pec50"),
    [
        ("Conc (nM)", {}, "nM", 9),
        ("dose_uM", {}, "µM", 6),
        ("dose", {"dose_unit": "mmol/l"}, "mmol/L", 3),
        ("log[drug], M", {"dose_scale": "log10"}, "M", 0),
        ("Dose (U M)", {}, "µM", 6),
        ("Dose (10^-6 M)", {}, None, None),
        ("Dose (g/ha)", {}, "g/ha", None),
        ("dose (ug/ml)", {}, "µg/mL", None),
        ("dose", {}, None, None),
    ],
)
def test_units_reach_the_table_and_molar_ones_give_pic50(here, header, given, unit, pec50):
    table = curve("a", end=0, ec50=1).set_axis(["curve", header, "Viability (%)"], axis=1)
    table[header] = np.log10(table[header]) if "dose_scale" in given else table[header]
    (row,) = skerry.screen(table, response="Viab*", out="out", **given).to_pylist()
    assert (row.get("dose_unit"), row["response_unit"]) == (unit, "%")
    assert [row.get("pec50"), row.get("pic50")] == pytest.approx([pec50] * 2, abs=1e-5)
    if pec50 is not None:
        assert row["pic50_low"] == pytest.approx(pec50 - np.log10(row["ic50_high"]))
    labels = json.loads(Path("out/screen.json").read_text())["labels"]
    assert labels["response"] == "Viability (%)"


def test_prisms_names_are_taken_and_a_table_without_ic50s_has_the_ec50s_intervals(here, cli):
    pd.concat([curve(n, start=20, end=350, ec50=n) for n in (1, 3)]).to_csv("d.csv", index=False)
    shown = cli("screen d.csv --out a --share Top,HillSlope --fix Bottom=20").out
    rows = skerry.screen("d.csv", share="emax,slope", fixed={"emin": 20})
    assert pq.read_table("a/curves.parquet").equals(rows)
    assert "IC50" not in shown.splitlines()[0]
    assert f"{rows['ec50_low'][0].as_py():.3g} to" in shown.splitlines()[1]


def test_a_unit_that_the_table_contradicts_is_refused():
    with pytest.raises(skerry.InputError, match="its doses are in nM"):
        screen_files(curve("a").rename(columns={"dose": "dose (nM)"}), dose_unit="uM")


def test_the_ic50_covers_when_few_controls_set_its_level():
    rng, count = np.random.default_rng(2), 1200
    dose = np.tile([*np.repeat(DOSES, 3), *[np.nan] * 3], count)
    plate = np.repeat(np.arange(count), 27)
    response = rng.normal(np.nan_to_num(hill(dose, end=0), nan=100), 5)
    names = np.where(np.isnan(dose), "DMSO", plate.astype(str))
    table = {"plate": plate, "curve": names, "dose": dose, "response": response}
    rows = skerry.screen(table, control="DMSO").to_pandas()
    assert ((rows.ic50_low < 0.4) & (rows.ic50_high > 0.4)).mean() == pytest.approx(0.95, abs=0.02)
