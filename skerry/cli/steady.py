"""`skerry steady`."""

from typing import Annotated

import typer

import skerry
from skerry.cli import options


def steady(
    source: options.Source,
    experiment: Annotated[str | None, options.option("NAME", "Default: the first.")] = None,
    parameters: options.ParametersFile = None,
    set: options.Set = None,
    out: Annotated[
        str | None, options.option("FILE", "A new .csv, .tsv, .parquet or .json file of it all.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print it all as JSON.")] = False,
) -> None:
    """Find a steady state, with its stability and logarithmic gains."""
    found = skerry.steady(
        source, parameters, experiment=experiment, set=options.settings(set), out=out
    )
    print(found.to_json() if as_json else found)
