"""The Jacobian of the residuals of some experiments: stored, or applied without being stored."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.least_squares import Accuracy, StoredJacobian
from skerry.models.objectives.misfit import Misfit
from skerry.models.ode.solver import CALL_WORK
from skerry.models.ode.sparse import starts
from skerry.models.sensitivity.equations import Sensitivity, Tables

_GROUP = 12


class Block:
    """The rows of the Jacobian that belong to consecutive experiments.

    Its columns are the `parameters` on which those rows depend.
    """

    def __init__(self, misfit: Misfit, experiments: Ints, stored: bool) -> None:
        self._misfit, self._stored, count = misfit, stored, len(misfit.study.box)
        first, last = misfit.points.experiment.searchsorted([experiments[0], experiments[-1] + 1])
        self.rows = slice(int(first), int(last))
        width = 1 if stored else len(experiments) + len(experiments) % 2
        self.sensitivity = Sensitivity(misfit.simulation, misfit.solver, experiments, width)
        readout = misfit.simulation.readout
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
        tables = self.sensitivity.tabulate(x, accuracy.derivative_tolerance)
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
        if not self._stored:
            return AppliedJacobian(self.sensitivity, tables, direct, through)
        dynamic = len(self.sensitivity.partials.parameters)
        matrix = (through @ self.sensitivity.columns(tables))[:, :dynamic]
        if direct.nnz:
            matrix, indirect = direct.toarray(), matrix
            matrix[:, :dynamic] += indirect
        return StoredJacobian(matrix, tables.work + 2 * tables.sweep_work * (1 + dynamic // 16))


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
    """J = direct + through S, where the sensitivities S of the outputs are never formed."""

    sensitivity: Sensitivity
    tables: Tables
    direct: csr_array
    through: csr_array

    @property
    def work(self) -> float:
        return self.tables.work

    @property
    def product_work(self) -> float:
        return 2 * self.tables.sweep_work + CALL_WORK

    @property
    def matrix(self) -> Floats:
        raise TypeError("this Jacobian is not stored")

    def times(self, direction: Floats) -> Floats:
        change = self.sensitivity.forward(self.tables, direction)
        return np.asarray(self.through @ change + self.direct @ direction)

    def transposed_times(self, weights: Floats) -> Floats:
        total = weights @ self.direct
        gradient = self.sensitivity.backward(self.tables, weights @ self.through)
        total[: len(gradient)] += gradient
        return np.asarray(total)
