"""Joins the readings of plates with their map, into a table that has a row for each well."""

from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skerry.models.core.arrays import Ints
from skerry.models.core.errors import InputError
from skerry.models.core.wording import listed, quoted
from skerry.models.plates.exports import Export, ReadPlate, read_export
from skerry.models.plates.files import open_plates
from skerry.models.plates.maps import PlateMap
from skerry.models.plates.wells import WELLS, well_name
from skerry.models.screens import cells
from skerry.models.screens.conditions import is_replication
from skerry.models.screens.contents import Contents
from skerry.models.screens.layout import ScreenLayout
from skerry.models.screens.picker import Picker
from skerry.models.tables.buffers import take, text_column
from skerry.models.tables.headers import Names, fold
from skerry.models.tables.table import Table

# What readers write for a well that was out of range, or that the user masked.
_NO_READING = r"(?i)^(ove?r(flo?w)?|#?sat(urated)?|#low|invalid|range\?|masked|\?{2,}|\*.*\*)$"


@dataclass(frozen=True, eq=False)
class WellTable(Table):
    """Its positions are those of plates and wells, by which messages name its rows."""

    plates: Sequence[str] = ()

    def error(self, row: int, cause: str, column: int | None = None) -> InputError:
        plate, well = divmod(int(self.positions[row]), WELLS)
        place = f"{self.source}, well {well_name(well)} of plate {quoted(self.plates[plate])}"
        place += "" if column is None else f", {quoted(self.headers[column])}"
        return InputError(f"{place}: {cause}")


@dataclass(frozen=True)
class Joined:
    table: WellTable
    layout: ScreenLayout  # which names the table's columns
    facts: dict[str, str]
    doubts: list[str]


