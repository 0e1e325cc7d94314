"""Cut a three-node Ray cluster apart during a fit, and expect the undisturbed answer.

sudo .venv/bin/python -m deploy.checks.partition
"""

import os
import signal
from pathlib import Path
from subprocess import PIPE, STDOUT

from deploy.checks.hosts import Host, child_of, expect, network, wait_until
from deploy.checks.runs import SEARCH, SKERRY, compare_with_undisturbed, status, workspace
from skerry.cluster.ray.node import COMMAND
from skerry.cluster.ray.remote import private_environment


def disturb(run: Path, hosts: list[Host]) -> None:
    head, brief, lasting = hosts
    environment = private_environment()
    log = run.with_name("log").open("a")

    def start_node(host: Host, role: str) -> str:
        node = host.start(
            *COMMAND, role, "--cpus=1", env=environment, stdin=PIPE, stdout=PIPE, stderr=log
        )
        nodes.append(node)  # it ends when its input closes
        assert node.stdout
        return node.stdout.readline().strip()

    def await_epochs(claim: str, workers: int | None = None) -> None:
        if workers:
            wait_until(f"the fit has {workers} workers", lambda: status(run)["workers"] == workers)
        goal = status(run)["epoch"] + 10  # well past what a silent node can have sent ahead
        wait_until(f"{claim} (epoch {goal})", lambda: status(run)["epoch"] >= goal)

    def link(host: Host, *how: str) -> None:
        """A port that leaves the bridge stays up, so that both sides hear only silence."""
        head.run("ip", "link", "set", host.name, *how)

    nodes: list[object] = []
    address = start_node(head, f"--head-for={brief.name}")
    for host in (brief, lasting):
        expect(start_node(host, f"--join={address}") == address, f"{host.name} has joined")
    options = [f"--out={run}", f"--address={address}", "--max-epochs=1000000"]
    fit = head.start(*SKERRY, "fit", *SEARCH, *options, env=environment, stdout=log, stderr=STDOUT)
    await_epochs("it searches on three hosts", workers=3)

    link(brief, "nomaster")
    await_epochs(f"it goes on while {brief.name} is cut off")
    link(brief, "master", "eth0")
    await_epochs(f"it goes on when {brief.name} is back, with its late results", workers=3)

    link(lasting, "nomaster")
    await_epochs(f"it goes on once Ray has given {lasting.name} up", workers=2)
    link(lasting, "master", "eth0")
    expect(start_node(lasting, f"--join={address}") == address, "a new node has joined there")
    await_epochs("it searches on three hosts again", workers=3)

    os.kill(child_of(fit.pid), signal.SIGTERM)
    expect(fit.wait() == 75, "SIGTERM ends the fit with exit code 75")


if __name__ == "__main__":
    with workspace() as folder:
        with network(folder, ["head", "east", "west"]) as hosts:
            disturb(folder / "run", hosts)
        compare_with_undisturbed(folder / "run")
