import csv
import json
import math
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import skerry
from skerry.reporting import drawing
from skerry.reporting.charts import ChartGrid

FIT = "fit problem.toml --workers 0 --islands 2 --max-epochs 2"


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def assert_refused(ran, *words):
    assert (ran.code, ran.out) == (2, "")
    assert ran.err.count("error:") == 1
    assert all(word in ran.err for word in words), ran.err


def test_fit_prints_results_and_progress_apart_and_fills_the_folder(cli, here):
    ran = cli(f"{FIT} --seed 1 --out runs/a")
    assert ran.code == 0
    assert all(word in ran.out for word in ("k_absorb", "max_epochs", "Fitted noise"))
    assert "| best cost " in ran.err
    assert "\x1b" not in ran.err + ran.out
    tables = {f"{name}.parquet" for name in ("history", "migrations", "population", "fitted")}
    others = {"problem.toml", "data.csv", "settings.json", "fit.png", "convergence.png"}
    assert tables | others | {"checkpoints"} <= set(os.listdir("runs/a"))
    saved = strict_json((here / "runs/a/result.json").read_text())
    assert (saved["format"], saved["seed"], saved["resumed_from_epoch"]) == (1, 1, None)
    assert saved["versions"]["skerry"] == skerry.__version__
    for parameters in ("runs/a", "runs/a/result.json"):
        score = strict_json(cli(f"evaluate problem.toml --parameters {parameters}").out)
        assert score["cost"] == saved["cost"]


def test_status_reads_a_folder(cli, finished):
    status = strict_json(cli(f"status {finished} --json").out)
    cost = skerry.Result.load(finished).cost
    expected = {"state": "finished", "epoch": 3, "checkpoint_epoch": 3, "cost": cost}
    assert expected.items() <= status.items()
    assert "max_epochs" in cli(f"status {finished}").out


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--seed -1", ["seed", "-1"]),
        ("--workers -2", ["workers", "-2"]),
        ("--islands 0", ["islands", "0"]),
        ("--max-seconds nan", ["max_seconds"]),
        ("--checkpoint-epochs 0", ["checkpoint_epochs"]),
        ("--algorithm mga,pso", ["algorithm", "eadrm"]),
        ("--preset paper", ["preset", "mga-paper"]),
        ("--config absent.toml", ["absent.toml"]),
        ("--config data.csv", ["data.csv", "TOML"]),
        ("--config problem.toml", ["problem.toml", "outside [search]"]),
        ("--start-from absent", ["absent"]),
        ("--start-from .", ["result.json"]),
    ],
)
def test_a_bad_option_is_refused_and_leaves_no_folder(cli, here, options, words):
    assert_refused(cli(f"{FIT} --out run {options}"), *words)
    assert not (here / "run").exists()


def test_the_corrected_command_can_follow_a_problem_on_which_all_fail(cli, here):
    edit(here / "problem.toml", '"k_absorb * gut"', '"k_absorb * 1e6"')
    assert_refused(cli(f"{FIT} --out run"), "drained")
    assert not (here / "run").exists()
    score = strict_json(cli("evaluate problem.toml").out)
    assert score == {"cost": None, "chi2": None, "log_likelihood": None, "status": "drained"}
    assert cli("simulate problem.toml --out x.csv").code == 1
    assert not (here / "x.csv").exists()
    assert "No random candidate succeeded" in cli("check problem.toml").out
    edit(here / "problem.toml", '"k_absorb * 1e6"', '"k_absorb * gut"')
    assert cli(f"{FIT} --out run").code == 0


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"{FIT} --out run", ["holds a run", "--resume"]),
        (f"{FIT} --out run --resume --seed 2", ["different seed"]),
        (f"{FIT} --out run --resume --algorithm mga", ["different algorithm"]),
        ("fit other.toml --out run --resume", ["another problem", "--start-from"]),
        (f"{FIT} --out .", ["not empty"]),
        (f"{FIT} --out . --resume", ["not empty"]),
        (f"{FIT} --out data.csv", ["data.csv"]),
        ("fit absent.toml --out new", ["absent.toml"]),
        ("resume absent", ["absent", "settings.json"]),
        ("resume run --max-epochs 0", ["max_epochs"]),
        ("status .", ["status.json"]),
        ("check problem.toml --cores 0", ["cores"]),
        ("simulate problem.toml --out data.csv", ["exists"]),
        ("simulate problem.toml --out x.doc", [".csv"]),
        ("simulate problem.toml --out data.csv/x.csv", ["cannot be made"]),
        ("simulate problem.toml --out x.csv --times 1,a", ["--times"]),
        ("simulate problem.toml --out x.csv --times 0:1:0", ["--times"]),
        ("simulate problem.toml --out x.csv --times -1", ["negative"]),
    ],
)
def test_a_refused_command_changes_no_file(cli, here, finished, contents, line, words):
    shutil.copytree(finished, "run")
    edit(shutil.copy(here / "problem.toml", here / "other.toml"), "gut = 10", "gut = 11")
    before = contents(here)
    assert_refused(cli(line), *words)
    assert contents(here) == before


