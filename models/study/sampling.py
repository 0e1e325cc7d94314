"""Chooses the points at which fitted curves are drawn."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.study.description import Measurements, Observable, Study

_GRID = 60


def curve_study(study: Study, curves: Sequence[Ints]) -> tuple[Study, list[Floats]]:
    """Make the study whose residuals are the curves themselves, with an observable for each."""
    data, likelihood = study.measurements, study.likelihood
    firsts, times = [rows[0] for rows in curves], [_times(study, rows) for rows in curves]
    observables = []
    for number, row in enumerate(firsts):
        formula = study.observables[data.observable[row]].formula
        if likelihood and likelihood.mean[row] >= 0:
            formula = likelihood.formulas[likelihood.mean[row]]
        observables.append(Observable(f"curve {number}", formula, "linear"))
    curve = np.repeat(np.arange(len(times)), [len(each) for each in times])
    ones = np.ones(len(curve))
    grid = Measurements(
        data.experiment[firsts][curve], curve, np.concatenate(times), ones, ones, True
    )
    return replace(study, observables=tuple(observables), measurements=grid, likelihood=None), times


def _times(study: Study, rows: Ints) -> Floats:
    """Return the measured times and, unless the formula differs between them, an even grid."""
    data = study.measurements
    measured = data.time[rows]
    if study.likelihood and np.ptp(formulas := study.likelihood.mean[rows]):
        return np.unique(measured[formulas == formulas[0]])
    finite = measured[np.isfinite(measured)]
    start = study.experiments[data.experiment[rows[0]]].start
    return np.union1d(measured, np.linspace(start, finite.max(), _GRID) if len(finite) else [])
