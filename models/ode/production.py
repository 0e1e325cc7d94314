"""Finds out from a model's structure what makes each state, and which states make themselves.

A rate is read as a sum of *terms*, of which only the sign and the *factors* are kept: the states
with which the term vanishes. `V * S / (K + S)` is one positive term with the factor S.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from functools import reduce
from typing import TypeAlias

import numpy as np

from skerry.models.formulas.expression import Apply, Expression
from skerry.models.ode.ranges import Ranges
from skerry.models.study.description import Study

Term: TypeAlias = tuple[int, frozenset[str]]
_MOST_TERMS = 256  # of a product; beyond this, its factors are taken one by one


class Production:
    """A state's *sources* are the factors of the terms that raise it."""

    def __init__(self, study: Study, ranges: Ranges) -> None:
        self._states, read = study.states, _Terms(ranges)
        self.sources: dict[str, set[str]] = {state: set() for state in study.states}
        self.drains: dict[str, frozenset[str]] = {}
        """For each state that is lowered by terms which do not vanish with it, their common
        factors. It can come near zero by cancellation, and is then no more than rounding error."""
        self._reactions: list[tuple[frozenset[str], Mapping[str, float]]] = []
        for flux in study.fluxes:
            for sign, factors in read(flux.rate):
                changes = {state: sign * weight for state, weight in flux.stoichiometry.items()}
                self._reactions.append((factors, changes))
                for state, change in changes.items():
                    if change > 0:
                        self.sources[state] |= factors
                    elif state not in factors:
                        self.drains[state] = self.drains.get(state, factors) & factors

    def upstream(self, states: Iterable[str]) -> set[str]:
        """Return these states, their sources, and so on."""
        return _reached(self.sources, states, self.sources)

    def autocatalytic(self) -> list[str]:
        """Return states of which each cycle of sources that can multiply its contents has one.

        They are the catalysts of their own cycles, and the reactants of reactions that gain mass.
        """
        cycles, found = _cycles(self.sources), set[str]()
        conversions: dict[frozenset[str], list[dict[str, float]]] = defaultdict(list)
        for factors, changes in self._reactions:
            for cycle in {cycles[state] for state in factors if state in cycles}:
                own = {state: change for state, change in changes.items() if state in cycle}
                if any(change > 0 for change in own.values()):
                    found |= {state for state in factors & cycle if own.get(state, 0.0) >= 0}
                    if any(own.get(state, 0.0) < 0 for state in factors):
                        conversions[cycle].append(own)
        for cycle, reactions in conversions.items():
            for changes in _gainful(sorted(cycle), reactions):
                found |= {state for state, change in changes.items() if change < 0}
        return [state for state in self._states if state in found]


def _reached(
    links: Mapping[str, set[str]], starts: Iterable[str], within: Container[str]
) -> set[str]:
    found = set(pending := list(starts))
    while pending:
        new = {state for state in links[pending.pop()] - found if state in within}
        found |= new
        pending += new
    return found


def _cycles(sources: Mapping[str, set[str]]) -> dict[str, frozenset[str]]:
    """Map each state that is its own source, however indirectly, to all those in its cycles.

    SciPy would find them too, but to import it takes as long as a small command.
    """
    products: dict[str, set[str]] = {state: set() for state in sources}
    for state, own in sources.items():
        for source in own:
            products[source].add(state)
    left, found = set(sources), dict[str, frozenset[str]]()
    for state in (state for state in sources if state in left):
        cycle = frozenset(_reached(products, [state], _reached(sources, [state], left)))
        left -= cycle
        found |= dict.fromkeys(cycle if sources[state] & cycle else (), cycle)
    return found


def _gainful(states: list[str], reactions: list[dict[str, float]]) -> list[dict[str, float]]:
    """Give the states masses that the reactions raise least, and return those that still do."""
    if all(sum(changes.values()) <= 0 for changes in reactions):
        return []
    from scipy.optimize import linprog

    changes, count = [[each.get(state, 0.0) for state in states] for each in reactions], len(states)
    gains = linprog(
        np.repeat([0.0, 1.0], [count, len(reactions)]),
        np.hstack([changes, -np.eye(len(reactions))]),
        np.zeros(len(reactions)),
        bounds=[(1, None)] * count + [(0, None)] * len(reactions),
    ).x[count:]
    return [each for each, gain in zip(reactions, gains, strict=True) if gain > 1e-6]


class _Terms:
    def __init__(self, ranges: Ranges) -> None:
        self._ranges, self._seen = ranges, dict[int, tuple[Apply, set[Term]]]()

    def __call__(self, formula: Expression) -> set[Term]:
        known = self._ranges(formula)
        if not (isinstance(formula, Apply) and known.states):
            return {
                (s, known.states) for s, end in ((-1, known.low), (1, known.high)) if s * end > 0
            }
        if id(formula) not in self._seen:
            self._seen[id(formula)] = formula, self._expand(formula)
        return self._seen[id(formula)][1]

    def _expand(self, formula: Apply) -> set[Term]:
        first, last = formula.arguments[0], formula.arguments[-1]
        match formula.operator:
            case "+" | "min" | "max":
                return set().union(*map(self, formula.arguments))
            case "if":
                return set().union(*map(self, formula.arguments[1:]))
            case "-":
                return self(first) | self._negated(last)
            case "neg":
                return self._negated(first)
            case "*":
                return reduce(_product, map(self, formula.arguments))
            case "/":
                return _product(self(first), self._reciprocal(last))
            case "^" if self._ranges(last).high <= 0:
                return self._reciprocal(first)
            case "^" | "abs":
                return {(1, factors) for _, factors in self(first)}
            case "exp" | "<" | "<=":
                return {(1, frozenset())}
        return {(sign, factors) for _, factors in self(first) for sign in (-1, 1)}

    def _negated(self, formula: Expression) -> set[Term]:
        """What falls with a state leaves a term that rises with it, as in 1 - exp(-S)."""
        terms = {(-sign, factors) for sign, factors in self(formula)}
        if any(factors for _, factors in terms):
            return terms
        return terms | {(1, frozenset([state])) for state in self._ranges(formula).states}

    def _reciprocal(self, formula: Expression) -> set[Term]:
        """It vanishes with the states that the formula divides by, as 1 / (1 + K / S) does."""
        return {(sign, self._divisors(formula)) for sign, _ in self(formula)}

    def _divisors(self, formula: Expression) -> frozenset[str]:
        if not (isinstance(formula, Apply) and self._ranges(formula).states):
            return frozenset()
        first, last = formula.arguments[0], formula.arguments[-1]
        if formula.operator == "/":
            return self._divisors(first) | self._ranges(last).states
        if formula.operator == "^" and self._ranges(last).low < 0:
            return self._ranges(first).states
        return frozenset[str]().union(*map(self._divisors, formula.arguments))


def _product(a: set[Term], b: set[Term]) -> set[Term]:
    if len(a) * len(b) > _MOST_TERMS and min(len(a), len(b)) > 1:
        states = {state for _, factors in a | b for state in factors}
        signs = {x * y for x in {sign for sign, _ in a} for y in {sign for sign, _ in b}}
        return {(sign, frozenset([state])) for sign in signs for state in states}
    return {(x * y, these | those) for x, these in a for y, those in b}
