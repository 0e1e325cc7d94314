import json
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from skerry import InputError
from skerry.models.core.files import File
from skerry.models.tables import pieces
from skerry.screening.inputs import RECIPE, screen_files
from tests.skerry.screening.tables import many_curves, points

PLAIN = "curve,dose,response\nA,0.1,90\nA,1,50.5\nA,10,8\nB,0.1,99\nB,1,97\nB,10,70\n"
EXPECTED = {"A": [(0.1, 90), (1, 50.5), (10, 8)], "B": [(0.1, 99), (1, 97), (10, 70)]}
ROWS = "A,90,50.5,8\nB,99,97,70\n"


def read(text, **options):
    return points(File("plate.csv", text.encode()), **options)


def reading(text, **options):
    return json.loads(screen_files(File("plate.csv", text.encode()), **options)[RECIPE])["reading"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (PLAIN, {}),
        (PLAIN.replace(",", ";").replace(".", ","), {}),
        (PLAIN.replace(",", "\t").replace("\n", "\r"), {}),
        ("\ufeffAssay 12,,\n,,\n" + PLAIN + ",,\n", {}),
        (PLAIN.replace("curve,dose,response", "Drug,Conc (uM),Resp"), {}),
        (PLAIN.replace("curve,dose,response", "x,y,z"), {"dose": "Y", "response": "z"}),
        ("dose,A,B\n0.1,90,99\n1,50.5,97\n10,8,70\n", {"wide": True}),
        (",dose,A,B\n0,0.1,90,99\n1,1,50.5,97\n2,10,8,70\n", {"wide": True}),
        ("logdose,A,B\n-1,90,99\n0,50.5,97\n1,8,70\n", {"wide": True, "dose_scale": "log10"}),
        ("name,r1,r2,r3\n" + ROWS, {"doses": "0.1, 1, 10"}),
        ("name,r1,r2,r3\n" + ROWS, {"doses": np.log([0.1, 1, 10]), "dose_scale": "ln"}),
        ("name,0.1,1,10\n" + ROWS, {"doses": "headers"}),
        (",0.1,1,10\n" + ROWS, {"doses": "headers"}),
        ("name,0.1 µM,1 µM,10 µM\n" + ROWS, {"doses": "headers"}),
        ("name;0,1;1;10\nA;90;50,5;8\nB;99;97;70\n", {"doses": "headers"}),
        ("name,100 nM,1 µM,0.01 mM\n" + ROWS, {"doses": "headers"}),
        (re.sub(r"(?m)(\d)$", r"\1%", PLAIN), {}),
        (re.sub(r"(?m)^(?=.)", "well,", PLAIN) + "\nEnd of export\n", {}),
        (
            "log[Drug], M\tA\tB\n-1\t90\t99\n0\t50.5\t97\n1\t8\t70\n",
            {"wide": True, "dose_scale": "log10"},
        ),
        (",0.1,1,10\nname,r1,r2,r3\n" + ROWS, {"doses": "above"}),
        ("uM,0.1,1,10\n,,,\nname,r1,r2,r3\n" + ROWS, {"doses": "above", "curve": "name"}),
        (
            "id,c1,c2,c3,y1,y2,y3\nA,0.1,1,10,90,50.5,8\nB,10,1,0.1,70,97,99\n",
            {"dose": "c*", "response": "y?"},
        ),
    ],
)
def test_every_layout_gives_the_same_points(text, options):
    assert read(text, **options) == EXPECTED


def test_every_format_gives_the_same_points(tmp_path):
    frame = pd.DataFrame({"name": ["A", "B"], 0.1: [90, 99], 1: [50.5, 97], 10: [8, 70]})
    frame.to_excel(book := tmp_path / "plate.xlsx", index=False)
    frame.rename(columns=str).to_parquet(parquet := tmp_path / "plate.parquet")
    arrow = pa.Table.from_pandas(frame.rename(columns=str))
    for data in (book, parquet, frame, frame.set_index("name"), arrow, frame.to_dict("list")):
        assert points(data, doses="headers") == EXPECTED


