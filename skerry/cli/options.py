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

Config = Annotated[str | None, option("FILE", "A TOML file of [search] tables. Flags beat it.")]

# Where and how to run: these change only the speed.
Workers = Annotated[
    int | None, option("N", "Ray actors; 0 stays in this process. Default: automatic.")
]
Address = Annotated[
    str | None, option("HOST:PORT", "Join this Ray cluster. Default: a private, local Ray.")
]
Server = Annotated[str | None, option("URL", "A running `skerry serve`. Default: SKERRY_SERVER.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress.")]
