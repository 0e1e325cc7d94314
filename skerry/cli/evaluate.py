"""`skerry evaluate` and `skerry simulate`."""

import sys
from typing import Annotated

import typer

import skerry
from skerry.cli import options
from skerry.cli.process import print_json
from skerry.console.wording import count
from skerry.models.core.errors import InputError


def evaluate(
    problem: options.Source, parameters: options.ParametersFile = None, set: options.Set = None
) -> None:
    """Print the cost at given parameters, as JSON."""
    from skerry.diagnosis import first_failure
    from skerry.parameters import problem_at

    loaded, x = problem_at(problem, parameters, options.settings(set))
    score = loaded.evaluate(x)
    print_json(vars(score) | {"status": score.status.name.lower()})
    if score.status.name != "OK":
        print(f"The cost is infinite: {first_failure(loaded, x)}.", file=sys.stderr)


def simulate(
    problem: options.Source,
    out: Annotated[str, typer.Option(metavar="FILE", help="A new .csv, .tsv or .parquet file.")],
    parameters: options.ParametersFile = None,
    set: options.Set = None,
    times: Annotated[
        str | None,
        typer.Option(
            metavar="LIST",
            help="Such as 0,0.5,2, or FIRST:LAST:COUNT. Default: a fine grid over the data.",
        ),
    ] = None,
    measured: Annotated[
        bool, typer.Option("--measured", help="Write a PEtab problem's simulation table.")
    ] = False,
) -> None:
    """Write the time courses of every state, flux and observable."""
    grid = None if times is None else _times(times)
    table = skerry.simulate(
        problem, parameters, times=grid, set=options.settings(set), measured=measured, out=out
    )
    print(f"Wrote {count(len(table), 'row')} to {out}")


def _times(text: str) -> list[float]:
    import numpy as np

    try:
        if ":" not in text:
            return [float(time) for time in text.split(",")]
        first, last, number = text.split(":")
        if 2 <= int(number) <= 1_000_000:
            return list(np.linspace(float(first), float(last), int(number)))
    except ValueError:
        pass
    raise InputError(
        f"--times cannot be {text!r}. Give a list such as 0,0.5,2, or FIRST:LAST:COUNT such as "
        "0:10:101, with a count from 2 to 1,000,000."
    )
