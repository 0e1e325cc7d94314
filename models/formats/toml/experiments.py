"""Applies each experiment's changes to the defaults of the problem file."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TypeAlias

from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted, suggestion
from skerry.models.formats.toml.network import Network, Symbols, check_label
from skerry.models.formats.toml.schema import (
    ExperimentTable,
    ProblemTables,
    ScheduleTable,
    key_path,
)
from skerry.models.formulas.expression import Expression, names, substitute
from skerry.models.formulas.parser import joined, measure
from skerry.models.study.description import Dose, Experiment, Schedule

MAX_EXPERIMENTS = 10_000
MAX_TERMS = 10_000_000  # names and numbers, with the model written out for each experiment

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


def rewritten(experiment: Experiment, meaning: Callable[[str], Expression]) -> Experiment:
    """Return the experiment with each name in its expressions replaced by its meaning."""

    def each(table: Mapping[str, Expression]) -> dict[str, Expression]:
        return {name: substitute(value, meaning) for name, value in table.items()}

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
        for tree in trees:
            self.size += measure(tree, {})[0]
            self.spend(0)
            self.uses.update(names(tree))

    def charge(self, changes: Mapping[str, _Setting]) -> None:
        """Count an experiment's size before any time is spent on writing it out."""
        for symbol, setting in changes.items():
            copies = 1 + self.uses[symbol] * (symbol in self.unchanged)
            self.spend(copies * sum(measure(tree, {})[0] for tree in _trees(setting)))
        self.spend(self.size)

    def spend(self, terms: int) -> None:
        self.spent += terms
        if max(self.spent, self.size) > MAX_TERMS:
            raise InputError(
                f"written out for each experiment, the model has more than {MAX_TERMS:,} terms. "
                "Use fewer experiments or shorter formulas."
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
        key = key_path("experiments", name)
        changes = {}
        for symbol, value in (table.model_extra or {}).items():
            self.symbols.require(symbol, key, "states", "inputs", "parameters")
            if isinstance(value, ScheduleTable) and symbol not in self.inputs:
                raise InputError(
                    f"{key}.{symbol}: only an input can follow a schedule. Move {quoted(symbol)} "
                    "to [inputs], or use doses to add to a state."
                )
            changes[symbol] = self.setting(value, "experiments", name, symbol)
        return changes

    def experiment(
        self, name: str, table: ExperimentTable, changes: Mapping[str, _Setting]
    ) -> Experiment:
        """Its own formulas see the unchanged parameters, and the defaults see its changes."""
        initial: dict[str, Expression] = {}
        values = dict(self.unchanged)
        schedules: dict[str, Schedule] = {}
        for symbol, value in changes.items():
            if isinstance(value, Schedule):
                schedules[symbol] = _schedule(value, self.unchanged.__getitem__)
            else:
                target = initial if symbol in self.states else values
                target[symbol] = substitute(value, self.unchanged.__getitem__)
        for symbol, value in self.inputs.items():
            if symbol in changes:
                continue
            if isinstance(value, Schedule):
                schedules[symbol] = _schedule(value, values.__getitem__)
            else:
                values[symbol] = substitute(value, values.__getitem__)
        if table.steady_state is None:
            initial = {
                state: initial[state] if state in initial else substitute(value, values.__getitem__)
                for state, value in self.states.items()
            }
        doses = self.doses(name, table)
        origin = {
            state: substitute(value, values.__getitem__)
            for state, value in self.states.items()
            if table.steady_state is not None
            and state not in (self.declared[table.steady_state].model_extra or {})
            and not self.local.isdisjoint(names(value))
        }
        return Experiment(name, initial, values, schedules, doses, table.steady_state, origin)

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
