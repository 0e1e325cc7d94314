"""Reads the numbers in a table, whichever decimal mark they were saved with."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skerry.models.core.arrays import Floats
from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted
from skerry.models.tables.buffers import take, to_numpy, truths
from skerry.models.tables.headers import PADDING
from skerry.models.tables.table import Table

# Excel translates #N/A: #NV in German, #N/D in Spanish, Italian and Portuguese, #N/B in Dutch.
MISSING = (
    r"(?i)^(|n\.?a\.?|#?n/a|#nv|#n/[db]|<na>|-?nan|null|none|missing|[-\x{2013}\x{2014}]+|\.|\?)$"
)
_INFINITE = r"(?i)^[-+]?inf(inity)?$"
CENSORED = "(?i)^([<>\u2264\u2265\u2a7d\u2a7e]|=[<>]|(n\\.?d\\.?|b?lo[dq]|b[dq]l|blq|[lu]loq)$)"
_SPACES = r" '\x{a0}\x{2009}\x{202f}\x{2019}"  # these group digits, with either decimal mark
_OTHER = {".": ",", ",": "."}
_MARK_NAME = {".": "point", ",": "comma"}


def _pattern(mark: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{_OTHER[mark]}{_SPACES}]\d{{3}})+)"
    return rf"^[-+]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"


def read_numbers(table: Table, columns: Sequence[int]) -> list[Floats]:
    """Return the columns as numbers, with NaN for missing values. They share a decimal mark."""
    stored = {column: table.columns[column] for column in columns}
    for column, cells in stored.items():
        if pa.types.is_temporal(cells.type):
            raise InputError(
                f"{table.source}: column {quoted(table.headers[column])} holds dates or "
                "durations. Give plain numbers, such as the minutes since the start."
            )
    # Single precision goes through text, so that 0.1 is the 0.1 that a problem file means.
    ready = {
        column: to_numpy(cells.cast(pa.float64(), safe=False), np.float64, np.nan)
        for column, cells in stored.items()
        if pa.types.is_float64(cells.type) or pa.types.is_integer(cells.type)
    }
    texts = {column: _plain_signs(table.text(column)) for column in columns if column not in ready}
    mark = _decimal_mark(table, texts)
    return [ready[c] if c in ready else _parse(table, c, texts[c], mark) for c in columns]


def count_filled(table: Table, columns: Sequence[int]) -> int:
    """Return how many cells of the columns are not missing, without reading their numbers."""
    by_type = defaultdict(list)
    for column in columns:
        by_type[table.columns[column].type].append(table.columns[column])
    count = 0
    for cells in map(pa.concat_arrays, by_type.values()):
        if pa.types.is_large_string(cells.type):
            missing = pc.match_substring_regex(pc.utf8_trim(cells, characters=PADDING), MISSING)
        else:
            missing = cells.is_null(nan_is_null=True)
        count += len(cells) - int(to_numpy(missing, np.bool_, True).sum())
    return count


def _plain_signs(text: pa.Array) -> pa.Array:
    if pc.all(pc.string_is_ascii(text)).as_py():
        return text
    return pc.replace_substring(
        pc.replace_substring(text, "\N{MINUS SIGN}", "-"), "\N{INFINITY}", "inf"
    )


def _decimal_mark(table: Table, texts: dict[int, pa.Array]) -> str:
    """Return the mark that the cells prove, and refuse cells that could be read in two ways."""
    if table.separator != ";" and not any(
        pc.any(pc.match_substring(text, ",")).as_py() for text in texts.values()
    ):
        return "."
    # The first (row, column) of each kind of cell, by mark.
    proof: dict[str, tuple[int, int]] = {}  # 0.5, which can only have this decimal mark
    doubt: dict[str, tuple[int, int]] = {}  # 1.234, where this mark may group thousands
    grouped = False  # 1,234.5
    for column, text in texts.items():
        fits = {mark: truths(pc.match_substring_regex(text, _pattern(mark))) for mark in ".,"}
        for mark, other in _OTHER.items():
            holds = truths(pc.match_substring(text, mark)) & fits[other]
            for found, cells in ((proof, fits[mark] & ~fits[other]), (doubt, holds & fits[mark])):
                if cells.any():
                    found.setdefault(mark, (int(cells.argmax()), column))
            grouped |= bool((holds & ~fits[mark]).any())

    def cell(place: tuple[int, int]) -> str:
        return quoted(texts[place[1]][place[0]].as_py())

    if len(proof) == 2:
        first, second = sorted(proof.values())
        raise table.error(
            second[0],
            f"{cell(second)} has another decimal mark than {cell(first)} in {table.unit} "
            f"{table.positions[first[0]]}. Use points throughout, or commas throughout.",
            second[1],
        )
    mark = next(iter(proof), "," if table.separator == ";" else ".")
    # Outside a text file, 1.234 may be a true number that stands among texts such as 1.234,5.
    grouped &= mark == "." or bool(table.separator)
    if (place := doubt.get(_OTHER[mark])) and not grouped:
        raise table.error(
            place[0],
            f"in {cell(place)}, the {_MARK_NAME[_OTHER[mark]]} may mark decimals or thousands. "
            "Save the table with commas between cells, decimal points and no thousands separators.",
            place[1],
        )
    return mark


def _parse(table: Table, column: int, text: pa.Array, mark: str) -> Floats:
    if mark == ".":
        try:
            return to_numpy(text, np.float64, np.nan)
        except pa.ArrowInvalid:
            pass  # there are missing values or thousands separators, or there is a fault
    fits = truths(pc.match_substring_regex(text, f"{_pattern(mark)}|{_INFINITE}"))
    others = np.flatnonzero(~fits)
    missing = to_numpy(pc.match_substring_regex(take(text, others), MISSING), np.bool_, True)
    if not missing.all():
        row = int(others[missing.argmin()])
        raise table.error(row, _not_a_number(text[row].as_py()), column)
    plain = pc.replace_substring_regex(
        take(text, np.flatnonzero(fits)), f"[{_OTHER[mark]}{_SPACES}]", ""
    )
    numbers = np.full(len(text), np.nan)
    numbers[fits] = to_numpy(pc.replace_substring(plain, ",", "."), np.float64)
    return numbers


def _not_a_number(cell: str) -> str:
    if re.fullmatch(r"(?i)ss|steady[ _-]?state", cell):
        return f"{quoted(cell)} is not a number. Write inf as the time of a steady state."
    if re.match(CENSORED, cell):
        return (
            f"{quoted(cell)} is a censored value, which cannot be fitted. Give a number, or "
            "empty the cell to leave it out."
        )
    return (
        f"{quoted(cell)} is not a number. Give a plain number without a unit, or empty the cell. "
        "Remove rows of units, notes or totals."
    )
