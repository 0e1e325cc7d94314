"""Finds out whether a step may have passed over a pulse, which no estimate of its error would show.

Every part of a rate is bounded over the step. A part that may go well beyond its values at the two
ends hides something, and so do two terms of a sum of which one jumps up and the other down.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence

from skerry.models.compiled.enclosure import Bounds, enclose
from skerry.models.compiled.graph import Graph
from skerry.models.compiled.routines import operands, reached
from skerry.models.compiled.switches import STEPS
from skerry.models.formulas.expression import TIME, Apply, Expression

_BEYOND = 0.5  # of a part's larger end: by how much it may pass both ends, or change without a jump
_FAINT = 1e-7  # of all the terms of a sum: a jump that is no pulse
_STEEP = 8.0  # a power above this makes a step of a state, as a Hill function does
_CURVED = ("exp", "abs", "min", "max", "^", "atan")
_UNITLESS = ("ieee_log2", "sin", "cos", "atan")  # whose changes are small beside 1, even near zero
_TURNING = ("-", "neg", "log", "log2", "log10")


def moving(name: str) -> str:
    """Name a state, or the clock, where it may give a rate the shape of a pulse."""
    return f"moving {name}"


def marked(
    formula: Expression, states: Collection[str], numbers: Mapping[str, float]
) -> Expression:
    """Mark the clock everywhere, and states in waves, steep powers and curved functions of a
    difference. Elsewhere a rate changes no faster than its states, which the steps resolve.
    """
    seen: dict[tuple[int, bool], tuple[Expression, bool]] = {}

    def visit(part: Expression, inside: bool) -> tuple[Expression, bool]:
        """Return the part with its marks, and whether it takes a difference."""
        if not isinstance(part, Apply):
            named = isinstance(part, str) and part in states and (inside or part == TIME)
            return moving(str(part)) if named else part, isinstance(part, float) and part < 0
        if part.operator in STEPS:  # a switch is held during a step
            return part, False
        if (id(part), inside) not in seen:
            name, first, last = part.operator, part.arguments[0], part.arguments[-1]
            order = numbers.get(last) if isinstance(last, str) else last
            inner = [visit(each, inside) for each in part.arguments]
            turns = [turned for _, turned in inner[: 1 if name == "^" else None]]
            curved = name in _CURVED or (name == "*" and first == last)
            steep = name == "^" and isinstance(order, float) and abs(order) > _STEEP
            if steep or name in ("sin", "cos") or (curved and any(turns)):
                inner = [visit(each, True) for each in part.arguments]
            whole = Apply(name, tuple(each for each, _ in inner))
            seen[id(part), inside] = whole, name in _TURNING or any(turns)
        return seen[id(part), inside]

    return visit(formula, False)[0]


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
        self._graph, self._clock, self._scores = graph, clock, dict[int, int]()
        held = _poles(graph, rates, clock)
        self._before = graph.replaced({**earlier, **{place: place for place in held}}, rates)
        self._variable = _variables(graph, rates, leaves)
        for place in sorted(set(self._variable.values()) - leaves.keys()):
            name, *arguments = graph.nodes[place]
            if name == "*" and all(graph.nodes[each][0] == "+" for each in arguments):
                continue  # a product of differences may change its sign twice
            ends = [self._before[place], place]
            leaves = {**leaves, place: (graph.extreme("min", ends), graph.extreme("max", ends))}
        self._leaves, self._bounds = leaves, enclose(graph, leaves, rates, held)
        pending, needed = list(rates), set[int]()
        while pending:
            if (place := pending.pop()) in self._bounds and place not in needed:
                needed.add(place)
                pending += self._parts(place)
        for place in sorted(needed):
            self._scores[place] = self._score(place)

    def of_slope(self, flows: Sequence[tuple[float, int]], matters: Callable[[int], int]) -> int:
        """Score a state's weighted rates. `matters` tells whether a change in its slope does."""
        graph, flows = self._graph, [flow for flow in flows if flow[1] in self._bounds]
        scores = [
            graph.choose(matters(graph.scaled(abs(w), self._width(r))), self._scores[r], graph.zero)
            for w, r in flows
        ]
        if len(flows) > 1:
            terms = [t for w, rate in flows for t in self._terms(graph.number(w), rate)]
            jump = self._opposed(terms)
            scores.append(graph.choose(matters(jump), graph.number(2.0), graph.zero))
        return graph.extreme("max", [graph.zero, *scores])

    def _parts(self, place: int) -> Sequence[int]:
        node = self._graph.nodes[place]
        if place in self._leaves:
            return ()
        if (terms := [term for _, term in self._terms(self._graph.one, place)]) != [place]:
            return terms
        return node[2:] if node[0] == "^" else operands(node)

    def _score(self, place: int) -> int:
        graph, node = self._graph, self._graph.nodes[place]
        inner = [self._scores.get(each, graph.zero) for each in self._parts(place)]
        if place in self._leaves:
            return graph.zero
        if node[0] == "if" and node[1] not in self._bounds:
            return graph.choose(node[1], *inner[1:])
        terms = self._terms(graph.one, place)
        if terms == [(graph.one, place)] and place in self._variable:
            inner.append(self._beyond(place))
        elif len(terms) > 1:
            inner.append(graph.choose(self._opposed(terms), graph.number(2.0), graph.zero))
        if node[0] in ("abs", "min", "max") and self._variable.get(place, -1) == self._clock:
            inner.append(self._kink(place))
        score = graph.extreme("max", inner)
        # What is clipped, switched off or too small for a double does not move at all.
        return graph.choose(graph.apply("==", *self._bounds[place]), graph.zero, score)

    def _beyond(self, place: int) -> int:
        graph, (low, high) = self._graph, self._bounds[place]
        ends = [self._before[place], place]
        above = graph.subtract(high, graph.extreme("max", ends))
        excess = graph.apply("max", above, graph.subtract(graph.extreme("min", ends), low))
        score = graph.apply("/", excess, graph.scaled(_BEYOND, self._size(place)))
        return graph.choose(graph.apply("<", graph.zero, score), score, graph.zero)

    def _kink(self, place: int) -> int:
        """Across a kink, the estimate of a step's error may be far too small."""
        graph, before = self._graph, self._before
        a, b = (*operands(graph.nodes[place]), graph.zero)[:2]
        sides = graph.apply("<", a, b), graph.apply("<", before[a], before.get(b, b))
        return graph.choose(graph.apply("==", *sides), graph.zero, graph.number(2.0))

    def _opposed(self, terms: list[tuple[int, int]]) -> int:
        """Return the size of a jump that another term in the same variable undoes, or 0."""
        graph, sizes, jumps = self._graph, [], defaultdict[int, list[int]](list)
        for weight, term in terms:
            sizes.append(graph.multiply(graph.apply("abs", weight), self._size(term)))
            if term in self._variable and term in self._bounds and term not in self._leaves:
                change = graph.multiply(weight, graph.subtract(term, self._before[term]))
                least = graph.scaled(_BEYOND, sizes[-1])
                large = graph.apply("<", least, graph.apply("abs", change))
                jumps[self._variable[term]].append(graph.choose(large, change, graph.zero))
        found, faint = [graph.zero], graph.scaled(_FAINT, graph.total(sizes))
        for own in (own for own in jumps.values() if len(own) > 1):
            both = [graph.extreme("max", own), graph.scaled(-1.0, graph.extreme("min", own))]
            less, more = graph.extreme("min", both), graph.extreme("max", both)
            least = graph.apply("max", graph.scaled(0.1, more), faint)
            found.append(graph.choose(graph.apply("<", least, less), less, graph.zero))
        return graph.extreme("max", found)

    def _terms(self, weight: int, place: int) -> list[tuple[int, int]]:
        """Multiply out a sum, and return pairs of a weight that does not move and a term."""
        graph, found, pending = self._graph, [], [(weight, place)]
        while pending:
            weight, place = pending.pop()
            name, arguments = graph.nodes[place][0], operands(graph.nodes[place])
            bounded = [each for each in arguments if each in self._bounds]
            is_inner = place in self._bounds and place not in self._leaves
            if name == "+" and is_inner:
                pending += [(weight, each) for each in arguments]
            elif name == "*" and is_inner and len(bounded) == 1:
                other = arguments[arguments[0] == bounded[0]]
                pending.append((graph.multiply(weight, other), bounded[0]))
            else:
                found.append((weight, place))
        return found

    def _size(self, place: int) -> int:
        graph = self._graph
        ends = [graph.apply("abs", end) for end in (self._before[place], place)]
        return graph.extreme("max", ends + [graph.one] * (graph.nodes[place][0] in _UNITLESS))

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


def _variables(graph: Graph, roots: list[int], leaves: Collection[int]) -> dict[int, int]:
    """Map each node that is a function of one moving variable to that variable's node.

    A sum, product or quotient of several leaves is a variable of its own, and is taken to lie
    between its ends: near an equilibrium its parts cancel, which interval arithmetic cannot see.
    For the same reason, what depends on several variables is not tested as a whole.
    """
    named: dict[int, frozenset[int]] = {}
    curved: set[int] = set()
    for place in reached(graph.nodes, roots):
        name, arguments = graph.nodes[place][0], operands(graph.nodes[place])
        own = frozenset[int]().union(*(named[each] for each in arguments))
        if own and (name not in ("+", "*", "/") or curved.intersection(arguments)):
            curved.add(place)
        is_new = place in leaves or (len(own) > 1 and place not in curved)
        named[place] = frozenset([place]) if is_new else own
    return {place: min(own) for place, own in named.items() if len(own) == 1}
