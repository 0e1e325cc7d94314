"""Takes apart a table whose header has two rows: one of observables, and one of experiments."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from skerry.models.formats.toml.data_headers import SPREAD, time_unit, with_unit
from skerry.models.formats.toml.layout import ColumnRoles
from skerry.models.formats.toml.replicates import labels_above
from skerry.models.tables.buffers import text_column
from skerry.models.tables.headers import fold, tidy
from skerry.models.tables.labels import Kind, kind_of, name_replicates
from skerry.models.tables.table import Table


@dataclass(frozen=True)
class Block:
    """Some columns of a table, and the experiment that the other row of its header names."""

    label: str
    headers: dict[int, str]
    above: Sequence[str] = ()  # labels that have named no experiments
    setting: tuple[str, str] | None = None  # the header of an input, and its value in all rows

    def of(self, table: Table) -> Table:
        columns = [table.columns[column] for column in self.headers]
        headers = list(self.headers.values())
        if self.setting:
            headers.append(self.setting[0])
            columns.append(text_column([self.setting[1]] * len(table)))
        return replace(table, headers=headers, columns=columns, above=self.above)


def with_second_row(table: Table, roles: ColumnRoles) -> Table:
    """Return the table under the lower row of its header, if the upper was taken for it."""
    if table.unit == "row index" or len(table) < 2 or _is_long(table, roles):
        return table
    first = table.part(0, 1)
    cells = [tidy(first.text(column)[0].as_py() or "") for column in range(len(table.headers))]
    filled = list(filter(None, cells))
    is_header = (
        any(time_unit(cell) is not None for cell in filled)
        or all(
            roles.heading(cell) or (roles.declared and roles.declared.find(cell)) for cell in filled
        )
        or all(kind_of(cell.rstrip("0123456789")) == Kind.REPLICATE for cell in filled)
    )
    if not is_header or any(re.fullmatch(r"[-+.,\de]+", cell) and cell != "e" for cell in filled):
        return table
    return replace(table.part(1), headers=cells, above=table.headers)


def blocks(table: Table, roles: ColumnRoles) -> list[Block]:
    """Return a block for each experiment, or else one without a label for the whole table."""
    headers, labels = list(table.headers), labels_above(table)
    if not any(labels) or _is_long(table, roles):
        return [Block("", dict(enumerate(headers)))]
    for column, cell in enumerate(map(tidy, table.above[: len(headers)])):
        if not headers[column] and fold(cell) in roles.expected:  # as `time` spans both rows
            headers[column] = cell
    if not any(map(roles.heading, headers)):  # the observables are in the upper row
        for column, (header, label) in enumerate(zip(headers, labels, strict=True)):
            if header and roles.heading(label) and _is_label(header, roles):
                headers[column], labels[column] = label, header
    measured = {c: found for c, header in enumerate(headers) if (found := roles.heading(header))}
    used = list(dict.fromkeys(labels[column] for column in measured))
    curves = {(each.observable, labels[column]) for column, each in measured.items()}
    is_repeated = len(curves) > len({observable for observable, _ in curves})
    # The row may begin with the name of an input, and hold its values.
    corner = next((label for label in labels if label not in used and roles.input(label)), None)
    if corner and all(label[:1].isdigit() for label in used):
        is_split = True
    elif declared := roles.declared:
        corner = None
        is_split = roles.has_several and all(map(declared.find, used))
    else:  # doses in that row would set nothing
        corner, is_split = None, False
        is_repeated = is_repeated and not any(label[:1].isdigit() for label in used)
    if "" in used or not used or not (is_split or (is_repeated and not name_replicates(used))):
        return [Block("", dict(enumerate(headers)), labels)]
    groups, counts = defaultdict(list), Counter(map(fold, headers))
    for column, label in enumerate(labels):
        groups[label].append(column)
    shared = [
        column
        for column, header in enumerate(headers)
        if column not in measured and (labels[column] not in used or counts[fold(header)] == 1)
    ]
    own = {label: {c: headers[c] for c in sorted({*shared, *groups[label]})} for label in used}
    if corner:
        return [Block("", own[label], setting=(corner, label)) for label in used]
    return [Block(label, own[label]) for label in used]


def _is_long(table: Table, roles: ColumnRoles) -> bool:
    headers = {fold(with_unit(header)[0]) for header in table.headers}
    return fold(with_unit(roles.renamed.get("value", "value"))[0]) in headers


def _is_label(header: str, roles: ColumnRoles) -> bool:
    """Say whether a header can only be the name of an experiment or a replicate."""
    if roles.declared and roles.declared.find(header):
        return True
    is_other = fold(header) in roles.expected or fold(header) in roles.ignored
    return not (is_other or SPREAD.fullmatch(fold(header))) and kind_of(header) == Kind.UNKNOWN
