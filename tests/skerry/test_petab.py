"""PEtab problems through the commands, run folders and workers."""

import csv
import pickle
import runpy
import shutil
import subprocess
import sys

import pytest

import skerry
from skerry.models.formats.problem_file import study_files, study_from_files
from skerry.models.study.fingerprint import fingerprint
from tests.models.formats.petab.problems import sbml, write

PETAB = ("petab", "libsbml", "antlr4", "yaml")


@pytest.fixture
def example(root, here):
    return shutil.copytree(root / "examples/petab", here / "cycle") / "problem.yaml"


def python(program, *arguments, hidden=()):
    hide = f"import sys; sys.modules.update(dict.fromkeys({hidden!r}))\n"
    command = [sys.executable, "-c", hide + program, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_example_matches_scipy_and_its_data_are_what_the_script_simulates(example, here):
    script = runpy.run_path(example.parent / "simulate.py")
    rows = skerry.simulate(example, script["TRUTH"], measured=True).to_pylist()
    expected = [script["signal"](row["experimentId"], row["time"]) for row in rows]
    assert [row["simulation"] for row in rows] == pytest.approx(expected, rel=1e-5)
    subprocess.run([sys.executable, example.parent / "simulate.py", here], check=True)
    name = "measurements.tsv"
    assert (here / name).read_text() == (example.parent / name).read_text()


def test_the_example_recovers_the_parameters_that_made_its_data(example):
    truth = runpy.run_path(example.parent / "simulate.py")["TRUTH"]
    result = skerry.fit(example, seed=1, workers=0)
    assert result.cost <= skerry.evaluate(example, truth).cost
    assert result.parameters == pytest.approx(truth, rel=0.25)


def test_a_moved_run_resumes_without_the_original_files(cli, example, here):
    options = {"seed": 1, "islands": 2, "workers": 0}
    unbroken = skerry.fit(example, max_epochs=2, **options)
    skerry.fit(example, out="run", max_epochs=1, **options)
    shutil.rmtree(example.parent)
    (here / "run").rename("moved")
    assert cli("resume moved --max-epochs 2 --workers 0").code == 0
    assert skerry.Result.load("moved").parameters == unbroken.parameters
    assert cli("check moved/problem.yaml").code == 0
    table = here / "moved/petab-observables.tsv"
    table.write_text(table.read_text().replace("normal", "laplace"))
    assert "problem.yaml or its data has been edited" in cli("resume moved --max-epochs 3").err


def test_the_simulation_table_joins_split_files_in_their_order(cli, here):
    path = write(here)
    (here / "more.tsv").write_text("time\tobservableId\tmeasurement\tdatasetId\n0\ty\t5\tlate\n")
    path.write_text(
        path.read_text().replace("- measurements.tsv", "- measurements.tsv\n- more.tsv")
    )
    assert cli("simulate problem.yaml --measured --out table.tsv").code == 0
    rows = list(csv.reader((here / "table.tsv").read_text().splitlines(), delimiter="\t"))
    assert rows[::2] == [
        ["observableId", "time", "simulation", "datasetId"],
        ["y", "0", "2", "late"],
    ]
    assert "PEtab problem" in cli("simulate problem.toml --measured --out other.tsv").err


@pytest.mark.parametrize("version", [1, 2])
def test_stored_files_load_as_the_same_study_and_nothing_else_is_read(tmp_path, version):
    study = skerry.load(write(tmp_path, version)).study
    files = study_files(study)
    again = study_from_files(files, "problem.yaml")
    assert (fingerprint(again), study_files(again)) == (fingerprint(study), files)
    outside = str(tmp_path / "model.xml").encode()
    files["problem.yaml"] = files["problem.yaml"].replace(b"petab-model.xml", outside)
    with pytest.raises(skerry.InputError, match="not among the files given"):
        study_from_files(files, "problem.yaml")


def test_whatever_changes_the_cost_changes_the_fingerprint(tmp_path):
    def model(when):
        return sbml(species={"A": 2}, parameters={"k": 1}, events={"e": (when, {"A": "k"})})

    observable = "observableId|observableFormula|noiseFormula|noiseDistribution\ny|A|"
    parameter = "parameterId|lowerBound|upperBound|nominalValue|estimate|priorDistribution|"
    changes = [
        {},
        *({"model": model(when)} for when in ("time > 1", "time > 2")),
        *({"observable": observable + end} for end in ("1|laplace", "k|normal", "2 * k|normal")),
        {"parameter": f"{parameter}priorParameters\nk|0.01|10|0.5|true|normal|1;2"},
    ]
    digests = {fingerprint(skerry.load(write(tmp_path, **each)).study) for each in changes}
    assert len(digests) == len(changes)


def test_a_worker_needs_none_of_the_readers_and_their_absence_names_the_extra(example, here):
    problem = skerry.load(example)
    (here / "sent").write_bytes(pickle.dumps(problem))
    program = (
        "import pickle, skerry\n"
        "print(skerry.evaluate(pickle.load(open('sent', 'rb'))).cost)\n"
        "skerry.load(sys.argv[1])"
    )
    done = python(program, example, hidden=PETAB)
    assert float(done.stdout) == skerry.evaluate(problem).cost
    assert "pip install 'skerry[petab]'" in done.stderr


def test_loading_needs_neither_sympy_nor_pandas(example):
    done = python("import skerry; skerry.load(sys.argv[1])", example, hidden=("sympy", "pandas"))
    assert (done.returncode, done.stderr) == (0, "")
