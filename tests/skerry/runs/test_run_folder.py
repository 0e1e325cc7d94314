"""No command destroys finished work, or answers from an outdated result."""

import csv
import json
import os
import pty
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import skerry
from skerry.cluster.storage.store import RunStore

# With no climbs and few individuals, the cost falls from epoch to epoch.
SLOW = {"algorithm": "de", "de": {"population": 8}, "climb": {"method": "none"}}
HERE = {"workers": 0, "checkpoint_epochs": 1}


def fit(max_epochs, settings=SLOW, **options):
    options = {"seed": 1, "islands": 2, "out": "run", **HERE, **options}
    return skerry.fit("problem.toml", max_epochs=max_epochs, settings=settings, **options)


def status(cli):
    return json.loads(cli("status run --json").out)


def at_checkpoint(epochs):
    return lambda name: name == f"checkpoints/epoch-{epochs + 1:010d}.arrow"


def exported(name):
    with skerry.export("run", name).open() as file:
        rows = csv.DictReader(file, delimiter="\t")
        return {row["parameterId"]: float(row["nominalValue"]) for row in rows}


def test_every_reader_of_a_killed_run_gets_its_newest_result(cli, killed, caplog):
    old, new = fit(1), fit(6, out=None)
    assert new.cost < old.cost / 2
    assert killed(at_checkpoint(6), skerry.resume, "run", max_epochs=9, **HERE)
    loaded = skerry.Result.load("run")
    assert "was killed" in caplog.text
    assert (loaded.parameters, loaded.stop_reason) == (new.parameters, "killed")
    assert (loaded.epochs, len(loaded.history)) == (6, 12)
    assert (status(cli)["state"], status(cli)["cost"]) == ("killed", new.cost)
    assert skerry.evaluate("run").cost == new.cost
    assert skerry.evaluate("problem.toml", "run/result.json").cost == new.cost
    assert exported("table.tsv") == new.parameters
    fit(1, out="next", start_from="run")
    assert json.loads(Path("next/settings.json").read_text())["start"] == new.x.tolist()
    assert f"{new.cost:.7g}" in Path(skerry.report("run")).read_text(encoding="utf-8")
    assert skerry.analyze("run", workers=0).cost == skerry.Uncertainty.load("run").cost == new.cost
    assert (status(cli)["state"], status(cli)["cost"]) == ("killed", new.cost)
    assert skerry.resume("run", **HERE).parameters == fit(9, out=None).parameters


def test_a_run_in_progress_is_read_from_its_checkpoint_once_it_has_had_a_result(here):
    seen = []

    def look(progress):
        if progress.epoch > 3 and not seen:
            try:
                seen.append(skerry.Result.load("run"))
            except skerry.InputError as error:
                seen.append(error)
            os.kill(os.getpid(), signal.SIGTERM)

    first = fit(10**6, progress=look)
    assert "still going" in str(seen.pop())
    skerry.resume("run", **HERE, progress=lambda now: now.epoch > first.epochs and look(now))
    assert (seen[0].stop_reason, seen[0].epochs > first.epochs) == ("running", True)


@pytest.mark.parametrize("nohup", [False, True])
def test_closing_the_terminal_saves_the_run_unless_it_is_to_go_on(nohup, cli, program):
    terminal, theirs = pty.openpty()
    command = "fit problem.toml --out run --workers 0 --max-epochs 1000000 --checkpoint-epochs 1"
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    environment = os.environ | {"TERM": "xterm"}
    ignore = ["sh", "-c", 'trap "" HUP; exec "$@"', "sh"] * nohup
    with subprocess.Popen([*ignore, *program, *command.split()], env=environment, **streams) as run:
        os.close(theirs)
        try:
            while not list(Path("run").glob("checkpoints/*.arrow")):
                os.read(terminal, 4096)
            os.close(terminal)
            run.send_signal(signal.SIGHUP)
            if nohup:
                epoch = status(cli)["epoch"]
                while run.poll() is None and status(cli)["epoch"] < epoch + 5:
                    time.sleep(0.1)
                assert status(cli)["state"] == "running"
                run.terminate()
            run.wait(60)
        finally:
            run.kill()
    assert status(cli)["state"] == "interrupted"
    assert json.loads(Path("run/result.json").read_text())["cost"] == status(cli)["cost"]


