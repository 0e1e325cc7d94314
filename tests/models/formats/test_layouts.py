"""Data as laboratories lay them out: sheets, blocks, units, replicates and doses."""

import numpy as np
import openpyxl
import pytest

from skerry import InputError, Problem
from skerry.models.formats.problem_file import study_files, study_from_files
from skerry.models.study.fingerprint import fingerprint

MODEL = {
    "states": {"S": 1, "P": 0},
    "inputs": {"dose": 1},
    "fluxes": {"v": {"reaction": "S -> P", "rate": "k * dose * S^n"}},
    "parameters": {"k": {"bounds": [0.1, 10]}, "n": 1},
}
DECLARED = {"KO": {"S": 2}, "WT": {}}
LONG = {
    "experiment": ["WT"] * 4 + ["KO"] * 4,
    "time": [1, 2] * 4,
    "observable": ["S", "S", "P", "P"] * 2,
    "value": [1, 2, 3, 4, 5, 6, 7, 8],
}
WT, KO = [[1, 1, 3], [2, 2, 4]], [[1, 5, 7], [2, 6, 8]]
HEADER = ["Time (min)", "S", "P"]
LAYOUTS = {
    "sheets": {"notes": [["by AB"]], "WT": [HEADER, *WT], "KO": [["title"], HEADER, *KO]},
    "units": {
        "WT": [["t [min]", "[S] (µM)", "P(mM)"], *WT],
        "KO": [["time_minutes", "S (uM)", "P"], *KO],
    },
    "two rows": {
        "a": [[None, "WT", None, "KO"], [*HEADER, "S", "P"], [1, 1, 3, 5, 7], [2, 2, 4, 6, 8]]
    },
    "time above": {
        "a": [["time", "WT", "WT", "KO", "KO"], [None, *"SPSP"], [1, 1, 3, 5, 7], [2, 2, 4, 6, 8]]
    },
    "observables above": {
        "a": [[None, "S", None, "P"], ["time", *["WT", "KO"] * 2], [1, 1, 5, 3, 7], [2, 2, 6, 4, 8]]
    },
    "replicates below": {
        name: [["time", "S", None, "P"], [None, "Rep 1", "Rep 2", "Rep 1"],
               [1, rows[0][1], None, rows[0][2]], [2, None, *rows[1][1:]]]
        for name, rows in (("WT", WT), ("KO", KO))
    },
    "side by side": {
        "a": [["WT", None, None, None, "KO"], [*HEADER, None, *HEADER],
              [*WT[0], None, *KO[1]], [*WT[1], None, *KO[0]]]
    },
    "numbered": {
        "a": [["Condition", "Time (h)", "S_1", "S_2", "P rep1", "P (Rep 2)"],
              ["WT", 1, 1, None, 3], ["WT", 2, None, 2, None, 4],
              ["KO", 1, 5, None, 7], ["KO", 2, 6, None, 8]]
    },
}  # fmt: skip


