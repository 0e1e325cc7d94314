"""The arguments and options that commands share. Their values are checked by the Python API."""

from typing import Annotated, Any

import typer

from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted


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
        "A result.json, a run folder, a PEtab parameter table, or a JSON object of name to value. "
        "Default: a run's fitted values, or start values, or the middle of the bounds.",
    ),
]
Set = Annotated[
    list[str] | None,
    option("NAME=VALUE", "Change an input, an initial value or a parameter. May be repeated."),
]
Times = Annotated[
    str | None,
    option("LIST", "Such as 0,0.5,2,inf or FIRST:LAST:COUNT. Default: a fine grid over the data."),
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
ServerFor = Annotated[str | None, option("URL", "Run on this service, and fetch into RUN.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress.")]


def settings(texts: list[str] | None) -> dict[str, float]:
    """Read the values of `Set`."""
    values: dict[str, float] = {}
    for text in texts or ():
        name, _, number = (part.strip() for part in text.rpartition("="))
        if name in values:
            raise InputError(f"--set gives {quoted(name)} twice. Give it once.")
        try:
            values[name] = float(number if name else "")
        except ValueError:
            raise InputError(
                f"--set cannot be {quoted(text)}. Give a name and a number, as in --set k1=0.5, "
                "and repeat the option for each name."
            ) from None
    return values


def times(text: str | None) -> list[float] | None:
    """Read the value of `Times`."""
    import numpy as np

    if text is None:
        return None
    try:
        if ":" not in text:
            return [float(time) for time in text.split(",")]
        first, last, number = text.split(":")
        if 2 <= int(number) <= 1_000_000:
            return list(np.linspace(float(first), float(last), int(number)))
    except ValueError:
        pass
    raise InputError(
        f"--times cannot be {text!r}. Give a list such as 0,0.5,2, or FIRST:LAST:COUNT such as "
        "0:10:101, with a count from 2 to 1,000,000."
    )
