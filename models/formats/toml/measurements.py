"""Gathers the data tables of a problem into one sorted set of measurements."""

import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.core.errors import InputError
from skerry.models.core.wording import listed, quoted, suggestion
from skerry.models.formats.toml.censoring import read_censored
from skerry.models.formats.toml.experiments import MAX_EXPERIMENTS, too_many_experiments
from skerry.models.formats.toml.layout import ColumnRoles, Series, TableLayout
from skerry.models.formats.toml.pooling import Measured, check_pooling
from skerry.models.formats.toml.schema import ProblemTables
from skerry.models.study.curve_scales import curve_scales, curve_starts
from skerry.models.study.description import Measurements, Observable
from skerry.models.tables.buffers import text_column, truths
from skerry.models.tables.headers import Names, fold
from skerry.models.tables.numerals import MISSING, count_filled
from skerry.models.tables.pieces import read_pieces
from skerry.models.tables.reading import refuse_headerless
from skerry.models.tables.table import Limits, Table

LIMITS = Limits(file_bytes=1_000_000_000, cells=50_000_000, workbook_cells=5_000_000)
MAX_MEASUREMENTS = 5_000_000
MAX_TABLES = 10_000

_SUMMARIES = ("total", "sum", "grandtotal")
_YES = re.compile(r"y|yes|t|true|1([.,]0)?|x|excluded?|omit(ted)?|ja|wahr|oui|vrai|s[ií]|verdadero")
_NO = re.compile(r"n|no|f|false|0([.,]0)?|included?|keep|ok|nein|falsch|non|faux|falso")

UNNAMED = "default"
"""The name of the only experiment, where neither the problem nor its data give one."""


@dataclass(frozen=True)
class Data:
    """The measurements, and what their indices refer to."""

    experiments: tuple[str, ...]
    observables: tuple[Observable, ...]
    measurements: Measurements
    censored: Ints  # as in Likelihood
    without_sd: Bools  # where no number was given: the sd is the curve's scale, or 1 for a formula
    notes: tuple[str, ...] = ()  # as in Study


class _Part(NamedTuple):
    """The measurements of one column. An experiment of -1 is one that the table does not name."""

    table: Table
    rows: Ints
    experiment: Ints
    observable: Ints
    time: Floats
    value: Floats
    sd: Floats
    censored: Ints


def read_measurements(
    data: Iterable[tuple[str, object]],
    tables: ProblemTables,
    observables: Mapping[str, Observable],
    source: str,
) -> Data:
    """Read each (name, table). `observables` holds all that can be measured."""
    columns = ColumnRoles(tables, observables, source)
    reader = _MeasurementReader(tables, observables)
    parts: list[_Part] = []
    measured, notes = [], []
    count = 0
    for name, item in data:
        table, count = _read_within_limit(item, name, columns, count)
        layout = columns.layout(table)
        if layout.exclude is not None and len(rows := _excluded(table, layout.exclude)):
            notes.append(
                f"The column {quoted(table.headers[layout.exclude])} leaves out {len(rows):,} of "
                f"the {len(table):,} rows of {table.source}."
            )
            table = table.without(rows)
        if not len(table) or not (new := list(reader.parts(table, layout))):
            raise InputError(
                f"{table.source}: every value is missing or excluded. Fill in the measurements."
            )
        parts += new
        measured.append(_measured(table, layout, new))
    columns.check_all_found()
    if len(reader.experiments) == 1:  # which the tables that name none belong to
        measured = [replace(each, experiment=0 * each.experiment) for each in measured]
    notes += check_pooling(measured, list(observables))
    found = _assemble(parts, list(reader.experiments), tables, list(observables.values()))
    return replace(found, notes=tuple(notes))


def _read_within_limit(
    item: object, name: str, columns: ColumnRoles, count: int
) -> tuple[Table, int]:
    """Return the table, and `count` plus its measurements. Reading stops at too many."""
    pieces: list[Table] = []
    for piece in read_pieces(item, columns.expected, name=name, limits=LIMITS):
        refuse_headerless(piece, "Name the column or remove it")
        if not pieces:
            layout = columns.layout(piece)
        pieces.append(piece)
        for column in layout.experiment if len(piece) > MAX_EXPERIMENTS else ():
            # Spellings and empty rows may account for some names, but not for so many.
            if (names := pc.count_distinct(piece.text(column)).as_py()) > 10 * MAX_EXPERIMENTS:
                raise InputError(f"{piece.source}: {too_many_experiments(f'at least {names:,}')}")
        count += count_filled(piece, [each.value for each in layout.series])
        if count > MAX_MEASUREMENTS:
            raise InputError(
                f"{piece.source}: a problem may have {MAX_MEASUREMENTS:,} measurements at most. "
                "Thin out or average the time points."
            )
    return pieces[0].followed_by(pieces[1:]), count


