"""Prints a Ray cluster's number of CPUs every second, until its input closes or the head dies."""

import os
import sys
import threading
import time

from skerry.cluster.ray.relay import join


def _end_with_input() -> None:
    os.read(0, 1)
    os._exit(0)


def main(address: str) -> None:
    threading.Thread(target=_end_with_input, daemon=True).start()
    report = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Ray prints to standard output too
    try:
        join(address)
        import ray

        while True:
            print(int(ray.cluster_resources().get("CPU", 0)), file=report)
            time.sleep(1)
    except Exception as error:
        print("cannot be reached:", *str(error).split(), file=report)
    os._exit(1)


if __name__ == "__main__":
    main(sys.argv[1])
