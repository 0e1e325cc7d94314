"""How many cores this process may use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def usable_cores(root: Path = Path("/")) -> int:
    """Return the least of the CPU affinity, the cgroups' quotas and Slurm's allocation."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    slurm = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    limits = [allowed or 1, *_quotas(root), int(slurm) if slurm.isdecimal() else math.inf]
    return max(1, round(min(limits)))


def idle_cores_notice(cores: int, useful: int) -> str:
    return (
        f"This search can keep only {useful} of its {cores} cores busy. More islands "
        f"(--islands {cores}) would use them all, and make it a different search."
    )


def _quotas(root: Path) -> Iterator[float]:
    """Yield the quota, in cores, of this process's cgroups and each of their ancestors."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        # Version 2 names no controllers, and has the quota and its period in one file.
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents):
            folder = root / "sys/fs/cgroup" / controllers / level
            with suppress(OSError, ValueError):  # no such file, or a quota of "max"
                quota, period = map(int, " ".join((folder / n).read_text() for n in names).split())
                if quota > 0:
                    yield quota / period
