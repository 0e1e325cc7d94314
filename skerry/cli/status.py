"""`skerry status`."""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

import skerry
from skerry.cli import options
from skerry.cli.process import print_json
from skerry.console.wording import duration, printable

if TYPE_CHECKING:
    from skerry.cluster.storage.store import RunStore


def status(
    run: Annotated[
        str | None,
        typer.Argument(metavar="[RUN or ID]", help="A run folder, or the id of a service's run."),
    ] = None,
    server: options.Server = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Say how far a run has come, without disturbing it, or list a service's runs."""
    if run is None:
        from skerry.client.display import listing

        with skerry.Client(server) as client:
            runs = client.runs()
        fields = [each.model_dump(mode="json") for each in runs]
        print(json.dumps(fields, indent=2) if as_json else listing(runs))
    elif server or (os.environ.get("SKERRY_SERVER") and not ("/" in run or os.path.isdir(run))):
        with skerry.Client(server) as client:
            _show(client.attach(run).status().model_dump(mode="json"), as_json)
    elif "/" not in run and not os.path.exists(run):
        raise skerry.InputError(
            f"There is no folder {run}. Give the one that `skerry fit --out` made or, for a run's "
            "id, give its service's URL as --server or SKERRY_SERVER."
        )
    else:
        from skerry.batch.ticket import follow
        from skerry.cluster.storage.store import RunStore

        facts = follow(store := RunStore(run))
        _show(facts | (_recoverable(store) if facts["state"] == "killed" else {}), as_json)


def _recoverable(store: "RunStore") -> dict[str, float]:
    """Return the cost that other commands find in a killed fit. The status may have been ahead."""
    from skerry.results.standing import present_record

    with suppress(skerry.InputError):
        return {"cost": present_record(store).cost}
    return {}


def _show(facts: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(facts)
        return
    forms: dict[str, Callable[[Any], str]] = {
        "state": str,
        "user": printable,
        "queue_position": "{:,}".format,
        "queue_reason": printable,
        "slurm_job": str,
        "stop_reason": printable,
        "error": printable,
        "curves": "{:,}".format,
        "fitted": "{:,}".format,
        "tasks": "{:,}".format,
        "tasks_done": "{:,}".format,
        "cost": "{:.7g}".format,
        "epoch": "{:,}".format,
        "checkpoint_epoch": "{:,}".format,
        "evaluations": "{:,}".format,
        "seconds": duration,
        "islands": "{:,}".format,
        "workers": "{:,}".format,
    }
    for key, form in forms.items():
        if facts.get(key) is not None:
            label = "search time" if key == "seconds" else key.replace("_", " ")
            print(f"{label.capitalize():<18}{form(facts[key])}")
