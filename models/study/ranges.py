"""The values that a curve can take at all, whatever the parameters."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from skerry.models.formulas.expression import TIME, Expression
from skerry.models.formulas.intervals import Interval, interval
from skerry.models.study.description import Study
from skerry.models.study.mentions import settings

_POSITIVE, _ANY = (0.0, math.inf), (-math.inf, math.inf)


def symbol_ranges(study: Study) -> dict[str, Interval]:
    """Enclose each input and parameter, over all experiments and the whole of the bounds."""
    bounds, known = _bounds(study), dict[str, Interval]()
    states = set(study.states)
    for name, value in {pair for pair in settings(study.experiments) if pair[0] not in states}:
        (low, high), (least, most) = interval(value, bounds), known.get(name, (math.inf, -math.inf))
        known[name] = min(low, least), max(high, most)
    return known


def formula_ranges(study: Study, formulas: Iterable[Expression]) -> list[Interval]:
    """Enclose formulas of symbols and fluxes likewise."""
    bounds, known = _bounds(study), symbol_ranges(study)
    known[TIME] = min(each.start for each in study.experiments), math.inf
    known = defaultdict(lambda: _ANY, known | dict.fromkeys(study.states, _POSITIVE))
    # A state that may turn negative can take others with it.
    while study.signed and (negative := set(_negative_states(study, bounds, known))):
        known.update(dict.fromkeys(negative, _ANY))
    known.update({flux.name: interval(flux.rate, known) for flux in study.fluxes})
    return [interval(formula, known) for formula in formulas]


def _bounds(study: Study) -> dict[str, Interval]:
    box = study.box
    limits = zip(box.lower.tolist(), box.upper.tolist(), strict=True)
    return dict(zip(box.names, limits, strict=True))


def _negative_states(
    study: Study, bounds: Mapping[str, Interval], known: dict[str, Interval]
) -> Iterator[str]:
    """Yield the states, so far taken to be positive, that may be set or drained below zero."""
    of_parameters = defaultdict(lambda: _ANY, bounds)
    of_parameters.update({name: known[name] for name in (TIME, *study.states)})
    given = [(event.assign, known) for event in study.events]
    for each in study.experiments:
        amounts = (each.initial, each.origin, *(dose.add for dose in each.doses))
        given += [
            (values, of_parameters) for values in (*amounts, *(c.assign for c in each.changes))
        ]
    for values, meanings in given:
        for state, value in values.items():
            if known[state] == _POSITIVE and interval(value, meanings)[0] < 0:
                yield state
    for flux in study.fluxes:
        for state, change in flux.stoichiometry.items():
            if known[state] == _POSITIVE:
                known[state] = 0.0, 0.0
                low, high = interval(flux.rate, known)
                known[state] = _POSITIVE
                if low < 0 if change > 0 else high > 0:
                    yield state
