"""Refuses amounts that can be negative, and zeros under orders that can be."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from skerry.models.errors import InputError
from skerry.models.expression import Expression, names, substitute
from skerry.models.intervals import Interval, interval
from skerry.models.schema import key_path
from skerry.models.study import Experiment, Flux
from skerry.models.wording import quoted


def check_signs(
    fluxes: Sequence[Flux],
    inputs: Collection[str],
    experiment: Experiment,
    bounds: Mapping[str, Interval],
    where: str,
) -> None:
    """Check one experiment over the whole of the bounds. `where` names it in messages."""
    zeros: dict[Expression, str] = {}
    for symbol, role, amount in _amounts(inputs, experiment):
        low, high = interval(amount, bounds)
        if low < 0 or low == math.inf:
            raise InputError(f"{role} {quoted(symbol)}{where} {_negative(amount, low, high)}")
        if high == 0 and not role.startswith("the dose"):
            zeros[symbol] = f"{role} {quoted(symbol)}"
    if experiment.doses and experiment.doses[0].time == 0:
        for state, amount in experiment.doses[0].add.items():
            if interval(amount, bounds)[1] > 0:
                zeros.pop(state, None)

    def resolved(tree: Expression) -> Expression:
        return substitute(tree, experiment.values.__getitem__)

    for flux in fluxes:
        for base, order in flux.factors:
            zero = zeros.get(base)
            if not isinstance(base, str) or (base in experiment.values and base not in inputs):
                low, high = interval(resolved(base), bounds)
                factor = f"the factor {quoted(base)}" if isinstance(base, str) else "a factor"
                if low < 0 or low == math.inf:
                    raise InputError(
                        f"{key_path('fluxes', flux.name)}.rate: {factor}{where} "
                        f"{_negative(resolved(base), low, high)} A flux runs one way; write a "
                        "second flux for the other."
                    )
                zero = factor if high == 0 else None
            if zero and (lowest := interval(resolved(order), bounds)[0]) < 0:
                raise InputError(
                    f"{key_path('fluxes', flux.name)}.rate: {zero} is 0{where}, and its order "
                    f"can be negative ({lowest:g}), which makes the rate infinite. Give it a "
                    "small positive value, or keep the order at 0 or above."
                )


def _amounts(
    inputs: Collection[str], experiment: Experiment
) -> Iterator[tuple[str, str, Expression]]:
    for state, value in experiment.initial.items():
        yield state, "the initial value of", value
    for name in inputs:
        schedule = experiment.schedules.get(name)
        for value in schedule.values if schedule else [experiment.values[name]]:
            yield name, "a scheduled value of" if schedule else "the input", value
    for dose in experiment.doses:
        for state, value in dose.add.items():
            yield state, f"the dose at time {dose.time:g} of", value


def _negative(amount: Expression, low: float, high: float) -> str:
    uses = Counter(names(amount))
    cause = f"negative ({low:g})" if math.isfinite(low) else "negative, infinite or undefined"
    if low == high or not uses:
        return f"is {cause}. Make it 0 or more."
    fix = f"Narrow the bounds of {', '.join(list(uses)[:5])} so that it stays at 0 or above"
    if max(uses.values()) > 1:
        fix += ", or write it with each parameter once, as in 'total * (1 - share)'"
    return f"can be {cause}. {fix}."
