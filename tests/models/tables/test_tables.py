import io
import random

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from skerry.models.core.errors import InputError
from skerry.models.core.files import File
from skerry.models.tables import pieces
from skerry.models.tables.headers import Expected
from skerry.models.tables.numerals import read_numbers
from skerry.models.tables.reading import read_table
from skerry.models.tables.table import Limits

HEADERS = ["curve", "dose", "response"]
ROWS = [["007", 0.5, 1200.25], ["NA", 2, None], ["SEPT2", 1.234, -3e-9]]
CLEAN = "curve,dose,response\n007,0.5,1200.25\nNA,2,\nSEPT2,1.234,-3e-9\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
FRAME = pd.DataFrame(ROWS, columns=HEADERS)


def text(content):
    return File("plate.csv", content.encode())


def workbook(merge=None, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if merge:
        sheet.merge_cells(merge)
    book.save(saved := io.BytesIO())
    return File("plate.xlsx", saved.getvalue())


def parquet(frame):
    pa.parquet.write_table(pa.table(frame), saved := io.BytesIO())
    return File("plate.parquet", saved.getvalue())


def contents(data, **options):
    table = read_table(data, HEADERS, **options)
    curve, dose, response = ([h.lower() for h in table.headers].index(name) for name in HEADERS)
    labels, codes = table.labels(curve)
    doses, responses = read_numbers(table, [dose, response])
    return [
        [labels[code], x, None if np.isnan(y) else y]
        for code, x, y in zip(codes, doses.tolist(), responses.tolist(), strict=True)
    ]


def message(data, **options):
    with pytest.raises(InputError) as caught:
        contents(data, **options)
    return str(caught.value)


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "quoted decimal commas": '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "thousands": CLEAN.replace("1200.25", '"1,200.25"'),
    "German thousands": GERMAN.replace("1200", "1.200"),
    "French thousands": GERMAN.replace("1200", "1\u202f200"),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows": CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "headers": CLEAN.replace("curve,dose", " Curve ,DOSE\xa0"),
    "title": 'Plate 7; a, b, c, d\n"two\nlines"\nDose:,high\n\n' + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "blank rows": CLEAN.replace("\n", "\n\n  \n,,\n"),
    "blank columns": "," + CLEAN.replace("\n", ",,\n,"),
    "separator after data only": CLEAN.replace("25\n", "25,\n").replace("9\n", "9,\n"),
    "short row": CLEAN.replace("2,\n", "2\n"),
    "spaces": CLEAN.replace(",", " , "),
    "space before quote": CLEAN.replace(",0.5", ', "0.5"'),
    "typeset minus": CLEAN.replace("-3", "\N{MINUS SIGN}3"),
    "row numbers": FRAME.to_csv(),
} | {
    mark: CLEAN.replace("2,\n", f"2,{mark}\n") for mark in ["NA", "n/a", "NaN", "#N/A", "-", "null"]
}


@pytest.mark.parametrize("form", SAVED)
def test_text_as_people_save_it_reads_like_clean_text(form):
    assert contents(text(SAVED[form])) == ROWS


ENCODINGS = ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"]


def encoded(content, encoding):
    return ("\ufeff" * (encoding == "utf-16-be") + content).encode(encoding)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_text_is_decoded_however_little_it_looks_like_prose(encoding):
    rng = random.Random(1)
    words = ["µM", "°C", "é", "Größe", "±", "½", "\xa0", "K²", "“x”", "7", "0.25", "13"]
    for _ in range(300):
        content = ",".join(rng.choices(words, k=rng.choice([1, 3, 10, 1000])))
        assert File("a", encoded(content, encoding)).text() == content


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_pieces_are_decoded_like_the_whole(encoding, monkeypatch, tmp_path):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 101)
    names = ["plain"] * 40 + [f"{n} µM" for n in range(40)]
    content = "curve\tdose\r\n" + "".join(f"{name}\t1\r\n" for name in names)
    (path := tmp_path / "a.txt").write_bytes(encoded(content, encoding))
    first, *others = pieces.read_pieces(path, Expected(HEADERS))
    assert others
    for table in (first.followed_by(others), read_table(path, HEADERS)):
        assert table.text(0).to_pylist() == names
        assert table.positions.tolist() == list(range(2, 82))


@pytest.mark.parametrize(
    "data",
    [
        FRAME,
        FRAME.set_index("curve"),
        FRAME.astype({"curve": "category", "dose": "float32", "response": "Float64"}),
        FRAME.assign(response=[1200.25, "n/a", "-3e-9"], dose=["0.5", 2, 1.234]),
        FRAME.to_records(index=False),
        FRAME.to_dict("list"),
        pa.table(FRAME),
        pa.concat_tables([pa.table(FRAME)] * 2).slice(3),
        pa.table(FRAME).set_column(0, "curve", pa.array(list(FRAME.curve), pa.string_view())),
        parquet(FRAME),
        parquet(FRAME.astype({"curve": "category"})),
        parquet(pa.table(FRAME).set_column(0, "curve", pa.array(FRAME.curve, pa.string_view()))),
        workbook(notes=[["Read me"]], data=[["Plate 7"], [], HEADERS, *ROWS]),
    ],
    ids=lambda data: type(data).__name__,
)
def test_every_kind_of_table_reads_alike(data):
    assert contents(data) == ROWS


