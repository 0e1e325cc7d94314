"""`skerry evaluate` and `skerry simulate`."""

import sys
from typing import Annotated

import typer

import skerry
from skerry.cli import options
from skerry.cli.process import print_json
from skerry.console.wording import count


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
    times: options.Times = None,
    measured: Annotated[
        bool, typer.Option("--measured", help="Write a PEtab problem's simulation table.")
    ] = False,
) -> None:
    """Write the time courses of every state, flux and observable."""
    grid = options.times(times)
    table = skerry.simulate(
        problem, parameters, times=grid, set=options.settings(set), measured=measured, out=out
    )
    print(f"Wrote {count(len(table), 'row')} to {out}")
