"""Evaluates many formulas, and their derivatives, for many candidates at once.

Formulas of one shape, such as all those of the form `name * name ^ number`, are computed
together, so the time spent in Python depends on the number of shapes and not of formulas. Values
come from a kernel, and derivatives from NumPy.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any, TypeAlias

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.formulas.expression import Apply, Expression, Operator
from skerry.models.formulas.operators import OPERATORS
from skerry.models.formulas.tape import play
from skerry.models.kernel.machine import kernel

_NAME, _NUMBER = "name", 0.0

Entry: TypeAlias = tuple[Expression, list[int], Callable[[str], list[int]]]
"""A formula, the results that it gives, and for each name the input that each result reads."""


@dataclass(frozen=True)
class _Group:
    shape: Expression
    results: Ints
    leaves: list[Any]  # from left to right: input columns for a name, floats for a number


class FormulaSet:
    """Maps rows of inputs to rows of `size` results.

    Derivative k is that of result `rows[k]` by input `columns[k]`. Pairs may repeat; they add.
    """

    def __init__(self, entries: Iterable[Entry]) -> None:
        lists: dict[Expression, list[list[Any]]] = {}
        for expression, results, columns in entries:
            leaves: list[str | float] = []
            shape = _shape(expression, leaves)
            group = lists.setdefault(shape, [[] for _ in range(len(leaves) + 1)])
            group[0] += results
            for known, leaf in zip(group[1:], leaves, strict=True):
                known += columns(leaf) if isinstance(leaf, str) else [float(leaf)] * len(results)
        self._groups = [
            _Group(shape, np.array(group[0]), [np.array(leaf) for leaf in group[1:]])
            for shape, group in lists.items()
        ]
        self.size = sum(len(group.results) for group in self._groups)
        pairs = [
            np.stack([group.results, leaf])
            for group in self._groups
            for leaf in group.leaves
            if leaf.dtype.kind == "i"
        ]
        self.rows, self.columns = np.hstack([np.empty((2, 0), np.int64), *pairs])

    def derivatives_of(self, results: Ints) -> tuple[Ints, Ints]:
        """List the derivatives of some results: for each, its result's place, and its own."""
        order = np.argsort(self.rows, kind="stable")
        first, end = (self.rows[order].searchsorted(results, side) for side in ("left", "right"))
        owner = np.repeat(np.arange(len(results)), end - first)
        return owner, order[np.arange(len(owner)) + (end - np.cumsum(end - first))[owner]]

    def work(self, candidates: int) -> float:
        """Count the work of one call."""
        return 2e-5 + 2e-9 * candidates * len(self.rows)

    def __call__(self, inputs: Floats) -> Floats:
        """Return (candidates, size) results for (candidates, inputs); NaN where undefined."""
        results, (run, registers) = np.empty((len(inputs), self.size)), self._tape
        run(
            inputs=np.ascontiguousarray(inputs),
            rows=len(inputs),
            width=inputs.shape[1],
            registers=np.empty(registers),
            results=results,
        )
        return results

    @cached_property
    def _tape(self) -> tuple[Callable[..., None], int]:
        """Return the kernel, bound to these formulas, and the number of its registers."""
        leaves = [leaf for group in self._groups for leaf in group.leaves]
        column = np.unique(self.columns)
        number = np.unique(np.concatenate([[], *(e for e in leaves if e.dtype.kind == "f")]))
        operators: list[int] = []
        operands, run_start = [np.empty((0, 3), np.int64)], [0]

        def emit(operator: Operator, *arguments: Ints) -> Ints:
            operators.append(list(OPERATORS).index(operator))
            operands.append(np.stack((arguments * 3)[:3], axis=1))
            run_start.append(run_start[-1] + len(arguments[0]))
            return np.arange(run_start[-2], run_start[-1]) + (len(column) + len(number))

        def place(shape: Expression, rest: Iterator[Any]) -> Ints:
            if shape == _NAME:
                return np.asarray(column.searchsorted(next(rest)))
            if not isinstance(shape, Apply):
                return np.asarray(len(column) + number.searchsorted(next(rest)))
            arguments = [place(each, rest) for each in shape.arguments]
            if shape.operator in ("+", "*"):
                return reduce(partial(emit, shape.operator), arguments)
            return emit(shape.operator, *arguments)

        result = np.empty(self.size, np.int64)
        for group in self._groups:
            result[group.results] = place(group.shape, iter(group.leaves))
        run = kernel(play, 1).bind(
            column=column,
            used=len(column),
            number=number,
            numbers=len(number),
            operands=np.concatenate(operands),
            runs=len(operators),
            run_operator=np.array(operators, np.int64),
            run_start=np.array(run_start),
            result=result,
            size=self.size,
        )
        return run, len(column) + len(number) + run_start[-1]

    def derivatives(self, inputs: Floats) -> Floats:
        """Return the derivatives at one row of inputs, or at each. At a singularity they are 0."""
        parts = [np.empty((*inputs.shape[:-1], 0))]
        with np.errstate(all="ignore"):
            for group in self._groups:
                parts += _value_and_slopes(group.shape, _read(group, inputs))[1]
        joined = np.concatenate(parts, axis=-1)
        return np.where(np.isfinite(joined), joined, 0.0)


def constant(expression: Expression) -> float:
    """Return the value of a formula that has no names."""
    if not isinstance(expression, Apply):
        return float(expression)
    with np.errstate(all="ignore"):
        return float(OPERATORS[expression.operator].value(*map(constant, expression.arguments)))


def _shape(expression: Expression, leaves: list[str | float]) -> Expression:
    if isinstance(expression, Apply):
        return Apply(expression.operator, tuple(_shape(a, leaves) for a in expression.arguments))
    leaves.append(expression)
    return _NAME if isinstance(expression, str) else _NUMBER


def _read(group: _Group, inputs: Floats) -> Iterator[Floats]:
    for leaf in group.leaves:
        yield inputs.take(leaf, axis=-1) if leaf.dtype.kind == "i" else leaf


def _value_and_slopes(shape: Expression, leaves: Iterator[Floats]) -> tuple[Floats, list[Floats]]:
    """Return the value, and its derivative by each name from left to right."""
    if not isinstance(shape, Apply):
        value = next(leaves)
        return value, [np.ones(value.shape)] if shape == _NAME else []
    arguments, inner = zip(*[_value_and_slopes(a, leaves) for a in shape.arguments], strict=True)
    value = OPERATORS[shape.operator].value(*arguments)
    slopes = []
    for index, by_names in enumerate(inner):
        if by_names:
            outer = OPERATORS[shape.operator].slope(index, value, *arguments)
            slopes += [outer * slope for slope in by_names]
    return value, slopes
