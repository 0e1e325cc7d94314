"""Solves the sensitivity equations s' = A(t) s + F(t) p on a given grid, and their adjoint.

A and F come as tables, so these kernels know nothing of the model. A step is one of four kinds:
a jump at an event, the classical Runge-Kutta step, an L-stable SDIRK step of order 4 (Hairer and
Wanner), or the move to a steady state, where A s + F p = 0 and the totals stay as they were. The
matrices are already factored. The adjoint is the exact transpose of the forward sweep, so that
products with J^T J are symmetric.

The lanes serve in one of two ways. Across *parameters*, the tables are scalars and each lane
yields a column of the Jacobian. Across *experiments*, the tables are vectors and all lanes
follow one direction p.
"""

from collections.abc import Iterator

from skerry.models.integrator.reduced import Reduced
from skerry.models.integrator.sparse_lu import SparseLU
from skerry.models.integrator.steppers import combine
from skerry.models.kernel.emit import Array, Code, Operand, Value
from skerry.models.kernel.workspace import Workspace

JUMP, EXPLICIT, IMPLICIT, STEADY = range(4)
EXPLICIT_NODES = (0.0, 0.5, 1.0)
IMPLICIT_NODES = (1 / 4, 3 / 4, 11 / 20, 1 / 2, 1.0)
GAMMA = 0.25

# For each stage: its node, its weight, and its share in the next stage's point.
_EXPLICIT = ((0, 1 / 6, 0.5), (1, 1 / 3, 0.5), (1, 1 / 3, 1.0), (2, 1 / 6, 0.0))
_IMPLICIT = (
    (),
    (1 / 2,),
    (17 / 50, -1 / 25),
    (371 / 1360, -137 / 2720, 15 / 544),
    (25 / 24, -49 / 48, 125 / 16, -85 / 12),
)


def factor(code: Code, name: str) -> None:
    """Write the kernel that factors a table of matrices in place."""
    lu, matrices = SparseLU(code, name), code.reals("factors", code.lanes)
    row = (space := Workspace(code)).take(code.integer("states"))
    with space.granted():
        for index in code.range(0, code.integer("count")):
            size = None
            if name == "reduced":
                size = code.reals("sizes", code.lanes).after(index * code.integer("states"))
            lu.factor(matrices.after(index * lu.size), row, size.__getitem__ if size else None)


def columns(code: Code, settles: bool) -> None:
    """Write the kernel that fills `outputs` (rows, watched states, parameters padded to lanes)."""
    sweep, blocks = _Forward(code, 1, settles), code.integer("blocks")
    with sweep.space.granted():
        for block in code.range(0, blocks):
            first = (code.integer("first_block") + block) * code.lanes
            last = code.at_most(first + code.lanes, code.integer("parameters"))
            identity = code.reals("identity", code.lanes).after(0 - first)
            sweep.run(first, last, identity, sweep.outputs.after(block), blocks)


def forward(code: Code, settles: bool) -> None:
    """Write the kernel that fills `outputs` (rows, watched states, experiments)."""
    sweep = _Forward(code, code.lanes, settles)
    with sweep.space.granted():
        sweep.run(0, code.integer("parameters"), code.reals("direction"), sweep.outputs, 1)


def backward(code: Code, settles: bool) -> None:
    """Write the transpose of `forward`: from `outputs` to `gradient` (parameters, experiments)."""
    with (sweep := _Backward(code, code.lanes, settles)).space.granted():
        sweep.run()


