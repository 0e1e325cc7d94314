"""Finds out whether a step has left the region in which the rates are defined."""

from collections.abc import Callable, Mapping

from skerry.models.compiled.gradients import Gradients
from skerry.models.compiled.graph import Graph
from skerry.models.compiled.routines import operands, reached


def undefined(
    graph: Graph,
    roots: list[int],
    gradients: Gradients,
    margin: Callable[[int], int],
) -> int:
    """Return a node that is above 0 if a root takes a fractional power of a negative number.

    A base may be as far below zero as an error of `margin` in each state explains. A branch that
    is not taken does not count.
    """
    faults: dict[int, int] = {}
    for place in reached(graph.nodes, roots):
        name, arguments = graph.nodes[place][0], operands(graph.nodes[place])
        parts = [faults[each] for each in arguments]
        if name == "if":
            parts[1:] = [graph.choose(arguments[0], *parts[1:])]
        elif name == "^" and graph.varying[base := arguments[1]]:
            slack = graph.total(
                graph.multiply(graph.apply("abs", slope), margin(state))
                for state, slope in gradients[base].items()
            )
            below = graph.apply("<", graph.add(base, slack), graph.zero)
            parts[0] = graph.choose(graph.is_whole(arguments[2]), graph.zero, below)
        faults[place] = graph.total(dict.fromkeys(parts))
    return graph.total(dict.fromkeys(faults[root] for root in roots))


def past_pole(graph: Graph, roots: list[int], earlier: Mapping[int, int]) -> int:
    """Return a node that is above 0 if a denominator such as K + S has turned negative.

    Beyond its pole, a saturated rate looks just as before it, so no estimate of a step's error
    would tell. `earlier` maps each state's node to that of its value at the start of the step.
    """
    before = dict(earlier)  # of the sums and products of states and constants that subtract nothing
    offset: set[int] = set()  # those of them that are not 0 when the states are
    crossings = []
    for place in reached(graph.nodes, roots):
        name, arguments = graph.nodes[place][0], operands(graph.nodes[place])
        if not graph.varying[place]:
            if (graph.known(place) or 0.0) >= 0:
                before[place] = place
                offset.add(place)
        elif name in ("+", "*") and all(each in before for each in arguments):
            before[place] = graph.apply(name, *(before[each] for each in arguments))
            if (any if name == "+" else all)(each in offset for each in arguments):
                offset.add(place)
        elif name == "/" and (divisor := arguments[1]) in offset:
            change = graph.apply("*", divisor, before[divisor])
            crossings.append(graph.apply("<", change, graph.zero))
    return graph.total(crossings)
