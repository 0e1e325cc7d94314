import copy
import json
import pickle
import re
import subprocess
import sys
import tomllib
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from skerry.models.core.errors import InputError
from skerry.models.formats.problem_file import (
    build_study,
    load_study,
    require_data,
    study_files,
    study_from_files,
)
from skerry.models.study.fingerprint import fingerprint
from tests.models.decay import DATA, DOCUMENT, decay, rows

PROBLEM = """\
data = "tables/course.csv"
[states]
A = "a0"
B = 0
[inputs]
ramp = { times = [0, 5], values = [0, 1], interpolation = "linear" }
u = 1
[fluxes]
convert = { reaction = "2 A -> B", rate = "k * A^g * u * ramp" }
[observables]
blot = { formula = "B", transform = "log", sd = 0.1 }
'total, "all"' = "A + 2 * B"
[parameters]
k = { bounds = [0.01, 100], scale = "log" }
g = 0.5
a0 = { bounds = [0, 5], start = 1, per_experiment = true }
[experiments."10 \N{MICRO SIGN}M; x"]
u = 10
doses = [{ time = 1, add = { A = 1 } }]
[experiments.NA]
[columns]
time = "minutes"
[search]
islands = 4
stop = { target = 1e-9 }
"""
COURSE = """\
experiment,minutes,observable,value,sd
NA,1,A,0.1,
NA,inf,A,0.30000000000000004,
NA,1,blot,2,1
NA,2,B,0,
10 \N{MICRO SIGN}M; x,1,"total, ""all""\",1.234,0.5
"""
FILES = {"problem.toml": PROBLEM.encode(), "tables/course.csv": COURSE.encode()}


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    return folder / "problem.toml"


def edited(old, new):
    assert any(old.encode() in content for content in FILES.values())
    return {name: content.replace(old.encode(), new.encode()) for name, content in FILES.items()}


def assert_identical(a, b):
    for name in ("states", "inputs", "fluxes", "observables", "experiments"):
        assert repr(getattr(a, name)) == repr(getattr(b, name))
    for one, other in ((a.box, b.box), (a.measurements, b.measurements)):
        for field in fields(one):
            left, right = (np.asarray(getattr(each, field.name)) for each in (one, other))
            assert (left.dtype, left.tobytes()) == (right.dtype, right.tobytes()), field.name
    assert fingerprint(a) == fingerprint(b)


def test_saved_files_load_as_the_same_study(tmp_path):
    study = study_from_files(FILES, "upload")
    again = load_study(save(tmp_path, study_files(study)))
    assert_identical(study, again)
    assert not again.measurements.sd_given
    assert again.document == study.document
    assert again.document["search"] == {"islands": 4, "stop": {"target": 1e-9}}
    assert study_files(again) == study_files(study)
    assert_identical(study, pickle.loads(pickle.dumps(study)))


@pytest.mark.parametrize("seed", range(20))
def test_neither_row_order_nor_saving_changes_a_study(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "experiment": rng.choice(["a", "b10", "b9"], 60),
            "time": rng.choice([0.0, -0.0, 0.1, np.inf], 60),
            "observable": rng.choice(["A", "B", "lose"], 60),
            "value": rng.choice([0.0, -0.0, np.nan, *rng.normal(size=5)], 60),
        }
    )
    with_sd = frame.observable.isin(["A", "B", "lose"][: seed % 4])
    frame["sd"] = np.where(with_sd, rng.choice([0.1, 1 / 3], 60), np.nan)
    study = decay(frame)
    assert study.measurements.sd_given == (seed % 4 == 3)
    assert_identical(study, decay(frame.sample(frac=1, random_state=seed)))
    assert_identical(study, study_from_files(study_files(study), "saved"))


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("islands = 4", "islands = 8  # more", True),
        ("k * A^g", "k*A ** g", True),
        ("data =", "\ufeffformat = 1\r\ndata =", True),
        ('data = "tables/', 'data = "./tables\\\\', True),
        ("g = 0.5", "g = 0.6", False),
        ("2 A ->", "A ->", False),
        ("100]", "101]", False),
        ('"log" }', '"linear" }', False),
        ('"log", sd', '"log10", sd', False),
        ("time = 1,", "time = 2,", False),
        ("0.30000000000000004", "0.3", False),
        ("blot,2,1", "blot,2,2", False),
    ],
)
def test_the_fingerprint_follows_the_model_and_the_data_alone(old, new, same):
    prints = {fingerprint(study_from_files(files, "p")) for files in (FILES, edited(old, new))}
    assert (len(prints) == 1) == same


def test_python_values_stand_for_those_of_the_file():
    document = tomllib.loads(PROBLEM)
    document["states"] = pd.Series(document["states"])
    document["inputs"]["ramp"] |= {"times": np.array([0, 5]), "values": pd.Series([0.0, 1.0])}
    document["parameters"]["g"] = np.float32(0.5)
    document["parameters"]["k"] |= {"bounds": (np.float64(0.01), np.int64(100)), "start": None}
    expected = study_from_files(FILES, "p")
    names = ["experiment", "observable", "minutes", "value", "sd"]
    frame = pd.DataFrame(rows(expected), columns=names)
    frame.loc[frame.observable.isin(["A", "B"]), "sd"] = np.nan
    assert_identical(build_study(document, frame), expected)


