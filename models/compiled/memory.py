"""Where a model's routines find things, and the program that they are finally written as."""

from collections.abc import Sequence
from itertools import accumulate

from skerry.models.compiled.graph import Graph
from skerry.models.compiled.law import Cell
from skerry.models.compiled.routines import Node, Program, operands

Stores = list[tuple[int, int]]  # address and node


class Addresses:
    """The first address of each array, in vectors, in the order that `CompiledLaw` takes them.

    The latches follow `x`, and are followed by the matrix and the constants.
    """

    def __init__(self, coefficients: int, states: int) -> None:
        sizes = [len(Cell), coefficients, *[states] * 9]
        (
            self.coefficients,
            self.point,
            self.vector,
            self.slopes,
            self.turnover,
            self.peak,
            self.scale,
            self.low,
            self.high,
            self.x,
            self.latches,
        ) = accumulate(sizes)


def assemble(
    graph: Graph, routines: Sequence[Stores], first: int, free: int
) -> tuple[Program, int]:
    """Return the program, and how many constants it keeps from the address `free` on.

    What does not vary is worked out by the routine `first`, and only read by the others.
    """
    places: dict[Node, int] = {}
    constants: dict[int, int] = {}

    def export(stores: Stores, hoist: bool) -> tuple[tuple[int, int], ...]:
        done: dict[int, int] = {}
        pending = [place for _, place in stores]
        while pending:
            place = pending[-1]
            node = _fused(graph, place)
            if hoist and operands(node) and not graph.varying[place]:
                node = ("load", constants.setdefault(place, free + len(constants)))
            if missing := [each for each in operands(node) if each not in done]:
                pending += missing
                continue
            if operands(node):
                node = (node[0], *(done[each] for each in operands(node)))
            done[pending.pop()] = places.setdefault(node, len(places))
        return tuple((int(address), done[place]) for address, place in stores)

    written = [() if n == first else export(stores, True) for n, stores in enumerate(routines)]
    kept = [(address, place) for place, address in constants.items()]
    written[first] = export(kept + routines[first], False)
    return Program(tuple(places), tuple(written)), len(constants)


def _fused(graph: Graph, place: int) -> Node:
    node = graph.nodes[place]
    if node[0] == "^":
        return _fused(graph, node[1])
    if node[0] == "+":
        for term, other in (node[:0:-1], node[1:]):
            if graph.nodes[term][0] == "*" and graph.varying[term]:
                return ("fma", *graph.nodes[term][1:], other)
    return node