def test_random_numbers_survive_either_decimal_mark_bit_for_bit():
    rng = random.Random(3)
    rows = [
        ["c", rng.uniform(-1, 1) * 10 ** rng.randint(-300, 300), rng.random()] for _ in range(500)
    ]
    lines = "\n".join(";".join(map(str, row)) for row in [HEADERS, *rows])
    assert contents(text(lines)) == contents(text(lines.replace(".", ","))) == rows


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (CLEAN + "c,1,<0.5\n", "line 5, column 'response': '<0.5' is a censored value"),
        (CLEAN + "c,1,n.d.\n", "'n.d.' is a censored value"),
        (CLEAN + "c,1 uM,2\n", "line 5, column 'dose': '1 uM' is not a number"),
        (CLEAN + "c,1,1_0\n", "'1_0' is not a number"),
        (CLEAN + 'c,1,"1,234"\n', "line 5, column 'response': in '1,234', the comma may mark"),
        (GERMAN + "c;1;1.234\n", "in '1.234', the point may mark decimals or thousands"),
        ("curve;dose;response\nc;1;1.234\n", "the point may mark decimals or thousands"),
        (GERMAN + "c;1;0.5\n", "'0.5' has another decimal mark than '0,5' in line 2"),
        (CLEAN + "c,1,0,5\n", "line 5: the row has more cells than the header"),
        (
            "curve,dose,response\n" + "c,1,0,5\n" * 3,
            "line 2, column 4: a number stands in a column",
        ),
        (CLEAN.replace("1200", '"1200'), "line 2: a quote"),
        ("title\n\n" + CLEAN + '\nc,1\n"c\r\nd",1,2\nc,x,1\n', "line 11, column 'dose'"),
        ("", "the table is empty"),
        ("curve,dose,response", "the table is empty"),
    ],
)
def test_a_doubtful_cell_is_refused_with_its_line(content, expected):
    found = message(text(content))
    assert found.startswith("plate.csv")
    assert expected in found


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (File("a", CLEAN.encode() + b"\x81"), "a: this is not text in UTF-8, UTF-16 or Win"),
        (File("a", workbook(s=[HEADERS]).content[:500]), "not a readable xlsx"),
        (File("a", b"PK\3\4" + workbook(s=[HEADERS]).content[9:]), "not a readable xlsx"),
        (File("a", parquet(FRAME).content[:-20]), "not a readable Parquet"),
        (
            workbook(s=[[], HEADERS, ["c", 1, "#DIV/0!"]]),
            "'s', row 3, column 'response': '#DIV/0!'",
        ),
        (workbook(s=[HEADERS, ["c", 1, "=1+1"]]), "a formula with no stored result"),
        (workbook(a=[HEADERS, *ROWS], b=[HEADERS, *ROWS]), "the sheets 'a', 'b' each hold a table"),
        (FRAME.assign(dose=pd.to_timedelta([1, 2, 3], "min")), "holds dates or durations"),
        (FRAME.assign(dose=[1, True, 2]), "data, row index 1, column 'dose': 'True' is not"),
        ({"curve": "c", "dose": [1, 2], "response": [1]}, "'response' has 1 values"),
        ({"curve": "c", "dose": [[1], [2]], "response": 1}, "column 'dose' holds list"),
        (np.zeros((2, 3)), "ndarray is not a table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_table_that_cannot_be_read_is_refused(data, expected):
    assert expected in message(data)


def test_grouped_text_in_a_sheet_never_rescales_its_true_numbers():
    assert contents(workbook(s=[HEADERS, ["c", "1,500", "1,200.5"]])) == [["c", 1500, 1200.5]]
    assert "decimals or thousands" in message(workbook(s=[HEADERS, ["c", 1.234, "1.200,5"]]))


def test_a_sheet_can_be_named_after_the_file(tmp_path):
    path = tmp_path / "plate.xlsx"
    path.write_bytes(workbook(a=[HEADERS, ROWS[0]], b=[HEADERS, ROWS[1]]).content)
    assert contents(f"{path}#b") == [ROWS[1]]
    assert "there is no sheet 'c'" in message(f"{path}#c")


def test_a_label_in_merged_cells_belongs_to_each_row():
    book = workbook(merge="A2:A3", s=[HEADERS, ["c", 1, 2], [None, 3, 4]])
    assert contents(book) == [["c", 1, 2], ["c", 3, 4]]


@pytest.mark.parametrize("data", [text(CLEAN), FRAME, parquet(FRAME), workbook(s=[HEADERS, *ROWS])])
def test_a_table_beyond_the_limit_is_refused(data):
    assert "the limits are 8 cells" in message(data, limits=Limits(cells=8))


def test_a_file_beyond_the_limit_is_refused_packed_or_not(tmp_path):
    (path := tmp_path / "plate.csv").write_text(CLEAN)
    assert "the limit for its kind" in message(path, limits=Limits(file_bytes=10))
    book = workbook(s=[HEADERS, *ROWS])
    assert "unpacks to" in message(book, limits=Limits(file_bytes=len(book.content)))


def test_a_stray_cell_in_the_far_corner_of_a_sheet_is_refused():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(saved := io.BytesIO())
    assert "1,048,576 rows and 16,384 columns" in message(File("a.xlsx", saved.getvalue()))


def test_text_that_a_parquet_file_stores_once_counts_for_each_row():
    stored = parquet({"curve": ["x" * 1000] * 1000, "dose": [1] * 1000, "response": [1] * 1000})
    assert "unpacks to 1 MB" in message(stored, limits=Limits(file_bytes=100_000))


def test_the_cells_of_all_sheets_are_counted_before_any_is_read():
    book = workbook(a=[["note"]] * 9, b=[HEADERS, *ROWS])
    assert "more than 15 filled cells" in message(book, limits=Limits(workbook_cells=15))
