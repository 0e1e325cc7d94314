"""One node of a Ray cluster that belongs to a single job.

    python -m skerry.cluster.ray.node (--head-for PEER | --join HOST:PORT) [--cpus N]

Like the embedded Ray it contacts no outside host, which `ray start` does. Every port is chosen by
the kernel, so jobs can share a machine. The node prints the cluster's address once it is ready,
and ends, with all that it started, when its standard input closes.
"""

import argparse
import os
import shutil
import signal
import socket
import sys
import threading

from skerry.cluster.ray import scratch
from skerry.cluster.ray.private import kill_descendants, start_node
from skerry.cluster.workers.cores import usable_cores

COMMAND = (sys.executable, "-P", "-m", "skerry.cluster.ray.node")


def address_towards(host: str) -> str:
    """Return this machine's address on the network that leads to `host`. Nothing is sent."""
    family, kind, _, _, peer = socket.getaddrinfo(host, 1, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, kind) as probe:
        probe.connect(peer)
        return str(probe.getsockname()[0])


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
    scratch.sweep()
    folder = scratch.claim()
    os.chdir(folder)  # so that no module in the user's folder shadows one of Ray's
    try:
        node = start_node(folder, asked.cpus, address_towards(peer), asked.join)
        print(node.address, flush=True)
        while not ended.wait(1.0):
            if dead := node.dead_processes():
                sys.exit(f"Ray's {dead[0][0]} on {socket.gethostname()} has ended.")
    finally:
        kill_descendants()
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
