"""Finds the groups of curves that are compared, or that share parameters."""

from collections.abc import Sequence

import numpy as np

from skerry.models.core.arrays import Bools, Ints
from skerry.models.core.errors import InputError
from skerry.models.core.wording import listed, quoted, suggestion
from skerry.models.screens.readings import Reader
from skerry.models.tables.headers import Names, fold


def find_groups(reader: Reader, is_curve: Bools) -> tuple[Ints, Ints, list[str]]:
    """Return an order of the keys, the group of each in that order, and doubts.

    Groups stand in the order of their first curves, each with its reference first. Without a
    column to compare by, all the curves are one group. A curve with no reference has the group -1.
    """
    keys, each = list(reader.curves), np.arange(len(is_curve))
    column, value = reader.layout.compared
    if not column:
        return np.argsort(~is_curve, kind="stable"), np.sort(np.where(is_curve, 0, -1))[::-1], []
    names = reader.id_names
    found = Names(names).find(column)
    if not found and fold(column) != "curve":
        raise InputError(
            f"{reader.source}: --compare: {quoted(column)} is not an id column. "
            + (f"Use one of {listed(names)}, or " if names else "The table is one curve, so ")
            + "name the column with --curve."
        )
    parts = [names.index(found)] if found else range(len(names))
    own = ["|".join(key[part] for part in parts) for key in keys]
    known = list(dict.fromkeys(text for text, kept in zip(own, is_curve, strict=True) if kept))
    if (reference := Names(known).find(value)) is None:
        raise InputError(
            f"{reader.source}: --compare: no curve has the {column} {quoted(value)}."
            + suggestion(value, known)
        )
    firsts: dict[Sequence[str], int] = {}
    rest = [part for part in range(len(names)) if part not in parts]
    first = np.array(
        [
            firsts.setdefault(tuple(key[part] for part in rest), number) if kept else len(keys)
            for number, (key, kept) in enumerate(zip(keys, is_curve.tolist(), strict=True))
        ]
    )
    is_reference = np.array([text == reference for text in own]) & is_curve
    has_reference = np.isin(first, first[is_reference])
    if not (has_reference & ~is_reference).any():
        raise InputError(
            f"{reader.source}: --compare: no curve differs from one of {quoted(reference)} in its "
            f"{column} alone, so there is no pair. Check the ids, which are {listed(names)}."
        )
    doubts = []
    if len(alone := np.flatnonzero(is_curve & ~has_reference)):
        doubts.append(
            f"{len(alone):,} of the curves, such as {quoted('|'.join(keys[alone[0]]))}, have no "
            f"curve of {quoted(reference)} to be compared with"
        )
    order = np.lexsort([each, ~is_reference, first])
    return order, np.where(has_reference, first, -1)[order], doubts


def batch_edges(group: Ints, size: int) -> Ints:
    """Divide curves between their groups, into batches of this size or of one larger group."""
    starts = np.flatnonzero((np.diff(group, prepend=-1) != 0) | (group < 0))
    starts, edges = np.append(starts, len(group)), [0]
    while edges[-1] < len(group):
        furthest = np.searchsorted(starts, edges[-1] + size, "right") - 1
        edges.append(int(starts[max(furthest, np.searchsorted(starts, edges[-1], "right"))]))
    return np.array(edges)
