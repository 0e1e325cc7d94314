"""`skerry slurm`."""

import shlex
import sys
from typing import Annotated, Any

import typer

import skerry
from skerry.cli import options
from skerry.cli.search_options import LIMITS, SEARCH, taking
from skerry.console.wording import printable
from skerry.models.core.errors import InputError

# With a short option of its own, even -h, the command would take letters out of `-pshort`.
SLURM_SETTINGS = {
    "allow_extra_args": True,
    "ignore_unknown_options": True,
    "help_option_names": ["--help"],
}


@taking(SEARCH | LIMITS)
def slurm(
    context: typer.Context,
    problem: options.ProblemFile,
    out: Annotated[str, typer.Option(metavar="RUN", help="A new folder that the nodes can see.")],
    nodes: Annotated[int, typer.Option(metavar="N", help="Nodes to ask for.")],
    time: Annotated[str, typer.Option(metavar="T", help="Of each allocation, such as 12:00:00.")],
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue if RUN holds the same problem already.")
    ] = False,
    **search: Any,
) -> None:
    """Submit a fit as a Slurm job that requeues itself, and print the job's id.

    Other options, such as --partition or --cpus-per-task, pass through to sbatch.
    """
    if problem.startswith("-"):
        raise InputError(f"{problem} comes before PROBLEM. Put sbatch's options after it.")
    job = skerry.slurm(
        problem, out=out, nodes=nodes, time=time, sbatch=context.args, resume=resume, **search
    )
    print(job.id)
    print(printable(f"Follow it with: skerry status {shlex.quote(out)}"), file=sys.stderr)
