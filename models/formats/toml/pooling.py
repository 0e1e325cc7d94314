"""Refuses to pool measurements that something in their tables tells apart."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.errors import InputError
from skerry.models.core.wording import listed, quoted
from skerry.models.formats.toml.layout import TableLayout
from skerry.models.tables.buffers import take, to_numpy, truths
from skerry.models.tables.headers import fold
from skerry.models.tables.labels import Kind, kind_of, name_replicates
from skerry.models.tables.numerals import MISSING
from skerry.models.tables.table import Table


@dataclass(frozen=True, eq=False)
class Measured:
    """A table, with the row and the place in the problem of each of its measurements."""

    table: Table
    layout: TableLayout
    rows: Ints
    experiment: Ints
    observable: Ints
    time: Floats
    is_named: bool  # whether the table says which experiment its rows are of

    @property
    def curve(self) -> Ints:
        return (self.experiment << 32) + self.observable

    @property
    def name(self) -> str:
        """The table's file without its folders, and its sheet."""
        return re.sub(r"^[^']*[/\\]", "", self.table.source)


def check_pooling(tables: Sequence[Measured], observables: Sequence[str]) -> list[str]:
    """Refuse what may tell the rows of a curve apart. Return sentences on what is passed over."""
    by_header: dict[tuple[str, int], list[tuple[Measured, int]]] = defaultdict(list)
    for each in tables:
        _check_headings(each)
        for column in each.layout.unused:
            header = each.table.headers[column]
            if not pa.types.is_nested(each.table.columns[column].type):
                repeats = each.table.headers[:column].count(header)
                by_header[fold(header), repeats].append((each, column))
    units = {fold(f"{name} {unit}") for name in observables for unit in ("unit", "units")}
    # As for the time, one unit must hold for all the values of an input.
    inputs = {
        fold(f"{n} unit{s}") for each in tables for n in each.layout.settings for s in ("", "s")
    }
    for (header, _), columns in by_header.items():
        first, column = columns[0]
        kind = Kind.UNIT if header in units else kind_of(first.table.headers[column])
        kind = Kind.TIME_UNIT if header in inputs else kind
        if kind != Kind.REMARK:
            _Labels(columns, kind).check()
    unused = dict.fromkeys(each.table.headers[c] for each in tables for c in each.layout.unused)
    unused.pop("", None)
    notes = [f"Columns of the data that are not used: {listed(unused)}."] if unused else []
    return notes + list(_pooled_tables(tables))


class _Cell(NamedTuple):
    source: Measured
    column: int
    row: int

    def __str__(self) -> str:
        text = self.source.table.text(self.column)[self.row].as_py()
        return quoted(text) if text else "an empty cell"

    def error(self, cause: str) -> InputError:
        return self.source.table.error(self.row, cause, self.column)