def test_a_study_does_not_change_with_the_document_it_came_from():
    document = copy.deepcopy(DOCUMENT)
    study = build_study(document, DATA)
    document["parameters"]["k"]["bounds"][1] = 99
    assert study.document["parameters"]["k"]["bounds"] == [0.1, 10]


@pytest.mark.parametrize("name", ["{folder}/tables/course.csv", "tables/course.csv", "../x.csv"])
def test_given_files_are_all_that_is_read(tmp_path, monkeypatch, name):
    save(tmp_path, FILES)
    monkeypatch.chdir(tmp_path)
    problem = edited("tables/course.csv", name.format(folder=tmp_path))["problem.toml"]
    with pytest.raises(InputError, match=r"upload: .* is not among the files given"):
        study_from_files({"problem.toml": problem}, "upload")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("data =", "format = 2\nfuture = 1\ndata =", "problem.toml: format = 2 is newer"),
        ('data = "tables/course.csv"', "", "problem.toml: 'data' is missing"),
        ("course.csv", "corse.csv", "corse.csv: there is no such file. Did you mean 'course.csv'?"),
        ("tables/course.csv", "tables", "tables: this is a folder"),
        ('"tables/course.csv"', '["tables/course.csv", "./tables/course.csv"]', "listed twice"),
        ("g = 0.5", "g = 0,5", "The line is 'g = 0,5'"),
        ("g = 0.5", "g = 0.5\ng = 1", "Give each key and table once"),
        ('"a0"', "\u201ca0\u201d", "Use straight quotes"),
        ("islands = 4", "islands = " + "[" * 5000 + "]" * 5000, "nested more than 16 deep"),
        ("islands = 4", "a." * 50_000 + "a = 1", "nested more than 16 deep"),
        ("islands = 4", "a." * 20 + "a = 1", "nested more than 16 deep"),
        ("islands = 4", "#" * 20_000_000, "the limit for its kind is 20 MB"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_problem_file_is_refused(tmp_path, old, new, message):
    with pytest.raises(InputError) as caught:
        require_data(load_study(save(tmp_path, edited(old, new))))
    assert message in str(caught.value)


def test_the_manuals_example_loads_as_the_manual_says():
    page = (Path(__file__).parents[3] / "docs" / "problem-file.md").read_text(encoding="utf-8")
    problem, table = (re.search(f"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("toml", "csv"))
    study = study_from_files({"problem.toml": problem.encode(), "data.csv": table.encode()}, "p")
    assert study.box.names == ("k_make", "g", "k_lose", "knockdown", "gain[rest]", "gain[pulse]")


def test_loading_a_text_table_imports_no_heavy_library(tmp_path):
    script = (
        "import sys; from skerry.models.formats.problem_file import load_study; "
        "load_study(sys.argv[1]); "
        "print(*{'pandas', 'scipy', 'pyarrow.parquet', 'python_calamine'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, save(tmp_path, FILES)]
    assert subprocess.check_output(command, text=True).split() == []


@pytest.mark.parametrize("name", ["branched-noisy", "genes5", "purine", "network-200"])
def test_reference_problems_hold_their_parameters_and_data(reference_data, name):
    folder = reference_data / "problems" / name
    study = load_study(folder / "problem.toml")
    truth = json.loads((folder / "reference.json").read_text())
    (parameters,) = (value for value in truth.values() if isinstance(value, dict))
    assert list(study.box.names) == list(parameters)
    frame = pd.read_csv(folder / "data.csv")
    expected = frame[["experiment", "observable", "time", "value", "sd"]].itertuples(index=False)
    assert sorted(rows(study)) == sorted(map(tuple, expected))


def test_a_name_that_looks_like_a_formula_is_kept_out_of_csv():
    study = decay({"experiment": ["=cmd()", "+Epo"], "time": [1, float("inf")], "A": [1, 2]})
    files = study_files(study)
    assert set(files) == {"problem.toml", "data.parquet"}
    assert fingerprint(study_from_files(files, "p")) == fingerprint(study)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("[experiments.dose_0.1]\nu = 0.1", "with a point, as in 'dose_0.1'"),
        ("[experiments.10 nM]", "Put quotes round a name with spaces"),
        ("[inputs]\nu = { bounds = [0, 1] }", "inputs.u: only a parameter has bounds"),
        ("B = { bounds = [0, 1] }", "states.B: only a parameter has bounds"),
        ("[parameters]\nk = { bounds = [0, 1], value = 1 }", "Did you mean 'start'?"),
        ("[species]", "Did you mean 'states'?"),
        ('[observables]\ny = "A * t"', "can use the time, written 'time'"),
    ],
)
def test_habits_from_other_tools_get_the_fix_that_applies(text, advice):
    start = 'data = "d.csv"\nfluxes.v = { reaction = "A ->", rate = "A" }\n[states]\nA = 1\n'
    with pytest.raises(InputError) as caught:
        study_from_files({"problem.toml": (start + text).encode(), "d.csv": b"time,A\n1,1"}, "p")
    assert advice in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_files_load_alike_in_the_encodings_and_line_endings_of_other_systems(encoding, ending):
    def resaved(content):
        return ("# at 5 µM\n" + content.decode()).replace("\n", ending).encode(encoding)

    files = {name: resaved(content) for name, content in FILES.items()}
    assert_identical(study_from_files(files, "upload"), study_from_files(FILES, "upload"))
