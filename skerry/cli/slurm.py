"""`skerry slurm`."""

import shlex
import sys
from typing import Annotated

import typer

import skerry
from skerry.cli import options
from skerry.console.wording import printable
from skerry.models.core.errors import InputError

# With a short option of its own, even -h, the command would take letters out of `-pshort`.
SLURM_SETTINGS = {
    "allow_extra_args": True,
    "ignore_unknown_options": True,
    "help_option_names": ["--help"],
}


def slurm(
    context: typer.Context,
    problem: options.ProblemFile,
    out: Annotated[str, typer.Option(metavar="RUN", help="A new folder that the nodes can see.")],
    nodes: Annotated[int, typer.Option(metavar="N", help="Nodes to ask for.")],
    time: Annotated[str, typer.Option(metavar="T", help="Of each allocation, such as 12:00:00.")],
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
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue if RUN holds the same problem already.")
    ] = False,
) -> None:
    """Submit a fit as a Slurm job that requeues itself, and print the job's id.

    Other options, such as --partition or --cpus-per-task, pass through to sbatch.
    """
    if problem.startswith("-"):
        raise InputError(f"{problem} comes before PROBLEM. Put sbatch's options after it.")
    job = skerry.slurm(
        problem,
        out=out,
        nodes=nodes,
        time=time,
        sbatch=context.args,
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
        checkpoint_epochs=checkpoint_epochs,
        resume=resume,
    )
    print(job.id)
    print(printable(f"Follow it with: skerry status {shlex.quote(out)}"), file=sys.stderr)