@pytest.mark.parametrize(
    ("name", "old", "new", "word"),
    [
        ("problem.toml", "gut = 10", "gut = 11", "edited"),
        ("settings.json", '"format": 1', '"format": 2', "format 2"),
        ("settings.json", '"seed"', "seed", "damaged"),
        ("settings.json", '"seed"', '"sown"', "damaged"),
    ],
)
def test_resume_refuses_a_changed_folder(cli, here, finished, name, old, new, word):
    edit(shutil.copytree(finished, here / "run") / name, old, new)
    assert_refused(cli("resume run"), name, word)


@pytest.mark.parametrize(("suffix", "delimiter"), [("csv", ","), ("tsv", "\t")])
def test_simulate_writes_the_closed_form(cli, here, suffix, delimiter):
    (here / "p.json").write_text('{"k_absorb": 2, "k_clear": 1, "g_clear": 1}')
    ran = cli(f"simulate problem.toml --parameters p.json --times 0:2:3 --out new/x.{suffix}")
    assert ran.code == 0
    with open(f"new/x.{suffix}") as file:
        rows = list(csv.DictReader(file, delimiter=delimiter))
    plasma = {float(r["time"]): float(r["value"]) for r in rows if r["observable"] == "plasma"}
    exact = {t: 20 * (math.exp(-t) - math.exp(-2 * t)) for t in (0, 1, 2)}
    assert plasma == pytest.approx(exact, rel=1e-5)


def test_names_are_inert_in_csv_and_unchanged_in_parquet(decay, tmp_path):
    names = ("=1+1", "+Epo", "-Epo", "@x", "a=b")
    for suffix in ("csv", "parquet"):
        skerry.simulate(decay(names), times=[1], out=tmp_path / f"x.{suffix}")
    with open(tmp_path / "x.csv") as file:
        written = {row["experiment"] for row in csv.DictReader(file)}
    assert written == {"'=1+1", "'+Epo", "'-Epo", "'@x", "a=b"}
    assert set(pq.read_table(tmp_path / "x.parquet")["experiment"].to_pylist()) == set(names)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_exits_with_75_and_the_run_resumes(cli, here, program, number):
    line = "fit problem.toml --out run --workers 0 --max-epochs 1000000 --checkpoint-epochs 1 -q"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*program, *line.split()], **pipes) as process:
        try:
            while process.poll() is None and not list(here.glob("run/checkpoints/*.arrow")):
                time.sleep(0.05)
            assert strict_json(cli("status run --json").out)["state"] == "running"
            assert_refused(cli("resume run"), "being written")
            process.send_signal(number)
            out, err = process.communicate(timeout=120)
        finally:
            process.kill()
    assert (process.returncode, err) == (75, "Continue with: skerry resume run\n")
    assert "k_absorb" in out
    stopped = skerry.Result.load("run")
    assert cli(f"resume run --workers 0 --max-epochs {stopped.epochs + 2}").code == 0
    assert skerry.Result.load("run").resumed_from_epoch == stopped.epochs


