"""Chooses the states whose error must stay relative, however small they become.

A *tracked sum* is a set of states whose total matters at any size, or down to an *offset*: an
autocatalytic state, or what a formula takes a logarithm of, divides by or compares. See
`integrator/floors.py` for what the integrator does with them.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from skerry.models.core.arrays import Floats
from skerry.models.formulas.expression import Apply, Expression, substitute
from skerry.models.integrator.floors import SHALLOW
from skerry.models.ode.production import Production
from skerry.models.ode.ranges import Ranges
from skerry.models.ode.sparse import starts
from skerry.models.study.description import Study

Sum: TypeAlias = tuple[frozenset[str], float]
"""States, and the share of their scale below which they no longer matter."""

_SLACK = 100.0
"""The error floor may be a hundred times an offset, which is then still resolved to 1e-5."""


def tracking(
    study: Study, wanted: Iterable[Expression], states: tuple[str, ...], scale: Floats, span: float
) -> dict[str, Any]:
    """Return the tables that the integrator reads, for the cost and for the `wanted` formulas."""
    ranges = Ranges(study, dict(zip(states, scale.tolist(), strict=True)), span)
    production, find = Production(study, ranges), _Finder(ranges)
    autocatalytic = production.autocatalytic()
    critical = [(frozenset([state]), 0.0) for state in autocatalytic]
    followed: set[str] = set()
    rates = {flux.name: flux.rate for flux in study.fluxes}
    for named, resolution in (*_measured(study), *((each, np.inf) for each in wanted)):
        formula = substitute(named, lambda name: rates.get(name, name))
        own = [*find.singular(formula), *find.small(formula, resolution, absolute=True)]
        if own := [each for each in own if each[1] * _SLACK < SHALLOW]:
            critical += own
            followed |= ranges(formula).states
    measured = np.isin(states, list(followed)).astype(np.int64)
    others = [each for event in study.events for each in find.singular(event.trigger)]
    for flux in study.fluxes:
        # An error in what a flux uses up can move no more than that amount.
        used = {state for state, weight in flux.stoichiometry.items() if weight < 0}
        others += [each for each in find.singular(flux.rate) if used.isdisjoint(each[0])]
    sums = _merged([*critical, *others], production.drains)
    members = set[str]().union(*sums)
    followed = members | production.upstream(followed | members) - production.drains.keys()
    exact = {min(own) for own, _ in critical if len(own) == 1} - production.drains.keys()
    index = {state: place for place, state in enumerate(states)}
    places = [sorted(index[state] for state in own) for own in sums]
    return {
        "sums": len(sums),
        "sum_start": starts(np.repeat(np.arange(len(sums)), list(map(len, sums))), len(sums)),
        "sum_state": np.array([place for own in places for place in own], np.int64),
        "sum_offset": _SLACK * np.array(list(sums.values()), float),
        "followed": len(followed),
        "followed_state": np.array(sorted(index[state] for state in followed), np.int64),
        "measured": measured,
        "critical": np.isin(states, list(exact)).astype(np.int64),
        "autocatalytic": np.isin(states, list(exact.intersection(autocatalytic))).astype(np.int64),
    }


def _merged(sums: list[Sum], drains: Mapping[str, frozenset[str]]) -> dict[frozenset[str], float]:
    """A state that others drain is small, rather than cancelled, only when they are small too."""
    merged: dict[frozenset[str], float] = {}
    for states, offset in sums:
        others = [drains[state] for state in states if state in drains]
        if all(others) and offset * _SLACK < SHALLOW:
            whole = states.union(min(each, key=lambda n: (n in drains, n)) for each in others)
            merged[whole] = min(offset, merged.get(whole, np.inf))
    return merged


def _measured(study: Study) -> Iterator[tuple[Expression, float]]:
    """Yield each formula that the cost reads, and the least change in it that matters."""
    data, likelihood = study.measurements, study.likelihood
    formulas = [each.formula for each in study.observables]
    which, resolution = data.observable, data.sd
    if likelihood is not None:
        which = np.where(likelihood.mean < 0, which, len(formulas) + likelihood.mean)
        largest = np.zeros(len(formulas))  # a noise formula is taken to give 1% of this, or less
        np.maximum.at(largest, data.observable, np.abs(data.value))
        known = np.where(largest > 0, 0.01 * largest, np.inf)[data.observable]
        resolution = np.where(likelihood.noise < 0, resolution, known)
        formulas += likelihood.formulas
        for noise in np.unique(likelihood.noise[likelihood.noise >= 0]):
            yield Apply("/", (1.0, likelihood.formulas[noise])), np.inf
    least = np.full(len(formulas), np.inf)
    np.minimum.at(least, which, np.where(study.log_bases() > 0, 0.0, resolution))
    for place in np.unique(which):
        yield formulas[place], float(least[place])


class _Finder:
    def __init__(self, ranges: Ranges) -> None:
        self._ranges = ranges

    def singular(self, formula: Expression) -> Iterator[Sum]:
        """Yield the sums at whose zeros the formula is infinitely steep."""
        if not (isinstance(formula, Apply) and self._ranges(formula).states):
            return
        for each in formula.arguments:
            yield from self.singular(each)
        first, last = formula.arguments[0], formula.arguments[-1]
        match formula.operator:
            case "/" | "log" | "log2" | "log10":
                yield from self.small(last, 0.0)
            case "^" if (order := self._ranges(last)).low < 1 and order.largest > 0:
                # Under the order g, an error e in a state that is zero is one of e^g.
                yield from self.small(first, 1e-9 ** (1 / order.low) if order.low > 0 else 0.0)
            case "<" | "<=" | "min" | "max" if 0.0 not in formula.arguments:
                yield from self._total(formula.arguments, 0.0)

    def small(self, formula: Expression, offset: float, absolute: bool = False) -> Iterator[Sum]:
        """Yield the sums with which the formula falls to `offset`, a share of its largest."""
        known = self._ranges(formula)
        if absolute:
            offset = offset / known.largest if 0 < known.largest < np.inf else float(offset > 0)
        if not known.states or offset * _SLACK >= 1:
            return
        if not isinstance(formula, Apply):
            yield known.states, offset
            return
        first, last = formula.arguments[0], formula.arguments[-1]
        match formula.operator:
            case "+" | "-":
                yield from self._total(formula.arguments, offset)
            case "*" | "min" | "max" | "if":
                for each in formula.arguments[formula.operator == "if" :]:
                    yield from self.small(each, offset)
            case "^" if (order := self._ranges(last).high) > 0:
                yield from self.small(first, offset ** (1 / max(order, 1.0)))
            case "/":
                least = min((each for _, each in self.small(last, 0.0)), default=1.0)
                yield from self.small(first, offset * min(least, 1.0))
            case "neg" | "abs":
                yield from self.small(first, offset)

    def _total(self, terms: Collection[Expression], offset: float) -> Iterator[Sum]:
        known = [(term, self._ranges(term)) for term in terms]
        moving = [(term, span) for term, span in known if span.states]
        if fixed := sum(span.least for _, span in known if not span.states):
            largest = sum(span.largest for _, span in moving)
            offset = max(offset, fixed / largest if 0 < largest < np.inf else 1.0)
        if len(moving) == 1:
            yield from self.small(moving[0][0], offset)
        else:
            yield frozenset[str]().union(*(span.states for _, span in moving)), offset
