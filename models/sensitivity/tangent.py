"""Solves the sensitivity equations s' = A(t) s + F(t) p on a given grid, and their adjoint.

A and F come as tables, with the matrices factored, so these classes know nothing of the model. The
adjoint is the exact transpose of the forward sweep, so that products with J^T J are symmetric.

A *tap* adds a multiple of one state's sensitivity, at one output, to a row of the Jacobian. What
the lanes stand for is left to `sweeps`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skerry.models.integrator.reduced import Reduced
from skerry.models.integrator.sparse_lu import SparseLU
from skerry.models.integrator.steppers import combine
from skerry.models.kernel.emit import Array, Code, Operand, Value
from skerry.models.kernel.workspace import Workspace
from skerry.models.sensitivity.methods import CLASSICAL, CLASSICAL_NODES, GAMMA, SDIRK, Kind, Method

_HUGE = 1e200


@dataclass(frozen=True)
class Node:
    """One entry of the tables of one kind of step."""

    key: Value
    pattern: str
    matrix: Array
    forcing: Array


@dataclass(frozen=True)
class Tap:
    output: Value
    row: Value
    state: Value
    weight: Value
    sources: Sequence[tuple[Operand, Array]]  # whose weighted sum is s at the output


class Sweep:
    def __init__(self, code: Code, table_lanes: int, settles: bool) -> None:
        self.code, self.lu, self.states = code, SparseLU(code), code.integer("states")
        self._table_lanes, self.lengths = table_lanes, code.reals("lengths", table_lanes)
        self._kinds = [kind for kind in Kind if settles or kind != Kind.STEADY]
        self.carried, self.space = code.integer("jump_states"), Workspace(code)
        self.s, self.force, self.vector = (self.space.take(self.carried) for _ in range(3))
        self.stages = [self.space.take(self.states) for _ in SDIRK.weights]
        self.forced = code.variable(-1)  # the key of the node that `force` belongs to
        self.first, self.last = code.variable(0), code.variable(0)  # of `columns`

    def each_state(self) -> Iterator[Value]:
        return self.code.range(0, self.states)

    def take(self, step: Value) -> None:
        code, kind = self.code, self.code.integers("kinds")[step]
        actions = (self.jump, self.jump, self.explicit, self.implicit, self.steady)
        for each in self._kinds:
            with code.when(kind.equals(each)):
                actions[each](step, each)

    def node(self, step: Value, kind: Kind, offset: int = 0) -> Node:
        code, name, lanes = self.code, kind.name.lower(), self._table_lanes
        index = code.integers("first_node")[step - code.integer("begin")] + offset
        pattern = name if kind <= Kind.JUMP else "rate"
        light = code.reals if lanes == 1 else code.singles
        matrices = (code.reals if kind >= Kind.IMPLICIT else light)(f"{name}_matrices", lanes)
        return Node(
            index * len(Kind) + kind,
            pattern,
            matrices.after(index * code.integer(f"{name}_size")),
            light(f"{name}_forcing", lanes).after(index * code.integer(f"{pattern}_entries")),
        )

    def rows(self, node: Node) -> Iterator[Value]:
        return self.code.range(0, self.code.integer(f"{node.pattern}_states"))

    def entries(self, node: Node, row: Value) -> Iterator[tuple[Value, Value]]:
        """Loop over the columns and the values of a row of A."""
        for entry in self.code.row(self.code.integers(f"{node.pattern}_a_start"), row):
            yield self.code.integers(f"{node.pattern}_a_column")[entry], node.matrix[entry]

    def columns(self) -> Iterator[tuple[Value, Value]]:
        """Loop over the parameters of this sweep: each one's place among them, and its number."""
        first = self.first.now
        for index in self.code.range(first, self.last.now):
            yield index - first, self.code.integers("columns")[index]

    def forcing(self, node: Node, parameter: Value) -> Iterator[tuple[Value, Value]]:
        """Loop over the states and the values of a column of F."""
        for entry in self.code.row(self.code.integers(f"{node.pattern}_f_start"), parameter):
            yield self.code.integers(f"{node.pattern}_f_state")[entry], node.forcing[entry]

    def taps(self, step: Value, method: Method | None) -> Iterator[Tap]:
        code = self.code
        for index in code.row(code.integers("output_start"), step):
            output = code.integers("output_order")[index]
            t = code.reals("output_fraction")[output]
            dense = method.dense if method else ()
            shares = [t * code.fma(t, code.fma(t, w, v), u) for u, v, w in dense]
            sources: list[tuple[Operand, Array]] = [(1.0, self.s)]
            sources += zip(shares, self.stages, strict=False)
            for tap in code.row(code.integers("tap_start"), output):
                row, state = code.integers("tap_row")[tap], code.integers("tap_state")[tap]
                yield Tap(output, row, state, code.reals("tap_weight")[tap], sources)

    def jump(self, step: Value, kind: Kind) -> None:
        raise NotImplementedError

    explicit = implicit = steady = jump


