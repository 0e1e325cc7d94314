"""Applies each experiment's changes to the defaults of the problem file."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted, suggestion
from skerry.models.formats.toml.doses import Dosing
from skerry.models.formats.toml.dynamics import Setting, parse_setting
from skerry.models.formats.toml.network import Network
from skerry.models.formats.toml.sbml_dynamics import refuse_strangers
from skerry.models.formats.toml.schema import ExperimentTable, ProblemTables, key_path
from skerry.models.formats.toml.symbols import CHANGEABLE, Symbols, check_label
from skerry.models.formulas.algebra import Expansion, Substitution
from skerry.models.formulas.algebra import symbols as names_in
from skerry.models.formulas.expression import Expression, names
from skerry.models.formulas.parser import measure
from skerry.models.study.description import Event, Experiment, Schedule
from skerry.models.study.overlay import Overlay

MAX_EXPERIMENTS = 10_000
MAX_TERMS = 10_000_000  # names and numbers, in the model and in all that experiments change
MAX_WRITTEN_TERMS = 200_000_000  # with the model written out for each experiment


@dataclass(frozen=True)
class Design:
    """Experiments in terms of the estimated parameters as the file names them."""

    experiments: list[Experiment]
    states: tuple[str, ...]  # the model's, and any that count doses
    events: tuple[Event, ...]  # the doses at estimated times, and then the model's


def build_experiments(
    tables: ProblemTables, symbols: Symbols, network: Network, order: Iterable[str]
) -> Design:
    """Lay out the named experiments."""
    declared = {name: tables.experiments.get(name) or ExperimentTable() for name in order}
    if len(declared) > MAX_EXPERIMENTS:
        raise too_many_experiments(f"{len(declared):,}")
    builder = _Builder(tables, symbols, network, declared)
    changes = {name: builder.changes(name, table) for name, table in declared.items()}
    kept: dict[str, Mapping[str, Setting]] = {}
    for name, table in declared.items():
        check_label("experiments", name)
        if (before := table.steady_state) is not None and before not in declared:
            raise InputError(
                f"{key_path('experiments', name)}.steady_state: unknown experiment "
                f"{quoted(before)}.{suggestion(before, declared)}"
            )
        kept[name] = {} if before is None else changes[before]
        builder.charge({**kept[name], **changes[name]})
    experiments = [builder.experiment(name, kept[name], changes[name]) for name in declared]
    if symbols.model:
        refuse_strangers(tables, symbols, builder.mentioned)
    by_name, dosing = {each.name: each for each in experiments}, builder.dosing
    if later := [each for each in experiments if each.steady_state is not None]:
        idle = builder.initial_only()
        for experiment in later:
            before = str(experiment.steady_state)
            is_dosed = bool(declared[before].doses)
            _check_start(
                experiment, by_name[before], is_dosed, idle & changes[experiment.name].keys()
            )
    return Design(
        dosing.completed(experiments) if dosing.values else experiments,
        (*network.dynamics.state_of.values(), *dosing.counters),
        (*dosing.events(), *network.dynamics.events),
    )


def too_many_experiments(count: str) -> InputError:
    return InputError(
        f"there are {count} experiments, and the limit is {MAX_EXPERIMENTS:,}. "
        "Give replicates one name, or split the problem."
    )


def _trees(setting: Setting) -> tuple[Expression, ...]:
    return setting.values if isinstance(setting, Schedule) else (setting,)


def _size(setting: Setting) -> int:
    return sum(measure(tree, {})[0] for tree in _trees(setting))


def _schedule(schedule: Schedule, meant: Callable[[Expression], Expression]) -> Schedule:
    return replace(schedule, values=tuple(map(meant, schedule.values)))


class _Builder:
    """An experiment costs only its changes, and the defaults that follow from them."""

    def __init__(
        self,
        tables: ProblemTables,
        symbols: Symbols,
        network: Network,
        declared: Mapping[str, ExperimentTable],
    ) -> None:
        self.symbols, self.declared, self.estimates = symbols, declared, tables.estimates
        self.dynamics = dynamics = network.dynamics
        self.defaults = dynamics.defaults
        self.dosing = Dosing(symbols, dynamics, tables.bounds)
        self.sources = {
            state: state if name in dynamics.homes else name
            for name, state in dynamics.state_of.items()
        }
        """For each state, the name whose value at the start it takes."""
        self.states = {source: state for state, source in self.sources.items()}
        self.fixed = {*dynamics.constants, *dynamics.inputs}
        self.scheduled = [
            name for name, each in self.defaults.items() if isinstance(each, Schedule)
        ]
        self.uses: Counter[str] = Counter()
        self.size, self.spent = len(dynamics.constants), 0
        for tree in network.formulas():
            self.size += measure(tree, {})[0]
            self.spend(0)
            self.uses.update(names(tree))
        self.sizes = {name: _size(setting) for name, setting in self.defaults.items()}
        self.size += sum(self.sizes.values())
        self.spend(0)
        self.users = defaultdict(list)  # the names whose defaults use a name
        for name, setting in self.defaults.items():
            for used in names_in(*_trees(setting)):
                self.users[used].append(name)
        self.running = set(self.uses)
        self.mentioned = {*self.uses, *self.users}
        for setting in self.defaults.values():
            self.uses.update(name for tree in _trees(setting) for name in names(tree))
        for name in self.scheduled:
            self.refuse_schedule(name, key_path("inputs", name))
        # Stored fingerprints are of a problem file's formulas as they were written.
        self.expansion = Expansion if symbols.model else Substitution
        self.unchanged = self.expansion(self.default, self.estimate)
        self.initial = {state: self.unchanged(name) for state, name in self.sources.items()}
        self.shared: dict[frozenset[str], dict[str, Expression]] = {}
        local = (name for name, table in self.estimates.items() if table.per_experiment)
        self.local = [name for name in self.following(local) if name in self.states]

    def default(self, name: str) -> Expression | None:
        return _trees(self.defaults[name])[0] if name in self.defaults else None

    def estimate(self, name: str) -> Expression:
        if name not in self.estimates:
            raise InputError(f"{quoted(name)} has no value. Give it one under [parameters].")
        return name

    def following(self, changed: Iterable[str]) -> dict[str, None]:
        """Return the names, and all whose defaults depend on them."""
        found = dict.fromkeys(changed)
        pending = list(found)
        while pending:
            new = [user for user in self.users.get(pending.pop(), ()) if user not in found]
            found.update(dict.fromkeys(new))
            pending += new
        return found

    def charge(self, changes: Mapping[str, Setting]) -> None:
        """Count an experiment's size before any time is spent on writing it out."""
        for name, setting in changes.items():
            if not isinstance(setting, float):
                is_copied = self.symbols.table_of[name] == "parameters"
                self.spend((1 + self.uses[name] * is_copied) * _size(setting))
        followers = self.following(changes).keys() - changes.keys()
        self.spend(sum(self.sizes[name] for name in (*followers, *self.scheduled)))

    def spend(self, terms: int) -> None:
        self.spent += terms
        is_long = self.spent + self.size > MAX_TERMS
        if is_long or self.size * len(self.declared) > MAX_WRITTEN_TERMS:
            raise InputError(
                "written out for each experiment, the model has more than "
                f"{MAX_TERMS if is_long else MAX_WRITTEN_TERMS:,} terms. Use fewer experiments or "
                "shorter formulas."
            )

    def refuse_schedule(self, name: str, key: str) -> None:
        if name in self.dynamics.inputs:
            return
        fix = f"Move {quoted(name)} to [inputs], or use doses to add to a state"
        if self.symbols.model or self.symbols.table_of[name] == "inputs":
            fix = f"A reaction, rule, event or dose changes {quoted(name)}, so use doses or events"
        raise InputError(f"{key}: only an input can follow a schedule. {fix}.")

    def changes(self, name: str, table: ExperimentTable) -> dict[str, Setting]:
        path = "experiments", name
        key, changes = key_path(*path), {}
        for symbol, value in (table.model_extra or {}).items():
            self.symbols.require(symbol, key, *CHANGEABLE)
            changes[symbol] = setting = parse_setting(self.symbols, value, *path, symbol)
            if isinstance(setting, Schedule):
                self.refuse_schedule(symbol, f"{key}.{symbol}")
        return changes

    def own(self, tree: Expression) -> Expression:
        """An experiment's own formulas see the unchanged values."""
        if isinstance(tree, float):
            return tree
        self.mentioned.update(names(tree))
        return self.unchanged(tree)

    def experiment(
        self, name: str, kept: Mapping[str, Setting], changes: Mapping[str, Setting]
    ) -> Experiment:
        """`kept` holds the changes of the experiment in which it is equilibrated."""
        table, state_of = self.declared[name], self.dynamics.state_of
        before = table.steady_state
        anew = [symbol for symbol in changes if before is not None and symbol in state_of]
        if not self.dynamics.homes.keys().isdisjoint(anew):
            raise InputError(
                f"{key_path('experiments', name)}: a concentration in a compartment that changes "
                "size cannot be set after a steady state. Add to it with a dose."
            )
        settings = {**kept, **changes}
        for symbol in anew:  # what the model works out at its start has not seen these
            settings.pop(symbol)
            settings |= {symbol: kept[symbol]} if symbol in kept else {}
        schedules = {
            n: _schedule(s, self.own) for n, s in settings.items() if isinstance(s, Schedule)
        }
        given = {symbol: self.own(_trees(value)[0]) for symbol, value in settings.items()}
        followers = {symbol: None for symbol in self.following(given) if symbol not in given}
        changed = self.expansion(
            lambda symbol: self.default(symbol) if symbol in followers else None,
            lambda symbol: given[symbol] if symbol in given else self.unchanged(symbol),
        )
        for symbol in self.scheduled:
            if symbol not in settings and isinstance(default := self.defaults[symbol], Schedule):
                schedules[symbol] = _schedule(default, changed)
        found = given | {n: changed(n) for n in followers if n in self.fixed or n in self.states}
        shared = self.shared_values(frozenset(schedules))
        values = Overlay(shared, {n: value for n, value in found.items() if n in shared})
        doses = self.dosing.doses(name, table.doses, self.own)
        if before is None:
            own = {self.states[n]: value for n, value in found.items() if n in self.states}
            return Experiment(name, Overlay(self.initial, own), values, schedules, doses, None, {})
        initial = {state_of[symbol]: self.own(_trees(changes[symbol])[0]) for symbol in anew}
        origin = {self.states[n]: changed(n) for n in self.local if n not in kept}
        return Experiment(name, initial, values, schedules, doses, before, origin)

    def shared_values(self, scheduled: frozenset[str]) -> dict[str, Expression]:
        """Return the defaults of all experiments in which these inputs have a schedule."""
        if scheduled not in self.shared:
            self.spend(len(self.fixed))
            self.shared[scheduled] = {
                name: self.unchanged(name)
                for name in (*self.dynamics.constants, *self.dynamics.inputs)
                if name not in scheduled
            }
        return self.shared[scheduled]

    def initial_only(self) -> set[str]:
        """Return the parameters that act only through the default initial values."""
        acting = (self.running - self.states.keys()) | set(self.dynamics.inputs)
        return {
            name
            for name in self.dynamics.constants
            if name in self.users and acting.isdisjoint(reached := self.following([name]))
            if not self.states.keys().isdisjoint(reached)
        }


def _check_start(
    experiment: Experiment, before: Experiment, is_dosed: bool, idle: set[str]
) -> None:
    key = key_path("experiments", experiment.name)
    if before.steady_state is not None:
        cause = "starts from a steady state itself"
    elif before.schedules:
        cause = f"has a schedule for {quoted(next(iter(before.schedules)))}"
    elif is_dosed:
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
