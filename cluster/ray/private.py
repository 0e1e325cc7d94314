"""An embedded Ray that listens on loopback, contacts nothing and starts quickly.

It uses private names of Ray, which is why Ray's version is pinned.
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

STORE_BYTES = 128 * 2**20  # of the object store, for each worker; untouched pages cost nothing
PR_SET_CHILD_SUBREAPER = 36


def start_private(folder: Path, workers: int, job_bytes: int) -> None:
    """Start it as a child of this process, whose environment must hold `remote.PRIVATE`."""
    adopt_orphans()
    import ray

    leave_out_services()
    size, place = object_store(folder, workers, job_bytes)
    ray.init(
        address="local",
        num_cpus=workers,
        num_gpus=0,
        object_store_memory=size,
        include_dashboard=False,
        log_to_driver=False,
        logging_level=logging.ERROR,
        _temp_dir=str(folder),
        _plasma_directory=place,
    )


def object_store(folder: Path, workers: int, job_bytes: int) -> tuple[int, str | None]:
    """Return its size, and its folder unless shared memory has room. Docker's has little."""
    room = shutil.disk_usage("/dev/shm").free if os.path.isdir("/dev/shm") else 0
    size = min(STORE_BYTES * (1 + workers) + job_bytes, 2**31)
    return size, None if room > 2 * size else str(folder)


def adopt_orphans() -> None:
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


def leave_out_services() -> None:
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
