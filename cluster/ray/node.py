"""One node of a Ray cluster that belongs to a single job.

    python -m skerry.cluster.ray.node (--head-for PEER | --join HOST:PORT) [--cpus N]

Like the embedded Ray it contacts no outside host, which `ray start` does. Every port is chosen by
the kernel, so jobs can share a machine. The node prints the cluster's address once it is ready,
and ends, with all that it started, when its standard input closes.
"""

import argparse
import os
import secrets
import shutil
import signal
import socket
import sys
import threading
from pathlib import Path
from typing import Any

from skerry.cluster.ray import scratch
from skerry.cluster.ray.private import (
    adopt_orphans,
    kill_descendants,
    leave_out_services,
    object_store,
)
from skerry.cluster.ray.remote import PRIVATE, QUIET
from skerry.cluster.workers.cores import usable_cores

COMMAND = (sys.executable, "-P", "-m", "skerry.cluster.ray.node")
PROBLEM_BYTES = 2**29  # of room in the object store; untouched pages cost nothing


def cluster_environment() -> dict[str, str]:
    """Return the environment, with a new token, for all the nodes and the driver of one cluster."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    return kept | QUIET | PRIVATE | {"RAY_AUTH_TOKEN": secrets.token_hex(32)}


def address_towards(host: str) -> str:
    """Return this machine's address on the network that leads to `host`. Nothing is sent."""
    family, kind, _, _, peer = socket.getaddrinfo(host, 1, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, kind) as probe:
        probe.connect(peer)
        return str(probe.getsockname()[0])


def _start(folder: Path, head: str | None, peer: str, cpus: int) -> Any:
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    leave_out_services()
    size, place = object_store(folder, cpus, PROBLEM_BYTES)
    parameters = RayParams(
        gcs_address=head,
        node_ip_address=address_towards(peer),
        num_cpus=cpus,
        num_gpus=0,
        resources={"TPU": 0},  # on finding one, Ray would ask a metadata host about it
        object_store_memory=size,
        plasma_directory=place,
        temp_dir=str(folder),
        include_dashboard=False,
    )
    return Node(parameters, head=head is None, shutdown_at_exit=False)


def main() -> None:
    parser = argparse.ArgumentParser()
    role = parser.add_mutually_exclusive_group(required=True)
    role.add_argument("--head-for", metavar="PEER", help="any other machine of the cluster")
    role.add_argument("--join", metavar="HOST:PORT")
    parser.add_argument("--cpus", type=int, default=usable_cores())
    asked = parser.parse_args()
    peer = asked.head_for or asked.join.rpartition(":")[0].strip("[]")

    ended = threading.Event()

    def await_end_of_input() -> None:
        os.read(0, 1)
        ended.set()

    signal.signal(signal.SIGTERM, lambda *_: ended.set())
    threading.Thread(target=await_end_of_input, daemon=True).start()
    adopt_orphans()
    scratch.sweep()
    folder = scratch.claim()
    os.chdir(folder)  # so that no module in the user's folder shadows one of Ray's
    try:
        node = _start(folder, asked.join, peer, asked.cpus)
        print(node.address, flush=True)
        while not ended.wait(1.0):
            if dead := node.dead_processes():
                sys.exit(f"Ray's {dead[0][0]} on {socket.gethostname()} has ended.")
    finally:
        kill_descendants()
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
