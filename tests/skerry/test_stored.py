"""What a released version stored must still open, whole. Never regenerate the files in stored/.

run-0.1.0 is the chain example after `skerry fit --seed 1 --islands 2 --max-epochs 1`, without its
pictures.
"""

import json
import shutil
from pathlib import Path

import pytest

import skerry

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
