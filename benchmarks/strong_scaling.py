"""How much sooner a default fit reaches its solution on many cores. Linux only.

The fit is *recorded* on one core, with the time and the bytes of every task of every team.
A record is *replayed* by the real coordinator and teams, on four Ray nodes on loopback whose actors
sleep in place of computing. The same records go through the model that `skerry check` uses, which
*projects* to cores that this machine lacks. Loading, compiling and starting Ray are left out.
"""

import argparse
import os
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from unittest.mock import patch

import numpy as np

from benchmarks.epochs import epochs
from benchmarks.reference import reference
from skerry.cluster.pool import Pool
from skerry.cluster.ray.node import COMMAND
from skerry.cluster.ray.remote import private_environment
from skerry.cluster.search.coordinator import Coordinator
from skerry.cluster.search.job import Finished, SearchJob
from skerry.cluster.search.recorder import Recorder
from skerry.cluster.workers.blas import one_thread
from skerry.cluster.workers.executor import Broken, Helping
from skerry.islands.core.settings import SearchSettings
from skerry.islands.epoch import run_epoch
from skerry.islands.plan import resolve, useful_workers
from skerry.islands.policy.topology import sources
from skerry.islands.scaling import Network, Sum, TimedTeam

NODES, SEED = 4, 1


@dataclass(frozen=True)
class Epoch:
    team: TimedTeam
    state: object
    report: object


def record(case, settings, size):
    """Return a row of islands for each epoch until the solution."""
    objective, rows = case.problem.searched, {}

    def run(*arguments, **keywords):
        state, report = run_epoch(*arguments, **keywords, team=(team := TimedTeam(objective, size)))
        team.finish()
        rows.setdefault(report.epoch, []).append(
            Epoch(replace(team, objective=None), state, report)
        )
        return state, report

    for reports in epochs(objective, settings, SEED, run):
        if min(report.best.cost[0] for report in reports) <= case.cost:
            return list(rows.values())


def project(rows, settings, network):
    """An epoch begins when its island's last has ended, and its immigrants have arrived."""
    migration, ends = settings.migration, np.zeros((len(rows) + 1, settings.islands))
    for epoch, row in enumerate(rows):
        for island, each in enumerate(row):
            sent = epoch - migration.lag
            senders = sources(migration.topology, island, len(row), SEED, sent) if sent >= 0 else ()
            begins = max([ends[epoch, island], *(ends[sent + 1, other] for other in senders)])
            seconds = each.team.projected(each.team.size, network)
            ends[epoch + 1, island] = begins + 3 * network.latency + seconds
    return ends[-1].max()


@dataclass(frozen=True, eq=False)
class Result:
    call: Sum
    tasks: int
    payload: np.ndarray

    @classmethod
    def of(cls, call, tasks):
        return cls(call, tasks, np.empty(call.bytes_of(call.reply, tasks), np.uint8))

    def __add__(self, other):
        if self.call.addition > 1e-4:  # a sleep takes that long in any case
            time.sleep(self.call.addition)
        return self.of(self.call, self.tasks + other.tasks)


@dataclass(frozen=True, eq=False)
class Sleep:
    call: Sum
    place: int
    payloads: tuple[bytes, bytes]  # what all tasks share, and its own

    def __call__(self, objective):
        time.sleep(self.call.seconds[self.place])
        return Result.of(self.call, 1)


@dataclass(frozen=True, eq=False)
class Replay(SearchJob):
    rows: tuple = ()

    def host(self):
        return self

    def run(self, tasks, team):
        return [self._sleep_through(self.rows[task.epoch][task.island], team) for task in tasks]

    def _sleep_through(self, epoch, team):
        began = time.monotonic()
        for serial, call in zip(epoch.team.serial, epoch.team.sums, strict=False):
            own = call.bytes_of(call.request, 2) - call.request[0]
            shared, places = bytes(max(call.request[0] - own, 0)), range(len(call.seconds))
            time.sleep(serial)
            team.sum([Sleep(call, place, (shared, bytes(own))) for place in places])
        time.sleep(epoch.team.serial[-1])
        return Finished(epoch.report, time.monotonic() - began, epoch.state, 0)


@contextmanager
def cluster(cpus):
    """Yield the address of nodes that end with this block."""
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, private_environment(), clear=True))
        role, pipes = (
            ["--head-for", "127.0.0.1"],
            dict.fromkeys(("stdin", "stdout"), subprocess.PIPE),
        )
        for _ in range(NODES):
            command = [*COMMAND, *role, f"--cpus={-(-cpus // NODES)}"]
            node = stack.enter_context(subprocess.Popen(command, text=True, **pipes))
            role = ["--join", node.stdout.readline().strip()]
        yield role[1]


def replay(rows, settings, objective, workers):
    stop = settings.stop.model_copy(update={"max_epochs": len(rows)})
    job = Replay(objective, settings.model_copy(update={"stop": stop}), SEED, rows=rows)
    with (
        cluster(workers) as address,
        closing(Pool(job, workers, address, leaders=job.islands)) as pool,
    ):
        events, helpers = [], workers - job.islands
        while not any(isinstance(each, Helping) and each.actors == helpers for each in events):
            events += pool.poll(1.0)
            assert not [each for each in events if isinstance(each, Broken)], events
        time.sleep(5)  # for the actors to learn their places
        poll = pool.poll
        pool.poll = lambda timeout: [events.pop(0) for _ in range(len(events))] or poll(timeout)
        recorder = Recorder(job, None, None, print)
        return Coordinator(job, pool, recorder, lambda progress: None, print).run(bool).seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", help="a reference problem, or what benchmarks.metabolism wrote")
    parser.add_argument("--replay", type=int, nargs="*", default=[16, 48], metavar="CORES")
    parser.add_argument("--project", type=int, nargs="*", default=[64, 512], metavar="CORES")
    asked = parser.parse_args()
    case = reference(asked.problem)
    objective = case.problem.searched
    settings = resolve(SearchSettings(), objective)
    with one_thread():
        run_epoch(objective, settings, None, None, seed=SEED, island=0, epoch=0)  # which compiles
        rows = record(case, settings, 1)
        one = sum(each.team.projected(1, Network()) for row in rows for each in row)
        print(f"1 core, {settings.islands} islands: {len(rows)} epochs in {one:.1f} s, measured")
        for cores in (*asked.replay, *asked.project):
            size = min(cores, useful_workers(settings, objective)) // settings.islands
            rows = record(case, settings, size)
            seconds = project(rows, settings, Network())
            text = (
                f"{cores} cores, teams of {size}: projected {seconds:.2f} s, {one / seconds:.1f}x"
            )
            if cores in asked.replay:
                seconds = replay(rows, settings, objective, size * settings.islands)
                text += f"; replayed {seconds:.2f} s, {one / seconds:.1f}x"
            print(text, flush=True)


if __name__ == "__main__":
    main()
