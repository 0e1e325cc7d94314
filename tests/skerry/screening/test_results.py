"""From a file to its rows, with the faults that users have met in other programs."""

import csv
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest
import typer

import skerry
from skerry.cli.app import app
from skerry.models.curves.options import CurveOptions
from skerry.models.screens.layout import ScreenLayout
from tests.skerry.screening.tables import DOSES, by_curve, curve

TRUTH = {"emin": 10, "emax": 100, "ec50": 0.4, "slope": -1.3}


def parameters(row):
    return {name: row[name] for name in TRUTH}


@pytest.fixture
def screened(cli):
    """Screen a frame through the command, and return the rows, the CSV's rows and the output."""

    def run(frames, options="", **saving):
        pd.concat(frames).to_csv("in.csv", index=False, **saving)
        ended = cli(f"screen in.csv --out out {options}")
        assert (ended.code, ended.err.count("error")) == (0, 0)
        with open("out/curves.csv", newline="", encoding="utf-8-sig") as file:
            return by_curve(pq.read_table("out/curves.parquet")), [*csv.DictReader(file)], ended.out

    return run


def test_zero_doses_are_fitted_as_they_are(screened):
    rows, _, _ = screened([curve("a", [0, *DOSES[3:]])], "--models hill")
    assert (rows["a"]["n"], rows["a"]["ssr"]) == (12, pytest.approx(12))
    assert parameters(rows["a"]) == pytest.approx(TRUTH, rel=1e-4)


def test_log_doses_need_their_option_and_give_a_plain_ec50(screened, cli):
    frame = curve("a").assign(dose=lambda rows: np.log10(rows.dose * 1e-6))
    rows, _, _ = screened([frame.rename(columns={"dose": "log10_dose"})], "--dose-scale log10")
    assert rows["a"]["ec50"] == pytest.approx(0.4e-6, rel=1e-4)
    refused = cli("screen in.csv --out other")
    assert (refused.code, "--dose-scale log10" in refused.err) == (2, True)
    assert not Path("other").exists()


def test_decimal_commas_and_shuffled_rows_change_nothing(screened):
    frame = curve("a").round(6)
    rows, _, _ = screened([frame.sample(frac=1, random_state=1)], sep=";", decimal=",")
    assert rows == by_curve(skerry.screen(frame))


def test_the_ec50_is_in_the_unit_of_its_own_curve(screened):
    units = {"uM": 1, "M": 1e-6, "pM": 1e6}
    rows, _, _ = screened(
        [curve(u).assign(dose=lambda r, k=k: r.dose * k) for u, k in units.items()]
    )
    for unit, factor in units.items():
        assert parameters(rows[unit]) == pytest.approx(TRUTH | {"ec50": 0.4 * factor}, rel=1e-4)
        assert (rows[unit]["ssr"], rows[unit]["active"]) == (pytest.approx(16), True)


def test_a_flat_curve_has_empty_cells_and_not_numbers(screened):
    rows, texts, _ = screened([curve("constant", end=100, spread=0)])
    assert (rows["constant"]["model"], rows["constant"]["emax"]) == ("flat", 100)
    assert rows["constant"]["ec50"] is rows["constant"]["r2"] is None
    assert texts[0]["ec50"] == texts[0]["ec50_text"] == texts[0]["r2"] == ""


def test_a_potency_beyond_the_doses_is_shown_as_a_limit(screened):
    weak = curve("weak", end=0, ec50=200, slope=1, spread=0.01)
    strong = curve("strong", end=0, ec50=0.0005, slope=1, spread=0.01)
    partial = curve("partial", end=70)
    rows, texts, out = screened([weak, strong, partial], "--models hill")
    assert rows["weak"]["ec50"] == pytest.approx(200, rel=1e-3)
    assert "ec50_above_doses" in rows["weak"]["flags"]
    assert [row["ec50_text"] for row in texts] == ["> 32", "< 0.002", "0.4"]
    assert texts[2]["ic50_text"] == "> 32"
    assert re.search(r"^weak +hill +yes +> 32 ", out, re.M)


