"""The first pass over a screen, which learns its scale and its noise."""

import zlib
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from skerry.cluster.storage.tables import column
from skerry.models.core.arrays import Ints
from skerry.models.curves.noise import Noise
from skerry.models.screens.gathering import PLATE_FLAGS
from skerry.models.tables.buffers import to_numpy
from skerry.screening.inputs import LISTS, ScreenRecipe
from skerry.screening.worker import as_curves

SAMPLE_POINTS = 60_000


def learn_noise(points: pq.ParquetFile, recipe: ScreenRecipe) -> Noise:
    """Survey the curves whose ids hash lowest, so that the order of the table does not matter."""
    from skerry.models.curves.survey import SAMPLE_CURVES, survey

    stored, groups = points.schema_arrow.names, range(points.num_row_groups)
    named = [name for name in ("curve", PLATE_FLAGS) if name in stored]
    marks = [_marks(points.read_row_group(group, named, use_threads=False)) for group in groups]
    limit = np.sort(np.concatenate(marks))[:SAMPLE_CURVES][-1]
    lists, parts = [name for name in LISTS if name in stored], []
    for group, own in enumerate(marks):
        if (chosen := own <= limit).any():
            part = points.read_row_group(group, lists, use_threads=False)
            parts.append(part.append_column("mark", column(own)).filter(column(chosen)))
    sample = pa.concat_tables(parts).sort_by("mark").slice(0, SAMPLE_CURVES)
    sizes = to_numpy(pc.list_value_length(sample["dose"].combine_chunks()), np.int64)
    sample = sample.slice(0, int(np.searchsorted(np.cumsum(sizes), SAMPLE_POINTS)) + 1)
    noise = survey(as_curves(sample), recipe.options, recipe.seed, recipe.readout)
    return replace(noise, normalising=recipe.normalising)


def _marks(rows: pa.Table) -> Ints:
    """Hash the ids. Curves on failed plates come last."""
    ids = rows["curve"].cast(pa.large_binary()).to_pylist()
    marks = np.fromiter((zlib.crc32(name or b"") for name in ids), np.int64, len(ids))
    if PLATE_FLAGS in rows.column_names:
        failed = pc.match_substring_regex(rows[PLATE_FLAGS].combine_chunks(), r"failed_plate\b")
        marks += to_numpy(failed, np.int64) << 32
    return marks
