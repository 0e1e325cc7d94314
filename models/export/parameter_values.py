"""Reads values back from a PEtab parameter table, such as an export writes."""

import math
from collections.abc import Sequence
from os import PathLike

from skerry.models.core.errors import InputError
from skerry.models.core.wording import listed, quoted
from skerry.models.export.ids import Ids
from skerry.models.formats.petab.loading import MAX_FILE_BYTES
from skerry.models.study.description import Study
from skerry.models.tables.headers import Names, fold
from skerry.models.tables.numerals import read_numbers
from skerry.models.tables.reading import read_table
from skerry.models.tables.table import Limits

TABLE_SUFFIXES = (".tsv", ".csv", ".xlsx", ".xls", ".parquet")

_COLUMNS = ("parameterId", "nominalValue", "estimate", "lowerBound", "upperBound")
_NOISE = "relative_sd"  # which an export adds where the data have no sd


class ParameterTable:
    """The nominal values, which PEtab gives on the linear scale."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self._table = table = read_table(path, _COLUMNS, limits=Limits(MAX_FILE_BYTES, 20_000_000))
        headers = Names(_COLUMNS).spelt(table.headers)
        for name in _COLUMNS[:2]:
            if headers.count(name) != 1:
                raise InputError(
                    f"{table.source}: a parameter table has one column {quoted(name)}, and this "
                    f"has the columns {listed(table.headers)}. `skerry export` writes such a table."
                )

        def cells(name: str) -> list[str]:
            labels, codes = table.labels(headers.index(name))
            return [labels[code] for code in codes]

        self._rows: dict[str, int] = {}
        for row, name in enumerate(cells("parameterId")):
            if self._rows.setdefault(name, row) != row:
                raise table.error(row, f"{quoted(name)} is given twice. Keep one row.")
        self._values = read_numbers(table, [headers.index("nominalValue")])[0].tolist()
        flags = cells("estimate") if "estimate" in headers else ["1"] * len(table)
        self._is_fixed = [fold(flag) in ("0", "0.0", "false") for flag in flags]
        # Equal bounds fix a parameter, whatever its nominal value.
        self._is_pinned = [False] * len(table)
        if "lowerBound" in headers and "upperBound" in headers:
            lower, upper = read_numbers(table, list(map(headers.index, _COLUMNS[3:])))
            self._is_pinned = (lower == upper).tolist()

    def estimates(self, names: Sequence[str]) -> dict[str, float]:
        """Return the values of these parameters under their own names, and any other estimates."""
        ids, meant = Ids(names), {name: name for name in names if name in self._rows}
        for name in names:
            spelt = ids.new(name, "estimate")
            choices = (f"{spelt}_estimate", spelt) if name not in meant else ()
            if found := next((c for c in choices if c in self._rows and c not in meant), None):
                meant[found] = name
        values = {}
        for name, row in self._rows.items():
            if name in meant or not (self._is_fixed[row] or name == _NOISE or self._is_pinned[row]):
                if not math.isfinite(self._values[row]):
                    raise self._table.error(row, f"give {quoted(name)} a finite nominalValue.")
                values[meant.get(name, name)] = self._values[row]
        return values

    def check_fixed(self, study: Study) -> None:
        """Refuse a value that would be passed over, as the problem fixes it at another."""
        own = study.petab.fixed if study.petab else study.document.get("parameters", {})
        for name, row in self._rows.items():
            fixed, value = own.get(name), self._values[row]
            differs = isinstance(fixed, int | float) and abs(value - fixed) > 1e-12 * abs(fixed)
            if differs and not self._is_pinned[row]:
                raise self._table.error(
                    row,
                    f"the problem fixes {quoted(name)} at {fixed:g}. Change it there or with "
                    f"--set {name}={value:g}, and remove this row.",
                )
