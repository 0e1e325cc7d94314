"""Whole-command time and peak memory of `skerry fit` with default settings, seed by seed."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import skerry
from benchmarks.reference import reference
from benchmarks.watch import watch

SEEDS = {
    "branched-exact": 10,
    "branched-noisy": 10,
    "jak2-stat5": 10,
    "genes5": 5,
    "network-30": 5,
    "purine": 5,
    "network-200": 5,
    "network-1000": 1,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(SEEDS))
    parser.add_argument("--seeds", type=int)
    arguments = parser.parse_args()
    for name in arguments.problems:
        case, seconds, peaks, solved = reference(name), [], [], 0
        for seed in range(1, (arguments.seeds or SEEDS[name]) + 1):
            with tempfile.TemporaryDirectory() as folder:
                out = Path(folder, "run")
                options = ["--out", str(out), "--seed", str(seed), "--quiet"]
                taken, peak = watch(
                    [sys.executable, "-m", "skerry", "fit", str(case.path), *options]
                )
                result = skerry.Result.load(out)
            seconds.append(taken), peaks.append(peak)
            solved += result.stop_reason == "converged" and case.solved(result.x, result.cost)
            print(f"  seed {seed}: {taken:.1f} s, cost {result.cost:.7g}", flush=True)
        print(
            f"{name}: solved {solved} of {len(seconds)} (reference cost {case.cost:.7g}); "
            f"median {statistics.median(seconds):.1f} s, slowest {max(seconds):.1f} s; "
            f"peak memory {max(peaks) / 1e9:.2f} GB",
            flush=True,
        )


if __name__ == "__main__":
    main()
