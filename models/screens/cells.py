"""What screeners write in cells besides numbers: signs, marks, units and ids that run on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.core.errors import InputError
from skerry.models.tables.buffers import take, text_column, to_numpy, truths
from skerry.models.tables.numerals import read_numbers
from skerry.models.tables.table import Table

_PEEKED_ROWS = 200
_WITH_UNIT = (
    r"^(?P<number>[-+\x{2212}]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?)[\s\x{a0}\x{2009}\x{202f}]*"
    r"(?P<unit>\pL[\pL/]*|%)$"
)
_PLAIN_SPACES = str.maketrans("\xa0\u2009\u202f", "   ")  # which nobody can tell from a space

Key = tuple[str, ...]


def keys_of(table: Table, columns: Sequence[int]) -> tuple[list[Key], Ints]:
    """Return the columns' distinct combinations as they first appear, and each row's index."""
    keys: list[Key] = [()]
    rows = np.zeros(len(table), np.int64)
    for column in columns:
        texts, codes = table.labels(column)
        texts = [text if text.isascii() else text.translate(_PLAIN_SPACES) for text in texts]
        pairs, first, inverse = np.unique(
            rows * len(texts) + codes, return_index=True, return_inverse=True
        )
        order = np.argsort(first)
        keys = [(*keys[p // len(texts)], texts[p % len(texts)]) for p in pairs[order].tolist()]
        rows = np.argsort(order)[inverse]
    return keys, rows


def numbered(keys: list[Key], known: dict[Key, int]) -> Ints:
    return np.array([known.setdefault(key, len(known)) for key in keys], np.int64)


def numbers(table: Table, columns: Sequence[int]) -> list[Floats]:
    try:
        return read_numbers(table, columns)
    except InputError as error:
        if "empty the cell" in str(error):
            error.args = (f"{error} --missing TEXT reads such a text as no value.",)
        raise


def floats(values: Floats | Ints) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(values, np.float64))
    return pa.Array.from_buffers(pa.float64(), len(values), [None, buffer])


def with_column(table: Table, column: int, cells: pa.Array) -> Table:
    return replace(table, columns=[*table.columns[:column], cells, *table.columns[column + 1 :]])


def replaced(table: Table, columns: Sequence[int], texts: Sequence[str], new: str | None) -> Table:
    """Return the table with `new` where a cell of these columns has one of the texts."""
    cells = list(table.columns)
    lowered = text_column([text.lower() for text in texts])
    for column in columns:
        if new and pa.types.is_floating(cells[column].type):
            continue
        text = table.text(column)
        if pc.any(found := pc.is_in(pc.utf8_lower(text), lowered)).as_py():
            value = text_column([new]) if new else pa.nulls(1, text.type)
            cells[column] = pc.if_else(found, value[0], text)
    return replace(table, columns=cells)


def without_marks(table: Table, columns: Sequence[int]) -> tuple[Table, int]:
    """Empty and count the cells that Prism marks as excluded, as in 23.7*.

    Also read 45% as 45, in the columns where every number has the sign.
    """
    cells, excluded = list(table.columns), 0
    for column in columns:
        if pa.types.is_floating(cells[column].type):
            continue
        text = table.text(column)
        if pc.any(pc.ends_with(text, "*")).as_py():
            marked = pc.match_substring_regex(text, r"^[-+\x{2212}]?[.,]?\d[\d.,eE+-]*%? ?\*$")
            excluded += pc.sum(marked).as_py()
            cells[column] = text = pc.if_else(marked, pa.nulls(1, text.type)[0], text)
        if (
            pc.any(pc.ends_with(text, "%")).as_py()
            and not pc.any(pc.match_substring_regex(text, r"\d$")).as_py()
        ):
            cells[column] = pc.utf8_rtrim(text, characters="% \xa0\u202f")
    return replace(table, columns=cells), excluded


def without_units(table: Table, column: int) -> tuple[Table, list[str], Ints]:
    """Split cells such as 10 nM. Return the distinct units, and each row's index into them."""
    if not pa.types.is_floating(table.columns[column].type):
        text = table.text(column)
        if pc.any(pc.match_substring_regex(pc.unique(text), _WITH_UNIT)).as_py():
            number, unit = pc.extract_regex(text, _WITH_UNIT).flatten()
            units = with_column(table, column, unit).labels(column)
            return with_column(table, column, pc.coalesce(number, text)), *units
    return table, [""], np.zeros(len(table), np.int64)


def peek(table: Table, columns: Sequence[int]) -> Floats:
    """Return some columns' first rows, to judge a layout by. An unreadable column is all NaN."""
    head, values = table.part(0, _PEEKED_ROWS), []
    for column in columns:
        text = without_units(without_marks(head, [column])[0], column)[0].text(column)
        numeric = pc.match_substring_regex(text, r"^[-+\x{2212}]?[.,]?\d")
        own = with_column(head, column, pc.if_else(numeric, text, pa.nulls(1, text.type)[0]))
        try:
            values.append(read_numbers(own, [column])[0])
        except InputError:
            values.append(np.full(len(head), np.nan))
    return np.array(values)


def is_words(table: Table, column: int, missing: Sequence[str]) -> bool:
    """Say whether a column has no number, and some text that does not stand for a missing one."""
    head = table.part(0, _PEEKED_ROWS)
    if head.first_number(column) is not None or np.isfinite(peek(head, [column])).any():
        return False
    try:
        read_numbers(without_marks(replaced(table, [column], missing, None), [column])[0], [column])
    except InputError:
        return table.first_number(column) is None
    return False


def filled(table: Table, column: int) -> Bools:
    """Find the rows in which a column is not empty."""
    if pa.types.is_floating(table.columns[column].type):
        return ~truths(table.columns[column].is_null(nan_is_null=True))
    named: Bools = to_numpy(pc.binary_length(table.text(column)), np.int64) > 0
    return named


def runs_on(table: Table, column: int) -> bool:
    """Say whether a column names only the first row of each block, and leaves the rest empty."""
    named = filled(table, column)
    if not named[:1].any() or 2 * named.sum() > len(named):
        return False
    codes = table.labels(column)[1]
    return not (named[1:] & (codes[1:] == codes[:-1])).any()


def filled_down(table: Table, column: int, last: str, skipped: Bools) -> tuple[Table, str]:
    """Give empty cells the text above them, or `last`. Also return the last text."""
    named = filled(table, column)
    source = np.maximum.accumulate(np.where(named, np.arange(1, len(table) + 1), 0))
    text = pa.concat_arrays([text_column([last]), table.text(column)])
    cells = take(text, np.where(skipped, np.arange(1, len(table) + 1), source))
    return with_column(table, column, cells), text[int(source.max(initial=0))].as_py()
