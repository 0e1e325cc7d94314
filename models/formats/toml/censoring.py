"""Reads measurements that are only known to lie beyond a limit, such as `<0.5`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.wording import quoted
from skerry.models.tables.buffers import truths
from skerry.models.tables.numerals import CENSORED, read_numbers
from skerry.models.tables.table import LIMIT_SIGN, Table

_LIMIT = rf"^{LIMIT_SIGN}[-+\x{{2212}}]?[.,]?\d"
_BELOW = r"^=?[<\x{2264}\x{2a7d}]"


def read_censored(
    table: Table, columns: Sequence[int], values: Sequence[int]
) -> tuple[dict[int, Floats], dict[int, Ints]]:
    """Return the numbers of `columns`, and the side of each in those of them that are `values`.

    A side is -1 where the truth is below the number, 1 where it is above, and otherwise 0.
    """
    sides = {column: np.zeros(len(table), np.int64) for column in values}
    plain, limits = list(table.columns), {}
    for column in values:
        if not pa.types.is_large_string(plain[column].type):
            continue
        text = table.text(column)
        if not truths(pc.match_substring_regex(text, CENSORED)).any():
            continue
        is_limit = pc.match_substring_regex(text, _LIMIT)
        _refuse_without_limit(table, column, text, is_limit)
        below = truths(pc.match_substring_regex(text, _BELOW))
        sides[column] = np.where(below, -1, 1) * truths(is_limit)
        bare = pc.if_else(is_limit, pc.replace_substring_regex(text, f"^{LIMIT_SIGN}", ""), text)
        if table.separator:
            plain[column] = bare
        else:
            # In a workbook or a frame, limits are typed text, in whichever decimal mark, while
            # the true numbers round them always come with points.
            blank = pa.nulls(len(text), text.type)
            plain[column] = pc.if_else(is_limit, blank, text)
            limits[column] = pc.if_else(is_limit, bare, blank)
    numbers = dict(zip(columns, read_numbers(replace(table, columns=plain), columns), strict=True))
    typed = replace(
        table, columns=[limits.get(column, cells) for column, cells in enumerate(plain)]
    )
    for column, limit in zip(limits, read_numbers(typed, list(limits)), strict=True):
        numbers[column] = np.where(sides[column], limit, numbers[column])
    return numbers, sides


def _refuse_without_limit(table: Table, column: int, text: pa.Array, is_limit: pa.Array) -> None:
    vague = truths(pc.match_substring_regex(text, CENSORED)) & ~truths(is_limit)
    vague &= ~truths(pc.match_substring_regex(text, "(?i)^<na>$"))  # a missing value, in pandas
    if vague.any():
        row = int(vague.argmax())
        raise table.error(
            row,
            f"{quoted(text[row].as_py())} is a censored value without its limit. Give the limit, "
            "as in <0.5 or >100, or empty the cell to leave it out.",
            column,
        )
