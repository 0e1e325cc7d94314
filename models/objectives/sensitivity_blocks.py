"""The Jacobian of the residuals of some experiments: stored, or applied without being stored."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.least_squares import Accuracy, StoredJacobian
from skerry.models.objectives.calibration import Pause
from skerry.models.objectives.misfit import Misfit
from skerry.models.ode.solver import CALL_WORK, Effort
from skerry.models.ode.sparse import starts
from skerry.models.sensitivity.equations import Sensitivity, Tables

_GROUP = 12
_PIECE = 1 << 22  # entries


class Block:
    """The rows of the Jacobian that belong to consecutive experiments.

    Its columns are the `parameters` on which those rows depend.
    """

    def __init__(self, misfit: Misfit, experiments: Ints, stored: bool, kept: bool) -> None:
        """A matrix that is `stored` and not `kept` is made anew whenever it is wanted whole."""
        self._misfit, self._kept, count = misfit, stored and kept, len(misfit.study.box)
        first, last = misfit.points.experiment.searchsorted([experiments[0], experiments[-1] + 1])
        self.rows = slice(int(first), int(last))
        width = 1 if stored else len(experiments) + len(experiments) % 2
        simulation, readout = misfit.simulation, misfit.simulation.readout
        self.sensitivity = Sensitivity(simulation, misfit.solver, experiments, width, readout.watch)
        self._formulas = formulas = readout.formulas(np.arange(first, last))
        self._offset = count + self.sensitivity.first_row * len(readout.watch)
        by_row = np.argsort(formulas.rows, kind="stable")
        direct = formulas.columns[by_row] < count
        self._direct, self._through = by_row[direct], by_row[~direct]
        # Parameters that only observables use come last.
        dynamic = self.sensitivity.partials.parameters
        self.parameters: Ints = np.concatenate(
            [dynamic, np.setdiff1d(formulas.columns[self._direct], dynamic)]
        )
        column = np.zeros(count, dtype=np.int64)
        column[self.parameters] = np.arange(len(self.parameters))
        self._patterns = [
            (columns, starts(formulas.rows[entries], last - first))
            for entries, columns in (
                (self._direct, column[formulas.columns[self._direct]]),
                (self._through, formulas.columns[self._through] - self._offset),
            )
        ]

    @property
    def planned_bytes(self) -> int:
        return self.sensitivity.planned_bytes

    def at(self, x: Floats, accuracy: Accuracy) -> "StoredJacobian | AppliedJacobian | None":
        """Linearise at one candidate. Return None if it cannot be integrated."""
        tables = self.sensitivity.tabulate(x, Effort(accuracy.tolerance, looser=accuracy.looser))
        if tables is None:
            return None
        inputs = np.concatenate([x, np.zeros(self._offset - len(x)), tables.outputs.ravel()])
        slopes = self._misfit.slopes(self._formulas(inputs[None])[0], self.rows, accuracy)
        derivatives = self._formulas.derivatives(inputs) * slopes[self._formulas.rows]
        direct, through = (
            csr_array((derivatives[entries], *pattern), (len(slopes), width))
            for entries, pattern, width in zip(
                (self._direct, self._through),
                self._patterns,
                (len(self.parameters), tables.outputs.size),
                strict=True,
            )
        )
        applied = AppliedJacobian(self.sensitivity, tables, direct, through)
        return StoredJacobian(applied.matrix, applied.work) if self._kept else applied


def related_parameters(blocks: list[Block], count: int) -> Ints:
    """Group the parameters that act on the same states, as those of one flux do."""
    touched: list[set[int]] = [set() for _ in range(count)]
    for block in blocks:
        partials = block.sensitivity.partials
        pairs = partials.parameters[partials.f_column].tolist(), partials.f_state.tolist()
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
    """J = direct + through S, where products do without the sensitivities S of the outputs."""

    sensitivity: Sensitivity
    tables: Tables
    direct: csr_array
    through: csr_array

    @property
    def work(self) -> float:
        """It includes that of the matrix, if there can be one."""
        sweeps = 2 * (1 + len(self.sensitivity.partials.parameters) // 16)
        return self.tables.work + self.tables.sweep_work * sweeps * (self.sensitivity.width == 1)

    @property
    def product_work(self) -> float:
        return 2 * self.tables.sweep_work + CALL_WORK

    @property
    def matrix(self) -> Floats:
        matrix = np.zeros(self.direct.shape)
        self.write(matrix, np.arange(matrix.shape[1]))
        return matrix

    def write(self, matrix: Floats, columns: Ints, pause: Pause = lambda: None) -> None:
        """Write J into these columns of zeros, a few at a time, so that it is never held twice."""
        dynamic = len(self.sensitivity.partials.parameters)
        for first, piece in self.sensitivity.columns(self.tables, _PIECE):
            pause()
            own = columns[first : min(first + piece.shape[1], dynamic)]
            is_run = np.array_equal(own, own[0] + np.arange(len(own)))  # which copies far faster
            place = slice(own[0], own[-1] + 1) if is_run else own
            matrix[:, place] = (self.through @ piece)[:, : len(own)]
        direct = self.direct.tocoo()
        np.add.at(matrix, (direct.row, columns[direct.col]), direct.data)

    def times(self, direction: Floats) -> Floats:
        change = self.sensitivity.forward(self.tables, direction)
        return np.asarray(self.through @ change + self.direct @ direction)

    def transposed_times(self, weights: Floats) -> Floats:
        total = weights @ self.direct
        gradient = self.sensitivity.backward(self.tables, weights @ self.through)
        total[: len(gradient)] += gradient
        return np.asarray(total)
