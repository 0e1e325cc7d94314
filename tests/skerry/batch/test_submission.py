import json
import re

import pytest

import skerry
from skerry.batch.sbatch import DIRECTIVES, minutes

SUBMIT = "slurm problem.toml --out run --nodes 2 --time 1:00:00"


def test_other_options_reach_sbatch_unchanged_and_last(slurm, cli, here):
    others = "-pshort --account lab --seed 5 -q high --mem=4G --comment=--nodes=9 -N 3"
    done = cli(f"{SUBMIT} {others}")
    assert (done.code, done.out) == (0, "41\n")
    own = ["--parsable", "--nodes=2", "--time=1:00:00", "--exclusive"]
    passed = others.replace("--seed 5 ", "").split()
    assert slurm.calls("sbatch") == [[*own, f"--output={here}/run/slurm.log", *passed]]
    assert json.loads((here / "run/settings.json").read_text())["seed"] == 5


def test_a_petab_problem_is_copied_into_the_run_folder(slurm, root, here):
    path = root / "examples/petab/problem.yaml"
    skerry.slurm(path, out="run", nodes=1, time=10)
    assert skerry.evaluate(here / "run/problem.yaml") == skerry.evaluate(path)


@pytest.mark.parametrize("cpus", ["-c4", "--cpus-per-task 4", "--ntasks-per-node=8", "-n 16"])
def test_whole_nodes_are_asked_for_only_if_no_cpus_are(slurm, cli, cpus):
    cli(f"{SUBMIT} {cpus}")
    assert "--exclusive" not in slurm.calls("sbatch")[0]


@pytest.mark.parametrize(
    ("name", "log"), [("100%j", "100%%j/slurm.log"), ("a\\%j", "a\\\\%j/slurm.log")]
)
def test_a_folders_name_is_no_pattern_for_the_log(slurm, here, name, log):
    skerry.slurm("problem.toml", out=name, nodes=1, time=10)
    assert f"--output={here}/{log}" in slurm.calls("sbatch")[0]


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        ("90", 90),
        ("1:30", 1.5),
        ("2:00:30", 120.5),
        ("2-1", 2940),
        ("1-0:5", 1445),
        ("0-1:2:30", 62.5),
    ],
)
def test_a_time_limit_reads_as_in_the_manual_of_sbatch(time, expected):
    assert minutes(time) == expected


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--time 12h", "HOURS:MINUTES:SECONDS"),
        ("--time 1:30", "1 min 30 s"),
        ("--nodes 0", "whole number from 1"),
        ("--islands 0", "islands"),
        ("--array=1-4", "several jobs on one run"),
        ("--wait", "skerry status"),
        ("--workers 4", "not needed"),
        ("other.toml", "'other.toml' is not an option"),
        ("--mem=1G other.toml", "'other.toml' is not an option"),
    ],
)
def test_bad_input_is_refused_before_it_waits_in_a_queue(slurm, cli, here, words, message):
    done = cli(f"{SUBMIT} {words}")
    assert done.code == 2
    assert message in done.err
    assert not slurm.calls("sbatch")
    assert not (here / "run").exists()


def test_a_machine_without_slurm_says_so(cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "sbatch was not found" in cli(SUBMIT).err


def test_a_job_that_slurm_refuses_changes_no_folder(slurm, cli, here, contents):
    cli("fit problem.toml --out old --max-epochs 1 --workers 0")
    before = contents(here)
    slurm.refuse("sbatch", "--parsable", "sbatch: error: invalid partition specified: x")
    for more in ("", "--out old --resume --max-epochs 9"):
        done = cli(f"{SUBMIT} -px {more}")
        assert done.code == 2
        assert "invalid partition specified: x" in done.err
    assert contents(here) == before
    assert not (here / "run").exists()


def test_a_run_has_one_job_at_a_time(slurm, cli):
    cli(SUBMIT)
    assert "holds a run already" in cli(SUBMIT).err
    assert "scancel 41" in cli(f"{SUBMIT} --resume").err
    slurm.list_as("TIMEOUT")
    assert "different seed" in cli(f"{SUBMIT} --resume --seed 1000000001").err
    assert cli(f"{SUBMIT} --resume").code == 0
    assert len(slurm.calls("sbatch")) == 2


def test_status_follows_a_job_through_the_queue(slurm, cli):
    def facts():
        found = json.loads(cli("status run --json").out)
        return found["state"], found["slurm_job"], found["epoch"]

    job = skerry.slurm("problem.toml", out="run", nodes=1, time="unlimited")
    assert facts() == ("queued", 41, 0)
    with pytest.raises(TimeoutError, match="still queued"):
        job.result(timeout=0)
    skerry.SlurmJob("run").cancel()
    assert slurm.calls("scancel") == [["--clusters=north", "41"]]
    assert facts() == ("killed", 41, 0)
    with pytest.raises(RuntimeError, match="resume=True"):
        job.result()
    slurm.refuse("squeue", "--clusters=north", "Unable to contact slurm controller")
    assert facts() == ("queued", 41, 0)


@pytest.mark.parametrize(
    "state", ["REQUEUE_HOLD", "SPECIAL_EXIT", "RESV_DEL_HOLD", "REQUEUED", "STOPPED", "YET_TO_COME"]
)
def test_a_job_that_may_still_run_is_queued_and_gets_no_second_one(slurm, cli, state):
    cli(SUBMIT)
    slurm.list_as(state)
    status = skerry.SlurmJob("run").status()
    assert status["state"] == "queued"
    is_held = state.endswith(("HOLD", "EXIT"))
    assert ("scontrol release 41" in status.get("error", "")) == is_held
    assert "scancel 41" in cli(f"{SUBMIT} --resume").err
    assert len(slurm.calls("sbatch")) == 1


def test_a_users_defaults_for_slurms_commands_do_not_hide_the_job(slurm, cli, monkeypatch):
    for name in ("SQUEUE_PARTITION", "SCANCEL_PARTITION", "SBATCH_PARTITION", "SBATCH_SIGNAL"):
        monkeypatch.setenv(name, "other")
    cli(SUBMIT)
    assert re.findall(r"SBATCH_\w+", (slurm.folder / "variables").read_text()) == [
        "SBATCH_PARTITION"
    ]
    job = skerry.SlurmJob("run")
    assert job.status()["state"] == "queued"
    assert "scancel 41" in cli(f"{SUBMIT} --resume").err
    job.cancel()
    assert job.status()["state"] == "killed"


def test_no_second_job_is_submitted_while_slurm_cannot_say_that_the_first_has_ended(slurm, cli):
    cli(SUBMIT)
    slurm.refuse("squeue", "--clusters=north", "Socket timed out on send/recv operation")
    assert "Socket timed out" in cli(f"{SUBMIT} --resume").err
    assert len(slurm.calls("sbatch")) == 1
    slurm.refuse("squeue", "--clusters=north", "slurm_load_jobs error: Invalid job id specified")
    assert cli(f"{SUBMIT} --resume").code == 0


def test_the_shipped_script_has_the_directives_of_a_written_one(root):
    shipped = (root / "deploy/slurm/fit.sbatch").read_text()
    assert re.findall(r"^#SBATCH (.*)", shipped, re.M) == list(DIRECTIVES)
