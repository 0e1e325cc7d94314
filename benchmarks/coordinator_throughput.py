"""How many epoch results a second the coordinator takes in, and whether its memory grows.

The rate is of wall-clock time. It includes checkpoints, logs, pickling and the stand-in workers.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.coordinator_model import Costs, Modelled
from skerry.cluster.storage.store import RunStore


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--islands", type=int, default=1024)
    parser.add_argument("--parameters", type=int, default=166)
    parser.add_argument("--epochs", type=int, default=300)
    options = parser.parse_args()
    islands, epochs = options.islands, options.epochs
    cluster = Modelled(options.parameters, islands, islands, Costs(0.5, 0.3), epochs)
    memory = {}

    def sample(progress):
        memory.setdefault(progress.epoch, resident_megabytes())

    with tempfile.TemporaryDirectory() as folder, (store := RunStore(folder)).lock():
        began = time.perf_counter()
        outcome = cluster.search(store, sample)
        rate = len(outcome.history) / (time.perf_counter() - began)
    fifths = np.array_split([mb for epoch, mb in memory.items() if epoch < epochs], 5)
    medians = [float(np.median(fifth)) for fifth in fifths]
    print(f"{islands} islands, {options.parameters} parameters: {rate:,.0f} results a second")
    print("resident MB in each fifth of the run:", *(f"{mb:.0f}" for mb in medians))
    if rate < 500 or medians[-1] > 1.1 * max(medians[1:3]):
        raise SystemExit("below 500 results a second, or memory grew by more than a tenth")


if __name__ == "__main__":
    main()
