"""A run folder as a ZIP file, which is made as it is sent and so needs no disk."""

import io
import os
import time
import zipfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

ATTEMPTS = 20
CHUNK_BYTES = 2**20
_EARLIEST = (1980, 1, 1, 0, 0, 0)  # that a ZIP file can hold


def snapshot(folder: Path, only: Collection[str]) -> dict[str, IO[bytes]]:
    """Open a folder's files, or `only` those. The run may be under way.

    A run replaces its files and never changes one, so the open ones stay as they are now.
    """
    for _ in range(ATTEMPTS):
        with ExitStack() as stack:
            try:
                # In this order checkpoints precede their journal, which is so never behind them.
                names = (path.relative_to(folder).as_posix() for path in _files(folder))
                files: dict[str, IO[bytes]] = {
                    name: stack.enter_context((folder / name).open("rb"))
                    for name in names
                    if not only or name in only
                }
            except FileNotFoundError as error:  # a newer checkpoint has replaced this one
                gone = error
                continue
            stack.pop_all()
            return files
    raise gone


def zipped(files: dict[str, IO[bytes]]) -> Iterator[bytes]:
    """Yield the archive of a `snapshot` in parts, and close its files."""
    outlet = _Outlet()
    with ExitStack() as stack:
        for file in files.values():
            stack.enter_context(file)
        with zipfile.ZipFile(outlet, "w") as archive:
            for name, file in files.items():
                facts = os.fstat(file.fileno())
                entry = zipfile.ZipInfo(name, max(_EARLIEST, time.localtime(facts.st_mtime)[:6]))
                entry.file_size, entry.external_attr = facts.st_size, facts.st_mode << 16
                with archive.open(entry, "w") as member:
                    while chunk := file.read(CHUNK_BYTES):
                        member.write(chunk)
                        yield outlet.take()
    yield outlet.take()


class _Outlet(io.BytesIO):
    """It cannot seek, so `zipfile` writes each byte once and in order."""

    def tell(self) -> int:
        raise io.UnsupportedOperation

    def take(self) -> bytes:
        taken = self.getvalue()
        self.truncate(self.seek(0))
        return taken


def _files(folder: Path) -> Iterator[Path]:
    """Leave out links, and the hidden files: the lock, and what is half written."""
    for path in sorted(folder.iterdir()):
        if not (path.name.startswith(".") or path.is_symlink()):
            yield from _files(path) if path.is_dir() else [path]
