"""`skerry fit` and `skerry resume`."""

import shlex
from collections.abc import Callable
from typing import Annotated, Any

import typer

import skerry
from skerry.cli import options
from skerry.cli.process import BAD_INPUT, FAILED, INTERRUPTED, stop
from skerry.cli.screen import conclude_screen
from skerry.cli.search_options import LIMITS, SEARCH, taking
from skerry.reporting import drawing


@taking(SEARCH | LIMITS)
def fit(
    problem: options.ProblemFile,
    out: Annotated[str, typer.Option(metavar="RUN", help="A new folder, or its URI, for the run.")],
    workers: options.Workers = None,
    address: options.Address = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue if RUN holds the same problem already.")
    ] = False,
    quiet: options.Quiet = False,
    **search: Any,
) -> None:
    """Calibrate a problem's parameters against its data."""
    how = {"workers": workers, "address": address, "progress": not quiet, **search}
    _conclude(out, lambda: skerry.fit(problem, out=out, resume=resume, **how))


@taking(LIMITS)
def resume(
    run: options.RunFolder,
    workers: options.Workers = None,
    address: options.Address = None,
    quiet: options.Quiet = False,
    **search: Any,
) -> None:
    """Continue a stopped or killed run. New limits are totals."""
    from skerry.cluster.storage.store import RunStore
    from skerry.runs.stored import SCREEN

    how: dict[str, Any] = {"workers": workers, "address": address, "progress": not quiet}
    if RunStore(run).exists(SCREEN):
        if set(search.values()) != {None}:
            stop(BAD_INPUT, f"error: {run} is a screen, which takes only --workers and --address.")
        return conclude_screen(run, None, **how)
    _conclude(run, lambda: skerry.resume(run, **how, **search))


def _conclude(run: str, work: Callable[[], "skerry.Result"]) -> None:
    """Do the work, print its summary, and exit with the code that says how it ended."""
    again = f"Continue with: skerry resume {shlex.quote(run)}"
    try:
        with drawing.prepared():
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
