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
from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.curves.calls import JUDGED, adjusted, call_active
from skerry.models.curves.noise import Noise
from skerry.models.curves.options import CurveOptions
from skerry.models.screens.plates import Plate
from skerry.models.tables.buffers import text_column
from skerry.runs.stored import encoded
from skerry.screening.folder import read_batch
from skerry.screening.inputs import ScreenRecipe, read_wells
from skerry.screening.page import Page
from skerry.screening.rows import comparison_rows, numbers, repeat_rows, result_rows, without_nan
from skerry.screening.summary import SUMMARY, ScreenSummary
from skerry.screening.workbook import workbook
from skerry.table_file import inert

TABLE, CSV, WORKBOOK, PAGE = "curves.parquet", "curves.csv", "curves.xlsx", "curves.html"
PLATES, COMPARISONS, REPEATS = "plates.csv", "comparisons.csv", "repeats.csv"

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
    calls, shown = _judge(store, batches, recipe.options)
    summary, page = ScreenSummary.begin(recipe, noise, int(shown.sum())), Page()
    shown_repeats = []
    with ExitStack() as stack:
        sink, parquet = stack.enter_context(store.writer(TABLE)), None
        names = [
            CSV,
            *[COMPARISONS] * bool(recipe.options.compare),
            *[REPEATS] * bool(recipe.repeats),
        ]
        texts = {name: stack.enter_context(store.writer(name)) for name in names * for_people}
        for first in batches[::BATCHES_AT_ONCE]:
            report()
            group = list(batches[first : first + BATCHES_AT_ONCE])
            own = points.read_row_groups(group, use_threads=False)
            fits = pa.concat_tables(read_batch(store, number) for number in group)
            span = slice(summary.curves, summary.curves + len(fits))
            rows = result_rows(own, fits, {k: v[span] for k, v in calls.items()}, recipe.labels)
            summary.add(rows)
            parquet = parquet or stack.enter_context(
                pq.ParquetWriter(sink, rows.schema, compression="zstd", use_dictionary=False)
            )
            parquet.write_table(rows)
            tables = {CSV: rows}
            if COMPARISONS in texts:
                tables[COMPARISONS] = comparison_rows(rows)
            if REPEATS in texts:
                tables[REPEATS] = repeat_rows(own, fits, recipe.repeats, recipe.labels)
            for name, text in texts.items():
                options = pyarrow.csv.WriteOptions(include_header=not first)
                pyarrow.csv.write_csv(inert(tables[name]), text, options)
            if for_people and shown[span].any():
                rows, own, fits = (each.filter(column(shown[span])) for each in (rows, own, fits))
                if recipe.repeats:
                    shown_repeats.append(repeat_rows(own, fits, recipe.repeats, recipe.labels))
                page.add(rows, own, fits, shown_repeats[-1] if shown_repeats else None)
    if for_people:
        sheets = {}
        if recipe.options.compare:
            sheets["Comparisons"] = comparison_rows(page.rows())
        if shown_repeats:
            sheets["Repeats"] = pa.concat_tables(shown_repeats)
        if recipe.plates:
            sheets["Plates"] = _plate_rows(recipe.plates)
            with store.writer(PLATES) as text:
                pyarrow.csv.write_csv(inert(sheets["Plates"]), text)
        store.write(PAGE, page.render(summary, recipe.plates, read_wells(store, recipe)))
        report()
        store.write(WORKBOOK, workbook(page.rows(), summary, sheets))
    store.write(SUMMARY, encoded(summary))


def _plate_rows(plates: list[Plate]) -> pa.Table:
    columns = {}
    for name in Plate.model_fields:
        cells = [getattr(plate, name) for plate in plates]
        if not isinstance(cells[0], str):
            columns[name] = without_nan(column(np.array(cells, np.float64)))
        elif name != "group" or any(cells):
            columns[name] = text_column(cells)
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def _judge(
    store: RunStore, batches: range, options: CurveOptions
) -> tuple[dict[str, NDArray[Any]], Bools]:
    """Return the columns that depend on the whole screen, and whether each curve is shown."""
    names = (*JUDGED, *("reference", "ratio_p_value") * bool(options.compare))
    parts: dict[str, list[NDArray[Any]]] = {name: [] for name in names}
    for number in batches:
        fits = read_batch(store, number)
        flags = np.array(list(map(sys.intern, fits["flags"].to_pylist())), object)
        for name, part in parts.items():
            part.append(flags if name == "flags" else numbers(fits, name).copy())
    found = {name: np.concatenate(parts.pop(name)) for name in names}
    active, q_value = call_active(found, options)
    calls: dict[str, NDArray[Any]] = {"q_value": q_value, "active": active}
    p_value, reference = found["p_value"], np.arange(len(active))
    if options.compare:
        calls["ratio_q_value"] = adjusted(found["ratio_p_value"])
        p_value = found["ratio_p_value"]
        active, reference = active | ~np.isnan(p_value), reference - found["reference"].astype(int)
    return calls, _shown(active, p_value, found["effect"], found["n"], reference)


def _shown(active: Bools, p_value: Floats, effect: Floats, sizes: Floats, reference: Ints) -> Bools:
    """Choose the curves for people to look at: all, or else the surest, each with its reference."""
    order = np.lexsort([-np.abs(effect), p_value, ~active])[:MOST_SHOWN]
    order = np.ravel([reference[order], order], "F")
    order = order[np.sort(np.unique(order, return_index=True)[1])][:MOST_SHOWN]
    before = np.cumsum(sizes[order]) - sizes[order]
    shown = np.zeros(len(active), np.bool_)
    shown[order[before < MOST_SHOWN_POINTS]] = True
    return shown
