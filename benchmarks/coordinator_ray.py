"""Measure a real search in process, on one Ray worker and on two, with checkpoints.

Every run does the same epochs. The clock starts once all its workers are up. Linux only.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np

from skerry.cluster.search.job import EpochHost, EpochTask, SearchJob
from skerry.cluster.search.run import search
from skerry.cluster.storage.store import RunStore
from skerry.cluster.workers.blas import one_thread
from skerry.islands.core.settings import SearchSettings, StopSettings
from skerry.islands.plan import resolve
from skerry.models.problem import Problem


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(problem, settings, workers):
    """Map each epoch to the wall-clock time, and the CPU time of the coordinator and the relay."""
    marks = {}

    def mark(progress):
        if progress.workers == workers and progress.epoch not in marks:
            children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
            relay = sum(map(cpu_seconds, children))
            marks[progress.epoch] = np.array([time.perf_counter(), time.process_time(), relay])

    with tempfile.TemporaryDirectory() as folder, (store := RunStore(folder)).lock():
        search(problem, settings, seed=1, workers=workers, store=store, on_progress=mark)
    return marks


def epoch_seconds(problem, settings):
    """Time two epochs of each of two islands, after the epoch that founds them."""
    host = EpochHost(SearchJob(problem, settings, 1))
    tasks = [
        EpochTask(island, epoch, None, None, False) for epoch in range(3) for island in range(2)
    ]
    with one_thread():
        return np.array([host.run([task])[0].seconds for task in tasks])[2:]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem")
    parser.add_argument("--seconds", type=float, default=60, help="of work in each run, roughly")
    options = parser.parse_args()
    problem = Problem.load(options.problem)
    settings = resolve(SearchSettings(), problem)
    seconds = epoch_seconds(problem, settings).mean()
    epochs = max(6, round(options.seconds / (seconds * settings.islands)))
    settings = settings.model_copy(update={"stop": StopSettings(max_epochs=epochs)})
    print(f"{settings.islands} islands, {epochs} epochs of about {seconds:.3g} s", flush=True)
    runs = [measure(problem, settings, workers) for workers in range(3)]
    first = max(2, *(min(marks) + 1 for marks in runs))
    rates = []
    for workers, marks in enumerate(runs):
        start = min(epoch for epoch in marks if epoch >= first)
        wall, coordinator, relay = marks[epochs] - marks[start]
        results = settings.islands * (epochs - start)
        rates.append(results / wall)
        line = f"{workers} workers: {rates[-1]:.2f} epochs a second"
        if workers:
            line += (
                f"; coordination takes {(coordinator + relay) / (workers * wall):.1%} of their time"
                f", of which Ray's driver {1e3 * relay / results:.2f} ms an epoch"
            )
        print(line)
    print(f"two workers give {rates[2] / rates[1]:.2f} times the throughput of one")


if __name__ == "__main__":
    main()
