import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from skerry.batch.ticket import last_status
from skerry.cluster.storage.store import RunStore

# Stands in for each of Slurm's commands. Files beside it hold what it was told and is to answer.
FAKE = """#!{python} -IS
import json, os, pathlib, sys
folder, name, words = pathlib.Path(__file__).parent, os.path.basename(__file__), sys.argv[1:]
with (folder / "calls").open("a") as calls:
    print(json.dumps([name, *words]), file=calls)
if (refusal := folder / f"refuse-{{name}}-{{words[0]}}").exists():
    sys.exit(refusal.read_text())
if name == "sbatch":
    (folder / "script").write_bytes(sys.stdin.buffer.read())
    (folder / "listed").write_text("PENDING")
    (folder / "variables").write_text(" ".join(os.environ))
    print("41;north")
elif name == "squeue":
    asked, state = dict(word.partition("=")[::2] for word in words), (folder / "listed").read_text()
    in_view = os.environ.get("SQUEUE_PARTITION", "short") == "short"
    if in_view and {{state, "all"}} & set(asked["--states"].split(",")):
        print("CLUSTER: north")
        print(asked["--format"].replace("%i", "41").replace("%T", state))
elif name == "scancel" and os.environ.get("SCANCEL_PARTITION", "short") == "short":
    (folder / "listed").write_text("CANCELLED")
elif name == "srun":
    command = [word for word in words if not word.startswith("-")][0]
    os.execv(command, words[words.index(command):])
elif words[0] == "show":
    print(words[2].replace(",", " ") if words[1] == "hostnames" else "NodeAddr=127.0.0.1")
"""


@dataclass
class FakeSlurm:
    folder: Path
    jobs: list

    def calls(self, *start):
        """Return the remaining arguments of each call that began with these words."""
        path = self.folder / "calls"
        lines = map(json.loads, path.read_text().splitlines() if path.exists() else [])
        return [line[len(start) :] for line in lines if tuple(line[: len(start)]) == start]

    def refuse(self, name, first_word, message="error: no"):
        (self.folder / f"refuse-{name}-{first_word}").write_text(message)

    def allow(self, name, first_word):
        (self.folder / f"refuse-{name}-{first_word}").unlink()

    def list_as(self, state):
        (self.folder / "listed").write_text(state)

    def start(self, *command, nodes="n1", cpus=1):
        """Give the submitted script, or another, an allocation of `cpus` on each node."""
        variables = {
            "SLURM_JOB_ID": "41",
            "SLURMD_NODENAME": "n1",
            "SLURM_JOB_NODELIST": nodes,
            "SLURM_CPUS_ON_NODE": str(cpus),
        }
        self.list_as("RUNNING")
        command = command or [self.folder / "script"]
        self.jobs.append(job := subprocess.Popen(["bash", *command], env=os.environ | variables))
        return job

    def signal_when(self, job, number, run, condition):
        """Signal a job once its run's status meets a condition, and return its exit code."""
        while not condition(last_status(RunStore(run))):
            assert job.poll() is None
            time.sleep(0.05)
        job.send_signal(number)
        return job.wait(120)


@pytest.fixture
def slurm(here, tmp_path_factory, monkeypatch):
    fake = FakeSlurm(tmp_path_factory.mktemp("slurm"), [])
    for name in ("sbatch", "squeue", "scancel", "scontrol", "srun"):
        (fake.folder / name).write_text(FAKE.format(python=sys.executable))
        (fake.folder / name).chmod(0o755)
    folders = [fake.folder, Path(sys.executable).parent, os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
    yield fake
    for job in fake.jobs:
        job.send_signal(signal.SIGTERM)
        job.wait(120)
