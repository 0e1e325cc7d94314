"""Makes the rows of the result from a batch's points and fits."""

import math
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skerry.cluster.storage.tables import column
from skerry.models.core.arrays import Floats
from skerry.models.screens.gathering import ID_PREFIX
from skerry.models.tables.buffers import text_column, to_numpy, truths
from skerry.screening.worker import WEIGHTS

_FIRST = ("status", "model", "active", "ec50_text", "ic50_text", "flags")
_UNSHOWN = (WEIGHTS, "ic50_side")


def numbers(table: pa.Table, name: str) -> Floats:
    """Return a column, with NaN where it is empty."""
    return to_numpy(table[name].combine_chunks(), np.float64, np.nan)


def result_rows(points: pa.Table, fits: pa.Table, calls: Mapping[str, np.ndarray]) -> pa.Table:
    """Put what people read first. A number that does not apply is null."""
    found = {
        name: fits[name].combine_chunks() for name in fits.column_names if name not in _UNSHOWN
    }
    found |= {name: column(values) for name, values in calls.items()}
    lowest, highest = (numbers(fits, name).tolist() for name in ("min_dose", "max_dose"))
    flags = fits["flags"].combine_chunks()
    poor, above = (truths(pc.match_substring(flags, x)) for x in ("poor_fit", "ec50_above_doses"))
    side = numbers(fits, "ic50_side")
    doses = {
        "ec50": np.where(poor, np.nan, np.where(above, np.inf, numbers(fits, "ec50"))),
        "ic50": np.select(
            [side < 0, side == 0, side > 0], [0, numbers(fits, "ic50"), np.inf], np.nan
        ),
    }
    for name, values in doses.items():
        texts = list(map(dose_text, values.tolist(), lowest, highest))
        for row in np.flatnonzero(poor & np.isnan(values)):
            texts[row] = "poor fit"
        found[f"{name}_text"] = text_column(texts)
    ids = {"curve": points["curve"].combine_chunks()}
    for stored in points.column_names:
        if stored.startswith(ID_PREFIX):
            name = stored.removeprefix(ID_PREFIX)
            while name.lower() in found or name.lower() in map(str.lower, ids):
                name = f"id_{name}"
            ids[name] = points[stored].combine_chunks()
    columns = ids | {name: found[name] for name in _FIRST} | found
    arrays = list(map(without_nan, columns.values()))
    return pa.Table.from_arrays(arrays, list(columns), metadata={"format": "2"})


def dose_text(dose: float, lowest: float, highest: float) -> str:
    """Show a potency only if it lies within the doses that were tested."""
    if math.isnan(dose):
        return ""
    if dose > highest:
        return f"> {highest:g}"
    return f"< {lowest:g}" if dose < lowest else f"{float(f'{dose:.4g}'):g}"


def without_nan(values: pa.Array) -> pa.Array:
    """Return a column with nulls for its NaNs."""
    if not pa.types.is_floating(values.type):
        return values
    data = to_numpy(values, np.float64)
    valid = pa.py_buffer(np.packbits(~np.isnan(data), bitorder="little"))
    return pa.Array.from_buffers(pa.float64(), len(data), [valid, pa.py_buffer(data)])
