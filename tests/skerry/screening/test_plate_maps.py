"""Plates as readers export them, and maps as people write them, read as the plain table is."""

import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest
import xlwt

import skerry
from skerry.models.plates.wells import ROW_NAMES
from skerry.screening.inputs import RECIPE, WELLS, ScreenRecipe, screen_files
from tests.skerry.screening.tables import by_curve, hill, points

CONTROLS = {"control": "DMSO", "positive_control": "blank"}


def design(height=8):
    """Return the compounds and doses of a plate, and the readings of two such plates."""
    width = height * 3 // 2
    compounds = [["DMSO", *[f"C{row // 2}"] * (width - 2), "blank"] for row in range(height)]
    series = [float(f"{x:.3g}") for x in np.geomspace(0.002, 30, width - 2)]
    exact = np.array([[100, *hill(series, ec50=0.1 + row // 2), 0] for row in range(height)])
    rng = np.random.default_rng(height)
    readings = [(gain * rng.normal(exact + 20, 2)).round(1).tolist() for gain in (7.0, 3.0)]
    return compounds, [["", *series, ""]] * height, readings


COMPOUNDS, DOSES, READINGS = design()
OTHER = (np.array(READINGS[0])[::-1, ::-1] + 1).tolist()


def by_well(compounds=COMPOUNDS, doses=DOSES, readings=READINGS):
    rows = [
        (f"P{number}", f"{ROW_NAMES[r]}{c + 1}", compounds[r][c], doses[r][c] or None, value)
        for number, plate in enumerate(readings, 1)
        for (r, c), value in np.ndenumerate(plate)
    ]
    return pd.DataFrame(rows, columns=["plate", "well", "compound", "dose", "response"])


@pytest.fixture(scope="module")
def expected():
    return points(by_well(), **CONTROLS)


def grid(cells, corner="", letters=ROW_NAMES, margin=()):
    numbers = range(1, len(cells[0]) + 1)
    return [[corner, *numbers], *([letters[r], *row, *margin] for r, row in enumerate(cells))]


def write(name, *parts, mark=",", encoding="utf-8"):
    """Each part is rows, or a line as text."""
    lines = []
    for part in parts:
        for row in [[part]] if isinstance(part, str) else part:
            lines.append(mark.join(map(str, row)))
    Path(name).write_text("\r\n".join(lines), encoding=encoding, newline="")
    return name


def workbook(name, **sheets):
    if name.endswith(".xls"):
        book = xlwt.Workbook()
        for title, rows in sheets.items():
            sheet = book.add_sheet(title)
            for r, row in enumerate(rows):
                for c, cell in enumerate(row):
                    sheet.write(r, c, cell)
    else:
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
    book.save(name)
    return name


def shifted(rows, down=3, right=2):
    return [[]] * down + [[""] * right + row for row in rows]


def beside(first, second):
    return [[*a, *[""] * (14 - len(a)), *b] for a, b in zip(first, second, strict=True)]


@pytest.fixture
def plate_map(here):
    return write("map.csv", grid(COMPOUNDS, "compound"), "", grid(DOSES, "dose"))


def layered(number):
    """With a layout, and a worked-out row under each of readings."""
    rows = grid(READINGS[number], margin=["Lum"])
    for row in range(8, 0, -1):
        rows.insert(row + 1, ["", *OTHER[row - 1], "Norm"])
    top = [["Plate Number", f"Plate {number + 1}"], ["Plate Type", "96 WELL PLATE"], ["Layout"]]
    return [*top, *grid(COMPOUNDS, margin=["Well ID"]), [], ["Results"], *rows, []]


def with_information(number):
    rows = grid(READINGS[number], margin=[""])
    rows[0] = ["", *(f"{column:02}" for column in range(1, 13)), ""]
    return [
        *(["Plate information"], ["Plate", "Repeat", "Barcode"], [1, 1, f'"=""P{number + 1}"""']),
        *([], ["Background information"], ["Plate", "Label", "Result"], [1, "LUM 96", 0], []),
        *(["Results for LUM 96(1) - channel 1 (CPS)"], *rows, [], ["Platemap:"]),
        *grid([["- "] * 12] * 8),
    ]


def unlettered(number):
    rows = [["", "" if r else 24.5, *row] for r, row in enumerate(READINGS[number])]
    top = ["Plate:", f"Plate{number + 1}", 1.3, "PlateFormat", "Endpoint"]
    return [top, ["", "Temperature(°C)", *range(1, 13)], *rows, [], ["~End"]]


def with_settings(number):
    top = [["Plate", "", "", "Greiner 96 Flat Black"], ['Lid 1"'], [], ["Label: Label1"]]
    top += [["Start Time:", "9:00"], ["", f"Temperature: 2{number}.5 °C"]]
    return [*top, *grid(READINGS[number], "<>"), [], ["End Time:", "9:02"]]


def listed(number, corner="Well", **reads):
    """A layout with its doses, and then the readings by well."""
    layout = grid(COMPOUNDS, margin=["Well ID"])
    for row in range(8, 0, -1):
        layout.insert(row + 1, ["", *DOSES[0], "Conc/Dil"])
    columns = [by_well().well[:96], *map(np.ravel, reads.values())]
    rows = [[corner, *reads], *zip(*columns, strict=True)]
    return [["Plate Number", f"Plate {number + 1}"], [], *layout, []], [*rows, []]


def commas(cells):
    return [[str(cell).replace(".", ",") for cell in row] for row in cells]


EXPORTS = {
    "a file each": lambda: [write(f"p{n}.csv", "Reader", grid(READINGS[n - 1])) for n in (1, 2)],
    "titled": lambda: write("d.csv", "Plate 1", grid(READINGS[0]), "Plate 2", grid(READINGS[1])),
    "corners": lambda: write("d.csv", grid(READINGS[0], "P1"), "", grid(READINGS[1], "P2")),
    "untitled": lambda: write("d.csv", grid(READINGS[0]), "", "", grid(READINGS[1])),
    "side by side": lambda: write(
        "d.csv", beside(*([[f"Plate {n + 1}"], *grid(READINGS[n])] for n in (0, 1)))
    ),
    "barcodes": lambda: write("d.csv", with_information(0), with_information(1)),
    "ids in cells": lambda: [
        write(f"{n}.csv", f"ID1: P{n + 1},ID2:,ID3:", "Raw Data (590)", "", grid(READINGS[n]))
        for n in (0, 1)
    ],
    "no letters, as text named xls": lambda: write(
        "d.xls", "##BLOCKS= 2", unlettered(0), unlettered(1), mark="\t", encoding="utf-16"
    ),
    "a column for each well": lambda: write(
        "d.txt",
        *(
            [["Plate:", f"P{n + 1}"], ["", "Temperature", *by_well().well[:96]], ["", 24, *values]]
            for n, values in enumerate(np.reshape(READINGS, (2, 96)))
        ),
        mark="\t",
    ),
    "lists under layouts": lambda: write(
        "d.txt", *(part for n in (0, 1) for part in listed(n, Lum=READINGS[n])), mark="\t"
    ),
    "lists one below another": lambda: write(
        "d.csv", *([[f"Plate {n + 1}"], *listed(n, Lum=READINGS[n])[1]] for n in (0, 1))
    ),
    "bare numbers": lambda: write("d.csv", "Counts", READINGS[0], "", READINGS[1]),
    "no column numbers": lambda: write("d.txt", *(grid(x)[1:] for x in READINGS), mark="\t"),
    "spaces": lambda: write("d.txt", grid(READINGS[0]), "", grid(READINGS[1]), mark="   "),
    "two decimal marks": lambda: [
        write("p1.csv", grid(commas(READINGS[0])), mark=";"),
        write("p2.csv", grid(READINGS[1])),
    ],
    "sheets": lambda: workbook("d.xlsx", P1=with_settings(0), P2=with_settings(1), Notes=[["x"]]),
    "xls": lambda: workbook("d.xls", Sheet1=shifted(with_settings(0) + with_settings(1))),
    "a table of wells": lambda: by_well()[["plate", "well", "response"]].sample(frac=1),
    "rows and columns": lambda: [
        write(
            f"p{n + 1}.csv",
            "User: A\n\nWell Row,Well Col,Content,Raw Data (600)",
            [[ROW_NAMES[r], c + 1, "Sample X", x] for (r, c), x in np.ndenumerate(READINGS[n])],
        )
        for n in (0, 1)
    ],
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_is_read_as_the_plain_table_is(name, plate_map, expected):
    assert points(data := EXPORTS[name](), plate_map=plate_map, **CONTROLS) == expected
    if name not in ("untitled", "bare numbers", "no column numbers", "spaces", "xls"):
        wells = by_well().drop(columns="response")
        wells.loc[(wells.plate == "P2") & (wells.compound == "C1"), "compound"] = "D"
        assert len(points(data, plate_map=wells, **CONTROLS)["D"]) == 20


def test_the_doses_of_a_layout_are_never_taken_for_readings(plate_map):
    with pytest.raises(skerry.InputError, match="no numbers that are readings"):
        points(write("d.csv", listed(0)[0]), plate_map=plate_map, **CONTROLS)


def test_of_several_reads_one_must_be_named(plate_map, expected):
    rows = []
    for plate in READINGS:
        rows += [["Raw Data (620)"], *grid(OTHER), [], ["Raw Data (450)"], *grid(plate), []]
    files = {
        "450": write("two.csv", rows),
        "Lum": write("layers.txt", layered(0), layered(1), mark="\t"),
        "570 nm": [
            workbook(f"p{n}.xlsx", **{"570 nm": grid(READINGS[n]), "600 nm": grid(OTHER)})
            for n in (0, 1)
        ],
        "read 1": write(
            "times.txt",
            *([*unlettered(n)[:-1], *unlettered(1 - n)[2:]] for n in (0, 1)),
            mark="\t",
        ),
        "read 2": [
            write(
                f"w{n}.txt",
                unlettered(n)[:1],
                [[*unlettered(1 - n)[r], "", *unlettered(n)[r][2:]] for r in range(1, 10)],
                mark="\t",
            )
            for n in (0, 1)
        ],
        "0:10": [
            write(f"t{n}.csv", *listed(n, "Time", **{"0:05": OTHER, "0:10": READINGS[n]}))
            for n in (0, 1)
        ],
        "Hoechst": [
            write(f"r{n}.csv", zip(*listed(n, Dye=OTHER, Hoechst=READINGS[n])[1][:-1], strict=True))
            for n in (0, 1)
        ],
        "cycle 2": [
            write(f"k{n}.csv", "Cycle Nr.,1", grid(OTHER), "Cycle Nr.,2", grid(READINGS[n]))
            for n in (0, 1)
        ],
    }
    for read, data in files.items():
        with pytest.raises(skerry.InputError, match=rf"the reads .*{read}.*--response"):
            points(data, plate_map=plate_map, **CONTROLS)
        assert points(data, plate_map=plate_map, response=read, **CONTROLS) == expected


@pytest.mark.parametrize(
    ("height", "letters"),
    [
        (16, ROW_NAMES),
        (32, ROW_NAMES),
        (32, [*ROW_NAMES[:26], *"abcdef"]),
        (32, [a + b for a in "ABCDEFGH" for b in "abcd"]),
    ],
)
def test_larger_plates(here, height, letters):
    compounds, doses, readings = design(height)
    data = write("d.csv", *(grid(each, letters=letters) for each in readings))
    table = by_well(compounds, doses, readings)
    wells = table[table.plate == "P1"][["well", "compound", "dose"]]
    assert points(data, plate_map=wells, **CONTROLS) == points(table, **CONTROLS)


def test_a_part_of_a_plate_keeps_its_wells(here, plate_map):
    rows = [[row[0], *row[2:-1]] for row in grid(READINGS[0], "<>")]
    found = points(write("d.csv", [rows[0], *rows[3:5], rows[7]]), plate_map=plate_map, control="")
    assert found["C1"][:2] == [(0.002, x) for x in sorted(row[1] for row in READINGS[0][2:4])]
    assert found["C3"][:2] == [(0.002, READINGS[0][6][1]), (0.002, None)]
    assert {response for _, response in found["C0"]} == {None}


def joined_cells():
    rows = zip(COMPOUNDS, DOSES, strict=True)
    return [[f"{a} {b} uM" if b else a for a, b in zip(*row, strict=True)] for row in rows]


def blocks():
    rows = [["Wells", "Drug", "Conc"], ["A1:H1", "DMSO", ""], ["A12-H12", "blank", ""]]
    for row in range(0, 8, 2):
        for column in range(1, 11):
            wells = f"{ROW_NAMES[row]}{column + 1:02}:{ROW_NAMES[row + 1]}{column + 1:02}"
            rows.append([wells, COMPOUNDS[row][column], DOSES[row][column]])
    return rows


MAPS = {
    "titles": lambda: write("m.csv", "Drug", grid(COMPOUNDS), "", "Conc (uM)", "", grid(DOSES)),
    "no titles": lambda: write("m.csv", "Plate map", grid(COMPOUNDS), "", grid(DOSES)),
    "side by side": lambda: write("m.csv", beside(grid(COMPOUNDS, "Sample"), grid(DOSES, "µM"))),
    "a sheet each": lambda: workbook("m.xlsx", Compounds=grid(COMPOUNDS), Doses=grid(DOSES)),
    "a file each": lambda: [write("drug.csv", grid(COMPOUNDS)), write("conc.csv", grid(DOSES))],
    "a sheet for each plate": lambda: workbook(
        "m.xls", **{f"P{n}": [*grid(COMPOUNDS, "id"), [], *grid(DOSES, "dose")] for n in (1, 2)}
    ),
    "plates in titles": lambda: write(
        "m.csv",
        *(grid(COMPOUNDS, f"Plate {n} compound") for n in (1, 2)),
        *(grid(DOSES, f"Dose: plate {n}") for n in (1, 2)),
    ),
    "decimal commas": lambda: write("m.csv", grid(COMPOUNDS), grid(commas(DOSES)), mark=";"),
    "a wrapped title": lambda: write("m.csv", grid(COMPOUNDS), grid(DOSES, '"dose\n(uM)"')),
    "names with doses": lambda: write("m.csv", grid(joined_cells())),
    "blocks of wells": lambda: write("m.csv", "Made on Monday", blocks()),
    "a frame": lambda: by_well().drop(columns="response").assign(volume=lambda x: x.dose * 9),
}


@pytest.mark.parametrize("name", MAPS)
def test_a_map_is_read_as_the_plain_table_is_and_its_controls_are_known(name, here, expected):
    assert points(EXPORTS["a file each"](), plate_map=MAPS[name]()) == expected


def test_one_file_may_hold_the_readings_and_the_map(here):
    write("d.csv", grid(READINGS[0], "Signal"), grid(COMPOUNDS, "Drug"), grid(DOSES, "Dose"))
    alone = points(by_well(readings=READINGS[:1]), **CONTROLS)
    assert points("d.csv", plate_map="d.csv") == alone


@pytest.mark.parametrize("given", [{}, {"control": "neg", "positive_control": "pos"}])
def test_a_field_of_roles_names_the_controls(here, expected, given):
    wells = by_well().drop(columns="response")
    wells["type"] = wells.compound.map({"DMSO": "neg", "blank": "pos"}).fillna("sample")
    wells.loc[wells.type != "sample", "compound"] = None
    assert points(EXPORTS["a file each"](), plate_map=wells, **given) == expected


def test_a_table_of_plates_adds_conditions_and_repeats(plate_map):
    data = [write(f"{name}.csv", grid(READINGS[n % 2])) for n, name in enumerate("abcd")]
    plates = write("plates.csv", "file,cell line,day\na.csv,X,1\nb.csv,X,2\nc.csv,Y,1\nd.csv,Y,2")
    rows = by_curve(skerry.screen(data, plate_map=[plate_map, plates], repeat="day"))
    assert list(rows) == [f"C{n}|{line}" for line in "XY" for n in range(4)]
    assert (rows["C1|Y"]["n_repeats"], rows["C1|Y"]["ec50"]) == (2, pytest.approx(1.1, rel=0.1))


def test_files_that_each_call_their_plate_the_first_are_told_apart(here):
    data = [write(f"{name}.csv", "Plate 1", grid(READINGS[n])) for n, name in enumerate("ab")]
    wells = by_well().drop(columns="response")
    with pytest.raises(skerry.InputError, match=r"plates 'P1', 'P2'.*readings of 'a', 'b'"):
        points(data, plate_map=wells)
    assert len(points(data, plate_map=wells.replace({"P1": "a", "P2": "b"}))["C0"]) == 40


def test_what_was_left_out_is_said_and_wells_are_kept_for_heat_maps(here):
    readings = [row.copy() for row in READINGS[0]]
    readings[0][1], readings[7][5] = "OVRFLW", "a bubble"
    compounds = [*COMPOUNDS[:6], ["DMSO", *["PBS"] * 10, "blank"], [""] * 12]
    write("m.csv", grid(compounds), grid([*DOSES[:6], [""] * 12, DOSES[0]]))
    files = screen_files(write("d.csv", grid(readings)), plate_map="m.csv")
    check = ScreenRecipe.model_validate_json(files[RECIPE]).reading["Check"]
    for words in ("1 of the wells were out of range", "'PBS' have no dose", "10 wells have a dose"):
        assert words in check
    wells = pq.read_table(io.BytesIO(files[WELLS])).to_pandas().set_index("well")
    assert tuple(wells.loc["C4"]) == ("d", "sample", "C1", DOSES[2][3], READINGS[0][2][3])
    assert wells.role.value_counts().to_dict() == {"sample": 60, "control": 7, "positive": 7}


def spoilt(cells, text):
    return [cells[0], [*cells[1][:2], text, *cells[1][3:]], *cells[2:]]


@pytest.mark.parametrize(
    ("readings", "parts", "words"),
    [
        (spoilt(READINGS[0], "oops"), None, r"d\.csv, well B3 of plate 'd'.*'oops'.*--missing"),
        (commas(READINGS[0]), None, r"d\.csv, line 1.*decimal commas"),
        (COMPOUNDS, None, "its grids hold no numbers"),
        (None, [grid(COMPOUNDS), grid(spoilt(DOSES, "-1"))], r"m\.csv, well B3.*negative"),
        (None, [grid(COMPOUNDS)], "unclear which of 'compound' gives the doses"),
        (None, [grid(COMPOUNDS), grid(spoilt(COMPOUNDS, "X"))], r"line 10: well B3 has .*'X'"),
        (None, ["well,drug,dose\nA1,a,1\nA1,b,1"], r"line 3: well A1 has the 'drug' 'b'"),
        (None, ["well,drug,dose\nA1,a,1\nA0,b,1"], "line 3.*'A0' is not a well"),
        (None, ["well,drug,dose\nP24,a,1"], "none of its wells has a reading"),
        (None, ["drug,dose\na,1"], "no grid of wells, and no column 'well'"),
    ],
)
def test_a_fault_is_refused_by_its_place(plate_map, readings, parts, words):
    data = write("d.csv", grid(readings or READINGS[0]))
    with pytest.raises(skerry.InputError, match=words):
        points(data, plate_map=write("m.csv", *parts) if parts else plate_map)


def test_a_grid_without_a_map_is_pointed_to_the_option(here):
    with pytest.raises(skerry.InputError, match="--plate-map"):
        points(write("d.csv", "Reader", grid(READINGS[0])))


def test_several_tables_are_one_and_each_file_has_its_own_plates(here, expected):
    table = by_well().assign(plate="first")
    table[:96].to_csv("a.csv", index=False)
    table[96:].iloc[:, ::-1].to_csv("b.csv", index=False, sep=";", decimal=",")
    assert points(["a.csv", "b.csv"], **CONTROLS) == expected
    assert "C0|b.csv" in points(["a.csv", "b.csv"], curve=["compound", "file"], **CONTROLS)
    table.drop(columns="well").to_csv("c.csv", index=False)
    for other, words in (("c.csv", "every file the same"), ("./a.csv", "given twice")):
        with pytest.raises(skerry.InputError, match=words):
            points(["a.csv", other])
