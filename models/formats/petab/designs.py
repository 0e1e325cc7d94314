"""Reads the conditions and experiments of either version as periods that set the model's ids."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from skerry.models.core.wording import quoted
from skerry.models.formats.petab.manifest import Manifest
from skerry.models.formats.petab.rows import Row, TableHeaders, by_id, read_rows, refuse_twins
from skerry.models.formats.petab.scope import Scope
from skerry.models.formulas.expression import Expression, names

Settings = Mapping[str, Expression]  # id to formula of ids

DEFAULT = "default"
"""The name of the experiment that takes the model as it is."""


@dataclass(frozen=True)
class DesignPeriod:
    time: float
    settings: Settings


@dataclass(frozen=True)
class Design:
    """An experiment. Its periods rise in time, after any equilibration."""

    name: str
    periods: tuple[DesignPeriod, ...]
    equilibration: "Design | None" = None


def read_designs(manifest: Manifest, scope: Scope, measured: Sequence[Row]) -> list[Design]:
    """Return the experiment of each measurement."""
    return (_version_1 if manifest.version == 1 else _version_2)(manifest, scope, measured)


def with_values(
    designs: Sequence[Design], values: Mapping[str, float]
) -> tuple[list[Design], dict[str, float]]:
    """Apply the rules of `toml.changes.with_values`. Also return the defaults that change."""

    def replaced(design: Design) -> set[str]:
        pairs = (pair for period in design.periods for pair in period.settings.items())
        return {name for name, value in pairs if name in values and name not in names(value)}

    distinct = {design.name: design for design in designs}
    stepped = set[str]().union(*(replaced(d) for d in distinct.values() if d.equilibration))

    def changed(design: Design, spared: set[str]) -> Design:
        gone, before = replaced(design) - spared, design.equilibration
        # An id that only conditions give a value has no default, so they keep giving one.
        own = {name: values[name] for name in sorted(gone if before else gone | stepped - spared)}
        periods = [
            DesignPeriod(
                p.time, {n: v for n, v in p.settings.items() if n not in own or n in names(v)}
            )
            for p in design.periods
        ]
        periods[0] = DesignPeriod(periods[0].time, {**periods[0].settings, **own})
        name = f"equilibration({design.name}, before {', '.join(sorted(spared))})"
        return Design(
            name if spared else design.name, tuple(periods), before and changed(before, gone)
        )

    new = {name: changed(design, set()) for name, design in distinct.items()}
    return [new[d.name] for d in designs], {n: v for n, v in values.items() if n not in stepped}


def _version_1(manifest: Manifest, scope: Scope, measured: Sequence[Row]) -> list[Design]:
    columns = TableHeaders(("conditionId",), ("conditionName",), open=True)
    plain = {}
    for name, row in by_id(read_rows(manifest.tables["condition"], columns), "conditionId").items():
        settings = {
            scope.target(row, column, column): scope.formula(row, column)
            for column in row.sheet.place
            if column not in ("conditionId", "conditionName") and row.text(column)
        }
        plain[name] = Design(name, (DesignPeriod(0.0, settings),))
    first, then = "preequilibrationConditionId", "simulationConditionId"
    pairs = [
        (
            row.text(first) and row.known(first, plain, "condition"),
            row.known(then, plain, "condition"),
        )
        for row in measured
    ]
    distinct = dict.fromkeys(pairs)
    uses = Counter([name for _, name in distinct] + list({before for before, _ in distinct}))
    designs = {
        (before, name): Design(
            name if uses[name] == 1 else f"{before}:{name}", plain[name].periods, plain[before]
        )
        if before
        else plain[name]
        for before, name in distinct
    }
    return [designs[pair] for pair in pairs]


def _version_2(manifest: Manifest, scope: Scope, measured: Sequence[Row]) -> list[Design]:
    conditions: dict[str, dict[str, Expression]] = defaultdict(dict)
    columns = TableHeaders(("conditionId", "targetId", "targetValue"))
    defined: dict[str, Row] = {}
    for row in read_rows(manifest.tables["condition"], columns):
        defined[row.id("conditionId")] = row
        settings = conditions[row.id("conditionId")]
        if row.text("targetId") or row.text("targetValue"):
            target = scope.target(row, "targetId", row.text("targetId"))
            _add(settings, {target: scope.formula(row, "targetValue")}, row, "targetId")
    timetables: dict[str, dict[float, dict[str, Expression]]] = defaultdict(dict)
    applied: dict[tuple[str, float], list[str]] = defaultdict(list)
    columns = TableHeaders(("experimentId", "time"), ("conditionId",), numeric=("time",))
    listed: dict[str, Row] = {}
    for row in read_rows(manifest.tables["experiment"], columns):
        name, time = row.id("experimentId"), row.number("time")
        listed[name] = row
        if not time < math.inf:
            raise row.error("time", "give the time at which the period starts, or -inf.")
        settings = timetables[name].setdefault(time, {})
        if row.text("conditionId"):
            applied[name, time].append(row.known("conditionId", conditions, "condition"))
            _add(settings, conditions[row.text("conditionId")], row, "conditionId")
    refuse_twins(defined, {name for names in applied.values() for name in names}, "conditionId")
    refuse_twins(listed, {row.text("experimentId") for row in measured}, "experimentId")
    designs = {
        "": Design(f"({DEFAULT})" if DEFAULT in timetables else DEFAULT, (DesignPeriod(0.0, {}),))
    }
    for name, timetable in timetables.items():
        before = timetable.pop(-math.inf, None)
        periods = tuple(DesignPeriod(time, timetable[time]) for time in sorted(timetable))
        periods = periods or (DesignPeriod(0.0, {}),)
        # Experiments that share an equilibration give it the same name.
        start, label = periods[0].time, "+".join(sorted(applied[name, -math.inf]))
        label = f"equilibration({label}{f', from {start!r}' if start else ''})"
        shared = None if before is None else Design(label, (DesignPeriod(start, before),))
        designs[name] = Design(name, periods, shared)
    column = "experimentId"
    return [
        designs[row.text(column) and row.known(column, timetables, "experiment")]
        for row in measured
    ]


def _add(settings: dict[str, Expression], more: Settings, row: Row, column: str) -> None:
    for target in more:
        if target in settings:
            raise row.error(column, f"{quoted(target)} is set twice at once. Keep one value.")
    settings.update(more)
