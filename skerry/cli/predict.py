"""`skerry predict`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from skerry.cli import options
from skerry.cli.after_fit import carried_out
from skerry.cli.options import option
from skerry.cli.process import print_json


def predict(
    run: options.RunFolder,
    out: Annotated[str | None, option("FILE", "A new .csv, .tsv or .parquet file.")] = None,
    experiment: Annotated[
        list[str] | None, option("NAME", "Only this experiment. May be repeated.")
    ] = None,
    observable: Annotated[
        list[str] | None, option("NAME", "Only this state, flux or observable. May be repeated.")
    ] = None,
    times: options.Times = None,
    set: options.Set = None,
    conditions: Annotated[
        str | None,
        option("FILE", "New experiments: a column 'experiment', and one for each input."),
    ] = None,
    data: Annotated[str | None, option("FILE", "Score measurements that were not fitted.")] = None,
    members: Annotated[int, typer.Option(metavar="N", help="Fits in the ensemble.")] = 100,
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
    workers: options.Workers = None,
    address: options.Address = None,
    server: options.ServerFor = None,
    quiet: options.Quiet = False,
) -> None:
    """Predict states, fluxes and observables, with 95% intervals from an ensemble of good fits."""
    from skerry.table_file import check_destination, write_table

    asked: dict[str, Any] = {
        "experiment": experiment,
        "observable": observable,
        "times": options.times(times),
        "set": options.settings(set),
        "conditions": conditions,
        "data": data,
        "members": members,
    }
    if out:
        check_destination(Path(out))
    found = carried_out("predict", run, asked, workers, address, server, quiet)
    if out:
        write_table(found.table, Path(out))
    if as_json:
        print_json(found.summary.model_dump(mode="json"))
    else:
        print(found, *[f"Results: {out}"] * bool(out), sep="\n")
