"""A fit that writes a checkpoint every epoch to the S3 mock, while its status is read.

python -m benchmarks.s3_soak [--seconds 600]

It must keep its lock, be seen as running throughout, and end with the bits of a fit in memory.
"""

import argparse
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import skerry
from benchmarks.s3_mock import S3Mock
from skerry.cluster.search.journal import read_history
from skerry.cluster.search.status import read_status
from skerry.cluster.storage.store import RunStore

PROBLEM = Path(__file__).parents[1] / "examples/chain/problem.toml"
SEARCH = {"seed": 1, "islands": 2, "workers": 0}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    seconds = parser.parse_args().seconds
    with S3Mock() as s3:
        store, seen = RunStore(s3.uri("soak")), Counter()
        limits = {"max-seconds": seconds, "max-epochs": 10**9, "checkpoint-epochs": 1}
        options = [f"--{key}={value}" for key, value in (SEARCH | limits).items()]
        command = [sys.executable, "-m", "skerry", "fit", PROBLEM, "--out", store.location]
        with subprocess.Popen([*command, *options, "--quiet"], stdout=subprocess.DEVNULL) as fit:
            while fit.poll() is None:
                if store.exists("status.json"):
                    seen[read_status(store)["state"]] += 1
                    read_history(store)
                time.sleep(0.5)
        print(f"Exit code {fit.returncode}. States seen: {dict(seen)}.")
        print(f"{s3.requests.total():,} requests: {dict(s3.requests)}.")
        assert fit.returncode == 0
        assert seen.keys() <= {"running", "finished"}
        stored = skerry.Result.load(store.location)
    print(f"{stored.epochs:,} epochs in {stored.seconds:.0f} s, stopped by {stored.stop_reason}.")
    calm = skerry.fit(PROBLEM, max_epochs=stored.epochs, **SEARCH)
    assert stored.history.drop_columns("seconds") == calm.history.drop_columns("seconds")
    assert stored.migrations == calm.migrations
    print("Its history and migrations are those of a fit in memory, bit for bit.")


if __name__ == "__main__":
    main()