class _Labels:
    """The unused columns of one header in all tables, with a label for each measurement."""

    def __init__(self, columns: Sequence[tuple[Measured, int]], kind: Kind) -> None:
        self.columns, self.kind = columns, kind
        self.header = columns[0][0].table.headers[columns[0][1]]
        self.starts = np.cumsum([0, *(len(each.table) for each, _ in columns)])
        cells = pa.concat_arrays([each.table.text(column) for each, column in columns])
        typed = cells.dictionary_encode(null_encoding="encode")
        plain = pc.utf8_lower(pc.utf8_normalize(typed.dictionary, "NFKC"))
        for pattern, meant in (
            (MISSING, ""),
            (r"\s|[.,]0+$", ""),
            ("\N{GREEK SMALL LETTER MU}", "u"),
        ):
            plain = pc.replace_substring_regex(plain, pattern, meant)
        encoded = plain.dictionary_encode(null_encoding="encode")
        self.texts = encoded.dictionary
        codes = to_numpy(encoded.indices, np.int64)[to_numpy(typed.indices, np.int64)]
        is_blank = to_numpy(pc.binary_length(self.texts), np.int64) == 0
        self.by_row = np.where(is_blank[codes], -1, codes)
        self.rows = np.concatenate(
            [start + each.rows for start, (each, _) in zip(self.starts, columns, strict=False)]
        )
        self.labels = self.by_row[self.rows]

    def check(self) -> None:
        is_unit = self.kind in (Kind.UNIT, Kind.TIME_UNIT)
        if (self.labels < 0).all():
            ahead = np.flatnonzero(self.by_row[: self.rows.max()] >= 0)
            if len(ahead) and self.header and self.kind in (Kind.CONDITION, Kind.UNKNOWN):
                cell = self._cell(ahead[0])
                raise cell.error(
                    f"{cell} stands in a row without a measurement, so it would have no effect. "
                    f"Give doses and conditions under [experiments], and {self._ignore}."
                )
            return
        kept = np.flatnonzero(self.labels >= 0) if is_unit else np.arange(len(self.labels))
        scope = self._scope()[kept]
        _, firsts, group = np.unique(scope, return_index=True, return_inverse=True)
        differs = self.labels[kept] != self.labels[kept][firsts][group]
        if differs.any() and not self._is_bookkeeping():
            place = int(differs.argmax())
            later, first = (self._cell(self.rows[kept[i]]) for i in (place, firsts[group[place]]))
            table = first.source.table
            where = f"{table.unit} {table.positions[first.row]}"
            where += "" if first.source is later.source else f" of {first.source.name}"
            raise later.error(f"{later} differs from {first} in {where}, {self._advice(later)}.")

    def _scope(self) -> Ints:
        """Return the groups of measurements within which the label must not change."""
        if self.kind in (Kind.TIME_UNIT, Kind.FLAG):
            return np.zeros(len(self.labels), np.int64)
        if self.kind == Kind.UNIT:
            return np.concatenate([each.observable for each, _ in self.columns])
        if self.kind == Kind.CONDITION:
            return np.concatenate([each.experiment for each, _ in self.columns])
        return self._curve

    @cached_property
    def _curve(self) -> Ints:
        return np.concatenate([each.curve for each, _ in self.columns])

    def _is_bookkeeping(self) -> bool:
        """Say whether the labels only count replicates or rows, or restate the time."""
        if not self.header and all(c > max(s.layout.used) for s, c in self.columns):
            return bool(np.mean(self.labels >= 0) < 0.5)  # remarks in the margin
        if self.kind not in (Kind.REPLICATE, Kind.ROW_ID, Kind.UNKNOWN):
            return False
        # Labels that differ in more than their numbers, such as wt1 and ko1, may be conditions.
        stems = pc.replace_substring_regex(self.texts, r"e[-+]\d+$|[-+.,:\d]", "")
        if self.kind == Kind.REPLICATE:
            stems = pc.replace_substring_regex(stems, r"^(rep(licate)?)?([a-z]|[ivx]+)$", "")
        stem = to_numpy(stems.dictionary_encode(null_encoding="encode").indices, np.int64)
        curve, labels = self._curve, self.labels
        filled = labels >= 0
        if _distinct(curve[filled], stem[labels[filled]]) > _distinct(curve[filled]):
            return False
        if self.kind == Kind.REPLICATE:
            return True
        # Each table may number its own rows.
        table = np.searchsorted(self.starts, self.rows, "right")
        count = _distinct(table, curve, labels)
        if self.kind == Kind.ROW_ID and count == _distinct(curve, self.rows):
            return True
        time = np.concatenate([each.time for each, _ in self.columns])
        return count == _distinct(table, curve, time) == _distinct(table, curve, time, labels) > 2

    def _cell(self, row: int) -> _Cell:
        index = int(np.searchsorted(self.starts, row, "right")) - 1
        return _Cell(*self.columns[index], int(row - self.starts[index]))

    @property
    def _ignore(self) -> str:
        return f"write ignore = [{quoted(self.header)}] under [columns]"

    def _advice(self, cell: _Cell) -> str:
        if not self.header:
            return "and the column has no header to say what that means. Name it or remove it"
        if self.kind in (Kind.UNIT, Kind.TIME_UNIT):
            return (
                "and units are not converted. Convert the numbers to the model's unit. If they "
                f"are in it already, {self._ignore}"
            )
        header = quoted(self.header)
        if self.kind == Kind.FLAG:
            return (
                "yet both rows would be fitted alike. Remove the rows that should not count, or "
                f"write exclude = {header} under [columns] if a yes marks them. To fit them all, "
                f"write ignore = [{header}] there"
            )
        named = [quoted(cell.source.table.headers[c]) for c in cell.source.layout.experiment]
        columns = f"[{', '.join([*named, header])}]" if named else header
        return (
            f"yet both rows would be fitted as one experiment. Write experiment = {columns} under "
            "[columns], and say under [experiments] how they differ. If they are replicates, "
            f"write ignore = [{header}] there instead"
        )


