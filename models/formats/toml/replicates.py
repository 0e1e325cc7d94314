"""Refuses to take columns for replicates where their headers tell them apart."""

from collections.abc import Mapping, Sequence

from skerry.models.core.errors import InputError
from skerry.models.core.wording import listed, quoted
from skerry.models.formats.toml.data_headers import (
    Heading,
)
from skerry.models.tables.headers import fold, tidy
from skerry.models.tables.labels import name_replicates
from skerry.models.tables.table import Table


def labels_above(table: Table) -> list[str]:
    """A label in the row above the header holds for its column and those up to the next label."""
    labels = [*map(tidy, table.above), *[""] * len(table.headers)][: len(table.headers)]
    for column in range(1, len(labels)):
        labels[column] = labels[column] or labels[column - 1]
    return labels


def refuse_mixed_replicates(table: Table, headings: Mapping[int, Heading]) -> None:
    """Refuse `S` beside `S (%)`, and a mean beside the replicates that it was taken of."""
    kinds = {(bool(each.unit), each.is_mean): column for column, each in headings.items()}
    if len(kinds) > 1:
        first, second, *_ = (quoted(table.headers[column]) for column in kinds.values())
        raise InputError(
            f"{table.source}: the columns {first} and {second} would be fitted as replicates. "
            "Head them alike, or list one under [columns] as ignore."
        )


def refuse_labelled_replicates(table: Table, name: str, columns: Sequence[int]) -> None:
    if len(columns) < 2 or not table.above:
        return
    labels = list(map(labels_above(table).__getitem__, columns))
    if len(set(map(fold, labels))) > 1 and not name_replicates(labels):
        raise InputError(
            f"{table.source}: the columns {quoted(name)} would be fitted as replicates, but the "
            f"row above the header tells them apart as {listed(dict.fromkeys(labels))}. Put the "
            "blocks below one another, with a column 'experiment', or else remove that row."
        )
