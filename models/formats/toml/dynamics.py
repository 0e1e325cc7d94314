"""The equations of a problem file that writes its own model."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted
from skerry.models.formats.sbml.rate_laws import as_power_laws, factorised
from skerry.models.formats.toml.reactions import (
    is_power_law,
    is_reversible,
    parse_reaction,
    rate_factors,
)
from skerry.models.formats.toml.schema import EstimateTable, ProblemTables, ScheduleTable, key_path
from skerry.models.formats.toml.symbols import CHANGEABLE, RUNNING, Symbols
from skerry.models.formulas.algebra import bounded
from skerry.models.formulas.algebra import symbols as names_in
from skerry.models.formulas.expression import Expression, substitute
from skerry.models.formulas.functions import truth
from skerry.models.study.description import Event, Execution, Flux, Schedule

Setting: TypeAlias = Expression | Schedule


@dataclass(frozen=True)
class Dynamics:
    """A model, and how the *names* that users write become the symbols of a study."""

    fluxes: tuple[Flux, ...]
    events: tuple[Event, ...]
    state_of: Mapping[str, str]  # for each name that changes as the model runs
    inputs: tuple[str, ...]
    constants: tuple[str, ...]  # the other symbols
    defaults: Mapping[str, Setting]  # at the start, in terms of names; none for those estimated
    running: Callable[[Expression], Expression]  # turns names into symbols and fluxes
    shown: Mapping[str, Expression]  # what a simulation gives besides states and fluxes
    signed: frozenset[str]  # the states and inputs that may be given negative values
    # For a concentration whose state is an amount, its compartment.
    homes: Mapping[str, str] = field(default_factory=dict)

    def definitions(self) -> dict[str, Expression]:
        """Return the defaults that are formulas, and those of the names in them."""
        plain = {n: each for n, each in self.defaults.items() if not isinstance(each, Schedule)}
        used = set(names_in(*plain.values()))
        return {n: each for n, each in plain.items() if n in used or not isinstance(each, float)}


def written_dynamics(tables: ProblemTables, symbols: Symbols) -> Dynamics:
    """Parse the fluxes, derivatives and events. What the last two change becomes a state."""
    derivatives, events = parse_derivatives(tables, symbols), list(parse_events(tables, symbols))
    estimates = tables.estimates
    changed = dict.fromkeys([*derivatives, *(name for each in events for name in each.assign)])
    state_of = {
        name: f"state({name})" if name in estimates else name for name in (*tables.states, *changed)
    }
    inputs = tuple(name for name in tables.inputs if name not in state_of)
    variables = frozenset([*state_of.values(), *inputs])
    is_signed = bool(derivatives) or len(state_of) > len(tables.states)
    is_renamed = not estimates.keys().isdisjoint(changed)

    def running(tree: Expression) -> Expression:
        return substitute(tree, lambda name: state_of.get(name, name)) if is_renamed else tree

    fluxes = []
    for name, flux in tables.fluxes.items():
        key = key_path("fluxes", name)
        change = parse_reaction(flux.reaction, f"{key}.reaction", tables.states, tables.inputs)
        rate = running(symbols.parse(flux.rate, f"{key}.rate", "parameters", "states", "inputs"))
        factors = rate_factors(rate, f"{key}.rate", variables)
        if is_reversible(flux.reaction) and is_power_law(factors, variables) and not is_signed:
            raise InputError(
                f"{key}: {quoted(flux.reaction)} runs both ways, and its rate has no backward "
                "term. Give the net rate, as in 'kf * A - kr * B', or write one flux with -> for "
                "each direction."
            )
        refuse_derivative(change, derivatives, name)
        fluxes.append(Flux(name, change, factorised(rate, variables) if is_signed else factors))
    rates = {flux.name: flux.rate for flux in fluxes if changed}

    def written_out(tree: Expression) -> Expression:
        return bounded(substitute(running(tree), lambda name: rates.get(name, name)))

    own = [
        Flux(f"rate({name})", {state_of[name]: 1.0}, factorised(written_out(tree), variables))
        for name, tree in derivatives.items()
    ]
    sums: Mapping[str, Expression] = {}
    if own and not events and all(is_power_law(flux.factors, variables) for flux in fluxes):
        own, sums = as_power_laws(own, variables) or (own, {})
    shown = {name: state for name, state in state_of.items() if name != state}
    return Dynamics(
        fluxes=(*fluxes, *own),
        events=tuple(_in_symbols(event, state_of, written_out) for event in events),
        state_of=state_of,
        inputs=inputs,
        constants=tuple(name for name in tables.parameters if name not in state_of),
        defaults=declared_defaults(tables, symbols),
        running=running,
        shown={**shown, **sums},
        signed=frozenset([*tables.inputs, *map(state_of.__getitem__, changed)] * is_signed),
    )


def declared_defaults(tables: ProblemTables, symbols: Symbols) -> dict[str, Setting]:
    """Return the values under [parameters], [states] and [inputs]."""
    return {
        name: parse_setting(symbols, value, table, name)
        for table in ("parameters", "states", "inputs")
        for name, value in getattr(tables, table).items()
        if not isinstance(value, EstimateTable)
    }


def parse_setting(symbols: Symbols, value: float | str | ScheduleTable, *path: str) -> Setting:
    if isinstance(value, float):
        return value
    if isinstance(value, str):
        return symbols.parse_constant(value, key_path(*path))
    values = (symbols.parse_constant(each, key_path(*path, "values")) for each in value.values)
    return Schedule(tuple(value.times), tuple(values), value.interpolation)


def parse_derivatives(tables: ProblemTables, symbols: Symbols) -> dict[str, Expression]:
    """Return each derivative in terms of names."""
    for name in tables.derivatives:
        symbols.require(name, "derivatives", *(CHANGEABLE if symbols.model else ("states",)))
    return {
        name: symbols.parse(text, key_path("derivatives", name), *RUNNING)
        for name, text in tables.derivatives.items()
    }


def refuse_derivative(changed: Iterable[str], derivatives: Mapping[str, object], flux: str) -> None:
    for name in changed:
        if name in derivatives:
            raise InputError(
                f"{key_path('derivatives', name)}: {quoted(flux)} changes {quoted(name)} too. "
                "Write all of its rate of change in one place."
            )


def parse_events(tables: ProblemTables, symbols: Symbols) -> Iterator[Event]:
    """Yield each event in terms of names."""
    for name, table in tables.events.items():
        key = key_path("events", name)
        trigger = symbols.parse(table.when, f"{key}.when", *RUNNING)
        if truth(trigger) != trigger or isinstance(trigger, float):
            raise InputError(
                f"{key}.when: {quoted(table.when)} is no condition. Compare two things, as in "
                "'V > 5' or 'time >= 10'."
            )
        for target in table.set:
            symbols.require(target, f"{key}.set", *CHANGEABLE)
        assign = {
            target: symbols.parse(text, f"{key}.set.{target}", *RUNNING)
            for target, text in table.set.items()
        }
        delay = symbols.parse(table.delay, f"{key}.delay", *RUNNING)
        if isinstance(delay, float) and delay < 0:
            raise InputError(f"{key}.delay: it is negative. Make it 0 or more.")
        yield Event(name, trigger, assign, table.at_start, Execution(delay=delay or None))


def _in_symbols(
    event: Event, state_of: Mapping[str, str], meant: Callable[[Expression], Expression]
) -> Event:
    delay = event.execution.delay
    return replace(
        event,
        trigger=meant(event.trigger),
        assign={state_of[name]: meant(value) for name, value in event.assign.items()},
        execution=Execution(delay=delay and meant(delay)),
    )
