import openpyxl
import pytest

from skerry import InputError
from skerry.models.core.files import File
from skerry.models.tables import pieces
from skerry.models.tables.reading import read_table
from tests.skerry.screening.tables import points

SPANNED = "dose,A,,,B,,\n0,90,91,92,80,81,82\n1,50.5,51,52,40,41,42\n"
EXPECTED = {
    "A": [(0, 90), (0, 91), (0, 92), (1, 50.5), (1, 51), (1, 52)],
    "B": [(0, 80), (0, 81), (0, 82), (1, 40), (1, 41), (1, 42)],
}


def read(text, **options):
    return points(File("plate.csv", text.encode()), **options)


@pytest.mark.parametrize(
    "text",
    [
        SPANNED,
        SPANNED.replace(",", "\t"),
        SPANNED.replace(",", ";").replace(".", ","),
        SPANNED.replace("B,,", "B"),
        SPANNED.replace("dose", "Conc (uM)"),
        SPANNED.replace("\n0,", "\nDMSO,"),
        SPANNED.replace("\n", ",,\n"),
        "Assay,12,,,,,\n,,,,,,\n" + SPANNED,
        "dose,A,,,,B,,\n0,90,91,92,,80,81,82\n1,50.5,51,52,,40,41,42\n",
    ],
)
def test_a_header_spans_its_replicates(text):
    assert read(text, wide=True) == EXPECTED


def test_a_merged_workbook_and_its_csv_agree_where_readings_are_missing(tmp_path):
    text = "dose,A,,,B,\n0,90,,92,80,81\n1,50,51,52,40,41\n"
    book = openpyxl.Workbook()
    for line in text.splitlines():
        book.active.append([cell or None for cell in line.split(",")])
    book.active.merge_cells("B1:D1")
    book.active.merge_cells("E1:F1")
    book.save(path := tmp_path / "plate.xlsx")
    assert read(text, wide=True) == points(path, wide=True)


def test_doses_as_headers_span_their_replicates():
    found = read("name,1,,10,\nA,9,8,3,2\nB,7,6,5,4\n", doses="headers")
    assert found == {
        "A": [(1, 8), (1, 9), (10, 2), (10, 3)],
        "B": [(1, 6), (1, 7), (10, 4), (10, 5)],
    }


def test_spans_reach_every_piece(monkeypatch, tmp_path):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 300)
    (path := tmp_path / "a.csv").write_text(SPANNED + "2,1,2,3,4,5,6\n" * 100)
    assert [len(each) for each in points(path, wide=True).values()] == [306, 306]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("dose,A,B,\n1,2,3,4\n", {"wide": True}),
        ("dose,A,,B,C\n1,2,3,4,5\n", {"wide": True}),
        ("dose,A,,\n1,2,3,4\n", {"wide": True}),
        ("dose,A,,B,,\n1,2,3,4,5,6\n", {"wide": True}),
        ("dose,A,,B,,,\n1,2,3,4,5,,6\n", {"wide": True}),
        ("dose,,A,,B,\n1,2,3,4,5,6\n", {"wide": True}),
        ("dose,A,B\n0,1,90,5,99,5\n0,3,80,5,89,5\n", {"wide": True}),
        ("curve,dose,response,\nA,1,2,3\n", {}),
        ("name,x,,y,\nA,1,2,3,4\n", {"doses": [1, 2]}),
    ],
)
def test_a_column_that_may_be_stray_is_refused_with_the_fix(text, options):
    with pytest.raises(InputError, match=r"line 2, column \d: .*without a header.*repeat the"):
        read(text, **options)


def test_spanned_curves_ask_for_wide():
    with pytest.raises(InputError, match="--wide"):
        read(SPANNED)


def test_calibration_tables_have_no_spans():
    with pytest.raises(InputError, match=r"line 2, column 3: .*without a header. Name the column"):
        read_table(File("data.csv", SPANNED.replace("dose", "time").encode()), ["time"])
