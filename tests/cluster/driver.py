"""A search in a process of its own, for tests that signal or kill it. See `runs.driver`."""

import json
import sys

from tests.cluster.runs import Troubled, run_in, small


def show(progress):
    keys = ("epoch", "checkpoint_epoch", "workers")
    print(json.dumps({key: getattr(progress, key) for key in keys}), flush=True)


if __name__ == "__main__":
    request = json.loads(sys.argv[1])
    outcome = run_in(
        request["location"],
        small(**request["stop"]),
        Troubled(**request["trouble"]),
        on_progress=show,
        **request["options"],
    )
    end = {"stop_reason": outcome.stop_reason, "epoch": outcome.epochs, "cost": outcome.cost}
    print(json.dumps(end | {"imported": sorted({"ray", "pandas"} & set(sys.modules))}))
