"""The commands that talk to a service: `submit`, `wait`, `cancel`, `fetch`, and `--server`."""

import math
import shlex
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

import skerry
from skerry.cli import options
from skerry.cli.options import option
from skerry.cli.process import INTERRUPTED, stop
from skerry.cli.search_options import LIMITS, SEARCH, taking

if TYPE_CHECKING:
    from skerry.client.run import Run

RunId = Annotated[str, typer.Argument(metavar="ID", help="The id that `submit` printed.")]


@taking(SEARCH | LIMITS)
def submit(
    problem: options.ProblemFile,
    server: options.Server = None,
    id: Annotated[
        str | None, option("NAME", "Name the run. The same command again then adds none.")
    ] = None,
    **search: Any,
) -> None:
    """Queue a fit on a service, and print its id."""
    with skerry.Client(server) as client:
        print(client.submit(problem, id=id, **search).id)


def wait(
    id: RunId,
    server: options.Server = None,
    timeout: Annotated[float, option("S", "Give up after this long, with code 75.")] = math.inf,
    quiet: options.Quiet = False,
) -> None:
    """Wait for a run on a service to end, and print its result."""
    with skerry.Client(server) as client:
        _follow(client.attach(id), timeout, quiet)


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


def screen_on(server: str, data: object, out: str, how: dict[str, Any], quiet: bool) -> None:
    """Screen a table on a service, and fetch the folder."""
    from skerry.client.unpacking import check_vacant
    from skerry.cluster.storage.store import RunStore

    check_vacant(RunStore(out))
    with skerry.Client(server) as client:
        run = client.screen(data, **how)
        print(f"Submitted as {run.id}", file=sys.stderr)
        _follow(run, math.inf, quiet)
        try:
            run.fetch(out)
        except (skerry.InputError, OSError):
            print(f"To collect the results: skerry fetch {run.id} --out DIR", file=sys.stderr)
            raise
    print(f"Results     {out}")


def work_on(server: str, command: str, folder: str, asked: dict[str, Any], quiet: bool) -> None:
    """Have a service analyse, predict or sample, and fetch the findings into the run folder."""
    with skerry.Client(server) as client:
        run = getattr(client, command)(folder, **asked)
        again = f"skerry fetch {run.id} --out {shlex.quote(folder)}"
        print(f"Submitted as {run.id}. If you stop waiting: {again}", file=sys.stderr)
        _follow(run, math.inf, quiet, is_shown=False)
        run.fetch(folder)


def _follow(run: "Run", timeout: float, quiet: bool, is_shown: bool = True) -> None:
    """Wait for a run, print its summary, and exit unless it finished."""
    try:
        status = run.wait(timeout, progress=not quiet)
    except TimeoutError as error:
        stop(INTERRUPTED, str(error))
    except KeyboardInterrupt:
        stop(INTERRUPTED, f"Run {run.id} goes on. `skerry wait`, `fetch` and `cancel` take its id.")
    if (is_shown or status.state != "finished") and (summary := run.summary()):
        print(summary)
    if status.state != "finished":
        raise skerry.RunError(status)
