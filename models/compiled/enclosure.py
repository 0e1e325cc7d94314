"""Interval arithmetic on a graph: nodes that bound other nodes."""

import math
from collections.abc import Collection, Mapping
from typing import TypeAlias

from skerry.models.compiled.graph import Graph
from skerry.models.compiled.routines import operands, reached

Bounds: TypeAlias = tuple[int, int]
_RISING = ("+", "min", "max", "exp2", "log2", "ieee_log2", "sqrt", "atan", "floor")


def enclose(
    graph: Graph, leaves: Mapping[int, Bounds], roots: list[int], held: Collection[int] = ()
) -> dict[int, Bounds]:
    """Bound each node that the roots need and that depends on the leaves, but for those `held`.

    Bounds are tight where each leaf stands once. They are NaN where nothing can be said.
    """
    found: dict[int, Bounds] = {}
    for place in reached(graph.nodes, roots):
        arguments = operands(graph.nodes[place])
        if place in leaves:
            found[place] = leaves[place]
        elif place not in held and any(each in found for each in arguments):
            parts = [found.get(each, (each, each)) for each in arguments]
            found[place] = _bounds(graph, graph.nodes[place][0], parts)
    return found


def _bounds(graph: Graph, name: str, parts: list[Bounds]) -> Bounds:
    a, b = parts[0], parts[-1]
    if name in _RISING:
        lows, highs = zip(*parts, strict=True)
        return graph.apply(name, *lows), graph.apply(name, *highs)
    match name:
        case "^":
            return a
        case "abs":
            return _size(graph, a)
        case "*" if a == b:
            low, high = _size(graph, a)
            return graph.apply("*", low, low), graph.apply("*", high, high)
        case "*" | "/":
            corners = [graph.apply(name, x, y) for x in a for y in b]
            low, high = graph.extreme("min", corners), graph.extreme("max", corners)
            if name == "*" or b[0] == b[1]:
                return low, high
            pole, down = _straddles(graph, b), graph.number(-math.inf)
            return graph.choose(pole, down, low), graph.choose(pole, graph.infinity, high)
        case "sin" | "cos":
            return _wave(graph, name, a)
        case "<" | "<=":
            return graph.apply(name, a[1], b[0]), graph.apply(name, a[0], b[1])
        case "==":
            point = graph.apply("==", a[0], a[1])
            return graph.choose(point, graph.apply("==", a[0], b[0]), graph.zero), graph.one
    condition, yes, no = parts
    low, high = (graph.choose(condition[0], *ends) for ends in zip(yes, no, strict=True))
    known = graph.one if condition[0] == condition[1] else graph.apply("==", *condition)
    return (
        graph.choose(known, low, graph.extreme("min", [yes[0], no[0]])),
        graph.choose(known, high, graph.extreme("max", [yes[1], no[1]])),
    )


def _straddles(graph: Graph, a: Bounds) -> int:
    return graph.multiply(graph.apply("<", a[0], graph.zero), graph.apply("<", graph.zero, a[1]))


def _size(graph: Graph, a: Bounds) -> Bounds:
    sizes = [graph.apply("abs", end) for end in a]
    low = graph.choose(_straddles(graph, a), graph.zero, graph.extreme("min", sizes))
    return low, graph.extreme("max", sizes)


def _wave(graph: Graph, name: str, a: Bounds) -> Bounds:
    def passes(turn: float) -> int:
        shift = graph.number(-turn - 0.25 * (name == "sin"))
        turns = (graph.add(graph.scaled(1 / math.tau, end), shift) for end in a)
        return graph.apply("<", *(graph.apply("floor", each) for each in turns))

    ends = [graph.apply(name, end) for end in a]
    return (
        graph.choose(passes(0.5), graph.number(-1.0), graph.extreme("min", ends)),
        graph.choose(passes(0.0), graph.one, graph.extreme("max", ends)),
    )