def _distinct(*keys: Ints | Floats) -> int:
    """Count the distinct combinations."""
    order = np.lexsort(keys)
    changes = [key[order][1:] != key[order][:-1] for key in keys]
    return 1 + int(np.logical_or.reduce(changes).sum())


def _check_headings(measured: Measured) -> None:
    """Refuse a curve that runs on below a row that holds nothing but a name."""
    table, layout = measured.table, measured.layout
    is_idle = np.ones(len(table), np.bool_)
    is_idle[measured.rows] = False
    is_idle[measured.rows.max() :] = False
    idle = np.flatnonzero(is_idle)
    if not len(idle) or isinstance(column := layout.series[0].observable, str):
        return
    names = take(table.text(column), idle)
    is_heading = truths(pc.match_substring_regex(names, r"^[^#]"))
    is_heading &= ~truths(pc.is_in(names, pc.unique(take(table.text(column), measured.rows))))
    is_heading &= ~truths(pc.match_substring_regex(take(table.text(layout.time), idle), "."))
    headings = idle[is_heading]
    titles = take(table.text(column), headings).to_pylist()
    section = np.searchsorted(headings, measured.rows)
    _, firsts, curve = np.unique(measured.curve, return_index=True, return_inverse=True)
    crosses = section != section[firsts][curve]
    if crosses.any() and not (len(titles) > 1 and name_replicates(titles)):
        below = section[crosses][0] - 1
        raise table.error(
            int(headings[below]),
            f"{quoted(titles[below])} heads a block of rows that would be fitted as one experiment "
            "with those above. Name the blocks in a column 'experiment', or remove this row.",
        )


def refuse_repeated_sheets(sheets: Sequence[Measured]) -> None:
    """Refuse sheets that name the same experiments, as raw and normalised copies of data do."""
    names = list(dict.fromkeys(each.table.sheet for each in _overlapping(sheets)))
    if len(names) > 1 and not name_replicates(names):
        raise InputError(
            f"{sheets[0].table.source.partition(', sheet')[0]}: the sheets {listed(names)} measure "
            "the same things in the same experiments. List those that should be fitted, as in "
            f"data = [{quoted('data.xlsx#' + names[0])}]."
        )


def _overlapping(tables: Sequence[Measured]) -> list[Measured]:
    """Return the tables that measure the same thing at the same time as another."""
    if len(tables) < 2:
        return []
    table = np.repeat(np.arange(len(tables)), [len(each.rows) for each in tables])
    curve = np.concatenate([each.curve for each in tables])
    time = np.concatenate([each.time for each in tables])
    order = np.lexsort((time, curve))
    table, curve, time = table[order], curve[order], time[order]
    meet = (curve[1:] == curve[:-1]) & (time[1:] == time[:-1]) & (table[1:] != table[:-1])
    return [tables[index] for index in np.union1d(table[1:][meet], table[:-1][meet])]


def _pooled_tables(tables: Sequence[Measured]) -> Iterator[str]:
    """Look at the tables that name no experiment, and measure the same thing at the same time."""
    unnamed = [each for each in tables if not each.is_named]
    if not (pooled := _overlapping(unnamed)):
        return
    names = [each.name for each in pooled]
    in_files = [each for each in pooled if each.table.unit != "row index" or "." in each.name]
    sources = [re.sub(r"\.\w+$", "", each.table.source) for each in in_files]
    if len(sources) > 1 and not name_replicates(_differences(sources)):
        raise InputError(
            f"{listed(names)} would be fitted as replicates of one experiment. Give each a column "
            "'experiment', with the same name in all if that is what they are."
        )
    yield f"{listed(names)} name no experiment, and are fitted as replicates."


def _differences(sources: Sequence[str]) -> list[str]:
    """Return the folders, files and sheets by which the sources differ."""
    parts = [re.split(r"[/\\]|, sheet ", source.replace("'", "")) for source in sources]
    shared = set.intersection(*map(set, parts))
    return [" ".join(part for part in each if part not in shared) for each in parts]