def imported_by(line):
    command = [sys.executable, "-X", "importtime", "-m", "skerry", *line.split()]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    return ran.stdout, {row.split("|")[-1].strip() for row in ran.stderr.splitlines()}


def test_help_loads_no_heavy_library():
    out, modules = imported_by("fit --help")
    assert "--start-from" in out
    assert "typer" in modules
    assert not modules & {"numpy", "pyarrow", "rich"}


def test_a_small_fit_loads_only_what_it_uses(here):
    _, modules = imported_by(f"{FIT} --out run")
    assert "skerry.runner" in modules
    assert not modules & {"ray", "pandas.core", "matplotlib", "rich"}
    pictures = {name: Path("run", name).read_bytes() for name in ("fit.png", "convergence.png")}
    skerry.Result.load("run").save("copy")
    assert pictures == {name: Path("copy", name).read_bytes() for name in pictures}


def test_pictures_are_drawn_although_their_process_is_killed(monkeypatch):
    sheets = [ChartGrid("A title", [])]
    expected = drawing.pngs(sheets)
    monkeypatch.delitem(sys.modules, "matplotlib")
    with drawing.prepared():
        monkeypatch.undo()
        drawing._waiting[0].kill()
        assert drawing.pngs(sheets) == expected
    assert expected[0].startswith(b"\x89PNG")


def test_version(cli):
    assert cli("--version").out == f"skerry {skerry.__version__}\n"


def test_a_likelihood_is_named_and_takes_a_negative_target(cli, root):
    shutil.copytree(root / "examples/enzyme", "enzyme")
    ran = cli("fit enzyme/problem.toml --out run --seed 1 --workers 0 --target -5")
    assert "(negative log-likelihood)" in ran.out
    status = strict_json(cli("status run --json").out)
    assert (status["stop_reason"], status["cost"] <= -5) == ("target", True)


def test_a_run_folder_stands_for_its_problem_at_its_fitted_values(cli, finished):
    shutil.copytree(finished, "run")
    assert strict_json(cli("evaluate run").out)["cost"] == skerry.Result.load("run").cost
    assert skerry.simulate("run").equals(skerry.simulate("problem.toml", "run"))


def test_a_run_that_has_not_begun_is_queued(cli, finished):
    os.mkdir("copy")
    for name in ("settings.json", "problem.toml", "data.csv"):
        shutil.copy(finished / name, "copy")
    assert strict_json(cli("status copy --json").out)["state"] == "queued"


def test_status_has_the_cost_of_a_run_whose_time_ran_out_at_once(cli):
    cli("fit problem.toml --out run --workers 0 --max-seconds 1e-9")
    assert strict_json(cli("status run --json").out)["cost"] == skerry.Result.load("run").cost


def test_a_folder_or_a_file_in_the_wrong_place_is_told_the_fix(cli, root, finished):
    shutil.copytree(root / "examples/petab", "petab")
    assert_refused(cli("evaluate petab"), "Did you mean petab/problem.yaml?")
    assert_refused(cli(f"report {finished} --out page.html"), "Name the folder")


def test_a_misspelt_keyword_that_is_passed_on_is_bad_input(here, finished):
    client = skerry.Client("http://127.0.0.1:1", "token")  # refuses before it connects
    for call, meant in (
        (lambda: client.submit("problem.toml", max_epoch=2), "max_epochs"),
        (lambda: client.submit_many([{"sed": 1}], problem="problem.toml"), "seed"),
        (lambda: client.analyze(finished, profile=True), "profiles"),
        (lambda: skerry.slurm("problem.toml", out="run", nodes=1, time=9, island=2), "islands"),
    ):
        with pytest.raises(skerry.InputError, match=f"Did you mean '{meant}'"):
            call()