def _excluded(table: Table, column: int) -> Ints:
    labels, codes = table.labels(column)
    is_yes = np.array([bool(_YES.fullmatch(fold(label))) for label in labels])
    is_no = np.array([bool(_NO.fullmatch(fold(label))) for label in labels])
    is_no |= truths(pc.match_substring_regex(text_column(labels), MISSING))
    if (unclear := ~(is_yes | is_no)[codes]).any():
        row = int(unclear.argmax())
        raise table.error(
            row,
            f"it is unclear whether {quoted(labels[codes[row]])} leaves the row out. Write yes to "
            "leave it out, and no or nothing to keep it.",
            column,
        )
    return np.flatnonzero(is_yes[codes])


def _measured(table: Table, layout: TableLayout, parts: Sequence[_Part]) -> Measured:
    places = zip(*((p.rows, p.experiment, p.observable, p.time) for p in parts), strict=True)
    return Measured(table, layout, *map(np.concatenate, places))


class _MeasurementReader:
    def __init__(self, tables: ProblemTables, observables: Mapping[str, Observable]) -> None:
        self.declared = Names(tables.experiments) if tables.experiments else None
        self.experiments = {name: index for index, name in enumerate(tables.experiments)}
        self.spellings: dict[str, str] = {}
        self.observable_names = Names(observables)
        self.observables = {name: index for index, name in enumerate(observables)}
        self.logarithmic = np.array([each.transform != "linear" for each in observables.values()])

    def parts(self, table: Table, layout: TableLayout) -> Iterator[_Part]:
        """Yield each column's measurements. A row without a value is not looked at further."""
        wanted = [layout.time] + [
            c for s in layout.series for c in (s.value, s.sd) if c is not None
        ]
        numbers, censored = read_censored(table, wanted, [each.value for each in layout.series])
        filled = np.logical_or.reduce([~np.isnan(numbers[s.value]) for s in layout.series])
        time = numbers[layout.time] + 0.0  # adding 0 turns -0 into 0, so that sorting is total
        for fault, cause in (
            (np.isnan(time), "the time is missing. Give it, or remove the row."),
            (time < 0, "the time is negative, and experiments start at 0. Shift the times."),
        ):
            _refuse(table, filled & fault, cause, layout.time)
        experiment = np.full(len(table), -1)
        if layout.experiment:
            experiment = self.indices(table, layout.experiment, filled, "experiment")
        for series in layout.series:
            if isinstance(series.observable, str):
                observable = np.full(len(table), self.observables[series.observable])
            else:
                observable = self.indices(table, [series.observable], filled, "observable")
            value = numbers[series.value] + 0.0
            sd = np.full(len(table), np.nan) if series.sd is None else numbers[series.sd]
            _check_values(table, series, value, sd, self.logarithmic[observable])
            if len(rows := np.flatnonzero(~np.isnan(value))):
                yield _Part(
                    table,
                    rows,
                    experiment[rows],
                    observable[rows],
                    time[rows],
                    value[rows],
                    sd[rows],
                    censored[series.value][rows],
                )

    def indices(self, table: Table, columns: Sequence[int], filled: Bools, role: str) -> Ints:
        labels, codes = joined_labels(table, columns)
        indices = np.zeros(len(labels), np.int64)
        for code in np.flatnonzero(np.bincount(codes[filled])):
            try:
                if not labels[code].strip("/" * (len(columns) > 1)):
                    raise InputError(f"the {role} is missing. Name it in every row.")
                find = self.experiment if role == "experiment" else self.observable
                indices[code] = find(labels[code])
            except InputError as error:
                row = int((filled & (codes == code)).argmax())
                raise table.error(row, str(error), columns[0]) from None
        return indices[codes]

    def observable(self, label: str) -> int:
        if name := self.observable_names.find(label):
            return self.observables[name]
        raise _unknown(label, "observable", self.observables)

    def experiment(self, label: str) -> int:
        if self.declared:
            if name := self.declared.find(label):
                return self.experiments[name]
            raise _unknown(label, "experiment", self.experiments)
        if not label.isprintable():
            raise InputError(f"{quoted(label)} holds an invisible character. Remove it.")
        if fold(label) in _SUMMARIES:
            raise InputError(
                f"{quoted(label)} looks like a summary of other rows. Remove it, or declare the "
                "experiments under [experiments]."
            )
        if (other := self.spellings.setdefault(fold(label), label)) != label:
            raise InputError(
                f"{quoted(label)} and {quoted(other)} differ only in letter case or spacing. "
                "Spell them alike, or declare both under [experiments]."
            )
        return self.experiments.setdefault(label, len(self.experiments))


def joined_labels(table: Table, columns: Sequence[int]) -> tuple[list[str], Ints]:
    """Return what `Table.labels` does, with / between the texts of several columns."""
    labels, codes = table.labels(columns[0])
    for more, others in map(table.labels, columns[1:]):
        pairs, codes = np.unique(codes * len(more) + others, return_inverse=True)
        labels = [f"{labels[pair // len(more)]}/{more[pair % len(more)]}" for pair in pairs]
    return labels, codes


