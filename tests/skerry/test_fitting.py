import json
import math
import os
import shutil
import signal
from dataclasses import replace

import numpy as np
import pytest

import skerry
from skerry import runner
from skerry.cluster.search.outcome import SearchFailed
from skerry.results.full_record import FullRecord

SHORT = {"islands": 2, "workers": 0, "max_epochs": 2}


def recipe(folder):
    return json.loads((folder / "settings.json").read_text())


def test_a_fit_without_a_folder_finds_the_rate_and_writes_nothing(decay, here, contents):
    before = contents(here)
    result = skerry.fit(decay(), seed=1, workers=0)
    assert result.parameters == {"k": pytest.approx(0.5, rel=1e-4)}
    assert result.stop_reason == "converged"
    assert min(result.history["best_cost"].to_pylist()) == result.cost
    assert contents(here) == before


def test_the_recorded_seed_repeats_a_run_that_was_given_none(decay):
    first, other = (skerry.fit(decay(), **SHORT) for _ in range(2))
    again = skerry.fit(decay(), seed=first.seed, **SHORT)
    assert first.seed != other.seed
    assert again.history["median_cost"] == first.history["median_cost"]


def test_a_problem_built_in_python_resumes_from_a_moved_folder_as_if_unbroken(decay, tmp_path):
    settings = {"island": [{"mga": {"bits": 12}}], "mga": {"population": 20}}
    options = {"seed": 3, "islands": 2, "workers": 0, "settings": settings}
    whole = skerry.fit(decay(), max_epochs=4, **options)
    skerry.fit(decay(), out=tmp_path / "a", max_epochs=2, **options)
    (tmp_path / "a").rename(tmp_path / "b")
    resumed = skerry.resume(tmp_path / "b", max_epochs=4, workers=0)
    assert (resumed.resumed_from_epoch, resumed.epochs) == (2, 4)
    assert (resumed.parameters, resumed.evaluations) == (whole.parameters, whole.evaluations)
    assert resumed.history["median_cost"] == whole.history["median_cost"]
    assert skerry.Result.load(tmp_path / "b") == resumed
    assert recipe(tmp_path / "b")["search"]["stop"]["max_epochs"] == 4


def test_lifting_a_limit_lets_a_run_go_on_to_convergence(finished, tmp_path):
    run = shutil.copytree(finished, tmp_path / "run")
    assert "Limits are totals" in skerry.resume(run, workers=0).notes[-1]
    assert skerry.resume(run, stop={"max_epochs": None}, workers=0).stop_reason == "converged"


def test_keywords_beat_settings_which_beat_the_config_which_beats_the_problem(decay, tmp_path):
    own = {"islands": 5, "mga": {"bits": 9, "population": 9, "elites": 1}}
    (tmp_path / "c.toml").write_text(
        "\ufeff[search]\nislands = 4\nmga = {bits = 10, population = 10}"
    )
    settings = {"islands": 3, "mga": {"bits": 11}}
    out, config = tmp_path / "run", tmp_path / "c.toml"
    skerry.fit(decay(search=own), out=out, config=config, settings=settings, **SHORT)
    search = recipe(out)["search"]
    assert search["islands"] == 2
    assert [search["mga"][key] for key in ("bits", "population", "elites")] == [11, 10, 1]


def test_fit_with_resume_starts_and_then_continues_with_the_same_seed(decay, tmp_path):
    first = skerry.fit(decay(), out=tmp_path, resume=True, **SHORT)
    second = skerry.fit(decay(), out=tmp_path, resume=True, workers=0, max_epochs=3)
    assert (first.resumed_from_epoch, second.resumed_from_epoch) == (None, 2)
    assert (second.seed, second.epochs) == (first.seed, 3)


def test_fit_with_resume_completes_a_folder_whose_writer_died_at_once(finished, here):
    (here / "run").mkdir()
    shutil.copy(finished / "settings.json", here / "run")
    result = skerry.fit("problem.toml", out="run", resume=True, workers=0, max_epochs=3)
    assert result.parameters == skerry.Result.load(finished).parameters
    assert skerry.evaluate("run/problem.toml", "run").cost == result.cost


def test_ctrl_c_returns_and_saves_the_best_so_far(decay, tmp_path):
    def interrupt(progress):
        if progress.epoch:
            os.kill(os.getpid(), signal.SIGINT)

    result = skerry.fit(decay(), out=tmp_path, workers=0, max_epochs=10**6, progress=interrupt)
    assert result.stop_reason == "interrupted"
    assert skerry.Result.load(tmp_path).cost == result.cost < math.inf


