"""The kernels' side of `ode.conservation.Reduction`."""

from collections.abc import Callable, Iterator

from skerry.models.integrator.sparse_lu import SparseLU
from skerry.models.kernel.emit import Array, Code, Value


class Reduced:
    def __init__(self, code: Code) -> None:
        self.code, self.lu = code, SparseLU(code, "reduced")
        self.count, self.dependent = code.integer("totals"), code.integers("dependent")

    def each_total(self) -> Iterator[Value]:
        return self.code.range(0, self.count)

    def members(self, total: Value) -> Iterator[tuple[Value, Value]]:
        """Loop over the states of a total, with their weights."""
        code = self.code
        for entry in code.row(code.integers("total_start"), total):
            yield code.integers("total_state")[entry], code.reals("total_weight")[entry]

    def sum(self, total: Value, term: Callable[[Value, Value], Value]) -> Value:
        """Add up `term(state, weight)` over a total."""
        running = self.code.vector(0.0)
        for state, weight in self.members(total):
            running.now += term(state, weight)
        return running.now

    def amount(self, total: Value, x: Array) -> Value:
        return self.sum(total, lambda state, weight: weight * x[state])

    def reduce(self, whole: Array, into: Array) -> None:
        """Make the reduced matrix from one in the integrator's pattern."""
        code = self.code
        for at in code.range(0, self.lu.size):
            into[at] = code.reals("reduced_constant")[at]
        for entry in code.range(0, code.integer("kept")):
            into[code.integers("kept_to")[entry]] = whole[code.integers("kept_from")[entry]]
