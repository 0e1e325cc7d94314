"""`skerry.screen`."""

import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from os import PathLike
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from skerry.cluster.storage.store import RunStore
from skerry.models.core.errors import InputError
from skerry.screening.folder import SCREEN
from skerry.screening.inputs import screen_files
from skerry.screening.progress import ScreenProgress
from skerry.screening.results import TABLE
from skerry.screening.running import run_screen


def screen(
    data: object,
    *,
    out: str | PathLike[str] | None = None,
    seed: int | None = None,
    workers: int | None = None,
    address: str | None = None,
    resume: bool = False,
    progress: bool | Callable[[ScreenProgress], None] = False,
    **options: Any,
) -> pa.Table:
    """Fit every dose-response curve in a table, and return a row for each.

    `data` is a path, a data frame, an Arrow table, a mapping of headers to columns, or a list of
    those. The keywords are the options of `skerry screen`. Without `out`, nothing is kept.
    `options` are

    - for reading the table: plate_map, curve, dose, response, sd, repeat, pool, wide, doses,
      dose_scale, dose_unit, missing;
    - for normalising: plate, control, positive_control, control_column, untreated;
    - for fitting: models, preset, fixed, bounds, loss, ecx, ic50_level, bmr, threshold, fdr;
    - for comparing: compare, share.
    """
    if out is not None:
        SCREEN.refuse_occupied(RunStore(out), resume)  # before the work of reading
    elif resume:
        raise InputError("resume needs out, the folder of the screen to start or continue.")
    files = screen_files(data, seed=seed, **options)
    with tempfile.TemporaryDirectory() if out is None else nullcontext(out) as folder:
        run_screen(
            folder,
            files,
            resume=resume,
            workers=workers,
            address=address,
            progress=progress,
            for_people=out is not None,
        )
        with RunStore(folder).reader(TABLE) as file:
            return pq.ParquetFile(file).read()
