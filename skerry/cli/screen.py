"""`skerry screen`."""

import shlex
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from skerry.cli import options
from skerry.cli.options import option
from skerry.cli.process import FAILED, INTERRUPTED, stop
from skerry.cli.remote import screen_on
from skerry.models.core.errors import InputError

Texts = list[str] | None


def screen(
    data: Annotated[
        list[str],
        typer.Argument(metavar="DATA...", help="Tables or plates, as CSV, Excel or Parquet files."),
    ],
    out: Annotated[str, typer.Option(metavar="DIR", help="A new folder, or its URI.")],
    plate_map: Annotated[Texts, option("FILE", "What each well holds: grids or a table.")] = None,
    curve: Annotated[Texts, option("COLUMN", "An id column. Repeat for several.")] = None,
    dose: Annotated[Texts, option("COLUMN", "The doses, or a column for each response.")] = None,
    response: Annotated[
        Texts, option("COLUMN", "The responses. Repeat for replicates, or use * and ?.")
    ] = None,
    sd: Annotated[Texts, option("COLUMN", "Weight each response by this sd.")] = None,
    repeat: Annotated[Texts, option("COLUMN", "Names independent repeats, such as days.")] = None,
    pool: Annotated[Texts, option("COLUMN", "Take this column's values for replicates.")] = None,
    wide: Annotated[bool, typer.Option("--wide", help="Each response column is a curve.")] = False,
    doses: Annotated[
        str | None,
        option("LIST", "Each row is a curve, with doses such as 0,0.1,1, `headers` or `above`."),
    ] = None,
    dose_scale: Annotated[str | None, option("SCALE", "linear, log10, log2 or ln.")] = None,
    dose_unit: Annotated[str | None, option("UNIT", "Such as nM, if the table has none.")] = None,
    missing: Annotated[Texts, option("TEXT", "Also read this text as no value.")] = None,
    control: Annotated[Texts, option("NAME", "Normalise to the vehicle of this name.")] = None,
    positive_control: Annotated[
        Texts, option("NAME", "Give percent: the vehicle is 100, and this is 0.")
    ] = None,
    control_column: Annotated[
        str | None, option("COLUMN", "Where the controls are named. Default: the ids.")
    ] = None,
    plate: Annotated[Texts, option("COLUMN", "The plate. Default: a column `plate`.")] = None,
    untreated: Annotated[
        float | None, option("RESPONSE", "With no drug, for data that are normalised already.")
    ] = None,
    models: Annotated[
        str | None, option("NAMES", "Of flat,exponential,hill3,hill,hill5,bell. Default: all.")
    ] = None,
    preset: Annotated[str | None, option("NAME", "`paper` runs EADRM as published.")] = None,
    fix: Annotated[Texts, option("NAME=VALUE", "Fix a parameter, as in emin=0.")] = None,
    bound: Annotated[
        Texts, option("NAME=LOW:HIGH", "Bound a parameter, as in emax=80:120 or emin=0:.")
    ] = None,
    compare: Annotated[
        str | None, option("COLUMN=VALUE", "Compare each EC50 with that of the curve of this id.")
    ] = None,
    share: Annotated[
        Texts, option("NAMES", "Of emin,emax,slope: fit these in common to the compared curves.")
    ] = None,
    bmr: Annotated[
        str | None, option("CHANGE", "At the benchmark dose, such as 10% or 15. Default: 1sd.")
    ] = None,
    loss: Annotated[str | None, option("NAME", "squares, or robust to discount outliers.")] = None,
    ecx: Annotated[str | None, option("LIST", "Percentages of effect. Default: 10,90.")] = None,
    ic50_level: Annotated[
        float | None, option("RESPONSE", "Of the absolute IC50. Default: half of a full effect.")
    ] = None,
    threshold: Annotated[
        float | None, option("EFFECT", "The least that is active. Default: 3 times the noise.")
    ] = None,
    fdr: Annotated[float | None, option("RATE", "Of the active calls. Default: 0.05.")] = None,
    seed: Annotated[int | None, option("N", "Fixes the result. Default: 0.")] = None,
    workers: options.Workers = None,
    address: options.Address = None,
    server: Annotated[str | None, option("URL", "Run on this service, and fetch DIR.")] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue if DIR holds the same screen already.")
    ] = False,
    quiet: options.Quiet = False,
) -> None:
    """Fit every dose-response curve in a table such as curve,dose,response, or on plates."""
    how: dict[str, Any] = {
        "seed": seed,
        "plate_map": plate_map,
        "dose_unit": dose_unit,
        "compare": compare,
        "share": share,
        "bmr": bmr,
        "curve": curve,
        "dose": dose,
        "response": response,
        "sd": sd,
        "repeat": repeat,
        "pool": pool,
        "untreated": untreated,
        "wide": wide,
        "doses": doses,
        "dose_scale": dose_scale,
        "missing": missing,
        "control": control,
        "positive_control": positive_control,
        "control_column": control_column,
        "plate": plate,
        "models": models,
        "preset": preset,
        "fixed": _settings("--fix", fix, "emin=0", float),
        "bounds": _settings("--bound", bound, "emax=80:120", _interval),
        "loss": loss,
        "ecx": None if ecx is None else ecx.replace(",", " ").split(),
        "ic50_level": ic50_level,
        "threshold": threshold,
        "fdr": fdr,
    }
    if server:
        if workers is not None or address or resume:
            raise InputError(
                "--workers, --address and --resume are for a local screen. Leave them out with "
                "--server, since the service places and resumes its runs."
            )
        return screen_on(server, data, out, how, quiet)

    def read() -> dict[str, bytes]:
        from skerry.cluster.storage.store import RunStore
        from skerry.screening.folder import SCREEN
        from skerry.screening.inputs import screen_files

        SCREEN.refuse_occupied(RunStore(out), resume)  # before the work of reading
        if not quiet and sys.stderr.isatty():
            print("Reading the table", end="\r", file=sys.stderr)
        return screen_files(data, **how)

    conclude_screen(out, read, resume=resume, workers=workers, address=address, progress=not quiet)


def conclude_screen(out: str, read: Callable[[], dict[str, bytes]] | None, **how: Any) -> None:
    """Run a screen, or with nothing to read continue one, and exit as it ended."""
    again = f"Continue with: skerry resume {shlex.quote(out)}"
    files = None
    try:
        from skerry.screening.running import ScreenError, run_screen

        files = read() if read else None
        summary = run_screen(out, files, **how)
    except KeyboardInterrupt:
        is_stored = not read or files == {}
        stop(INTERRUPTED, f"Interrupted. {again if is_stored else 'Repeat it with --resume.'}")
    except ScreenError as error:
        stop(FAILED, f"error: {error}\n{again}")
    names = ["curves.html", "curves.xlsx", "curves.csv", "curves.parquet", *summary.files()]
    print(f"{summary}\nResults     {out}: {', '.join(names)}")


def _settings(flag: str, given: Texts, example: str, read: Callable[[str], Any]) -> dict[str, Any]:
    found = {}
    for item in ",".join(given).split(",") if given else ():
        name, _, value = item.partition("=")
        try:
            found[name.strip().lower()] = read(value)
        except ValueError:
            raise InputError(f"{flag} {item!r} cannot be read. Write it as {example}.") from None
    return found


def _interval(text: str) -> tuple[float | None, float | None]:
    low, high = (float(end) if end.strip() else None for end in text.split(":"))
    return low, high
