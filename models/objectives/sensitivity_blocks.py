"""The Jacobian of the residuals of some experiments: stored, or applied without being stored."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.least_squares import Accuracy, BlockJacobian, Jacobian, StoredJacobian
from skerry.models.core.threads import Threads
from skerry.models.objectives.misfit import Misfit
from skerry.models.ode.solver import CALL_WORK, Effort
from skerry.models.ode.sparse import starts, sums
from skerry.models.sensitivity.equations import Equations, Sensitivity
from skerry.models.sensitivity.units import Piece, Taps, Units
from skerry.models.sensitivity.writing import Writer

_GROUP = 12
_SPARE_SHARE, _SPARE_ENTRIES = 0.25, 20_000  # the zeros that a matrix may hold, to save on calls


class Block:
    """The rows of the Jacobian that belong to consecutive experiments.

    Its columns are the `parameters` on which those rows depend. J = direct + taps S, where S is the
    sensitivity of the states.
    """

    def __init__(self, misfit: Misfit, experiments: Ints, stored: bool, kept: bool) -> None:
        """Only a `stored` matrix can be `kept`. One that is not is made anew for every use."""
        self._misfit, self._is_kept, count = misfit, kept, len(misfit.study.box)
        simulation, readout = misfit.simulation, misfit.simulation.readout
        timetable = simulation.timetable
        first, last = misfit.points.experiment.searchsorted([experiments[0], experiments[-1] + 1])
        self.rows = slice(int(first), int(last))
        own = timetable.course[misfit.points.experiment[self.rows]]
        self._courses, self._row_course = np.unique(own, return_inverse=True)
        width = 1 if stored else len(self._courses) + len(self._courses) % 2
        self.sensitivity = Sensitivity(simulation, self._courses, count, width)
        self._formulas = formulas = readout.formulas(np.arange(first, last))
        self._direct = np.flatnonzero(formulas.columns < count)
        through = np.flatnonzero(formulas.columns >= count)
        output, watched = np.divmod(formulas.columns[through] - count, max(len(readout.watch), 1))
        order = np.lexsort((formulas.rows[through], output))
        self._through = through[order]
        self._outputs, output = np.unique(output[order], return_inverse=True)
        course = timetable.segment_experiment[timetable.row_segment[self._outputs]]
        self._taps = Taps(
            self._courses.searchsorted(course),
            starts(output, len(self._outputs)),
            formulas.rows[self._through],
            readout.watch[watched[order]],
        )
        self.direct_row, self._named = formulas.rows[self._direct], formulas.columns[self._direct]
        self.parameters = _dynamic_first(self.sensitivity.parameters, self._named)
        self._column = np.zeros(count, dtype=np.int64)
        self._column[self.parameters] = np.arange(len(self.parameters))
        self.direct_column = self._column[self._named]

    @property
    def planned_bytes(self) -> int:
        return self.sensitivity.planned_bytes

    def at(self, x: Floats, accuracy: Accuracy) -> Jacobian | None:
        """Refuse an extreme candidate if its products would need far more memory than planned."""
        if (applied := self.applied(x, accuracy)) is None:
            return None
        if self._is_kept:
            return self.stored(applied)
        return None if applied.equations.is_too_large else applied

    def write(self, x: Floats, accuracy: Accuracy, rows: Floats, threads: Threads) -> bool:
        """Write J into its rows of zeros, if it can be computed. It is never held twice."""
        if (applied := self.applied(x, accuracy)) is None:
            return False
        Writer(applied.equations, self._undivided, rows, threads).write()
        np.add.at(rows, (self.direct_row, self._named), applied.direct)
        return True

    def applied(self, x: Floats, accuracy: Accuracy) -> "AppliedJacobian | None":
        """Linearise at one candidate. Return None if it cannot be integrated."""
        misfit, effort = self._misfit, Effort(accuracy.tolerance, looser=accuracy.looser)
        values = misfit.simulation.timetable.slots(x[None])[0]
        if (path := misfit.solver.record(values, self._courses, effort)) is None:
            return None
        inputs = np.concatenate([x, path.outputs.ravel()])
        slopes = misfit.slopes(self._formulas(inputs[None])[0], self.rows, accuracy)
        with np.errstate(all="ignore"):
            derivatives = self._formulas.derivatives(inputs) * slopes[self._formulas.rows]
        equations = Equations(
            self.sensitivity,
            path,
            x,
            accuracy.derivative_tolerance,
            self._taps,
            derivatives[self._through],
            (path.output_record[self._outputs], path.output_fraction[self._outputs]),
        )
        if not equations.is_finite:
            return None
        return AppliedJacobian(self, equations, derivatives[self._direct])

    def stored(self, applied: "AppliedJacobian") -> StoredJacobian | BlockJacobian:
        return self.completed(applied.equations.jacobian(self.units), applied.direct, applied.work)

    def completed(
        self, flat: Floats, direct: Floats, work: float
    ) -> StoredJacobian | BlockJacobian:
        """Add the direct entries to what the sweeps have given."""
        np.add.at(flat, self._direct_cells, direct)
        (pieces, columns), matrices = self._pieces, self.units.matrices(flat)
        if len(matrices) == 1:
            return StoredJacobian(matrices[0], work)
        blocks = tuple(zip((piece.rows for piece in pieces), columns, matrices, strict=True))
        return BlockJacobian(blocks, (len(self._row_course), len(self.parameters)), work)

    def stored_work(self, equations: Equations) -> float:
        return equations.matrix_work(self.units) + 5e-10 * self.units.entries

    def formula_work(self) -> float:
        return 10 * self._formulas.work(1)

    @cached_property
    def _undivided(self) -> Units:
        """The plan of one matrix for all courses."""
        own, rows = self.sensitivity, np.arange(len(self._row_course))
        piece = Piece(np.arange(len(self._courses)), rows, own.parameters, len(own.parameters))
        return Units([piece], self._taps, own.acting, own.states)

    @cached_property
    def _pieces(self) -> tuple[list[Piece], list[Ints]]:
        """Gather courses for as long as they share most parameters. Give each piece's columns."""
        acting, owner = self.sensitivity.acting, self._row_course[self.direct_row]
        named = [set(each.tolist()) for each in acting]
        for key in np.unique(owner * len(self._column) + self._named).tolist():
            named[key // len(self._column)].add(key % len(self._column))
        firsts, union, rows, used = [0], set[int](), 0, 0
        for course, height in enumerate(np.bincount(self._row_course).tolist()):
            union, rows = union | named[course], rows + height
            used += height * len(named[course])
            if rows * len(union) > (1 + _SPARE_SHARE) * used + _SPARE_ENTRIES:
                union, rows, used = named[course], height, height * len(named[course])
                firsts.append(course)
        pieces, columns = [], []
        for courses in np.split(np.arange(len(acting)), firsts[1:]):
            dynamic = np.unique(np.concatenate([acting[course] for course in courses]))
            own = _dynamic_first(dynamic, self._named[np.isin(owner, courses)])
            members = np.flatnonzero(np.isin(self._row_course, courses))
            pieces.append(Piece(courses, members, dynamic, len(own)))
            columns.append(self._column[own])
        return pieces, columns

    @cached_property
    def units(self) -> Units:
        return Units(self._pieces[0], self._taps, self.sensitivity.acting, self.sensitivity.states)

    @cached_property
    def _direct_cells(self) -> Ints:
        cells, place = self.units.row_offset[self.direct_row], np.zeros_like(self.parameters)
        for piece, chosen in zip(*self._pieces, strict=True):
            place[chosen] = np.arange(len(chosen))
            inside = np.isin(self._row_course[self.direct_row], piece.courses)
            cells[inside] += place[self.direct_column[inside]]
        return np.asarray(cells)


def _dynamic_first(dynamic: Ints, named: Ints) -> Ints:
    return np.concatenate([dynamic, np.setdiff1d(named, dynamic)])


def related_parameters(blocks: list[Block], count: int) -> Ints:
    """Group the parameters that act on the same states, as those of one flux do."""
    touched: list[set[int]] = [set() for _ in range(count)]
    for block in blocks:
        for pattern in (block.sensitivity.rates, block.sensitivity.openings):
            pairs = pattern.f_parameter.tolist(), pattern.f_state.tolist()
            for parameter, state in zip(*pairs, strict=True):
                touched[parameter].add(state)
    sizes: dict[frozenset[int], int] = {}
    numbers: dict[tuple[frozenset[int], int], int] = {}
    groups = []
    for states in map(frozenset, touched):
        sizes[states] = sizes.get(states, -1) + 1
        groups.append(numbers.setdefault((states, sizes[states] // _GROUP), len(numbers)))
    return np.array(groups)


@dataclass(frozen=True, eq=False)
class AppliedJacobian:
    """Products do without the sensitivities of the outputs."""

    block: Block
    equations: Equations
    direct: Floats

    @property
    def work(self) -> float:
        """It includes that of the matrix, if there can be one."""
        work = self.equations.work + self.block.formula_work()
        return work + (self.block.stored_work(self.equations) if self._is_stored else 0.0)

    @property
    def product_work(self) -> float:
        return self.equations.sweep_work + CALL_WORK

    @property
    def matrix(self) -> Floats:
        return self.block.stored(self).matrix

    def normal(self) -> tuple[Floats, float]:
        return self.block.stored(self).normal()

    def times(self, direction: Floats) -> Floats:
        block = self.block
        terms = self.direct * direction[block.direct_column]
        product = sums(block.direct_row, terms, block.rows.stop - block.rows.start)
        self.equations.forward(np.ascontiguousarray(direction), product)
        return product

    def transposed_times(self, weights: Floats) -> Floats:
        block, gradient = self.block, self.equations.backward(weights)
        terms = self.direct * weights[block.direct_row]
        total = sums(block.direct_column, terms, len(block.parameters))
        total[: len(gradient)] += gradient
        return total

    @property
    def _is_stored(self) -> bool:
        return self.block.sensitivity.width == 1