def _unknown(label: str, role: str, known: Collection[str]) -> InputError:
    return InputError(
        f"unknown {role} {quoted(label)}.{suggestion(label, known)} Correct the name, or declare "
        f"it under [{role}s]{' or in the conditions' * (role == 'experiment')}."
    )


def _refuse(table: Table, fault: Bools, cause: str, column: int | None) -> None:
    if fault.any():
        raise table.error(int(fault.argmax()), cause, column)


def _check_values(
    table: Table, series: Series, value: Floats, sd: Floats, logarithmic: Bools
) -> None:
    leave_out = "empty the cell to leave it out."
    _refuse(
        table, np.isinf(value), f"the value is infinite. Correct it, or {leave_out}", series.value
    )
    _refuse(
        table,
        logarithmic & (value <= 0),
        f"the value is 0 or less, so it has no logarithm. Remove the transform, or {leave_out}",
        series.value,
    )
    _refuse(
        table,
        ~np.isnan(value) & ((sd <= 0) | np.isinf(sd)),
        "the sd must be above 0 and finite, since the residual is divided by it. Give the "
        "measurement's real uncertainty.",
        series.sd,
    )


def _assemble(
    parts: Sequence[_Part], named: list[str], tables: ProblemTables, known: Sequence[Observable]
) -> Data:
    for part in parts:
        if part.experiment[0] < 0 and len(named) > 1:
            raise InputError(
                f"{part.table.source}: there is no column 'experiment', and the problem has "
                f"several: {listed(named)}. Add the column."
            )
    named = named or [UNNAMED]
    experiments = named if tables.experiments else sorted(named, key=_natural)
    places = {name: index for index, name in enumerate(experiments)}
    experiment = np.array([places[name] for name in named])[
        np.concatenate([part.experiment for part in parts])
    ]
    observable = np.concatenate([part.observable for part in parts])
    kept = np.bincount(observable, minlength=len(known)) > 0
    kept |= _always_kept(tables, known)
    observables = tuple(known[index] for index in np.flatnonzero(kept).tolist())
    observable = (np.cumsum(kept) - 1)[observable]
    time = np.concatenate([part.time for part in parts])
    value = np.concatenate([part.value for part in parts])
    sd = np.concatenate([part.sd for part in parts])
    censored = np.concatenate([part.censored for part in parts])

    declared = [each.sd for each in tables.observables.values()]
    declared += [None] * (len(observables) - len(declared))
    defaults = np.array([each if isinstance(each, float) else np.nan for each in declared])
    sd = np.where(np.isnan(sd), defaults[observable], sd)
    order = np.lexsort((censored, sd, value, time, observable, experiment))
    experiment, observable = experiment[order], observable[order]
    time, value, sd = time[order], value[order], sd[order]

    without_sd = np.isnan(sd)
    has_formula = np.array([isinstance(each, str) for each in declared])
    sd[without_sd & has_formula[observable]] = 1.0
    absent = np.isnan(sd)
    starts = curve_starts(experiment, observable)
    bare = np.repeat(np.logical_and.reduceat(absent, starts), np.diff(starts, append=len(sd)))
    if (gaps := absent & ~bare).any():
        raise _gap(parts, int(order[gaps].min()), known)
    if absent.any():
        logarithmic = np.array([each.transform != "linear" for each in observables])
        sd = np.where(absent, curve_scales(experiment, observable, value, logarithmic), sd)
    measurements = Measurements(experiment, observable, time, value, sd, not absent.any())
    return Data(tuple(experiments), observables, measurements, censored[order], without_sd)


def _always_kept(tables: ProblemTables, known: Sequence[Observable]) -> list[bool]:
    """Tell which observables a study lists even if they are not measured."""
    return [each.name in tables.observables or each.formula != each.name for each in known]


def no_measurements(tables: ProblemTables, observables: Mapping[str, Observable]) -> Data:
    """Return the data of a problem that is only simulated."""
    known, none = list(observables.values()), np.zeros(0, np.int64)
    kept = tuple(itertools.compress(known, _always_kept(tables, known)))
    empty = Measurements(none, none, np.zeros(0), np.zeros(0), np.zeros(0), True)
    return Data(tuple(tables.experiments) or (UNNAMED,), kept, empty, none, none > 0)


def _gap(parts: Sequence[_Part], index: int, known: Sequence[Observable]) -> InputError:
    for part in parts:
        if index < len(part.rows):
            break
        index -= len(part.rows)
    return part.table.error(
        int(part.rows[index]),
        f"this value of {quoted(known[part.observable[index]].name)} has no sd, and others of its "
        "curve do. Fill it in, or give the observable a default sd under [observables].",
    )


def _natural(name: str) -> tuple[str, str]:
    """Order e2 before e10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), name), name
