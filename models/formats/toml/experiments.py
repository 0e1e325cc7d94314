"""Applies each experiment's changes to the defaults of the problem file."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TypeAlias

from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted, suggestion
from skerry.models.formats.toml.network import CHANGEABLE, Network, Symbols, check_label
from skerry.models.formats.toml.schema import (
    ExperimentTable,
    ProblemTables,
    ScheduleTable,
    key_path,
)
from skerry.models.formulas.expression import Expression, names, substitute
from skerry.models.formulas.parser import joined, measure
from skerry.models.study.description import Dose, Experiment, Schedule
from skerry.models.study.overlay import Overlay, overlaid

MAX_EXPERIMENTS = 10_000
MAX_TERMS = 10_000_000  # names and numbers, in the model and in all that experiments change
MAX_WRITTEN_TERMS = 200_000_000  # with the model written out for each experiment

_Setting: TypeAlias = Expression | Schedule


def build_experiments(
    tables: ProblemTables, symbols: Symbols, network: Network, order: Iterable[str]
) -> list[Experiment]:
    """Return the named experiments, in terms of the estimated parameters as the file names them."""
    declared = {name: tables.experiments.get(name) or ExperimentTable() for name in order}
    if len(declared) > MAX_EXPERIMENTS:
        raise too_many_experiments(f"{len(declared):,}")
    builder = _Builder(tables, symbols, network, declared)
    changes = {name: builder.changes(name, table) for name, table in declared.items()}
    merged = {}
    for name, table in declared.items():
        check_label("experiments", name)
        kept: dict[str, _Setting] = {}
        if (before := table.steady_state) is not None:
            if before not in declared:
                raise InputError(
                    f"{key_path('experiments', name)}.steady_state: unknown experiment "
                    f"{quoted(before)}.{suggestion(before, declared)}"
                )
            kept = {key: new for key, new in changes[before].items() if key not in tables.states}
        merged[name] = kept | changes[name]
        builder.charge(merged[name])
    experiments = {name: builder.experiment(name, declared[name], merged[name]) for name in merged}
    if later := [each for each in experiments.values() if each.steady_state is not None]:
        idle = builder.initial_only(network)
        for experiment in later:
            _check_start(experiment, experiments, idle & changes[experiment.name].keys())
    return list(experiments.values())


def too_many_experiments(count: str) -> InputError:
    return InputError(
        f"there are {count} experiments, and the limit is {MAX_EXPERIMENTS:,}. "
        "Give replicates one name, or split the problem."
    )


class Mentions:
    """Finds where experiments use some parameters. A table that they share is searched once."""

    def __init__(self, parameters: Iterable[str]) -> None:
        self.parameters = set(parameters)
        self._shared: dict[int, list[str]] = {}

    def _entries(self, table: Mapping[str, Expression]) -> Iterator[tuple[str, Expression]]:
        keys: Iterable[str] = table
        if isinstance(table, Overlay):
            if id(table.shared) not in self._shared:
                self._shared[id(table.shared)] = [key for key, _ in self._entries(table.shared)]
            keys = dict.fromkeys([*self._shared[id(table.shared)], *table.own])
        return (
            (key, table[key]) for key in keys if not self.parameters.isdisjoint(names(table[key]))
        )

    def forget(self, parameters: set[str]) -> None:
        """Stop looking for these."""
        self.parameters -= parameters
        self._shared.clear()

    def behind(self, symbols: Container[str], experiment: Experiment) -> set[str]:
        """Return those of the parameters to which the experiment sets any of the symbols."""
        tables = [experiment.values, experiment.initial, experiment.origin]
        tables += [dose.add for dose in experiment.doses]
        tables += [change.assign for change in experiment.changes]
        trees = [tree for each in tables for key, tree in self._entries(each) if key in symbols]
        for name, schedule in experiment.schedules.items():
            trees += schedule.values if name in symbols else ()
        return {name for tree in trees for name in names(tree)} & self.parameters

    def rewritten(self, experiment: Experiment, meanings: Mapping[str, Expression]) -> Experiment:
        """Return the experiment with each of the parameters replaced by its meaning."""

        def meaning(name: str) -> Expression:
            return meanings.get(name, name)

        def each(table: Mapping[str, Expression]) -> Mapping[str, Expression]:
            new = {key: substitute(tree, meaning) for key, tree in self._entries(table)}
            return overlaid(table, new) if isinstance(table, Overlay) else {**table, **new}

        return replace(
            experiment,
            initial=each(experiment.initial),
            origin=each(experiment.origin),
            values=each(experiment.values),
            schedules={name: _schedule(old, meaning) for name, old in experiment.schedules.items()},
            doses=tuple(Dose(dose.time, each(dose.add)) for dose in experiment.doses),
        )


def settings(experiment: Experiment) -> Iterator[tuple[str, Expression]]:
    """Yield each state, input and parameter with all that the experiment sets it to or adds."""
    later = [dose.add for dose in experiment.doses] + [each.assign for each in experiment.changes]
    for table in (experiment.values, experiment.initial, experiment.origin, *later):
        yield from table.items()
    for name, schedule in experiment.schedules.items():
        yield from ((name, value) for value in schedule.values)


def model_names(network: Network) -> set[str]:
    """Return the names that the fluxes, the observables and their noise use."""
    return {name for tree in _model_trees(network) for name in names(tree)}


def _model_trees(network: Network) -> list[Expression]:
    trees = [tree for flux in network.fluxes for factor in flux.factors for tree in factor]
    trees += [observable.formula for observable in network.observables.values()]
    return [*trees, *network.noise.values()]


def _trees(setting: _Setting) -> tuple[Expression, ...]:
    return setting.values if isinstance(setting, Schedule) else (setting,)


def _schedule(schedule: Schedule, meaning: Callable[[str], Expression]) -> Schedule:
    return replace(schedule, values=tuple(substitute(value, meaning) for value in schedule.values))


class _Builder:
    def __init__(
        self,
        tables: ProblemTables,
        symbols: Symbols,
        network: Network,
        declared: Mapping[str, ExperimentTable],
    ) -> None:
        self.symbols, self.declared = symbols, declared
        self.local = {
            name
            for name, value in tables.parameters.items()
            if not isinstance(value, float) and value.per_experiment
        }
        self.unchanged: dict[str, Expression] = {
            name: value if isinstance(value, float) else name
            for name, value in tables.parameters.items()
        }
        self.states = {
            name: self.amount(value, "states", name) for name, value in tables.states.items()
        }
        self.inputs = {
            name: self.setting(value, "inputs", name) for name, value in tables.inputs.items()
        }
        trees = [*_model_trees(network), *self.states.values()]
        trees += [tree for setting in self.inputs.values() for tree in _trees(setting)]
        self.uses: Counter[str] = Counter()
        self.size = len(self.unchanged)
        self.spent = 0
        self.defaults = {**self.states, **self.inputs}
        self.users = defaultdict(list)  # the states and inputs whose defaults name a parameter
        for symbol, setting in self.defaults.items():
            for used in {name for tree in _trees(setting) for name in names(tree)}:
                self.users[used].append(symbol)
        self.sizes = {
            symbol: sum(measure(tree, {})[0] for tree in _trees(setting))
            for symbol, setting in self.defaults.items()
        }
        self.shared: dict[frozenset[str], dict[str, Expression]] = {}
        for tree in trees:
            self.size += measure(tree, {})[0]
            self.spend(0)
            self.uses.update(names(tree))
        self.initial = {
            state: substitute(value, self.unchanged.__getitem__)
            for state, value in self.states.items()
        }
        self.scheduled = [name for name, each in self.inputs.items() if isinstance(each, Schedule)]

    def charge(self, changes: Mapping[str, _Setting]) -> None:
        """Count an experiment's size before any time is spent on writing it out."""
        for symbol, setting in changes.items():
            if not isinstance(setting, float):
                copies = 1 + self.uses[symbol] * (symbol in self.unchanged)
                self.spend(copies * sum(measure(tree, {})[0] for tree in _trees(setting)))
            if symbol in self.users:
                self.spend(sum(map(self.sizes.__getitem__, self.users[symbol])))
        self.spend(sum(self.sizes[name] for name in self.scheduled))

    def spend(self, terms: int) -> None:
        self.spent += terms
        is_long = self.spent + self.size > MAX_TERMS
        if is_long or self.size * len(self.declared) > MAX_WRITTEN_TERMS:
            raise InputError(
                "written out for each experiment, the model has more than "
                f"{MAX_TERMS if is_long else MAX_WRITTEN_TERMS:,} terms. Use fewer experiments or "
                "shorter formulas."
            )

    def amount(self, value: float | str, *path: str | int) -> Expression:
        if isinstance(value, float):
            return value
        return self.symbols.parse(value, key_path(*path), "parameters")

    def setting(self, value: float | str | ScheduleTable, *path: str) -> _Setting:
        if not isinstance(value, ScheduleTable):
            return self.amount(value, *path)
        values = tuple(self.amount(item, *path, "values") for item in value.values)
        return Schedule(tuple(value.times), values, value.interpolation)

    def changes(self, name: str, table: ExperimentTable) -> dict[str, _Setting]:
        path = "experiments", name
        key, changes = key_path(*path), {}
        for symbol, value in (table.model_extra or {}).items():
            self.symbols.require(symbol, key, *CHANGEABLE)
            if isinstance(value, ScheduleTable) and symbol not in self.inputs:
                raise InputError(
                    f"{key}.{symbol}: only an input can follow a schedule. Move {quoted(symbol)} "
                    "to [inputs], or use doses to add to a state."
                )
            is_number = isinstance(value, float)
            changes[symbol] = value if is_number else self.setting(value, *path, symbol)
        return changes

    def experiment(
        self, name: str, table: ExperimentTable, changes: Mapping[str, _Setting]
    ) -> Experiment:
        """Its own formulas see the unchanged parameters, and the defaults see its changes."""
        initial: dict[str, Expression] = {}
        own: dict[str, Expression] = {}
        schedules: dict[str, Schedule] = {}
        for symbol, value in changes.items():
            if isinstance(value, Schedule):
                schedules[symbol] = _schedule(value, self.unchanged.__getitem__)
            else:
                target = initial if symbol in self.states else own
                target[symbol] = substitute(value, self.unchanged.__getitem__)

        def changed(symbol: str) -> Expression:
            return own.get(symbol, self.unchanged[symbol])

        following = [user for symbol in own for user in self.users.get(symbol, ())]
        for symbol in dict.fromkeys([*self.scheduled, *following]):
            if symbol in changes:
                continue
            if isinstance(default := self.defaults[symbol], Schedule):
                schedules[symbol] = _schedule(default, changed)
            elif symbol in self.inputs:
                own[symbol] = substitute(default, changed)
            elif table.steady_state is None:
                initial[symbol] = substitute(default, changed)
        values = Overlay(self.shared_values(frozenset(schedules)), own)
        doses = self.doses(name, table)
        if (before := table.steady_state) is None:
            return Experiment(
                name, Overlay(self.initial, initial), values, schedules, doses, None, {}
            )
        local = {user for parameter in self.local for user in self.users.get(parameter, ())}
        origin = {
            state: substitute(value, changed)
            for state, value in (self.states.items() if local else ())
            if state in local and state not in (self.declared[before].model_extra or {})
        }
        return Experiment(name, initial, values, schedules, doses, before, origin)

    def shared_values(self, scheduled: frozenset[str]) -> dict[str, Expression]:
        """Return the defaults of all experiments in which these inputs have a schedule."""
        if scheduled not in self.shared:
            self.spend(len(self.unchanged) + len(self.inputs))
            self.shared[scheduled] = self.unchanged | {
                name: substitute(_trees(setting)[0], self.unchanged.__getitem__)
                for name, setting in self.inputs.items()
                if name not in scheduled
            }
        return self.shared[scheduled]

    def doses(self, name: str, table: ExperimentTable) -> tuple[Dose, ...]:
        """Return one dose for each time, in order."""
        amounts: dict[float, dict[str, list[Expression]]] = {}
        for index, dose in enumerate(table.doses):
            path = ("experiments", name, "doses", index, "add")
            for state, value in dose.add.items():
                self.symbols.require(state, key_path(*path), "states")
                amount = substitute(self.amount(value, *path, state), self.unchanged.__getitem__)
                amounts.setdefault(dose.time + 0.0, {}).setdefault(state, []).append(amount)
        return tuple(
            Dose(time, {state: joined("+", parts) for state, parts in amounts[time].items()})
            for time in sorted(amounts)
        )

    def initial_only(self, network: Network) -> set[str]:
        """Return the parameters that act only through the default initial values."""
        used = model_names(network)
        for setting in self.inputs.values():
            for tree in _trees(setting):
                used.update(names(tree))
        return {name for tree in self.states.values() for name in names(tree)} - used


def _check_start(
    experiment: Experiment, experiments: Mapping[str, Experiment], idle: set[str]
) -> None:
    key = key_path("experiments", experiment.name)
    before = experiments[str(experiment.steady_state)]
    if before.steady_state is not None:
        cause = "starts from a steady state itself"
    elif before.schedules:
        cause = f"has a schedule for {quoted(next(iter(before.schedules)))}"
    elif before.doses:
        cause = "has doses"
    elif idle:
        raise InputError(
            f"{key}.{min(idle)}: this change has no effect, because the parameter only sets "
            "initial values and the experiment starts from a steady state. Set the state itself."
        )
    else:
        return
    raise InputError(
        f"{key}.steady_state: {quoted(before.name)} {cause}, so it cannot be equilibrated in. "
        "Name an experiment with constant inputs and no doses or steady_state; it needs no data."
    )
