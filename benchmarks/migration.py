"""The counted work that searches need to come within reach of a published problem's best cost.

Islands with migration are compared with isolated ones and with other searches, on the same seeds.
Every search has random nominal values and one process, and is cut off from outside at the target
or at a cap on its work. Its *critical path* is the work of each epoch's slowest island, summed.
"""

import argparse
import multiprocessing
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.stats import wilcoxon
from threadpoolctl import threadpool_limits

import skerry
from benchmarks.epochs import epochs
from benchmarks.petab_problems import published
from skerry.islands.core.settings import SearchSettings
from skerry.islands.local.stages import StagedLM

PROBLEMS = ["Elowitz", "Fujita", "Beer", "Zheng", "Raimundez", "Crauste"]
ISLANDS = {
    "migration": {},
    "isolated": {"migration": {"topology": "none"}},
    "mga": {"algorithm": "mga"},
    "eadrm": {"algorithm": "eadrm"},
}
SEARCHES = (*ISLANDS, "multistart")


@dataclass(frozen=True)
class Effort:
    work: float
    critical: float
    gap: float  # above the best known cost


def multistart(objective, seed):
    """Yield the cost and the work after each local search from a uniform random point."""
    search, rng = StagedLM.alone(objective), np.random.default_rng(seed)
    evaluator = search.evaluator
    while True:
        if (start := evaluator.evaluate(evaluator.sample(1, rng))).viable:
            search.minimise(start, rng)
        yield float(evaluator.best.cost[0]), np.array([evaluator.counts.work])


def islands(objective, seed, settings):
    for reports in epochs(objective, SearchSettings(**settings), seed):
        yield min(each.best.cost[0] for each in reports), np.array([each.work for each in reports])


def effort(name, kind, count, seed, within, cap):
    case, before, critical = published(name), 0.0, 0.0
    with case.blinded(seed) as path, threadpool_limits(1):
        objective = skerry.load(path).searched
        course = multistart(objective, seed)
        if kind in ISLANDS:
            course = islands(objective, seed, {**ISLANDS[kind], "islands": count})
        for cost, work in course:
            before, critical = work, critical + np.max(work - before)
            if cost <= case.best + within or work.sum() >= cap:
                return Effort(min(work.sum(), cap), critical, cost - case.best)


def compare(first, other, works):
    """A search that reached the cap counts as having needed that much."""
    ratios = works[other] / works[first]
    logs = np.log(ratios).ravel()
    medians = np.median(works[other], axis=1) / np.median(works[first], axis=1)
    print(
        f"{first} against {other}: less work in {np.sum(logs > 0)} and more in {np.sum(logs < 0)} "
        f"of {len(logs)} pairs, Wilcoxon p = {wilcoxon(logs[logs != 0]).pvalue:.2g}; median work "
        f"{np.exp(np.log(medians).mean()):.2f} times less (geometric mean over the problems)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=PROBLEMS)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=101)
    parser.add_argument("--islands", type=int, nargs="+", default=[8])
    parser.add_argument("--within", type=float, default=1.92, help="of the best known cost")
    parser.add_argument("--cap", type=float, default=40, help="units of work, about a second each")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--searches", nargs="+", default=SEARCHES[:2], choices=SEARCHES)
    asked = parser.parse_args()
    seeds = range(asked.first_seed, asked.first_seed + asked.seeds)
    with multiprocessing.get_context("spawn").Pool(asked.processes) as pool:
        for count in asked.islands:
            works = {kind: [] for kind in asked.searches}
            for name, kind in product(asked.problems, asked.searches):
                runs = [(name, kind, count, seed, asked.within, asked.cap) for seed in seeds]
                found = pool.starmap(effort, runs, chunksize=1)
                works[kind].append([each.work for each in found])
                print(
                    f"{name}, {kind}, {count} islands: "
                    f"reached {sum(each.gap <= asked.within for each in found)} of {len(found)}; "
                    f"median work {np.median(works[kind][-1]):.1f}, on the critical path "
                    f"{np.median([each.critical for each in found]):.1f}; each "
                    + " ".join(f"{each.work:.1f}" for each in found),
                    flush=True,
                )
            for other in asked.searches[1:]:
                compare(asked.searches[0], other, {k: np.array(v) for k, v in works.items()})


if __name__ == "__main__":
    main()
