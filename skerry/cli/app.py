"""The `skerry` command.

Each command is a function in a module of this package, listed in `COMMANDS`. A command imports
what it needs in its own body, so that `--help` and the other commands do not wait for it.
"""

import gc
import io
import sys
from typing import Annotated

import typer

import skerry
from skerry.cli.analyze import analyze
from skerry.cli.check import check
from skerry.cli.compare import compare
from skerry.cli.evaluate import evaluate, simulate
from skerry.cli.export import export
from skerry.cli.fit import fit, resume
from skerry.cli.predict import predict
from skerry.cli.process import run
from skerry.cli.remote import cancel, fetch, submit, wait
from skerry.cli.report import report
from skerry.cli.sample import sample
from skerry.cli.screen import screen
from skerry.cli.serve import serve
from skerry.cli.slurm import SLURM_SETTINGS, slurm
from skerry.cli.status import status
from skerry.cli.steady import steady
from skerry.cli.users import users
from skerry.startup import import_quickly

COMMANDS = (
    fit,
    resume,
    analyze,
    predict,
    sample,
    compare,
    report,
    screen,
    check,
    evaluate,
    simulate,
    steady,
    export,
    status,
    serve,
    submit,
    wait,
    cancel,
    fetch,
    users,
)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in COMMANDS:
    app.command()(command)
app.command(context_settings=SLURM_SETTINGS)(slurm)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"skerry {skerry.__version__}")
        raise typer.Exit


@app.callback()
def _skerry(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Fit nonlinear biological models with island-model evolution on Ray.

    Exit codes: 0 done, 1 failed, 2 bad input, 75 interrupted and resumable.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    import_quickly()
    try:
        run(lambda: app(prog_name="skerry"))
    finally:
        gc.freeze()  # at exit there is no use in collecting
