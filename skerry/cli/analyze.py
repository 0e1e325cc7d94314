"""`skerry analyze`."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

import skerry
from skerry.cli import options
from skerry.cli.options import option
from skerry.cli.process import FAILED, INTERRUPTED, stop
from skerry.cli.remote import work_on
from skerry.models.core.errors import InputError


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
    with resumable(server, workers, address):
        if server:
            work_on(server, "analyze", run, asked, quiet)
            found = skerry.Uncertainty.load(run)
        else:
            found = skerry.analyze(
                run, **asked, workers=workers, address=address, progress=not quiet
            )
    print(found)
    print(f"Results: {os.path.join(run, 'uncertainty.json')}")
    if found.better:
        start = shlex.quote(os.path.join(run, "better.json"))
        print(f"Go on with: skerry fit PROBLEM --start-from {start} --out NEW")


@contextmanager
def resumable(server: str | None, workers: int | None, address: str | None) -> Iterator[None]:
    """Attend work on a fit, which the same command takes up again if it is stopped."""
    if server and (workers is not None or address):
        raise InputError(
            "--workers and --address are for a local analysis. Leave them out with --server, "
            "since the service places its runs."
        )
    try:
        yield
    except KeyboardInterrupt:
        stop(INTERRUPTED, "Interrupted. The same command goes on from here.")
    except skerry.AnalysisError as error:
        stop(FAILED, f"error: {error}\nThe same command goes on from here.")
