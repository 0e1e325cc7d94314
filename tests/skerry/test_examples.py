"""The examples, and the code in the README and the manual."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import skerry
from skerry.cli.app import app


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def test_the_committed_data_are_what_the_script_simulates(root, tmp_path):
    subprocess.run([sys.executable, root / "examples/simulate_data.py", tmp_path], check=True)
    for name in ("chain/data.csv", "pathway/data.csv"):
        assert (tmp_path / name).read_text() == (root / "examples" / name).read_text()


@pytest.mark.parametrize("name", ["chain", "pathway"])
def test_an_example_recovers_the_parameters_that_made_its_data(root, name):
    truth = runpy.run_path(root / "examples/simulate_data.py")[name.upper()]
    problem = skerry.load(root / "examples" / name / "problem.toml")
    result = skerry.fit(problem, seed=1, workers=0)
    assert result.cost <= skerry.evaluate(problem, truth).cost
    assert result.parameters == pytest.approx(truth, rel=0.15)


def test_the_python_example_recovers_logistic_growth(root):
    found = runpy.run_path(root / "examples/in_python.py")["result"].parameters
    truth = {"growth": 0.9, "order": 2, "inoculum[sparse]": 5, "inoculum[dense]": 60}
    assert {name: found[name] for name in truth} == pytest.approx(truth, rel=0.05)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/tutorial.md", "docs/api.md", "docs/uncertainty.md", "docs/petab.md"]
)
def test_the_code_on_a_page_runs(root, tmp_path, monkeypatch, page):
    shutil.copytree(root / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    commands = [block for block in blocks(root / page, "sh") if block.startswith("skerry ")]
    programs = blocks(root / page, "python")
    assert programs
    subprocess.run(["sh", "-ec", "".join(commands)], check=True)
    exec("".join(programs), {})


def test_the_tutorial_quotes_the_example_files(root):
    examples = "".join(path.read_text() for path in root.glob("examples/*/*.*"))
    quoted = blocks(root / "docs/tutorial.md", "(?:toml|csv)")
    assert quoted
    assert [part for block in quoted for part in block.split("\n\n") if part not in examples] == []


def test_the_manual_lists_every_option(root):
    manual = (root / "docs/commands.md").read_text()
    commands = typer.main.get_command(app).commands
    flags = {flag for c in commands.values() for p in c.params for flag in p.opts if "--" in flag}
    assert "--seed" in flags
    assert [name for name in (*commands, *flags) if not re.search(rf"{name}[ `]", manual)] == []
