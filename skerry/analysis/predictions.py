"""What an ensemble of fits says of quantities that were not fitted."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from skerry.analysis.ensemble import ONWARD
from skerry.analysis.goodness import as_normal
from skerry.analysis.noise_level import NoiseLevel
from skerry.analysis.subject import Subject, displacement
from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.objectives.calibration import Pause
from skerry.models.ode.readout import Points
from skerry.models.problem import Problem
from skerry.models.study.ranges import formula_ranges
from skerry.models.study.unstated_noise import unstated
from skerry.runs.findings import LEVEL
from skerry.runs.predictions import DataScore

TAIL = (1 - LEVEL) / 2
FEWEST_KNOWN = 19  # members, of which the lowest and the highest enclose 90%
HELD_VALUES = 10_000_000
_FAR = 1e6  # sd: stands for a miss that is infinite, as of an empty state on a log scale


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Rows of parameters, for the problem in which they are to be simulated."""

    problem: Problem
    fits: Floats  # the best, and then those that the data cannot tell from it
    members: Floats
    onward: Floats  # as in `Member`; where one has none, its own parameters

    def bands(self, points: Points, pause: Pause) -> tuple[Floats, Ints]:
        """Return value, lower and upper as rows, and how many members fail at each point.

        The ends hold the members' middle 95%, and all of the `fits`.
        """
        size, count = len(points.time), len(self.fits)
        found, failed = np.empty((3, size)), np.empty(size, np.int64)
        for first in range(0, size, step := HELD_VALUES // (count + 2 * len(self.members))):
            values = self.values(points.only(own := slice(first, first + step)), pause)
            ordered = np.sort(values[count:], axis=0)  # NaN goes last
            known = np.sum(~np.isnan(ordered), axis=0)
            lower, upper = (_quantile(ordered, known, level) for level in (TAIL, 1 - TAIL))
            lower = np.minimum(lower, np.fmin.reduce(values[:count], initial=np.inf))
            upper = np.maximum(upper, np.fmax.reduce(values[:count], initial=-np.inf))
            found[:, own], failed[own] = (values[0], lower, upper), len(ordered) - known
        found[1:, len(self.members) - failed < FEWEST_KNOWN] = np.nan
        return found, failed

    def values(self, points: Points, pause: Pause) -> Floats:
        """Return a row for each of the `fits` and `members`, with NaN where one has no value."""
        rows, study = np.vstack([self.fits, self.members]), self.problem.study
        short = np.flatnonzero((self.onward != self.members).any(axis=1))
        every = self.problem.values_of_each(np.vstack([rows, self.onward[short]]), points, pause)
        values, short = every[: len(rows)], len(self.fits) + short
        # A parameter may have been set outside its bounds.
        spanned = np.vstack([rows, study.box.lower, study.box.upper])
        box = replace(study.box, lower=spanned.min(axis=0), upper=spanned.max(axis=0))
        ranges = np.array(formula_ranges(replace(study, box=box), points.formulas))
        (low, high), own = ranges[points.formula].T, values[short]
        change = np.nan_to_num((every[len(rows) :] - own) / ONWARD)
        with np.errstate(all="ignore"):  # an amount falls by a factor
            is_falling = (low >= 0) & (own > 0) & (change < 0)
            values[short] = np.where(is_falling, own * np.exp(change / own), own + change)
        return np.clip(values, low, high)  # an empty state may be below 0 by the integrator's error


def _quantile(ordered: Floats, known: Ints, level: float) -> Floats:
    """Of each column's first values, by Weibull's rule: one more falls below it at this rate."""
    last = np.maximum(known - 1, 0)
    place, columns = np.clip(level * (known + 1) - 1, 0, last), np.arange(len(known))
    below, above = (ordered[way(place).astype(int), columns] for way in (np.floor, np.ceil))
    return np.asarray(below + place % 1 * (above - below))


def data_scores(
    ensemble: Ensemble, fitted: Subject, noise: NoiseLevel, pause: Pause
) -> tuple[DataScore, dict[str, DataScore]]:
    """Score the data of the ensemble's problem, as a whole and by experiment."""
    problem = ensemble.problem
    data, likelihood, base = problem.data, problem.likelihood, problem.log_bases
    count, points, varied = len(data.value), *_points(problem)
    values = ensemble.values(points, pause)
    sd = np.tile(data.sd, (len(values), 1))
    sd[:, varied] *= values[:, count:]
    is_unstated = unstated(problem.study)
    sd[:, is_unstated] = _fitted_sd(problem, values[0, :count], fitted, noise)[is_unstated]
    z = np.clip(displacement(values[:, :count], data.value, base) / sd, -_FAR, _FAR)
    scores = (as_normal(z, likelihood.laplace) if likelihood else z)[len(ensemble.fits) :]
    with np.errstate(all="ignore"):
        chance = _mean(ndtr(scores))  # of a lower measurement
        surprise = _mean(scores) / np.sqrt(1 + _mean(np.square(scores - _mean(scores))))
    side = likelihood.censored if likelihood else np.zeros(count)
    covered = ((chance >= TAIL) | (side > 0)) & ((chance <= 1 - TAIL) | (side < 0))
    # A limit on the right side of which the prediction lies is met.
    misses = np.where(side * z[0] < 0, 0.0, z[0])

    def score(rows: Bools) -> DataScore:
        scored = rows & ~np.isnan(misses) & ~np.isnan(chance)
        size, chi2 = int(scored.sum()), float(misses[scored] @ misses[scored])
        return DataScore(
            measurements=size,
            unscored=int(rows.sum()) - size,
            chi2=chi2,
            rms=np.sqrt(chi2 / size) if size else None,
            covered=int(covered[scored].sum()),
            worst=np.abs(surprise[scored & ~covered]).max(initial=0.0),
        )

    names = problem.experiment_names
    by_experiment = {names[i]: score(data.experiment == i) for i in np.unique(data.experiment)}
    return score(np.ones(count, bool)), by_experiment


def _mean(values: Floats) -> Floats:
    """Average over the members that have a value."""
    return np.asarray(np.nansum(values, axis=0) / np.sum(~np.isnan(values), axis=0))


def _points(problem: Problem) -> tuple[Points, Ints]:
    """Return each measurement's point and then each noise formula's, and whose those are."""
    data, likelihood = problem.data, problem.likelihood
    formulas = tuple(each.formula for each in problem.study.observables)
    if likelihood is None:
        return Points(formulas, data.experiment, data.observable, data.time), np.zeros(0, np.int64)
    varied, own = np.flatnonzero(likelihood.noise >= 0), len(formulas)
    rows = np.append(np.arange(len(data.value)), varied)
    mean = np.where(likelihood.mean < 0, data.observable, own + likelihood.mean)
    chosen = np.append(mean, own + likelihood.noise[varied])
    formulas += likelihood.formulas
    return Points(formulas, data.experiment[rows], chosen, data.time[rows]), varied


def _fitted_sd(problem: Problem, values: Floats, fitted: Subject, noise: NoiseLevel) -> Floats:
    """Return the noise that the fit's data have at such values of each observable, else NaN."""
    found, sd = np.full(len(values), np.nan), fitted.sd * np.sqrt(noise.scatter)
    places = {name: place for place, name in enumerate(fitted.observables)}
    for index in np.unique(problem.data.observable):
        place = places.get(problem.observable_names[index], -1)
        if len(rows := np.flatnonzero(fitted.data.observable == place)):
            rows, own = rows[np.argsort(fitted.predicted[rows])], problem.data.observable == index
            found[own] = np.interp(values[own], fitted.predicted[rows], sd[rows])
    return found
