"""Divide CPUs among runs, within the memory of the service's machine."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict

from skerry.memory import PROCESS_BYTES, MemoryPlan
from skerry.service.protocol import User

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


def divide(
    runs: Sequence[Needs], cpus: int, memory: int, on_cluster: bool, users: Sequence[User] = ()
) -> list[int]:
    """Give each run one CPU, and the rest in turn to the users, and then the runs, with fewest."""
    shares, users = [1] * len(runs), users or [None] * len(runs)
    cpus -= len(runs)
    memory -= sum(run.memory(1, on_cluster) for run in runs)
    held, hungry = Counter(users), defaultdict[User, deque[int]](deque)
    for i, user in enumerate(users):
        hungry[user].append(i)
    while hungry and cpus > 0:
        user = min(hungry, key=held.__getitem__)
        run, share = runs[i := hungry[user].popleft()], shares[i]
        extra = run.memory(share + 1, on_cluster) - run.memory(share, on_cluster)
        if share < run.cpus and extra <= max(memory, 0):
            shares[i], cpus, memory = share + 1, cpus - 1, memory - extra
            held[user] += 1
            hungry[user].append(i)
        elif not hungry[user]:
            del hungry[user]
    return shares
