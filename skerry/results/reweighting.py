"""Gives a problem the weights that the residuals of a fit call for, where it states no sd."""

import numpy as np

from skerry.analysis.goodness import normal_scores
from skerry.analysis.information import Information, chunks
from skerry.analysis.subject import Subject
from skerry.models.core.arrays import Floats
from skerry.models.problem import Problem
from skerry.models.study.noise_shapes import Evidence, noise_widths
from skerry.models.study.unstated_noise import as_read, unstated, weights_for, with_sd

_EXACT = 1e-5  # relative residuals this small may be the simulation's error
_FEWEST = 3.0  # degrees of freedom, from which to learn anything of the noise


def reweighted(problem: Problem, x: Floats, sparse: bool) -> Problem | None:
    """Return None if the residuals say nothing of the noise: they are too few, or too small."""
    subject, study, data = Subject(problem, x, sparse), problem.study, problem.data
    rows, base = unstated(study), subject.log_base
    observable = np.unique(data.observable[rows], return_inverse=True)[1]
    # Residuals of logarithms are relative already, so only their level is open.
    logged, scale = base[rows] > 0, as_read(data)[rows]
    typical = np.sqrt(np.bincount(observable, (scale / scale.max()) ** 2) / np.bincount(observable))
    unit = np.divide(1, base[rows], out=typical[observable] * scale.max(), where=logged)
    curve_size = np.where(logged, 1.0, scale / unit)
    # An exact zero is a convention or a limit, and no draw of noise. Nor is an exact match.
    is_zero, residual = data.value[rows] == 0, (normal_scores(subject) * subject.sd)[rows] / unit
    size = np.where(logged | is_zero, curve_size, np.abs(subject.predicted[rows]) / unit)
    counts = subject.observed[rows] & ~is_zero & (residual != 0)
    if not np.any(np.abs(residual[counts]) > _EXACT):
        return None
    spare = _spare(subject)[rows] * counts
    if spare.sum() < _FEWEST:
        return None
    residual = np.sqrt(counts * residual**2 + spare * (_EXACT * size) ** 2)
    noise = as_read(data).copy()
    influence = (counts - spare) * (subject.sd[rows] / unit) ** 2
    evidence = Evidence(observable, size, curve_size, residual, spare, influence)
    noise[rows] = unit * noise_widths(evidence)
    return Problem.from_study(with_sd(study, weights_for(study, noise)))


def _spare(subject: Subject) -> Floats:
    """Return 1 less each measurement's leverage, or less its mean if the Jacobian is too large."""
    count, likelihood = len(subject.sd), subject.likelihood
    if not subject.objective.layout.stored or (information := Information.of(subject)) is None:
        return np.full(count, max(1 - subject.estimated / count, 0.0))
    blocks = (block @ information.root for _, block in chunks(information.jacobian))
    leverage = np.concatenate([np.square(block).sum(axis=1) for block in blocks])
    # In a likelihood, a measurement's row is followed by that of its noise formula.
    height = 1 + (likelihood.noise >= 0) if likelihood else np.ones(count, dtype=int)
    return np.asarray(np.maximum(1 - leverage[np.cumsum(height) - height], 0.0))
