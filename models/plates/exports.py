"""The readings of plates: which grids of a file are plates, and which are reads of one plate."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from skerry.models.core.arrays import Ints
from skerry.models.core.errors import InputError
from skerry.models.core.wording import listed, quoted
from skerry.models.plates.files import Block, PlateFile, no_wells
from skerry.models.plates.grids import NUMBER
from skerry.models.plates.wells import plate_columns, well_columns, wells_in
from skerry.models.tables.buffers import text_column
from skerry.models.tables.headers import Names, fold, matches
from skerry.models.tables.table import Table

_OF_A_MAP = re.compile(r"(?i)(?<![a-z])(doses?|conc\w*|dil\w*|layout|(plate)?map|well id)(?![a-z])")
_A_READ = re.compile(
    r"(?i)(?<![a-z])(raw|blank\w*|correct\w*|ratio|calc\w*|abs\w*|od|nm|lum\w*|fluo\w*|r[lf]u|read"
    r"|label|cycle|channel|norm\w*|viability|inhibition|signal|[cgry]fp|dapi|donor|acceptor|ref\w*"
    r"|difference|mean|average|results? for)(?![a-z])|%|(?<![\w.-])a?[2-9]\d\d(?![\w.])"
)


@dataclass(frozen=True)
class ReadPlate:
    """The names by which a map may know a plate, the surest first. Any may be empty."""

    barcode: str
    name: str
    title: str
    sheet: str
    file: str


@dataclass(frozen=True)
class Export:
    """One file's readings. `table` has their columns, and `plate` and `well` place its rows."""

    plates: Sequence[ReadPlate]
    plate: Ints
    well: Ints
    table: Table
    used: Sequence[Block] = ()  # the grids that they came from


def read_export(file: PlateFile, wanted: Sequence[str], plate: Sequence[str]) -> Export:
    """`wanted` names the read, where a plate has several. `plate` names a table's column."""
    if file.table is not None:
        return _from_table(file, file.table, plate)
    grids, lists = (list(filter(_has_readings, each)) for each in (file.blocks, file.lists))
    # A title such as "Dose response" may also stand over readings, if nothing else holds any.
    blocks = [b for b in grids if not _OF_A_MAP.search(f"{b.sheet} {b.caption.title}")]
    if not (blocks := blocks or lists or grids):
        raise InputError(
            f"{file.name}: its grids hold no numbers that are readings. Give the readings as "
            "DATA, and what the wells hold with --plate-map."
        )
    used, labels = zip(*(_chosen(reads, wanted) for reads in _by_plate(blocks)), strict=True)
    plates = [
        ReadPlate(b.caption.barcode, b.caption.name, b.caption.title, b.sheet, file.stem)
        for b in used
    ]
    wells = np.array([well for block in used for well in block.grid.cells], np.int64)
    cells = text_column([cell for block in used for cell in block.grid.cells.values()])
    header = labels[0] if len(set(labels)) == 1 and _A_READ.search(labels[0]) else "reading"
    table = Table(file.name, [header], [cells], wells, "well", file.separator)
    numbers = np.repeat(np.arange(len(used)), [len(block.grid.cells) for block in used])
    return Export(plates, numbers, wells, table, used)


def _has_readings(block: Block) -> bool:
    cells = [cell for cell in block.grid.cells.values() if cell.strip("-")]
    is_numeric = 3 * sum(bool(NUMBER.fullmatch(cell)) for cell in cells) > len(cells)
    return is_numeric and not _OF_A_MAP.search(block.grid.margin)


