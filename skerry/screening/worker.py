"""What a worker does with a batch: an Arrow stream of points in, a Parquet file of fits out."""

import numpy as np
import pyarrow as pa

from skerry.cluster.storage.tables import column, to_parquet
from skerry.models.core.arrays import Floats
from skerry.models.curves.batch import DISCOUNTED, FLAGS, Curves, Fits
from skerry.models.curves.noise import Noise
from skerry.models.curves.options import CurveOptions
from skerry.models.screens.gathering import GROUP, PLATE_FLAGS
from skerry.models.tables.buffers import text_column, to_numpy
from skerry.screening.inputs import LISTS

WEIGHTS = "weights"  # of each point; a batch's fits have them if the loss is robust
EACH = "each:"  # before the columns of a batch's fits that list a value for each repeat
OF_REPEATS = (
    *("repeat", "n", "ec50", "ec50_low", "ec50_high", "ic50", "ic50_low", "ic50_high", "ic50_side"),
    *("emin", "emax", "slope", "r2", "min_dose", "max_dose"),
)


def pack(points: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, points.schema) as stream:
        stream.write_table(points)
    return bytes(sink.getvalue())


def as_curves(points: pa.Table) -> Curves:
    """Return the curves in rows of points.parquet."""
    lists = {name: points[name].combine_chunks() for name in LISTS if name in points.column_names}
    offsets = [to_numpy(each.offsets, np.int64) for each in lists.values()]
    if any(not np.array_equal(each, offsets[0]) for each in offsets):
        raise ValueError("a curve's doses and responses differ in number")
    values = {name: to_numpy(each.flatten(), np.float64, np.nan) for name, each in lists.items()}
    group = (
        to_numpy(points[GROUP].combine_chunks(), np.int64) if GROUP in points.column_names else None
    )
    return Curves(offsets[0] - offsets[0][0], **values, group=group)


def fit_batch(options: CurveOptions, seed: int, noise: Noise, batch: bytes) -> bytes:
    from skerry.models.curves.fitting import fit_curves  # which only the workers need load

    curves = as_curves(points := pa.ipc.open_stream(batch).read_all())
    fits = fit_curves(curves, options, seed, noise)
    if PLATE_FLAGS in points.column_names:
        _add_plate_flags(fits, points[PLATE_FLAGS].to_pylist())
    if options.compare:  # as a distance, which still holds when batches are joined
        reference = fits.columns["reference"]
        fits.columns["reference"] = np.where(reference < 0, 0, np.arange(len(curves)) - reference)
    columns = {
        name: text_column(values.tolist()) if values.dtype == object else column(values)
        for name, values in fits.columns.items()
    }
    if options.loss == "robust":
        columns["discounted"] = _discounted(curves, fits.weights)
        offsets = column(curves.offsets)
        columns[WEIGHTS] = pa.LargeListArray.from_arrays(offsets, column(fits.weights))
    if each := fits.repeats:
        order = np.argsort(each["curve"], kind="stable")
        offsets = column(np.searchsorted(each["curve"][order], np.arange(len(curves) + 1)))
        for name in OF_REPEATS:
            values = column(each[name][order].astype(np.float64))
            columns[EACH + name] = pa.LargeListArray.from_arrays(offsets, values)
    return to_parquet(pa.Table.from_arrays(list(columns.values()), list(columns)))


def _add_plate_flags(fits: Fits, plate_flags: list[str | None]) -> None:
    """Controls that failed give no untreated level to test against."""
    flags = fits.columns["flags"]
    for index, more in enumerate(plate_flags):
        if more:
            found = {*flags[index].split(";"), *more.split(";")}
            flags[index] = ";".join(name for name in FLAGS if name in found)
            if "failed_plate" in found:
                fits.columns["p_untreated"][index] = np.nan


def _discounted(curves: Curves, weights: Floats) -> pa.Array:
    """Name each curve's discounted points, as in "dose 3: 12.5; dose 10: 80"."""
    named: list[list[str]] = [[] for _ in range(len(curves))]
    for point in np.flatnonzero(weights < DISCOUNTED):
        curve = np.searchsorted(curves.offsets, point, side="right") - 1
        named[curve].append(f"dose {curves.dose[point]:g}: {curves.response[point]:g}")
    return text_column(["; ".join(each) for each in named])
