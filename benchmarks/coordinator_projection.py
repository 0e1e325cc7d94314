"""Project the efficiency of islands to 4,096 cores. This is a simulation.

The real coordinator runs against a modelled cluster, with the default migration of many islands.
Take the costs of an epoch and of a call from
coordinator_ray.py, and that of a forwarded task from forwarding.py. Checkpoints, which are held to
1.5% of a run, and failures are left out.
"""

import argparse

from benchmarks.coordinator_model import Costs, Modelled
from skerry.cluster.ray.wire import FORWARDING


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parameters", type=int, default=166)
    parser.add_argument("--epoch-seconds", type=float, nargs="+", default=[5])
    parser.add_argument("--spread", type=float, default=0.2, help="of log epoch seconds")
    parser.add_argument("--call-ms", type=float, default=1.7, help="of Ray's driver, a call")
    parser.add_argument("--forwarded-ms", type=float, default=0.5, help="of the driver, a task")
    parser.add_argument("--direct", action="store_true", help="leave out the forwarders")
    parser.add_argument("--latency-ms", type=float, default=1.0, help="each way")
    parser.add_argument("--gigabits", type=float, default=10.0, help="of the coordinator's link")
    parser.add_argument("--cores", type=int, nargs="+", default=[4096])
    parser.add_argument("--epochs", type=int, default=24)
    parser.add_argument("--lag", type=int, default=4)
    parser.add_argument("--islands-a-core", type=int, default=2)
    options = parser.parse_args()
    network = (options.call_ms / 1e3, options.latency_ms / 1e3, options.gigabits * 1.25e8)
    network += (None if options.direct else FORWARDING, options.forwarded_ms / 1e3)
    print("Projected share of core time spent in epochs")
    print("cores", *(f"{seconds:g} s epochs".rjust(14) for seconds in options.epoch_seconds))
    for cores in options.cores:
        shares = []
        for seconds in options.epoch_seconds:
            costs = Costs(seconds, options.spread, *network)
            islands = options.islands_a_core * cores
            cluster = Modelled(
                options.parameters, islands, cores, costs, options.epochs, options.lag, "random"
            )
            elapsed = cluster.search().seconds
            shares.append(cluster.useful_seconds / (cores * elapsed))
        print(f"{cores:5}", *(f"{share:14.0%}" for share in shares), flush=True)


if __name__ == "__main__":
    main()
