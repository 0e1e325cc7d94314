"""Chooses each curve's model: Hill's, unless another is clearly better."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.curves.candidates import EXACT, Candidate, fit_model, flat_level, free_parameters
from skerry.models.curves.formulas import Model
from skerry.models.curves.noise import CurveResiduals, Noise
from skerry.models.curves.options import LOGISTIC, CurveOptions
from skerry.models.curves.points import Means

PLATEAU = 0.15
"""A plateau is reached if the fit comes within this share of the effect of it, at some dose."""

_ORDER: tuple[Model, ...] = ("hill", "hill3", "exponential", "hill5", "bell")
_LEVELS = {"hill5": 0.001, "bell": 0.02}  # of the F test that each must pass
_LACK_OF_FIT = 0.05  # the level at which a fit is refuted
_CLEARLY_BETTER, _FAR_BETTER = 8.0, 0.05  # in variances, and as a share of the lack of fit
_BELL_SHOULDER, _BELL_FOOT = 0.3, 0.75  # shares of the peak
_POOR_SHARE = 0.4  # of the variation between doses


@dataclass(frozen=True)
class Choice:
    """The fits that were made, and each curve's best."""

    candidates: list[Candidate]
    number: Ints  # of the candidate, or -1 for flat
    column: Ints  # in that candidate

    def winners(self) -> Iterator[tuple[Candidate, Ints]]:
        """Yield each candidate that won some curves, with their columns in it."""
        for number, candidate in enumerate(self.candidates):
            if (won := self.number == number).any():
                yield candidate, self.column[won]


def choose(
    means: Means,
    responds: Bools,
    options: CurveOptions,
    noise: Noise,
    seed: int,
    free_hill: Candidate | None = None,
) -> Choice:
    """Fit the models in turn, and let each challenge the best so far.

    A curve that is not known to respond is flat, if that is allowed. `free_hill` is every curve's
    fit within the default bounds, if it is at hand.
    """
    wanted = means.highest > means.lowest
    ceiling = np.full(len(means), np.inf)
    if "flat" in options.candidates:
        wanted &= responds
        ceiling = means.total + ((flat_level(means, options) - means.centre) / means.span) ** 2
    choice = Choice([], np.full(len(means), -1), np.zeros(len(means), np.int64))
    for model in (model for model in _ORDER if model in options.candidates):
        # A bell's narrow bounds stand in for one dose.
        eligible = wanted & (means.distinct >= free_parameters(model, options) - (model == "bell"))
        if model == "hill3" and not options.models:
            eligible &= ~_has_slope(choice, means, options)
        if model == "hill" and free_hill and not options.constrained & set(LOGISTIC):
            fits = [free_hill]
        else:
            fits = fit_model(model, means, np.flatnonzero(eligible), options, seed)
        for candidate in fits:
            curves = candidate.task.curves
            valid = eligible[curves] & (candidate.cost < ceiling[curves])
            if model != "exponential":
                valid &= candidate.point[0] != candidate.point[1]
            if model in _LEVELS and set(options.candidates) - {"flat", *_LEVELS}:
                valid[valid] = _is_seen(candidate, np.flatnonzero(valid))
            wins = valid & (choice.number[curves] < 0)
            for number, holder in enumerate(choice.candidates):
                mine = np.flatnonzero(valid & (choice.number[curves] == number))
                theirs = choice.column[curves[mine]]
                wins[mine] = _beats(candidate, mine, holder, theirs, options, noise)
            choice.number[curves[wins]] = len(choice.candidates)
            choice.column[curves[wins]] = np.flatnonzero(wins)
            choice.candidates.append(candidate)
    return choice


def _has_slope(choice: Choice, means: Means, options: CurveOptions) -> Bools:
    """Find the Hill fits with a point to spare, and a slope that the data and no bound gave."""
    found = np.zeros(len(means), bool)
    for hill, columns in choice.winners():
        curves = hill.task.curves[columns]
        found[curves] = hill.inside[3, columns] & (
            means.n[curves] > free_parameters("hill", options)
        )
    return found


