"""Refuses amounts, rates and noise of the wrong sign, and zeros under negative orders."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from skerry.models.core.errors import InputError
from skerry.models.core.wording import listed, quoted
from skerry.models.formats.toml.network import Network
from skerry.models.formats.toml.reactions import Factors, is_power_law, power_factors
from skerry.models.formats.toml.schema import key_path
from skerry.models.formulas.expression import TIME, Expression, names, substitute
from skerry.models.formulas.intervals import Interval, interval
from skerry.models.study.description import Experiment, Flux
from skerry.models.study.overlay import differences

_DIRECTION = "The reaction gives the direction: write '-> X' to make X and 'X ->' to drain it."


def check_signs(
    network: Network,
    inputs: Collection[str],
    experiments: Sequence[Experiment],
    bounds: Mapping[str, Interval],
) -> None:
    """Check each experiment over the whole of the bounds."""
    general = [flux for flux in network.fluxes if not is_power_law(flux.factors, network.variables)]
    powers = [(flux, power_factors(flux.factors, network.variables)) for flux in network.fluxes]
    readers = defaultdict(set)
    for index, (flux, _) in enumerate(powers):
        for name in names(flux.rate):
            readers[name].add(index)
    first = experiments[0]
    changed = [network.variables | set(readers), *(_changed(first, e) for e in experiments[1:])]
    # What an experiment has in common with the first is checked there.
    for experiment, symbols in zip(experiments, changed, strict=True):
        where = f" in experiment {quoted(experiment.name)}" if len(experiments) > 1 else ""
        zeros = _check_amounts(sorted(symbols), inputs, experiment, bounds, where)
        if experiment is first:
            usual, touched = zeros, set(range(len(powers)))
        else:
            zeros |= {name: role for name, role in usual.items() if name not in symbols}
            suspects = (name for name in symbols if name in zeros or name not in network.variables)
            touched = set().union(*(readers.get(name, ()) for name in suspects))
        own = [powers[index] for index in sorted(touched)]
        _check_powers(own, inputs, experiment, zeros, bounds, where)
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
        return (0.0 if name in network.variables or name == TIME else -math.inf), math.inf

    return interval(tree, {name: of(name) for name in set(names(tree))})


def _check_amounts(
    symbols: Iterable[str],
    inputs: Collection[str],
    experiment: Experiment,
    bounds: Mapping[str, Interval],
    where: str,
) -> dict[Expression, str]:
    """Return the states and inputs among the symbols that are 0, and what to call them."""
    zeros: dict[Expression, str] = {}
    for symbol, role, amount in _amounts(symbols, inputs, experiment):
        low, high = interval(amount, bounds)
        if low < 0 or low == math.inf:
            raise InputError(f"{role} {quoted(symbol)}{where} {_negative(amount, low, high)}")
        if high == 0 and not role.startswith("the dose"):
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
) -> None:
    def resolved(tree: Expression) -> Expression:
        return substitute(tree, experiment.values.__getitem__)

    for flux, factors in powers:
        for base, order in factors:
            zero = zeros.get(base)
            if not isinstance(base, str) or (base in experiment.values and base not in inputs):
                low, high = interval(resolved(base), bounds)
                factor = f"the factor {quoted(base)}" if isinstance(base, str) else "a factor"
                if factors is flux.factors and (low < 0 or low == math.inf):
                    _check_factor(flux, factor + where, resolved(base), resolved(order), bounds)
                zero = factor if high == 0 else None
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
