import runpy
import subprocess
import sys

import pandas as pd
import pytest

import skerry
from skerry.models.core.files import File
from tests.skerry.screening.tables import by_curve, curve, points

PLATES = """plate,curve,dose,response
1,DMSO,,90
1,dmso,,110
1,DMSO,,NA
1,blank,,20
1,A,1,60
2,A,2,600
2,DMSO,0,1000
2,blank,,200
"""


def read(text, **options):
    return points(File("plates.csv", text.encode()), **options)


def test_readings_become_fold_or_percent_of_their_own_plate():
    assert read(PLATES, control="DMSO")["A"] == [(1, 0.6), (2, 0.6)]
    assert read(PLATES, control="DMSO", positive_control="blank") == {"A": [(1, 50), (2, 50)]}


def test_controls_can_be_named_in_a_column_a_header_or_by_their_dose():
    text = "curve,kind,dose,response\n,vehicle,,50\nA,sample,1,25\n"
    assert read(text, control="vehicle", control_column="kind") == {"A": [(1, 0.5)]}
    assert read("dose,DMSO,A\n1,40,25\n2,60,5\n", wide=True, control="DMSO") == {
        "A": [(1, 0.5), (2, 0.1)]
    }
    by_dose = {"control": 0, "control_column": "dose"}
    assert read("id,0,1\nA,50,25\nB,10,2\n", doses="headers", **by_dose) == {
        "A": [(0, 1), (1, 0.5)],
        "B": [(0, 1), (1, 0.2)],
    }
    assert read("curve,dose,response\nDMSO,0,50\nA,1,25\n", **by_dose) == {"A": [(1, 0.5)]}


def test_each_gene_has_its_own_controls():
    text = "drug,gene,dose,response\nDMSO,a,0,10\nDMSO,b,0,1000\nX,a,1,30\nX,b,1,500\n"
    options = {"curve": ["drug", "gene"], "control": "DMSO"}
    assert read(text, **options) == {"X|a": [(1, 3)], "X|b": [(1, 0.5)]}
    with pytest.raises(skerry.InputError, match=r"'X\|c', there is no reading.*matched on 'gene'"):
        read(text + "X,c,1,7\n", **options)


@pytest.mark.parametrize(
    ("text", "control", "words"),
    [
        (PLATES, "water", "no reading is of the control 'water'"),
        (PLATES + "3,A,4,5\n", "DMSO", "curve 'A' on plate '3', there is no reading"),
        (PLATES.replace("1000", "0"), "DMSO", "plate '2', the controls leave nothing to divide"),
    ],
)
def test_a_plate_that_cannot_be_normalised_is_named(text, control, words):
    with pytest.raises(skerry.InputError, match=words):
        read(text, control=control)


def test_the_ic50_of_fold_data_is_at_half_the_vehicle():
    raw = curve("A", start=8000, end=0, ec50=0.7).assign(sd=40.0)
    vehicle = pd.DataFrame({"curve": ["DMSO"], "response": [8000]})
    table = skerry.screen(pd.concat([raw, vehicle]), control="DMSO", sd="sd", models="hill")
    row = by_curve(table)["A"]
    assert row["ic50"] == pytest.approx(0.7, rel=1e-4)
    assert row["ssr"] == pytest.approx(len(raw) / 40**2, rel=1e-4)  # each point is 1 from the curve


def test_the_example_is_simulated_and_its_potencies_are_recovered(root, tmp_path):
    folder = root / "examples/screen"
    subprocess.run([sys.executable, folder / "simulate.py", tmp_path], check=True)
    assert (tmp_path / "plates.csv").read_text() == (folder / "plates.csv").read_text()
    truth = runpy.run_path(folder / "simulate.py")
    ids = {"curve": ["compound", "cell_line"], "response": "luminescence"}
    rows = by_curve(
        skerry.screen(folder / "plates.csv", control="DMSO", positive_control="no cells", **ids)
    )
    for line, factor in truth["LINES"].items():
        assert not rows[f"SK-004|{line}"]["active"]
        for compound in ("SK-001", "SK-002", "SK-003", "SK-006"):
            row = rows[f"{compound}|{line}"]
            assert (row["active"], row["compound"], row["cell_line"]) == (True, compound, line)
            assert row["ec50"] == pytest.approx(truth["COMPOUNDS"][compound][0] * factor, rel=0.35)
