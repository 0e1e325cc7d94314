"""One seed in process, on one Ray worker and on two: the same bits, and the time of each.

With `--islands 1`, the second worker can only help by taking parts of each hill-climbing step.
"""

import argparse
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

import skerry
from benchmarks.reference import reference


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", nargs="?", default="network-30")
    parser.add_argument("--islands", type=int)
    parser.add_argument("--max-epochs", type=int)
    arguments = vars(parser.parse_args())
    problem, populations = reference(arguments.pop("problem")).problem, []
    for workers in (0, 1, 2):
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "run")
            result = skerry.fit(problem, out=out, seed=1, workers=workers, **arguments)
            populations.append(pq.read_table(out / "population.parquet"))
        seconds = result.history["seconds"].to_numpy()
        print(
            f"{workers} workers: cost {result.cost!r} after {result.epochs} epochs; "
            f"{seconds.max() - seconds.min():.1f} s from the first epoch to the last; "
            f"populations identical: {populations[-1].equals(populations[0])}",
            flush=True,
        )


if __name__ == "__main__":
    main()
