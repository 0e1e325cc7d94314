"""Makes the rows of the result from a batch's points and fits."""

import math
from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa

from skerry.cluster.tables import column
from skerry.models.arrays import Floats
from skerry.models.buffers import text_column, to_numpy
from skerry.models.screens.gathering import ID_PREFIX
from skerry.screening.worker import WEIGHTS

_FIRST = ("status", "model", "active", "ec50_text", "ic50_text", "flags")


def numbers(table: pa.Table, name: str) -> Floats:
    """Return a column, with NaN where it is empty."""
    return to_numpy(table[name].combine_chunks(), np.float64, np.nan)


def result_rows(points: pa.Table, fits: pa.Table, calls: Mapping[str, np.ndarray]) -> pa.Table:
    """Put what people read first. A number that does not apply is null."""
    found = {name: fits[name].combine_chunks() for name in fits.column_names if name != WEIGHTS}
    found |= {name: column(values) for name, values in calls.items()}
    tested = [numbers(fits, name).tolist() for name in ("min_dose", "max_dose")]
    unreached = ["ic50_not_reached" in flags for flags in fits["flags"].to_pylist()]
    for name in ("ec50", "ic50"):
        texts: Iterable[str] = map(dose_text, numbers(fits, name).tolist(), *tested)
        if name == "ic50":
            texts = ("not reached" if no else t for t, no in zip(texts, unreached, strict=True))
        found[f"{name}_text"] = text_column(list(texts))
    ids = {"curve": points["curve"].combine_chunks()}
    for stored in points.column_names:
        if stored.startswith(ID_PREFIX):
            name = stored.removeprefix(ID_PREFIX)
            while name.lower() in found or name.lower() in map(str.lower, ids):
                name = f"id_{name}"
            ids[name] = points[stored].combine_chunks()
    columns = ids | {name: found[name] for name in _FIRST} | found
    arrays = list(map(_without_nan, columns.values()))
    return pa.Table.from_arrays(arrays, list(columns), metadata={"format": "1"})


def dose_text(dose: float, lowest: float, highest: float) -> str:
    """Show a potency only if it lies within the doses that were tested."""
    if math.isnan(dose):
        return ""
    if dose > highest:
        return f"> {highest:g}"
    return f"< {lowest:g}" if dose < lowest else f"{float(f'{dose:.4g}'):g}"


def _without_nan(values: pa.Array) -> pa.Array:
    if not pa.types.is_floating(values.type):
        return values
    data = to_numpy(values, np.float64)
    valid = pa.py_buffer(np.packbits(~np.isnan(data), bitorder="little"))
    return pa.Array.from_buffers(pa.float64(), len(data), [valid, pa.py_buffer(data)])
