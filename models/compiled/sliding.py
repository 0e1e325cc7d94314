"""Follows a solution that is pushed onto a threshold from both sides, by Filippov's rule.

The rates are then a blend of those on the two sides, with the *share* of the upper side that keeps
the solution on the threshold. It leaves when that share reaches 0 or 1.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from skerry.models.compiled import unrolled
from skerry.models.compiled.gradients import Gradients
from skerry.models.compiled.graph import Graph
from skerry.models.compiled.translation import Translation
from skerry.models.formulas.expression import Apply
from skerry.models.ode.elimination import eliminate

Changes: TypeAlias = Sequence[Mapping[int, float]]
"""For each rate, its weight in each state's slope."""


@dataclass
class Threshold:
    """`gap` is above zero on the upper side. The sides map its switches' latches to values."""

    gap: int
    lower: dict[int, int]
    upper: dict[int, int]


def thresholds(graph: Graph, read: Translation, switches: Sequence[Apply]) -> list[Threshold]:
    """Group the switches that change together, as `X < 2` and `X >= 2` do."""
    found: dict[int, Threshold] = {}
    for switch in switches:
        a, b, lower, upper = *map(read, (switch.arguments * 2)[:2]), graph.zero, graph.one
        if switch.operator == "floor":
            upper = graph.apply("floor", graph.add(a, graph.number(0.5)))
            a, lower = upper, graph.add(upper, graph.number(-1.0))
        if (gap := graph.subtract(a, b)) in found:
            lower, upper = upper, lower
        else:
            gap = graph.subtract(b, a)
        own = found.setdefault(gap, Threshold(gap, {}, {}))
        own.lower[read(switch)], own.upper[read(switch)] = lower, upper
    return list(found.values())


class Sliding:
    """`flags` holds, for each threshold, the node that says whether the solution slides on it."""

    def __init__(
        self,
        graph: Graph,
        rates: list[int],
        changes: Changes,
        states: Mapping[int, int],
        surfaces: Sequence[Threshold],
        flags: Sequence[int],
    ) -> None:
        """`states` numbers the nodes of the states."""
        self._graph, self._rates, self._changes = graph, rates, changes
        self._normals = Gradients(graph, states)
        self._surfaces, self._flags = surfaces, flags

    def blend(self) -> tuple[list[int], list[int]]:
        """Return the rates, and each threshold's share, which is 0 where it does not slide."""
        graph, (rates, jumps, shares, _) = self._graph, self._solve(self._flags)
        for flag, share, jump in zip(self._flags, shares, jumps, strict=True):
            added = [graph.choose(flag, graph.multiply(share, each), graph.zero) for each in jump]
            rates = list(map(graph.add, rates, added))
        return rates, shares

    def begins(self, margin: Callable[[int], int]) -> list[int]:
        """Return for each threshold whether the states are on it, and are held there."""
        graph, near, found = self._graph, [], []
        for each in self._surfaces:
            slopes = self._normals[each.gap].items()
            slack = graph.total(graph.multiply(graph.apply("abs", s), margin(n)) for n, s in slopes)
            near.append(graph.apply("<=", graph.apply("abs", each.gap), slack))
        others = list(map(graph.multiply, near, self._flags))
        for n in range(len(near)):
            _, _, shares, pulls = self._solve([*others[:n], graph.one, *others[n + 1 :]])
            pairs = (pulls[n], graph.zero), (graph.zero, shares[n]), (shares[n], graph.one)
            held = graph.extreme("min", (graph.apply("<", *pair) for pair in pairs))
            found.append(graph.multiply(near[n], held))
        return found

    def _solve(self, on: Sequence[int]) -> tuple[list[int], list[list[int]], list[int], list[int]]:
        """Return the rates on the lower sides, and for each threshold three things: what its upper
        side adds to them, its share, and what its upper side adds to the slope of its own gap.
        """
        graph, count = self._graph, len(on)
        lower = {
            latch: graph.choose(flag, value, latch)
            for flag, each in zip(on, self._surfaces, strict=True)
            for latch, value in each.lower.items()
        }
        rates = self._with(lower)
        jumps = [
            [graph.zero if a == b else graph.subtract(a, b) for a, b in pairs]
            for each in self._surfaces
            for pairs in [zip(self._with(lower | each.upper), rates, strict=True)]
        ]
        matrix: dict[tuple[int, int], int] = {}
        for i, j in np.ndindex(count, count):
            pull = self._slope(self._surfaces[i], jumps[j])
            pull = graph.choose(graph.multiply(on[i], on[j]), pull, graph.number(i == j))
            if i == j or pull != graph.zero:
                matrix[i, j] = pull
        right = [
            graph.choose(flag, graph.scaled(-1.0, self._slope(each, rates)), graph.zero)
            for flag, each in zip(on, self._surfaces, strict=True)
        ]
        lu = eliminate(count, *np.array(list(matrix)).T)
        order = np.argsort(lu.rank).tolist()
        factors = unrolled.factors(graph, unrolled.ordered(graph, lu, matrix))
        solved = unrolled.solution(graph, factors, [right[n] for n in order])
        return rates, jumps, [solved[n] for n in lu.rank], [matrix[n, n] for n in range(count)]

    def _with(self, latches: Mapping[int, int]) -> list[int]:
        replaced = self._graph.replaced(latches, self._rates)
        return [replaced[rate] for rate in self._rates]

    def _slope(self, surface: Threshold, rates: list[int]) -> int:
        graph, normal = self._graph, self._normals[surface.gap]
        return graph.total(
            graph.multiply(normal[state], graph.scaled(weight, rate))
            for rate, changes in zip(rates, self._changes, strict=True)
            for state, weight in changes.items()
            if state in normal and rate != graph.zero
        )
