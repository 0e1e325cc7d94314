"""Whether the root's disk can take what runs write."""

import errno
import logging
import os
import tempfile
import time
from pathlib import Path

PROBE_BYTES = 2**16
PROBE_SECONDS = 1.0
LONGEST_PAUSE_SECONDS = 30.0

log = logging.getLogger(__name__)


def tells_of_full_disk(message: str) -> bool:
    """The system's own words survive every error that a run wraps them in."""
    return any(os.strerror(number) in message for number in (errno.ENOSPC, errno.EDQUOT))


def probe(folder: Path) -> str | None:
    """Say why a small file cannot be written, if so. Free space alone would not show a quota."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(os.urandom(PROBE_BYTES))
    except OSError as error:
        return error.strerror or str(error)
    return None


class Disk:
    """Holds runs back while there is no room. For one thread at a time."""

    def __init__(self, folder: Path) -> None:
        self.fault: str | None = None  # why runs were last held back
        self._folder = folder
        self._probe_at = 0.0
        self._pause = PROBE_SECONDS

    def has_room(self) -> bool:
        if (now := time.monotonic()) >= self._probe_at:
            self._probe_at = now + PROBE_SECONDS
            self._note(probe(self._folder))
        return not self.fault

    def is_to_blame(self, failure: str) -> bool:
        """Say whether a run failed for want of room, and if so hold the runs back."""
        if fault := probe(self._folder):
            self._note(fault)
        elif tells_of_full_disk(failure):  # there is some room, and only a run shows if enough
            self._note(os.strerror(errno.ENOSPC))
            self._probe_at = time.monotonic() + self._pause
            self._pause = min(2 * self._pause, LONGEST_PAUSE_SECONDS)
        else:
            return False
        return True

    def try_again(self) -> None:
        """End any pause, since room has been made or has proved enough."""
        self._probe_at, self._pause = 0.0, PROBE_SECONDS

    def _note(self, fault: str | None) -> None:
        if fault and not self.fault:
            log.warning("The disk cannot be written (%s). Runs wait for space.", fault)
        self.fault = fault
