import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import skerry
from skerry.cluster.search.status import read_status
from skerry.cluster.storage.store import RunStore
from skerry.screening.inputs import POINTS, RECIPE, check_files, screen_files
from skerry.screening.running import run_screen
from tests.skerry.screening.tables import by_curve, many_curves

STOPPING = """
import os, sys, skerry, skerry.models.screens.gathering as gathering
gathering.BATCH_CURVES = 10
def stop(progress):
    if progress.fitted >= 20:
        os.kill(os.getpid(), int(sys.argv[1]))
skerry.screen("screen.csv", out="out", workers=0, progress=stop)
"""


def test_a_fit_does_not_depend_on_its_batch(table, monkeypatch):
    whole = skerry.screen(table)
    monkeypatch.setattr("skerry.models.screens.gathering.BATCH_CURVES", 7)
    monkeypatch.setattr("skerry.screening.results.BATCHES_AT_ONCE", 2)
    assert skerry.screen(table, out="out").equals(whole)
    assert len(Path("out/curves.csv").read_text().splitlines()) == 61
    assert whole["active"].to_pylist()[::2] == [True] * 30
    alone = by_curve(skerry.screen(many_curves(60).query("curve == 'C8'")))["C8"]
    fitted = ("emin", "emax", "ec50", "slope", "ssr")
    assert [alone[name] for name in fitted] == [by_curve(whole)["C8"][name] for name in fitted]


def test_what_is_learnt_from_a_sample_does_not_depend_on_the_order_of_curves(monkeypatch):
    monkeypatch.setattr("skerry.models.curves.survey.SAMPLE_CURVES", 25)
    frame = many_curves(60)
    assert by_curve(skerry.screen(frame[::-1])) == by_curve(skerry.screen(frame))


@pytest.mark.parametrize(
    ("number", "state"), [(signal.SIGTERM, "interrupted"), (signal.SIGKILL, "killed")]
)
def test_a_stopped_screen_resumes_to_the_same_rows(table, cli, number, state):
    subprocess.run([sys.executable, "-c", STOPPING, str(number.value)], capture_output=True)
    assert read_status(RunStore("out"))["state"] == state
    assert not Path("out/curves.parquet").exists()
    damaged, *kept = sorted(Path("out/batches").iterdir())
    damaged.write_bytes(damaged.read_bytes()[:100])
    expected = skerry.screen(table)
    os.remove(table)
    assert cli("resume out").code == 0
    assert pq.read_table("out/curves.parquet").equals(expected)
    status = json.loads(cli("status out --json").out)
    assert (status["state"], status["fitted"]) == ("finished", 60)
    assert status["resumed_from"] == 10 * len(kept) > 0
    assert not Path("out/batches").exists()


def test_ctrl_c_exits_with_75_and_the_same_command_continues(
    table, cli, small_batches, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(
            "skerry.screening.running.batch_name",
            lambda number: signal.raise_signal(signal.SIGINT) or f"batches/{number}",
        )
        stopped = cli(f"screen {table} --out out")
    assert (stopped.code, stopped.err.splitlines()[-1][-17:]) == (75, "skerry resume out")
    assert cli(f"screen {table} --out out --resume").code == 0
    assert len(pq.read_table("out/curves.parquet")) == 60


def test_out_never_overwrites(table, cli, contents):
    assert cli(f"screen {table} --out out").code == 0
    many_curves(3).to_csv("other.csv", index=False)
    before = contents(".")
    for line, words in {
        f"{table} --out out": "holds a screen already",
        f"{table} --out .": "is not empty",
        f"{table} --out other.csv": "cannot be written",
        "other.csv --out out --resume": "differs in its table",
        f"{table} --out out --resume --seed 2": "differs in its seed",
        f"{table} --out out --resume --models hill": "differs in its models",
        f"{table} --out new --address nowhere": "HOST:PORT",
        f"{table} --out new --bound emin=3": "Write it as emax=80:120",
    }.items():
        refused = cli(f"screen {line}")
        assert (refused.code, words in refused.err) == (2, True), line
    assert contents(".") == before
    assert not Path("new").exists()


def test_the_same_points_in_other_bytes_are_the_same_screen(here, monkeypatch):
    frame = many_curves(3)
    frame.loc[4, "response"] = None
    first = skerry.screen(frame, out="out")
    writer = pq.ParquetWriter
    monkeypatch.setattr(pq, "ParquetWriter", lambda sink, schema, **_: writer(sink, schema))
    assert screen_files(frame)[POINTS] != Path("out", POINTS).read_bytes()
    assert skerry.screen(frame, out="out", resume=True).equals(first)
    with pytest.raises(skerry.InputError, match="differs in its table"):
        skerry.screen(frame.fillna(50), out="out", resume=True)


def test_a_folder_of_another_format_is_refused(table, cli):
    skerry.screen(table, out="out")
    recipe = Path("out", RECIPE)
    recipe.write_text(recipe.read_text().replace('"format": 2', '"format": 3'))
    assert "has format 3" in cli("resume out").err


def test_a_small_screen_starts_no_ray_and_loads_no_pandas(table):
    code = (
        "import sys, atexit, skerry.cluster.pool as pool; pool.RayExecutor = None;"
        "atexit.register(lambda: print({'ray', 'pandas'} & set(sys.modules)));"
        "from skerry.cli.app import main; main()"
    )
    line = [sys.executable, "-c", code, "screen", table, "--out", "out"]
    assert subprocess.check_output(line, text=True).endswith("set()\n")


def test_ray_workers_give_the_same_rows(table, small_batches):
    reports = []
    assert skerry.screen(table, workers=2, progress=reports.append).equals(skerry.screen(table))
    assert max(report.workers for report in reports) > 0


def test_the_files_alone_are_a_screen(table):
    files = screen_files(table, models="hill,flat", seed=3)
    expected = skerry.screen(table, models=["hill", "flat"], seed=3)
    os.remove(table)
    assert check_files(files).curves == 60
    for wrong, words in (
        ({POINTS: files[POINTS][:-1]}, "damaged"),
        ({RECIPE: files[RECIPE].replace(b'"curves": 60', b'"curves": 5')}, "damaged"),
        ({RECIPE: files[RECIPE].replace(b'"hill"', b'"cubic"')}, "unknown model"),
        ({"../other": b""}, "two files"),
    ):
        with pytest.raises(skerry.InputError, match=words):
            check_files(files | wrong)
    assert run_screen("out", files).curves == 60
    assert pq.read_table("out/curves.parquet").equals(expected)


def test_the_code_in_the_manual_runs(root, here, monkeypatch):
    os.symlink(root / "examples", "examples")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    manual = (root / "docs/screens.md").read_text()
    commands, programs = (
        "".join(re.findall(rf"```{kind}\n(.*?)```", manual, re.S)) for kind in ("sh", "python")
    )
    subprocess.run(["sh", "-ec", commands], check=True)
    exec(programs, names := {})
    assert names["table"].equals(pq.read_table("runs/plates/curves.parquet"))
    assert Path("runs/plates/figures/overlay.pdf").read_bytes().startswith(b"%PDF")
    assert names["table"]["ic50"].to_pylist()[:2] == pytest.approx([0.02, 0.31], rel=0.1)
