"""Makes the rows of the result from a batch's points and fits."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skerry.cluster.storage.tables import column
from skerry.models.core.arrays import Floats, Ints
from skerry.models.curves.batch import RATIO
from skerry.models.screens.gathering import ID_PREFIX
from skerry.models.screens.units import molar_power
from skerry.models.tables.buffers import take, text_column, to_numpy, truths
from skerry.screening.inputs import Labels
from skerry.screening.worker import EACH, OF_REPEATS, WEIGHTS

_FIRST = ("status", "model", "active", "ec50_text", "ic50_text", "dose_unit", "flags")
_UNSHOWN = (WEIGHTS, "ic50_side", *(EACH + name for name in OF_REPEATS))


def numbers(table: pa.Table, name: str) -> Floats:
    """Return a column, with NaN where it is empty."""
    return to_numpy(table[name].combine_chunks(), np.float64, np.nan)


def result_rows(
    points: pa.Table, fits: pa.Table, calls: Mapping[str, np.ndarray], labels: Labels
) -> pa.Table:
    """Put what people read first. A number that does not apply is null."""
    found = {
        name: fits[name].combine_chunks() for name in fits.column_names if name not in _UNSHOWN
    }
    found |= {name: column(values) for name, values in calls.items()}
    flags = fits["flags"].combine_chunks()
    poor, above = (truths(pc.match_substring(flags, x)) for x in ("poor_fit", "ec50_above_doses"))
    ec50 = np.where(poor, np.nan, np.where(above, np.inf, numbers(fits, "ec50")))
    for name, texts in _potency_texts(fits, ec50).items():
        for row in np.flatnonzero(poor):
            texts[row] = texts[row] or "poor fit"
        found[name] = text_column(texts)
    found |= _units(labels, len(fits))
    if (power := molar_power(labels.dose_unit)) is not None:
        for name in ("ic50", "ec50"):
            for own, other in (("", ""), ("_low", "_high"), ("_high", "_low")):
                with np.errstate(divide="ignore"):
                    found[f"p{name}{own}"] = column(-np.log10(numbers(fits, name + other)) - power)
    ids = {"curve": points["curve"].combine_chunks()}
    if "reference" in found:
        each, back = np.arange(len(fits)), to_numpy(found["reference"], np.int64)
        names = pa.concat_arrays([ids["curve"], pa.nulls(1, ids["curve"].type)])
        found["reference"] = take(names, np.where(back > 0, each - back, len(fits)))
        ends = (numbers(fits, name).tolist() for name in RATIO[:3])
        found["ratio_text"] = text_column(list(map(_ratio_text, *ends)))
    for stored in points.column_names:
        if stored.startswith(ID_PREFIX):
            name = stored.removeprefix(ID_PREFIX)
            while name.lower() in found or name.lower() in map(str.lower, ids):
                name = f"id_{name}"
            ids[name] = points[stored].combine_chunks()
    columns = ids | {name: found[name] for name in _FIRST if name in found} | found
    return _table(columns).replace_schema_metadata({"format": "2"})


def id_columns(rows: pa.Table) -> list[str]:
    """Return `curve`, and the columns of which it is made if there are several."""
    return list(rows.column_names[: rows.column_names.index("status")])


def references(rows: pa.Table) -> Ints:
    """Return the row of each curve's reference, which stands before its group, or else -1."""
    if "reference" not in rows.column_names:
        return np.full(len(rows), -1)
    has = ~truths(rows["reference"].combine_chunks().is_null())
    return np.where(has, np.maximum.accumulate(np.arange(len(rows)) * ~has), -1)


def comparison_rows(rows: pa.Table) -> pa.Table:
    """Return a row for each pair, from whole groups of the result's rows."""
    reference = references(rows)
    own = np.flatnonzero(reference >= 0)
    names = {name: name for name in ("curve", "reference", *RATIO[:3])}
    names |= {"p_value": "ratio_p_value", "q_value": "ratio_q_value", "status": "comparison"}
    names |= {name: name for name in ("ratio_text", "p_shared") if name in rows.column_names}
    columns = {name: take(rows[stored].combine_chunks(), own) for name, stored in names.items()}
    for name in ("ec50", "ec50_text", "flags"):
        columns[name] = take(rows[name].combine_chunks(), own)
        columns[f"reference_{name}"] = take(rows[name].combine_chunks(), reference[own])
    for name in {"dose_unit"}.intersection(rows.column_names):
        columns[name] = take(rows[name].combine_chunks(), own)
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def repeat_rows(points: pa.Table, fits: pa.Table, names: list[str], labels: Labels) -> pa.Table:
    """Return a row for each repeat of each curve, as it is fitted alone."""
    lists = {name: fits[EACH + name].combine_chunks() for name in OF_REPEATS}
    each = pa.Table.from_arrays([cells.flatten() for cells in lists.values()], list(lists))
    owner = to_numpy(pc.list_parent_indices(lists["repeat"]), np.int64)
    columns = {
        "curve": take(points["curve"].combine_chunks(), owner),
        "repeat": take(text_column(names), numbers(each, "repeat").astype(np.int64)),
    }
    columns |= {k: text_column(v) for k, v in _potency_texts(each, numbers(each, "ec50")).items()}
    columns |= {n: each[n].combine_chunks() for n in OF_REPEATS[1:] if n != "ic50_side"}
    return _table(columns | _units(labels, len(each)))


def _table(columns: Mapping[str, pa.Array]) -> pa.Table:
    return pa.Table.from_arrays(list(map(without_nan, columns.values())), list(columns))


def _units(labels: Labels, size: int) -> dict[str, pa.Array]:
    units = {"dose_unit": labels.dose_unit, "response_unit": labels.response_unit}
    same = np.zeros(size, np.int64)
    return {name: take(text_column([unit]), same) for name, unit in units.items() if unit}


def _potency_texts(fits: pa.Table, ec50: Floats) -> dict[str, list[str]]:
    lowest, highest = (numbers(fits, name).tolist() for name in ("min_dose", "max_dose"))
    side = numbers(fits, "ic50_side")
    ic50 = np.select([side < 0, side == 0, side > 0], [0, numbers(fits, "ic50"), np.inf], np.nan)
    doses = {"ec50_text": ec50, "ic50_text": ic50}
    return {name: list(map(dose_text, x.tolist(), lowest, highest)) for name, x in doses.items()}


def _ratio_text(ratio: float, low: float, high: float) -> str:
    """Where the interval is open, only its other end is known."""
    if math.isnan(ratio):
        return ""
    if low == 0 and high == math.inf:
        return "undetermined"
    sign, shown = ("> ", low) if high == math.inf else ("< ", high) if low == 0 else ("", ratio)
    return f"{sign}{float(f'{shown:.3g}'):g}"


def interval_text(row: Mapping[str, Any], name: str) -> str:
    """Return the interval of a potency or a ratio, if its text shows it as a plain number."""
    ends = [row.get(f"{name}_{end}") for end in ("low", "high")]
    if None in ends or not row[f"{name}_text"][:1].isdigit():
        return ""
    return " to ".join(f"{float(f'{end:.3g}'):g}" for end in ends)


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
