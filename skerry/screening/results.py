"""The last pass over a screen: calls the active curves, and writes the results."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from numpy.typing import NDArray

from skerry.cluster.storage.store import RunStore
from skerry.cluster.storage.tables import column
from skerry.models.core.arrays import Bools, Floats
from skerry.models.curves.calls import JUDGED, call_active
from skerry.models.curves.noise import Noise
from skerry.models.curves.options import CurveOptions
from skerry.models.screens.plates import Plate
from skerry.models.tables.buffers import text_column
from skerry.runs.stored import encoded
from skerry.screening.folder import read_batch
from skerry.screening.inputs import ScreenRecipe
from skerry.screening.page import Page
from skerry.screening.rows import numbers, result_rows, without_nan
from skerry.screening.summary import SUMMARY, ScreenSummary
from skerry.screening.workbook import workbook
from skerry.table_file import inert

TABLE, CSV, WORKBOOK, PAGE = "curves.parquet", "curves.csv", "curves.xlsx", "curves.html"
PLATES = "plates.csv"

BATCHES_AT_ONCE = 20  # which is also a row group of curves.parquet
# The page and the workbook are for reading, so they hold no more than this.
MOST_SHOWN, MOST_SHOWN_POINTS = 20_000, 2_000_000


def write_results(
    store: RunStore,
    recipe: ScreenRecipe,
    noise: Noise,
    points: pq.ParquetFile,
    report: Callable[[], None],
    for_people: bool,
) -> None:
    """Write summary.json last, since it marks the screen as finished. `report` may raise."""
    batches = range(points.num_row_groups)
    active, q_value, shown = _judge(store, batches, recipe.options)
    summary, page = ScreenSummary.begin(recipe, noise, int(shown.sum())), Page()
    with ExitStack() as stack:
        sink = stack.enter_context(store.writer(TABLE))
        text = stack.enter_context(store.writer(CSV)) if for_people else None
        parquet = None
        for first in batches[::BATCHES_AT_ONCE]:
            report()
            group = list(batches[first : first + BATCHES_AT_ONCE])
            own = points.read_row_groups(group, use_threads=False)
            fits = pa.concat_tables(read_batch(store, number) for number in group)
            span = slice(summary.curves, summary.curves + len(fits))
            rows = result_rows(own, fits, {"q_value": q_value[span], "active": active[span]})
            summary.add(rows)
            parquet = parquet or stack.enter_context(
                pq.ParquetWriter(sink, rows.schema, compression="zstd", use_dictionary=False)
            )
            parquet.write_table(rows)
            if text:
                options = pyarrow.csv.WriteOptions(include_header=not first)
                pyarrow.csv.write_csv(inert(rows), text, options)
                if shown[span].any():
                    page.add(*(each.filter(column(shown[span])) for each in (rows, own, fits)))
    if for_people:
        if recipe.plates:
            store.write(PLATES, _plates_csv(recipe.plates))
        store.write(PAGE, page.render(summary))
        report()
        store.write(WORKBOOK, workbook(page.rows(), summary))
    store.write(SUMMARY, encoded(summary))


def _plates_csv(plates: list[Plate]) -> bytes:
    columns = {}
    for name in Plate.model_fields:
        cells = [getattr(plate, name) for plate in plates]
        if not isinstance(cells[0], str):
            columns[name] = without_nan(column(np.array(cells, np.float64)))
        elif name != "group" or any(cells):
            columns[name] = text_column(cells)
    sink = pa.BufferOutputStream()
    pyarrow.csv.write_csv(inert(pa.Table.from_arrays(list(columns.values()), list(columns))), sink)
    return bytes(sink.getvalue())


def _judge(store: RunStore, batches: range, options: CurveOptions) -> tuple[Bools, Floats, Bools]:
    """Return each curve's call, its q-value, and whether it is shown."""
    parts: dict[str, list[NDArray[Any]]] = {name: [] for name in JUDGED}
    for number in batches:
        fits = read_batch(store, number)
        flags = np.array(list(map(sys.intern, fits["flags"].to_pylist())), object)
        for name, part in parts.items():
            part.append(flags if name == "flags" else numbers(fits, name).copy())
    found = {name: np.concatenate(parts.pop(name)) for name in JUDGED}
    active, q_value = call_active(found, options)
    return active, q_value, _shown(active, found["p_value"], found["effect"], found["n"])


def _shown(active: Bools, p_value: Floats, effect: Floats, sizes: Floats) -> Bools:
    """Choose the curves for people to look at: all, or else the surest."""
    order = np.lexsort([-np.abs(effect), p_value, ~active])[:MOST_SHOWN]
    before = np.cumsum(sizes[order]) - sizes[order]
    shown = np.zeros(len(active), np.bool_)
    shown[order[before < MOST_SHOWN_POINTS]] = True
    return shown
