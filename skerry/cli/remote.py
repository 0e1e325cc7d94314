"""The commands that talk to a service: `submit`, `wait`, `cancel` and `fetch`."""

import math
from typing import Annotated, Any

import typer

import skerry
from skerry.cli import options
from skerry.cli.options import option
from skerry.cli.process import INTERRUPTED, skip_pandas, stop

RunId = Annotated[str, typer.Argument(metavar="ID", help="The id that `submit` printed.")]


def submit(
    problem: options.ProblemFile,
    server: options.Server = None,
    id: Annotated[
        str | None, option("NAME", "Name the run. The same command again then adds none.")
    ] = None,
    seed: options.Seed = None,
    algorithm: options.Algorithm = None,
    islands: options.Islands = None,
    preset: options.Preset = None,
    sparse: options.Sparse = False,
    config: options.Config = None,
    start_from: options.StartFrom = None,
    target: options.Target = None,
    max_epochs: options.MaxEpochs = None,
    max_evaluations: options.MaxEvaluations = None,
    max_seconds: options.MaxSeconds = None,
    checkpoint_epochs: options.CheckpointEpochs = None,
) -> None:
    """Queue a fit on a service, and print its id."""
    keywords: dict[str, Any] = dict(locals(), algorithm=options.algorithm_names(algorithm))
    with skerry.Client(keywords.pop("server")) as client:
        skip_pandas()
        print(client.submit(**keywords).id)


def wait(
    id: RunId,
    server: options.Server = None,
    timeout: Annotated[float, option("S", "Give up after this long, with code 75.")] = math.inf,
    quiet: options.Quiet = False,
) -> None:
    """Wait for a run on a service to end, and print its result."""
    with skerry.Client(server) as client:
        try:
            run = client.attach(id)
            run.wait(timeout, progress=not quiet)
        except TimeoutError as error:
            stop(INTERRUPTED, str(error))
        except KeyboardInterrupt:
            stop(INTERRUPTED, f"The run goes on. To stop it: skerry cancel {id}")
        skip_pandas()
        from skerry.summary import summarise

        try:
            print(summarise(run.result()))
        except skerry.RunError as error:
            if error.result:
                print(summarise(error.result))
            raise


def cancel(id: RunId, server: options.Server = None) -> None:
    """Stop a run on a service. Its best result so far can still be fetched."""
    with skerry.Client(server) as client:
        print(f"{id}: {client.attach(id).cancel().state}")


def fetch(
    id: RunId,
    out: Annotated[str, option("RUN", "A new folder, or its URI, for the copy.")],
    server: options.Server = None,
) -> None:
    """Copy a run's folder from a service, as it is now."""
    with skerry.Client(server) as client:
        run = client.attach(id)
        state = run.status().state
        run.fetch(out)
    print(f"Run folder: {out}" + ("" if state == "finished" else f" (of a run that is {state})"))
