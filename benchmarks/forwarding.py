"""What a task costs Ray's driver, called directly and through a forwarder. Linux only.

Real Ray actors return at once, and exchange as many bytes as an epoch does. Each has several tasks
in flight, and so stands for several workers.
"""

import argparse
import os
import time
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path
from queue import SimpleQueue

import cloudpickle
import numpy as np

from benchmarks.coordinator_ray import cpu_seconds
from benchmarks.service_process import descendants
from skerry.cluster.batches import BatchJob
from skerry.cluster.ray.remote import RayExecutor
from skerry.cluster.ray.wire import FORWARDING, Launch
from skerry.cluster.workers.executor import Broken, Done, Joined

WORKERS = 4
PLANS = {
    "direct": replace(FORWARDING, above_workers=WORKERS),
    "forwarded": replace(FORWARDING, above_workers=0, direct_calls=1e-3, forwarders=1),
}


def cpu():
    """Return the CPU seconds of the driver, and of its forwarders."""
    (driver,) = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    titles = {pid: Path(f"/proc/{pid}/cmdline").read_text() for pid in descendants(int(driver))}
    forwarders = [pid for pid, title in titles.items() if "Forwarder" in title]
    return np.array([cpu_seconds(driver), sum(map(cpu_seconds, forwarders))])


def measure(plan, depths, size, seconds):
    """Yield the tasks a second, and the two shares of a core, with each depth of tasks."""
    events, tickets = SimpleQueue(), count()
    launch = Launch(cloudpickle.dumps(BatchJob(bytes)), None, WORKERS, WORKERS, None, plan)

    def await_one(kind):
        while not isinstance(event := events.get(timeout=300), kind):
            if isinstance(event, Broken):
                raise SystemExit(event.cause)
        return event.worker

    with closing(RayExecutor(launch, events)) as executor:
        workers = [await_one(Joined) for _ in range(WORKERS)]

        def run(depth):
            before, began, done = cpu(), time.monotonic(), 0
            for worker in workers * depth:
                executor.submit(worker, next(tickets), [bytes(size)])
            while done < depth * WORKERS:
                worker = await_one(Done)
                if time.monotonic() < began + seconds:
                    executor.submit(worker, next(tickets), [bytes(size)])
                else:
                    done += 1
            return cpu() - before, time.monotonic() - began

        run(1)  # in which the forwarder starts
        for depth in depths:
            first = next(tickets)
            spent, elapsed = run(depth)
            yield (next(tickets) - first - 1) / elapsed, *spent / elapsed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--depths", type=int, nargs="+", default=[1, 4, 16])
    parser.add_argument("--bytes", type=int, default=15_000, help="each way")
    parser.add_argument("--seconds", type=float, default=8)
    options = parser.parse_args()
    print("route      tasks/s  driver's CPU  ms a task  forwarder's ms a task")
    for name, plan in PLANS.items():
        for rate, driver, other in measure(plan, options.depths, options.bytes, options.seconds):
            costs = f"{1e3 * driver / rate:10.2f} {1e3 * other / rate:22.2f}"
            print(f"{name:10} {rate:7.0f} {driver:13.1%} {costs}", flush=True)


if __name__ == "__main__":
    main()
