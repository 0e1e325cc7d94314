"""A Ray cluster on the nodes of the Slurm allocation that this process runs in."""

import os
import re
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from skerry.cluster.ray.node import COMMAND
from skerry.cluster.ray.remote import private_environment

START_SECONDS = 120.0  # Python starts slowly from a busy shared file system
STOP_SECONDS = 5.0

# A node has one Ray process, which takes all the job's CPUs there, however they were asked for.
_TASK_SHAPE = re.compile(r"(SLURM|SRUN)_(NTASKS|NPROCS|CPUS_PER_TASK|TRES_PER_TASK|DISTRIBUTION)")


def job_environment() -> dict[str, str]:
    """The token travels in it, and so reaches no command line, file or job record."""
    return {k: v for k, v in private_environment().items() if not _TASK_SHAPE.match(k)}


@contextmanager
def ray_cluster(
    environment: dict[str, str], say: Callable[[str], None], stopping: Callable[[], bool]
) -> Iterator[str | None]:
    """Yield the cluster's address, or None on a single node, where the embedded Ray serves."""
    here = os.environ["SLURMD_NODENAME"]
    names = _scontrol_show("hostnames", os.environ["SLURM_JOB_NODELIST"]).split()
    if not (others := [name for name in names if name != here]):
        yield None
        return
    # A node's name need not resolve, and a machine's own name often resolves to loopback.
    known = re.search(r"NodeAddr=(\S+)", _scontrol_show("node", others[0], check=False))
    with ExitStack() as stack:

        def start(command: list[str], nodes: int) -> list[str]:
            return _ready(stack.enter_context(_running(command, environment)), nodes, stopping)

        if not (heads := start([*COMMAND, f"--head-for={known[1] if known else others[0]}"], 1)):
            raise OSError(f"Ray did not start on {here}.")
        step = [
            "srun",
            f"--nodes={len(others)}",
            f"--ntasks={len(others)}",
            "--ntasks-per-node=1",
            f"--exclude={here}",
            "--whole",
            "--cpu-bind=none",
            "--mpi=none",
            "--export=ALL",
            "--no-kill",  # these three let the other nodes outlive one that fails
            "--kill-on-bad-exit=0",
            "--wait=0",
        ]
        joined = start([*step, *COMMAND, f"--join={heads[0]}"], len(others))
        say(f"Ray is running on {1 + len(joined)} of {len(names)} nodes.")
        yield heads[0]


@contextmanager
def _running(command: list[str], environment: dict[str, str]) -> Iterator["subprocess.Popen[str]"]:
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, text=True)
    try:
        yield process
    finally:
        assert process.stdin
        process.stdin.close()  # srun passes that on to every node
        with suppress(subprocess.TimeoutExpired):
            process.wait(STOP_SECONDS)
        process.terminate()


def _ready(process: "subprocess.Popen[str]", nodes: int, stopping: Callable[[], bool]) -> list[str]:
    """Collect the address that each node prints. One that is late still joins the search."""
    addresses: list[str] = []

    def listen() -> None:
        for line in process.stdout or ():
            addresses.extend(re.findall(r"(\S+:\d+)$", line))

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    deadline = time.monotonic() + START_SECONDS
    while len(addresses) < nodes and listener.is_alive() and time.monotonic() < deadline:
        if stopping():
            break
        time.sleep(0.1)
    return list(addresses)


def _scontrol_show(*words: str, check: bool = True) -> str:
    command = ["scontrol", "show", *words]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=check).stdout
