"""Lays out doses: at their times where those are numbers, and otherwise as events."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal

from skerry.models.core.errors import InputError
from skerry.models.formats.toml.dynamics import Dynamics
from skerry.models.formats.toml.schema import DoseTable, key_path
from skerry.models.formats.toml.symbols import CHANGEABLE, Symbols
from skerry.models.formulas.algebra import apply, filled
from skerry.models.formulas.expression import TIME, Expression
from skerry.models.formulas.formula_set import constant
from skerry.models.formulas.intervals import Interval, interval
from skerry.models.formulas.parser import joined
from skerry.models.study.description import Dose, Event, Execution, Experiment
from skerry.models.study.overlay import Overlay

MAX_DOSES = 1_000_000  # in all experiments

_IDLE = {"count": 0.0, "time": 0.0, "interval": 1.0}


def given_doses(
    experiment: Experiment, number: Callable[[Expression], Expression]
) -> Iterator[tuple[float, str, Expression]]:
    """Yield the time, target and amount of every dose. `number` works formulas out."""
    for dose in experiment.doses:
        yield from ((dose.time, state, number(amount)) for state, amount in dose.add.items())
    for symbol, amount in experiment.values.items():
        if (own := re.fullmatch(r"dose of (.*)\((\d+)\)", symbol)) and amount != 0.0:
            count, first, every = (number(experiment.values[f"dose {k}({own[2]})"]) for k in _IDLE)
            times = _times(first, every, int(constant(count)))
            yield from ((time, own[1], number(amount)) for time in times)


def _times(first: Expression, every: Expression, count: int) -> list[float]:
    """Add in decimals, so that the third dose of every 0.1 meets a measurement at 0.3."""
    return [float(Decimal(repr(first)) + n * Decimal(repr(every))) + 0.0 for n in range(count)]


class Dosing:
    """Experiments share their events: the n-th series that is one has the symbols `time(n)` etc."""

    def __init__(
        self, symbols: Symbols, dynamics: Dynamics, bounds: Mapping[str, Interval]
    ) -> None:
        self._symbols, self._dynamics, self._bounds = symbols, dynamics, bounds
        self._targets: dict[int, dict[str, None]] = defaultdict(dict)  # of each event
        self._repeats: set[int] = set()
        self._given = 0
        self.values: dict[str, dict[str, Expression]] = {}
        """For each experiment that has such events, their symbols."""

    def doses(
        self,
        experiment: str,
        tables: Sequence[DoseTable],
        meant: Callable[[Expression], Expression],
    ) -> tuple[Dose, ...]:
        """Return one dose for each known time, in order. `meant` gives the values of names."""
        amounts: dict[float, dict[str, list[Expression]]] = {}
        symbols, series = self._symbols, 0
        for index, table in enumerate(tables):
            path = ("experiments", experiment, "doses", index)
            add = {}
            for name, value in table.add.items():
                targets = CHANGEABLE if symbols.model else ("states",)
                symbols.require(name, key_path(*path, "add"), *targets)
                add[name] = meant(symbols.parse_constant(value, key_path(*path, "add", name)))
            first, every = (
                filled(meant(symbols.parse_constant(value, key_path(*path, key))), {})
                for key, value in (("time", table.time), ("every", table.every or 1.0))
            )
            self._check(first, every, table.count, key_path(*path))
            is_known = isinstance(first, float) and isinstance(every, float)
            if not is_known or not self._dynamics.homes.keys().isdisjoint(add):
                series += 1
                self._as_event(experiment, series, first, every, table.count, add)
                continue
            for time in _times(first, every, table.count):
                for name, amount in add.items():
                    state = self._dynamics.state_of[name]
                    amounts.setdefault(time, {}).setdefault(state, []).append(amount)
        return tuple(
            Dose(time, {state: joined("+", parts) for state, parts in amounts[time].items()})
            for time in sorted(amounts)
        )

    @property
    def counters(self) -> list[str]:
        """The states that count the doses of a series."""
        return [f"doses({series})" for series in sorted(self._repeats)]

    def events(self) -> list[Event]:
        dynamics, events = self._dynamics, []
        for series, targets in self._targets.items():
            count, first, every = (f"dose {key}({series})" for key in _IDLE)
            given = f"doses({series})" if series in self._repeats else 0.0
            due = apply("+", first, apply("*", given, every))
            assign = {given: apply("+", given, 1.0)} if isinstance(given, str) else {}
            for name in targets:
                size = dynamics.running(dynamics.homes.get(name, 1.0))
                amount = apply("*", f"dose of {name}({series})", size)
                assign[dynamics.state_of[name]] = apply("+", dynamics.state_of[name], amount)
            trigger = apply("*", apply("<", given, count), apply("<=", due, TIME))
            rules = Execution(uses_trigger_values=False)  # doses at one time add up
            events.append(Event(f"dose {series}", trigger, assign, True, rules))
        return events

    def completed(self, experiments: Sequence[Experiment]) -> list[Experiment]:
        """Give every experiment the events' symbols and counters."""
        idle: dict[str, Expression] = {}
        for series, targets in self._targets.items():
            idle |= {f"dose {key}({series})": value for key, value in _IDLE.items()}
            idle |= {f"dose of {name}({series})": 0.0 for name in targets}
        shared: dict[int, dict[str, Expression]] = {}

        def widened(
            table: Mapping[str, Expression],
            more: Mapping[str, Expression],
            own: Mapping[str, Expression],
        ) -> Mapping[str, Expression]:
            if not isinstance(table, Overlay):
                return table
            if id(table.shared) not in shared:
                shared[id(table.shared)] = {**table.shared, **more}
            return Overlay(shared[id(table.shared)], {**table.own, **own})

        return [
            replace(
                each,
                initial=widened(each.initial, dict.fromkeys(self.counters, 0.0), {}),
                values=widened(each.values, idle, self.values.get(each.name, {})),
            )
            for each in experiments
        ]

    def _as_event(
        self,
        experiment: str,
        series: int,
        first: Expression,
        every: Expression,
        count: int,
        add: Mapping[str, Expression],
    ) -> None:
        own = self.values.setdefault(experiment, {})
        timing = zip(_IDLE, (float(count), first, every), strict=True)
        own |= {f"dose {key}({series})": value for key, value in timing}
        own |= {f"dose of {name}({series})": amount for name, amount in add.items()}
        self._targets[series] |= dict.fromkeys(add)
        self._repeats |= {series} if count > 1 else set()
        for name, amount in add.items():
            is_signed = self._dynamics.state_of[name] in self._dynamics.signed
            if not is_signed and interval(amount, self._bounds)[0] < 0:
                key = key_path("experiments", experiment, "doses")
                raise InputError(f"{key}: a dose of {name} can be negative. Make it 0 or more.")

    def _check(self, first: Expression, every: Expression, count: int, key: str) -> None:
        if not (lowest := interval(first, self._bounds)[0]) >= 0:
            raise InputError(
                f"{key}.time: it can be {lowest:g}, and experiments start at 0. Keep it at 0 or "
                "above throughout the bounds."
            )
        if not (lowest := interval(every, self._bounds)[0]) > 0:
            raise InputError(f"{key}.every: it can be {lowest:g}. Keep it above 0.")
        self._given += count
        if self._given > MAX_DOSES:
            raise InputError(f"{key}: a problem may have {MAX_DOSES:,} doses. Give fewer.")