def test_replicates_are_columns_or_repeated_ids():
    expected = {"A": [(1, 5), (1, 6), (2, 3), (2, 4)]}
    text = "curve,dose,rep 1,rep 2,rep mean\nA,1,6,5,5.5\nA,2,3,4,3.5\n"
    assert read(text, response="rep ?") == read(text, response=["rep 1", "rep 2"]) == expected
    assert read("dose,A,A\n1,6,5\n2,3,4\n", wide=True) == expected
    assert read("dose,A:Y1,A:Y2\n1,6,5\n2,3,4\n", wide=True) == expected
    assert read("id,1,2\nA,6,3\nA,5,4\n", doses="headers") == expected


def test_the_vehicles_name_is_a_dose_of_zero():
    expected = {"A": [(0, 9), (1, 5), (10, 3)]}
    assert read("curve,dose,response\nA,DMSO,9\nA,1,5\nA,10,3\n") == expected
    assert read("logdose,A\nVehicle,9\n0,5\n1,3\n", wide=True, dose_scale="log10") == expected
    assert read("id,DMSO,1 nM,10 nM\nA,9,5,3\n", doses="headers") == expected


def test_the_summary_gives_the_unit_of_converted_doses():
    assert "µM" in reading("id,1 nM,10 nM,1 uM\n" + ROWS, doses="headers")["Doses"]


def test_several_id_columns_make_one_id():
    text = "drug,line,dose,response\nA,x,1,5\nA,y,1,6\nA,x,2,7\nA,,1,8\n"
    expected = {"A|x": [(1, 5), (2, 7)], "A|y": [(1, 6)], "A|": [(1, 8)]}
    assert read(text, curve=["drug", "line"]) == expected
    assert list(read("line,dose,A,B\nx,1,2,3\n", curve="line", wide=True)) == ["x|A", "x|B"]


def test_a_table_without_ids_is_one_curve():
    expected = {"response": [(1, 5), (2, 7)]}
    assert read("dose,response,replicate\n1,5,1\n2,7,1\n") == expected
    assert read("day,by,dose,response\na,b,1,5\nc,d,2,7\n", curve="") == expected


def test_missing_values_stay_with_their_curve():
    text = "curve,dose,response\nA,1,\nA,2,NA\nA,3,ovrflw\nA,4,inf\nA,,5\n"
    assert read(text, missing="OVRFLW") == {"A": [*((n, None) for n in (1, 2, 3, 4)), (None, 5)]}


def test_ids_that_look_alike_stay_apart_and_are_pointed_out():
    text = "curve,dose,response\nDrug 1,1,5\nDrug\xa01,2,6\nDRUG 1,1,7\nTotal,4,18\n"
    assert list(read(text)) == ["Drug 1", "DRUG 1", "Total"]
    assert re.search("'Drug 1' and 'DRUG 1'.*row of totals", reading(text)["Check"])
    assert "Check" not in reading(PLAIN)


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (PLAIN.replace("A,1,", "A,-1,"), {}, "line 3, column 'dose'.*negative.*--dose-scale log10"),
        (PLAIN.replace("dose", "Log conc"), {}, "logarithms. Add --dose-scale"),
        (PLAIN.replace("A,1,", ",1,"), {}, "line 3, column 'curve': the row has no id"),
        (PLAIN.replace("50.5", "#DIV/0!"), {}, "line 3.*not a number.*--missing"),
        (PLAIN.replace("dose", "Drug conc"), {}, "--dose 'Drug conc'"),
        (PLAIN, {"response": "responce"}, "Did you mean 'response'"),
        (PLAIN, {"dose": "dose", "response": "dose"}, "another meaning"),
        (PLAIN, {"dose_scale": "log"}, "dose_scale.*'log10'"),
        (PLAIN, {"model": "hill"}, "Did you mean 'models'"),
        (PLAIN, {"doses": "1,2,x"}, "doses: give numbers"),
        (PLAIN, {"plate": "curve"}, "needs --control"),
        (PLAIN, {"seed": -1}, "seed cannot be -1"),
        ("drug,line,dose,response\nA,x,1,2\n", {}, "--curve for each of 'drug', 'line'"),
        ("dose,A,B\n1,2,3\n", {}, "--wide"),
        ("id,1,2,3\n" + ROWS, {}, "--doses headers"),
        ("1,2,3\n4,5,6\n7,8,9\n", {"doses": "headers"}, "no column is left for the curves' ids"),
        ("id,a,b,c\n" + ROWS, {"doses": [1, 2]}, "lists 2 doses"),
        ("id,1 nM,10 nM,1 g/l\n" + ROWS, {"doses": "headers"}, "units 'g/l', 'nM'"),
        (PLAIN.replace("50.5", "50.5%"), {}, "line 3.*'50.5%' is not a number"),
        ("curve,dose,y1,y2,y avg\nA,1,2,4,3\n", {"response": "y*"}, "'y avg' looks like a summary"),
        ("curve,dose,unit,response\nA,1,nM,2\nA,1,g/l,3\n", {}, "units 'g/l', 'nM'"),
        ("curve,dose,response,sd\nA,1,2,1\nA,2,2,-1\n", {"sd": "sd"}, "line 3, column 'sd'"),
    ],
)
def test_a_table_that_could_be_misread_is_refused_with_the_fix(text, options, words):
    with pytest.raises(InputError, match=words):
        read(text, **options)


