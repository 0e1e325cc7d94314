"""Reads a screen's table, and gathers each curve's readings from wherever they stand in it."""

import itertools
import os
from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.core.errors import InputError
from skerry.models.core.wording import listed, quoted
from skerry.models.plates.wells import WELLS
from skerry.models.screens.cells import floats
from skerry.models.screens.conditions import REPEATS, is_replication
from skerry.models.screens.controls import Controls
from skerry.models.screens.grouping import batch_edges, find_groups
from skerry.models.screens.plates import Plate
from skerry.models.screens.readings import READING, SAMPLE, VEHICLE, Reader
from skerry.models.screens.sources import Source
from skerry.models.screens.units import as_printed, converted
from skerry.models.tables.buffers import text_column
from skerry.models.tables.headers import fold
from skerry.models.tables.table import Table

BATCH_CURVES = 1000
MAX_BATCH_POINTS = 20_000_000
MAX_GROUP_POINTS = 3_000_000  # of curves that are compared with one reference, or share parameters
ID_PREFIX = "id:"  # before the header of each id column, where there are several
PLATE_FLAGS = "plate_flags"  # a column only of screens in which some plate has a fault
GROUP = "group"  # a column only of screens that compare curves or share parameters


class Gathered:
    """An external sort: each piece of the table waits in `spill`, in the order of its curves.

    So memory holds the ids and one batch, whatever the order of the rows. If the curves
    `are_grouped`, those of a group stand together and in one batch.
    """

    def __init__(self, source: Source, spill: IO[bytes], are_grouped: bool = False) -> None:
        self._source, self._spill, layout = source, spill, source.layout
        self._found_ids: list[int] = []
        self._starts: list[Ints] = []  # for each piece, the byte at which each batch starts
        self._is_curve: Bools = np.zeros(0, np.bool_)  # and not only a control
        pieces = source.pieces()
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
                pieces = itertools.islice(source.pieces(), 2, None)
        self.curves = int(self._is_curve.sum())
        if not self.curves:
            raise InputError(f"{self.source}: every row is a control. Check --control.")
        self._powers, self._unit = reader.dose_powers()
        self._doubts, self._logged = [*source.doubts, *reader.doubts()], reader.well_log.wells()
        self._edges = np.arange(0, len(self._is_curve) + BATCH_CURVES, BATCH_CURVES)
        self._group = self._regroup(wells) if are_grouped else None
        self._controls = Controls(reader, wells, self._is_curve) if layout.control else None
        self._halfway_errors: list[Floats] = []

    def _regroup(self, wells: np.ndarray) -> Ints:
        """Number the curves anew, here and in the controls' `wells`, and return their groups."""
        reader = self._reader
        order, group, doubts = find_groups(reader, self._is_curve)
        keys, number = list(reader.curves), np.argsort(order)
        before, edges = self._starts, batch_edges(group, BATCH_CURVES)
        self._starts, sizes = [], np.zeros(len(keys), np.int64)
        for batch in range(len(self._edges) - 1):
            readings = self._fetch(batch, before)
            readings["curve"] = number[readings["curve"]]
            np.add.at(sizes, readings["curve"], 1)
            self._set_aside(readings, edges)
        if np.bincount(group[group >= 0], sizes[group >= 0]).max() > MAX_GROUP_POINTS:
            raise InputError(
                f"{self.source}: curves that are fitted together may have {MAX_GROUP_POINTS:,} "
                "points, and these have more. Divide the table, with the reference in each part."
            )
        for each in (wells, self._logged):
            each["curve"] = number[each["curve"]]
        reader.curves = {keys[old]: new for new, old in enumerate(order.tolist())}
        self._is_curve, self._edges = self._is_curve[order], edges
        self._doubts += doubts
        return group

    def _read(self, pieces: Iterator[Table]) -> np.ndarray:
        """Set the curves' readings aside, and return the controls'."""
        reader, wells = self._reader, []
        self._spill.truncate(0)
        self._starts, self._is_curve = [], np.zeros(0, np.bool_)
        sizes = np.zeros(0, np.int64)  # of each batch
        for piece in pieces:
            readings = reader.read(piece)
            is_sample = readings["role"] == SAMPLE
            wells.append(readings[~is_sample])
            self._is_curve = np.pad(self._is_curve, (0, len(reader.curves) - len(self._is_curve)))
            self._is_curve[readings["curve"][is_sample]] = True
            if reader.columns.control_by_dose:  # a curve's own zero dose is also its first point
                is_sample |= (readings["role"] == VEHICLE) & (readings["dose"] == 0)
            edges = np.arange(0, len(reader.curves) + BATCH_CURVES, BATCH_CURVES)
            added = self._set_aside(readings[is_sample], edges)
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

    def wells(self) -> pa.Table | None:
        """Return a row for each well, with its raw reading, if the table names its wells."""
        if not len(wells := self._logged):
            return None
        columns = self._reader.well_log.names(wells, list(self._reader.curves))
        doses = (
            converted(wells["dose"], self._powers[wells["unit"]]) if self._unit else wells["dose"]
        )
        columns |= {"dose": floats(doses), "reading": floats(wells["response"])}
        return pa.Table.from_arrays(list(columns.values()), list(columns), metadata={"format": "1"})

    def repeats(self) -> list[str]:
        """Return the name of each repeat, in the order of their numbers."""
        return ["|".join(key) for key in sorted(self._reader.repeats)]

    def normalising_error(self) -> float:
        """Return the usual error that controls give a half response, once all batches are made."""
        errors = np.concatenate(self._halfway_errors or [np.zeros(1)])
        return float(f"{np.median(errors):.2g}")

    def labels(self) -> dict[str, str]:
        """Return the units of doses and responses, and what to call responses and raw readings."""
        reader, layout = self._reader, self._reader.layout
        own, given = as_printed(reader.dose_unit()), as_printed(layout.dose_unit or "")
        if own and given and own != given:
            raise InputError(f"{self.source}: its doses are in {own}. Leave out --dose-unit.")
        unit, headers = reader.response_unit(), set(self.response_headers())
        raw = headers.pop() if len(headers) == 1 else "response"
        raw = response = raw if unit in raw else f"{raw} ({unit})"
        if layout.control:
            unit = "%" if layout.positive_control else "fold"
            response = f"response ({unit} of control)".replace("fold of", "fold over")
        return {"dose_unit": own or given, "response_unit": unit, "response": response, "raw": raw}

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
        if self._unit:
            doses += f", converted to {self._unit}"
        elif columns.dose_unit:
            doses += f", in {columns.dose_unit}"
        if layout.dose_scale not in (None, "linear"):
            doses += f" ({layout.dose_scale})"
        unused = reader.names(columns.unused)
        added = ("plate", "well", "file") if layout.plate_map else ()
        facts = self._source.facts | {
            "Ids": ", ".join(ids) or "none, so the table is one curve",
            "Doses": doses,
            "Responses": listed(list(dict.fromkeys(columns.names))),
            "Repeats": listed(reader.names(columns.repeats)),
            "Excluded": f"{reader.excluded:,} marked with *" if reader.excluded else "",
            "Weights": listed(reader.names(columns.sds)),
            "Normalised": self._controls.describe() if self._controls else "",
            "Not used": listed([name for name in unused if name not in added]),
            "Check": "; ".join([*self._inferences(), *self._doubts]),
        }
        return {label: text for label, text in facts.items() if text}

    def _inferences(self) -> Iterator[str]:
        """Say what was read into the table that no header or option stated."""
        reader, columns = self._reader, self._reader.columns
        for name in map(quoted, reader.names(self._found_ids)):
            yield f"{name} tells curves apart, so it is an id; --pool {name} would pool its values"
        for name in map(quoted, self._pooled[:1]):
            yield f"the values of {name} were pooled; if they are independent, add --repeat {name}"
        if (
            reader.layout.plate_map
            and not (columns.repeats or self._pooled)
            and _spans_plates(self._logged)
        ):
            yield "curves are pooled over plates; if those are independent, add --repeat plate"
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
        for number, (first, stop) in enumerate(itertools.pairwise(self._edges.tolist())):
            is_curve = self._is_curve[first:stop]
            ids = list(itertools.compress(itertools.islice(keys, stop - first), is_curve))
            if not ids:
                continue
            readings = self._fetch(number, self._starts)
            readings = readings[self._is_curve[readings["curve"]]]
            readings["repeat"], flags = repeats[readings["repeat"]], None
            if self._unit:
                readings["dose"] = converted(readings["dose"], self._powers[readings["unit"]])
            if self._controls:
                self._controls.normalise(readings)
                with np.errstate(all="ignore"):
                    self._halfway_errors.append(self._controls.halfway_errors(readings))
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
            if self._group is not None:
                columns[GROUP] = floats(self._group[first:stop][is_curve])
            given = ["sd"] * bool(reader.columns.sds) + ["repeat"] * bool(reader.columns.repeats)
            for name in ("dose", "response", *given):
                columns[name] = _lists(np.append(starts, len(readings)), readings[name])
            yield pa.Table.from_arrays(list(columns.values()), list(columns))

    def _set_aside(self, readings: np.ndarray, edges: Ints) -> Ints:
        """Return how many of the readings each batch has. `edges` are the batches' first curves."""
        readings = readings[np.argsort(readings["curve"], kind="stable")]
        rows = np.searchsorted(readings["curve"], edges)
        self._starts.append(self._spill.seek(0, os.SEEK_END) + rows * READING.itemsize)
        self._spill.write(readings.tobytes())
        return np.diff(rows)

    def _fetch(self, number: int, starts: list[Ints]) -> np.ndarray:
        spans = [each[number : number + 2] for each in starts if number + 1 < len(each)]
        content = bytearray()
        for start, stop in (span for span in spans if span[0] < span[1]):
            self._spill.seek(start)
            content += self._spill.read(stop - start)
        return np.frombuffer(content, READING)


def _spans_plates(wells: np.ndarray) -> bool:
    """Say whether some curve has wells on several plates."""
    samples = wells[wells["role"] == SAMPLE]
    pairs = np.unique(samples["curve"].astype(np.int64) << 32 | samples["place"] // WELLS)
    return len(pairs) > len(np.unique(samples["curve"]))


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
    buffers = [None, pa.py_buffer(offsets.astype(np.int64))]
    kind = pa.large_list(pa.float64())
    return pa.Array.from_buffers(kind, len(offsets) - 1, buffers, children=[floats(values)])
