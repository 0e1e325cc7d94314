"""Writes one model's own routines: straight-line arithmetic on vectors in memory.

A program holds only operators, numbers and addresses, so no text from a file reaches LLVM.
"""

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeAlias

from skerry.models.kernel.elementary import LOG_OF_ZERO, exp2, log2
from skerry.models.kernel.emit import Array, Code, Value

Node: TypeAlias = tuple[Any, ...]
"""("number", value), ("load", address), or an operator and the places of earlier nodes."""

_LEAVES = ("number", "load")
_LONG = 5000  # nodes; the optimiser would take half of the time to compile, and gain little
_BLOCK = 400  # operations and stores; the time to compile a block grows with its square


@dataclass(frozen=True)
class Program:
    """Each routine is a list of (address, node) to store. It reads memory as it was before."""

    nodes: tuple[Node, ...]
    routines: tuple[tuple[tuple[int, int], ...], ...]


def operands(node: Node) -> tuple[int, ...]:
    return () if node[0] in _LEAVES else node[1:]


def _call(name: str) -> Callable[..., Value]:
    return lambda a: a.code.intrinsic(name, a)


def _log2(a: Value, end: float) -> Value:
    """`end` stands for the logarithm of infinity, and its negative for that of zero."""
    code, inner = a.code, log2(a)
    ends = code.select(a >= 0.0, code.select(a > 1.0, end, -end), math.nan)
    return code.select((inner > LOG_OF_ZERO) & (a < math.inf), inner, ends)


_OPERATIONS: dict[str, Callable[..., Value]] = {
    "+": lambda a, b: a + b,
    "*": lambda a, b: a * b,
    "/": lambda a, b: a / b,
    "fma": lambda a, b, c: a.code.fma(a, b, c),
    "exp2": lambda a: exp2(a.code.at_most(a.code.at_least(a, -2000.0), 2000.0)),
    "log2": lambda a: _log2(a, -LOG_OF_ZERO),  # for powers, which need finite ends
    "ieee_log2": lambda a: _log2(a, math.inf),
    "abs": abs,
    "min": lambda a, b: a.code.select(b.equals(b), a.code.at_most(a, b), b),  # either NaN stays
    "max": lambda a, b: a.code.select(b.equals(b), a.code.at_least(a, b), b),
    **{name: _call(name) for name in ("sqrt", "sin", "cos", "atan", "floor")},
    "<": lambda a, b: a.code.select(a < b, 1.0, 0.0),
    "<=": lambda a, b: a.code.select(a <= b, 1.0, 0.0),
    "==": lambda a, b: a.code.select(a.equals(b), 1.0, 0.0),
    "if": lambda a, b, c: a.code.select(a.equals(0.0), c, b),
}


def routines(code: Code, program: Program) -> None:
    """Write the kernel that runs routine number `which` on `memory`."""
    memory, which = code.reals("memory", code.lanes), code.integer("which")
    code.is_optimised = len(program.nodes) > _LONG
    for number, stores in enumerate(program.routines):
        with code.when(which.equals(number)), ExitStack() as blocks:
            _Routine(code, memory, program.nodes, blocks).write(stores)


class _Routine:
    def __init__(
        self, code: Code, memory: Array, nodes: tuple[Node, ...], blocks: ExitStack
    ) -> None:
        self._code, self._memory, self._nodes = code, memory, nodes
        self._blocks, self._written = blocks, 0
        self._values: dict[int, Value] = {}

    def write(self, stores: tuple[tuple[int, int], ...]) -> None:
        """Store each result as soon as it is known, which frees its register."""
        targets = {address for address, _ in stores}
        for place in reached(self._nodes, [place for _, place in stores]):
            if self._nodes[place][0] == "load" and self._nodes[place][1] in targets:
                self._value(place)
        for address, place in stores:
            self._memory[address] = self._value(place)
            self._count()

    def _count(self) -> None:
        """Now and then, begin a block on a condition that LLVM cannot know to be always true."""
        self._written += 1
        if not self._written % _BLOCK:
            mask = self._memory.lane(0, 0).now  # 0 or 1
            self._blocks.enter_context(self._code.when(~mask.equals(self._written)))

    def _value(self, root: int) -> Value:
        pending = [root]
        while pending:
            operator, *arguments = node = self._nodes[place := pending[-1]]
            if place in self._values:
                pending.pop()
            elif missing := [each for each in operands(node) if each not in self._values]:
                pending += missing
            elif operator == "number":
                self._values[place] = self._code.constant(arguments[0])
            elif operator == "load":
                self._values[place] = self._memory[arguments[0]]
            else:
                self._values[place] = _OPERATIONS[operator](*map(self._values.get, arguments))
                self._count()
        return self._values[root]


def reached(nodes: list[Node] | tuple[Node, ...], roots: list[int]) -> list[int]:
    """Return the places of the nodes that these need, themselves included, in order."""
    seen, pending = set(roots), list(roots)
    while pending:
        new = set(operands(nodes[pending.pop()])) - seen
        seen |= new
        pending += new
    return sorted(seen)
