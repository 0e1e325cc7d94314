"""Finds out whether a step may have passed over a pulse, which no estimate of its error would show.

Every part of a rate is bounded over the step. A part that may go well beyond its values at the two
ends hides something, and so do two terms of a sum of which one jumps up and the other down.
"""

from collections.abc import Callable, Collection, Mapping, Sequence

from skerry.models.compiled.enclosure import Bounds, enclose
from skerry.models.compiled.graph import Graph
from skerry.models.expression import TIME, Apply, Expression
from skerry.models.kernel.routines import operands, reached

_BEYOND = 0.5  # of a part's larger end: by how much it may pass both ends, or change without a jump
_FAINT = 1e-7  # of all the terms of a sum: a jump that is no pulse
_STEEP = 8.0  # a power above this makes a step of a state, as a Hill function does
_CURVED = ("exp", "abs", "min", "max", "^", "atan")
_TURNING = ("-", "neg", "log", "log2", "log10")


def shaping(formula: Expression, states: Collection[str], numbers: Mapping[str, float]) -> set[str]:
    """Return the states, and the clock, of which a rate may be a pulse.

    For a state, that takes a wave, a steep power, or a curved function of a difference.
    """
    found: set[str] = set()
    seen: dict[int, tuple[set[str], set[str]]] = {}

    def visit(part: Expression) -> tuple[set[str], set[str]]:
        """Return the states that a part depends on, and those that it takes a difference of."""
        if not isinstance(part, Apply):
            return {name for name in [part] if isinstance(name, str) and name in states}, set()
        if id(part) not in seen:
            inner, name = [visit(each) for each in part.arguments], part.operator
            if name in ("<", "<=", "floor"):  # a switch, which is held during a step
                inner = []
            named, turned = (set[str]().union(*(each[n] for each in inner)) for n in (0, 1))
            first, last = part.arguments[0], part.arguments[-1]
            order = numbers.get(last) if isinstance(last, str) else last
            steep = name == "^" and isinstance(order, float) and abs(order) > _STEEP
            twice = name == "*" and any(sum(s in each[1] for each in inner) > 1 for s in turned)
            shifted = name in ("^", "abs") and isinstance(first, Apply) and first.operator == "+"
            if steep or twice or shifted or name in ("sin", "cos"):
                found.update(turned if twice else named)
            elif name in _CURVED:
                found.update(turned)
            negative = any(isinstance(each, float) and each < 0 for each in part.arguments)
            seen[id(part)] = named, named if name in _TURNING or negative else turned
        return seen[id(part)]

    return found | (visit(formula)[0] & {TIME})


