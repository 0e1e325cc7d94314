"""Kernels that work out the coefficients of the sensitivity equations along a trajectory.

A *node* is a point of it. The lanes take the nodes in groups. A group is one entry of the tables
if a sweep's lanes are experiments; otherwise each node has an entry of its own.
"""

from collections.abc import Iterator

from skerry.models.integrator.sparse_lu import SparseLU
from skerry.models.integrator.stepping import interpolate
from skerry.models.kernel.emit import Array, Code, Value
from skerry.models.kernel.workspace import Workspace
from skerry.models.ode.slopes import SlopeLaw

PLAIN, FACTORED, PIVOTED = range(3)
"""What is done with the matrix. The last raises pivots, as a steady state needs."""

_BALANCINGS = 4
_LEAST = 1e-12  # of its scale: the size of a state that is empty
_EMPTIED = 0.02  # of a state's size in the middle of a step


def tabulate(code: Code, law: type[SlopeLaw], apart: bool) -> None:
    """Write the kernel that fills `forcing` with F, and `matrices` with constant + multiple * A."""
    nodes, lu = _Nodes(code, law), SparseLU(code, "factored")
    size, entries, form = code.integer("size"), code.integer("entries"), code.integer("form")
    matrix, forcing = nodes.space.take(size + 1), nodes.space.take(entries)
    links, row = nodes.space.take(nodes.links), nodes.space.take(nodes.states)

    def size_of(state: Value) -> Value:
        return code.fma(_LEAST, code.reals("scale")[state], abs(nodes.law.x[state]))

    def keep(name: str, values: Array, count: Value, group: Value, exact: bool) -> None:
        lanes = 1 if apart else code.lanes
        table = (code.reals if apart or exact else code.singles)(name, lanes)
        table = table.after(group * count * (code.lanes // lanes))
        for index in code.range(0, count):
            for lane in range(code.lanes // lanes):
                own = values.lane(index, lane).now if apart else values[index]
                table[count * lane + index] = own

    with nodes.space.granted():
        for group in nodes.each_group():
            multiple = code.reals("node_multiple", code.lanes)[group]
            for at in code.range(0, size):
                matrix[at] = code.reals("constant")[at]
            for entry, value in nodes.each_entry():
                at = code.integers("position")[entry]
                matrix[at] = code.fma(multiple, value, matrix[at])
            with code.when(form.equals(FACTORED)):
                lu.factor(matrix, row)
            with code.when(form.equals(PIVOTED)):
                lu.factor(matrix, row, size_of)
            with code.when(form.equals(PLAIN)):
                keep("matrices", matrix, size, group, exact=False)
            with code.when(form > PLAIN):
                keep("factors", matrix, size, group, exact=True)
            for link in code.range(0, nodes.links):
                links[link] = nodes.law.results[code.integers("link_use")[link]] * nodes.chain[link]
            for entry in code.range(0, entries):
                forcing[entry] = _sum(code, "to_f", entry, links)
            keep("forcing", forcing, entries, group, exact=False)


def survey(code: Code, law: type[SlopeLaw]) -> None:
    """Write the kernel that looks at the middle of each step.

    It finds about half the size of A's largest eigenvalue, and whether a state all but empties.
    """
    nodes, column = _Nodes(code, law), code.integers("a_column")
    sizes = nodes.space.take(code.integer("a_entries"))
    vector, product = nodes.space.take(nodes.states), nodes.space.take(nodes.states)
    with nodes.space.granted():
        for group in nodes.each_group():
            for entry, value in nodes.each_entry():
                sizes[entry] = abs(value)
            rate = code.vector(0.0)
            for state in code.range(0, nodes.states):
                rate.now = code.at_least(sizes[code.integers("a_diagonal")[state]], rate.now)
                vector[state] = 1.0
            # A few steps of the power method on |A| tighten Gershgorin's bound.
            least = code.at_least(rate.now, code.reals("node_multiple", code.lanes)[group])
            for attempt in code.range(0, code.integer("balances") * _BALANCINGS):
                bound = code.vector(0.0)
                for state in code.range(0, nodes.states):
                    total = code.vector(0.0)
                    for entry in code.row(code.integers("a_start"), state):
                        total.now = code.fma(sizes[entry], vector[column[entry]], total.now)
                    product[state] = total.now
                    bound.now = code.at_least(0.5 * total.now / vector[state], bound.now)
                for state in code.range(0, nodes.states):
                    vector[state] = code.fma(0.1, vector[state], product[state] / least)
                rate.now = code.select(attempt > 0, code.at_most(rate.now, bound.now), bound.now)
            code.reals("rates", code.lanes)[group] = rate.now
            for lane in code.range(0, code.lanes):
                curves, found = nodes.curves(node := group * code.lanes + lane), code.variable(0)
                for state in code.range(0, nodes.states):
                    first = curves[state * 5]
                    end = code.at_most(abs(first), abs(first + curves[state * 5 + 1]))
                    middle = abs(nodes.law.x.lane(state, lane).now)
                    found.now |= code.select(end < _EMPTIED * middle, 1, 0)
                code.integers("emptied")[node] = found.now


def _sum(code: Code, name: str, row: Value, values: Array) -> Value:
    total = code.vector(0.0)
    for entry in code.row(code.integers(f"{name}_start"), row):
        value = values[code.integers(f"{name}_column")[entry]]
        total.now = code.fma(code.reals(f"{name}_weight")[entry], value, total.now)
    return total.now


class _Nodes:
    def __init__(self, code: Code, law: type[SlopeLaw]) -> None:
        self._code, self.space = code, Workspace(code)
        self.law, self.states = law(code, self.space), code.integer("law_states")
        self.links = code.integer("links")
        self.chain, self._regime = self.space.take(self.links), code.vector(-1)

    def each_group(self) -> Iterator[Value]:
        """Loop over the groups, with the law's results at their nodes."""
        code = self._code
        for group in code.range(0, code.integer("groups")):
            changed = code.variable(0)
            for lane in code.range(0, code.lanes):
                regime = code.integers("node_regime")[node := group * code.lanes + lane]
                with code.when(~self._regime.lane(lane).now.equals(regime)):
                    self._regime.lane(lane).now, changed.now = regime, 1
                    self._load("coefficient", regime, self.law.coefficients, lane)
                    self._load("link", regime, self.chain, lane)
                self._interpolate(node, lane)
                place = code.integers("node_place")[node]
                self._load("latch", place, self.law.x.after(self.states), lane)
            with code.when(changed.now > 0):
                self.law.restart()
            self.law.update(code.reals("node_record", code.lanes)[group])
            yield group

    def each_entry(self) -> Iterator[tuple[Value, Value]]:
        """Loop over the entries of A, with their values."""
        for entry in self._code.range(0, self._code.integer("a_entries")):
            yield entry, _sum(self._code, "to_a", entry, self.law.results)

    def curves(self, node: Value) -> Array:
        code = self._code
        size = self.states * code.integer("curve_parts")
        return code.reals("curves").after(code.integers("node_place")[node] * size)

    def _load(self, name: str, row: Value, into: Array, lane: Value) -> None:
        count = self._code.integer(f"{name}_count")
        for index in self._code.range(0, count):
            into.lane(index, lane).now = self._code.reals(f"{name}_table")[row * count + index]

    def _interpolate(self, node: Value, lane: Value) -> None:
        code, curves, x = self._code, self.curves(node), self.law.x
        s = code.reals("node_fraction")[node]
        with code.when(s.equals(0.0)):  # where the other parts may not be there
            for state in code.range(0, self.states):
                x.lane(state, lane).now = curves[state * code.integer("curve_parts")]
        with code.when(s > 0.0):
            for state in code.range(0, self.states):
                x.lane(state, lane).now = interpolate(curves.after(state * 5), s)
