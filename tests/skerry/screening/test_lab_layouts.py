"""Tables as screeners type them, and as their programs export them."""

import re

import numpy as np
import openpyxl
import pytest

from skerry import InputError
from skerry.models.tables import pieces
from tests.skerry.screening.tables import points
from tests.skerry.screening.test_layouts import EXPECTED, PLAIN, read, reading

WIDE = {"wide": True}
PAIRS = "0.1,90,91,99,98\n1,50,51,97,96\n10,8,9,70,71\n"
PAIRED = {
    "A": [(0.1, 90), (0.1, 91), (1, 50), (1, 51), (10, 8), (10, 9)],
    "B": [(0.1, 98), (0.1, 99), (1, 96), (1, 97), (10, 70), (10, 71)],
}
SINGLES = "0.1,90,99\n1,50.5,97\n10,8,70\n"
SUMMARIES = "0.1,90,2,3,99,4,3\n1,50.5,3,3,97,2,3\n10,8,1,3,70,5,3\n"


def with_doses(*doses, header="dose"):
    cells = iter(doses * 2)
    body = re.sub(r"(?m)^([AB]),[^,]+", lambda row: f"{row[1]},{next(cells)}", PLAIN)
    return body.replace("dose", header)


@pytest.mark.parametrize(
    "heading",
    [
        ",A,,B,\ndose,Rep 1,Rep 2,Rep 1,Rep 2\n",
        ",A,A,B,B\ndose,1,2,1,2\n",
        "dose,A,,B,\n,Rep 1,Rep 2,Rep 1,Rep 2\n",
        "Conc,A,A,B,B\nuM,R1,R2,R1,R2\n",
        "Drug,A,,B,\ndose,Y1,Y2,Y3,Y4\n",
        "Assay 12\n\n,A,,B,\ndose,rep1,rep2,rep1,rep2\nuM,%,%,%,%\n",
        ",A,,B,\ndose,response,response,response,response\n",
        ",Rep 1,Rep 2,Rep 1,Rep 2\ndose,A,A,B,B\n",
        "Operator,Jo,Date,today,\ndose,A,A,B,B\n",
        "dose,A,,B,\nuM,%,%,%,%\n",
        ",A,,B,\nConc (uM),1,2,1,2\n",
        "dose,A,,B,\n,1,2,1,2\n",
        ",A,,B,\ndose,n=1,n=2,n=1,n=2\n",
        "dose,A_1,A_2,B_1,B_2\n",
        "dose,A rep1,A rep2,B rep1,B rep2\n",
        "dose,A (1),A (2),B (1),B (2)\n",
        "dose,A,A.1,B,B.1\n",
    ],
)
def test_a_heading_names_each_replicates_curve(heading, tmp_path):
    assert read(heading + PAIRS, wide=True) == PAIRED
    book = openpyxl.Workbook()
    for line in (heading + PAIRS).splitlines():
        book.active.append([cell or None for cell in line.split(",")])
    book.save(path := tmp_path / "plate.xlsx")
    assert points(path, wide=True) == PAIRED


@pytest.mark.parametrize(
    ("heading", "names"),
    [
        (",HeLa,,MCF7,\ndose,A,B,A,B\n", ["HeLa|A", "HeLa|B", "MCF7|A", "MCF7|B"]),
        ("dose,Drug_1,Drug_2,Drug_3,Drug_4\n", ["Drug_1", "Drug_2", "Drug_3", "Drug_4"]),
        ("dose,PC-3,MCF-7,SD-208,SK_2\n", ["PC-3", "MCF-7", "SD-208", "SK_2"]),
        ("dose,A1,A2,B1,B2\n", ["A1", "A2", "B1", "B2"]),
        ("dose,Low dose,High dose,X,Y\n", ["Low dose", "High dose", "X", "Y"]),
    ],
)
def test_columns_that_only_look_alike_stay_apart(heading, names):
    assert list(read(heading + PAIRS, wide=True)) == names


def test_one_numbered_series_is_pooled_only_if_its_columns_agree():
    dose = 3.0 ** np.arange(-5, 5)
    noise = np.random.default_rng(1).normal(0, 4, (2, 10))
    for shift, names in ((1, ["SK"]), (10, ["SK_1", "SK_2"])):
        first, second = 100 / (1 + dose / [[1], [shift]]) + noise
        table = {"dose": dose, "SK_1": first, "SK_2": second}
        assert list(points(table, wide=True)) == names
    assert list(read("dose,A_1,A_2\n" + SINGLES, wide=True, response=["A_1", "A_2"])) == [
        "A_1",
        "A_2",
    ]


@pytest.mark.parametrize("headers", ["Rep 1,Rep 2", "response_1,response_2", "A_1,A_2"])
def test_numbered_responses_need_no_option(headers):
    found = read(f"curve,dose,{headers}\nA,0.1,90,91\nA,1,50,51\nA,10,8,9\n")
    assert found == {"A": PAIRED["A"]}