class Pulses:
    """`leaves` gives the bounds of what moves, and `earlier` its value at the start of the step."""

    def __init__(
        self,
        graph: Graph,
        rates: list[int],
        leaves: Mapping[int, Bounds],
        earlier: Mapping[int, int],
        clock: int | None,
    ) -> None:
        self._graph, self._scores = graph, dict[int, int]()
        held = _poles(graph, rates, clock)
        self._bounds = enclose(graph, leaves, rates, held)
        self._before = graph.replaced({**earlier, **{place: place for place in held}}, rates)
        pending, needed = list(rates), set[int]()
        while pending:
            if (place := pending.pop()) in self._bounds and place not in needed:
                needed.add(place)
                pending += self._parts(place)
        for place in sorted(needed):
            self._scores[place] = self._score(place)

    def of_slope(self, flows: Sequence[tuple[float, int]], matters: Callable[[int], int]) -> int:
        """Score a state's weighted rates. `matters` tells whether a change in its slope does."""
        graph, moving = self._graph, [flow for flow in flows if flow[1] in self._bounds]
        scores = [
            graph.choose(matters(graph.scaled(abs(w), self._width(r))), self._scores[r], graph.zero)
            for w, r in moving
        ]
        if len(moving) > 1:
            terms = [t for w, rate in moving for t in self._terms(graph.number(w), rate)]
            jump = self._opposed(terms)
            scores.append(graph.choose(matters(jump), graph.number(2.0), graph.zero))
        return graph.extreme("max", [graph.zero, *scores])

    def _parts(self, place: int) -> Sequence[int]:
        node = self._graph.nodes[place]
        if (terms := [term for _, term in self._terms(self._graph.one, place)]) != [place]:
            return terms
        return node[2:] if node[0] == "^" else operands(node)

    def _score(self, place: int) -> int:
        graph, node = self._graph, self._graph.nodes[place]
        inner = [self._scores.get(each, graph.zero) for each in self._parts(place)]
        if not operands(node):
            return graph.zero
        if node[0] == "if" and node[1] not in self._bounds:
            return graph.choose(node[1], *inner[1:])
        terms = self._terms(graph.one, place)
        if terms == [(graph.one, place)]:
            inner.append(self._beyond(place))
        elif sum(term in self._bounds for _, term in terms) > 1:
            inner.append(graph.choose(self._opposed(terms), graph.number(2.0), graph.zero))
        score = graph.extreme("max", inner)
        # What is clipped, switched off or too small for a double does not move at all.
        moves = graph.apply("<", *self._bounds[place])
        return graph.choose(moves, score, graph.zero)

    def _beyond(self, place: int) -> int:
        graph, (low, high) = self._graph, self._bounds[place]
        ends = [self._before[place], place]
        above = graph.subtract(high, graph.extreme("max", ends))
        excess = graph.apply("max", above, graph.subtract(graph.extreme("min", ends), low))
        score = graph.apply("/", excess, graph.scaled(_BEYOND, self._size(place)))
        return graph.choose(graph.apply("<", graph.zero, score), score, graph.zero)

    def _opposed(self, terms: list[tuple[int, int]]) -> int:
        """Return the size of a jump that another term undoes, or 0."""
        graph, jumps, sizes = self._graph, [self._graph.zero], []
        for weight, term in terms:
            sizes.append(graph.multiply(graph.apply("abs", weight), self._size(term)))
            if term in self._bounds and operands(graph.nodes[term]):
                change = graph.multiply(weight, graph.subtract(term, self._before[term]))
                large = graph.apply(
                    "<", graph.scaled(_BEYOND, sizes[-1]), graph.apply("abs", change)
                )
                jumps.append(graph.choose(large, change, graph.zero))
        both = [graph.extreme("max", jumps), graph.scaled(-1.0, graph.extreme("min", jumps))]
        less, more = graph.extreme("min", both), graph.extreme("max", both)
        least = graph.apply(
            "max", graph.scaled(0.1, more), graph.scaled(_FAINT, graph.total(sizes))
        )
        return graph.choose(graph.apply("<", least, less), less, graph.zero)

    def _terms(self, weight: int, place: int) -> list[tuple[int, int]]:
        """Multiply out a sum, and return pairs of a weight that does not move and a term."""
        graph, found, pending = self._graph, [], [(weight, place)]
        while pending:
            weight, place = pending.pop()
            name, arguments = graph.nodes[place][0], operands(graph.nodes[place])
            moving = [each for each in arguments if each in self._bounds]
            if name == "+" and place in self._bounds:
                pending += [(weight, each) for each in arguments]
            elif name == "*" and place in self._bounds and len(moving) == 1:
                other = arguments[arguments[0] == moving[0]]
                pending.append((graph.multiply(weight, other), moving[0]))
            else:
                found.append((weight, place))
        return found

    def _size(self, place: int) -> int:
        ends = (self._graph.apply("abs", end) for end in (self._before[place], place))
        return self._graph.extreme("max", ends)

    def _width(self, place: int) -> int:
        low, high = self._bounds[place]
        return self._graph.subtract(high, low)


def _poles(graph: Graph, roots: list[int], clock: int | None) -> set[int]:
    """Find where states are divided by a difference. It is a mere 0 / 0 as a rule, and no pulse."""
    signed, timed, poles = set[int](), {clock}, set[int]()
    for place in reached(graph.nodes, roots):
        name, arguments = graph.nodes[place][0], operands(graph.nodes[place])
        if timed.intersection(arguments):
            timed.add(place)
        if name == "/" and arguments[1] in signed and place not in timed:
            poles.add(place)
        square = name == "*" and arguments[0] == arguments[1]
        mixed = name in ("+", "*", "/") and not square and signed.intersection(arguments)
        if mixed or (graph.known(place) or 0.0) < 0:
            signed.add(place)
    return poles