class _Sweep:
    def __init__(self, code: Code, table_lanes: int, settles: bool) -> None:
        self.code, self.lu, self.states = code, SparseLU(code), code.integer("states")
        self.a_start, self.a_column = code.integers("a_start"), code.integers("a_column")
        self.f_start, self.f_state = code.integers("f_start"), code.integers("f_state")
        # Products are bound by memory, and single precision is ample for a derivative.
        table = code.reals if table_lanes == 1 else code.singles
        self._a, self._f = table("a_table", table_lanes), table("f_table", table_lanes)
        self._factors = code.reals("factors", table_lanes)
        self._methods = [self.jump, self.explicit, self.implicit]
        if settles:
            self.reduced, self._reduced_factors = Reduced(code), code.reals("reduced", table_lanes)
            self._methods.append(self.steady)
        self.lengths, self.outputs = (
            code.reals("lengths", table_lanes),
            code.reals("outputs", code.lanes),
        )
        self.space = space = Workspace(code)
        self.s, self.force, self.vector = (space.take(self.states) for _ in range(3))
        self.stages = [space.take(self.states) for _ in _IMPLICIT]
        self.forced = code.variable(-1)  # the node that `force` belongs to

    def each_state(self) -> Iterator[Value]:
        return self.code.range(0, self.states)

    def a(self, node: Value) -> Array:
        return self._a.after(node * self.a_start[self.states])

    def f(self, node: Value) -> Array:
        return self._f.after(node * self.f_start[self.code.integer("parameters")])

    def factors(self, step: Value, stage: int) -> Array:
        first = self.code.integers("first_factor")[step]
        return self._factors.after((first + stage) * self.lu.size)

    def reduced_factors(self, step: Value) -> Array:
        first = self.code.integers("first_factor")[step]
        return self._reduced_factors.after(first * self.reduced.lu.size)

    def take(self, step: Value) -> None:
        code = self.code
        kind, node = code.integers("kinds")[step], code.integers("first_node")[step]
        for number, method in enumerate(self._methods):
            with code.when(kind.equals(number)):
                method(step, node)

    def watched(self, step: Value) -> Iterator[tuple[Value, Value]]:
        """Loop over the states that are output after a step, with their places."""
        code = self.code
        row, count = code.integers("rows")[step], code.integer("watched")
        for index in code.range(0, code.select(row < 0, 0, count)):
            yield code.integers("watch")[index], row * count + index

    def jump(self, step: Value, node: Value) -> None:
        raise NotImplementedError

    explicit = implicit = steady = jump


class _Forward(_Sweep):
    def run(
        self, first: Operand, last: Value, direction: Array, outputs: Array, stride: Operand
    ) -> None:
        self._parameters, self._direction = (first, last), direction
        self.forced.now = -1
        for state in self.each_state():
            self.s[state] = 0.0
        for step in self.code.range(0, self.code.integer("steps")):
            self.take(step)
            for state, place in self.watched(step):
                outputs[place * stride] = self.s[state]

    def jump(self, step: Value, node: Value) -> None:
        self._find_force(node)
        for state in self.each_state():
            self.vector[state] = self._product(node, state, self.s, self.s[state])
        for state in self.each_state():
            self.s[state] = self.vector[state] + self.force[state]

    def explicit(self, step: Value, node: Value) -> None:
        code, h, total, point = self.code, self.lengths[step], self.vector, self.s
        for stage, (offset, weight, share) in enumerate(_EXPLICIT):
            self._find_force(node + offset)
            for state in self.each_state():
                slope = self._product(node + offset, state, point, self.force[state])
                summed = code.fma(h * weight, slope, (total if stage else self.s)[state])
                (total if share else self.s)[state] = summed
                if share:
                    self.stages[stage % 2][state] = code.fma(h * share, slope, self.s[state])
            point = self.stages[stage % 2]

    def implicit(self, step: Value, node: Value) -> None:
        h, stages = self.lengths[step], self.stages
        for stage, weights in enumerate(_IMPLICIT):
            last = stage == len(_IMPLICIT) - 1
            point = self.s if last else self.vector
            self._find_force(node + stage)
            for state in self.each_state():
                base = combine(weights, [k[state] for k in stages[:stage]], self.s[state])
                stages[stage][state] = base
                point[state] = self.code.fma(h * GAMMA, self.force[state], base)
            self.lu.solve(self.factors(step, stage), point)
            for state in () if last else self.each_state():
                stages[stage][state] = (point[state] - stages[stage][state]) * (1 / GAMMA)

    def steady(self, step: Value, node: Value) -> None:
        reduced, moves = self.reduced, self.lengths[step] > 0.0
        self._find_force(node)
        for state in self.each_state():
            self.vector[state] = self.force[state]
        for total in reduced.each_total():
            self.vector[reduced.dependent[total]] = reduced.amount(total, self.s)
        reduced.lu.solve(self.reduced_factors(step), self.vector)
        for state in self.each_state():
            self.s[state] = self.code.select(moves, self.vector[state], self.s[state])

    def _product(self, node: Value, state: Value, vector: Array, start: Value) -> Value:
        a, total = self.a(node), self.code.variable(start)
        for entry in self.code.row(self.a_start, state):
            total.now = self.code.fma(a[entry], vector[self.a_column[entry]], total.now)
        return total.now

    def _find_force(self, node: Value) -> None:
        code, f = self.code, self.f(node)
        with code.when(~self.forced.now.equals(node)):
            self.forced.now = node
            for state in self.each_state():
                self.force[state] = 0.0
            for parameter in code.range(*self._parameters):
                amount = self._direction[parameter]
                for entry in code.row(self.f_start, parameter):
                    state = self.f_state[entry]
                    self.force[state] = code.fma(f[entry], amount, self.force[state])