def test_an_analysis_outlives_a_trifling_gain(here):
    options = {"settings": {"fit_noise": False}, "islands": 1}
    old = fit(1, **options)
    before = skerry.analyze("run", profiles="g_clear", bootstrap=3, workers=0)
    skerry.report("run", figures="svg")
    new = skerry.resume("run", max_epochs=12, **HERE)
    assert 0 < old.cost - new.cost < 1e-4 * old.cost
    assert new.parameters == fit(12, out=None, **options).parameters
    for found in (skerry.Uncertainty.load("run"), skerry.analyze("run", workers=0)):
        assert (found.profiles, found.bootstrap.refits) == (before.profiles, 3)
        assert found.cost == new.cost
    assert "12 epochs" in Path("run/report.html").read_text(encoding="utf-8")
    assert Path("run/figures/fit.svg").exists()
    assert not Path("run/earlier").exists()


def test_an_analysis_that_no_longer_holds_is_set_aside_with_its_result(here):
    old = fit(1)
    skerry.analyze("run", bootstrap=2, workers=0)
    skerry.report("run", figures="svg")
    Path("run/figures/mine.svg").write_text("mine")
    names = ["uncertainty.json", "refits.json", "report.html", "result.json", "figures/fit.svg"]
    before = [Path("run", name).read_bytes() for name in names]
    new = skerry.resume("run", max_epochs=8, **HERE)
    assert new.cost < old.cost / 2
    assert "earlier/1/" in new.notes[-1]
    assert [Path("run/earlier/1", name).read_bytes() for name in names] == before
    assert os.listdir("run/figures") == ["mine.svg"]
    assert not Path("run/uncertainty.json").exists()
    assert f"{new.cost:.7g}" in Path("run/report.html").read_text(encoding="utf-8")


def test_a_short_search_without_checkpoints_leaves_the_result_whole(cli):
    long = fit(12)
    names = ["result.json", "history.parquet", "population.parquet", "fitted.parquet", "fit.png"]
    before = [Path("run", name).read_bytes() for name in names]
    shutil.rmtree("run/checkpoints")
    again = fit(2, resume=True)
    assert (again.cost, again.epochs) == (long.cost, 12)
    assert "12 epochs is kept" in again.notes[-1]
    assert [Path("run", name).read_bytes() for name in names] == before
    assert (status(cli)["cost"], status(cli)["epoch"]) == (long.cost, 12)
    assert fit(14, resume=True).parameters == fit(14, out=None).parameters


@pytest.mark.parametrize("harm", ["removed", "damaged"])
def test_the_history_outlives_the_journal(harm, here):
    fit(4)
    if harm == "removed":
        shutil.rmtree("run/journal")
    for block in Path("run/journal").rglob("*.parquet"):
        block.write_bytes(block.read_bytes()[:50])
    for epochs in (4, 6, 8):
        result, whole = skerry.resume("run", max_epochs=epochs, **HERE), fit(epochs, out=None)
        assert result.history.drop(["seconds"]) == whole.history.drop(["seconds"])
        assert result.migrations == whole.migrations


def test_history_that_is_lost_for_good_is_mentioned(here, killed):
    killed(at_checkpoint(3), fit, 5)
    shutil.rmtree("run/journal")
    assert "lacks 3 of its 5 epochs" in skerry.resume("run", **HERE).notes[0]


