import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest

import skerry

FOLDERS = {"skerry": "skerry", **{f: f"skerry/{f}" for f in ("models", "islands", "cluster")}}


@pytest.fixture(scope="module")
def wheel(root, tmp_path_factory):
    """Build from a copy, so that no earlier build can fill a gap."""
    copy = tmp_path_factory.mktemp("source")
    for folder in FOLDERS:
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(root / folder, copy / folder, symlinks=True, ignore=ignore)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(root / name, copy)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", copy], check=True)
    (built,) = copy.glob("dist/*.whl")
    return built


def test_the_wheel_holds_every_source_file_under_one_name(root, wheel):
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    sources = {
        f"{package}/{os.path.relpath(os.path.join(folder, name), root / top)}"
        for top, package in FOLDERS.items()
        for folder, _, names in os.walk(root / top)
        for name in names
        if "__pycache__" not in folder and not name.startswith(".")
    }
    assert "skerry/models/problem.py" in sources
    assert shipped == sources


def test_the_installed_wheel_fits_outside_the_checkout(wheel, here):
    install = ["install", "--no-deps", "--no-index", "--no-compile", "--target", "site", wheel]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    # -S skips the editable install's hook, so the libraries are shared and skerry is not.
    paths = os.pathsep.join([str(here / "site"), sysconfig.get_path("purelib")])
    line = "-S site/bin/skerry fit problem.toml --out run --seed 1 --max-epochs 3 --workers 0"
    subprocess.run(
        [sys.executable, *line.split()], env=os.environ | {"PYTHONPATH": paths}, check=True
    )
    assert skerry.Result.load("run").parameters["k_absorb"] == pytest.approx(1.2, rel=0.15)
