"""Small searches, misbehaving objectives, and a way to compare two runs."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from skerry.cluster.search.run import search
from skerry.cluster.storage.store import RunStore
from skerry.islands.core.settings import SearchSettings
from tests.objectives import rastrigin

ROOT = Path(__file__).parents[2]


def small(islands=4, migration=None, **stop):
    return SearchSettings(
        islands=islands,
        mga={"population": 12},
        eadrm={"initial_population": 24, "population": 12, "tournaments": 4},
        climb={"method": "none"},
        migration={"interval": 2, **(migration or {})},
        stop=stop,
    )


def rugged():
    """Hard enough that small islands are still moving after hundreds of epochs."""
    return rastrigin(20)


def run(settings, objective=None, **options):
    return search(objective or rugged(), settings, **{"seed": 7, "workers": 0, **options})


def run_in(location, settings, objective=None, **options):
    store = RunStore(location)
    with store.lock():
        return run(settings, objective, store=store, **options)


def fingerprint(outcome):
    """Everything about an outcome that the seed alone should decide."""
    return {
        "x": outcome.x.tobytes(),
        "totals": (outcome.cost, outcome.stop_reason, outcome.epochs, outcome.evaluations),
        "populations": [(p.x.tobytes(), p.cost.tobytes()) for p in outcome.populations],
        "history": outcome.history.drop_columns("seconds").to_pydict(),
        "migrations": outcome.migrations.to_pydict(),
    }


@dataclass
class Troubled:
    """The rugged objective, with side effects. Calls are counted in each process."""

    pause: float = 0.0  # seconds for each call after the first `quick`
    quick: int = 0
    raises: range = range(0)
    register: str | None = None  # a folder in which each worker leaves its pid and node
    inner: object = field(default_factory=rugged)
    calls: int = 0

    @property
    def box(self):
        return self.inner.box

    def assess(self, x, cutoff=np.inf):
        self.calls += 1
        if self.calls in self.raises:
            raise ZeroDivisionError("the model divided by zero")
        if self.register and self.calls == 1:
            ray = sys.modules.get("ray")
            node = ray.get_runtime_context().get_node_id() if ray else "here"
            Path(self.register, f"{os.getpid()}-{node}").touch()
        until = time.monotonic() + (self.pause if self.calls > self.quick else 0)
        while (left := until - time.monotonic()) > 0:
            time.sleep(min(left, 0.05))
        return self.inner.assess(x, cutoff)


def registered(folder):
    """Map the pid of each worker that has evaluated a `Troubled` to its node."""
    return {int(pid): node for pid, node in (name.split("-") for name in os.listdir(folder))}


@contextmanager
def driver(location, trouble=None, stop=None, wrapper=(), **options):
    """Search in a process group of its own, which prints a JSON line for each progress report."""
    request = {"location": str(location), "trouble": trouble or {}, "options": options}
    request["stop"] = stop or {"max_epochs": 10**6}
    command = [*wrapper, sys.executable, "-m", "tests.cluster.driver", json.dumps(request)]
    with subprocess.Popen(
        command, cwd=ROOT, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process, wanted):
    """Return the first line of a driver for which `wanted` holds."""
    deadline = time.monotonic() + 180
    for text in process.stdout:
        if wanted(line := json.loads(text)):
            return line
        assert time.monotonic() < deadline, line
    raise AssertionError("the driver ended first")


def last_line(process):
    return json.loads(process.communicate(timeout=180)[0].splitlines()[-1])


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
