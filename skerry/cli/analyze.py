"""`skerry analyze`."""

import os
import shlex
from typing import Annotated, Any

import typer

from skerry.cli import options
from skerry.cli.after_fit import carried_out
from skerry.cli.options import option


def analyze(
    run: options.RunFolder,
    profiles: Annotated[bool, typer.Option("--profiles", help="Profile every parameter.")] = False,
    profile: Annotated[
        list[str] | None, option("NAME", "Profile this parameter. Repeat for several.")
    ] = None,
    bootstrap: Annotated[int, option("N", "Refit to N simulated data sets.")] = 0,
    seeds: Annotated[int, option("N", "Repeat the whole search from N other seeds.")] = 0,
    leave_out: Annotated[
        bool, typer.Option("--leave-out", help="Predict each experiment from the others.")
    ] = False,
    workers: options.Workers = None,
    address: options.Address = None,
    server: options.ServerFor = None,
    quiet: options.Quiet = False,
) -> None:
    """Say how far a fit can be trusted. A second call adds to the first, or resumes it."""
    asked: dict[str, Any] = {
        "profiles": profiles or profile or False,
        "bootstrap": bootstrap,
        "seeds": seeds,
        "leave_out": leave_out,
    }
    found = carried_out("analyze", run, asked, workers, address, server, quiet)
    print(found)
    print(f"Results: {os.path.join(run, 'uncertainty.json')}")
    if found.better:
        start = shlex.quote(os.path.join(run, "better.json"))
        print(f"Go on with: skerry fit PROBLEM --start-from {start} --out NEW")
