"""The search that every check makes, and its comparison with an undisturbed one."""

import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow.parquet

import skerry
from deploy.checks.hosts import expect
from skerry.batch.ticket import last_status
from skerry.cluster.storage.store import RunStore

SKERRY = (sys.executable, "-m", "skerry")
PROBLEM = Path(__file__).resolve().parents[2] / "examples/pathway/problem.toml"
SEED, ISLANDS = 7, 6
SEARCH = (str(PROBLEM), f"--seed={SEED}", f"--islands={ISLANDS}")


@contextmanager
def workspace() -> Iterator[Path]:
    """Yield a folder, which stays behind with its logs if the check fails."""
    folder = Path(tempfile.mkdtemp(prefix="check-", dir="/tmp"))
    print(f"Working in {folder}")
    yield folder
    shutil.rmtree(folder)


def stock_ray(home: Path) -> dict[str, str]:
    """Return an environment in which Ray, with all its services, contacts no outside host."""
    (home / "ray_bootstrap_config.yaml").write_text("{}")  # see docker/Dockerfile
    kept = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    return kept | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "HOME": str(home),
        "RAY_TMPDIR": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # or it looks up its route to a public address
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }


def status(run: Path) -> dict[str, Any]:
    return {"workers": 0} | last_status(RunStore(run))


def compare_with_undisturbed(run: Path) -> None:
    """Search for as many epochs in this process, and expect the same bits."""
    epochs, calm = skerry.Result.load(run).epochs, run.with_name("undisturbed")
    skerry.fit(PROBLEM, out=calm, seed=SEED, islands=ISLANDS, max_epochs=epochs, workers=0)
    files = [(folder / "population.parquet").read_bytes() for folder in (run, calm)]
    expect(files[0] == files[1], f"after {epochs} epochs the populations are bit-identical")
    for name, timing in (("history", ["seconds"]), ("migrations", [])):
        ours, theirs = (
            pyarrow.parquet.read_table(folder / f"{name}.parquet").drop_columns(timing)
            for folder in (run, calm)
        )
        expect(len(ours) > 0 and ours.equals(theirs), f"so are all {len(ours)} rows of {name}")
