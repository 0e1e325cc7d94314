"""Test hosts: Linux namespaces on one bridge, with no route to anywhere else.

Each host has its own network, name and process table. Ending its first process ends all the others
and removes its namespaces, and that process ends when this one does, however this one ends.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

NETWORK = "10.77.0"
KINDS = ("--net", "--uts", "--mount", "--pid")
STARTED = time.monotonic()


@dataclass
class Host:
    name: str
    address: str
    pid: int  # of its first process, as this machine numbers it

    def start(self, *command: object, **options: Any) -> "subprocess.Popen[str]":
        enter = ["nsenter", f"--target={self.pid}", *KINDS, f"--wd={os.getcwd()}"]
        return subprocess.Popen([*enter, *map(str, command)], text=True, **options)

    def run(self, *command: object, **options: Any) -> str:
        """Return a command's output, and raise if it fails."""
        process = self.start(*command, stdout=subprocess.PIPE, **options)
        output, _ = process.communicate()
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command, output)
        return output

    def attempts_to_leave(self) -> int:
        """Count the connections and packets that wanted an address outside the bridge."""
        names, values = self.run("head", "-n2", "/proc/net/snmp").splitlines()
        return int(dict(zip(names.split(), values.split(), strict=True))["OutNoRoutes"])


@contextmanager
def network(folder: Path, names: Sequence[str]) -> Iterator[list[Host]]:
    """Yield the hosts. The first holds the bridge, whose ports are named after the others."""
    if os.geteuid():
        sys.exit("This check makes namespaces, so it needs root.")
    addresses = {name: f"{NETWORK}.{number}" for number, name in enumerate(names, start=1)}
    lines = ["127.0.0.1 localhost", *(f"{address} {name}" for name, address in addresses.items())]
    (folder / "hosts").write_text("\n".join(lines) + "\n")
    (folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    with ExitStack() as stack:
        hosts = [stack.enter_context(_host(*entry, folder)) for entry in addresses.items()]
        switch = hosts[0]
        switch.run("ip", "link", "add", "eth0", "type", "bridge")
        for host in hosts[1:]:
            ends = f"{host.name} netns {switch.pid} type veth peer name eth0 netns {host.pid}"
            subprocess.run(["ip", "link", "add", *ends.split()], check=True)
            switch.run("ip", "link", "set", host.name, "master", "eth0", "up")
        for host in hosts:
            host.run("ip", "address", "add", f"{host.address}/24", "dev", "eth0")
            host.run("ip", "link", "set", "eth0", "up")
        yield hosts
        attempts = sum(host.attempts_to_leave() for host in hosts)
        expect(attempts == 0, f"no process tried to reach an outside address ({attempts} attempts)")


@contextmanager
def _host(name: str, address: str, folder: Path) -> Iterator[Host]:
    command = ["unshare", *KINDS, "--kill-child", "--mount-proc", "bash", "-c", "echo; cat; true"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as outer:
        assert outer.stdout
        outer.stdout.readline()
        host = Host(name, address, child_of(outer.pid))
        host.run("hostname", name)
        host.run("ip", "link", "set", "lo", "up")
        for file in ("hosts", "resolv.conf"):
            host.run("mount", "--bind", folder / file, f"/etc/{file}")
        yield host


def child_of(wrapper: int) -> int:
    """Return the process that `unshare` or `nsenter` has started."""
    return int(subprocess.check_output(["pgrep", "--parent", str(wrapper)]))


def wait_until(claim: str, condition: Callable[[], object], seconds: float = 240) -> None:
    deadline = time.monotonic() + seconds
    while not (holds := condition()) and time.monotonic() < deadline:
        time.sleep(1)
    expect(bool(holds), claim)


def expect(holds: bool, claim: str) -> None:
    print(
        f"{time.monotonic() - STARTED:4.0f} s  {'ok' if holds else 'FAILED'}: {claim}", flush=True
    )
    if not holds:
        sys.exit(1)
