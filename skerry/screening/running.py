"""Runs or resumes the screen in a folder."""

from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from skerry.cluster.batches import BatchMap
from skerry.cluster.storage.lease import LockLost
from skerry.cluster.storage.store import RunStore
from skerry.cluster.workers.cores import Workers
from skerry.console.terminal import warn
from skerry.models.core.errors import InputError
from skerry.models.curves.noise import Noise
from skerry.models.screens.gathering import ID_PREFIX
from skerry.runs.stored import read_record
from skerry.screening.first_pass import learn_noise
from skerry.screening.folder import batch_name, claimed, has_batch, install, remove_batches
from skerry.screening.inputs import POINTS, ScreenRecipe, open_points
from skerry.screening.progress import ScreenProgress, write_status
from skerry.screening.results import write_results
from skerry.screening.summary import SUMMARY, ScreenSummary, failed_plates
from skerry.screening.worker import fit_batch, pack
from skerry.supervisor import supervised

STATUS_SECONDS = 1.0


class ScreenError(RuntimeError):
    """A screen that could not go on. Its finished batches are kept."""


def run_screen(
    out: str | PathLike[str],
    files: dict[str, bytes] | None = None,
    *,
    resume: bool = False,
    workers: Workers = None,
    address: str | None = None,
    progress: bool | Callable[[ScreenProgress], None] = False,
    for_people: bool = True,
) -> ScreenSummary:
    """Screen the `files` of `screen_files` into a folder or, without any, continue its screen.

    `files` is emptied once it is stored, to free its memory. A function for `workers` is asked
    several times a second how many the screen may hold. `for_people` adds the CSV file, the
    workbook and the page. SIGINT and SIGTERM raise `KeyboardInterrupt`, with the work saved.
    """
    store = RunStore(out)
    if files is None:
        ScreenRecipe.read(store)  # before the lock writes into what may be no screen
    with claimed(store, resume or files is None):
        if files is not None:
            install(store, files)
            files.clear()
        recipe = ScreenRecipe.read(store)
        if not store.exists(POINTS):
            raise InputError(
                f"{store.location} has no {POINTS}. Repeat its `skerry screen` with --resume."
            )
        pa.default_memory_pool().release_unused()  # of reading the table, before Ray starts
        with store.reader(POINTS) as file, supervised(progress, ScreenError) as report:
            points = open_points(file, recipe, f"{store.location}: {POINTS}")
            start = ScreenProgress(recipe.curves, 0, 0, 0.0, 0)
            return _Run(store, recipe, points, report, start).complete(workers, address, for_people)


@dataclass
class _Run:
    store: RunStore
    recipe: ScreenRecipe
    points: pq.ParquetFile
    report: Callable[[ScreenProgress], ScreenProgress]
    progress: ScreenProgress
    status_due: float = 0.0

    def complete(self, workers: Workers, address: str | None, for_people: bool) -> ScreenSummary:
        store, curves = self.store, self.recipe.curves
        try:
            if store.exists(SUMMARY):
                self.progress = replace(self.progress, fitted=curves, resumed_from=curves)
            else:
                if failed := failed_plates(self.recipe.plates):
                    warn(failed)
                noise = self._fit(workers, address)
                write_results(store, self.recipe, noise, self.points, self._report, for_people)
            remove_batches(store)
        except KeyboardInterrupt:
            self._end("interrupted")
            raise
        except Exception as error:
            with suppress(OSError, LockLost):
                self._end("failed", error=str(error))
            raise
        self._end("finished")
        return read_record(store, SUMMARY, ScreenSummary)

    def _fit(self, workers: Workers, address: str | None) -> Noise:
        points = self.points
        sizes = [points.metadata.row_group(n).num_rows for n in range(points.num_row_groups)]
        left = [number for number in range(len(sizes)) if not has_batch(self.store, number)]
        fitted = sum(sizes) - sum(sizes[number] for number in left)
        self._report(fitted=fitted, resumed_from=fitted)
        noise = learn_noise(points, self.recipe)
        columns = [name for name in points.schema_arrow.names[1:] if not name.startswith(ID_PREFIX)]
        batches = BatchMap(
            partial(fit_batch, self.recipe.options, self.recipe.seed, noise),
            lambda number: pack(points.read_row_group(number, columns, use_threads=False)),
            workers,
            address,
            warn,
        )
        self._report()
        with closing(batches.run(left)) as rounds:
            for finished in rounds:
                for number, fits in finished:
                    self.store.write(batch_name(number), fits)
                    fitted += sizes[number]
                self._report(fitted=fitted, workers=batches.remote_workers)
        self.progress = replace(self.progress, workers=0)
        return noise

    def _report(self, **changes: Any) -> None:
        self.progress = self.report(replace(self.progress, **changes))
        if self.progress.seconds >= self.status_due:
            self.status_due = self.progress.seconds + STATUS_SECONDS
            write_status(self.store, "running", self.progress)

    def _end(self, state: str, **details: str) -> None:
        write_status(self.store, state, replace(self.progress, workers=0), **details)
