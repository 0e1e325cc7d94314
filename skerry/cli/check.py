"""`skerry check`."""

from typing import Annotated

import typer

import skerry
from skerry.cli import options


def check(
    problem: options.ProblemFile,
    cores: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Project the gain from this many cores, by timing a few steps."
        ),
    ] = None,
    config: options.Config = None,
) -> None:
    """Validate a problem, and advise on islands and memory."""
    print(skerry.check(problem, cores=cores, config=config))
