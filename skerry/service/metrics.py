"""The service's figures, in Prometheus's text format."""

from collections import Counter
from collections.abc import Mapping
from typing import get_args

from skerry.service.protocol import State
from skerry.service.scheduler import Scheduler

MEDIA_TYPE = "text/plain; version=0.0.4"


def metrics(scheduler: Scheduler) -> str:
    runs = scheduler.statuses()
    states = Counter(run.state for run in runs)
    # Only running runs have series of their own, so that their number stays small.
    running = {f'{{run="{run.id}"}}': run for run in runs if run.state == "running"}
    families: list[tuple[str, str, Mapping[str, float | None]]] = [
        ("runs", "Runs in each state.", {f'{{state="{s}"}}': states[s] for s in get_args(State)}),
        ("cpus", "CPUs that runs share; 0 if the cluster is lost.", {"": scheduler.cpus()}),
        ("retries_total", "Runs queued again after a fault.", {"": scheduler.retries}),
    ]
    for field, meaning in {
        "cpus": "A run's share of the CPUs.",
        "epoch": "Epochs that all of a run's islands have finished.",
        "evaluations": "Candidates that a run has evaluated.",
        "cost": "A run's best cost.",
    }.items():
        values = {labels: getattr(run, field) for labels, run in running.items()}
        families.append((f"run_{field}", meaning, values))
    lines = []
    for name, meaning, series in families:
        kind = "counter" if name.endswith("_total") else "gauge"
        lines += [f"# HELP skerry_{name} {meaning}", f"# TYPE skerry_{name} {kind}"]
        lines += [f"skerry_{name}{labels} {n}" for labels, n in series.items() if n is not None]
    return "\n".join(lines) + "\n"
