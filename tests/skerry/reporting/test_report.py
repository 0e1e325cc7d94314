import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import skerry
from skerry.cluster.storage.store import RunStore
from skerry.reporting.course import Course
from skerry.reporting.verdict import verdict
from skerry.runs.findings import Better
from tests.skerry.reporting.cases import NAMES, SHORT, reported


def test_a_report_holds_the_whole_analysis(analysed, tmp_path):
    prose, tables = reported(analysed, out=tmp_path)
    found = skerry.Uncertainty.load(analysed)
    assert prose.index("2 of 2 parameters are determined") < prose.index("Lines are the fit")
    assert f"AIC {found.criteria.aic:.2f}" in prose
    assert "--profiles --bootstrap 3 --seeds 1 --leave-out" in prose
    assert tables[""]["95% to"] == pytest.approx([e.upper for e in found.parameters.values()])
    assert tables[""]["Bootstrap error"][0] == pytest.approx(found.bootstrap.parameters["k"].se)
    left_out = tables["Each experiment, predicted by a refit to the others"]
    assert left_out["Experiment"] == list(NAMES)


def test_an_analysis_of_an_earlier_result_is_left_out(analysed, finished, tmp_path):
    run = shutil.copytree(finished, tmp_path / "run")
    shutil.copy(analysed / "uncertainty.json", run)
    prose, _ = reported(run)
    assert "uncertainty.json is of an earlier result" in prose
    assert "AIC" not in prose


def test_a_live_run_is_reported_from_its_checkpoint_and_ends_as_it_would_have(decay, tmp_path):
    problem = decay(  # whose scale and noise are solved in closed form, and not in checkpoints
        observables={"Y": {"formula": "scale * X", "sd": "s"}},
        parameters={name: {"bounds": [0.001, 10], "scale": "log"} for name in ("scale", "k", "s")},
        data={"time": [1, 2, 3, 4], "Y": [3.7, 2.2, 1.3, 0.85]},
    )
    assert len(problem.searched.box) == 1
    run, seen = tmp_path / "run", {}

    def look(progress):
        if progress.checkpoint_epoch and not seen:
            seen.update(epoch=progress.checkpoint_epoch, report=reported(run))
            raise KeyboardInterrupt

    options = SHORT | {"max_epochs": 10**6, "checkpoint_epochs": 1}
    with pytest.raises(KeyboardInterrupt):
        skerry.fit(problem, out=run, progress=look, **options)
    prose, tables = seen["report"]
    unwatched = skerry.fit(problem, **SHORT | {"max_epochs": seen["epoch"]})
    assert "still running" in prose
    assert f"checkpoint after {seen['epoch']} epoch" in prose
    assert tables[""]["Value"] == pytest.approx(unwatched.x, rel=1e-9)
    assert min(tables["Islands, after the last epoch"]["Best cost"]) == pytest.approx(
        unwatched.cost
    )
    assert (
        skerry.resume(run, max_epochs=seen["epoch"], workers=0).parameters == unwatched.parameters
    )


def test_a_killed_run_is_read_from_its_last_whole_checkpoint_and_left_as_it_is(
    decay, tmp_path, contents
):
    run = tmp_path / "run"
    skerry.fit(decay(), out=run, **SHORT)
    earlier = (run / "result.json").read_bytes()
    skerry.resume(run, max_epochs=4, checkpoint_epochs=1, workers=0)
    (run / "result.json").write_bytes(earlier)
    (run / "status.json").write_text(
        (run / "status.json").read_text().replace("finished", "running")
    )
    max(run.glob("checkpoints/*")).write_bytes(b"damaged")
    before = contents(run)
    prose, _ = reported(run, out=tmp_path / "elsewhere")
    assert "was killed" in prose
    assert "checkpoint after 3 epochs" in prose
    assert contents(run) == before


def test_a_run_that_has_no_checkpoint_yet_says_so(finished, tmp_path):
    for name in ("settings.json", "problem.toml", "data.csv"):
        shutil.copy(finished / name, tmp_path)
    assert "has not begun" in reported(tmp_path, figures="svg")[0]
    with RunStore(tmp_path).lock():
        assert re.search("still running.*no parameters yet", reported(tmp_path)[0], re.S)


