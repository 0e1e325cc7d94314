"""Reads a screen's table, and gathers each curve's readings from wherever they stand in it."""

import itertools
from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa

from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.errors import InputError
from skerry.models.core.wording import listed, quoted
from skerry.models.screens.columns import expected_headers
from skerry.models.screens.conditions import REPEATS, is_replication
from skerry.models.screens.controls import Controls
from skerry.models.screens.layout import ScreenLayout
from skerry.models.screens.plates import Plate
from skerry.models.screens.readings import READING, SAMPLE, VEHICLE, Reader
from skerry.models.screens.units import converted
from skerry.models.tables.buffers import text_column
from skerry.models.tables.headers import fold
from skerry.models.tables.pieces import read_pieces
from skerry.models.tables.table import Table

BATCH_CURVES = 1000
MAX_BATCH_POINTS = 20_000_000
ID_PREFIX = "id:"  # before the header of each id column, where there are several
PLATE_FLAGS = "plate_flags"  # a column only of screens in which some plate has a fault


class Gathered:
    """An external sort: each piece of the table waits in `spill`, in the order of its curves.

    So memory holds the ids and one batch, whatever the order of the rows.
    """

    def __init__(self, data: object, layout: ScreenLayout, spill: IO[bytes]) -> None:
        self._spill = spill
        self._found_ids: list[int] = []
        pieces = read_pieces(data, expected_headers(layout))
        head = list(itertools.islice(pieces, 2))
        while True:
            self._reader = reader = Reader(head[0], layout, self._found_ids)
            self.source = reader.source
            wells = self._read(itertools.chain(head, pieces))
            dividing = reader.conditions.dividing()
            self._pooled = [name for name in reader.names(dividing) if REPEATS.match(fold(name))]
            ids = [column for column in dividing if not is_replication(reader.headers[column])]
            if not ids:
                break
            self._found_ids.append(ids[0])
            if len(head) > 1:
                pieces = itertools.islice(read_pieces(data, expected_headers(layout)), 2, None)
        self.curves = int(self._is_curve.sum())
        if not self.curves:
            raise InputError(f"{self.source}: every row is a control. Check --control.")
        self._powers, self._unit = reader.dose_powers()
        self._controls = Controls(reader, wells, self._is_curve) if layout.control else None

    def _read(self, pieces: Iterator[Table]) -> np.ndarray:
        """Set the curves' readings aside, and return the controls'."""
        reader, wells = self._reader, []
        self._spill.seek(0)
        self._starts: list[Ints] = []  # for each piece, the byte at which each batch starts
        self._is_curve = np.zeros(0, np.bool_)  # and not only a control
        sizes = np.zeros(0, np.int64)  # of each batch
        for piece in pieces:
            readings = reader.read(piece)
            is_sample = readings["role"] == SAMPLE
            wells.append(readings[~is_sample])
            self._is_curve = np.pad(self._is_curve, (0, len(reader.curves) - len(self._is_curve)))
            self._is_curve[readings["curve"][is_sample]] = True
            if reader.columns.control_by_dose:  # a curve's own zero dose is also its first point
                is_sample |= (readings["role"] == VEHICLE) & (readings["dose"] == 0)
            added = self._set_aside(readings[is_sample])
            sizes = np.pad(sizes, (0, len(added) - len(sizes))) + added
            if max(sizes.max(initial=0), sum(map(len, wells))) > MAX_BATCH_POINTS:
                raise InputError(
                    f"{self.source}: the controls, and any {BATCH_CURVES:,} curves in a row, may "
                    f"have {MAX_BATCH_POINTS:,} points, and these have more. Check that --curve "
                    "names every id column."
                )
        return np.concatenate(wells)

    def plates(self) -> list[Plate]:
        return self._controls.plates() if self._controls else []

    def response_headers(self) -> list[str]:
        """Return what the table calls its responses, if that is not the names of curves."""
        reader = self._reader
        return [] if reader.layout.wide else reader.names(reader.columns.responses)

    def describe(self) -> dict[str, str]:
        """Say how the table was read, so that a wrong reading is seen."""
        reader, columns, layout = self._reader, self._reader.columns, self._reader.layout
        ids = [*map(quoted, reader.names(columns.ids)), *["the headers"] * layout.wide]
        doses = listed(reader.names(dict.fromkeys(columns.doses)))
        if columns.fixed_doses is not None:
            doses = f"{columns.fixed_doses[0]:g} to {columns.fixed_doses[-1]:g}"
        if unit := columns.dose_unit or self._unit:
            doses += f", converted to {unit}"
        if layout.dose_scale not in (None, "linear"):
            doses += f" ({layout.dose_scale})"
        facts = {
            "Ids": ", ".join(ids) or "none, so the table is one curve",
            "Doses": doses,
            "Responses": listed(columns.names),
            "Repeats": listed(reader.names(columns.repeats)),
            "Excluded": f"{reader.excluded:,} marked with *" if reader.excluded else "",
            "Weights": listed(reader.names(columns.sds)),
            "Normalised": self._controls.describe() if self._controls else "",
            "Not used": listed(reader.names(columns.unused)),
            "Check": "; ".join([*self._inferences(), *reader.doubts()]),
        }
        return {label: text for label, text in facts.items() if text}

    def _inferences(self) -> Iterator[str]:
        """Say what was read into the table that no header or option stated."""
        reader, columns = self._reader, self._reader.columns
        for name in map(quoted, reader.names(self._found_ids)):
            yield f"{name} tells curves apart, so it is an id; --pool {name} would pool its values"
        for name in map(quoted, self._pooled[:1]):
            yield f"the values of {name} were pooled; if they are independent, add --repeat {name}"
        if columns.summaries:
            yield "the columns after each mean look like its SD or N, and were not used"
        if running := [column for column in reader.running if column not in columns.unused]:
            yield f"empty cells of {listed(reader.names(running))} repeat the text above them"
        pairs = zip(reader.names(columns.responses), columns.names, strict=True)
        for header, name in itertools.islice(((a, b) for a, b in pairs if a != b), 1):
            yield f"column {quoted(header)} was read as curve {quoted(name)}, and others likewise"

    def batches(self) -> Iterator[pa.Table]:
        """Yield a row for each curve, with its ids and lists of its points by dose."""
        reader = self._reader
        keys = iter(reader.curves)
        lone = reader.headers[reader.columns.responses[0]]
        # Repeats are numbered by name, so that the order of the rows does not matter.
        ranks = {key: rank for rank, key in enumerate(sorted(reader.repeats))}
        repeats = np.array([ranks[key] for key in reader.repeats] or [0])
        for number, first in enumerate(range(0, len(self._is_curve), BATCH_CURVES)):
            is_curve = self._is_curve[first : first + BATCH_CURVES]
            ids = list(itertools.compress(itertools.islice(keys, BATCH_CURVES), is_curve))
            if not ids:
                continue
            readings = self._fetch(number)
            readings = readings[self._is_curve[readings["curve"]]]
            readings["repeat"], flags = repeats[readings["repeat"]], None
            if self._unit:
                readings["dose"] = converted(readings["dose"], self._powers[readings["unit"]])
            if self._controls:
                self._controls.normalise(readings)
                if self._controls.has_faults:
                    flags = _plate_flags(self._controls, readings, first + np.flatnonzero(is_curve))
            order = (*["repeat"] * bool(reader.repeats), "sd", "response", "dose", "curve")
            readings = readings[np.lexsort([readings[name] for name in order])]
            starts = np.searchsorted(readings["curve"], first + np.flatnonzero(is_curve))
            columns = {"curve": text_column(["|".join(key) if key else lone for key in ids])}
            if len(reader.id_names) > 1:
                for name, texts in zip(reader.id_names, zip(*ids, strict=True), strict=True):
                    columns[ID_PREFIX + name] = text_column(texts)
            if flags:
                columns[PLATE_FLAGS] = text_column(flags)
            given = ["sd"] * bool(reader.columns.sds) + ["repeat"] * bool(reader.columns.repeats)
            for name in ("dose", "response", *given):
                columns[name] = _lists(np.append(starts, len(readings)), readings[name])
            yield pa.Table.from_arrays(list(columns.values()), list(columns))

    def _set_aside(self, readings: np.ndarray) -> Ints:
        """Return how many of the readings each batch has."""
        readings = readings[np.argsort(readings["curve"], kind="stable")]
        known = len(self._reader.curves)
        rows = np.searchsorted(readings["curve"], np.arange(0, known + BATCH_CURVES, BATCH_CURVES))
        self._starts.append(self._spill.tell() + rows * READING.itemsize)
        self._spill.write(readings.tobytes())
        return np.diff(rows)

    def _fetch(self, number: int) -> np.ndarray:
        spans = [each[number : number + 2] for each in self._starts if number + 1 < len(each)]
        content = bytearray()
        for start, stop in spans:
            self._spill.seek(start)
            content += self._spill.read(stop - start)
        return np.frombuffer(content, READING)


def _plate_flags(controls: Controls, readings: np.ndarray, curves: Ints) -> list[str]:
    """Return each curve's flags. One that has enough readings elsewhere loses a failed plate's."""
    failed, mended = controls.faults(readings)
    own = np.searchsorted(curves, readings["curve"])
    on_failed, on_mended, sound = (
        np.bincount(own, found, len(curves)) for found in (failed, mended & ~failed, ~failed)
    )
    dropped = (on_failed > 0) & (sound >= np.maximum(on_failed / 2, 4))
    readings["response"][failed & dropped[own]] = np.nan
    found = {
        "failed_plate": (on_failed > 0) & ~dropped,
        "failed_plate_left_out": dropped,
        "control_outlier": on_mended > 0,
    }
    return [";".join(itertools.compress(found, row)) for row in zip(*found.values(), strict=True)]


def _lists(offsets: Ints, values: Floats) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(values, np.float64))
    items = pa.Array.from_buffers(pa.float64(), len(values), [None, buffer])
    buffers = [None, pa.py_buffer(offsets.astype(np.int64))]
    kind = pa.large_list(pa.float64())
    return pa.Array.from_buffers(kind, len(offsets) - 1, buffers, children=[items])
