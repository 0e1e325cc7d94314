"""Run the head container's command from kubernetes/service.yaml, in the image's environment.

    .venv/bin/pip install --constraint constraints.txt 'ray[default]'
    sudo .venv/bin/python -m deploy.checks.head_pod

There is no Kubernetes here: `START` stands for the command that KubeRay would generate.
"""

import os
import secrets
import signal
from pathlib import Path
from subprocess import STDOUT, Popen

import yaml

from deploy.checks.hosts import Host, child_of, expect, network, wait_until
from deploy.checks.runs import SEARCH, SKERRY, compare_with_undisturbed, stock_ray, workspace

START = "ray start --head --block --num-cpus=2 --object-store-memory=268435456"
MANIFEST = Path(__file__).parents[1] / "kubernetes/service.yaml"


def check(folder: Path, host: Host) -> None:
    objects = yaml.safe_load_all(MANIFEST.read_text())
    (cluster,) = [each["spec"] for each in objects if each["kind"] == "RayCluster"]
    (container,) = cluster["headGroupSpec"]["template"]["spec"]["containers"]
    script = container["args"][0].replace("=/data", f"={folder}").replace("=/tls", f"={folder}")
    environment = stock_ray(folder) | {
        "KUBERAY_GEN_RAY_START_CMD": START,
        "SKERRY_TOKEN": secrets.token_hex(32),
        "SKERRY_SERVER": "https://head:8750",
        "SKERRY_CA_FILE": f"{folder}/tls.crt",
    }
    log = (folder / "log").open("a")
    files = ["-keyout", folder / "tls.key", "-out", folder / "tls.crt"]
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=head -addext subjectAltName=DNS:head"
    host.run("openssl", *request.split(), *files, stderr=log)

    def start() -> "Popen[str]":
        """Give it a process table of its own, so that its end is a container's."""
        command = [
            "unshare",
            "--pid",
            "--kill-child",
            "--mount-proc",
            *container["command"],
            script,
        ]
        pod = host.start(*command, env=environment, stdout=log, stderr=STDOUT)
        wait_until("the service listens", lambda: host.run("ss", "-Hltn", "sport = 8750"))
        return pod

    def client(*words: object) -> str:
        return host.run(*SKERRY, *words, env=environment, stderr=log).strip()

    pod = start()
    run = client("submit", *SEARCH, "--max-epochs=60", "--checkpoint-epochs=2")
    wait_until("a run has a checkpoint", lambda: any(folder.rglob("checkpoints/*.arrow")))
    os.kill(child_of(child_of(pod.pid)), signal.SIGTERM)
    expect(pod.wait() == 75, "SIGTERM reaches the service, which leaves the run to be resumed")
    pod = start()
    client("wait", run)
    client("fetch", run, f"--out={folder}/run")
    host.run("kill", "-KILL", host.run("pgrep", "--exact", "gcs_server").strip())
    wait_until("the container ends when Ray does", lambda: pod.poll() is not None)


if __name__ == "__main__":
    with workspace() as folder:
        with network(folder, ["head"]) as (host,):
            check(folder, host)
        compare_with_undisturbed(folder / "run")
