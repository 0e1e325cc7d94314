"""The temporary folder of an embedded Ray."""

import fcntl
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

PREFIX = "skerry-ray-"
LONGEST_PARENT = 19  # Ray adds 84 characters to make a socket's path, which may have 103


def claim() -> Path:
    """Make a folder that `sweep` spares for as long as this process lives."""
    folder = tempfile.mkdtemp(prefix=PREFIX, dir=_parent())
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_SH)
    Path(folder, "claimed").touch()
    return Path(folder)


def sweep() -> None:
    """Remove this user's folders whose process was killed before it could tidy up."""
    for folder in _parent().glob(f"{PREFIX}*"):
        with suppress(OSError):
            if folder.lstat().st_uid == os.getuid() and (folder / "claimed").exists():
                descriptor = os.open(folder, os.O_RDONLY)
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)
                finally:
                    os.close(descriptor)


def _parent() -> Path:
    usual = tempfile.gettempdir()
    return Path(usual if len(os.fsencode(usual)) <= LONGEST_PARENT else "/tmp")
