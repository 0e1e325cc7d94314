"""`skerry report`."""

import os
from typing import Annotated

import skerry
from skerry.cli import options
from skerry.cli.options import option


def report(
    run: options.RunFolder,
    figures: Annotated[
        str | None, option("FORMAT", "Also write each figure as a pdf, svg or png file.")
    ] = None,
    curve: Annotated[
        list[str] | None, option("ID", "Of a screen: draw this id, part of an id, or pattern.")
    ] = None,
    out: Annotated[str | None, option("DIR", "Write into this folder. Default: RUN.")] = None,
) -> None:
    """Write report.html, one offline page on a run, even in progress. Draw a run or a screen."""
    page = skerry.report(run, out=out, figures=figures, curves=curve or ())
    if figures:
        print(f"Figures: {os.path.join(os.path.dirname(page), 'figures')}")
    print(f"Report: {page}")
