"""Gathers the data tables of a problem into one sorted set of measurements."""

import itertools
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from skerry.models.core.arrays import Bools, Ints
from skerry.models.core.errors import InputError, within
from skerry.models.core.wording import listed, quoted
from skerry.models.formats.toml.data_rows import MeasurementReader, Part
from skerry.models.formats.toml.data_tables import excluded_rows, named_tables, read_within_limit
from skerry.models.formats.toml.layout import ColumnRoles, TableLayout
from skerry.models.formats.toml.pooling import Measured, check_pooling, refuse_repeated_sheets
from skerry.models.formats.toml.schema import ProblemTables
from skerry.models.formats.toml.symbols import Symbols
from skerry.models.formats.toml.variants import (
    Conditions,
    bases,
    refuse_input_course,
    split_by_values,
)
from skerry.models.study.curve_scales import curve_scales, curve_starts
from skerry.models.study.description import Measurements, Observable
from skerry.models.tables.table import Table

MAX_TABLES = 10_000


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
    conditions: Conditions | None = None  # every experiment, if the data give inputs their values


def read_measurements(
    data: Iterable[tuple[str, object]],
    tables: ProblemTables,
    symbols: Symbols,
    observables: Mapping[str, Observable],
    declared: Conditions,
    source: str,
    spent: Container[str] = (),
    meant: str | None = None,
) -> Data:
    """Read each (name, table). `observables` holds all that can be measured.

    `spent` names sheets of workbooks that hold something else, and `meant` the experiment of data
    that name none.
    """
    implied, variants = bases(declared)
    known = {**declared, **implied}
    columns = ColumnRoles(tables, symbols, observables, list(filter(None, known)), source)
    reader = MeasurementReader(columns, list(known), observables)
    found: list[tuple[Table, TableLayout, list[Part]]] = []
    notes, count, unlisted = list[str](), 0, set()
    for name, item, title, is_one_of_several in named_tables(data, columns, spent, notes):
        whole, parts, count = read_within_limit(item, name, columns, count)
        before = len(found)
        for block in parts:
            layout = columns.layout(table := block.of(whole))
            if layout.exclude is not None and len(rows := excluded_rows(table, layout.exclude)):
                notes.append(
                    f"The column {quoted(table.headers[layout.exclude])} leaves out {len(rows):,} "
                    f"of the {len(table):,} rows of {table.source}."
                )
                table = table.without(rows)
            if layout.experiment and len(parts) > 1 and block.label:
                raise InputError(
                    f"{table.source}: the row above the header tells columns apart as "
                    f"{quoted(block.label)}, and a column names experiments too. Name them in "
                    "that column alone, or else remove that row."
                )
            unlisted |= {table.source} if layout.experiment and is_one_of_several else set()
            named = reader.named(table, layout, title, block.label)
            if len(table) and (new := list(reader.parts(table, layout, named))):
                found.append((table, layout, new))
        if len(found) == before:
            raise InputError(
                f"{whole.source}: every value is missing or excluded. Fill in the measurements."
            )
    columns.check_all_found()
    notes += columns.units.doubts(symbols.model.seconds if symbols.model else None)
    every = [part for _, _, own in found for part in own]
    with_values = any(layout.settings for _, layout, _ in found)
    names = list(reader.experiments)
    experiment = _experiments(every, names, variants if with_values else set(), meant)
    conditions = None
    if with_values or not implied.keys().isdisjoint(names[i] for i in np.unique(experiment)):
        with within(source):
            conditions, experiment = _varied(every, names, experiment, declared, known)
        names = list(conditions)
    else:
        order = list(declared) or sorted(names, key=_natural)
        places = {name: place for place, name in enumerate(order)}
        experiment = np.array([places.get(name, -1) for name in names])[experiment]
        names = [name or UNNAMED for name in order]
    ends = np.cumsum([sum(len(part.rows) for part in own) for _, _, own in found])
    measured = [
        _measured(*each, own)
        for each, own in zip(found, np.split(experiment, ends[:-1]), strict=True)
    ]
    refuse_repeated_sheets([each for each in measured if each.table.source in unlisted])
    notes += check_pooling(measured, list(observables))
    assembled = _assemble(every, names, experiment, tables, list(observables.values()))
    return replace(assembled, notes=tuple(dict.fromkeys(notes)), conditions=conditions)


def _experiments(
    parts: Sequence[Part], names: list[str], variants: set[str], meant: str | None
) -> Ints:
    """Return each measurement's index into `names`, to which "" is added if there are none."""
    if not names:
        names.append("")
    choices = [name for name in names if name not in variants]
    choices = [name for name in choices if name == meant] or choices
    for part in parts:
        if part.experiment[0] < 0 and len(choices) > 1:
            raise InputError(
                f"{part.table.source}: there is no column 'experiment', and the problem has "
                f"several: {listed(list(filter(None, names)))}. Add the column, name each "
                "sheet after one or, for predict, give --experiment."
            )
    experiment = np.concatenate([part.experiment for part in parts])
    return np.where(experiment < 0, names.index(choices[0]), experiment)


def _varied(
    parts: Sequence[Part],
    names: list[str],
    experiment: Ints,
    declared: Conditions,
    known: Conditions,
) -> tuple[Conditions, Ints]:
    """Return all experiments, with the variants in the place of those that they were made from."""
    values = {
        name: np.concatenate([p.settings.get(name, np.full(len(p.rows), np.nan)) for p in parts])
        for name in sorted({name for part in parts for name in part.settings})
    }
    refuse_input_course(experiment, np.concatenate([part.time for part in parts]), values)
    variants, origins, index = split_by_values(known, names, experiment, values)
    own = defaultdict(list)
    for name, base in zip(variants, origins, strict=True):
        own[base].append(name)
    starts = {changes.get("steady_state") for changes in known.values()}
    result: Conditions = {}
    for base in (*declared, *sorted(own.keys() - declared.keys(), key=_natural)):
        if base not in own or base in starts:
            result.setdefault(base, declared[base])
        result |= {name or UNNAMED: variants[name] for name in own.get(base, ())}
    places = {name: place for place, name in enumerate(result)}
    return result, np.array([places[name or UNNAMED] for name in variants])[index]


def _measured(
    table: Table, layout: TableLayout, parts: Sequence[Part], experiment: Ints
) -> Measured:
    rows, observable, time = map(
        np.concatenate, zip(*((p.rows, p.observable, p.time) for p in parts), strict=True)
    )
    return Measured(
        table, layout, rows, experiment, observable, time, bool(parts[0].experiment[0] >= 0)
    )


def _assemble(
    parts: Sequence[Part],
    experiments: list[str],
    experiment: Ints,
    tables: ProblemTables,
    known: Sequence[Observable],
) -> Data:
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


def _gap(parts: Sequence[Part], index: int, known: Sequence[Observable]) -> InputError:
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
