"""The sum of squares, with each state that is not measured pulled toward its usual size.

Fluxes say little of concentrations. Left free, those drift over many decades, to where the model
is barely stable and slow to integrate, and a search stalls.
"""

from dataclasses import replace

import numpy as np

from skerry.models.core.arrays import Floats
from skerry.models.core.least_squares import Accuracy
from skerry.models.formulas.expression import Apply
from skerry.models.objectives.misfit import Comparison
from skerry.models.objectives.squares import SumOfSquares
from skerry.models.objectives.steady.strains import SCARCE, Strains
from skerry.models.study.description import Measurements, Observable, rows_of


class UsualStates(SumOfSquares):
    """The pulls are further measurements, whose residuals `Accuracy.usual` scales."""

    def __init__(self, strains: Strains) -> None:
        study, usual = strains.misfit.study, strains.usual_states
        padded = tuple(
            Observable(f"usual {state}", Apply("+", (state, SCARCE * size)), "log")
            for state, size in zip(study.states, usual.tolist(), strict=True)
        )
        hidden = [strains.hidden(strain) for strain in range(len(strains))]
        strain, state = (
            np.repeat(np.arange(len(hidden)), list(map(len, hidden))),
            np.concatenate(hidden),
        )
        data = study.measurements
        both = Measurements(
            np.append(data.experiment, strains.experiments[strain]),
            np.append(data.observable, len(study.observables) + state),
            np.append(data.time, np.full(len(state), np.inf)),
            np.append(data.value, usual[state]),
            np.append(data.sd, 1 / strains.pulls[strain]),
            data.sd_given,
        )
        order = np.argsort(both.experiment, kind="stable")
        self._pulled = order >= len(data.value)
        observables = study.observables + padded
        study = replace(
            study, observables=observables, measurements=rows_of(both, order), likelihood=None
        )
        super().__init__(study, strains.misfit.simulation.system)

    def residuals(self, found: Comparison, row: int, accuracy: Accuracy) -> tuple[Floats, float]:
        residuals = self.differences(found.values[row]) * np.where(
            self._pulled, accuracy.usual, 1.0
        )
        return residuals, float(residuals @ residuals)

    def slopes(self, values: Floats, rows: slice, accuracy: Accuracy) -> Floats:
        return self.difference_slopes(values, rows) * np.where(
            self._pulled[rows], accuracy.usual, 1.0
        )