def test_a_start_for_a_run_that_has_begun_is_refused_unless_it_is_repeated(here, contents):
    Path("a.json").write_text('{"k_absorb": 1}')
    Path("b.json").write_text('{"k_absorb": 2}')
    fit(1)
    fit(1, out="started", start_from="a.json")
    for out in ("run", "started"):
        before = contents(out)
        with pytest.raises(skerry.InputError, match="start-from cannot be used"):
            fit(2, out=out, start_from="b.json", resume=True)
        assert {p: c for p, c in contents(out).items() if p in before} == before
    Path("a.json").unlink()
    assert "only when it began" in fit(2, out="started", start_from="a.json", resume=True).notes[0]


@pytest.mark.parametrize("name", ["history.parquet", "fitted.parquet", "result.json", "fit.png"])
@pytest.mark.parametrize("stays_full", [False, True])
def test_a_run_that_fills_the_disk_as_it_saves_is_not_finished(name, stays_full, cli, monkeypatch):
    write, is_full = RunStore.write, False

    def filling(store, file, data):
        nonlocal is_full
        if is_full := file == name or (is_full and stays_full):
            raise OSError(28, "No space left on device")
        write(store, file, data)

    with monkeypatch.context() as patch:
        patch.setattr(RunStore, "write", filling)
        with pytest.raises(skerry.FitError, match="No space left") as raised:
            fit(2)
    assert status(cli)["state"] == ("killed" if stays_full else "failed")
    assert skerry.evaluate("run").cost == raised.value.result.cost
    assert skerry.resume("run", **HERE).cost == raised.value.result.cost
    assert status(cli)["state"] == "finished"


@pytest.mark.parametrize("seed", range(int(os.environ.get("SKERRY_SEQUENCES", 3))))
def test_random_sequences_of_commands_lose_nothing(seed, cli, killed, monkeypatch):
    monkeypatch.setattr("skerry.reporting.pictures.draw", lambda *_: Unsaved())
    rng, settings = np.random.default_rng(seed), [SLOW, {}, {"fit_noise": False}][seed % 3]
    options = {"settings": settings, "seed": seed, "islands": 1 + (settings is SLOW)}
    epochs, best, analyses = 1, fit(1, **options).cost, set()

    def replicates():
        """The finished refits of every analysis in the folder, current or set aside."""
        stored = [json.loads(path.read_text()) for path in Path("run").rglob("refits.json")]
        return {json.dumps(each) for refits in stored for each in refits["replicates"].items()}

    for step in range(14):
        action = rng.choice(
            ["fit", "resume", "analyze", "report", "tidy"], p=[0.2, 0.3, 0.25, 0.15, 0.1]
        )
        writes = rng.integers(25) if rng.random() < 0.5 else 10**6
        epochs += int(rng.integers(4)) * (action in ("fit", "resume"))
        if action == "fit":
            killed(writes, fit, int(rng.choice([1, epochs, epochs])), resume=True, **options)
        elif action == "resume":
            killed(writes, skerry.resume, "run", max_epochs=epochs, **HERE)
        elif action == "analyze":
            if not killed(writes // 2, skerry.analyze, "run", bootstrap=1 + step // 4, workers=0):
                assert skerry.Uncertainty.load("run").cost == skerry.Result.load("run").cost
        elif action == "report":
            page = Path(skerry.report("run")).read_text(encoding="utf-8")
            assert f"{skerry.Result.load('run').cost:.7g}" in page
        elif status(cli)["state"] == "finished":
            shutil.rmtree(Path("run", rng.choice(["checkpoints", "journal"])), ignore_errors=True)
        result = skerry.Result.load("run")
        assert result.cost <= best * (1 + 1e-9)
        assert status(cli)["cost"] == skerry.evaluate("run").cost == result.cost
        assert exported(f"{step}.tsv") == result.parameters
        assert replicates() >= analyses
        best, analyses = result.cost, replicates()
    last, whole = fit(epochs, resume=True, **options), fit(epochs, out=None, **options)
    assert (last.parameters, last.cost) == (whole.parameters, whole.cost)
    assert last.history.drop(["seconds"]) == whole.history.drop(["seconds"])


class Unsaved:
    """Stands in for a figure, which takes longer to draw than these runs to search."""

    def saved(self, form):
        return b""
