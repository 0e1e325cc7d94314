"""The arguments and options that commands share. Their values are checked by the Python API."""

from typing import Annotated, Any

import typer


def option(metavar: str, description: str) -> Any:
    return typer.Option(metavar=metavar, help=description, show_default=False)


ProblemFile = Annotated[
    str,
    typer.Argument(metavar="PROBLEM", help="A problem file (.toml) or a PEtab problem (.yaml)."),
]
Source = Annotated[
    str, typer.Argument(metavar="SOURCE", help="A problem, or a run folder for its result.")
]
RunFolder = Annotated[str, typer.Argument(metavar="RUN", help="A run folder, or its URI.")]
ParametersFile = Annotated[
    str | None,
    option(
        "FILE",
        "A result.json, a run folder, or a JSON object of name to value. "
        "Default: a run's fitted values, or start values, or the middle of the bounds.",
    ),
]

# What to search: these change the result.
Seed = Annotated[int | None, option("N", "Fixes the result. Default: a new one, recorded.")]
Algorithm = Annotated[
    str | None, option("NAMES", "mga, eadrm, cmaes, de, or a list such as mga,de for the islands.")
]
Islands = Annotated[int | None, option("N", "Populations. Default: chosen from the problem.")]
Preset = Annotated[str | None, option("NAME", "Follow a paper: mga-paper or eadrm-paper.")]
Sparse = Annotated[
    bool, typer.Option("--sparse", help="Prune the kinetic orders that the data do not need.")
]
Config = Annotated[str | None, option("FILE", "A TOML file of [search] tables. Flags beat it.")]
StartFrom = Annotated[str | None, option("RUN", "Seed islands from a run, by parameter name.")]

# When to stop.
Target = Annotated[float | None, option("COST", "Stop at this cost or below.")]
MaxEpochs = Annotated[int | None, option("N", "Stop after this many epochs in all.")]
MaxEvaluations = Annotated[int | None, option("N", "Stop after this many evaluations in all.")]
MaxSeconds = Annotated[float | None, option("S", "Stop after this much search time in all.")]

# Where and how to run: these change only the speed.
Workers = Annotated[
    int | None, option("N", "Ray actors; 0 stays in this process. Default: automatic.")
]
Address = Annotated[
    str | None, option("HOST:PORT", "Join this Ray cluster. Default: a private, local Ray.")
]
CheckpointEpochs = Annotated[
    int | None, option("N", "Checkpoint every N epochs. Default: every few seconds.")
]
Server = Annotated[str | None, option("URL", "A running `skerry serve`. Default: SKERRY_SERVER.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress.")]


def algorithm_names(option: str | None) -> list[str] | None:
    return None if option is None else [name.strip().lower() for name in option.split(",")]
