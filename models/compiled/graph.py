"""Arithmetic as a graph in which equal parts are one node."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from functools import partial, reduce

from skerry.models.compiled.routines import Node, operands, reached

_FOLDED: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "*": operator.mul,
    "abs": abs,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
}
_ALWAYS_FINITE = ("load", "<", "<=", "==")
_KEEP_FINITE = ("+", "*", "abs", "min", "max", "sin", "cos", "atan", "floor", "if")
_CHAIN = 16  # terms that are added in a row; longer sums are halved, so that they run in parallel
_WHOLE_POWERS = 32  # up to which a power is multiplied out

MAX_NODES = 300_000
"""Nodes, and entries of gradients and of the LU, whether they are finally needed or not."""


class TooLargeError(Exception):
    """The model would take too long to compile."""


class Graph:
    """Nodes are named by their places.

    A node is *varying* if it can change within a segment, and *finite* if only an overflow could
    make it anything else.
    """

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.varying: list[bool] = []
        self._finite: list[bool] = []
        self._places: dict[Node, int] = {}
        self._room = MAX_NODES
        self.zero, self.one = self.number(0.0), self.number(1.0)
        self.infinity, self.nan = self.number(math.inf), self.number(math.nan)

    def copy(self) -> "Graph":
        """Return a copy that has room for the derivatives by the coefficients."""
        other = Graph()
        other.nodes, other.varying = self.nodes.copy(), self.varying.copy()
        other._finite, other._places = self._finite.copy(), self._places.copy()
        other._room = 3 * MAX_NODES
        return other

    def number(self, value: float) -> int:
        return self._node(("number", math.nan if math.isnan(value) else value + 0.0), False)

    def load(self, address: int, varying: bool = True) -> int:
        return self._node(("load", int(address)), varying)

    def known(self, place: int) -> float | None:
        """Return a node's value if it is a number."""
        node = self.nodes[place]
        return node[1] if node[0] == "number" else None

    def apply(self, name: str, *arguments: int) -> int:
        values = [self.known(each) for each in arguments]
        if name in _FOLDED and None not in values:
            return self.number(_FOLDED[name](*values))
        return self._node((name, *arguments), any(self.varying[each] for each in arguments))

    def add(self, a: int, b: int) -> int:
        return b if a == self.zero else a if b == self.zero else self.apply("+", *sorted((a, b)))

    def total(self, terms: Iterable[int]) -> int:
        listed = list(terms)
        if len(listed) <= _CHAIN:
            return reduce(self.add, listed, self.zero)
        half = len(listed) // 2
        return self.add(self.total(listed[:half]), self.total(listed[half:]))

    def subtract(self, a: int, b: int) -> int:
        return self.add(a, self.scaled(-1.0, b))

    def multiply(self, a: int, b: int) -> int:
        """Gather the factors that do not vary, so that their product is worked out once."""
        (fixed_a, rest_a), (fixed_b, rest_b) = self._split(a), self._split(b)
        return self._product(self._product(fixed_a, fixed_b), self._product(rest_a, rest_b))

    def strict_product(self, a: int, b: int) -> int:
        """Unlike in `multiply`, zero times what has no finite value is undefined."""
        if self.zero in (a, b):
            return self.choose(self.is_finite(b if a == self.zero else a), self.zero, self.nan)
        return self.multiply(a, b)

    def is_finite(self, a: int) -> int:
        return self.one if self._finite[a] else self.apply("<", self.apply("abs", a), self.infinity)

    def extreme(self, name: str, places: Iterable[int]) -> int:
        """Return the "min" or the "max" of one or more nodes."""
        return reduce(partial(self.apply, name), dict.fromkeys(places))

    def is_whole(self, a: int) -> int:
        value = self.known(a)
        if value is not None:
            return self.number(value.is_integer())
        return self.apply("==", self.apply("floor", a), a)

    def scaled(self, weight: float, a: int) -> int:
        return self.multiply(self.number(weight), a)

    def inverse(self, a: int) -> int:
        value = self.known(a)
        return self.number(1 / value) if value else self.apply("/", self.one, a)

    def choose(self, condition: int, yes: int, no: int) -> int:
        if (value := self.known(condition)) is not None:
            return yes if value else no
        return yes if yes == no else self.apply("if", condition, yes, no)

    def power(self, base: int, exponent: int) -> int:
        """Under a fraction, a varying base below zero counts as zero; `domain` says how far."""
        n = self.known(exponent)
        if n is not None and n.is_integer() and abs(n) <= _WHOLE_POWERS:
            whole = self.one
            for bit in f"{int(abs(n)):b}":  # by squaring, so that an even power is a square
                whole = self.multiply(self.multiply(whole, whole), base if bit == "1" else self.one)
            return whole if n >= 0 else self.inverse(whole)
        held = self.apply("max", base, self.zero) if self.varying[base] else base
        size = self.choose(self.is_whole(exponent), self.apply("abs", base), held)
        if n == 0.5:
            value = self.apply("sqrt", size)
        else:
            value = self.apply("exp2", self.multiply(exponent, self.apply("log2", size)))
        odd = self.is_whole(self.scaled(0.5, self.add(exponent, self.one)))
        sign = self.choose(odd, self.number(-1.0), self.one)
        value = self.choose(self.apply("<", base, self.zero), self.multiply(sign, value), value)
        return self.apply("^", value, base, exponent)  # the last two serve the derivative

    def replaced(self, changes: Mapping[int, int], roots: list[int]) -> dict[int, int]:
        """For each node that the roots need, return the same with these nodes put for others."""
        found: dict[int, int] = {}
        for place in reached(self.nodes, roots):
            old = operands(self.nodes[place])
            new = tuple(found[each] for each in old)
            if place in changes or new == old:
                found[place] = changes.get(place, place)
            else:
                name = self.nodes[place][0]
                found[place] = self.choose(*new) if name == "if" else self.apply(name, *new)
        return found

    def _split(self, place: int) -> tuple[int, int]:
        if not self.varying[place]:
            return place, self.one
        node = self.nodes[place]
        return node[1:] if node[0] == "*" and not self.varying[node[1]] else (self.one, place)

    def _product(self, a: int, b: int) -> int:
        if self.zero in (a, b):
            return self.zero
        if self.one in (a, b):
            return b if a == self.one else a
        return self.apply("*", *sorted((a, b), key=lambda each: (self.varying[each], each)))

    def _node(self, node: Node, varying: bool) -> int:
        if node not in self._places:
            self.spend(1)
            self._places[node] = len(self.nodes)
            self.nodes.append(node)
            self.varying.append(varying)
            self._finite.append(self._stays_finite(node))
        return self._places[node]

    def _stays_finite(self, node: Node) -> bool:
        if node[0] in _KEEP_FINITE:
            return all(self._finite[each] for each in operands(node))
        return math.isfinite(node[1]) if node[0] == "number" else node[0] in _ALWAYS_FINITE

    def spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise TooLargeError