class _Backward(_Sweep):
    """Each array holds the adjoint of its namesake in the forward sweep."""

    def run(self) -> None:
        for step in self.code.backwards(self.code.integer("steps")):
            for state, place in self.watched(step):
                self.s[state] += self.outputs[place]
            self.take(step)
        self._gather_for(-1)

    def jump(self, step: Value, node: Value) -> None:
        self._gather_for(node)
        for state in self.each_state():
            self.force[state] = self.vector[state] = self.s[state]
        for state in self.each_state():
            self._spread(node, state, self.vector[state], self.s)

    def explicit(self, step: Value, node: Value) -> None:
        code, h, end = self.code, self.lengths[step], self.vector
        for state in self.each_state():
            end[state] = self.s[state]
            self.stages[0][state] = self.stages[1][state] = 0.0
        for stage, (offset, weight, share) in reversed(list(enumerate(_EXPLICIT))):
            later, point = self.stages[stage % 2], self.stages[1 - stage % 2] if stage else self.s
            self._gather_for(node + offset)
            for state in self.each_state():
                slope = h * weight * end[state]
                if share:
                    slope = code.fma(h * share, later[state], slope)
                    self.s[state] += later[state]
                    later[state] = 0.0
                self.force[state] += slope
                self._spread(node + offset, state, slope, point)

    def implicit(self, step: Value, node: Value) -> None:
        h, bases, point = self.lengths[step], self.stages, self.vector
        for stage in reversed(range(len(_IMPLICIT))):
            weights = [row[stage] / GAMMA for row in _IMPLICIT[stage + 1 :]]
            self._gather_for(node + stage)
            for state in self.each_state():
                if weights:
                    later = [base[state] for base in bases[stage + 1 :]]
                    point[state] = bases[stage][state] = combine(weights, later)
                else:
                    point[state] = self.s[state]
                    bases[stage][state] = self.s[state] = 0.0
            self.lu.solve_transposed(self.factors(step, stage), point)
            for state in self.each_state():
                self.force[state] = h * GAMMA * point[state]
                base = bases[stage][state] = point[state] - bases[stage][state]
                self.s[state] += base

    def steady(self, step: Value, node: Value) -> None:
        code, reduced, moves = self.code, self.reduced, self.lengths[step] > 0.0
        self._gather_for(node)
        for state in self.each_state():
            self.vector[state] = self.s[state]
        reduced.lu.solve_transposed(self.reduced_factors(step), self.vector)
        for state in self.each_state():
            self.force[state] = code.select(moves, self.vector[state], 0.0)
            self.s[state] = code.select(moves, 0.0, self.s[state])
        for total in reduced.each_total():
            amount = self.force[reduced.dependent[total]]
            self.force[reduced.dependent[total]] = 0.0
            for state, weight in reduced.members(total):
                self.s[state] = code.fma(weight, amount, self.s[state])

    def _spread(self, node: Value, state: Value, amount: Value, vector: Array) -> None:
        a = self.a(node)
        for entry in self.code.row(self.a_start, state):
            column = self.a_column[entry]
            vector[column] = self.code.fma(a[entry], amount, vector[column])

    def _gather_for(self, node: Operand) -> None:
        """Begin to collect `force` at this node, once the last node's is in the gradient."""
        code, gradient = self.code, self.code.reals("gradient", self.code.lanes)
        with code.when(~self.forced.now.equals(node) & (self.forced.now >= 0)):
            f = self.f(self.forced.now)
            for parameter in code.range(0, code.integer("parameters")):
                total = code.variable(gradient[parameter])
                for entry in code.row(self.f_start, parameter):
                    total.now = code.fma(f[entry], self.force[self.f_state[entry]], total.now)
                gradient[parameter] = total.now
            for state in self.each_state():
                self.force[state] = 0.0
        self.forced.now = node