def test_an_ic50_level_that_no_curve_reaches_is_pointed_out(screened):
    _, _, out = screened([curve("a", start=1, end=0, spread=0.01)], "--ic50-level 50")
    assert "no curve reaches a response of 50 within its doses; --ic50-level" in out


def test_curves_without_enough_points_keep_their_rows_and_are_counted(screened):
    holed = curve("holed")
    holed.loc[[4, 5], "response"] = np.nan
    frames = [holed, curve("empty").assign(response=np.nan), curve("short", [1, 10])[::2]]
    rows, _, out = screened(frames)
    assert [(row["status"], row["n"], row["n_missing"]) for row in rows.values()] == [
        ("ok", 14, 2),
        ("too_few_points", 0, 16),
        ("too_few_points", 2, 0),
    ]
    assert "3: 2 too_few_points, 1 ok" in out
    assert "16, 18 missing" in out


def test_ids_stay_as_typed_and_never_become_formulas(screened):
    plain = ["007", "7", "1E3", "1000", "SEPT2", "NA", "null", 'é, "x"', "a\x1b[31m"]
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)"]
    rows, texts, out = screened([curve(name) for name in plain + formulas], "--models hill")
    assert list(rows) == plain + formulas
    assert [row["curve"] for row in texts] == plain + [f"'{name}" for name in formulas]
    cells = openpyxl.load_workbook("out/curves.xlsx").active["A"][1:]
    assert {cell.data_type for cell in cells} == {"s"}
    assert [cell.value.replace("_x001B_", "\x1b") for cell in cells] == plain + formulas
    assert "\x1b" not in out


def test_id_columns_keep_their_headers_unless_a_result_has_one(screened):
    frame = curve("a").rename(columns={"curve": "=drug"}).assign(model="mouse")
    rows, texts, _ = screened([frame], "--curve =drug --curve model --models hill")
    assert list(texts[0])[:3] == ["curve", "'=drug", "id_model"]
    assert (rows["a|mouse"]["id_model"], rows["a|mouse"]["model"]) == ("mouse", "hill")


def test_the_robust_loss_names_the_points_that_it_discounted(screened):
    frame = curve("a")
    frame.loc[2, "response"] = 3.0
    rows, _, _ = screened([curve("clean"), frame], "--loss robust")
    assert [row["discounted"] for row in rows.values()] == ["", "dose 0.008: 3"]


def test_the_options_of_the_command_reach_the_fit(screened):
    options = "--fix emax=101 --bound emin=20: --ecx 25,75 --ic50-level 70 --models hill"
    rows, _, out = screened([curve("a")], f"{options} --threshold 95 --fdr 0.01 --seed 4")
    row = rows["a"]
    assert (row["emax"], row["emin"], row["active"]) == (101, pytest.approx(20), False)
    assert row["ec25"] < row["ic50"] < row["ec50"] < row["ec75"]
    assert re.search(r"rate of 1%.*Seed +4", out, re.S)


def test_every_option_has_a_flag_and_is_documented(root):
    flags = {f for p in typer.main.get_command(app).commands["screen"].params for f in p.opts}
    fields = {*CurveOptions.model_fields, *ScreenLayout.model_fields}
    renamed = {"fixed": "fix", "bounds": "bound"}
    assert {"--" + renamed.get(name, name).replace("_", "-") for name in fields} <= flags
    assert [name for name in fields if name not in skerry.screen.__doc__] == []
    manual = (root / "docs/screens.md").read_text()
    assert [flag for flag in flags if "--" in flag and not re.search(f"{flag}[ `]", manual)] == []


def test_shuffled_rows_give_the_same_plot(here):
    frame = curve("a", [0, *DOSES])
    skerry.screen(frame, out="sorted")
    skerry.screen(frame.sample(frac=1, random_state=1), out="shuffled")
    assert Path("sorted/curves.html").read_bytes() == Path("shuffled/curves.html").read_bytes()
