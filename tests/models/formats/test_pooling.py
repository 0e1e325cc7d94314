"""Whatever may tell rows apart is used or refused by name, and the rest is listed."""

import io
import random

import openpyxl
import pandas as pd
import pytest

import skerry
from skerry.models.core.files import File
from tests.models.decay import decay, refusal, rows

TIMES = [1, 2, 3, 1, 2, 3]
VALUES = [1.5, 1.1, 0.8, 1.2, 0.7, 0.45]


def csv(*lines, name="d.csv"):
    return File(name, "\n".join(lines).encode())


def table(form="long", times=TIMES, name="d.csv", **columns):
    """Return two time courses of A, with more columns. Cells are given with | between them."""
    data = {"observable": "A", "value": VALUES} if form == "long" else {"A": VALUES}
    cells = {header.strip("_"): text.split("|") for header, text in columns.items()}
    return File(name, pd.DataFrame(cells | {"time": times} | data).to_csv(index=False).encode())


def values(study):
    """Return the values of each experiment."""
    found = {}
    for experiment, _, _, value, _ in rows(study):
        found.setdefault(experiment, set()).add(value)
    return found


POOLED = {"default": set(VALUES)}
STRAINS = "wt|wt|wt|ko|ko|ko"


@pytest.mark.parametrize("form", ["long", "wide"])
@pytest.mark.parametrize("times", [TIMES, [1, 2, 3, 1.5, 2.5, 3.5], ["inf"] * 6])
@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("strain", STRAINS),
        ("Genotype", "wt|||ko||"),
        ("Stamm", STRAINS),
        ("source", "glc|glc|glc|ace|ace|ace"),
        ("file", "wt.csv|wt.csv|wt.csv|ko.csv|ko.csv|ko.csv"),
        ("dose (nM)", "1|1|1|10|10|10"),
        ("dose", "1|2|3|4|5|6"),
        ("inducer", "|||yes|yes|yes"),
        ("u", "low|low|low|high|high|high"),
        ("ID", "1|1|1|2|2|2"),
        ("sample", "wt1|wt2|wt3|ko1|ko2|ko3"),
        ("replicate", "wt1|wt1|wt1|ko1|ko1|ko1"),
        ("unit", "mM|mM|mM|µM|µM|µM"),
        ("A unit", "mM|mM|mM|µM|µM|µM"),
        ("time_unit", "h|h|h|min|min|min"),
        ("outlier", "|x||||"),
        ("include", "1|1|0|1|1|1"),
    ],
)
def test_a_column_that_may_tell_rows_apart_is_refused_by_name(form, times, header, cells):
    data = table(form, times, **{header: cells})
    assert f"column '{header}'" in refusal(data)
    assert values(decay(data, columns={"ignore": header})) == POOLED


@pytest.mark.parametrize("form", ["long", "wide"])
@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("strain", "wt|wt|wt|WT| wt|wt"),
        ("unit", "µM|uM||μM|µM|µM"),
        ("Replicate", "1|1|1|2|2|2"),
        ("bio. rep", "A|A|A|B|B|B"),
        ("Sample ID", "S8|S9|S10|S11|S12|S13"),
        ("well", "A1|A1|A1|B1|B1|B1"),
        ("plate", "1|1|1|2|2|2"),
        ("date", "2024-01-05|2024-01-05|2024-01-05|2024-02-01|2024-02-01|2024-02-01"),
        ("notes", "|cloudy||||ok"),
        ("Time", "10:00|11:00|12:00|10:00|11:00|12:00"),
        ("outlier", "no|no|no|no|no|no"),
    ],
)
def test_a_harmless_column_is_listed(form, header, cells):
    study = decay(table(form, **{header: cells}))
    assert values(study) == POOLED
    assert study.notes == (f"Columns of the data that are not used: '{header}'.",)


def test_the_advice_of_a_refusal_separates_the_rows():
    data = table(strain=STRAINS)
    found = refusal(data)
    assert found.startswith("d.csv, line 5, column 'strain': 'ko' differs from 'wt' in line 2")
    assert "experiment = 'strain'" in found
    apart = {"wt": set(VALUES[:3]), "ko": set(VALUES[3:])}
    assert values(decay(data, columns={"experiment": "strain"})) == apart
    assert values(decay(data, experiments={"wt": {}, "ko": {"u": 2}})) == apart
    assert "unknown experiment 'ko'" in refusal(data, experiments={"wt": {}, "KO1": {}})
    data = table(strain=STRAINS, experiment="a|a|b|a|a|a")
    assert "experiment = ['experiment', 'strain']" in refusal(data)
    study = decay(data, columns={"experiment": ["experiment", "strain"]})
    assert values(study) == {"a/wt": {1.5, 1.1}, "b/wt": {0.8}, "a/ko": set(VALUES[3:])}


def test_each_strain_gets_its_own_rate_once_the_column_is_used():
    data = {"strain": ["wt", "wt", "ko", "ko"], "time": [1, 2, 1, 2], "A": [1, 0.5, 0.5, 0.125]}
    problem = skerry.Problem(
        states={"A": 2},
        fluxes={"loss": {"reaction": "A ->", "rate": "k * log(2) * A"}},
        parameters={"k": {"bounds": [0.1, 10], "per_experiment": True}},
        experiments={"wt": {}, "ko": {}},
        data=data,
    )
    assert skerry.evaluate(problem, {"k[wt]": 1, "k[ko]": 2}).chi2 < 1e-9


