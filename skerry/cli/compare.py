"""`skerry compare`."""

from typing import Annotated

import typer

import skerry
from skerry.cli.process import print_json


def compare(
    runs: Annotated[list[str], typer.Argument(metavar="RUN RUN...", help="Run folders.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Rank fits of the same data by AIC and BIC."""
    found = skerry.compare(runs)
    if as_json:
        print_json(found.to_dict())
    else:
        print(found)
