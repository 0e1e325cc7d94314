"""A run folder as a ZIP file."""

import tempfile
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO

ATTEMPTS = 5
CHUNK_BYTES = 2**20


def pack(folder: Path, only: Collection[str], scratch: Path) -> IO[bytes]:
    """Copy a folder's files, or `only` those, to a temporary file. The run may be under way."""
    file = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115 - closed by `chunks`
    for attempts_left in reversed(range(ATTEMPTS)):
        try:
            with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
                # In this order checkpoints precede their journal, which is so never behind them.
                for path in _files(folder):
                    name = path.relative_to(folder).as_posix()
                    if not only or name in only:
                        archive.write(path, name)
            break
        except FileNotFoundError:  # a newer checkpoint has replaced this one
            file.seek(0)
            file.truncate()
            if not attempts_left:
                raise
    return file


def chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(CHUNK_BYTES):
            yield chunk


def _files(folder: Path) -> Iterator[Path]:
    """Leave out links, and the hidden files: the lock, and what is half written."""
    for path in sorted(folder.iterdir()):
        if not (path.name.startswith(".") or path.is_symlink()):
            yield from _files(path) if path.is_dir() else [path]
