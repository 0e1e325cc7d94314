"""Run `skerry fit` as a Ray job, stop it, submit it again, and expect the undisturbed answer.

.venv/bin/pip install --constraint constraints.txt 'ray[default]'
sudo .venv/bin/python -m deploy.checks.ray_job
"""

import sys
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

import skerry
from deploy.checks.hosts import Host, expect, network, wait_until
from deploy.checks.runs import (
    PROBLEM,
    SEARCH,
    compare_with_undisturbed,
    status,
    stock_ray,
    workspace,
)

HEAD = """
import sys, ray
ray.init("local", num_cpus=2, object_store_memory=2**28, include_dashboard=True)
print("up", flush=True)
sys.stdin.read()
"""


def check(run: Path, host: Host) -> None:
    folder = run.parent
    environment = stock_ray(folder)
    log = (folder / "log").open("a")
    head = host.start(
        sys.executable, "-c", HEAD, env=environment, stdin=PIPE, stdout=PIPE, stderr=log
    )
    assert head.stdout
    expect("up\n" in head.stdout, "Ray's job server is up")

    def job(verb: str, *words: str, **changes: str) -> int:
        command = ["ray", "job", verb, "--address=http://127.0.0.1:8265", *words]
        quietly = {"stdin": DEVNULL, "stdout": log, "stderr": STDOUT}
        return host.start(*command, env=environment | changes, **quietly).wait()

    fit = ["skerry", "fit", PROBLEM.name, *SEARCH[1:], f"--out={run}", "--address=auto", "--resume"]
    submit = ["submit", f"--working-dir={PROBLEM.parent}"]
    endless = [*fit, "--max-epochs=1000000"]
    expect(
        job(*submit, "--no-wait", "--submission-id=first", "--", *endless) == 0, "it takes a job"
    )
    expect(job("status", "first", RAY_AUTH_TOKEN="wrong") != 0, "it refuses another token")
    wait_until("the fit has 2 workers", lambda: status(run)["workers"] == 2)
    wait_until("it has a checkpoint", lambda: status(run)["checkpoint_epoch"])
    expect(job("stop", "first") == 0, "`ray job stop` ends it")
    saved = status(run)["checkpoint_epoch"]
    expect(job(*submit, "--", *fit, f"--max-epochs={saved + 10}") == 0, "a second job succeeds")
    expect(skerry.Result.load(run).resumed_from_epoch == saved, f"it resumed from epoch {saved}")


if __name__ == "__main__":
    with workspace() as folder:
        with network(folder, ["head"]) as (host,):
            check(folder / "run", host)
        compare_with_undisturbed(folder / "run")
