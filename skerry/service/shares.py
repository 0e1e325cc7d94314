"""Divide CPUs among runs, within the memory of the service's machine."""

from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict

from skerry.memory import PROCESS_BYTES, MemoryPlan

SMALL_WORKER_BYTES = 1_000_000_000


class Needs(BaseModel):
    """What a run can use."""

    model_config = ConfigDict(frozen=True)

    cpus: int  # that it can keep busy
    worker_bytes: int
    held_bytes: int  # by the process that coordinates it

    def starts_here(self, on_cluster: bool) -> bool:
        """Say whether it begins in its own process, which spares a short run the start of Ray."""
        return not on_cluster or self.worker_bytes <= SMALL_WORKER_BYTES

    def memory(self, cpus: int, on_cluster: bool) -> int:
        """Return the bytes that it takes of the service's machine."""
        plan = MemoryPlan(self.worker_bytes * self.starts_here(on_cluster), self.held_bytes)
        if on_cluster:
            return plan.total(0) + PROCESS_BYTES  # the second process is Ray's driver
        return plan.total(cpus if cpus > 1 else 0)


def divide(runs: Sequence[Needs], cpus: int, memory: int, on_cluster: bool) -> list[int]:
    """Give each run one CPU, and deal the rest out in turn to those that can use more."""
    shares = [1] * len(runs)
    cpus -= len(runs)
    memory -= sum(run.memory(1, on_cluster) for run in runs)
    hungry = list(range(len(runs)))
    while hungry and cpus > 0:
        for i in hungry.copy():
            run, share = runs[i], shares[i]
            extra = run.memory(share + 1, on_cluster) - run.memory(share, on_cluster)
            if cpus and share < run.cpus and extra <= max(memory, 0):
                shares[i], cpus, memory = share + 1, cpus - 1, memory - extra
            else:
                hungry.remove(i)
    return shares