@pytest.mark.parametrize(
    ("headers", "options"),
    [
        ("Conc A,A,Conc B,B", {}),
        ("Conc A,A,Conc B,B", {"dose": "Conc A"}),
        ("Conc A,A,Conc B,B", {"dose": "Conc*"}),
        ("Conc A,A,Conc B,B", {"dose": "Conc A", "response": ["A", "B"]}),
        ("dose,A,dose,B", {}),
        ("dose,A,dose.1,B", {}),
        ("uM,A,uM,B", {"dose": "uM"}),
        ("A dose,A,B dose,B", {"dose": "A dose"}),
        ("[A],A,[B],B", {}),
        ("A,,B,\nConc,Response,Conc,Response", {}),
    ],
)
def test_each_curve_has_the_doses_on_its_left(headers, options):
    found = read(headers + "\n0.1,90,1,99\n1,50,10,97\n10,8,100,70\n", wide=True, **options)
    assert found == {"A": [(0.1, 90), (1, 50), (10, 8)], "B": [(1, 99), (10, 97), (100, 70)]}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("dose,A,,,B,,\n" + SUMMARIES, WIDE),
        ("dose,A,A,A,B,B,B\n" + SUMMARIES, WIDE),
        ("dose,A,SD,N,B,SD,N\n" + SUMMARIES, WIDE),
        ("dose,A mean,A SD,A N,B mean,B SD,B N\n" + SUMMARIES, WIDE),
        ("dose,mean_A,sem_A,n_A,mean_B,sem_B,n_B\n" + SUMMARIES, WIDE),
        (",A,,,B,,\ndose,Mean,SD,N,Mean,SD,N\n" + SUMMARIES, WIDE),
        ("dose,A,,,B,,\n,Mean,SEM,N,Mean,SEM,N\n" + SUMMARIES, WIDE),
        ("dose,A,,B,\n0.1,90,2,99,4\n1,50.5,3,97,2\n10,8,1,70,5\n", WIDE),
        (with_doses("0.1 µM", "1 µM", "10µM"), {}),
        (with_doses("100 nM", "1 uM", "0.01 mM"), {}),
        (with_doses("100 nM", "1", "10", header="Conc (uM)"), {}),
        (with_doses("0.1,%", "1,%", "10,%", header="dose (uM),unit"), {}),
        (with_doses("100 ng/mL", "1 µg/ml", "10 mg/L"), {}),
        (with_doses("100,nM", "1,uM", "10,µM", header="dose,unit"), {}),
        (with_doses("100 nM", "1 µM", "10 µM").replace(",", ";").replace(".", ","), {}),
        ("Conc (nM),A,Conc (uM),B\n100,90,0.1,99\n1000,50.5,1,97\n10000,8,10,70\n", WIDE),
        (re.sub(r"(?m)^[AB],1", ",1", PLAIN), {}),
        (PLAIN.replace("response\n", "response\n,uM,%\n"), {}),
        (PLAIN.replace("response\n", "response\nname,(nM),[RLU]\n"), {}),
        ("dose,A,B\nµM,% viability,% viability\n" + SINGLES, WIDE),
        (
            PLAIN.replace("curve,dose,response", "drug,dose,response,Remarks").replace(
                "8\n", "8,ok\n"
            ),
            {},
        ),
        (
            PLAIN.replace("curve,dose,response", "drug,dose,response,info").replace(
                "8\n", "8,ok\n"
            ),
            {},
        ),
        ("dose,A,B,Notes\n" + SINGLES.replace("97", "97,2"), WIDE),
        ("dose,A,B,seen\n" + SINGLES.replace("97", "97,cloudy"), WIDE),
        ("id,a,b,c,seen\nA,90,50.5,8,\nB,99,97,70,cloudy\n", {"doses": "0.1,1,10"}),
    ],
)
def test_what_stands_beside_the_readings_does_not_change_them(text, options):
    assert read(text, **options) == EXPECTED


def test_a_mean_beside_its_replicates_is_left_out():
    rows = re.sub(r"(?m)^(.+?,.+?,.+?),(.+)$", r"\1,7,\2,7", PAIRS)
    assert read(",A,,,B,,\ndose,R1,R2,Mean,R1,R2,Mean\n" + rows, wide=True) == PAIRED
    assert read("dose,A_1,A_2,A_avg,B_1,B_2,B_avg\n" + rows, wide=True) == PAIRED


def test_numbers_before_the_doses_of_a_wide_table_are_no_curve():
    rows = [f"{hours},{row}\n" for hours in (24, 48) for row in SINGLES.split()]
    assert list(read("time,dose,A,B\n" + "".join(rows), wide=True)) == [
        "24|A",
        "24|B",
        "48|A",
        "48|B",
    ]


