"""Decides what each column of a data table is, in long form and in wide."""

import re
from bisect import bisect
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter

import pyarrow as pa

from skerry.models.core.errors import InputError
from skerry.models.core.wording import closest, listed, quoted, suggestion
from skerry.models.formats.toml.schema import ProblemTables, key_path
from skerry.models.tables.headers import Expected, Names, fold, tidy
from skerry.models.tables.labels import Kind, kind_of, name_replicates, without_unit
from skerry.models.tables.table import Table

ROLES = ("experiment", "time", "observable", "value", "sd")

# Passing over a column with such a folded header would silently change the fit.
_LOOKALIKES = {
    "experiment": re.compile(r"(exp|expt|exper\w*|cond|conditions?|treatment)(id|name)?"),
    "sd": re.compile(
        r"(value)?(sds?|s\.d\.?|std|std?\.?dev\w*|standard\w+|sem?|std?err\w*|sigma|err|errors?"
        r"|noise\w*|uncertaint\w+|variance|cv|weights?|std?\.?abw\w*|fehler|[ée]cart-?type|desv\w*)"
    ),
}
_BOOKKEEPING = (Kind.REMARK, Kind.REPLICATE, Kind.ROW_ID)
_EXCLUDE = ("exclude", "excluded", "omit", "omitted")


@dataclass(frozen=True)
class Series:
    """A column of values. In long form, `observable` is the column that names what they are."""

    observable: str | int
    value: int
    sd: int | None


@dataclass(frozen=True)
class TableLayout:
    """The columns of one table."""

    experiment: Sequence[int]  # whose labels together name it
    time: int
    series: Sequence[Series]
    exclude: int | None
    unused: Sequence[int]  # neither empty nor ignored

    @property
    def used(self) -> list[int]:
        own = [part for each in self.series for part in (each.observable, each.value, each.sd)]
        return [c for c in (*self.experiment, self.time, self.exclude, *own) if isinstance(c, int)]


