"""Plan a run's memory, and refuse one that cannot fit before it starts."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from skerry.cluster.search.archipelago import slack
from skerry.cluster.workers.cgroups import cgroup_folders
from skerry.cluster.workers.cores import usable_cores
from skerry.console.wording import count, size
from skerry.islands.core.settings import SearchSettings
from skerry.islands.evolution.registry import algorithm_for
from skerry.islands.plan import useful_workers
from skerry.models.core.errors import InputError
from skerry.models.problem import Problem

PROCESS_BYTES = 200_000_000  # Python, the libraries and the compiled kernels
RAY_BYTES = 400_000_000  # an embedded Ray's own processes
KEPT_COPIES = 5  # of each population: the island's, snapshots, and a checkpoint being written
WORKING_COPIES = 8  # of the largest batch, while an island draws, breeds and evaluates it


@dataclass(frozen=True)
class MemoryPlan:
    """Estimates in bytes, each without the fixed cost of a process."""

    worker: int
    populations: int

    @classmethod
    def of(cls, problem: Problem, settings: SearchSettings) -> Self:
        kept, largest, n = 0, 0, len(problem.searched.box)
        for island in map(settings.for_island, range(settings.islands or 1)):
            held, batch = algorithm_for(island).rows(n)
            kept, largest = kept + held, max(largest, held, batch)
        worker = problem.worker_bytes() + WORKING_COPIES * largest * 8 * n
        return cls(worker, (KEPT_COPIES + slack(settings.islands or 1)) * kept * 8 * n)

    def total(self, workers: int) -> int:
        """The memory of a run on one machine. With no workers it stays in one process."""
        if not workers:
            return PROCESS_BYTES + self.populations + self.worker
        return RAY_BYTES + (workers + 1) * PROCESS_BYTES + self.populations + workers * self.worker


def affordable_workers(
    problem: Problem,
    settings: SearchSettings,
    workers: int | None,
    address: str | None,
    notify: Callable[[str], None],
) -> int | None:
    """Return `workers`, unless it was left open and memory holds fewer than there are cores."""
    plan, have = MemoryPlan.of(problem, settings), machine_bytes()
    # The workers of a cluster are elsewhere, and only the coordinator is here.
    least = plan.total(0) - (plan.worker if address else 0)
    if least > have:
        smaller = "fewer islands" if plan.populations > plan.worker else "a smaller problem"
        raise InputError(
            f"{problem.study.source}: this search needs about {size(least)} of memory, and this "
            f"machine allows {size(have)}. Use a larger machine, or {smaller}."
        )
    wanted = min(
        usable_cores() if workers is None else workers, useful_workers(settings, problem.searched)
    )
    if address or plan.total(wanted) <= have:
        return workers
    most = max(n for n in range(wanted) if plan.total(n) <= have)
    shortage = (
        f"{count(wanted, 'worker')} would need about {size(plan.total(wanted))} of memory, and "
        f"this machine allows {size(have)}."
    )
    if workers is not None:
        raise InputError(f"{problem.study.source}: {shortage} Use --workers {most}.")
    notify(f"{shortage} The search runs {f'on {most}' if most > 1 else 'in this process'}.")
    return most if most > 1 else 0


def machine_bytes() -> int:
    """The physical memory, or the limit of this container or Slurm job if that is less."""
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *cgroup_limits()])


def cgroup_limits(root: Path = Path("/")) -> Iterator[int]:
    """Yield the memory limit of this process's control group, and of each that encloses it."""
    for folder, version in cgroup_folders("memory", root):
        with suppress(OSError, ValueError):  # no such file, or a limit of "max"
            name = "memory.limit_in_bytes" if version == 1 else "memory.max"
            yield int((folder / name).read_text())