def join(data: Sequence[object], layout: ScreenLayout, finds_controls: bool) -> Joined:
    """With `finds_controls`, wells that have the usual names of controls are taken for them."""
    named = [*layout.response, *layout.dose, *(layout.curve or ())]
    files = [open_plates(each, "data", named) for each in data]
    exports = [read_export(file, layout.response, layout.plate or ()) for file in files]
    maps = [open_plates(each, "plate_map", named, is_map=True) for each in layout.plate_map]
    plate_map = PlateMap(maps, [block for export in exports for block in export.used])
    plates = [plate for export in exports for plate in export.plates]
    names = plate_names(plates)
    keys = plate_map.keys_of(plates, names)
    starts = np.cumsum([0, *(len(export.plates) for export in exports)])
    read = np.concatenate(
        [(s + e.plate) * WELLS + e.well for s, e in zip(starts, exports, strict=False)]
    )
    mapped = {key: np.array(sorted(plate_map.wells(key)), np.int64) for key in set(keys)}
    places = np.concatenate([number * WELLS + mapped[key] for number, key in enumerate(keys)])
    fields = {
        field: [text for key in keys for text in plate_map.texts(field, key, mapped[key].tolist())]
        for field in plate_map.fields
    }
    contents = Contents(plate_map.source, fields, places // WELLS, layout, finds_controls)
    used = np.flatnonzero(contents.used)
    if not np.isin(read, places[used]).any():
        raise InputError(f"{plate_map.source}: none of its wells has a reading. Check the map.")

    # A well that was not read keeps a row, so that its curve counts it as missing.
    rows = np.flatnonzero(np.isin(read, places[used]))
    unread = np.setdiff1d(places[used], read)
    positions = np.concatenate([read[rows], unread])
    source = np.append(rows, np.full(len(unread), len(read)))[np.argsort(positions, kind="stable")]
    positions = np.sort(positions)
    measured, responses, marked = _measured(exports, starts, names, places[used], layout, fields)
    columns = {
        "plate": take(text_column(names), positions // WELLS),
        "well": take(text_column([well_name(well) for well in range(WELLS)]), positions % WELLS),
        "file": take(text_column([plate.file for plate in plates]), positions // WELLS),
    }
    at = np.searchsorted(places, positions)
    columns |= {name: take(text_column(texts), at) for name, texts in contents.fields.items()}
    for name, values in measured.items():
        if name in responses or Names(columns).find(name) is None:
            columns[name] = take(pa.concat_arrays([values, pa.nulls(1, values.type)]), source)
    table = WellTable(
        plate_map.source,
        list(columns),
        list(columns.values()),
        positions,
        "well",
        plate_map.separator,
        plates=names,
    )
    changes = {
        "response": tuple(responses),
        "plate": ("plate",) if contents.layout.control else None,
    }
    absent = [name for key, name in plate_map.plates.items() if key not in keys]
    doubts = {
        f"{marked:,} of the wells were out of range or masked, and count as missing": marked,
        f"the map has {len(unread):,} wells that were not read": len(unread),
        f"the map's plates {listed(absent)} were not read": absent,
    }
    facts = {
        "Read": f"{len(names):,} plate{'s' * (len(names) > 1)}: {listed(names)}",
        "Map": f"{listed(contents.fields)}, for {len(used):,} wells",
    }
    found = [*contents.doubts, *(text for text, applies in doubts.items() if applies)]
    (layout := contents.layout.model_copy(update=changes)).check_controls()
    return Joined(table, layout, facts, found)


def plate_names(plates: Sequence[ReadPlate]) -> list[str]:
    """Name plates by the surest thing that tells them all apart, or else by file and place."""
    barcodes, names, titles, sheets, files = zip(*map(astuple, plates), strict=True)
    several = len(set(files)) > 1
    own = [f"Plate {name}" if name.isdecimal() else name for name in names]
    kinds = [barcodes, *[files] * several, own, *[titles, sheets] * (len(plates) > 1), files]
    for outer in ([""] * len(plates), sheets, files):
        for kind in kinds:
            joined = [f"{a} {b}".strip() for a, b in zip(outer, kind, strict=True)]
            if all(kind) and len(set(joined)) == len(plates):
                return joined
    counts: dict[str, int] = {}
    for_each = []
    for file in files:
        counts[file] = counts.get(file, 0) + 1
        for_each.append(f"{file if several else 'Plate'} {counts[file]}")
    return for_each


def _measured(
    exports: Sequence[Export],
    starts: Ints,
    names: Sequence[str],
    used: Ints,
    layout: ScreenLayout,
    fields: Collection[str],
) -> tuple[dict[str, pa.Array], list[str], int]:
    """Return the files' columns, which of them are responses, and how many wells have no reading.

    Responses become numbers here, since each file has its own decimal mark.
    """
    parts: list[dict[str, pa.Array]] = []
    responses, marked = list[str](), 0
    for start, export in zip(starts, exports, strict=False):
        table = export.table
        positions = (start + export.plate) * WELLS + export.well
        table = replace(WellTable(**vars(table), plates=names), positions=positions, unit="well")
        own = [0] if export.used else _response_columns(table, layout, fields)
        headers = [table.headers[column] for column in own]
        responses = responses or [f"{h} read" if Names(fields).find(h) else h for h in headers]
        if len(own) != len(responses):
            raise InputError(f"{table.source}: its responses are not those of the first file.")
        part = {h: table.text(c) for c, h in enumerate(table.headers) if c not in own}
        rows = np.flatnonzero(np.isin(positions, used))
        table = table.without(np.setdiff1d(np.arange(len(table)), rows))
        table = cells.without_marks(cells.replaced(table, own, layout.missing, None), own)[0]
        for column in (c for c in own if not pa.types.is_floating(table.columns[c].type)):
            is_mark = pc.match_substring_regex(text := table.text(column), _NO_READING)
            marked += pc.sum(is_mark, min_count=0).as_py()
            kept = pc.if_else(is_mark, pa.nulls(1, text.type)[0], text)
            table = cells.with_column(table, column, kept)
        for name, numbers in zip(responses, cells.numbers(table, own), strict=True):
            values = np.full(len(positions), np.nan)
            values[rows] = numbers
            part[name] = cells.floats(values)
        parts.append(part)
    shared = [name for name in parts[0] if all(name in part for part in parts)]
    return {n: pa.concat_arrays([part[n] for part in parts]) for n in shared}, responses, marked


def _response_columns(table: Table, layout: ScreenLayout, fields: Collection[str]) -> list[int]:
    """Without an option, the response is the one column of numbers that says nothing else."""
    picker = Picker(table)
    if found := picker.named("response", layout.response) or picker.usual("response"):
        return found
    others = {*map(fold, [*fields, *layout.sd, *layout.repeat, *(layout.curve or ())])}
    found = [
        column
        for column, header in enumerate(table.headers)
        if not is_replication(header)
        and fold(header) not in others
        and len(table.labels(column)[0]) > 1
        and np.isfinite(cells.peek(table, [column])).mean() > 0.5
    ]
    if len(found) != 1:
        raise InputError(
            f"{table.source}: it is unclear which of {listed(table.headers)} holds the readings. "
            "Name it with --response."
        )
    return found