class ColumnRoles:
    """Applies the problem's [columns] to its tables."""

    def __init__(self, tables: ProblemTables, observables: Collection[str], source: str) -> None:
        table = tables.columns
        self.source, self.variable = source, tables.variable or "time"
        self.settings = Names([*tables.inputs, *tables.parameters])
        self.observables = observables
        self.names = Names(observables)
        self.declared = Names(tables.experiments) if tables.experiments else None
        self.renamed: dict[str, str] = dict(table.model_extra or {})
        self.naming = table.experiment
        self.ignored = set(map(fold, table.ignore))
        self.found: set[str] = set()
        self.keys: dict[str, str] = {}  # by header
        for key, header in [*self.renamed.items(), *(("experiment", h) for h in self.naming)]:
            if key not in (*ROLES, "exclude") and key not in observables:
                raise InputError(
                    f"{source}: columns: unknown key {quoted(key)}."
                    f"{suggestion(key, [*ROLES, 'exclude', 'ignore', *observables])} Each key is "
                    'a role or an observable, and its value the header, as in time = "minutes".'
                )
            if self.keys.setdefault(header, key) != key:
                raise InputError(
                    f"{source}: {key_path('columns', key)}: {quoted(header)} is already the "
                    f"header for {quoted(self.keys[header])}. Give each its own column."
                )
        self.expected = Expected([*ROLES, *self.keys, *observables])
        """Every header that would mean something."""

    def layout(self, table: Table) -> TableLayout:
        """Give each column its meaning, and refuse those that look like data and have none."""
        free = {
            column: header
            for column, header in enumerate(table.headers)
            if header and fold(header) not in self.ignored
        }
        claimed: dict[str, list[int]] = {}
        own = Names(self.keys)
        naming: dict[str, list[int]] = {header: [] for header in self.naming}
        for column, header in list(free.items()):
            if match := own.find(header):
                self.found.add(match)
                del free[column]
                taker = (
                    naming[match] if match in naming else claimed.setdefault(self.keys[match], [])
                )
                taker.append(column)

        def role(name: str, *synonyms: str) -> int | None:
            """In wide form, an observable such as `SD` keeps its own column."""
            found = (
                claimed.pop(name, None)
                or [column for column, header in free.items() if header == name]
                or [
                    column
                    for column, header in free.items()
                    if fold(header) in (name, *synonyms) and header not in self.observables
                ]
            )
            return single(name, found)

        def single(name: str, found: list[int]) -> int | None:
            if len(found) > 1:
                raise InputError(
                    f"{table.source}: columns {found[0] + 1} and {found[1] + 1} are both "
                    f"{quoted(name)}. Keep one, and put blocks of data below one another."
                )
            for column in found:
                free.pop(column, None)
            return found[0] if found else None

        def required(name: str, *synonyms: str) -> int:
            if (column := role(name, *synonyms)) is None:
                near = closest(name, free.values()) or next(
                    (header for header in free.values() if fold(header).startswith(name)), "..."
                )
                raise InputError(
                    f"{table.source}: there is no column {quoted(self.renamed.get(name, name))} "
                    f"among {listed(table.headers)}. Rename a column, or give its header under "
                    f"[columns], as in {name} = {quoted(near)}."
                )
            return column

        time = required("time", fold(self.variable))
        named = [single("experiment", found) for found in naming.values() if found]
        experiment = [
            column
            for column in named or [role("experiment")]
            if column is not None and not table.is_empty(column)
        ]
        if not experiment and not (experiment := self._naming_declared(table, free)):
            _refuse_lookalike(table, free, "experiment", self.names)
        exclude = None if "exclude" in self.observables else role(*_EXCLUDE)
        has_value = "value" in claimed or any(
            fold(header) == "value" and not self.names.find(header) for header in free.values()
        )
        if (observable := required("observable") if has_value else role("observable")) is not None:
            value, sd = required("value"), role("sd")
            if sd is None:
                _refuse_lookalike(table, free, "sd", self.names)
            for column in free:
                self._refuse_setting(table, column)
                self._refuse_more_values(table, column)
            series = [Series(observable, value, sd)]
        else:
            sd = None if "sd" in self.observables else role("sd")
            series = self._wide(table, free, claimed, sd)
        layout = TableLayout(experiment, time, series, exclude, ())
        used = set(layout.used)
        unused = [
            column
            for column, header in enumerate(table.headers)
            if column not in used and not (fold(header) in self.ignored or table.is_empty(column))
        ]
        return replace(layout, unused=unused)

    def _naming_declared(self, table: Table, free: dict[int, str]) -> list[int]:
        """Take the column, such as `strain`, that holds the names of declared experiments."""
        if (declared := self.declared) is None:
            return []
        found = []
        for column, header in free.items():
            is_text = pa.types.is_large_string(table.columns[column].type)
            is_other = (
                fold(header) in ROLES or self.names.find(header) or self.settings.find(header)
            )
            if is_text and not is_other and kind_of(header) in (Kind.CONDITION, Kind.UNKNOWN):
                found += [column] * any(map(declared.find, table.labels(column)[0]))
        if len(found) != 1:
            return []
        del free[found[0]]
        return found

    def check_all_found(self) -> None:
        """Refuse a header of [columns] that no table has."""
        for header, key in self.keys.items():
            if header not in self.found:
                raise InputError(
                    f"{self.source}: {key_path('columns', key)}: no table has a column "
                    f"{quoted(header)}. Correct the header, or remove the key."
                )

    def _wide(
        self, table: Table, free: dict[int, str], values: dict[str, list[int]], sd: int | None
    ) -> list[Series]:
        """Columns with one header are replicates, and `X_sd` holds the sd of `X`."""
        sds: dict[str, list[int]] = {}
        for column, header in free.items():
            stem = re.fullmatch(r"(?i)(.+?)[ _.(-]+sd\)?|sd[ _.(-]+(.+?)\)?", header)
            if name := self.names.find(header):
                values.setdefault(name, []).append(column)
            elif stem and (name := self._observable(stem[1] or stem[2])):
                sds.setdefault(name, []).append(column)
            elif table.first_number(column) is not None and (
                kind_of(header) not in _BOOKKEEPING or _LOOKALIKES["sd"].fullmatch(fold(header))
            ):
                self._refuse_setting(table, column)
                raise InputError(
                    f"{table.source}: column {quoted(header)} is no state, flux or observable."
                    f"{self._advice(header)}, or list it under [columns] as "
                    f"ignore = [{quoted(header)}]."
                )
        if not values:
            raise InputError(
                f"{table.source}: none of the columns {listed(table.headers)} holds measurements. "
                "Give the columns 'observable' and 'value', or one named after each observable."
            )
        for name, columns in values.items():
            _refuse_labelled_replicates(table, name, columns)
        if sd is not None:
            if len(values) > 1 or sds:
                raise InputError(
                    f"{table.source}: it is unclear which values column "
                    f"{quoted(table.headers[sd])} belongs to. Give each observable its own, such "
                    f"as {quoted(next(iter(values)) + '_sd')}."
                )
            sds = {name: [sd] for name in values}
        for name, columns in sds.items():
            if name not in values or len(columns) not in (1, len(values[name])):
                raise InputError(
                    f"{table.source}: column {quoted(table.headers[columns[0]])} does not pair up "
                    f"with the values of {quoted(name)}. Give one sd column beside them."
                )
        return [
            Series(name, column, sds[name][index % len(sds[name])] if name in sds else None)
            for name, columns in values.items()
            for index, column in enumerate(columns)
        ]

    def _refuse_setting(self, table: Table, column: int) -> None:
        """Other tools read conditions from the data. Passing over them would fit the defaults."""
        header = table.headers[column]
        name = self.settings.find(without_unit(header))
        if name and table.first_number(column) is not None:
            raise InputError(
                f"{table.source}: column {quoted(header)} would not set {quoted(name)}, because a "
                "table holds only measurements. Set it under [experiments], with an experiment "
                f"for each value, and list it under [columns] as ignore = [{quoted(header)}]."
            )

    def _refuse_more_values(self, table: Table, column: int) -> None:
        header = table.headers[column]
        is_values = header in self.observables or re.fullmatch(r"value\W?\d*", fold(header))
        if is_values and table.first_number(column) is not None:
            raise InputError(
                f"{table.source}: column {quoted(header)} would not be fitted, because this table "
                "has its measurements in one column. Give each a row of its own, or list it under "
                f"[columns] as ignore = [{quoted(header)}]."
            )

    def _advice(self, header: str) -> str:
        """Say how to make an unknown header of a wide table stand for an observable."""
        if name := self.names.find(without_unit(header) or header.strip("[]")):
            return f" Under [columns], write {key_path(name)} = {quoted(header)} to use it"
        numbered = re.fullmatch(r"(?i)(.+?)[ _.-]+(?:r|rep|replicate)? ?\d+", header)
        if numbered and (name := self.names.find(numbered[1])):
            return f" Head every replicate's column {quoted(name)}"
        return f"{suggestion(header, self.observables)} Rename it"

    def _observable(self, header: str) -> str | None:
        renamed = (key for key, own in self.renamed.items() if fold(own) == fold(header))
        return next(renamed, None) or self.names.find(header)


def _refuse_labelled_replicates(table: Table, name: str, columns: Sequence[int]) -> None:
    """A label in the row above the header holds for its column and those up to the next label."""
    if len(columns) < 2 or not table.above:
        return
    marks = [(place, tidy(cell)) for place, cell in enumerate(table.above) if tidy(cell)]
    marks.insert(0, (-1, ""))
    labels = [marks[bisect(marks, column, key=itemgetter(0)) - 1][1] for column in columns]
    if len(set(map(fold, labels))) > 1 and not name_replicates(labels):
        raise InputError(
            f"{table.source}: the columns {quoted(name)} would be fitted as replicates, but the "
            f"row above the header tells them apart as {listed(dict.fromkeys(labels))}. Put the "
            "blocks below one another, with a column 'experiment', or else remove that row."
        )


def _refuse_lookalike(table: Table, free: dict[int, str], role: str, observables: Names) -> None:
    for header in free.values():
        bare = fold(without_unit(header))
        if _LOOKALIKES[role].fullmatch(bare) and not observables.find(header):
            raise InputError(
                f"{table.source}: column {quoted(header)} may be the {role}. Under [columns], "
                f"write {role} = {quoted(header)} to use it, or ignore = [{quoted(header)}]."
            )
