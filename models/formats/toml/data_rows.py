"""Reads the measurements of one data table, column by column."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.core.errors import InputError, within
from skerry.models.core.wording import quoted, suggestion
from skerry.models.formats.toml.censoring import read_censored
from skerry.models.formats.toml.layout import ColumnRoles, Series, TableLayout
from skerry.models.study.description import Observable
from skerry.models.tables.headers import fold, tidy
from skerry.models.tables.table import Table

_SUMMARIES = ("total", "sum", "grandtotal")


class Part(NamedTuple):
    """The measurements of one column. An experiment of -1 is one that the table does not name."""

    table: Table
    rows: Ints
    experiment: Ints
    observable: Ints
    time: Floats
    value: Floats
    sd: Floats
    censored: Ints
    settings: Mapping[str, Floats]


class MeasurementReader:
    def __init__(
        self, columns: ColumnRoles, names: Sequence[str], observables: Mapping[str, Observable]
    ) -> None:
        self.declared = columns.declared
        self.experiments = {name: index for index, name in enumerate(names)}
        self.spellings: dict[str, str] = {}
        self.observable_names = columns.names
        self.observables = {name: index for index, name in enumerate(observables)}
        self.logarithmic = np.array([each.transform != "linear" for each in observables.values()])

    def named(self, table: Table, layout: TableLayout, title: str, label: str) -> int:
        """Return the experiment that a sheet's title and a block's label name, or else -1."""
        if layout.experiment or not (title or label):
            return -1
        joined = "/".join(filter(None, (title, label)))
        if self.declared and not self.declared.find(joined):
            meant = {self.declared.find(each) for each in (title, label) if each} - {None}
            if len(meant) > 1:
                raise InputError(
                    f"{table.source}: it is named after the experiment {quoted(title)}, and the "
                    f"row above its header says {quoted(label)}. Correct one of them."
                )
            joined = label or title
        with within(table.source):
            return self.experiment(tidy(joined))

    def parts(self, table: Table, layout: TableLayout, named: int) -> Iterator[Part]:
        """Yield each column's measurements. A row without a value is not looked at further."""
        wanted = [layout.time, *layout.settings.values()] + [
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
        for column in layout.settings.values():
            _refuse(table, np.isinf(numbers[column]), "the value is infinite. Correct it.", column)
        experiment = np.full(len(table), named)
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
                yield Part(
                    table,
                    rows,
                    experiment[rows],
                    observable[rows],
                    time[rows],
                    value[rows],
                    sd[rows],
                    censored[series.value][rows],
                    {name: numbers[c][rows] + 0.0 for name, c in layout.settings.items()},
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
    elsewhere = " or in the conditions, which predict takes with --conditions"
    return InputError(
        f"unknown {role} {quoted(label)}.{suggestion(label, known)} Correct the name, or declare "
        f"it under [{role}s]{elsewhere * (role == 'experiment')}."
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
