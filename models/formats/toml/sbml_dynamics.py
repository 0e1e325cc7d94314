"""The equations of a problem file that names an SBML model."""

import math
from collections.abc import Collection
from dataclasses import replace

from skerry.models.core.errors import InputError
from skerry.models.core.wording import quoted
from skerry.models.formats.sbml.equations import Equations, held_as_amounts, moving_ids
from skerry.models.formats.sbml.model import SbmlModel, rate_of
from skerry.models.formats.sbml.rate_laws import as_power_laws, has_fractional_orders
from skerry.models.formats.sbml.unused import without_unused_species
from skerry.models.formats.toml.dynamics import (
    Dynamics,
    Setting,
    declared_defaults,
    parse_derivatives,
    parse_events,
    refuse_derivative,
)
from skerry.models.formats.toml.schema import ProblemTables, ScheduleTable, key_path
from skerry.models.formats.toml.symbols import Symbols
from skerry.models.formulas.algebra import Expansion, apply, filled, rewrite
from skerry.models.formulas.algebra import symbols as names_in
from skerry.models.formulas.expression import TIME, Apply, Expression
from skerry.models.study.description import Schedule


def extended_model(tables: ProblemTables, symbols: Symbols, model: SbmlModel) -> SbmlModel:
    """Return the model with the problem file's parameters, derivatives and events."""
    derivatives = parse_derivatives(tables, symbols)
    for reaction in model.reactions:
        refuse_derivative(reaction.stoichiometry, derivatives, reaction.name)
    refuse_derivative(model.rates, derivatives, "a rate rule")
    given = declared_defaults(tables, symbols)
    values = {name: value for name, value in given.items() if not isinstance(value, Schedule)}
    return replace(
        model,
        initial={**model.initial, **dict.fromkeys(tables.estimates), **values},
        rates={**model.rates, **derivatives},
        events=(*model.events, *parse_events(tables, symbols)),
    )


def sbml_dynamics(
    tables: ProblemTables, symbols: Symbols, model: SbmlModel, observed: Collection[str]
) -> Dynamics:
    """Write out the model. `observed` holds the ids that observables and assignments name."""
    experiments = tables.experiments.values()
    changed = {name for each in experiments for name in each.model_extra or ()}
    dosed = {name for each in experiments for dose in each.doses for name in dose.add}
    schedules = {
        name: value
        for each in experiments
        for name, value in (each.model_extra or {}).items()
        if isinstance(value, ScheduleTable)
    }
    for name in (*tables.derivatives, *schedules):
        if rate_of(name) in model.formulas:
            raise InputError(f"the model takes rateOf {quoted(name)}, so change it in the model.")
    model = extended_model(tables, symbols, model)
    named = {*observed, *changed, *dosed, *tables.parameters}
    model, _ = without_unused_species(model, named)
    moving = moving_ids(model) | (dosed & model.initial.keys())
    amounts = held_as_amounts(model, moving | schedules.keys())
    moving |= amounts
    inputs = tuple(
        name
        for name in model.initial
        if name not in moving and (name in model.species or name in schedules)
    )
    defaults: dict[str, Setting] = {
        name: filled(value, {TIME: 0.0})
        for name, value in (*model.initial.items(), *model.formulas.items())
        if value is not None
    }
    numbers = _sizes(model, {*moving, *inputs, *changed, *tables.estimates})
    equations = Equations(
        model, moving, amounts, tables.estimates, inputs, lambda name: numbers.get(name, name)
    )
    homes = {name: str(model.species[name].compartment) for name in amounts}
    defaults |= {equations.state_of[name]: apply("*", name, home) for name, home in homes.items()}
    fluxes, events = list(equations.fluxes(format_1=False)), tuple(equations.events())
    states = set(equations.state_of.values())
    shown: dict[str, Expression] = {}
    # Mass action is as quick compiled, and without a fit there is nothing to gain.
    if tables.estimates and not events and has_fractional_orders(fluxes, states):
        fluxes, shown = as_power_laws(fluxes, {*states, *inputs}) or (fluxes, shown)
    rates = {flux.name for flux in fluxes}

    def meaning(name: str) -> Expression:
        is_kept = name in rates or symbols.table_of.get(name) == "observables"
        return name if is_kept else shown[name] if name in shown else equations.expand(name)

    for name in dict.fromkeys([*model.species, *equations.state_of, *model.formulas]):
        if name not in rates and name not in states:
            shown[name] = meaning(name)
    used = names_in(*(flux.rate for flux in fluxes), *shown.values(), *observed)
    needed = {*used, *names_in(*(part for event in events for part in event.formulas()))}
    valued = {*defaults, *tables.estimates, *changed, *needed}
    return Dynamics(
        fluxes=tuple(fluxes),
        events=events,
        state_of=equations.state_of,
        inputs=inputs,
        constants=tuple(
            name
            for name in model.initial
            if name in valued and not (name in moving or name in numbers or name in inputs)
        ),
        defaults=defaults,
        running=lambda tree: rewrite(tree, meaning),
        shown=shown,
        signed=frozenset(
            equations.state_of.get(name, name)
            for name in (*equations.state_of, *inputs)
            if name not in model.species or name in model.rates or _is_doubtful(symbols, name)
        ),
        homes=homes,
    )


def _is_doubtful(symbols: Symbols, name: str) -> bool:
    """Say whether the model itself may start a species below zero, as SBML allows."""
    value = symbols.model and symbols.model.initial[name]
    first = value.arguments[0] if isinstance(value, Apply) and value.operator in "*/" else value
    return first is not None and not (isinstance(first, float) and first >= 0)


def _sizes(model: SbmlModel, varied: Collection[str]) -> dict[str, float]:
    """Return the compartments and stoichiometries that are the same number everywhere."""
    parts: list[Expression] = [each.compartment or 1.0 for each in model.species.values()]
    parts += [count for each in model.reactions for count in each.stoichiometry.values()]
    start = Expansion(
        lambda n: None if n in varied else model.formulas.get(n, model.initial.get(n))
    )
    sizes = {name: start(name) for name in names_in(*map(Expansion(model.formulas.get), parts))}
    return {name: size for name, size in sizes.items() if isinstance(size, float)}


def stated_values(model: SbmlModel, names: Collection[str]) -> dict[str, float]:
    """Return the model's own values of those of the names that have one."""
    start = Expansion(lambda n: 0.0 if n == TIME else model.formulas.get(n, model.initial.get(n)))
    values = {name: start(name) for name in names if name in model.initial}
    return {n: v for n, v in values.items() if isinstance(v, float) and math.isfinite(v)}


def refuse_strangers(tables: ProblemTables, symbols: Symbols, used: Collection[str]) -> None:
    """Refuse a parameter that is not in the model, unless a formula of the problem file uses it."""
    for name in tables.parameters if (model := symbols.model) else ():
        if model and name not in model and name not in used:
            near = symbols.nearest(name, list(model.initial))
            raise InputError(
                f"{key_path('parameters', name)}: the model has no such id, and nothing uses it. "
                + (f"Did you mean {quoted(near)}?" if near else "Give the id, and not the name.")
            )
