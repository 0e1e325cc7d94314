"""Puts fitted values into a PEtab problem's own parameter table."""

from collections.abc import Mapping

from skerry.models.core.files import File
from skerry.models.export.petab import Row, tsv
from skerry.models.formats.petab.rows import LIMITS
from skerry.models.formats.petab.stored import stored_manifest
from skerry.models.tables.headers import Names
from skerry.models.tables.numerals import read_numbers
from skerry.models.tables.reading import read_table

_NUMBERS = ("lowerBound", "upperBound", "nominalValue")
_KNOWN = ("parameterId", "estimate", *_NUMBERS)


def own_table(files: Mapping[str, bytes], values: Mapping[str, float]) -> bytes:
    """Return every row and column of the problem's parameter tables, with new nominal values."""
    rows = [row for file in stored_manifest(files).tables["parameter"] for row in _rows(file)]
    for row in rows:
        if (name := str(row["parameterId"])) in values:
            row["nominalValue"] = values[name]
    return tsv(rows, () if rows else _KNOWN)


def _rows(file: File) -> list[Row]:
    table, known = read_table(file, _KNOWN, limits=LIMITS, empty=True), Names(_KNOWN)
    places = {name: place for place, name in enumerate(known.spelt(table.headers)) if name}
    columns = {name: table.text(place).to_pylist() for name, place in places.items()}
    # The new values have decimal points, so numbers that were saved with commas get them too.
    numeric = [name for name in _NUMBERS if name in places]
    for name, numbers in zip(
        numeric, read_numbers(table, [places[n] for n in numeric]), strict=True
    ):
        pairs = zip(columns[name], numbers.tolist(), strict=True)
        columns[name] = [number if "," in (cell or "") else cell for cell, number in pairs]
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
