"""The Jacobian of the residuals of some experiments: stored, or applied without being stored."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from skerry.models.arrays import Floats, Ints
from skerry.models.gma.misfit import Misfit
from skerry.models.gma.sensitivity import Sensitivity, Tables
from skerry.models.gma.solver import CALL_WORK
from skerry.models.gma.sparse import starts


class Block:
    """The rows of the Jacobian that belong to consecutive experiments.

    Its columns are the `parameters` on which those rows depend.
    """

    def __init__(self, misfit: Misfit, experiments: Ints, stored: bool) -> None:
        self._misfit, count = misfit, len(misfit.study.box)
        first, last = misfit.study.measurements.experiment.searchsorted(
            [experiments[0], experiments[-1] + 1]
        )
        self.rows = slice(int(first), int(last))
        width = 1 if stored else len(experiments) + len(experiments) % 2
        self.sensitivity = Sensitivity(misfit, experiments, width)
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

    def at(self, x: Floats, tolerance: float) -> "Jacobian | None":
        """Linearise at one candidate. Return None if it cannot be integrated."""
        tables = self.sensitivity.tabulate(x, tolerance)
        if tables is None:
            return None
        inputs = np.concatenate([x, np.zeros(self._offset - len(x)), tables.outputs.ravel()])
        slopes = self._misfit.slopes(self._formulas(inputs[None])[0], self.rows)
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
        return Jacobian(self.sensitivity, tables, direct, through)


@dataclass(frozen=True, eq=False)
class Jacobian:
    """J = direct + through S, where S holds the sensitivities of the outputs."""

    sensitivity: Sensitivity
    tables: Tables
    direct: csr_array
    through: csr_array

    @property
    def work(self) -> float:
        """The work that it took to make."""
        return self.tables.work

    @property
    def sweep_work(self) -> float:
        """The work of one product, or of 16 stored columns."""
        return self.tables.sweep_work + CALL_WORK / 4

    def matrix(self) -> Floats:
        """Return J itself. The block must be a stored one."""
        dynamic = len(self.sensitivity.partials.parameters)
        matrix = (self.through @ self.sensitivity.columns(self.tables))[:, :dynamic]
        if not self.direct.nnz:
            return np.asarray(matrix)
        whole = self.direct.toarray()
        whole[:, :dynamic] += matrix
        return np.asarray(whole)

    def times(self, direction: Floats) -> Floats:
        """Return J direction. The block must not be a stored one."""
        change = self.sensitivity.forward(self.tables, direction)
        return np.asarray(self.through @ change + self.direct @ direction)

    def transposed_times(self, weights: Floats) -> Floats:
        """Return J^T weights. The block must not be a stored one."""
        total = weights @ self.direct
        gradient = self.sensitivity.backward(self.tables, weights @ self.through)
        total[: len(gradient)] += gradient
        return np.asarray(total)
