"""Bands around the fitted curves, from the covariance and each curve's derivatives."""

from dataclasses import replace

import numpy as np

from skerry.analysis.covariance import Covariance
from skerry.analysis.derivatives import Pause, sensitivities
from skerry.analysis.findings import Band
from skerry.analysis.subject import displaced
from skerry.models.arrays import Floats, Ints
from skerry.models.problem import Problem
from skerry.models.study import Measurements, Observable

MOST_CURVES, GRID, MOST_TIMES = 200, 60, 500


def bands(covariance: Covariance, pause: Pause) -> tuple[Band, ...]:
    subject, data = covariance.subject, covariance.subject.data
    firsts = np.flatnonzero(np.diff(subject.curve, prepend=-1))
    curves = np.split(np.arange(len(data.time)), firsts[1:])[:MOST_CURVES]
    firsts = firsts[:MOST_CURVES]
    if isinstance(problem := subject.objective, Problem):
        times = [_times(problem, data, rows) for rows in curves]
        drawn = _drawn(problem, firsts, times)
        values, gradients = drawn.predict(subject.x), sensitivities(drawn, subject.x, pause)
        if gradients is None or not np.isfinite(values).all():
            return ()
    else:
        points = _thinned(curves[0])
        times, values = [data.time[points]], subject.predicted[points]
        gradients = covariance.information.jacobian[points] * data.sd[points, None]
    cuts = np.cumsum([len(each) for each in times])[:-1]
    pieces = zip(curves, times, np.split(values, cuts), np.split(gradients, cuts), strict=True)
    return tuple(_band(covariance, *piece) for piece in pieces)


def _thinned(items: Ints) -> Ints:
    return items[:: -(-len(items) // MOST_TIMES) or 1]


def _times(problem: Problem, data: Measurements, rows: Ints) -> Floats:
    """Return the measured times and, unless the formula differs between them, an even grid."""
    study, rows = problem.study, _thinned(rows)
    measured = data.time[rows]
    if study.likelihood and np.ptp(formulas := study.likelihood.mean[rows]):
        return np.unique(measured[formulas == formulas[0]])
    finite = measured[np.isfinite(measured)]
    start = study.experiments[data.experiment[rows[0]]].start
    return np.union1d(measured, np.linspace(start, finite.max(), GRID) if len(finite) else [])


def _drawn(problem: Problem, firsts: Ints, times: list[Floats]) -> Problem:
    """Make the problem whose residuals are the curves themselves, with an observable for each."""
    study, data, likelihood = problem.study, problem.study.measurements, problem.study.likelihood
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
    return Problem.from_study(
        replace(study, observables=tuple(observables), measurements=grid, likelihood=None)
    )


def _band(
    covariance: Covariance, rows: Ints, times: Floats, values: Floats, gradients: Floats
) -> Band:
    subject, information = covariance.subject, covariance.information
    gradients = np.where(
        subject.pruned, 0.0, np.nan_to_num(gradients.astype(np.float64), nan=1e100)
    )
    base = np.full(len(values), subject.log_base[rows[0]])
    with np.errstate(all="ignore"):
        curve = covariance.variances_of(gradients @ information.root)
        lost = information.cannot_predict(gradients)
        curve = np.where(lost, np.nan, curve / np.where(base > 0, values * base, 1.0) ** 2)
    quantile = covariance.quantile(np.array(np.median(covariance.dof)))
    ends = {}
    for prefix, variance in (("", curve), ("new_", curve + _noise(covariance, rows, times))):
        for name, sign in (("lower", -1), ("upper", 1)):
            ends[prefix + name] = _listed(displaced(values, sign * quantile * variance**0.5, base))
    return Band(
        experiment=subject.experiments[subject.data.experiment[rows[0]]],
        observable=subject.observables[subject.data.observable[rows[0]]],
        time=_listed(times),
        fit=values.tolist(),
        **ends,
    )


def _noise(covariance: Covariance, rows: Ints, times: Floats) -> Floats:
    """Return the variance of a new measurement's noise at each time."""
    subject = covariance.subject
    variance = covariance.scatter[rows] * subject.sd[rows] ** 2
    if subject.likelihood:  # 95% of Laplace noise lies within ln 20 widths
        variance = variance * np.where(subject.likelihood.laplace[rows], np.log(20) / 1.96, 1) ** 2
    return np.interp(np.minimum(times, 1e300), np.minimum(subject.data.time[rows], 1e300), variance)


def _listed(values: Floats) -> tuple[float | None, ...]:
    return tuple(value if np.isfinite(value) else None for value in values.tolist())
