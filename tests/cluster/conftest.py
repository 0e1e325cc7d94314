import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from skerry.cluster.ray.remote import QUIET


@dataclass
class Nodes:
    process: subprocess.Popen
    address: str

    def order(self, command):
        """Have a node added or killed, and return its id."""
        print(command, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().strip()


@pytest.fixture(scope="module")
def running_cluster():
    folder = tempfile.mkdtemp(prefix="nodes-", dir="/tmp")  # short, for the sockets' sake
    variables = QUIET | {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_TMPDIR": folder,
    }
    with subprocess.Popen(
        [sys.executable, "-P", Path(__file__).with_name("nodes.py")],
        env=os.environ | variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        address = process.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        yield Nodes(process, address), variables
        process.communicate(timeout=120)
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def nodes(running_cluster, monkeypatch):
    """Three Ray nodes of one CPU each, shared by the tests of a file. Even idle, they take time."""
    cluster, variables = running_cluster
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return cluster