def book(folder, sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(folder / "lab.xlsx")
    return folder / "lab.xlsx"


def identity(data, **tables):
    study = Problem(**MODEL | tables, data=data).study
    assert fingerprint(study_from_files(study_files(study), "stored")) == fingerprint(study)
    return fingerprint(study)


@pytest.mark.parametrize("experiments", [DECLARED, None])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_reads_as_the_long_table(tmp_path, layout, experiments):
    found = identity(book(tmp_path, LAYOUTS[layout]), experiments=experiments)
    assert found == identity(LONG, experiments=experiments)


def test_files_may_be_named_after_experiments(tmp_path):
    for name, rows in (("wt", WT), ("KO", KO)):
        np.savetxt(tmp_path / f"{name}.csv", rows, delimiter=",", header="time,S,P", comments="")
    files = [tmp_path / "wt.csv", tmp_path / "KO.csv"]
    assert identity(files, experiments=DECLARED) == identity(LONG, experiments=DECLARED)


def test_one_workbook_may_hold_the_conditions_too(tmp_path):
    path = book(
        tmp_path, LAYOUTS["sheets"] | {"strains": [["strain", "S", "P"], ["KO", 2], ["WT"]]}
    )
    assert identity(path, conditions=f"{path}#strains") == identity(LONG, experiments=DECLARED)


def test_sheets_of_a_protocol_or_a_summary_and_a_title_are_passed_over(tmp_path):
    rows = [["WT"], list(LONG), *zip(*LONG.values(), strict=True)]
    others = {"protocol": [["Time (min)", "dose"], [0, 1]], "means": [["S (mM)", "P (mM)"], [1, 2]]}
    path = book(tmp_path, others | {"data": rows})
    assert identity(path, experiments=DECLARED) == identity(LONG, experiments=DECLARED)
    assert "not used: 'protocol', 'means'" in Problem(**MODEL, data=path).study.notes[0]


def test_the_reference_workbooks_hold_the_same_data(reference_data):
    states = dict.fromkeys(["STAT5A", "pApB", "nucpApA"], 1)
    model = MODEL | {"states": states, "fluxes": {"v": {"reaction": "pApB ->", "rate": "k"}}}
    for experiments in (None, {"WT": {}, "STAT5A siRNA": {"STAT5A": 0.4}, "LMB": {}}):
        sheets, suffix, tworow = (
            Problem(
                **model, experiments=experiments, data=reference_data / f"faults/tables/{name}.xlsx"
            )
            for name in ("sheets", "suffix", "tworow")
        )
        assert fingerprint(sheets.study) == fingerprint(suffix.study)
        assert sorted(tworow.experiment_names) == ["LMB", "STAT5A siRNA", "WT"]
        rows = [set(zip(*list(vars(p.data).values())[:4], strict=True)) for p in (tworow, sheets)]
        assert rows[0] < rows[1]
        assert 3 * len(tworow.data.value) == len(sheets.data.value)


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ({"WT": [HEADER, *WT], "K0": [HEADER, *KO]}, "sheet 'K0': unknown experiment 'K0'"),
        ({"WT": [HEADER, *WT], "KO": [["time", "SS"], [1, 2]]}, "column 'SS' is no state"),
        ({"WT": [HEADER, *WT], "KO": [["Time (h)", "S"], [1, 2]]}, "units are not converted"),
        ({"WT": [["time", "S (mM)", "S (µM)"], *WT]}, "units are not converted"),
        ({"WT": [["time", "S", "S (% of control)"], *WT]}, "would be fitted as replicates"),
        ({"WT": [["time", "S_1", "S mean"], *WT]}, "would be fitted as replicates"),
        ({"WT": [["time", "S (mM)", "S (SEM)"], *WT]}, r"'S \(SEM\)' is no state"),
        ({"WT": [["time", "S (log10)", "P"], *WT]}, r"'S \(log10\)' is no state"),
        ({"a": [[None, "WT", "KO2"], ["time", "S", "S"], *WT]}, "unknown experiment 'KO2'"),
        ({"KO": [["WT"], HEADER, *WT]}, "the row above its header says 'WT'"),
        ({n: [["strain", *HEADER], ["WT", *WT[0]]] for n in ("raw", "scaled")}, "List those"),
        ({"WT": [["time", "S", "k"], *WT]}, "would not set 'k'"),
        ({"WT": [["time", "S", "dose"], *WT]}, "give it a schedule"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, sheets, message):
    with pytest.raises(InputError, match=message):
        Problem(**MODEL, experiments=DECLARED, data=book(tmp_path, sheets))


def test_a_numbered_name_of_the_model_is_no_replicate():
    model = MODEL | {"states": {"S": 1, "P": 0, "S_1": 0}}
    assert Problem(**model, data={"time": [1], "S_1": 2}).observable_names == ["S_1"]
    with pytest.raises(InputError, match="'S_1' is a name in the model"):
        Problem(**model, data={"time": [1], "S_1": 2, "S_2": 3})


def test_each_dose_is_an_experiment():
    data = {"Dose (nM)": [10, 0.5, 2, 0.5, None], "time": [1, 1, 1, 2, 1], "S": 1}
    problem = Problem(**MODEL, data=data)
    assert problem.experiment_names == ["dose=0.5", "dose=2", "dose=10", "default"]
    assert problem.predict([0.2]) == pytest.approx(np.exp([-0.1, -0.2, -0.4, -2, -0.2]), rel=1e-5)
    identity(data)


def test_a_dose_varies_the_experiment_of_its_row():
    experiments = DECLARED | {"WT": {"steady_state": "rest"}, "rest": {"dose": 0}}
    data = {"strain": ["KO", "KO", "WT", "WT"], "dose": [1, 2, 3, 3], "time": 1, "S": 1}
    problem = Problem(**MODEL, experiments=experiments, data=data)
    assert problem.experiment_names == ["KO/dose=1", "KO/dose=2", "WT", "rest"]
    expected = np.exp([-1, -2, -3, -3]) * [2, 2, 1, 1]
    assert problem.predict([1]) == pytest.approx(expected, rel=1e-5)
    identity(data, experiments=experiments)
    with pytest.raises(InputError, match="'rest', which has its own"):
        Problem(**MODEL, experiments=experiments, data=data | {"strain": "rest"})


@pytest.mark.parametrize("named", [{}, {"experiment": "KO"}])
def test_other_doses_can_be_read_for_a_problem_that_has_some(named):
    experiments = {"KO": {"S": 2}} if named else None
    problem = Problem(
        **MODEL, experiments=experiments, data=named | {"dose": [1, 2], "time": 1, "S": 1}
    )
    other = problem.changed(data=named | {"dose": [2, 3], "time": 1, "S": 1})
    assert other.predict([1]) == pytest.approx(np.exp([-2, -3]) * (1 + len(named)), rel=1e-5)


def test_doses_may_stand_in_the_row_above_the_header(tmp_path):
    (tmp_path / "d.csv").write_text("dose (nM),0.5,,2\ntime,S,S,S\n1,3,4,5\n")
    assert identity(tmp_path / "d.csv") == identity(
        {"dose": [0.5, 0.5, 2], "time": 1, "S": [3, 4, 5]}
    )


def test_an_input_may_have_the_name_of_a_column_of_the_long_form():
    model = MODEL | {"inputs": {"dose": 1, "value": 1, "sd": 1}}
    assert Problem(**model, data=LONG | {"sd": 1}).experiment_names == ["KO", "WT"]


def test_the_unit_of_a_dose_may_not_change():
    data = {"dose": [1, 2], "dose_unit": ["nM", "uM"], "time": 1, "S": 1}
    with pytest.raises(InputError, match="units are not converted"):
        Problem(**MODEL, data=data)
