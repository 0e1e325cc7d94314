"""Gathers the data tables of a problem into one sorted set of measurements."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from skerry.models.arrays import Bools, Floats, Ints
from skerry.models.censoring import read_censored
from skerry.models.errors import InputError
from skerry.models.headers import Names, fold
from skerry.models.layout import Columns, Layout, Series
from skerry.models.noise import curve_scales, curve_starts
from skerry.models.schema import ProblemTables
from skerry.models.study import Measurements, Observable
from skerry.models.table import Limits, Table
from skerry.models.tables import read_table
from skerry.models.wording import listed, quoted, suggestion

LIMITS = Limits(file_bytes=1_000_000_000, cells=50_000_000)
MAX_MEASUREMENTS = 5_000_000
MAX_TABLES = 10_000

_SUMMARIES = ("total", "sum", "grandtotal")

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
    columns = Columns(tables, observables, source)
    reader = _Reader(tables, observables)
    parts: list[_Part] = []
    count = 0
    for name, item in data:
        table = read_table(item, columns.expected(), name=name, limits=LIMITS)
        new = list(reader.parts(table, columns.layout(table)))
        if not new:
            raise InputError(f"{table.source}: every value is missing. Fill in the measurements.")
        parts += new
        count += sum(len(part.rows) for part in new)
        if count > MAX_MEASUREMENTS:
            raise InputError(
                f"{table.source}: a problem may have {MAX_MEASUREMENTS:,} measurements at most. "
                "Thin out or average the time points."
            )
    columns.check_all_found()
    return _assemble(parts, list(reader.experiments), tables, list(observables.values()))


class _Reader:
    def __init__(self, tables: ProblemTables, observables: Mapping[str, Observable]) -> None:
        self.declared = Names(tables.experiments) if tables.experiments else None
        self.experiments = {name: index for index, name in enumerate(tables.experiments)}
        self.spellings: dict[str, str] = {}
        self.observable_names = Names(observables)
        self.observables = {name: index for index, name in enumerate(observables)}
        self.logarithmic = np.array([each.transform != "linear" for each in observables.values()])

    def parts(self, table: Table, layout: Layout) -> Iterator[_Part]:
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
        if layout.experiment is not None:
            experiment = self.indices(table, layout.experiment, filled, "experiment")
        for series in layout.series:
            if isinstance(series.observable, str):
                observable = np.full(len(table), self.observables[series.observable])
            else:
                observable = self.indices(table, series.observable, filled, "observable")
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

    def indices(self, table: Table, column: int, filled: Bools, role: str) -> Ints:
        labels, codes = table.labels(column)
        indices = np.zeros(len(labels), np.int64)
        for code in np.flatnonzero(np.bincount(codes[filled])):
            try:
                if not labels[code]:
                    raise InputError(f"the {role} is missing. Name it in every row.")
                find = self.experiment if role == "experiment" else self.observable
                indices[code] = find(labels[code])
            except InputError as error:
                row = int((filled & (codes == code)).argmax())
                raise table.error(row, str(error), column) from None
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


def _unknown(label: str, role: str, known: Collection[str]) -> InputError:
    return InputError(
        f"unknown {role} {quoted(label)}.{suggestion(label, known)} Correct the name, or declare "
        f"it under [{role}s]."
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
    kept[: len(tables.observables)] = True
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