def _beats(
    rival: Candidate,
    mine: Ints,
    holder: Candidate,
    theirs: Ints,
    options: CurveOptions,
    noise: Noise,
) -> Bools:
    free, held = (free_parameters(each.model, options) for each in (rival, holder))
    wins = rival.misfit[mine] < holder.misfit[theirs]
    if rival.model == holder.model or not len(mine):  # the two directions of one model
        return wins
    elaborate = rival.model in _LEVELS
    # A simpler model that the user named, or that stands in for a slope, need only be adequate.
    adequate = not elaborate and free < held and bool(options.models or rival.model == "hill3")
    asked = np.flatnonzero(wins | adequate)
    wins[:] = False
    if not len(asked):
        return wins
    fits = rival.residuals(mine[asked]), holder.residuals(theirs[asked])
    new, old = (fit.scatter(noise) for fit in fits)
    gain = old.between - new.between
    exact = EXACT * fits[0].means.n[fits[0].curves]
    if elaborate:
        variance, dof = fits[0].moderated(noise, new, free)
        p = _f_test(gain, max(free - held, 1), variance, dof)
        # With few doses no F test can say so, but a bell is then all that the response can be.
        rescues = _misses_much(holder, theirs[asked]) & (new.between < _POOR_SHARE * old.between)
        # Curves that are compared should not differ in their models by chance.
        level = min(_LEVELS.values()) if options.is_grouped else _LEVELS[rival.model]
        wins[asked] = ((p < level) | rescues) & (gain > exact)
        return wins
    variance, dof = fits[1].moderated(noise, old, held)
    if adequate:
        wins[asked] = ~(_f_test(-gain, held - free, variance, dof) < _LACK_OF_FIT) | (-gain < exact)
    else:
        clear = (gain > _CLEARLY_BETTER * variance) | (new.between < _FAR_BETTER * old.between)
        if rival.task.direction > 0:  # growth, where the Hill curve never begins to level off
            endless = ~holder.inside[1:3, theirs[asked]].all(axis=0)
            clear = (clear | endless) & (holder.point[2, theirs[asked]] > 0)
        wins[asked] = clear
    return wins


def _f_test(gain: Floats, extra: Floats | Ints | int, variance: Floats, dof: Floats) -> Floats:
    """Return the p-value of an extra sum of squares, or NaN with no degree of freedom."""
    from scipy.special import betainc

    share = dof * variance / (dof * variance + np.maximum(gain, 0))
    return np.where(dof > 0, betainc(dof / 2, extra / 2, share), np.nan)


def _is_seen(candidate: Candidate, columns: Ints) -> Bools:
    """Find the fits whose shape the doses show.

    An asymmetric curve must reach both its plateaus. A bell must leave the baseline, at more than
    one dose, and come back.
    """
    if not len(columns):
        return np.zeros(0, bool)
    means = candidate.task.means
    doses, at = means.doses.part(candidate.task.curves[columns])
    share = candidate.share(candidate.point[2:, columns], doses, means.x[at])
    if candidate.model == "hill5":
        seen: Bools = (share[doses.first] < PLATEAU) & (share[doses.last] > 1 - PLATEAU / 3)
        return seen
    share *= means.w[at] > 0
    share /= doses.spread(doses.max(share))
    seen = np.maximum(share[doses.first], share[doses.last]) < _BELL_FOOT
    return seen & (doses.sum(share > _BELL_SHOULDER) > 1)


def _misses_much(candidate: Candidate, columns: Ints) -> Bools:
    means, curves = candidate.task.means, candidate.task.curves[columns]
    misses: Bools = candidate.misfit[columns] > _POOR_SHARE * (means.total - means.scatter)[curves]
    return misses


def poor_fits(choice: Choice, noise: Noise, variance: Floats, dof: Floats) -> Bools:
    """Find the fits that miss much of what the doses do, and by more than the noise.

    That is the noise of the replicates and the screen, or else `variance`: that of a reading about
    the best of any shape, with `dof` degrees of freedom.
    """
    poor = np.zeros(len(choice.number), bool)
    for candidate, columns in choice.winners():
        if len(columns := columns[_misses_much(candidate, columns)]):
            fit = candidate.residuals(columns)
            curves, scatter = fit.curves, fit.scatter(noise)
            without_fit = replace(scatter, between=np.zeros(len(curves)))
            known = fit.moderated(noise, without_fit, fit.means.distinct[curves])
            own = (variance / fit.means.span**2)[curves], dof[curves]
            p = (_f_test(scatter.between, scatter.between_dof, *each) for each in (known, own))
            poor[curves] = np.fmin(*p) < _LACK_OF_FIT / 2
    return poor


def winning_residuals(choice: Choice, means: Means, responds: Bools) -> list[CurveResiduals]:
    """Return the residuals of the curves that respond and have a shape, and those of level ones."""
    found, flat = [], ~responds & (means.total > 0)
    for candidate, columns in choice.winners():
        if len(columns := columns[responds[candidate.task.curves[columns]]]):
            found.append(candidate.residuals(columns))
    return found + ([CurveResiduals.about_mean(means, np.flatnonzero(flat))] if flat.any() else [])
