"""The job's script really runs here. Only Slurm is fake."""

import os
import signal
from pathlib import Path

import pytest

import skerry
from benchmarks.service_process import descendants, until
from skerry.batch.nodes import job_environment
from skerry.cluster.workers.cores import usable_cores

SEARCH = {"seed": 3, "islands": 2}
ENDLESS = {"max_epochs": 10**6, "checkpoint_epochs": 1}


def submit(out="run", problem="problem.toml", **options):
    return skerry.slurm(problem, out=out, nodes=1, time=10, **SEARCH | options)


def is_undisturbed(here, run):
    epochs = skerry.Result.load(run).epochs
    skerry.fit("problem.toml", out="calm", max_epochs=epochs, workers=0, **SEARCH)
    ours, theirs = ((here / name / "population.parquet").read_bytes() for name in (run, "calm"))
    return ours == theirs


def test_a_folders_name_stays_text_and_a_problem_needs_no_file(slurm, here, decay):
    name = "-it's $(touch x) `touch x`;\n#SBATCH --wrap=é"
    job = submit(name, decay(), max_epochs=2)
    assert slurm.start().wait(120) == 0
    assert job.result().cost < 1e-6
    assert {path.name for path in here.iterdir()} == {"problem.toml", "data.csv", name}


def test_a_job_requeues_at_the_time_limit_and_not_when_cancelled(slurm, here):
    job = submit(**ENDLESS)
    assert slurm.signal_when(slurm.start(), signal.SIGUSR1, "run", lambda s: s["epoch"] > 1) == 75
    assert slurm.calls("scontrol", "requeue") == [["41"]]
    assert job.status()["state"] == "queued"
    saved = job.status()["checkpoint_epoch"]

    code = slurm.signal_when(slurm.start(), signal.SIGTERM, "run", lambda s: s["epoch"] > saved)
    assert (code, job.status()["state"]) == (75, "interrupted")
    assert len(slurm.calls("scontrol", "requeue")) == 1
    slurm.list_as("PENDING")  # as after pre-emption
    assert job.status()["state"] == "queued"
    assert skerry.Result.load("run").resumed_from_epoch == saved
    assert is_undisturbed(here, "run")


def test_three_failures_in_a_row_end_the_job_and_progress_clears_the_count(slurm):
    job = submit(**ENDLESS)
    slurm.refuse("scontrol", "show")
    assert slurm.start().wait(120) == 75
    slurm.allow("scontrol", "show")
    slurm.signal_when(slurm.start(), signal.SIGUSR1, "run", lambda s: s["epoch"] > 1)
    slurm.refuse("scontrol", "show")
    assert [slurm.start().wait(120) for _ in range(3)] == [75, 75, 1]
    assert len(slurm.calls("scontrol", "requeue")) == 4
    assert job.status()["state"] == "failed"
    assert "3 allocations in a row" in job.status()["error"]


def test_allocations_too_short_for_an_epoch_end_the_job(slurm):
    job = submit(settings={"migration": {"interval": 10**5}})
    codes = []
    while len(codes) < 4 and 1 not in codes:  # the first epoch may be a short one
        script = slurm.start()
        codes += [
            slurm.signal_when(script, signal.SIGUSR1, "run", lambda s: s["state"] != "queued")
        ]
    assert codes[-3:] == [75, 75, 1]
    assert "longer --time" in job.status()["error"]


def test_bad_input_is_never_requeued(slurm, here, root):
    job = submit()
    (here / "run/data.csv").unlink()
    assert slurm.start().wait(120) == 2
    assert job.status()["state"] == "failed"
    assert slurm.start(root / "deploy/slurm/fit.sbatch", "new", "missing.toml").wait(120) == 2
    assert not (here / "new").exists()
    assert not slurm.calls("scontrol", "requeue")


def test_a_cluster_that_forbids_requeueing_leaves_the_run_interrupted(slurm):
    job = submit()
    slurm.refuse("scontrol", "show")
    slurm.refuse("scontrol", "requeue")
    assert slurm.start().wait(120) == 75
    assert job.status()["state"] == "interrupted"


def test_the_shipped_script_searches_on_every_node(slurm, here, root):
    options = ["problem.toml", "--seed=3", "--islands=2", "--max-epochs=1000000"]
    job = slurm.start(root / "deploy/slurm/fit.sbatch", "run", *options, nodes="n1,n2")
    code = slurm.signal_when(
        job, signal.SIGUSR1, "run", lambda s: s.get("workers") == 2 < s["epoch"]
    )
    assert code == 75
    (step,) = slurm.calls("srun")
    assert {"--nodes=1", "--exclude=n1"} <= set(step)
    assert is_undisturbed(here, "run")


@pytest.mark.skipif(usable_cores() < 2, reason="a job with one CPU starts no Ray")
def test_a_job_on_one_node_runs_ray_without_its_memory_monitor(slurm):
    job = submit(**ENDLESS)
    script = slurm.start(cpus=2)
    until(lambda: job.status().get("workers"))
    (raylet,) = (
        process
        for process in (Path(f"/proc/{pid}") for pid in descendants(script.pid))
        if (process / "comm").read_text() == "raylet\n"
    )
    assert b"RAY_memory_monitor_refresh_ms=0" in (raylet / "environ").read_bytes().split(b"\0")


def test_each_allocation_has_a_token_of_its_own_whatever_the_user_has_set(monkeypatch):
    theirs = {"RAY_AUTH_MODE": "disabled", "RAY_ADDRESS": "elsewhere:1", "SLURM_CPUS_PER_TASK": "2"}
    monkeypatch.setattr(os, "environ", os.environ | theirs)
    first, second = job_environment(), job_environment()
    assert first["RAY_AUTH_MODE"] == "token"
    assert first["RAY_AUTH_TOKEN"] != second["RAY_AUTH_TOKEN"]
    assert not {"RAY_ADDRESS", "SLURM_CPUS_PER_TASK"} & set(first)
