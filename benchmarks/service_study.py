"""Time a study of many small fits through the service on one CPU, and in a loop in one process."""

import argparse
import tempfile
import time
from pathlib import Path

import skerry
from benchmarks.service_process import Service
from benchmarks.service_restart import PROBLEM


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=100)
    seeds = range(parser.parse_args().fits)
    problem = skerry.load(PROBLEM)
    with tempfile.TemporaryDirectory() as folder:
        with Service(folder, "--cpus", 1) as service, service.client() as client:
            client.submit(problem).result()
            began = time.perf_counter()
            runs = client.submit_many([{"seed": seed} for seed in seeds], problem=problem)
            submitted = time.perf_counter() - began
            costs = [run.result().cost for run in runs]
            served = time.perf_counter() - began
        skerry.fit(problem, out=Path(folder, "warm"), workers=0)
        began = time.perf_counter()
        for seed in seeds:
            result = skerry.fit(problem, out=Path(folder, str(seed)), seed=seed, workers=0)
            assert result.cost == costs[seed]
        local = time.perf_counter() - began
    for name, seconds in {"to submit": submitted, "served": served, "in a loop": local}.items():
        print(f"{1e3 * seconds / len(seeds):6.0f} ms a fit {name}")


if __name__ == "__main__":
    main()
