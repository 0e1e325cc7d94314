"""Other code is another version, even within one release."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import skerry
from tests.cluster.runs import ROOT


@pytest.fixture
def copy(tmp_path):
    """A copy of the package without links, as an installation has it."""
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(ROOT / "skerry", tmp_path / "site/skerry", ignore=ignore)


def python_with(package, *words, **options):
    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    command = [sys.executable, "-P", *map(str, words)]
    return subprocess.run(command, env=environment, capture_output=True, timeout=180, **options)


def version_of(package):
    answer = python_with(package, "-c", "import skerry; print(skerry.__version__)", check=True)
    return answer.stdout.decode().strip()


def edit(package, name="islands/epoch.py"):
    with (package / name).open("a") as file:
        file.write("\nADDED = 1\n")


def test_the_version_follows_the_code_and_nothing_else(copy):
    module = copy / "islands/epoch.py"
    module.write_bytes(module.read_bytes().replace(b"\n", b"\r\n"))
    (copy / "islands/.#epoch.py").symlink_to("an editor's lock")
    (copy / ".ipynb_checkpoints").mkdir()
    shutil.copy(module, copy / ".ipynb_checkpoints")
    seen = [version_of(copy)]
    assert seen == [skerry.__version__]
    for name in (
        "islands/epoch.py",
        "models/kernel/machine.py",
        "cluster/search/tally.py",
        "runner.py",
    ):
        edit(copy, name)
        seen.append(version_of(copy))
    assert len(set(seen)) == len(seen)


@pytest.mark.parametrize("edited", [False, True])
def test_a_run_resumed_by_other_code_is_not_repeatable(copy, tmp_path, edited):
    run = tmp_path / "run"
    options = {"seed": 1, "islands": 2, "max_epochs": 1, "workers": 0}
    first = skerry.fit(ROOT / "examples/chain/problem.toml", out=run, **options)
    if edited:
        edit(copy)
    python_with(copy, "-m", "skerry", "resume", run, "--max-epochs=2", "--workers=0", check=True)
    second = json.loads((run / "result.json").read_text())
    assert (first.repeatable, second["repeatable"]) == (True, not edited)
    assert (second["versions"]["skerry"] != first.versions["skerry"]) == edited
