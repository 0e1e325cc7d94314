"""Refuses amounts, rates and noise of the wrong sign, and zeros under negative orders."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from skerry.models.core.errors import InputError
from skerry.models.core.wording import listed, quoted
from skerry.models.formats.sbml.rate_laws import (
    drains_no_empty_state,
    has_fractional_orders,
    never_negative,
)
from skerry.models.formats.toml.experiments import Design
from skerry.models.formats.toml.network import Network
from skerry.models.formats.toml.reactions import Factors, is_power_law, power_factors
from skerry.models.formats.toml.schema import key_path
from skerry.models.formulas.algebra import filled
from skerry.models.formulas.expression import TIME, Expression, names, substitute
from skerry.models.formulas.intervals import Interval, interval
from skerry.models.study.description import Experiment, Flux
from skerry.models.study.mentions import settings
from skerry.models.study.overlay import differences

_DIRECTION = "The reaction gives the direction: write '-> X' to make X and 'X ->' to drain it."


def may_turn_negative(
    network: Network, design: Design, bounds: Mapping[str, Interval], is_sbml: bool
) -> bool:
    """Say whether states must be free to pass zero, rather than be held at it.

    Those that only the fluxes of a problem file change are amounts, and never are.
    """
    dynamics, states = network.dynamics, set(design.states)
    if not (is_sbml or dynamics.signed):
        return False
    fluxes = dynamics.fluxes
    are_powers = all(is_power_law(flux.factors, network.variables) for flux in fluxes)
    if is_sbml and not are_powers and not has_fractional_orders(fluxes, states):
        return True
    given = settings(design.experiments)
    doubtful = {name for name, value in given if not interval(value, bounds)[0] >= 0}

    def known(name: str) -> bool:
        return name not in doubtful

    first = design.experiments[0].values
    # A power law has no value where a state under a fractional order is negative.
    spared = {
        base
        for flux in (fluxes if are_powers else ())
        for base, order in flux.factors
        if not (isinstance(value := filled(order, first), float) and value.is_integer())
    }
    if not is_sbml:
        spared |= states - dynamics.signed
    drains = (
        replace(
            flux, stoichiometry={s: n for s, n in flux.stoichiometry.items() if s not in spared}
        )
        for flux in fluxes
    )
    return not (
        doubtful.isdisjoint(states)
        and all(never_negative(v, known) for event in design.events for v in event.assign.values())
        and all(drains_no_empty_state(flux, known) for flux in drains)
    )


def check_signs(
    network: Network,
    experiments: Sequence[Experiment],
    bounds: Mapping[str, Interval],
    is_sbml: bool,
) -> None:
    """Check each experiment over the whole of the bounds."""
    dynamics, variables = network.dynamics, network.variables
    # In SBML, and beside derivatives, a rate may have any sign.
    is_directed = not (is_sbml or dynamics.signed)
    inputs = set(dynamics.inputs)
    general = [f for f in dynamics.fluxes if is_directed and not is_power_law(f.factors, variables)]
    powers = [(flux, power_factors(flux.factors, variables)) for flux in dynamics.fluxes]
    readers = defaultdict(set)
    for index, (flux, _) in enumerate(powers):
        for name in names(flux.rate):
            readers[name].add(index)
    first = experiments[0]
    changed = [network.variables | set(readers), *(_changed(first, e) for e in experiments[1:])]
    # What an experiment has in common with the first is checked there.
    for experiment, symbols in zip(experiments, changed, strict=True):
        where = f" in experiment {quoted(experiment.name)}" if len(experiments) > 1 else ""
        zeros = _check_amounts(sorted(symbols), inputs, dynamics.signed, experiment, bounds, where)
        if experiment is first:
            usual, touched = zeros, set(range(len(powers)))
        else:
            zeros |= {name: role for name, role in usual.items() if name not in symbols}
            suspects = (name for name in symbols if name in zeros or name not in network.variables)
            touched = set().union(*(readers.get(name, ()) for name in suspects))
        own = [powers[index] for index in sorted(touched)]
        _check_powers(own, inputs, experiment, zeros, bounds, where, is_directed)
    # A rate may run backwards in some experiments, as when an input takes its supply away.
    for flux in general:
        lowest = 0.0
        for low, high in (_span(flux.rate, network, each, bounds) for each in experiments):
            if high > 0:
                break
            lowest = min(lowest, low)
        else:
            if lowest < 0:
                key = key_path("fluxes", flux.name)
                raise InputError(f"{key}.rate: the rate is never above 0. {_DIRECTION}")
    for name, formula in network.noise.items():
        uses = set(names(formula))
        # Intervals over states are too wide to prove more than that an sd is never positive.
        for experiment, symbols in zip(experiments, changed, strict=True):
            if experiment is not first and uses.isdisjoint(symbols):
                continue
            low, high = _span(formula, network, experiment, bounds)
            if low < 0 if uses <= experiment.values.keys() else high < 0:
                key = key_path("observables", name, "sd")
                raise InputError(f"{key}: the sd {_negative(formula, low, high)}")


def _changed(first: Experiment, other: Experiment) -> set[str]:
    """Return the symbols that may differ between two experiments."""
    dosed = (state for each in (first, other) for dose in each.doses for state in dose.add)
    initial = differences(first.initial, other.initial)
    values = differences(first.values, other.values)
    return {*values, *initial, *first.schedules, *other.schedules, *dosed}


def _span(
    tree: Expression, network: Network, experiment: Experiment, bounds: Mapping[str, Interval]
) -> Interval:
    """Enclose a formula of symbols and fluxes. States, inputs and the time are 0 or more."""

    def of(name: str) -> Interval:
        if name in experiment.values:
            return interval(experiment.values[name], bounds)
        is_amount = name in network.variables and name not in network.dynamics.signed
        return (0.0 if is_amount or name == TIME else -math.inf), math.inf

    return interval(tree, {name: of(name) for name in set(names(tree))})


def _check_amounts(
    symbols: Iterable[str],
    inputs: Collection[str],
    signed: Collection[str],
    experiment: Experiment,
    bounds: Mapping[str, Interval],
    where: str,
) -> dict[Expression, str]:
    """Return the states and inputs among the symbols that are 0, and what to call them."""
    zeros: dict[Expression, str] = {}
    for symbol, role, amount in _amounts(symbols, inputs, experiment):
        low, high = interval(amount, bounds)
        if (low < 0 or low == math.inf) and symbol not in signed:
            raise InputError(f"{role} {quoted(symbol)}{where} {_negative(amount, low, high)}")
        if low == high == 0 and not role.startswith("the dose"):
            zeros[symbol] = f"{role} {quoted(symbol)}"
    if experiment.doses and experiment.doses[0].time == 0:
        for state, amount in experiment.doses[0].add.items():
            if interval(amount, bounds)[1] > 0:
                zeros.pop(state, None)
    return zeros


def _check_powers(
    powers: Sequence[tuple[Flux, Factors]],
    inputs: Collection[str],
    experiment: Experiment,
    zeros: Mapping[Expression, str],
    bounds: Mapping[str, Interval],
    where: str,
    is_directed: bool,
) -> None:
    def resolved(tree: Expression) -> Expression:
        return substitute(tree, experiment.values.__getitem__)

    for flux, factors in powers:
        for base, order in factors:
            zero = zeros.get(base)
            if not isinstance(base, str) or (base in experiment.values and base not in inputs):
                low, high = interval(resolved(base), bounds)
                factor = f"the factor {quoted(base)}" if isinstance(base, str) else "a factor"
                if is_directed and factors is flux.factors and (low < 0 or low == math.inf):
                    _check_factor(flux, factor + where, resolved(base), resolved(order), bounds)
                zero = factor if high == 0 and (is_directed or low == 0) else None
            if zero and (lowest := interval(resolved(order), bounds)[0]) < 0:
                raise InputError(
                    f"{key_path('fluxes', flux.name)}.rate: {zero} is 0{where}, and its order "
                    f"can be negative ({lowest:g}), which makes the rate infinite. Give it a "
                    "small positive value, or keep the order at 0 or above."
                )


def _check_factor(
    flux: Flux, factor: str, base: Expression, order: Expression, bounds: Mapping[str, Interval]
) -> None:
    """A rate constant may take either sign, as a net growth rate does, under a whole order."""
    low, high = interval(base, bounds)
    least, most = interval(order, bounds)
    if least != most or not least.is_integer():
        why = "Its order is not a whole number, so the rate would be undefined."
    elif high <= 0 and least % 2:
        why = _DIRECTION
    elif math.isinf(low) and (low == high or not any(names(base))):
        why = "The rate would be undefined."
    else:
        return
    key = key_path("fluxes", flux.name)
    raise InputError(f"{key}.rate: {factor} {_negative(base, low, high)} {why}")


def _amounts(
    symbols: Iterable[str], inputs: Collection[str], experiment: Experiment
) -> Iterator[tuple[str, str, Expression]]:
    for name in symbols:
        if name in experiment.initial:
            yield name, "the initial value of", experiment.initial[name]
        elif name in experiment.schedules:
            yield from (
                (name, "a scheduled value of", v) for v in experiment.schedules[name].values
            )
        elif name in inputs:
            yield name, "the input", experiment.values[name]
    for dose in experiment.doses:
        for state, value in dose.add.items():
            yield state, f"the dose at time {dose.time:g} of", value


def _negative(amount: Expression, low: float, high: float) -> str:
    uses = Counter(names(amount))
    cause = f"negative ({low:g})" if math.isfinite(low) else "negative, infinite or undefined"
    if low == high or not uses:
        return f"is {cause}. Make it 0 or more."
    fix = f"Change the formula or the bounds of {listed(uses)} so that it stays at 0 or above"
    if max(uses.values()) > 1:
        fix += ", or write it with each parameter once, as in 'total * (1 - share)'"
    return f"can be {cause}. {fix}."
