"""Plate maps, which say what each well holds, as grids or as tables of wells or of plates."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple

from skerry.models.core.errors import InputError
from skerry.models.core.wording import listed, quoted
from skerry.models.plates.captions import plate_key, split_plate
from skerry.models.plates.exports import ReadPlate
from skerry.models.plates.files import Block, PlateFile, no_wells
from skerry.models.plates.wells import (
    WIDTH,
    plate_columns,
    well_columns,
    well_name,
    well_number,
    wells_in,
)
from skerry.models.tables.headers import Names, fold
from skerry.models.tables.table import Table

EVERY_WELL = -1

_DOSE = re.compile(r"[-+\u2212]?[.,]?\d[\d.,]*([eE][-+]?\d+)?\s*([^\W\d_]{1,2}(/\w+)?|%)?")
_NO_NAME = re.compile(r"(?i)(sheet|tabelle|feuil|hoja)\s*\d*|(plate)?[\s_-]*(map|layout)s?\b.*|")


class PlateMap:
    """Each field, such as the compound, has texts by plate and well. The plate "" is any."""

    def __init__(self, files: Sequence[PlateFile], readings: Sequence[Block] = ()) -> None:
        """The grids of `readings` are passed over, so that one file may hold both."""
        self.source = " and ".join(file.name for file in files[:2])
        self.separator = files[0].separator
        self.fields: dict[str, dict[str, dict[int, str]]] = {}
        self.plates: dict[str, str] = {}  # as they were written, by their keys
        taken = {(block.place, block.grid.left, block.grid.margin) for block in readings}
        blocks = []
        for file in files:
            if file.table is not None:
                self._add_table(file.table)
            for block in file.blocks:
                if (block.place, block.grid.left, block.grid.margin) not in taken:
                    blocks.append((block, block.sheet or file.stem * (len(files) > 1)))
        self._add_grids(
            [pair for pair in blocks if "".join(pair[0].grid.cells.values()).strip("-")]
        )
        if not any(set(wells) - {EVERY_WELL} for x in self.fields.values() for wells in x.values()):
            raise InputError(
                f"{self.source}: the map says nothing of any well. Give a grid of compounds and "
                "one of doses, or a table with the columns well, compound and dose."
            )

    def texts(self, field: str, plate: str, wells: Sequence[int]) -> list[str]:
        """Return what a field says of some wells of the plate that has this key."""
        known = self.fields[field].get("", {}) | self.fields[field].get(plate, {})
        usual = known.get(EVERY_WELL, "")
        return [known.get(well, usual) for well in wells]

    def wells(self, plate: str) -> set[int]:
        parts = (by_plate.get(key, ()) for by_plate in self.fields.values() for key in ("", plate))
        return set[int]().union(*parts) - {EVERY_WELL}

    def keys_of(self, plates: Sequence[ReadPlate], names: Sequence[str]) -> list[str]:
        """Return the key of the map's plate for each plate that was read, and has these names."""
        if not self.plates:
            return [""] * len(plates)
        rows = [
            (*astuple(each), split_plate(each.sheet)[0], split_plate(each.file)[0], name)
            for each, name in zip(plates, names, strict=True)
        ]
        kinds = [[plate_key(text) for text in kind] for kind in zip(*rows, strict=True)]
        whole = [keys for keys in kinds if set(keys) <= set(self.plates)]
        # Every file may call its plate 1, so a name that recurs counts only if the rest do too.
        for keys in sorted(whole, key=lambda keys: len(set(keys)) < len(keys)):
            if len(set(keys)) in (len(keys), len(self.plates)):
                return keys
        if len(self.plates) == 1 == len(plates) and not (plates[0].barcode or plates[0].name):
            return list(self.plates)
        lacking = [
            n for n, *keys in zip(names, *kinds, strict=True) if not self.plates.keys() & keys
        ]
        raise InputError(
            f"{self.source}: the map is of the plates {listed(self.plates.values())}, which cannot "
            f"be matched with the readings of {listed(lacking or names)}. Use the same names in "
            "both: a barcode, the name above a grid, or that of its sheet or file."
        )

    def _add(self, field: str, plate: str, cells: dict[int, str], place: str) -> None:
        field, key = Names(self.fields).find(field) or field, plate_key(plate)
        if key:
            self.plates.setdefault(key, plate)
        known = self.fields.setdefault(field, {}).setdefault(key, {})
        for well, text in cells.items():
            if known.setdefault(well, text) != text:
                where = [f"well {well_name(well)}"] * (well >= 0)
                where += [f"plate {quoted(plate)}"] * bool(plate)
                raise InputError(
                    f"{place}: {' of '.join(where)} has the {quoted(field)} {quoted(text)}, and "
                    f"also {quoted(known[well])}. Give each well one, and name the plates if they "
                    "differ."
                )

    def _add_table(self, table: Table) -> None:
        places, naming = well_columns(table.headers), plate_columns(table)
        naming = naming or [c for c, header in enumerate(table.headers) if fold(header) == "file"]
        if not (places or naming):
            raise no_wells(table)

        def column(index: int) -> list[str]:
            texts, codes = table.labels(index)
            return [texts[code] for code in codes.tolist()]

        wells = [[EVERY_WELL]] * len(table)
        if places:
            wells = [[well] for well in wells_in(table, places).tolist()]
            for row, text in enumerate(column(places[0])):
                wells[row] = _range(text) if wells[row] == [-1] else wells[row]
                if not wells[row] and text:
                    cause = f"{quoted(text)} is not a well. Write it as B7, or a block as A1:H2."
                    raise table.error(row, cause, places[0])
        plates = column(naming[0]) if naming else [""] * len(table)
        if "" in plates and plates[0] and plates[1] == "":  # named on the first row of each block
            for row in range(1, len(plates)):
                plates[row] = plates[row] or plates[row - 1]
        if naming and fold(table.headers[naming[0]]) == "file":
            plates = [re.sub(r"(?i)\.(csv|tsv|txt|xlsx?)$", "", name) for name in plates]
        for index, header in enumerate(table.headers):
            if header and index not in (*places, *naming):
                by_plate: dict[str, dict[int, str]] = {}
                for row, text in enumerate(column(index)):
                    cells = by_plate.setdefault(plates[row], {})
                    for well in wells[row] if text else ():
                        if cells.setdefault(well, text) != text:
                            place = f"{table.source}, {table.unit} {table.positions[row]}"
                            self._add(header, plates[row], {well: cells[well]}, place)
                            self._add(header, plates[row], {well: text}, place)
                for plate, cells in by_plate.items():
                    self._add(header, plate, cells, table.source)

    def _add_grids(self, blocks: Sequence[tuple[Block, str]]) -> None:
        """Each grid has the name of its sheet or file, which may be a field's or a plate's."""
        named = []
        for block, outer in blocks:
            plate, rest = split_plate(outer)
            field = next((x for x in (block.caption.title, rest) if not _NO_NAME.fullmatch(x)), "")
            doses = [cell for cell in block.grid.cells.values() if _DOSE.fullmatch(cell)]
            if len(blocks) == 1 or not field:
                field = "dose" if 2 * len(doses) > len(block.grid.cells) else "compound"
            named.append((field, block.caption.barcode or block.caption.name or plate))
        counts = Counter((fold(field), plate) for field, plate in named)
        for (block, outer), (field, plate) in zip(blocks, named, strict=True):
            recurs = counts[fold(field), plate] > 1 and len({name for _, name in blocks}) > 1
            self._add(
                field, outer if recurs and not plate else plate, block.grid.cells, block.place
            )


def _range(text: str) -> list[int]:
    """Return the wells of a block such as A1:H2, or of a list, or none if it is neither."""
    wells = []
    for part in re.split(r"[,;]", text):
        corners = [well_number(end.strip()) for end in re.split(r"(?<=\d)\s*[:\u2013-]", part)]
        if len(corners) > 2 or None in corners:
            return []
        rows, columns = zip(*(divmod(corner or 0, WIDTH) for corner in corners), strict=True)
        across = range(min(columns), max(columns) + 1)
        wells += [row * WIDTH + c for row in range(min(rows), max(rows) + 1) for c in across]
    return wells
