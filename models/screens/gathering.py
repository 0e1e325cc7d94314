"""Reads a screen's table, and gathers each curve's readings from wherever they stand in it."""

import itertools
from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa

from skerry.models.arrays import Floats, Ints
from skerry.models.buffers import text_column
from skerry.models.errors import InputError
from skerry.models.pieces import read_pieces
from skerry.models.screens.columns import expected_headers
from skerry.models.screens.controls import Controls
from skerry.models.screens.layout import ScreenLayout
from skerry.models.screens.readings import READING, SAMPLE, VEHICLE, Reader
from skerry.models.wording import listed, quoted

BATCH_CURVES = 1000
MAX_BATCH_POINTS = 20_000_000
ID_PREFIX = "id:"  # before the header of each id column, where there are several


class Gathered:
    """An external sort: each piece of the table waits in `spill`, in the order of its curves.

    So memory holds the ids and one batch, whatever the order of the rows.
    """

    def __init__(self, data: object, layout: ScreenLayout, spill: IO[bytes]) -> None:
        pieces = read_pieces(data, expected_headers(layout))
        self._reader = reader = Reader(first := next(pieces), layout)
        self.source = reader.source
        self._spill = spill
        self._starts: list[Ints] = []  # for each piece, the byte at which each batch starts
        self._is_curve = np.zeros(0, np.bool_)  # and not only a control
        wells = []
        for piece in itertools.chain([first], pieces):
            readings = reader.read(piece)
            is_sample = readings["role"] == SAMPLE
            wells.append(readings[~is_sample])
            self._is_curve = np.pad(self._is_curve, (0, len(reader.curves) - len(self._is_curve)))
            self._is_curve[readings["curve"][is_sample]] = True
            if reader.columns.control_by_dose:  # a curve's own zero dose is also its first point
                is_sample |= (readings["role"] == VEHICLE) & (readings["dose"] == 0)
            self._set_aside(readings[is_sample])
        self.curves = int(self._is_curve.sum())
        if not self.curves:
            raise InputError(f"{self.source}: every row is a control. Check --control.")
        self._controls = None
        if layout.control:
            self._controls = Controls(reader, np.concatenate(wells), self._is_curve)

    def describe(self) -> dict[str, str]:
        """Say how the table was read, so that a wrong reading is seen."""
        reader, columns, layout = self._reader, self._reader.columns, self._reader.layout
        ids = [*map(quoted, reader.names(columns.ids)), *["the headers"] * layout.wide]
        doses = listed(reader.names(columns.doses))
        if columns.fixed_doses is not None:
            doses = f"{columns.fixed_doses[0]:g} to {columns.fixed_doses[-1]:g}"
        if columns.dose_unit:
            doses += f", converted to {columns.dose_unit}"
        if layout.dose_scale not in (None, "linear"):
            doses += f" ({layout.dose_scale})"
        facts = {
            "Ids": ", ".join(ids) or "none, so the table is one curve",
            "Doses": doses,
            "Responses": listed(columns.names),
            "Weights": listed(reader.names(columns.sds)),
            "Normalised": self._controls.describe() if self._controls else "",
            "Not used": listed(reader.names(columns.unused)),
            "Check": "; ".join(reader.doubts()),
        }
        return {label: text for label, text in facts.items() if text}

    def batches(self) -> Iterator[pa.Table]:
        """Yield a row for each curve, with its ids and lists of its points by dose."""
        reader = self._reader
        keys = iter(reader.curves)
        lone = reader.headers[reader.columns.responses[0]]
        for number, first in enumerate(range(0, len(self._is_curve), BATCH_CURVES)):
            is_curve = self._is_curve[first : first + BATCH_CURVES]
            ids = list(itertools.compress(itertools.islice(keys, BATCH_CURVES), is_curve))
            if not ids:
                continue
            readings = self._fetch(number)
            readings = readings[self._is_curve[readings["curve"]]]
            if self._controls:
                self._controls.normalise(readings)
            order = ("sd", "response", "dose", "curve")
            readings = readings[np.lexsort([readings[name] for name in order])]
            starts = np.searchsorted(readings["curve"], first + np.flatnonzero(is_curve))
            columns = {"curve": text_column(["|".join(key) if key else lone for key in ids])}
            if len(reader.id_names) > 1:
                for name, texts in zip(reader.id_names, zip(*ids, strict=True), strict=True):
                    columns[ID_PREFIX + name] = text_column(texts)
            for name in ("dose", "response", *["sd"] * bool(reader.columns.sds)):
                columns[name] = _lists(np.append(starts, len(readings)), readings[name])
            yield pa.Table.from_arrays(list(columns.values()), list(columns))

    def _set_aside(self, readings: np.ndarray) -> None:
        readings = readings[np.argsort(readings["curve"], kind="stable")]
        known = len(self._reader.curves)
        rows = np.searchsorted(readings["curve"], np.arange(0, known + BATCH_CURVES, BATCH_CURVES))
        self._starts.append(self._spill.tell() + rows * READING.itemsize)
        self._spill.write(readings.tobytes())

    def _fetch(self, number: int) -> np.ndarray:
        spans = [each[number : number + 2] for each in self._starts if number + 1 < len(each)]
        if sum(stop - start for start, stop in spans) > MAX_BATCH_POINTS * READING.itemsize:
            raise InputError(
                f"{self.source}: {BATCH_CURVES:,} curves in a row may have {MAX_BATCH_POINTS:,} "
                "points, and these have more. Check that --curve names every id column."
            )
        content = bytearray()
        for start, stop in spans:
            self._spill.seek(start)
            content += self._spill.read(stop - start)
        return np.frombuffer(content, READING)


def _lists(offsets: Ints, values: Floats) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    items = pa.Array.from_buffers(pa.float64(), len(values), [None, buffer])
    buffers = [None, pa.py_buffer(offsets.astype(np.int64))]
    kind = pa.large_list(pa.float64())
    return pa.Array.from_buffers(kind, len(offsets) - 1, buffers, children=[items])
