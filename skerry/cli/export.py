"""`skerry export`."""

from typing import Annotated

import typer

import skerry
from skerry.cli.options import option
from skerry.cli.process import skip_pandas


def export(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A problem, or a run folder for its result.")
    ],
    out: Annotated[
        str,
        option(
            "PATH",
            "A new .xml file for SBML, a new .tsv file for a PEtab parameter table, or a folder "
            "for a whole PEtab problem.",
        ),
    ],
    parameters: Annotated[
        str | None,
        option("FILE", "The values to write, as in evaluate. Default: fitted, or start values."),
    ] = None,
    experiment: Annotated[
        str | None, option("NAME", "The experiment that an SBML model runs, if there are several.")
    ] = None,
) -> None:
    """Write a problem or a result as SBML or PEtab."""
    skip_pandas()
    print(f"Wrote {skerry.export(source, out, parameters, experiment=experiment)}")
