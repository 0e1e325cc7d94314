"""`skerry sample`."""

import os
from typing import Annotated, Any

import typer

from skerry.cli import options
from skerry.cli.after_fit import carried_out
from skerry.cli.options import option


def sample(
    run: options.RunFolder,
    draws: Annotated[int, typer.Option(metavar="N", help="Draws to keep, of all chains.")] = 4000,
    chains: Annotated[int, typer.Option(metavar="N", help="Each can use one worker.")] = 4,
    seed: Annotated[int | None, option("N", "Fixes the draws. Default: the run's.")] = None,
    workers: options.Workers = None,
    address: options.Address = None,
    server: options.ServerFor = None,
    quiet: options.Quiet = False,
) -> None:
    """Draw from the posterior by MCMC. A second call resumes the chains, or extends them."""
    asked: dict[str, Any] = {"draws": draws, "chains": chains, "seed": seed}
    found = carried_out("sample", run, asked, workers, address, server, quiet)
    print(f"{found}\nResults: {os.path.join(run, 'posterior.parquet')}")
