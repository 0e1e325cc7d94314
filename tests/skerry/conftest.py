import shutil
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

import skerry
from skerry.cli.app import app
from skerry.cli.process import run
from skerry.cluster.storage.store import RunStore
from tests.skerry.browser import chromium

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A working folder that holds the chain example, as problem.toml and data.csv."""
    shutil.copytree(ROOT / "examples/chain", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(here, capsys):
    """Run a command line in this process. An error that would show a traceback is raised."""

    def command(line):
        with pytest.raises(SystemExit) as ended:
            run(lambda: app(line.split(), prog_name="skerry"))
        out, err = capsys.readouterr()
        return SimpleNamespace(code=ended.value.code, out=out, err=err)

    return command


@pytest.fixture(scope="session")
def program():
    return [sys.executable, "-m", "skerry"]


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The folder of a short run of the chain example. Tests copy it before they change it."""
    folder = tmp_path_factory.mktemp("finished") / "run"
    options = {"seed": 1, "islands": 2, "max_epochs": 3, "workers": 0}
    skerry.fit(ROOT / "examples/chain/problem.toml", out=folder, **options)
    return folder


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    with chromium() as running:
        yield running


@pytest.fixture
def contents():
    """Read every file under a folder."""
    return lambda folder: {p: p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


@pytest.fixture
def decay():
    """Build X' = -k X from X = 2, measured exactly at k = 0.5, with changes to its tables."""

    def build(experiments=("one",), k=None, **changes):
        times = [1.0, 2.0, 4.0]
        tables = {
            "states": {"X": 2},
            "fluxes": {"loss": {"reaction": "X ->", "rate": "k * X"}},
            "parameters": {"k": k or {"bounds": [0.01, 10], "scale": "log"}},
            "experiments": {name: {} for name in experiments},
            "data": {
                "experiment": [name for name in experiments for _ in times],
                "time": times * len(experiments),
                "observable": ["X"] * 3 * len(experiments),
                "value": [2 * 2.718281828459045 ** (-0.5 * t) for t in times] * len(experiments),
                "sd": [0.1] * 3 * len(experiments),
            },
        }
        return skerry.Problem(**tables | changes)

    return build


class Killed(BaseException):
    pass


@pytest.fixture
def killed(monkeypatch):
    """Call a function, which loses its power to write at a chosen write, as a killed process does.

    `when` is the number of that write, or is asked with each file's name. Say whether it came.
    """

    def call(when, work, *arguments, **options):
        names, is_dead = [], False

        def guarded(method):
            def act(store, name, *rest):
                nonlocal is_dead
                names.append(name)
                is_dead = is_dead or (when(name) if callable(when) else len(names) > when)
                if is_dead:
                    raise Killed
                return method(store, name, *rest)

            return act

        with monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(RunStore, "write", guarded(RunStore.write))
            patch.setattr(RunStore, "delete", guarded(RunStore.delete))
            work(*arguments, **options)
        return is_dead

    return call
