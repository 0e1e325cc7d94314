"""Run fits under a real Slurm with three nodes, through its time limit, and expect the same answer.

    sudo apt-get install slurmctld slurmd slurm-client munge
    sudo .venv/bin/python -m deploy.checks.slurm

The daemons get namespaces and a configuration of their own, apart from any Slurm on the machine.
"""

import json
import os
import re
import sys
from pathlib import Path
from subprocess import STDOUT

import skerry
from deploy.checks.hosts import Host, expect, network, wait_until
from deploy.checks.runs import SEARCH, SKERRY, compare_with_undisturbed, status, workspace

SBATCH = Path(__file__).resolve().parents[1] / "slurm/fit.sbatch"
CONFIGURATION = """
ClusterName=check
SlurmctldHost=login
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=2,batch_sched_delay=0
NodeName=n[1-3] CPUs=2 State=UNKNOWN
PartitionName=short Nodes=ALL Default=YES
"""


def start_slurm(folder: Path, login: Host, nodes: list[Host]) -> None:
    (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
    (folder / "munge.key").write_bytes(os.urandom(128))
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    log = {"stdout": (folder / "daemons.log").open("a"), "stderr": STDOUT}
    files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
    login.start(
        "munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files, **log
    )
    wait_until("munge is up", (folder / "munge.socket").exists)
    login.start("slurmctld", "-D", **log)
    for node in nodes:
        node.start("slurmd", "-D", **log)
    wait_until("three nodes are idle", lambda: login.run("sinfo", "-ho", "%D %t") == "3 idle\n")


def check(run: Path, login: Host, nodes: list[Host]) -> None:
    def job_field(job: str, name: str) -> str:
        return re.findall(rf"\b{name}=(\S+)", login.run("scontrol", "show", "job", job))[0]

    def state() -> str:
        elsewhere = ["env", "SQUEUE_PARTITION=other"]  # which must not hide the job
        return str(json.loads(login.run(*elsewhere, *SKERRY, "status", run, "--json"))["state"])

    def await_workers(workers: int) -> None:
        wait_until(f"the search has {workers} workers", lambda: status(run)["workers"] == workers)

    asked = ["--nodes=3", "--time=2", "-pshort", "--cpus-per-task", "1", "--hold"]
    job = login.run(
        *SKERRY, "slurm", *SEARCH, f"--out={run}", "--max-epochs=1000000", *asked
    ).strip()
    expect(state() == "queued", f"`skerry slurm` has submitted job {job}, whose run is queued")
    expect("scontrol release" in login.run(*SKERRY, "status", run), "its status says it is held")
    login.run("scontrol", "release", job)
    await_workers(3)
    login.run("scontrol", "requeuehold", "State=SpecialExit", job)
    wait_until("Slurm holds it", lambda: job_field(job, "JobState") == "SPECIAL_EXIT")
    expect(state() == "queued", "its run is queued")
    second = login.start(*SKERRY, "slurm", *SEARCH, f"--out={run}", "--resume", *asked)
    expect(second.wait() == 2, "a second job is refused")
    login.run("scontrol", "release", job)
    for restarts in ("2", "3"):
        await_workers(3)  # of the nodes' 6 CPUs, the job was given 3
        wait_until(
            f"it is requeued before its time limit (Restarts={restarts})",
            lambda wanted=restarts: job_field(job, "Restarts") == wanted,
        )
        saved = status(run)["checkpoint_epoch"]
        expect(state() == "queued" and saved > 0, f"its run is queued at epoch {saved}")
    login.run("scontrol", "update", f"JobId={job}", "TimeLimit=10")
    await_workers(3)
    login.run("scontrol", "update", "NodeName=n3", "State=DOWN", "Reason=check")
    await_workers(2)
    goal = status(run)["epoch"] + 10
    wait_until("it searches on after a node has failed", lambda: status(run)["epoch"] > goal)
    login.run("scancel", job)
    wait_until("scancel ends it", lambda: job_field(job, "JobState") == "CANCELLED")
    result = skerry.Result.load(run)
    expect(result.resumed_from_epoch == saved, f"that allocation had resumed from epoch {saved}")
    expect(state() == "interrupted", f"the run is saved as interrupted at epoch {result.epochs}")
    expect((run / "slurm.log").read_text().count("on 3 of 3 nodes") == 4, "one log holds all four")

    limit = f"--max-epochs={result.epochs + 20}"
    asked = ["--nodes=2", "--exclusive", "--time=10", f"--output={run.parent}/by-hand.log"]
    job = login.run("sbatch", "--parsable", *asked, SBATCH, run, *SEARCH, limit).strip()
    await_workers(4)
    wait_until(
        f"{SBATCH.name} completes the run", lambda: job_field(job, "JobState") == "COMPLETED"
    )
    expect(state() == "finished", "the run is finished")
    left = "".join(node.run("ps", "-e", "-o", "args=") for node in nodes)
    expect(not re.search("ray|skerry", left), "no process is left on any node")


if __name__ == "__main__":
    with workspace() as folder:
        run = folder / "it's 100%j $(of) a run"
        with network(folder, ["login", "n1", "n2", "n3"]) as (login, *nodes):
            start_slurm(folder, login, nodes)
            check(run, login, nodes)
        compare_with_undisturbed(run)