def test_a_label_may_differ_between_experiments_and_a_unit_between_observables_only():
    head = "experiment,time,observable,value,strain,unit,method"
    lines = ["a,1,A,1,wt,mM,HPLC", "a,1,B,1,wt,uM,blot", "b,1,A,1,ko,mM,MS"]
    assert "'strain', 'unit', 'method'" in decay(csv(head, *lines)).notes[0]
    assert "units are not converted" in refusal(csv(head, *lines, "b,1,B,1,ko,mM,blot"))
    assert "column 'strain'" in refusal(csv(head, *lines, "b,1,B,1,wt,uM,blot"))


@pytest.mark.parametrize(("header", "one", "other"), [("strain", "wt", "ko"), ("unit", "mM", "uM")])
def test_labels_are_compared_between_tables(header, one, other):
    first = csv(f"time,A,{header}", f"1,1,{one}", name="a.csv")
    second = csv(f"time,A,{header.title()}", f"2,1,{other}", name="b.csv")
    assert f"'{other}' differs from '{one}' in line 2 of a.csv" in refusal([first, second])


@pytest.mark.parametrize("form", ["long", "wide"])
@pytest.mark.parametrize("marks", ["|yes||||x", "0|1|0|0|0|1", "FALSE|TRUE|NA|no|-|WAHR"])
def test_excluded_rows_are_left_out_and_counted(form, marks):
    named = decay(table(form, outlier=marks), columns={"exclude": "outlier"})
    for study in (decay(table(form, Exclude=marks)), named):
        assert values(study) == {"default": {1.5, 0.8, 1.2, 0.7}}
        assert "leaves out 2 of the 6 rows" in study.notes[0]


def test_an_excluded_row_is_not_read_and_an_unclear_mark_is_refused():
    assert values(decay(csv("time,A,omit", "1,2,", "?,#DIV/0!,y"))) == {"default": {2}}
    assert values(decay({"time": 1, "A": [1, 2], "exclude": [True, False]})) == {"default": {2}}
    assert "line 3, column 'exclude': it is unclear" in refusal(table(exclude="|maybe||||"))
    assert "missing or excluded" in refusal(table(exclude="1|1|1|1|1|1"))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([",time,A", "wt,1,1", "ko,1,2"], "line 3, column 1: 'ko' differs from 'wt'"),
        (["time,A,", "1,1,wt", "1,2,ko"], "line 3, column 3: 'ko' differs from 'wt'"),
        (["time,observable,value,amt", "0,A,.,100", "1,A,2,."], "'100' stands in a row without"),
        (["observable,time,value", "wt", "A,1,1", "ko", "A,1,2"], "line 4: 'ko' heads a block"),
        (["time,A,", "1,1,", "time,A,B", "1,2,3"], "line 4, column 3: a number stands in a"),
        (["time,observable,value,value2", "1,A,1,2"], "'value2' would not be fitted"),
        (["time,observable,value,B", "1,A,1,2"], "'B' would not be fitted"),
        (["dose,0,1,10", "time,A,A,A", "1,1,2,3"], "tells them apart as '0', '1', '10'"),
        ([",wt,,ko,", ",r1,r2,r1,r2", "time,A,A,A,A", "1,1,2,3,4"], "tells them apart"),
    ],
)
def test_labels_outside_a_named_column_are_not_passed_over(lines, message):
    assert message in refusal(csv(*lines))


@pytest.mark.parametrize(
    "lines",
    [
        [",time,A", "0,1,1", "1,1,2", "2,1,3"],
        ["sample,time,A,A", "s1,1,1,2", "s2,1,3,"],
        ["time,A,", "1,1,", "1,2,repeated", "1,3,"],
        ["Decay of A", "time,A,A,A", "1,1,2,3"],
        [",Rep 1,Rep 2,Rep 3", "time,A,A,A", "1,1,2,3"],
        ["observable,time,value", "Rep 1", "A,1,1", "A,2,3", "Rep 2", "A,1,2", "Saved by LIMS"],
    ],
)
def test_numbering_titles_and_remarks_are_passed_over(lines):
    assert values(decay(csv(*lines))) == {"default": {1, 2, 3}}


def test_files_and_sheets_are_pooled_only_if_their_names_count_replicates(tmp_path):
    book = openpyxl.Workbook()
    for name in ("WT", "10 nM", "100 nM", "day 1", "day 3"):
        book.create_sheet(name).append(["time", "A"])
        book[name].append([1, 2])
    book.save(saved := io.BytesIO())

    def sheets(*names):
        return [File(f"lab.xlsx#{name}", saved.getvalue()) for name in names]

    def files(*names):
        return [csv("time,A", "1,2", name=name) for name in names]

    apart = [sheets("WT", "10 nM"), sheets("10 nM", "100 nM"), files("wt.csv", "ko.csv")]
    for data in [*apart, files("wt/d.csv", "ko/d.csv")]:
        assert "would be fitted as replicates" in refusal(data)
    frames = [{"time": 1, "A": 2}] * 2
    for data in (sheets("day 1", "day 3"), files("x/a.csv", "x/b.csv"), frames):
        assert "are fitted as replicates" in decay(data).notes[0]
    assert not decay([*files("early.csv"), csv("time,A", "5,1", name="late.csv")]).notes


def test_no_order_of_rows_or_name_of_a_column_hides_two_groups():
    rng = random.Random(5)
    for _ in range(100):
        header = "".join(rng.choices("bcdfghjk", k=6))
        groups = rng.choice([("wt", "ko"), ("1", "2"), ("0.1", "10"), ("", "+")])
        lines = [f"{rng.randint(1, 9)},A,1,{each}" for each in groups * rng.randint(2, 5)]
        rng.shuffle(lines)
        assert f"column '{header}'" in refusal(csv(f"time,observable,value,{header}", *lines))
