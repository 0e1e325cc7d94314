"""Arithmetic as a graph in which equal parts are one node, with its derivatives."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from functools import reduce

from skerry.models.kernel.routines import Node, operands

_FOLDED: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "*": operator.mul,
    "abs": abs,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
}
_WHOLE_POWERS = 32  # up to which a power is multiplied out
_LN2 = math.log(2)


class Graph:
    """Nodes are named by their places. A node is *varying* if it can change within a segment."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.varying: list[bool] = []
        self._places: dict[Node, int] = {}
        self.zero, self.one = self.number(0.0), self.number(1.0)

    def number(self, value: float) -> int:
        return self._node(("number", float(value) + 0.0), False)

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
        return reduce(self.add, terms, self.zero)

    def subtract(self, a: int, b: int) -> int:
        return self.add(a, self.scaled(-1.0, b))

    def multiply(self, a: int, b: int) -> int:
        """Gather the factors that do not vary, so that their product is worked out once."""
        (fixed_a, rest_a), (fixed_b, rest_b) = self._split(a), self._split(b)
        return self._product(self._product(fixed_a, fixed_b), self._product(rest_a, rest_b))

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
        """A varying base below zero, as by the error of a step, gives 0 under a fraction."""
        n = self.known(exponent)
        if n is not None and n.is_integer() and abs(n) <= _WHOLE_POWERS:
            whole = reduce(self.multiply, [base] * int(abs(n)), self.one)
            return whole if n >= 0 else self.inverse(whole)
        undefined = self.zero if self.varying[base] else self.number(math.nan)
        size, sign = self.apply("abs", base), undefined
        if n is None or n.is_integer():
            half = self.apply("floor", self.scaled(0.5, exponent))
            odd = self.add(exponent, self.scaled(-2.0, half))
            sign = self.choose(self.apply("==", odd, self.one), self.number(-1.0), undefined)
            sign = self.choose(odd, sign, self.one)
        if n == 0.5:
            value = self.apply("sqrt", size)
        else:
            value = self.apply("exp2", self.multiply(exponent, self.apply("log2", size)))
        value = self.choose(self.apply("<", base, self.zero), self.multiply(sign, value), value)
        return self.apply("^", value, base, exponent)  # the last two serve the derivative

    def gradients(self, inputs: Mapping[int, int], end: int) -> list[dict[int, int]]:
        """For each node before `end`, return its derivatives that are not 0, by input number."""
        found: list[dict[int, int]] = []
        for place in range(end):
            gradient = {inputs[place]: self.one} if place in inputs else {}
            arguments = operands(self.nodes[place])
            for key in sorted({key for each in arguments for key in found[each]}):
                changes = [found[each].get(key, self.zero) for each in arguments]
                if (change := self._change(place, changes)) != self.zero:
                    gradient[key] = change
            found.append(gradient)
        return found

    def _change(self, place: int, changes: list[int]) -> int:
        name, *arguments = self.nodes[place]
        match name, arguments:
            case "if", [condition, _, _]:
                return self.choose(condition, *changes[1:])
            case "min", [a, b]:
                return self.choose(self.apply("<=", a, b), *changes)
            case "max", [a, b]:
                return self.choose(self.apply("<=", b, a), *changes)
        return self.total(
            self.multiply(self._slope(place, index), change)
            for index, change in enumerate(changes)
            if change != self.zero
        )

    def _slope(self, place: int, index: int) -> int:
        """Return the derivative of a node by one of its arguments."""
        name, *arguments = self.nodes[place]
        a = arguments[0]
        match name, index:
            case "+", _:
                return self.one
            case "*", _:
                return int(arguments[1 - index])
            case "/", 0:
                return self.inverse(arguments[1])
            case "/", 1:
                return self.scaled(-1.0, self.multiply(place, self.inverse(arguments[1])))
            case "^", 1:  # at zero, where it may be infinite, a secant of 0 is as good as any
                _, base, exponent = arguments
                slope = self.multiply(exponent, self.multiply(place, self.inverse(base)))
                apart = self.apply("<", self.number(1e-300), self.apply("abs", base))
                return self.choose(apart, slope, self.apply("==", exponent, self.one))
            case "^", 2:
                size = self.apply("log2", self.apply("abs", arguments[1]))
                return self.scaled(_LN2, self.multiply(place, size))
            case "exp2", _:
                return self.scaled(_LN2, place)
            case "log2", _:
                return self.choose(a, self.scaled(1 / _LN2, self.inverse(a)), self.zero)
            case "abs", _:
                return self.choose(self.apply("<", a, self.zero), self.number(-1.0), self.one)
            case "sin", _:
                return self.apply("cos", a)
            case "cos", _:
                return self.scaled(-1.0, self.apply("sin", a))
            case "atan", _:
                return self.inverse(self.add(self.one, self.multiply(a, a)))
        return self.zero  # steps, and what only serves a power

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
            self._places[node] = len(self.nodes)
            self.nodes.append(node)
            self.varying.append(varying)
        return self._places[node]