def test_logarithms_side_by_side_are_each_curves_doses():
    text = "log conc A,A,log conc B,B\n-1,90,0,99\n0,50,1,97\n1,8,2,70\n"
    found = read(text, wide=True, dose="log conc A", dose_scale="log10")
    assert found["B"] == [(1, 99), (10, 97), (100, 70)]


def test_an_excluded_value_is_missing_and_counted():
    text = PLAIN.replace("50.5", "23.7*")
    assert read(text)["A"] == [(0.1, 90), (1, None), (10, 8)]
    assert reading(text)["Excluded"].startswith("1 ")


def conditions(header, values, *, sort=False):
    rows = [f"{c},{v},{d},{d + 1}\n" for c in "AB" for v in values for d in (1, 2, 4)]
    return f"curve,{header},dose,response\n" + "".join(sorted(rows, key=lambda r: r[2:] * sort))


@pytest.mark.parametrize(
    ("header", "values"), [("cell_line", "xy"), ("hours", ["24", "48"]), ("Target", "12")]
)
@pytest.mark.parametrize("options", [{}, {"curve": "curve"}])
def test_an_unused_column_that_divides_the_curves_is_an_id(header, values, options):
    text = conditions(header, values)
    assert list(read(text, **options)) == [f"{c}|{v}" for c in "AB" for v in values]
    assert f"--pool '{header}'" in reading(text, **options)["Check"]
    assert list(read(text, pool=header, **options)) == ["A", "B"]


@pytest.mark.parametrize(
    ("header", "values"),
    [("replicate", "12"), ("Plate ID", "pq"), ("day", "12"), ("x", ["r1", "r2"])],
)
def test_replication_is_pooled(header, values):
    assert list(read(text := conditions(header, values))) == ["A", "B"]
    assert ("--repeat 'day'" in reading(text).get("Check", "")) == (header == "day")


def test_one_mistyped_condition_does_not_pool_the_others():
    assert len(read(conditions("line", "xy") + "A,X,8,1\nB,Y,8,1\n")) == 6


def test_ids_and_conditions_are_followed_through_every_piece(monkeypatch, tmp_path):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 200)
    rows = [
        f"{f'C{number}' * (dose == 1)},{line},{dose} {'nM' if line == 'x' else 'uM'},{number}\n"
        for line in "xy"
        for number in range(20)
        for dose in (1, 10, 100, 1000, 10000)
    ]
    (path := tmp_path / "a.csv").write_text("curve,line,dose,response\n" + "".join(rows))
    found = points(path)
    assert len(found) == 40
    assert found["C7|x"] == [(dose, 7) for dose in (0.001, 0.01, 0.1, 1, 10)]
    assert found["C19|y"] == [(dose, 19) for dose in (1, 10, 100, 1000, 10000)]


SERIES = "".join(f"{3**n},{90 - n},{10 * 3**n},{80 - n}\n" for n in range(6))


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        (with_doses("100 nM", "1", "10"), {}, "'nM', and some have none"),
        (with_doses("1 nM", "1 ng/mL", "10 nM"), {}, "units 'nM', 'ng/mL'"),
        (PLAIN.replace("response\n", "response\n,log M,%\n"), {}, "--dose-scale"),
        (",x,,y,\n,A,,A,\ndose,R1,R2,R1,R2\n" + PAIRS, WIDE, "nothing tells them apart"),
        ("dose,Rep 1,Rep 2,Rep 1,Rep 2\n" + PAIRS, WIDE, "nothing tells them apart"),
        ("B,Conc B,A,Conc A\n9,1,8,2\n5,10,4,20\n", WIDE, "all hold doses"),
        ("dose,A,second,B\n" + SERIES, WIDE, "'second' looks like a series of doses"),
        ("Conc A,Conc B,A,B\n1,2,9,8\n10,20,5,6\n", WIDE | {"dose": "Conc A"}, "all hold doses"),
        (",A,,B,\ndose,Rep 1,Rep 2,Rep 1,Rep 2\n" + PAIRS, {"response": "Rep*"}, "Add --wide"),
        (
            ",,x,,y,\na,b,1,10,1,10\nA,B,9,5,8,2\n",
            {"doses": "headers", "curve": ["a", "b"]},
            "'x', 'y', which would be pooled",
        ),
    ],
)
def test_what_is_still_unclear_is_refused_with_the_fix(text, options, words):
    with pytest.raises(InputError, match=words):
        read(text, **options)


def test_too_many_points_are_refused_as_they_are_read(monkeypatch):
    monkeypatch.setattr("skerry.models.screens.gathering.MAX_BATCH_POINTS", 5)
    with pytest.raises(InputError, match="may have 5 points"):
        read(PLAIN)
