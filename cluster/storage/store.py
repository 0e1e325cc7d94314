"""The files of one run, in a folder or any location that `pyarrow.fs` knows."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from skerry.cluster.storage.files import Bucket, Folder, open_location
from skerry.cluster.storage.lease import LOCK_FILES, Lease, is_held
from skerry.models.core.errors import InputError


class RunStore:
    """Reads and writes a run's files by name, such as "checkpoints/epoch-00000012.arrow"."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.location = os.fspath(location)
        self._files: Folder | Bucket = open_location(self.location)
        self._lease: Lease | None = None

    @property
    def path(self) -> Path | None:
        """The absolute path of the folder, or None for a remote location."""
        return self._files.path if isinstance(self._files, Folder) else None

    def write(self, name: str, data: bytes) -> None:
        """Replace a file, atomically and durably. Raises `LockLost` if the run has a new owner."""
        self.confirm()
        self._files.write(name, data)

    @contextmanager
    def writer(self, name: str) -> Iterator[IO[bytes]]:
        """As `write`, for a file too large to hold. It appears if the block ends without error."""
        with self._files.writer(name) as file:
            yield file
            if self._lease:
                self._lease.confirm()

    def reader(self, name: str) -> Any:
        """Open a file for reading in parts, or raise `FileNotFoundError`."""
        return self._files.reader(name)

    def delete(self, name: str) -> None:
        """Remove a file, if it is there."""
        self.confirm()
        self._files.delete(name)

    def prune(self, folder: str = "") -> None:
        """Remove a folder if it is empty."""
        if self.path:
            with suppress(OSError):
                (self.path / folder).rmdir()

    def confirm(self) -> None:
        """Raise `LockLost` if this process has taken the lock, and no longer holds it."""
        if self._lease:
            self._lease.confirm()

    def read(self, name: str) -> bytes:
        """Return a file's content, or raise `FileNotFoundError`."""
        return self._files.read(name)

    def exists(self, name: str) -> bool:
        return self._files.exists(name)

    def names(self, folder: str = "") -> list[str]:
        """List a folder's entries in order. A folder that does not exist has none."""
        return sorted(self._files.names(folder))

    def is_empty(self) -> bool:
        """Say whether the location holds nothing but a lock."""
        return set(self.names()) <= LOCK_FILES

    def is_locked(self) -> bool:
        """Say whether a live process holds the lock."""
        return is_held(self._files)

    @contextmanager
    def lock(self, *, even_if_full: bool = False) -> Iterator[None]:
        """Become the run's only writer, or raise `InputError` if it has one.

        With `even_if_full`, a folder that has no room for the lease is locked all the same.
        """
        lease = Lease(self._files, self.location)
        try:
            lease.acquire(even_if_full)
        except OSError as error:
            raise InputError(
                f"{self.location} cannot be written: {error.strerror or error}. "
                "Choose a folder or bucket that you may write to."
            ) from error
        self._lease = lease
        try:
            yield
        finally:
            lease.release()
            if not lease.lost:
                self._lease = None