def test_the_commands_in_a_report_repeat_the_run(here, monkeypatch):
    options = {"seed": 5, "islands": 2, "workers": 0, "max_epochs": 2, "max_seconds": 600}
    first = skerry.fit("problem.toml", out="run", start_from={"k_absorb": 3}, **options)
    script = re.search("mkdir.*1e9", reported("run")[0], re.S)[0]
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    subprocess.run(["sh", "-c", f"{script} --workers 0"], cwd="run", check=True)
    again = skerry.Result.load("again")
    assert (again.parameters, again.evaluations) == (first.parameters, first.evaluations)


def test_a_migrant_helps_only_if_it_joins_and_beats_all_that_its_island_had_seen():
    costs = np.array([[-5, 9, 7], [-5, -6, 7], [-5, -6, -5]], float)
    epoch, island = np.indices(costs.shape).reshape(2, -1)
    rows = [
        (1, 0, 1, -5.0, True),  # helps, and a record follows
        (1, 1, 2, 9.0, True),  # is worse
        (1, 0, 2, -5.0, False),  # is turned away
        (2, 1, 0, -5.0000001, True),  # is the same but for rounding
        (2, 0, 2, -5.0, True),  # helps, and no record follows
    ]
    names = ["epoch", "source", "destination", "cost", "accepted"]
    course = Course(
        pa.table({"epoch": epoch, "island": island, "best_cost": costs.ravel()}),
        pa.table(list(map(list, zip(*rows, strict=True))), names=names),
    )
    assert course.helped.tolist() == [True, False, False, False, True]
    assert course.led_on.tolist() == [True, False, False, False, False]
    assert np.vstack(course.routes()).T.tolist()[1] == [0, 2, 2, 1, 1]


def test_the_verdict_passes_nothing_that_is_in_doubt(decay):
    def levels(result, better=None, **changes):
        record = result.model_copy(
            update={"stop_reason": "converged", "agreeing_islands": 2} | changes
        )
        return [point.level for point in verdict(record, record.uncertainty, better)]

    sound = skerry.fit(decay(), **SHORT)
    assert levels(sound) == ["good"] * 3
    assert (
        levels(sound, agreeing_islands=1)[0] == levels(sound, stop_reason="max_epochs")[0] != "good"
    )
    assert levels(sound, Better(cost=0, parameters={}, found_by="seed 2"))[0] == "bad"
    assert levels(skerry.fit(decay(k={"bounds": [5, 10]}), **SHORT))[1:] == ["bad", "doubtful"]
    exact = decay(data={"time": [1], "observable": "X", "value": [1.2], "sd": [0.1]})
    assert levels(skerry.fit(exact, **SHORT))[1] == "doubtful"
    product = decay(
        fluxes={"loss": {"reaction": "X ->", "rate": "a * b * X"}},
        parameters={name: {"bounds": [0.1, 10]} for name in "ab"},
    )
    assert levels(skerry.fit(product, **SHORT))[1:] == ["good", "doubtful"]


def test_the_command_names_the_report_last_and_writes_vector_figures(cli, here, finished):
    ran = cli(f"report {finished} --out shown --figures pdf")
    assert (ran.code, ran.out.splitlines()[-1]) == (0, "Report: shown/report.html")
    assert len(figures := list(here.glob("shown/figures/*.pdf"))) == 5
    assert not any(b"/Type3" in path.read_bytes() for path in figures)
    for line, words in {
        "report absent": "skerry fit --out",
        f"report {finished} --figures jpeg": "pdf, svg, png",
        f"report {finished} --out data.csv": "data.csv",
    }.items():
        refused = cli(line)
        assert (refused.code, words in refused.err) == (2, True)
    assert not (here / "absent").exists()


def test_a_report_says_what_it_leaves_out(analysed, tmp_path, monkeypatch):
    monkeypatch.setattr("skerry.reporting.fit_sections.MOST_CURVES", 3)
    monkeypatch.setattr("skerry.reporting.residual_charts.MOST_POINTS", 10)
    prose, _ = reported(analysed, out=tmp_path)
    assert "the 3 worst fitted of 4 curves" in prose
    assert "a random 10 of 20" in prose
