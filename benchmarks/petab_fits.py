"""Default fits of published PEtab problems from random nominal values, beside the best known.

Each fit has a process of its own. Times are on the clock, and include loading the problem.
"""

import argparse
import json
import math
import signal
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import skerry
from benchmarks.petab_problems import Published, published
from benchmarks.watch import watch
from skerry.cluster.search.outcome import Progress


def fit_once(case: Published, seed: int, arguments: argparse.Namespace) -> dict[str, object]:
    reached, due = math.inf, arguments.every

    def note(progress: Progress) -> None:
        nonlocal reached, due
        seconds = time.monotonic() - began
        if seconds >= due:
            due = (seconds // arguments.every + 1) * arguments.every
            line = f"{seconds:6.0f} s: cost {progress.cost:.9g}, epoch {progress.epoch}"
            print(f"  {line}, {progress.evaluations:,} evaluations", file=sys.stderr, flush=True)
        if reached == math.inf and progress.cost <= case.best + arguments.within:
            reached = seconds
            if arguments.until_within:  # as Ctrl-C does, without waiting for the epoch's end
                signal.raise_signal(signal.SIGINT)

    with case.blinded(seed) as path:
        began = time.monotonic()
        problem = skerry.load(path)
        loading = time.monotonic() - began
        result = skerry.fit(
            problem,
            seed=seed,
            max_seconds=arguments.seconds,
            workers=arguments.workers,
            config=arguments.config,
            progress=note,
        )
    times = {"loading": loading, "reached": reached, "seconds": time.monotonic() - began}
    # A search can profit from the integrator's errors, so its cost is worked out again.
    return {
        "parameters": result.parameters,
        "log_likelihood": problem.evaluate(result.x).log_likelihood,
        "cost": float(problem.costs(result.x, tolerance=1e-10)[0]),
        "claimed": result.cost,
        "stop": result.stop_reason,
        **times,
    }


def nominal_cost(case: Published) -> float:
    problem = skerry.load(case.path)
    nominal = {row["parameterId"]: float(row["nominalValue"]) for row in case.estimated()}
    return problem.evaluate(np.array([nominal[name] for name in problem.parameter_names])).cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="+", help="such as Boehm or Boehm_JProteomeRes2014")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=300, help="max_seconds of each fit")
    parser.add_argument("--within", type=float, default=1.92, help="of the best known cost")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--config", help="a file of [search] tables, in place of the defaults")
    parser.add_argument("--until-within", action="store_true", help="end a fit once it is within")
    parser.add_argument("--every", type=float, default=math.inf, help="seconds between costs")
    parser.add_argument("--best", type=float, help="a cost to stand for the best known")
    parser.add_argument("--check", action="store_true", help="simulate each fit in libRoadRunner")
    parser.add_argument("--one", nargs=3, help=argparse.SUPPRESS)  # problem, seed, file to write
    arguments = parser.parse_args()

    def find(name: str) -> Published:
        case = published(name)
        return case if arguments.best is None else replace(case, best=arguments.best)

    if arguments.one:
        name, seed, out = arguments.one
        Path(out).write_text(json.dumps(fit_once(find(name), int(seed), arguments)))
        return
    for case in map(find, arguments.problems):
        costs = []
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
            with tempfile.NamedTemporaryFile("r") as file:
                command = [sys.executable, "-m", "benchmarks.petab_fits", *sys.argv[1:]]
                _, peak = watch([*command, "--one", case.name, str(seed), file.name])
                run = json.load(file)
            costs.append(run["cost"])
            hit = (
                f"within after {run['reached']:.1f} s"
                if run["reached"] < math.inf
                else "not within"
            )
            gap = "" if math.isnan(case.best) else f", gap {run['cost'] - case.best:+.3f}, {hit}"
            print(
                f"  seed {seed}: cost {run['cost']:.9g} (claimed {run['claimed']:.9g}){gap}; "
                f"{run['stop']} after "
                f"{run['seconds']:.1f} s (loading {run['loading']:.1f} s); {peak / 1e9:.2f} GB",
                flush=True,
            )
            if arguments.check:
                from benchmarks.petab_check import log_likelihood

                other = log_likelihood(case.path, run["parameters"])
                print(
                    f"    log-likelihood {run['log_likelihood']:.9g}; libRoadRunner's {other:.9g}",
                    flush=True,
                )
        within = sum(cost <= case.best + arguments.within for cost in costs)
        score = f"{within} of {len(costs)} within {arguments.within:g} of {case.best:.9g}"
        print(
            f"{case.name}: {'no best cost is known' if math.isnan(case.best) else score}; "
            f"best cost {min(costs):.9g}; at the nominal values {nominal_cost(case):.9g}",
            flush=True,
        )


if __name__ == "__main__":
    main()