def _by_plate(blocks: Sequence[Block]) -> list[list[tuple[Block, str]]]:
    """Return each plate's grids, with their labels."""
    sheets = list(dict.fromkeys(block.sheet for block in blocks))
    by_sheet = _are_reads(sheets)
    labels = [f"{block.sheet * by_sheet} {block.caption.title}".strip() for block in blocks]
    are_reads, plates = _are_reads(labels), list[list[tuple[Block, str]]]()
    for block, label in zip(blocks, labels, strict=True):
        joins = False
        if plates:
            last, recurs = plates[-1][-1][0], label in (known for _, known in plates[-1])
            joins = replace(last.caption, title="") == replace(block.caption, title="")
            if block.caption.names_plate:
                joins &= not (recurs and block.is_named_anew)
                joins &= are_reads or block.sheet == last.sheet
            else:
                joins &= are_reads and not recurs
            # Labelled rows or columns under one header are always of one plate.
            is_beside = (block.place, block.grid.left) == (last.place, last.grid.left)
            joins |= is_beside and bool(block.grid.margin)
        plates += [[]] * (not joins)
        plates[-1].append((block, label))
    return plates


def _are_reads(labels: Sequence[str]) -> bool:
    """Say whether what sets labels apart is a wavelength or the like, and not a plate's name."""
    words = [label.split() for label in dict.fromkeys(labels)]
    common = set(words[0]).intersection(*words)
    for own in words if len(words) > 1 else ():
        rest = " ".join(word for word in own if word not in common)
        if _A_READ.search(" ".join(own) if re.fullmatch(r"\W*\d\d?\W*", rest) else rest):
            return True
    return False


def _chosen(reads: Sequence[tuple[Block, str]], wanted: Sequence[str]) -> tuple[Block, str]:
    """Return the one read of a plate that is to be fitted."""
    named: dict[str, Block] = {}
    for number, (block, label) in enumerate(reads, 1):
        named[label if label and label not in named else f"read {number}"] = block
    first = reads[0][0]
    if len(named) == 1 or (not wanted and all(b.grid.cells == first.grid.cells for b, _ in reads)):
        return reads[0]
    found = [label for name in wanted for label in _matching(name, list(named))]
    if len(found) != 1:
        plate = first.caption.barcode or first.caption.name
        raise InputError(
            f"{first.place}: {f'plate {quoted(plate)}' if plate else 'the plate'} has the reads "
            f"{listed(named)}. Name one with --response. If each is a plate of its own, write its "
            "name above it, as in 'Plate: HeLa'."
        )
    return named[found[0]], found[0]


def _matching(name: str, labels: list[str]) -> list[str]:
    if exact := Names(labels).find(name):
        return [exact]
    return [label for label in labels if matches(name, label) or fold(name) in fold(label)]


def _from_table(file: PlateFile, table: Table, plate: Sequence[str]) -> Export:
    if not (places := well_columns(table.headers)):
        raise no_wells(table)
    wells = wells_in(table, places)
    for row in np.flatnonzero(wells < 0).tolist():  # notes and totals may follow the last well
        if row < np.flatnonzero(wells >= 0).max(initial=0) or not (wells >= 0).any():
            text = " ".join(table.text(column)[row].as_py() or "" for column in places).strip()
            if text:
                raise table.error(row, f"{quoted(text)} is not a well. Write it as B7.", places[0])
    table, wells = table.without(np.flatnonzero(wells < 0)), wells[wells >= 0]
    given = [table.headers.index(h) for h in map(Names(table.headers).find, plate) if h]
    naming = given or plate_columns(table)
    labels = [table.labels(column) for column in naming] or [([""], np.zeros(len(table), np.int64))]
    codes = np.array([each for _, each in labels])
    _, first, numbers = np.unique(codes, axis=1, return_index=True, return_inverse=True)
    plates = []
    for row in first:
        texts = [names[each[row]] for names, each in labels]
        surest = "|".join(texts) if given else texts[0]
        plates.append(ReadPlate(surest, texts[-1], "", "", file.stem))
    kept = [c for c, header in enumerate(table.headers) if header and c not in (*places, *naming)]
    table = replace(
        table, headers=[table.headers[c] for c in kept], columns=[table.columns[c] for c in kept]
    )
    return Export(plates, numbers.ravel(), wells, table)
