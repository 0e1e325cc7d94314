"""Reads experiments from tables that have a row for each, and a column for each name changed."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skerry.models.core.errors import InputError
from skerry.models.core.files import File
from skerry.models.core.wording import closest, listed, quoted
from skerry.models.formats.toml.data_rows import joined_labels
from skerry.models.formats.toml.data_tables import LIMITS
from skerry.models.formats.toml.document import format_value, parse_toml
from skerry.models.formats.toml.experiments import MAX_EXPERIMENTS, too_many_experiments
from skerry.models.formats.toml.schema import (
    ExperimentTable,
    ProblemTables,
    key_path,
    validate_experiment,
)
from skerry.models.formats.toml.symbols import Symbols
from skerry.models.formats.toml.variants import Conditions
from skerry.models.tables.buffers import truths
from skerry.models.tables.headers import Names, fold
from skerry.models.tables.labels import Kind, kind_of, without_unit
from skerry.models.tables.numerals import MISSING, read_numbers
from skerry.models.tables.reading import read_table
from skerry.models.tables.table import Table
from skerry.models.tables.writing import Cell, table_file

_NAMING = ("experiment", "experimentid", "condition", "conditionid", "strain", "name", "id")
_DESCRIPTION = re.compile(r"(experiment|condition)?(name|description|label)")
_NUMERAL = r"(?i)^[-+\x{2212}]?([.,]?\d[\d.,'\s\x{a0}\x{2009}\x{202f}]*(e[-+\x{2212}]?\d+)?|inf)$"


def read_conditions(
    sources: Iterable[tuple[str, object]], tables: ProblemTables, symbols: Symbols
) -> tuple[Conditions, list[str], list[str]]:
    """Read each (name, table). Also return notes, and how messages name the tables."""
    reader = _ConditionReader(tables, symbols)
    places = []
    for name, item in sources:
        reader.read(table := read_table(item, reader.expected, name=name, limits=LIMITS))
        places.append(table.source)
    reader.check_steady_states()
    unused = listed(dict.fromkeys(reader.unused))
    notes = [f"Columns of the conditions that are not used: {unused}."] * bool(unused)
    return reader.found, notes, places


def with_conditions(tables: ProblemTables, conditions: Conditions) -> ProblemTables:
    """Return the problem with these experiments after, or as part of, those that it declares."""
    experiments = dict(tables.experiments)
    for name, changes in conditions.items():
        own = experiments.get(name) or ExperimentTable()
        # A genome's worth of plain numbers needs no second check.
        rest = {key: value for key, value in changes.items() if not isinstance(value, float)}
        more = validate_experiment(rest).given() if rest else {}
        experiments[name] = own.model_copy(update=changes | more)
    return tables.model_copy(update={"experiments": experiments})


def all_experiments(document: Mapping[str, Any], conditions: Conditions) -> Conditions:
    """Return the experiments of the document and the conditions together."""
    declared = document.get("experiments", {})
    return {
        name: {**declared.get(name, {}), **conditions.get(name, {})}
        for name in (*declared, *conditions)
    }


def conditions_file(conditions: Conditions) -> File:
    """Return one table that reads as the same conditions."""
    columns: dict[str, list[Cell]] = {}
    for row, changes in enumerate(conditions.values()):
        for key, value in changes.items():
            if key not in columns:
                columns[key] = [None] * len(conditions)
            columns[key][row] = value if isinstance(value, float | str) else format_value(value)
    return table_file("conditions", ["experiment", *columns], [list(conditions), *columns.values()])


class _ConditionReader:
    def __init__(self, tables: ProblemTables, symbols: Symbols) -> None:
        self.tables, self.symbols = tables, symbols
        self.keys = [*symbols.changeable, *ExperimentTable.model_fields]
        self.names = Names(self.keys)
        self.expected = [*_NAMING, *tables.columns.experiment, *self.keys]
        self.ignored = set(map(fold, tables.columns.ignore))
        self.found: Conditions = {}
        self.unused: list[str] = []
        self.starts: list[tuple[Table, int, int, str]] = []  # the cells under steady_state

    def read(self, table: Table) -> None:
        if len(table) > MAX_EXPERIMENTS:
            raise InputError(f"{table.source}: {too_many_experiments(f'{len(table):,}')}")
        naming = self._naming(table)
        experiments = self._experiments(table, naming)
        changes = [self.found.setdefault(name, {}) for name in experiments]
        declared = [self.tables.experiments.get(name) for name in experiments]
        given = [each.given() if each else {} for each in declared]
        columns = self._columns(table, naming)
        for column, cells in zip(columns, self._cells(table, columns), strict=True):
            key = columns[column]
            for row, value in cells:
                if key == "steady_state":
                    self.starts.append((table, row, column, experiments[row]))
                if key in given[row] or key in changes[row]:
                    own = validate_experiment({key: value}).given()[key]
                    if given[row].get(key, own) != own or changes[row].get(key, value) != value:
                        path = key_path("experiments", experiments[row])
                        other = f"[{path}]" if key in given[row] else "an earlier table"
                        cause = f"{other} gives {quoted(key)} another value. Keep one of the two."
                        raise table.error(row, cause, column)
                changes[row][key] = value

    def check_steady_states(self) -> None:
        known = [*self.tables.experiments, *self.found]
        names = Names(dict.fromkeys(known))
        for table, row, column, experiment in self.starts:
            label = self.found[experiment]["steady_state"]
            if (name := names.find(label)) is None:
                near = closest(label, known)
                fix = f"Did you mean {quoted(near)}?" if near else "Name the one to equilibrate in."
                raise table.error(row, f"unknown experiment {quoted(label)}. {fix}", column)
            self.found[experiment]["steady_state"] = name

    def _key(self, header: str) -> str | None:
        return self.names.find(header) or self.names.find(without_unit(header))

    def _naming(self, table: Table) -> list[int]:
        """Return the columns whose labels together name the experiment."""
        folded = list(map(fold, table.headers))
        wanted = list(map(fold, self.tables.columns.experiment))
        if wanted and set(wanted) <= set(folded):
            return list(map(folded.index, wanted))
        for header in _NAMING:
            if header in folded and (header == "experiment" or not self._key(header)):
                return [folded.index(header)]
        first = next(column for column in range(len(folded)) if not table.is_empty(column))
        if self._key(table.headers[first]):
            raise InputError(
                f"{table.source}: none of the columns {listed(table.headers)} names the "
                "experiments. Add a column 'experiment', with the names that the data use."
            )
        return [first]

    def _experiments(self, table: Table, naming: Sequence[int]) -> list[str]:
        labels, codes = joined_labels(table, naming)
        exact = set(labels)
        others = Names(n for n in {*self.tables.experiments, *self.found} if n not in exact)
        rows: dict[str, int] = {}
        for row, code in enumerate(codes.tolist()):
            label = labels[code]
            is_known = label in self.tables.experiments or label in self.found
            name = label if is_known else others.find(label) or label
            if not name.strip("/" * (len(naming) > 1)):
                cause = "the experiment is missing. Name it in every row."
            elif not name.isprintable():
                cause = f"{quoted(name)} holds an invisible character. Remove it."
            elif (first := rows.setdefault(name, row)) != row:
                cause = (
                    f"{quoted(name)} is already in {table.unit} {table.positions[first]}. Give "
                    "each experiment one row, with all that it changes."
                )
            else:
                continue
            raise table.error(row, cause, naming[0])
        return list(rows)

    def _columns(self, table: Table, naming: Sequence[int]) -> dict[int, str]:
        """Return the name that each column changes."""
        taken: dict[str, int] = {}
        for column, header in enumerate(table.headers):
            if column in naming or table.is_empty(column):
                continue
            if (key := self._key(header)) is None:
                if fold(header) not in self.ignored:
                    self._pass_over(table, column)
            elif (first := taken.setdefault(key, column)) != column:
                raise InputError(
                    f"{table.source}: columns {first + 1} and {column + 1} are both "
                    f"{quoted(key)}. Keep one."
                )
        return {column: key for key, column in taken.items()}

    def _pass_over(self, table: Table, column: int) -> None:
        """Refuse a column unless it only describes its rows."""
        header = table.headers[column]
        kind, near = kind_of(header), closest(header, self.keys, 0.7)
        is_label = kind != Kind.UNKNOWN and not near and table.first_number(column) is None
        if is_label or kind in (Kind.REMARK, Kind.ROW_ID) or _DESCRIPTION.fullmatch(fold(header)):
            self.unused += [header] * bool(header)
            return
        if what := self.symbols.kind(header):
            cause = f"is {what}, which an experiment cannot change. Change a name in its formula"
        else:
            meant = f" Did you mean {quoted(near)}?" if near else ""
            cause = f"is no state, input or parameter.{meant} Correct it"
        raise InputError(
            f"{table.source}: column {quoted(header)} {cause}, or list it under [columns] as "
            f"ignore = [{quoted(header)}]."
        )

    def _cells(
        self, table: Table, columns: Mapping[int, str]
    ) -> Iterator[list[tuple[int, object]]]:
        """Yield the filled cells of each column, with their rows."""
        numerals, texts = list(table.columns), {}
        for column, key in columns.items():
            if key == "steady_state" or pa.types.is_large_string(numerals[column].type):
                text = table.text(column)
                is_number = pc.match_substring_regex(text, _NUMERAL)
                if key in ExperimentTable.model_fields:
                    is_number = text.is_null()
                blank = pa.nulls(len(text), text.type)
                numerals[column] = pc.if_else(is_number, text, blank)
                texts[column] = pc.if_else(is_number, blank, text)
        numbers = read_numbers(replace(table, columns=numerals), list(columns))
        for (column, key), values in zip(columns.items(), numbers, strict=True):
            if np.isinf(values).any():
                row = int(np.isinf(values).argmax())
                raise table.error(row, "the value is infinite. Give a finite number.", column)
            rows = np.flatnonzero(~np.isnan(values))
            cells = list(zip(rows.tolist(), (values[rows] + 0.0).tolist(), strict=True))
            if column in texts:
                cells += self._texts(table, column, key, texts[column])
            yield cells

    def _texts(
        self, table: Table, column: int, key: str, text: pa.Array
    ) -> Iterator[tuple[int, object]]:
        if text.null_count == len(text):
            return
        labels, codes = replace(table, columns=[text]).labels(0)
        is_missing = truths(pc.match_substring_regex(text, MISSING))
        names = self.found if key == "steady_state" else self.tables.parameters
        meanings: dict[int, object] = {}
        for row in np.flatnonzero(truths(text.is_valid())).tolist():
            label = labels[code := codes[row]]
            if is_missing[row] and label not in names:
                continue
            if code not in meanings:
                try:
                    meanings[code] = self._meaning(key, label)
                except InputError as error:
                    raise table.error(row, str(error).removeprefix(f"{key}: "), column) from None
            yield row, meanings[code]

    def _meaning(self, key: str, text: str) -> object:
        """Read a formula, the name of an experiment, or a schedule or doses written as in TOML."""
        if key == "steady_state":
            return text
        if text.startswith(("{", "[")):
            value = parse_toml(f"cell = {text}")["cell"]
            validate_experiment({key: value})
            return value
        if key == "doses":
            raise InputError(
                f"{quoted(text)} is no list of doses. Write it as in a problem file: "
                "[{ time = 0, add = { S = 1 } }]."
            )
        if text.endswith("%"):
            raise InputError(f"{quoted(text)} is a percentage. Give the value itself, as in 0.5.")
        self.symbols.parse_constant(text, key)
        return text
