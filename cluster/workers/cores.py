"""How many cores this process may use, and how many workers it may ask for."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from skerry.cluster.workers.cgroups import cgroup_folders
from skerry.models.core.errors import InputError

MOST_WORKERS = 20_000

Workers: TypeAlias = int | Callable[[], int] | None  # a function gives a share of a service


def usable_cores(root: Path = Path("/")) -> int:
    """Return the least of the CPU affinity, the cgroups' quotas and Slurm's allocation."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    slurm = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    limits = [allowed or 1, *_quotas(root), int(slurm) if slurm.isdecimal() else math.inf]
    return max(1, round(min(limits)))


def allowed_now(workers: Workers) -> int | None:
    return workers() if callable(workers) else workers


def local_threads(workers: Workers) -> int:
    """Return how many threads this process may keep busy, in a job that may have these workers."""
    allowed = allowed_now(workers)
    return usable_cores() if allowed is None else max(1, min(allowed, usable_cores()))


def check_workers(workers: Workers, address: str | None) -> None:
    if not (workers is None or callable(workers) or workers in range(MOST_WORKERS + 1)):
        raise InputError(f"workers cannot be {workers!r}. Make it 0 to {MOST_WORKERS:,}.")
    if workers == 0 and address:
        raise InputError("0 workers means this process, so leave out the address or workers.")


def idle_cores_notice(cores: int, useful: int) -> str:
    return (
        f"This search can keep only {useful} of its {cores} cores busy. More islands "
        f"(--islands {cores}) would use them all, and make it a different search."
    )


def _quotas(root: Path) -> Iterator[float]:
    """Yield the quota, in cores, of this process's cgroups and each of their ancestors."""
    for folder, version in cgroup_folders("cpu", root):
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if version == 1 else ("cpu.max",)
        with suppress(OSError, ValueError):  # no such file, or a quota of "max"
            quota, period = map(int, " ".join((folder / n).read_text() for n in names).split())
            if quota > 0:
                yield quota / period
