"""`skerry fit` and `skerry resume`."""

import shlex
from collections.abc import Callable
from typing import Annotated

import typer

import skerry
from skerry.cli import options
from skerry.cli.process import BAD_INPUT, FAILED, INTERRUPTED, skip_pandas, stop
from skerry.cli.screen import conclude_screen


def fit(
    problem: options.ProblemFile,
    out: Annotated[str, typer.Option(metavar="RUN", help="A new folder, or its URI, for the run.")],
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
    workers: options.Workers = None,
    address: options.Address = None,
    checkpoint_epochs: options.CheckpointEpochs = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue if RUN holds the same problem already.")
    ] = False,
    quiet: options.Quiet = False,
) -> None:
    """Calibrate a problem's parameters against its data."""
    _conclude(
        out,
        lambda: skerry.fit(
            problem,
            out=out,
            seed=seed,
            algorithm=options.algorithm_names(algorithm),
            islands=islands,
            preset=preset,
            sparse=sparse,
            config=config,
            start_from=start_from,
            target=target,
            max_epochs=max_epochs,
            max_evaluations=max_evaluations,
            max_seconds=max_seconds,
            workers=workers,
            address=address,
            checkpoint_epochs=checkpoint_epochs,
            resume=resume,
            progress=not quiet,
        ),
    )


def resume(
    run: options.RunFolder,
    target: options.Target = None,
    max_epochs: options.MaxEpochs = None,
    max_evaluations: options.MaxEvaluations = None,
    max_seconds: options.MaxSeconds = None,
    workers: options.Workers = None,
    address: options.Address = None,
    checkpoint_epochs: options.CheckpointEpochs = None,
    quiet: options.Quiet = False,
) -> None:
    """Continue a stopped or killed run. New limits are totals."""
    from skerry.cluster.storage.store import RunStore
    from skerry.runs.stored import SCREEN

    if RunStore(run).exists(SCREEN):
        if {target, max_epochs, max_evaluations, max_seconds, checkpoint_epochs} != {None}:
            stop(BAD_INPUT, f"error: {run} is a screen, which takes only --workers and --address.")
        return conclude_screen(run, None, workers=workers, address=address, progress=not quiet)
    _conclude(
        run,
        lambda: skerry.resume(
            run,
            target=target,
            max_epochs=max_epochs,
            max_evaluations=max_evaluations,
            max_seconds=max_seconds,
            workers=workers,
            address=address,
            checkpoint_epochs=checkpoint_epochs,
            progress=not quiet,
        ),
    )


def _conclude(run: str, work: Callable[[], "skerry.Result"]) -> None:
    """Do the work, print its summary, and exit with the code that says how it ended."""
    again = f"Continue with: skerry resume {shlex.quote(run)}"
    try:
        skip_pandas()
        from skerry.reporting.summary import summarise

        result = work()
    except KeyboardInterrupt:  # before the search began, or after it ended
        stop(INTERRUPTED, "Interrupted. `skerry fit --resume` starts or continues the run.")
    except skerry.FitError as error:
        print(summarise(error.result))
        stop(FAILED, f"error: {error}\n{again}")
    print(f"{summarise(result)}\nRun folder: {run}")
    if result.stop_reason == "interrupted":
        stop(INTERRUPTED, again)
