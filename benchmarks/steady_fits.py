"""Default fits of steady-state problems, with their costs confirmed by SciPy.

Times are those of the whole command. A problem is a reference problem's name, or a folder that
`benchmarks.metabolism` or `benchmarks.pathways` wrote.
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from threadpoolctl import threadpool_limits

import skerry
from benchmarks.confirmation import confirm
from benchmarks.power_laws import Unsettled
from benchmarks.reference import Reference, reference
from benchmarks.watch import watch
from skerry.models.core.arrays import Floats

PROBLEMS = ["ecoli-core", "knockouts-74", "knockouts-307", "ecoli-genome"]


def confirmed(case: Reference, x: Floats) -> str:
    try:
        with threadpool_limits(1):
            cost, unstable = confirm(case.problem, x)
    except Unsettled as failure:
        return f"SciPy FAILED ({failure})"
    return f"SciPy {cost:.7g}" + (f", UNSTABLE in {', '.join(unstable)}" if unstable else "")


def fit(case: Reference, out: Path, options: list[str], goals: list[float]) -> str:
    began, delays = time.time(), []

    def time_the_start() -> None:
        with suppress(FileNotFoundError):
            status = json.loads((out / "status.json").read_text())
            delays.append(status["updated"] - status["seconds"] - began)

    command = [sys.executable, "-m", "skerry", "fit", str(case.path), "--out", str(out), "--quiet"]
    taken, peak = watch([*command, *options], time_the_start)
    time_the_start()
    result, history = skerry.Result.load(out), pq.read_table(out / "history.parquet")
    costs, seconds = (history[name].to_numpy() for name in ("best_cost", "seconds"))
    words = []
    for goal in [case.cost, *goals]:
        first = np.min(min(delays) + seconds[costs <= goal], initial=taken)
        words.append(f"{goal:.7g} " + (f"at {first:.1f} s" if result.cost <= goal else "NOT MET"))
    return (
        f"{'; '.join(words)}; ended at {taken:.1f} s ({result.stop_reason}, after "
        f"{result.seconds:.1f} s of search); {peak / 1e9:.2f} GB; "
        f"cost {result.cost:.7g}, {confirmed(case, result.x)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=PROBLEMS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--cap", type=float, default=300, help="seconds of search")
    parser.add_argument("--workers", type=int, help="as for skerry fit")
    parser.add_argument("--goal", type=float, action="append", default=[], help="also timed")
    parser.add_argument("--keep", type=Path, help="a folder for the runs")
    parser.add_argument("--confirm", type=Path, metavar="RUN", help="only confirm this run's cost")
    arguments = parser.parse_args()
    for name in arguments.problems:
        case = reference(name)
        if arguments.confirm:
            result = skerry.Result.load(arguments.confirm)
            print(f"{name}: cost {result.cost:.7g}, {confirmed(case, result.x)}")
            continue
        for seed in arguments.seeds:
            options = [f"--seed={seed}", f"--max-seconds={arguments.cap}"]
            options += [f"--workers={arguments.workers}"] * (arguments.workers is not None)
            with tempfile.TemporaryDirectory() as folder:
                out = Path(arguments.keep or folder, f"{Path(name).name}-{seed}")
                print(f"{name}, seed {seed}: {fit(case, out, options, arguments.goal)}", flush=True)


if __name__ == "__main__":
    main()
