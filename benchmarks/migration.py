"""What migration adds over isolated islands and over plain multistart, at equal evaluations.

Every search has one process and random nominal values, and is judged by how far its cost ends above
the best known. Multistart runs skerry's own local search from uniform random points.
"""

import argparse
import multiprocessing
import statistics
import time
from itertools import product

import numpy as np
from scipy.stats import wilcoxon
from threadpoolctl import threadpool_limits

import skerry
from benchmarks.petab_problems import published
from skerry.islands.local.stages import StagedLM
from skerry.models.problem import Problem

ISLANDS = {"migration": {}, "isolated": {"migration": {"topology": "none"}}}
SEARCHES = (*ISLANDS, "multistart")
TIE = 0.1


def multistart(problem: Problem, seed: int, evaluations: int) -> float:
    search, rng = StagedLM.alone(problem.searched), np.random.default_rng(seed)
    evaluator = search.evaluator
    while evaluator.counts.evaluations < evaluations:
        start = evaluator.evaluate(evaluator.sample(1, rng))
        if start.viable:
            search.minimise(start, rng)
    return float(evaluator.best.cost[0])


def search(name: str, kind: str, seed: int, evaluations: int) -> tuple[float, float]:
    """Return the gap to the best known cost, and the CPU seconds."""
    case = published(name)
    with case.blinded(seed) as path, threadpool_limits(1):
        problem, began = skerry.load(path), time.process_time()
        if kind in ISLANDS:
            options = {"settings": ISLANDS[kind], "max_evaluations": evaluations, "workers": 0}
            cost = skerry.fit(problem, seed=seed, **options).cost
        else:
            cost = multistart(problem, seed, evaluations)
    return cost - case.best, time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=["Borghans", "Elowitz", "Fujita", "Weber"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--evaluations", type=int, default=50_000)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--searches", nargs="+", default=SEARCHES, choices=SEARCHES)
    arguments = parser.parse_args()
    seeds, gaps = (
        range(arguments.first_seed, arguments.first_seed + arguments.seeds),
        {kind: list[float]() for kind in arguments.searches},
    )
    with multiprocessing.get_context("spawn").Pool(arguments.processes) as pool:
        for name, kind in product(arguments.problems, arguments.searches):
            runs = [(name, kind, seed, arguments.evaluations) for seed in seeds]
            found, seconds = zip(*pool.starmap(search, runs, chunksize=1), strict=True)
            gaps[kind] += found
            each = ", ".join(f"{gap:.1f}" for gap in found)
            print(
                f"{name}, {kind}: median gap {statistics.median(found):.1f} ({each}); "
                f"{statistics.mean(seconds):.0f} CPU s each",
                flush=True,
            )
    first, *others = arguments.searches
    for kind in others:
        lead = np.subtract(gaps[kind], gaps[first])
        lead = lead[np.abs(lead) > TIE]
        print(
            f"{first} against {kind}: better in {np.sum(lead > 0)} and worse in {np.sum(lead < 0)} "
            f"of {len(gaps[kind])} pairs; Wilcoxon p = {wilcoxon(lead).pvalue:.2g}"
        )


if __name__ == "__main__":
    main()
