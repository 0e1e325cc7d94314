"""`skerry status`."""

from collections.abc import Callable
from typing import Annotated, Any

import typer

from skerry.cli import options
from skerry.cli.process import print_json
from skerry.wording import duration, printable


def status(
    run: options.RunFolder,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Say how far a run has come, without disturbing it."""
    from skerry.cluster.status import read_status
    from skerry.cluster.store import RunStore

    facts = read_status(RunStore(run))
    if as_json:
        print_json(facts)
        return
    forms: dict[str, Callable[[Any], str]] = {
        "state": str,
        "stop_reason": str,
        "error": printable,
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
