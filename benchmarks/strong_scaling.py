"""How much sooner a default fit reaches its solution on many cores. Linux only.

The fit is *recorded* on one core, with the time and the bytes of every task of every team.
A record is *replayed* by the real coordinator and teams, on four Ray nodes on loopback whose actors
sleep in place of computing. The same records go through the model that `skerry check` uses, which
*projects* to cores that this machine lacks. Loading, compiling and starting Ray are left out.

The messages of many actors can themselves fill a small machine. So each record is also replayed
with longer sleeps, which leave its cores free.
"""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.epochs import epochs
from benchmarks.reference import reference
from benchmarks.replay import Epoch, replay
from skerry.cluster.search.job import SearchJob
from skerry.cluster.search.scaling import Network, TimedTeam
from skerry.cluster.workers.blas import one_thread
from skerry.islands.core.settings import SearchSettings
from skerry.islands.epoch import run_epoch
from skerry.islands.plan import resolve, useful_workers
from skerry.islands.policy.topology import sources

SEED = 1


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


def slowed(rows, factor):
    """Return the record of a fit whose computing takes longer, with the same messages."""

    def slower(team):
        sums = [replace(s, seconds=[factor * each for each in s.seconds]) for s in team.sums]
        return replace(team, sums=sums, serial=[factor * each for each in team.serial])

    return [[replace(each, team=slower(each.team)) for each in row] for row in rows]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", help="a reference problem, or what benchmarks.metabolism wrote")
    parser.add_argument("--replay", type=int, nargs="*", default=[16, 48], metavar="CORES")
    parser.add_argument("--project", type=int, nargs="*", default=[64, 512], metavar="CORES")
    parser.add_argument("--slower", type=float, default=5, help="for a second replay")
    asked = parser.parse_args()
    case = reference(asked.problem)
    objective = case.problem.searched
    settings = resolve(SearchSettings(), objective)
    job = SearchJob(objective, settings, SEED)
    with one_thread():
        run_epoch(objective, settings, None, None, seed=SEED, island=0, epoch=0)  # which compiles
        rows = record(case, settings, 1)
        one = sum(each.team.projected(1, Network()) for row in rows for each in row)
        print(f"1 core, {settings.islands} islands: {len(rows)} epochs in {one:.1f} s, measured")
        for cores in (*asked.replay, *asked.project):
            size = min(cores, useful_workers(settings, objective)) // settings.islands
            rows = record(case, settings, size)
            seconds = project(rows, settings, Network())
            print(
                f"{cores} cores, teams of {size}: {seconds:.2f} s, {one / seconds:.0f}x, projected"
            )
            for factor in (1, asked.slower) if cores in asked.replay else ():
                own = slowed(rows, factor)
                print(
                    f"  with sleeps times {factor:g}: {replay(own, job, size * job.islands):.2f} s "
                    f"replayed, {project(own, settings, Network()):.2f} s projected",
                    flush=True,
                )


if __name__ == "__main__":
    main()
