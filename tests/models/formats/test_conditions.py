import pickle

import numpy as np
import pytest

from skerry import Problem
from skerry.models.core.errors import InputError
from skerry.models.formats.problem_file import load_study, study_files, study_from_files
from skerry.models.study.fingerprint import fingerprint

MODEL = """
data = "data.csv"
[states]
S = "2 * S0"
[inputs]
E = 1
I = 1
[fluxes]
make = { reaction = "-> S", rate = "a * E * I^-1" }
lose = { reaction = "S ->", rate = "k * S" }
[parameters]
a = { bounds = [0.1, 10], start = 2 }
k = { bounds = [0.1, 10], start = 0.5 }
S0 = 1
"""
DATA = "experiment,time,S\nwild,1,1\nko,1,2\nup,1,3\n"
WRITTEN_OUT = """
[experiments.wild]
[experiments.ko]
E = 0.25
S0 = 3
[experiments.up]
k = "2 * k"
steady_state = "wild"
"""


def study(folder, table=None, more="", data=DATA):
    (folder / "data.csv").write_text(data)
    if table is not None:
        (folder / "strains.csv").write_text(table)
    head = 'conditions = "strains.csv"' * (table is not None)
    (folder / "problem.toml").write_text(head + MODEL + more)
    return load_study(folder / "problem.toml")


@pytest.mark.parametrize(
    ("table", "more"),
    [
        ("experiment,E,S0,k,steady_state\nwild,,,,\nko,0.25,3,,\nup,,,2*k,wild\n", ""),
        ("Strain;e (fold);S0;k;Steady state\nwild;;NA;;\nko;0,25;3;;\nup;;;2*k;Wild\n", ""),
        (",E,S0,k,steady_state,notes\nwild,,,,,1\nko,0.25,3,,,a\nup,,,2*k,wild,\n", ""),
        (
            "mutant,E,k\nKO,0.25,\nup,,2*k\n",
            "[experiments.wild]\n[experiments.ko]\nS0 = 3\nE = 0.25\n"
            '[experiments.up]\nsteady_state = "wild"',
        ),
    ],
)
def test_a_table_of_conditions_is_the_same_problem_as_tables_of_experiments(tmp_path, table, more):
    expected = fingerprint(study(tmp_path, more=WRITTEN_OUT))
    found = study(tmp_path, table, more)
    assert fingerprint(found) == expected
    assert fingerprint(study_from_files(study_files(found), "stored")) == expected


def test_each_row_is_simulated_under_its_own_conditions(tmp_path):
    problem = Problem.from_study(study(tmp_path, more=WRITTEN_OUT))
    decay = np.exp(-0.5)
    expected = [4 - 2 * decay, 1 + 5 * decay, 2 + 2 * np.exp(-1)]
    assert problem.predict([2, 0.5]) == pytest.approx(expected, rel=1e-5)


def test_a_cell_may_hold_a_schedule_or_doses_and_a_name_may_look_like_a_formula(tmp_path):
    schedule, doses = "{ times = [0, 1], values = [1, 2] }", "[{ time = 1, add = { S = 2 } }]"
    data = "experiment,time,S\n+Epo,2,1\nb,2,1\n"
    more = f'[experiments."+Epo"]\nE = {schedule}\n[experiments.b]\nE = 0.1\ndoses = {doses}'
    expected = fingerprint(study(tmp_path, None, more, data))
    found = study(tmp_path, f'name,E,doses\n+Epo,"{schedule}",\nb,0.1,"{doses}"\n', "", data)
    files = study_files(found)
    assert "conditions.parquet" in files
    assert fingerprint(found) == fingerprint(study_from_files(files, "stored")) == expected


def test_conditions_may_be_given_in_memory():
    problem = Problem(
        states={"S": 1},
        fluxes={"lose": {"reaction": "S ->", "rate": "k * S"}},
        parameters={"k": {"bounds": [0.1, 10]}},
        conditions={"strain": [1, 2], "S": np.array([np.nan, 3.0])},
        data={"strain": ["1", "2"], "time": 1, "S": [1, 1]},
    )
    assert problem.predict([1]) == pytest.approx(np.exp(-1) * np.array([1, 3]), rel=1e-5)


@pytest.mark.parametrize(
    ("table", "more", "message"),
    [
        ("strain,S00\nwild,1\n", "", "column 'S00' is no state, input or parameter. Did you mean"),
        ("strain,make\nwild,1\n", "", "'make' is a flux"),
        ("E,k\n1,1\n", "", "names the experiments"),
        ("strain,E\nko,1\nko,2\n", "", "line 3, column 'strain': 'ko' is already in line 2"),
        ("strain,E\nko,1\n,2\n", "", "line 3, column 'strain': the experiment is missing"),
        ("strain,E\nko,off\n", "", "line 2, column 'E': unknown name 'off'"),
        ("strain,E\nko,50%\n", "", "percentage"),
        ("strain,E\nko,inf\n", "", "infinite"),
        ("strain,E,E\nko,1,2\n", "", "columns 2 and 3 are both 'E'"),
        ("strain,E\nko,1\n", "[experiments.ko]\nE = 2", r"\[experiments.ko\] gives 'E' another"),
        ("strain,steady_state\nwild,\nko,wilde\n", "", "line 3.*Did you mean 'wild'"),
        ("strain,E\nwild,1\nko,1\n", "", "data.csv, line 4.*unknown experiment 'up'"),
        ("strain,E\nwild,1\nko,-1\nup,\n", "", "'E' in experiment 'ko' is negative"),
        ("strain,I\nwild,1\nko,\nup,0\n", "", "'I' is 0 in experiment 'up'"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, table, more, message):
    with pytest.raises(InputError, match=message):
        study(tmp_path, table, more)


def test_an_experiment_takes_room_for_its_changes_and_not_for_the_model():
    def size(strains):
        inputs = {f"E{i}": 1 for i in range(300)}
        problem = Problem(
            states={"S": 1},
            inputs=inputs,
            fluxes={"lose": {"reaction": "S ->", "rate": "k * S * " + " * ".join(inputs)}},
            parameters={"k": {"bounds": [0.1, 10], "per_experiment": True}},
            conditions={"strain": np.arange(strains), "E7": 2.0},
            data={"strain": np.arange(strains).astype(str), "time": 1, "S": 1},
        )
        return len(pickle.dumps(problem.study))

    assert size(200) - size(100) < 100 * 400
