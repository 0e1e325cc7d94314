"""Whole files, written atomically, on a file system or in an object store."""

import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from skerry.models.core.errors import InputError

READ_ATTEMPTS = 50
_PARTIAL = re.compile(r"\..+\.[0-9a-f]{16}\.partial")


class Folder:
    """A folder of this machine's file system, which other machines may share."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def write(self, name: str, data: bytes) -> None:
        with self.writer(name) as file:
            file.write(data)

    @contextmanager
    def writer(self, name: str) -> Iterator[IO[bytes]]:
        target = self.path / name
        if not target.parent.is_dir():
            target.parent.mkdir(parents=True, exist_ok=True)
            sync_folder(target.parent.parent)
        partial = target.with_name(_partial_name(target.name))
        try:
            with partial.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
        sync_folder(target.parent)

    def read(self, name: str) -> bytes:
        try:
            return (self.path / name).read_bytes()
        except NotADirectoryError as error:
            raise FileNotFoundError(error.filename) from None

    def reader(self, name: str) -> Any:
        return (self.path / name).open("rb")

    def exists(self, name: str) -> bool:
        return (self.path / name).exists()

    def names(self, folder: str) -> list[str]:
        path = self.path / folder
        return [n for n in os.listdir(path) if not _PARTIAL.fullmatch(n)] if path.is_dir() else []

    def delete(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)

    def sweep(self) -> None:
        """Remove the half-written files that a killed writer left."""
        for pattern in (".*.partial", "*/.*.partial"):
            for path in self.path.glob(pattern):
                if _PARTIAL.fullmatch(path.name):
                    path.unlink(missing_ok=True)


class Bucket:
    """A location on a remote `pyarrow.fs` file system."""

    def __init__(self, system: Any, root: str) -> None:
        self._system = system
        self._root = root.rstrip("/")

    @contextmanager
    def writer(self, name: str) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile() as file:  # a stream that is given up would still be stored
            yield file
            file.seek(0)
            self.write(name, file)

    def reader(self, name: str) -> Any:
        return self._system.open_input_file(f"{self._root}/{name}")

    def write(self, name: str, data: bytes | IO[bytes]) -> None:
        target = f"{self._root}/{name}"
        if self._system.type_name in ("s3", "gcs"):  # an object appears only when it is whole
            self._put(target, data)
            return
        folder, _, base = target.rpartition("/")
        partial = f"{folder}/{_partial_name(base)}"
        self._system.create_dir(folder)
        self._put(partial, data)
        self._system.move(partial, target)

    def read(self, name: str) -> bytes:
        """Return one version of a file, whole, even while another process rewrites it.

        pyarrow learns an object's length from one request and asks for that many bytes in the
        next. So they are the whole object only if it is still the same one afterwards.
        """
        for _ in range(READ_ATTEMPTS):
            with self.reader(name) as file:
                version = _version(file)
                try:
                    data = bytes(file.read())
                except OSError:
                    if self._is_still(name, version):
                        raise
                else:
                    if self._is_still(name, version):
                        return data
        raise OSError(f"{self._root}/{name} was replaced during each of {READ_ATTEMPTS} reads.")

    def exists(self, name: str) -> bool:
        from pyarrow.fs import FileType

        return bool(self._system.get_file_info(f"{self._root}/{name}").type != FileType.NotFound)

    def names(self, folder: str) -> list[str]:
        from pyarrow.fs import FileSelector

        selector = FileSelector(f"{self._root}/{folder}".rstrip("/"), allow_not_found=True)
        found = (entry.base_name for entry in self._system.get_file_info(selector))
        return [name for name in found if not _PARTIAL.fullmatch(name)]

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._system.delete_file(f"{self._root}/{name}")

    def _is_still(self, name: str, version: object) -> bool:
        with self.reader(name) as file:
            return _version(file) == version

    def _put(self, path: str, data: bytes | IO[bytes]) -> None:
        with self._system.open_output_stream(path, compression=None) as file:
            file.write(data) if isinstance(data, bytes) else shutil.copyfileobj(data, file)


def open_location(location: str) -> Folder | Bucket:
    """Open a path or a URI. Nothing is created yet."""
    if not re.match(r"[A-Za-z][A-Za-z0-9+.-]*://", location):
        return Folder(Path(location).expanduser().absolute())
    from pyarrow.fs import FileSystem

    try:
        system, root = FileSystem.from_uri(location)
    except (ValueError, OSError, NotImplementedError) as error:
        raise InputError(
            f"{location} cannot be opened: {error}. Give a folder, or a URI such as s3://bucket/run."
        ) from error
    return Folder(Path(root)) if system.type_name == "local" else Bucket(system, root)


def _version(file: Any) -> object:
    """The metadata of an object hold its ETag or its generation."""
    return file.size(), file.metadata()


def _partial_name(name: str) -> str:
    return f".{name}.{secrets.token_hex(8)}.partial"


def sync_folder(folder: Path) -> None:
    with suppress(OSError):  # some network file systems cannot sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
