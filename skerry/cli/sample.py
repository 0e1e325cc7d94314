"""`skerry sample`."""

import os
from typing import Annotated, Any

import typer

import skerry
from skerry.cli import options
from skerry.cli.analyze import resumable
from skerry.cli.options import option
from skerry.cli.remote import work_on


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
    with resumable(server, workers, address):
        if server:
            work_on(server, "sample", run, asked, quiet)
            found = skerry.Posterior.load(run)
        else:
            found = skerry.sample(
                run, **asked, workers=workers, address=address, progress=not quiet
            )
    print(f"{found}\nResults: {os.path.join(run, 'posterior.parquet')}")