class Forward(Sweep):
    def apply(self, place: Value, state: Value, value: Value) -> None:
        """Add to `force` an entry of F, of the parameter in this place."""
        raise NotImplementedError

    def deliver(self, tap: Tap) -> None:
        raise NotImplementedError

    def jump(self, step: Value, kind: Kind) -> None:
        self._find_force(node := self.node(step, kind))
        for state in self.rows(node):
            self.vector[state] = self._product(node, state, self.s, self.s[state])
        for state in self.rows(node):
            self.s[state] = self.vector[state] + self.force[state]

    def explicit(self, step: Value, kind: Kind) -> None:
        h, point, points = self.lengths[step], self.s, (self.vector, self.stages[-1])
        for stage, later in enumerate((*CLASSICAL.earlier[1:], ())):
            self._find_force(node := self.node(step, kind, CLASSICAL_NODES[stage]))
            for state in self.each_state():
                k = self.stages[stage][state] = h * self._product(
                    node, state, point, self.force[state]
                )
                if later:
                    points[stage % 2][state] = self.code.fma(later[-1], k, self.s[state])
            point = points[stage % 2]
        for tap in self.taps(step, CLASSICAL):
            self.deliver(tap)
        for state in self.each_state():
            self.s[state] = self._advanced(state, CLASSICAL.weights)

    def implicit(self, step: Value, kind: Kind) -> None:
        h, point = self.lengths[step], self.vector
        for stage, weights in enumerate(SDIRK.earlier):
            self._find_force(node := self.node(step, kind, stage))
            own = self.stages[stage]
            for state in self.each_state():
                base = own[state] = self._advanced(state, weights)
                point[state] = self.code.fma(h * GAMMA, self.force[state], base)
            self.lu.solve(node.matrix, point)
            for state in self.each_state():
                own[state] = (point[state] - own[state]) * (1 / GAMMA)
        for tap in self.taps(step, SDIRK):
            self.deliver(tap)
        for state in self.each_state():
            self.s[state] = point[state]

    def steady(self, step: Value, kind: Kind) -> None:
        reduced, moves = Reduced(self.code), self.lengths[step] > 0.0
        self._find_force(node := self.node(step, kind))
        for state in self.each_state():
            self.vector[state] = self.force[state]
        for total in reduced.each_total():
            self.vector[reduced.dependent[total]] = reduced.amount(total, self.s)
        reduced.lu.solve(node.matrix, self.vector)
        for state in self.each_state():
            self.s[state] = self.code.select(moves, self.vector[state], self.s[state])
        for tap in self.taps(step, None):
            self.deliver(tap)

    def _advanced(self, state: Value, weights: Sequence[float]) -> Value:
        return combine(weights, [k[state] for k in self.stages[: len(weights)]], self.s[state])

    def _product(self, node: Node, state: Value, vector: Array, start: Value) -> Value:
        total = self.code.variable(start)
        for column, value in self.entries(node, state):
            total.now = self.code.fma(value, vector[column], total.now)
        return total.now

    def _find_force(self, node: Node) -> None:
        with self.code.when(~self.forced.now.equals(node.key)):
            self.forced.now = node.key
            for state in self.rows(node):
                self.force[state] = 0.0
            for place, parameter in self.columns():
                for state, value in self.forcing(node, parameter):
                    self.apply(place, state, value)


