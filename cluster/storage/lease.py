"""The lock on a run: a file that names its holder, who keeps renewing it.

A lease works on any storage and between machines. In a folder, an `flock` comes first, which
settles a race between two starting processes exactly.
"""

import fcntl
import json
import os
import secrets
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from skerry.cluster.storage.files import Bucket, Folder
from skerry.models.core.errors import InputError

LEASE, GUARD = ".lease", ".lock"
LOCK_FILES = {LEASE, GUARD}
RENEW_SECONDS = 3.0
EXPIRY_SECONDS = 30.0
SETTLE_SECONDS = 1.0  # for a rival's write to land, on storage that cannot lock


class LockLost(RuntimeError):
    """Another process has taken the run over."""


class Lease:
    """One process's claim on a run."""

    def __init__(self, files: Folder | Bucket, location: str) -> None:
        self.lost = False
        self._files = files
        self._location = location
        self._token = secrets.token_hex(16)
        self._guard: IO[bytes] | None = None
        self._unwritten = False  # the guard stands alone, until there is room for the lease
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._keep, name="skerry-lease", daemon=True)

    def acquire(self, even_if_full: bool = False) -> None:
        """Take the lock. A holder on another machine is watched until it renews or expires."""
        try:
            if isinstance(self._files, Folder):
                self._take_guard(self._files.path)
            first, since = _holder(self._files), time.monotonic()
            while (holder := _holder(self._files)) and _may_live(holder):
                if self._guard and holder["machine"].split()[0] == _machine().split()[0]:
                    break  # under one kernel the guard is proof: it is dead, or this is a copy
                if holder != first or holder["machine"] == _machine():
                    raise self._refusal()
                if time.monotonic() - since > EXPIRY_SECONDS:  # its clock is ahead of ours
                    break
                time.sleep(RENEW_SECONDS / 6)
            try:
                self._renew()
            except OSError:
                if not (even_if_full and self._guard):
                    raise
                self._files.delete(LEASE)
                self._unwritten = True
            if not self._guard:
                time.sleep(SETTLE_SECONDS)
            if not self._is_mine():
                raise self._refusal()
            if isinstance(self._files, Folder):
                self._files.sweep()
        except BaseException:
            self._drop_guard()
            raise
        self._renewer.start()

    def confirm(self) -> None:
        """Raise `LockLost` unless the lock is still this process's."""
        if self.lost or not self._is_mine():
            self.lost = True
            raise LockLost(
                f"{self._location} was removed or taken over by another process, "
                "so this one has stopped writing to it."
            )

    def release(self) -> None:
        self._released.set()
        self._renewer.join()
        with suppress(LockLost, OSError):  # a lease that stays behind expires
            self.confirm()
            self._files.delete(LEASE)
        self._drop_guard()

    def _keep(self) -> None:
        while not self.lost and not self._released.wait(RENEW_SECONDS):
            with suppress(LockLost, OSError):  # the next write reports either
                self.confirm()
                self._renew()

    def _renew(self) -> None:
        holder = {
            "format": 1,
            "token": self._token,
            "host": socket.gethostname(),
            "machine": _machine(),
            "pid": os.getpid(),
            "birth": _birth(os.getpid()),
            "renewed": time.time(),
        }
        self._files.write(LEASE, json.dumps(holder).encode())
        self._unwritten = False

    def _is_mine(self) -> bool:
        unwritten = self._unwritten  # first, since the renewer may write it meanwhile
        if holder := _holder(self._files):
            return bool(holder["token"] == self._token)
        return unwritten and self._files.exists(GUARD)

    def _take_guard(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        while not self._guard:
            guard = (folder / GUARD).open("ab")
            try:
                fcntl.flock(guard, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.path.samestat(os.fstat(guard.fileno()), os.stat(guard.name)):
                    self._guard = guard
            except FileNotFoundError:
                continue  # the last holder removed the file after we opened it
            except BlockingIOError:
                raise self._refusal() from None
            except OSError:
                return  # no locks here, as on some Lustre mounts: the lease stands alone
            finally:
                if not self._guard:
                    guard.close()

    def _drop_guard(self) -> None:
        if self._guard:
            with self._guard, suppress(OSError):
                if not self.lost:
                    os.unlink(self._guard.name)

    def _refusal(self) -> InputError:
        holder = _holder(self._files)
        who = f"process {holder['pid']} on {holder['host']}" if holder else "another process"
        return InputError(
            f"{self._location} is being written by {who}. "
            "Wait for it to end, stop it, or choose another folder."
        )


def is_held(files: Folder | Bucket) -> bool:
    """Say whether a run has a live writer, without disturbing it."""
    holder = _holder(files)
    return holder is not None and _may_live(holder)


def _holder(files: Folder | Bucket) -> dict[str, Any] | None:
    try:
        return dict(json.loads(files.read(LEASE)))
    except (FileNotFoundError, ValueError):
        return None


def _may_live(holder: dict[str, Any]) -> bool:
    if holder["machine"] == _machine():
        return bool(_birth(holder["pid"]) == holder["birth"])
    return bool(time.time() - holder["renewed"] < EXPIRY_SECONDS)


def _machine() -> str:
    """Name the space in which process ids mean the same: one boot of one host or container."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return socket.gethostname()


def _birth(pid: int) -> str | None:
    """Return what tells a live process from a later one with its id, or None if it is dead."""
    try:
        if not os.path.exists("/proc/self/stat"):
            os.kill(pid, 0)
            return ""
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except PermissionError:
        return ""
    except OSError:
        return None
    return None if fields[0] == b"Z" else fields[19].decode()  # proc(5): state and starttime
