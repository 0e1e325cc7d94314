"""Finds a network's conserved totals, and takes them out of its Jacobian."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.ode.elimination import Elimination, eliminate
from skerry.models.ode.sparse import starts

Total: TypeAlias = dict[int, float]
"""The weight of each state in a sum that no flux changes."""

_CANCELLED = 1e-10  # of its terms: a sum this small is zero but for rounding


def conserved_totals(states: int, changes: Iterable[Mapping[int, float]]) -> dict[int, Total]:
    """Return a basis of the totals, each under its *dependent* state.

    That state has a weight of 1 there, and is in no other total. Each state begins as a total, and
    each flux in turn is cancelled from the totals that it changes, by the shortest of them.
    """
    totals = {state: {state: 1.0} for state in range(states)}
    holders = {state: {state} for state in range(states)}
    for change in sorted(changes, key=len):
        terms = defaultdict(list)
        for state, weight in change.items():
            for holder in holders[state]:
                terms[holder].append(weight * totals[holder][state])
        net = {holder: total for holder, each in terms.items() if (total := _sum(each))}
        if not net:
            continue
        pivot = min(net, key=lambda holder: (len(totals[holder]), holder))
        rate = net.pop(pivot)
        for state, weight in totals.pop(pivot).items():
            holders[state].remove(pivot)
            for holder, own in net.items():
                if left := _sum([totals[holder].pop(state, 0.0), -own / rate * weight]):
                    totals[holder][state] = left
                    holders[state].add(holder)
                else:
                    holders[state].remove(holder)
    return totals


def _sum(terms: list[float]) -> float:
    total = sum(terms)
    return total if abs(total) > _CANCELLED * max(map(abs, terms)) else 0.0


class Reduction:
    """The *reduced* matrix: minus the Jacobian, with each dependent state's row set to its total.

    It is regular at an isolated steady state, where the Jacobian itself is singular.
    """

    def __init__(self, totals: Mapping[int, Total], whole: Elimination) -> None:
        self.totals, self._whole = totals, whole
        self.dependent: Ints = np.array(list(totals), np.int64)
        self._total = np.repeat(np.arange(len(totals)), [len(t) for t in totals.values()])
        self._member = np.array([state for t in totals.values() for state in t], np.int64)
        self._weight = np.array([weight for t in totals.values() for weight in t.values()], float)
        kept = ~np.isin(whole.rows, self.dependent)
        self._kept = whole.rows[kept], whole.columns[kept]
        own = self.dependent[self._total], self._member
        pattern = map(np.concatenate, zip(self._kept, own, strict=True))
        # A total's pivot is 1, whereas a state that nothing drains has none until it is taken out.
        self.elimination = lu = eliminate(len(whole.rank), next(pattern), next(pattern), totals)
        self.constant: Floats = np.zeros(len(lu.keys))
        self.constant[lu.position(*own)] = self._weight

    def positions(self, rows: Ints, columns: Ints) -> Ints:
        """Find the Jacobian's entries in this matrix. Those that it lacks lie beyond its end."""
        lu = self.elimination
        return np.where(np.isin(rows, self.dependent), len(lu.keys), lu.position(rows, columns))

    def arguments(self) -> dict[str, Any]:
        """Return the tables that the kernels read."""
        return {
            **self.elimination.arguments("reduced"),
            "reduced_constant": self.constant,
            "kept": len(self._kept[0]),
            "kept_from": self._whole.position(*self._kept),
            "kept_to": self.elimination.position(*self._kept),
            "totals": len(self.dependent),
            "dependent": self.dependent,
            "total_start": starts(self._total, len(self.dependent)),
            "total_state": self._member,
            "total_weight": self._weight,
        }