class Backward(Sweep):
    """Each array holds the adjoint of its namesake in the forward sweep."""

    gradient: Array  # by the parameters of this sweep

    def seed(self, tap: Tap) -> None:
        raise NotImplementedError

    def take(self, step: Value) -> None:
        """A growing mode that nothing forces, as of empty states, must not reach 0 * inf."""
        super().take(step)
        for state in self.each_state():
            self.s[state] = self.code.at_least(self.code.at_most(self.s[state], _HUGE), -_HUGE)

    def jump(self, step: Value, kind: Kind) -> None:
        for state in self.rows(node := self.node(step, kind)):
            self.vector[state] = self.s[state]
        self._gather(node, self.vector)
        for state in self.rows(node):
            self._spread(node, state, self.vector[state], self.s)

    def explicit(self, step: Value, kind: Kind) -> None:
        code, h, points = self.code, self.lengths[step], (self.vector, self.stages[-1])
        for state in self.each_state():
            for k, weight in zip(self.stages, CLASSICAL.weights, strict=False):
                k[state] = weight * self.s[state]
            points[0][state] = points[1][state] = 0.0
        for tap in self.taps(step, CLASSICAL):
            self.seed(tap)
        for stage, weights in reversed(list(enumerate((*CLASSICAL.earlier[1:], ())))):
            later, point = points[stage % 2], points[1 - stage % 2] if stage else self.s
            node, own = self.node(step, kind, CLASSICAL_NODES[stage]), self.stages[stage]
            is_first = CLASSICAL_NODES[stage] not in CLASSICAL_NODES[stage + 1 :]
            for state in self.each_state():
                slope = h * (
                    code.fma(weights[-1], later[state], own[state]) if weights else own[state]
                )
                if weights:
                    self.s[state] += later[state]
                    later[state] = 0.0
                self.force[state] = slope if is_first else self.force[state] + slope
                self._spread(node, state, slope, point)
            if CLASSICAL_NODES[stage] not in CLASSICAL_NODES[:stage]:
                self._gather(node, self.force)

    def implicit(self, step: Value, kind: Kind) -> None:
        """A stage's array ends as the adjoint of its point before the solution."""
        h, point, count = self.lengths[step], self.vector, len(self.stages)
        for state in self.each_state():
            self.force[state], self.s[state] = self.s[state], 0.0
            for k in self.stages:
                k[state] = 0.0
        for tap in self.taps(step, SDIRK):
            self.seed(tap)
        for stage in reversed(range(count)):
            weights = [row[stage] for row in SDIRK.earlier[stage + 1 :]]
            node, own = self.node(step, kind, stage), self.stages[stage]
            for state in self.each_state():
                later = [base[state] for base in self.stages[stage + 1 :]]
                known = own[state] = combine(weights, later, own[state]) * (1 / GAMMA)
                point[state] = known if weights else known + self.force[state]
            self.lu.solve_transposed(node.matrix, point)
            for state in self.each_state():
                base = own[state] = point[state] - own[state]
                self.s[state] += base
            self._gather(node, point, h * GAMMA)

    def steady(self, step: Value, kind: Kind) -> None:
        code, reduced, moves = self.code, Reduced(self.code), self.lengths[step] > 0.0
        for tap in self.taps(step, None):
            self.seed(tap)
        for state in self.each_state():
            self.vector[state] = self.s[state]
        reduced.lu.solve_transposed((node := self.node(step, kind)).matrix, self.vector)
        for state in self.each_state():
            self.force[state] = code.select(moves, self.vector[state], 0.0)
            self.s[state] = code.select(moves, 0.0, self.s[state])
        for total in reduced.each_total():
            amount = self.force[reduced.dependent[total]]
            self.force[reduced.dependent[total]] = 0.0
            for state, weight in reduced.members(total):
                self.s[state] = code.fma(weight, amount, self.s[state])
        self._gather(node, self.force)

    def _spread(self, node: Node, state: Value, amount: Value, vector: Array) -> None:
        for column, value in self.entries(node, state):
            vector[column] = self.code.fma(value, amount, vector[column])

    def _gather(self, node: Node, force: Array, factor: Operand = 1.0) -> None:
        for place, parameter in self.columns():
            total = self.code.vector(0.0)
            for state, value in self.forcing(node, parameter):
                total.now = self.code.fma(value, force[state], total.now)
            self.gradient[place] = self.code.fma(factor, total.now, self.gradient[place])
