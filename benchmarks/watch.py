"""Times a command, and samples the memory of all its processes."""

import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

SAMPLE_SECONDS = 0.5


def memory(pid: int) -> int:
    """Return the bytes of a process and its descendants, with shared pages counted once."""
    total = 0
    with suppress(OSError, IndexError):  # it has just ended
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
        total = 1024 * int(rollup.split("Pss:")[1].split()[0])
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(memory(int(child)) for child in children.read_text().split())
    return total


def watch(
    command: list[str], look: Callable[[], None] = lambda: None, period: float = SAMPLE_SECONDS
) -> tuple[float, int]:
    """Run a command that must succeed, with a `look` at each sample. Return seconds, peak bytes."""
    began, peak = time.monotonic(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.returncode is None:
            peak = max(peak, memory(process.pid))
            look()
            with suppress(subprocess.TimeoutExpired):
                process.wait(period)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.monotonic() - began, peak
