"""A `Result` stands for its run folder, as in the example notebook."""

import ast
import json
import pickle
from pathlib import Path

import pytest

import skerry


@pytest.fixture
def result(here):
    return skerry.fit("problem.toml", seed=1, islands=2, max_epochs=2, workers=0)


def test_the_example_notebook_runs_and_shows_its_results(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = json.loads((root / "examples/notebook.ipynb").read_text())["cells"]
    names, shown = {}, []
    for cell in (cell for cell in cells if cell["cell_type"] == "code"):
        *body, last = ast.parse("".join(cell["source"])).body
        exec(compile(ast.Module(body, []), "cell", "exec"), names)
        shown.append(eval(compile(ast.Expression(last.value), "cell", "eval"), names))
    tables = [each._repr_html_() for each in shown if hasattr(each, "_repr_html_")]
    assert sum("<table" in str(each) for each in tables) == 6
    assert names["result"].parameters["Km"] == pytest.approx(2, rel=0.2)
    assert names["prediction"].score.covered >= 7
    page = Path("enzyme-run/report.html").read_text()
    assert all(f'<h2 id="{name}">' in page for name in ("profiles", "predictions", "posterior"))


def test_a_saved_result_is_a_run_folder_with_what_was_found(result, cli):
    found = skerry.analyze(result, profiles="k_clear")
    assert Path(skerry.report(result)) == Path("report.html")
    result.save("saved")
    assert skerry.Result.load("saved") == result
    assert skerry.analyze("saved") == found
    assert json.loads(cli("evaluate saved").out)["cost"] == result.cost
    assert json.loads(cli("status saved --json").out)["state"] == "finished"
    assert skerry.resume("saved", max_epochs=3, workers=0).epochs == 3
    with pytest.raises(skerry.InputError, match="not empty"):
        result.save("saved")


def test_a_loaded_result_leaves_its_folder_alone(finished, contents, tmp_path):
    before, loaded = contents(finished), skerry.Result.load(finished)
    skerry.analyze(loaded, profiles="k_clear")
    assert '<h2 id="profiles">' in Path(skerry.report(loaded, out=tmp_path)).read_text()
    assert skerry.check(loaded).parameters == tuple(loaded.parameters)
    assert skerry.fit(loaded, seed=1, islands=2, max_epochs=3).parameters == loaded.parameters
    assert contents(finished) == before


def test_a_result_without_its_problem_is_refused_by_name(result):
    with pytest.raises(skerry.InputError, match="does not hold its problem"):
        pickle.loads(pickle.dumps(result)).save("saved")
    assert not Path("saved").exists()


def test_predictions_of_an_earlier_result_are_set_aside(here):
    skerry.fit("problem.toml", out="run", seed=1, islands=1, max_epochs=1, workers=0)
    skerry.predict("run", members=39, times=1)
    record = json.loads(Path("run/predictions.json").read_text())
    Path("run/predictions.json").write_text(json.dumps(record | {"fit": "another"}))
    with pytest.raises(skerry.InputError, match="of its present result"):
        skerry.Prediction.load("run")
    skerry.resume("run", max_epochs=2, workers=0)
    assert Path("run/earlier/1/predictions.parquet").exists()
    assert not Path("run/predictions.parquet").exists()
