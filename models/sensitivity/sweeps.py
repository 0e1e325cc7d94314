"""Kernels that sweep over the grid. They differ in what their lanes stand for.

| Kernel | Lanes | Tables | Gives |
|---|---|---|---|
| `by_columns` | Parameters | Scalars | The Jacobian, by forward sweeps |
| `by_rows` | Measurements | Scalars | The same, by adjoint sweeps |
| `forward`, `backward` | Experiments | Vectors | Its product with a vector, or its transpose's |

The first two do *units*, each of which fills the lanes once in one course. They take the steps from
`begin` to `end`, so that the tables need never be held whole, and `carry` the rest over.
"""

from collections.abc import Iterator
from enum import IntEnum

from skerry.models.kernel.emit import Array, Code, Operand, Value
from skerry.models.sensitivity.tangent import Backward, Forward, Sweep, Tap


class Unit(IntEnum):
    """The columns of the table `units`."""

    COURSE = 0
    LAST_OUTPUT = 1
    CARRY = 2  # its place among the units of its course
    FIRST_COLUMN = 3  # in `columns`
    END_COLUMN = 4
    OFFSET = 5  # of that first column in a row of the Jacobian
    FIRST_ROW = 6  # in `ranked_rows`
    END_ROW = 7


def by_columns(code: Code, settles: bool) -> None:
    with (sweep := _Columns(code, 1, settles)).space.granted():
        for index in code.range(0, code.integer("unit_count")):
            sweep.unit = code.integers("units").after(index * len(Unit))
            for first, end in _stretch(sweep, sweep.unit, backward=False):
                for step in code.range(first, end):
                    sweep.take(step)


def by_rows(code: Code, settles: bool) -> None:
    sweep = _Rows(code, 1, settles)
    sweep.gradient = gradient = sweep.space.take(code.integer("most_columns"))
    with sweep.space.granted():
        for index in code.backwards(code.integer("unit_count")):
            sweep.unit = unit = code.integers("units").after(index * len(Unit))
            for first, end in _stretch(sweep, unit, backward=True):
                for place, _ in sweep.columns():
                    gradient[place] = 0.0
                for step in code.backwards(end - first):
                    sweep.take(first + step)
                for rank in code.range(unit[Unit.FIRST_ROW], unit[Unit.END_ROW]):
                    row = _row(code, code.integers("ranked_rows")[rank], unit)
                    for place, _ in sweep.columns():
                        row[place] += gradient.lane(place, rank - unit[Unit.FIRST_ROW]).now


def forward(code: Code, settles: bool) -> None:
    """Write the kernel that adds J `direction` to `product`."""
    with (sweep := _Direction(code, code.lanes, settles)).space.granted():
        sweep.last.now = code.integer("most_columns")
        for step in code.range(0, code.integer("end")):
            sweep.take(step)


def backward(code: Code, settles: bool) -> None:
    """Write the kernel that adds J^T `weights` to `gradient` (parameters, experiments)."""
    sweep = _Weights(code, code.lanes, settles)
    sweep.gradient = code.reals("gradient", code.lanes)
    with sweep.space.granted():
        sweep.last.now = code.integer("most_columns")
        for step in code.backwards(code.integer("end")):
            sweep.take(step)


def _stretch(sweep: Sweep, unit: Array, backward: bool) -> Iterator[tuple[Value, Value]]:
    """Yield the unit's steps that have tables, if there are any, with `s` ready for them."""
    code = sweep.code
    begins = code.integers("course_start")[unit[Unit.COURSE]]
    ends = code.integers("output_step")[unit[Unit.LAST_OUTPUT]] + 1
    first = code.at_least(begins, code.integer("begin"))
    end = code.at_most(ends, code.integer("end"))
    resumes, pauses = (end < ends, first > begins) if backward else (first > begins, end < ends)
    carry = code.reals("carry", code.lanes).after(unit[Unit.CARRY] * sweep.carried)
    with code.when(first < end):
        sweep.first.now, sweep.last.now = unit[Unit.FIRST_COLUMN], unit[Unit.END_COLUMN]
        sweep.forced.now = -1
        for state in code.range(0, sweep.carried):
            sweep.s[state] = 0.0
        for state in code.range(0, code.select(resumes, sweep.carried, 0)):
            sweep.s[state] = carry[state]
        yield first, end
        for state in code.range(0, code.select(pauses, sweep.carried, 0)):
            carry[state] = sweep.s[state]


def _row(code: Code, row: Value, unit: Array) -> Array:
    return code.reals("jacobian").after(code.integers("row_offset")[row] + unit[Unit.OFFSET])


def _total(code: Code, terms: list[tuple[Operand, Value]]) -> Value:
    total = terms[0][1]
    for share, value in terms[1:]:
        total = code.fma(share, value, total)
    return total


def _seed(tap: Tap, lane: Value, amount: Value) -> None:
    for share, source in tap.sources:
        source.lane(tap.state, lane).now += amount * share


class _Columns(Forward):
    unit: Array

    def apply(self, place: Value, state: Value, value: Value) -> None:
        self.force.lane(state, place).now = value

    def deliver(self, tap: Tap) -> None:
        """Lanes beyond the last column add zeros to whatever follows it."""
        code, row = self.code, _row(self.code, tap.row, self.unit).vectors(self.code.lanes)
        value = _total(code, [(share, source[tap.state]) for share, source in tap.sources])
        row[0] = code.fma(tap.weight, value, row[0])


class _Rows(Backward):
    unit: Array

    def seed(self, tap: Tap) -> None:
        rank, first = self.code.integers("row_rank")[tap.row], self.unit[Unit.FIRST_ROW]
        with self.code.when((rank >= first) & (rank < self.unit[Unit.END_ROW])):
            _seed(tap, rank - first, tap.weight)


class _Direction(Forward):
    def apply(self, place: Value, state: Value, value: Value) -> None:
        amount = self.code.reals("direction")[place]
        self.force[state] = self.code.fma(value, amount, self.force[state])

    def deliver(self, tap: Tap) -> None:
        code, lane = self.code, self.code.integers("output_lane")[tap.output]
        terms = [(share, source.lane(tap.state, lane).now) for share, source in tap.sources]
        code.reals("product")[tap.row] += tap.weight * _total(code, terms)


class _Weights(Backward):
    def seed(self, tap: Tap) -> None:
        amount = tap.weight * self.code.reals("weights")[tap.row]
        _seed(tap, self.code.integers("output_lane")[tap.output], amount)