@pytest.fixture
def ending(monkeypatch):
    """Change what the real search returns."""

    def change(edit):
        search = runner.search
        monkeypatch.setattr(runner, "search", lambda *args, **kwargs: edit(search(*args, **kwargs)))

    return change


def test_a_stop_before_any_success_gives_valid_json_and_no_parameters(decay, tmp_path, ending):
    ending(lambda outcome: replace(outcome, cost=math.inf, stop_reason="interrupted"))
    skerry.fit(decay(), out=tmp_path, **SHORT)
    saved = json.loads((tmp_path / "result.json").read_text(), parse_constant=pytest.fail)
    assert (saved["cost"], saved["parameters"]) == (None, {})
    assert skerry.Result.load(tmp_path).cost == math.inf


def test_a_short_second_stint_does_not_replace_a_better_result(finished, tmp_path, ending):
    run = shutil.copytree(finished, tmp_path / "run")
    ending(lambda o: replace(o, x=o.x * 2, cost=o.cost + 1, stop_reason="max_seconds"))
    assert skerry.resume(run, workers=0).parameters == skerry.Result.load(finished).parameters


def test_a_failed_search_raises_with_its_best_result_and_saves_it(decay, tmp_path, ending):
    def fail(outcome):
        raise SearchFailed("the workers keep dying", replace(outcome, stop_reason="failed"))

    ending(fail)
    with pytest.raises(skerry.FitError, match="keep dying") as raised:
        skerry.fit(decay(), out=tmp_path, **SHORT)
    assert skerry.Result.load(tmp_path).cost == raised.value.result.cost < math.inf


def test_a_refusal_after_progress_leaves_the_run_in_place(decay, tmp_path, ending):
    def refuse(outcome):
        raise skerry.InputError("a node has another version")

    ending(refuse)
    with pytest.raises(skerry.InputError):
        skerry.fit(decay(), out=tmp_path, **SHORT)
    assert os.listdir(tmp_path / "checkpoints")


def test_a_full_disk_at_the_end_still_hands_over_the_result(decay, tmp_path, monkeypatch):
    def full(self, store):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(FullRecord, "write", full)
    with pytest.raises(skerry.FitError, match="No space left") as raised:
        skerry.fit(decay(), out=tmp_path, **SHORT)
    assert raised.value.result.parameters["k"] > 0


def test_an_earlier_result_is_in_the_first_population(decay):
    settings = {"climb": {"method": "none"}, "migration": {"interval": 1}}
    options = {"seed": 1, "workers": 0, "max_epochs": 1, "settings": settings}
    assert skerry.fit(decay(), **options).cost > 1e-9
    assert skerry.fit(decay(), start_from={"k": 0.5}, **options).cost < 1e-9


@pytest.mark.parametrize("transform", ["linear", "log", "log10"])
def test_squared_residuals_of_the_fitted_table_sum_to_the_cost(decay, transform):
    data = {"time": [1, 2, 2], "observable": ["Y"] * 3, "value": [1.5, 0.5, 0.9], "sd": [1, 2, 3]}
    observables = {"Y": {"formula": "X", "transform": transform}}
    result = skerry.fit(decay(data=data, observables=observables), seed=1, **SHORT)
    fitted = result.fitted.to_pydict()
    assert np.sum(np.square(fitted["residual"])) == pytest.approx(result.cost)
    exact = 2 * np.exp(-result.parameters["k"] * np.array(fitted["time"]))
    assert fitted["simulated"] == pytest.approx(exact, rel=1e-5)


def test_every_public_name_can_be_imported():
    assert all(getattr(skerry, name).__name__ == name for name in skerry.__all__)
    assert not hasattr(skerry, "nothing")


def test_a_run_that_a_target_ended_early_reports_and_goes_on_as_an_unbroken_one(decay, tmp_path):
    options = {"seed": 1, "islands": 3, "workers": 0}
    early = skerry.fit(decay(), out=tmp_path, target=1.0, **options)
    assert (early.stop_reason, early.epochs, len(early.history)) == ("target", 1, 1)
    assert early.uncertainty.parameters["k"].identifiable
    assert skerry.Result.load(tmp_path).history.equals(early.history)
    assert os.path.exists(skerry.report(tmp_path))
    assert skerry.resume(tmp_path, workers=0).parameters == early.parameters

    later = skerry.resume(tmp_path, stop={"target": None}, max_epochs=2, workers=0)
    unbroken = skerry.fit(decay(), max_epochs=2, **options)
    assert later.history.drop_columns("seconds") == unbroken.history.drop_columns("seconds")
    assert not any("checkpoint" in note for note in (*early.notes, *later.notes))
