"""Decides what each column of a data table is, in long form and in wide."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from skerry.models.core.errors import InputError
from skerry.models.core.wording import closest, listed, quoted, suggestion
from skerry.models.formats.toml.data_headers import (
    SPREAD,
    DataHeaders,
    Heading,
    Units,
    heading,
    refuse_doubtful_replicates,
    time_unit,
    with_unit,
)
from skerry.models.formats.toml.replicates import (
    refuse_labelled_replicates,
    refuse_mixed_replicates,
)
from skerry.models.formats.toml.schema import ProblemTables, key_path
from skerry.models.formats.toml.symbols import Symbols
from skerry.models.tables.headers import Names, fold
from skerry.models.tables.labels import Kind, kind_of, without_unit
from skerry.models.tables.table import Table

ROLES = ("experiment", "time", "observable", "value", "sd")

# Passing over a column with such a folded header would silently change the fit.
_LOOKALIKES = {
    "experiment": re.compile(r"(exp|expt|exper\w*|cond|conditions?|treatment)(id|name)?"),
    "sd": SPREAD,
}
_BOOKKEEPING = (Kind.REMARK, Kind.REPLICATE, Kind.ROW_ID)
_NEW = (
    " It names none that is declared: add those under [experiments] or, for predict, in a table"
    " given with --conditions."
)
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
    settings: Mapping[str, int]  # the inputs that each row gives a value
    unused: Sequence[int]  # neither empty nor ignored

    @property
    def used(self) -> list[int]:
        own = [part for each in self.series for part in (each.observable, each.value, each.sd)]
        own += self.settings.values()
        return [c for c in (*self.experiment, self.time, self.exclude, *own) if isinstance(c, int)]


class ColumnRoles:
    """Applies the problem's [columns] to its tables."""

    def __init__(
        self,
        tables: ProblemTables,
        symbols: Symbols,
        observables: Collection[str],
        experiments: Collection[str],
        source: str,
    ) -> None:
        table = tables.columns
        self.source, self.variable = source, tables.variable or "time"
        kinds, estimates = symbols.table_of, tables.estimates
        self.constants = Names(n for n in symbols.changeable if kinds[n] != "states")
        # SBML does not tell an input from a parameter.
        settable = ("inputs", "parameters") if symbols.model else ("inputs",)
        self.settable = {n for n, kind in kinds.items() if kind in settable and n not in estimates}
        self.inputs = Names(name for name in self.settable if kinds[name] == "inputs")
        self.units, self.has_several = Units(), len(experiments) > 1
        self.observables = observables
        labels = symbols.model.labels if symbols.model else {}
        measured = {label: name for label, name in labels.items() if name in observables}
        species = symbols.model.species if symbols.model else {}
        amounts = {name for name, each in species.items() if each.compartment is None}
        # Square brackets round a name mean its concentration.
        pairs = (*zip(observables, observables, strict=True), *measured.items())
        bracketed = {f"[{label}]": name for label, name in pairs if name not in amounts}
        self.names = Names(observables, bracketed | measured)
        self._labels = {label: name for label, name in labels.items() if name in self.settable}
        self.declared = Names(experiments) if experiments else None
        self.renamed: dict[str, str] = dict(table.model_extra or {})
        self.naming = table.experiment
        self.ignored = set(map(fold, table.ignore))
        self.found: set[str] = set()
        self.keys: dict[str, str] = {}  # by header
        for key, header in [*self.renamed.items(), *(("experiment", h) for h in self.naming)]:
            if (
                key not in (*ROLES, "exclude")
                and key not in observables
                and key not in self.settable
            ):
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
        self._own_headers = Names(h for h, key in self.keys.items() if key in observables)
        self.expected = DataHeaders([*ROLES, *self.keys, *observables, *measured, *tables.inputs])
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
            if not found:
                found = [c for c, header in free.items() if self._is_role(header, name, *synonyms)]
                for column in found if name in ("time", "value") else ():
                    header = free[column]
                    unit = time_unit(header) if name == "time" else None
                    self.units.note(f"the {name}", unit or with_unit(header)[1], table, column)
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
        settings = self._settings(table, free, claimed)
        if not experiment and not (experiment := self._naming_declared(table, free)):
            experiment = self._naming_undeclared(table, free)
            _refuse_lookalike(table, free, "experiment", self.names, _NEW * bool(self.declared))
        exclude = None if "exclude" in self.observables else role(*_EXCLUDE)
        has_value = "value" in claimed or any(
            fold(with_unit(header)[0]) == "value" and not self.heading(header)
            for header in free.values()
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
        layout = TableLayout(experiment, time, series, exclude, settings, ())
        used = set(layout.used)
        unused = [
            column
            for column, header in enumerate(table.headers)
            if column not in used and not (fold(header) in self.ignored or table.is_empty(column))
        ]
        return replace(layout, unused=unused)

    def heading(self, header: str) -> Heading | None:
        """Say which observable a header of a wide table stands for, or gives the sd of."""
        if self.input(header):
            return None
        if found := heading(header, self._own_headers):
            return found._replace(observable=self.keys[found.observable])
        return heading(header, self.names)

    def _is_role(self, header: str, *names: str) -> bool:
        """Say whether a header is that of a role with a unit, as in `Time (min)`."""
        bare = with_unit(header)[0]
        if self.heading(header) or self.input(header):
            return False
        is_time = names[0] == "time" and time_unit(header) is not None
        return fold(bare) in names or (is_time and not self.constants.find(bare))

    def input(self, header: str) -> str | None:
        """Return the input that a header names. A parameter of SBML must be spelt exactly."""
        bare = re.sub(r"^\[(.*)\]$", r"\1", with_unit(header)[0])
        bare = self._labels.get(bare, bare)
        is_role = fold(bare) in (*ROLES, *_EXCLUDE)
        if (
            is_role
            or kind_of(bare) in _BOOKKEEPING
            or (bare in self.observables and bare not in self.settable)
        ):
            return None
        return bare if bare in self.settable else self.inputs.find(bare)

    def _settings(
        self, table: Table, free: dict[int, str], claimed: dict[str, list[int]]
    ) -> dict[str, int]:
        """Take the columns of numbers that are named after inputs."""
        columns = {name: claimed.pop(name) for name in list(claimed) if name in self.settable}
        for column, header in list(free.items()):
            if (name := self.input(header)) and table.first_number(column) is not None:
                columns.setdefault(name, []).append(column)
                self.units.note(name, with_unit(free.pop(column))[1], table, column)
        for name, (first, *others) in columns.items():
            if others:
                raise InputError(
                    f"{table.source}: columns {first + 1} and {others[0] + 1} are both "
                    f"{quoted(name)}. Keep one."
                )
        return {name: own[0] for name, own in columns.items()}

    def _naming_undeclared(self, table: Table, free: dict[int, str]) -> list[int]:
        """Take the one column whose header, such as `Condition`, is another word for experiment."""
        found = [
            column
            for column, header in free.items()
            if _LOOKALIKES["experiment"].fullmatch(fold(header))
            and not (self.names.find(header) or table.is_empty(column))
        ]
        if len(found) != 1 or self.declared:
            return []
        del free[found[0]]
        return found

    def _naming_declared(self, table: Table, free: dict[int, str]) -> list[int]:
        """Take the column, such as `strain`, that holds the names of declared experiments."""
        if (declared := self.declared) is None:
            return []
        found = []
        for column, header in free.items():
            is_text = pa.types.is_large_string(table.columns[column].type)
            is_other = (
                fold(header) in ROLES or self.names.find(header) or self.constants.find(header)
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
        headings = {c: found for c, header in free.items() if (found := self.heading(header))}
        refuse_doubtful_replicates(table, headings)
        for column, header in free.items():
            if own := headings.get(column):
                (sds if own.is_sd else values).setdefault(own.observable, []).append(column)
                self.units.note(own.observable, own.unit, table, column)
            elif table.first_number(column) is not None and (
                kind_of(header) not in _BOOKKEEPING or _LOOKALIKES["sd"].fullmatch(fold(header))
            ):
                self._refuse_setting(table, column)
                raise InputError(
                    f"{table.source}: column {quoted(header)} is no state, flux or observable."
                    f"{suggestion(header, self.observables)} Under [columns] in the problem file, "
                    f"write NAME = {quoted(header)} if it measures NAME, or else "
                    f"ignore = [{quoted(header)}]."
                )
        if not values:
            raise InputError(
                f"{table.source}: none of the columns {listed(table.headers)} holds measurements. "
                "Give the columns 'observable' and 'value', or one named after each observable."
            )
        for name, columns in values.items():
            refuse_labelled_replicates(table, name, columns)
            refuse_mixed_replicates(table, {c: headings[c] for c in columns if c in headings})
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
        name = self.constants.find(without_unit(header))
        if name and table.first_number(column) is not None:
            fix = "only an input is set by the data. Make it one"
            if name in self.settable:
                line = f"{key_path(name)} = {quoted(header)}"
                fix = f"it may mean something else. If not, write {line} under [columns]"
            raise InputError(
                f"{table.source}: column {quoted(header)} would not set {quoted(name)}, because "
                f"{fix}. Or set it under [experiments], and list the column under [columns] as "
                f"ignore = [{quoted(header)}]."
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


def _refuse_lookalike(
    table: Table, free: dict[int, str], role: str, observables: Names, remark: str = ""
) -> None:
    for header in free.values():
        bare = fold(without_unit(header))
        if _LOOKALIKES[role].fullmatch(bare) and not observables.find(header):
            raise InputError(
                f"{table.source}: column {quoted(header)} may be the {role}.{remark} "
                f"Under [columns], write {role} = {quoted(header)} to use it, or "
                f"ignore = [{quoted(header)}]."
            )
