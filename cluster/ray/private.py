"""The Rays that skerry itself starts, which contact nothing and start quickly.

This is the only module that uses private names of Ray. Joining a cluster calls nothing in it.
"""

import ctypes
import importlib
import logging
import os
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

OLDEST, NEWEST = (2, 54), (2, 61)  # of the releases that these patches suit
STORE_BYTES = 128 * 2**20  # of the object store, for each worker; untouched pages cost nothing
PROBLEM_BYTES = 2**29  # of room in a cluster node's object store
PR_SET_CHILD_SUBREAPER = 36


def start_embedded(folder: Path, workers: int, job_bytes: int) -> None:
    """Start it as a child of this process, whose environment must be `private_environment`."""
    options = _prepare(folder, workers, job_bytes)
    import ray

    ray.init(
        address="local",
        log_to_driver=False,
        logging_level=logging.ERROR,
        _temp_dir=options.pop("temp_dir"),
        _plasma_directory=options.pop("plasma_directory"),
        **options,
    )


def start_node(folder: Path, cpus: int, own_address: str, head: str | None) -> Any:
    """Start a cluster's head, or a node that joins `head`, as a child of this process."""
    options = _prepare(folder, cpus, PROBLEM_BYTES)
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    parameters = RayParams(gcs_address=head, node_ip_address=own_address, **options)
    return Node(parameters, head=head is None, shutdown_at_exit=False)


def check_version(version: str) -> None:
    """Refuse a Ray whose source has not been read for what contacts other hosts."""
    if not OLDEST <= tuple(map(int, version.split(".")[:2])) <= NEWEST:
        oldest, newest = (".".join(map(str, each)) for each in (OLDEST, NEWEST))
        raise RuntimeError(
            f"skerry starts Ray {oldest} to {newest}, and this is {version}. "
            "Install one of those, or join a running cluster with --address"
        )


def _prepare(folder: Path, cpus: int, job_bytes: int) -> dict[str, Any]:
    """Patch Ray, and return a node's options."""
    import ray

    check_version(ray.__version__)
    _adopt_orphans()
    _leave_out_services()
    room = shutil.disk_usage("/dev/shm").free if os.path.isdir("/dev/shm") else 0
    size = min(STORE_BYTES * (1 + cpus) + job_bytes, 2**31)
    return {
        "num_cpus": cpus,
        "num_gpus": 0,
        "resources": {"TPU": 0},  # on finding one, Ray would ask a metadata host about it
        "object_store_memory": size,
        "plasma_directory": None if room > 2 * size else str(folder),  # Docker's is small
        "temp_dir": str(folder),
        "include_dashboard": False,
    }


def _adopt_orphans() -> None:
    """Keep them within reach of `kill_descendants`: a container's first process may not reap."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def kill_descendants() -> None:
    """Ray gives its workers process groups of their own, so they have to be found."""
    if not (psutil := sys.modules.get("psutil")):  # Ray loads its copy before it starts anything
        return
    with suppress(ChildProcessError):
        while True:
            for process in psutil.Process().children(recursive=True):
                with suppress(ProcessLookupError):
                    os.kill(process.pid, signal.SIGKILL)
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
            time.sleep(0.005)


def _leave_out_services() -> None:
    """Start only the control store and the raylet.

    The API server would ask cloud metadata hosts where it is. The autoscaler, the log monitor and
    the agents for metrics and runtime environments have no work here, and double the start's time.
    """
    from ray._private import node, services

    raylet = importlib.import_module("ray._raylet")
    start_raylet = node.Node.start_raylet

    def start_without_agents(self: Any, *args: Any, **keywords: Any) -> None:
        # The raylet waits to learn its agents' ports. -1 is Ray's word for "not in use".
        for name in (
            raylet.METRICS_AGENT_PORT_NAME,
            raylet.METRICS_EXPORT_PORT_NAME,
            raylet.DASHBOARD_AGENT_LISTEN_PORT_NAME,
            raylet.RUNTIME_ENV_AGENT_PORT_NAME,
        ):
            raylet.persist_port(self.get_session_dir_path(), self.node_id, name, -1)
        start_raylet(self, *args, **keywords)

    # It also ends when an agent does, so it gets ones that wait on the input that it holds open.
    idle = [sys.executable, "-ISc", "input()"]
    for owner, name, replacement in (
        (node.Node, "start_api_server", lambda *args, **keywords: None),
        (node.Node, "start_monitor", lambda self: None),
        (node.Node, "start_log_monitor", lambda self: None),
        (node.Node, "start_raylet", start_without_agents),
        (services, "_build_python_executable_command_memory_profileable", lambda *args: idle),
    ):
        getattr(owner, name)  # fail here if Ray has renamed it
        setattr(owner, name, replacement)