@pytest.fixture
def small_pieces(monkeypatch, small_batches):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 300)
    monkeypatch.setattr(pieces, "PIECE_CELLS", 90)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_pieces_and_row_order_do_not_change_the_points(small_pieces, tmp_path, ending):
    frame = many_curves(35).replace({"curve": {"C3": 'two\n"lines"', "C4": "é,"}})
    expected = {
        name: list(zip(rows.dose, rows.response, strict=True))
        for name, rows in frame.groupby("curve")
    }
    if ending == "\r":
        frame, _ = frame[~frame.curve.str.contains("\n")], expected.pop('two\n"lines"')
    shuffled = frame.sample(frac=1, random_state=1)
    shuffled.to_csv(text := tmp_path / "a.csv", index=False, lineterminator=ending)
    shuffled.to_parquet(parquet := tmp_path / "a.parquet", index=False)
    for data in (text, parquet, shuffled):
        assert points(data) == expected
    assert list(points(text)) == list(shuffled.curve.unique())


@pytest.mark.parametrize(("fault", "words"), [(b"x", "not a number"), (b"\xb5", "'µ' is not a")])
def test_a_fault_in_a_late_piece_has_its_own_line(small_pieces, tmp_path, fault, words):
    (path := tmp_path / "a.csv").write_bytes(PLAIN.encode() + b"C,1,2\n" * 500 + b"C,1," + fault)
    with pytest.raises(InputError, match=f"line 508.*{words}"):
        points(path)


CTRP = "0,0.0012,0.0024,0.0049,0.0097,0.019,0.039,0.078,0.16,0.31,0.62,1.2,2.5,5,10,20,40"
QHTS = {"curve": ["Comp_ID", "Readout"], "doses": "above", "dose_scale": "log10"}


@pytest.mark.parametrize(
    ("name", "options", "long"),
    [
        ("Generic_qHTS_Format_Example.csv", QHTS, "ncats_qhts_pmp22.csv"),
        ("Generic_qHTS_Format_Example.xlsx", QHTS, "ncats_qhts_pmp22.csv"),
        ("dose_responses_40.0.tsv", {"doses": CTRP}, "ctrp_40uM.csv"),
    ],
)
def test_published_screens_read_as_their_long_forms(reference_data, name, options, long):
    found = points(reference_data / "curves/layouts" / name, **options)
    expected = pd.read_csv(reference_data / "curves/screens" / long).groupby("curve")
    assert len(found) == len(expected)
    for curve, rows in expected:
        present = [pair for pair in found[curve] if pair[1] is not None]
        pairs = sorted(zip(rows.dose, rows.response, strict=True))
        np.testing.assert_allclose(present, pairs, rtol=1e-5, atol=1e-9)


def test_published_examples_read_with_options_alone(reference_data):
    folder = reference_data / "curves/layouts"
    assert [len(each) for each in points(folder / "multicell.tsv").values()] == [24] * 3
    columns = {"curve": "Compound Name", "dose": "Compound Conc", "response": "% Inhibition ?"}
    assert [len(each) for each in points(folder / "multiple_example.csv", **columns).values()] == [
        20
    ] * 4


def test_notes_that_fill_a_piece_are_no_readings(small_pieces):
    assert read(re.sub(r"(?m)^(?=.)", "well,", PLAIN) + "End of export,,,\n" * 60) == EXPECTED
