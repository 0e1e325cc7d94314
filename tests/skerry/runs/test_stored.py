"""What a released version stored must still open, whole. Never regenerate the files in stored/.

Each folder is `skerry fit --seed 1 --islands 2` after one epoch, without its pictures:

run       The chain example.
strain    No sd, from a table whose `strain` column was passed over. With profiles and a bootstrap.
censored  A likelihood with `relative sd`, from a wide table whose `genotype` was passed over.
killed    Killed, with a schedule and doses, from a table with `unit`, `dose` and `exclude` columns.
petab1    Pre-equilibration, extra columns, and events that trigger others. With an analysis.
petab2    Interrupted. An equilibration before time 10, which an event at time 5 falls into.
"""

import json
import math
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import skerry
from tests.models.likelihood.test_closed_forms import blots

STORED = Path(__file__).parent / "stored/run-0.1.0"
RESULT = json.loads((STORED / "result.json").read_text())


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(STORED, tmp_path / "run")


def test_a_released_result_loads_with_all_that_it_held(run):
    result = skerry.Result.load(run)
    assert result.model_dump(mode="json", include=set(RESULT)) == RESULT
    assert (len(result.history), len(result.fitted)) == (2, 20)
    assert "k_absorb" in str(result)
    assert skerry.evaluate(run / "problem.toml", run).cost == pytest.approx(RESULT["cost"])


def test_a_released_run_is_analysed_and_reported(run):
    assert "k_absorb" in Path(skerry.report(run)).read_text(encoding="utf-8")
    found = skerry.analyze(run, workers=0).parameters
    for name, value in RESULT["parameters"].items():
        assert found[name].lower < value < found[name].upper
    assert "Correlations" in Path(skerry.report(run)).read_text(encoding="utf-8")


@pytest.mark.parametrize("was_killed", [False, True])
def test_a_released_run_goes_on_from_its_checkpoint(run, was_killed):
    before = skerry.Result.load(run).history
    if was_killed:
        (run / "result.json").unlink()
    result = skerry.fit(run / "problem.toml", out=run, resume=True, max_epochs=3, workers=0)
    assert (result.resumed_from_epoch, result.epochs) == (1, 3)
    assert result.history.slice(0, len(before)) == before
    assert result.cost == pytest.approx(RESULT["cost"])


MEASUREMENTS = {"strain": 6, "censored": 12, "killed": 6, "petab1": 4, "petab2": 4}
WITH_RESULT = [name for name in MEASUREMENTS if name != "killed"]
SIMULATED_ALIKE = ("strain", "censored")  # the others' events and equilibration were wrong


def copied(name, tmp_path):
    if name.startswith("petab"):
        pytest.importorskip("petab")
    return shutil.copytree(STORED.with_name(f"{name}-0.1.0"), tmp_path / name)


def holds(now, stored):
    """Whether everything stored is there, beside any fields that have been added since."""
    if isinstance(stored, dict):
        return all(key in now and holds(now[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(now) == len(stored) and all(map(holds, now, stored))
    return now == stored


@pytest.mark.parametrize("name", WITH_RESULT)
def test_a_run_opens_although_its_input_is_now_read_differently(name, tmp_path):
    run = copied(name, tmp_path)
    stored = json.loads((run / "result.json").read_text())
    result = skerry.Result.load(run)
    assert holds(result.model_dump(mode="json"), stored)
    assert len(result.fitted) == MEASUREMENTS[name]
    assert next(iter(stored["parameters"])) in Path(skerry.report(run)).read_text(encoding="utf-8")
    cost = skerry.evaluate(run).cost
    assert math.isfinite(cost)
    if name in SIMULATED_ALIKE:
        assert cost == pytest.approx(stored["cost"], rel=1e-5)


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_such_a_run_resumes_to_a_cost_that_evaluate_confirms(name, tmp_path):
    run = copied(name, tmp_path)
    result = skerry.resume(run, max_epochs=2, workers=0)
    assert (result.resumed_from_epoch, result.measurements) == (1, MEASUREMENTS[name])
    assert result.epochs >= 2
    assert result.cost == pytest.approx(skerry.evaluate(run).cost, rel=1e-4)


@pytest.mark.parametrize("name", ["strain", "petab1"])
def test_a_released_analysis_is_reported_with_its_profiles(name, tmp_path):
    run = copied(name, tmp_path)
    before = (run / "uncertainty.json").read_bytes(), (run / "refits.json").read_bytes()
    with_analysis = Path(skerry.report(run)).read_text(encoding="utf-8")
    assert ((run / "uncertainty.json").read_bytes(), (run / "refits.json").read_bytes()) == before
    (run / "uncertainty.json").unlink()
    (run / "refits.json").unlink()
    without = Path(skerry.report(run)).read_text(encoding="utf-8")
    assert with_analysis.lower().count("profile") > without.lower().count("profile")


def test_a_released_analysis_is_added_to(tmp_path):
    run = copied("strain", tmp_path)
    found = skerry.analyze(run, bootstrap=22, workers=0).parameters["k"]
    assert (found.lower, found.upper) == pytest.approx((0.287, 0.5318), rel=0.01)  # by profile


def test_a_run_that_searched_for_a_total_goes_on_doing_so(tmp_path):
    problem, run = blots({"y": ("X / a", "s")}, a=[0.01, 10], s=[0.01, 10]), tmp_path / "run"
    earlier = skerry.Problem.from_study(replace(problem.study, solves_totals=False))
    assert (problem.searched.box.names, earlier.searched.box.names) == (("k",), ("k", "a"))
    options = {"seed": 1, "islands": 1, "workers": 0}
    first = skerry.fit(earlier, out=run, max_epochs=1, **options)
    settings = json.loads((run / "settings.json").read_text())
    del settings["solves_totals"]  # as 0.1.0 wrote it
    (run / "settings.json").write_text(json.dumps(settings))
    assert skerry.resume(run, max_epochs=2, workers=0).resumed_from_epoch == 1
    result = skerry.fit(problem, out=run, max_epochs=3, resume=True, **options)
    assert result.resumed_from_epoch == 2
    assert result.cost <= first.cost + 1e-6
