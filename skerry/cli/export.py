"""`skerry export`."""

from typing import Annotated

import skerry
from skerry.cli import options
from skerry.cli.options import option


def export(
    source: options.Source,
    out: Annotated[
        str,
        option(
            "PATH",
            "A new .xml file for SBML, a new .tsv file for a PEtab parameter table, or a folder "
            "for a whole PEtab problem.",
        ),
    ],
    parameters: options.ParametersFile = None,
    experiment: Annotated[
        str | None, option("NAME", "The experiment that the SBML model is to run.")
    ] = None,
) -> None:
    """Write a problem or a result as SBML or PEtab."""
    print(f"Wrote {skerry.export(source, out, parameters, experiment=experiment)}")
