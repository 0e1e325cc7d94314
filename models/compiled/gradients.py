"""The derivatives of a graph's nodes, as further nodes."""

import math
from collections import defaultdict
from collections.abc import Mapping

from skerry.models.compiled.graph import Graph
from skerry.models.compiled.routines import operands

_BRANCHES = ("if", "min", "max")
_PIECEWISE_CONSTANT = ("<", "<=", "==", "floor")
_LN2 = math.log(2)


class Gradients:
    """Gives a node's derivatives that are not 0, under the keys of the `inputs`.

    They are accumulated in reverse, as far as each branch. That chooses between its two sides'
    whole gradients, so one that is not taken may be undefined.
    """

    def __init__(self, graph: Graph, inputs: Mapping[int, int]) -> None:
        self._graph, self._inputs = graph, inputs
        self._moves: list[bool] = []  # with any input
        self._found: dict[int, dict[int, int]] = {}

    def __getitem__(self, root: int) -> dict[int, int]:
        for place in range(len(self._moves), root + 1):
            self._moves.append(place in self._inputs or bool(self._moving(place)))
        pending = [root]
        while pending:
            if (place := pending[-1]) in self._found:
                pending.pop()
                continue
            is_branch = self._is_branch(place)
            region = [] if is_branch else self._region(place)
            needed = self._sides(place)[1:] if is_branch else filter(self._is_branch, region)
            if missing := [each for each in needed if each not in self._found]:
                pending += missing
                continue
            self._found[place] = self._chosen(place) if is_branch else self._reversed(region)
            self._graph.spend(len(self._found[place]))
        return self._found[root]

    def _is_branch(self, place: int) -> bool:
        return self._moves[place] and self._graph.nodes[place][0] in _BRANCHES

    def _moving(self, place: int) -> list[tuple[int, int]]:
        """List the arguments through which a node moves, with their positions."""
        node = self._graph.nodes[place]
        if node[0] in _PIECEWISE_CONSTANT:
            return []
        # The first argument of a power is its value, and that of a branch its condition.
        pairs = list(enumerate(operands(node)))[node[0] in ("^", "if") :]
        return [(index, each) for index, each in pairs if self._moves[each]]

    def _region(self, root: int) -> list[int]:
        """List what moves a node, down to the inputs and the branches, the latest first."""
        seen, pending = {root}, [root]
        while pending:
            if not self._is_branch(place := pending.pop()):
                new = {each for _, each in self._moving(place)} - seen
                seen |= new
                pending += new
        return sorted(seen, reverse=True)

    def _reversed(self, region: list[int]) -> dict[int, int]:
        graph, terms = self._graph, defaultdict(list)
        weights = defaultdict(list, {region[0]: [graph.one]})
        for place in region:
            weight = graph.total(weights[place])
            if place in self._inputs:
                terms[self._inputs[place]].append(weight)
            elif self._is_branch(place):
                for key, slope in self._found[place].items():
                    terms[key].append(graph.multiply(weight, slope))
            else:
                for index, each in self._moving(place):
                    weights[each].append(graph.multiply(weight, self._slope(place, index)))
        totals = ((key, graph.total(terms[key])) for key in sorted(terms))
        return {key: total for key, total in totals if total != graph.zero}

    def _sides(self, place: int) -> tuple[int, ...]:
        """Return a branch's condition, and its values where that holds and where not."""
        name, a, b, *rest = self._graph.nodes[place]
        if name == "if":
            return a, b, *rest
        return self._graph.apply("<=", *((a, b) if name == "min" else (b, a))), a, b

    def _chosen(self, place: int) -> dict[int, int]:
        graph, (condition, *sides) = self._graph, self._sides(place)
        yes, no = (self._found[side] for side in sides)
        return {
            key: graph.choose(condition, yes.get(key, graph.zero), no.get(key, graph.zero))
            for key in sorted(yes.keys() | no.keys())
        }

    def _slope(self, place: int, index: int) -> int:
        """Return the derivative of a node by one of its arguments."""
        graph = self._graph
        name, *arguments = graph.nodes[place]
        a = arguments[0]
        match name, index:
            case "+", _:
                return graph.one
            case "*", _:
                return int(arguments[1 - index])
            case "/", 0:
                return graph.inverse(arguments[1])
            case "/", 1:
                return graph.scaled(-1.0, graph.multiply(place, graph.inverse(arguments[1])))
            case "^", 1:  # at zero, where it may be infinite, a secant of 0 is as good as any
                _, base, exponent = arguments
                slope = graph.multiply(exponent, graph.multiply(place, graph.inverse(base)))
                apart = graph.apply("<", graph.number(1e-300), graph.apply("abs", base))
                # A nudge to an exponent of 1 must not change the matrix, and so the steps.
                gap = graph.apply("abs", graph.subtract(exponent, graph.one))
                return graph.choose(apart, slope, graph.apply("<", gap, graph.number(1e-3)))
            case "^", 2:
                size = graph.apply("log2", graph.apply("abs", arguments[1]))
                return graph.scaled(_LN2, graph.multiply(place, size))
            case "exp2", _:
                return graph.scaled(_LN2, place)
            case "log2" | "ieee_log2", _:
                return graph.scaled(1 / _LN2, graph.inverse(a))
            case "abs", _:
                return graph.choose(graph.apply("<", a, graph.zero), graph.number(-1.0), graph.one)
            case "sin", _:
                return graph.apply("cos", a)
            case "cos", _:
                return graph.scaled(-1.0, graph.apply("sin", a))
            case "atan", _:
                return graph.inverse(graph.add(graph.one, graph.multiply(a, a)))
        raise NotImplementedError(f"the derivative of {name}")
