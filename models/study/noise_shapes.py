"""Estimates each measurement's noise from the residuals of a fit.

A *shape* says how the variance follows the fitted value: not at all, as the value, as its square
above a floor, or as the square of its curve's size. Each observable has a shape and a level. Few
residuals cannot settle either, so observables are presumed alike, as far as their residuals allow,
and the estimate is a posterior mean of the sd. Averaging, unlike choosing, makes the
likelihood a continuous function of the residuals, which a comparison of two models relies on.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from skerry.models.core.arrays import Floats, Ints

# Floors are shares of the observable's size. The last is for noise that is purely proportional.
_FLOORS = 10 ** -np.array([0, 0.5, 1, 1.5, 2, 2.5, 3, 4, 5, 7, 9, 12, 20])
_COUNTING_FLOORS = np.array([0.1, 0.001])
# Of constant noise, each floor, each floor of counting noise, and the curves' sizes.
_PRIOR = np.log([0.45, *[0.015] * 9, *[0.01] * 3, 0.305, 0.025, 0.025, 0.03])
# How closely observables' levels agree: the degrees of freedom of a scaled inverse chi-squared.
_KINSHIP = np.array([0.5, 2.0, 8.0, 200.0])
_KINSHIP_PRIOR = np.log([0.25, 0.2, 0.15, 0.4])
# The chance that an observable is unlike the others, in studies where that is rare and common.
_OWN_SHAPE, _OWN_SHAPE_PRIOR = np.array([0.02, 0.7]), np.log([0.8, 0.2])


@dataclass(frozen=True, eq=False)
class Evidence:
    """An entry for each measurement. Sizes and residuals are shares of its observable's size."""

    observable: Ints  # numbered from 0, with none left out
    size: Floats  # of the fitted value
    curve_size: Floats
    residual: Floats
    spare: Floats  # the degree of freedom that the fit has left it, from 0 to 1
    influence: Floats  # its leverage times the variance that the fit gave it, to any factor


def noise_widths(evidence: Evidence) -> Floats:
    """Return the sd of each measurement, as a share of its observable's size."""
    observable, shapes = evidence.observable, _shapes(evidence)

    def totals(rows: Floats) -> Floats:
        return np.array([np.bincount(observable, row) for row in rows])

    # Weighting the logarithms by what is spare makes this the restricted likelihood.
    dof = totals(evidence.spare[None])[0]
    squares = totals(evidence.residual**2 / shapes)
    likelihood, level, doubt = _levels(squares, dof)
    likelihood -= totals(evidence.spare * np.log(shapes)) / 2
    # The axes are the chance of being unlike the others, kinship, shape and observable.
    chance, alone = _OWN_SHAPE[:, None, None, None], likelihood[0] + _PRIOR[:, None]
    alike = likelihood + np.log1p(-chance)
    either = np.logaddexp(alike, logsumexp(alone, axis=0) + np.log(chance))
    prior = _OWN_SHAPE_PRIOR[:, None, None] + _KINSHIP_PRIOR[:, None] + _PRIOR
    common = softmax(either.sum(axis=3) + doubt + prior)
    shares = np.sum(common[..., None] * np.exp(alike - either), axis=0)
    shares[0] += (1 - shares.sum(axis=(0, 1))) * softmax(alone, axis=0)
    # Wrong weights lose most under the noise that would tell most about the parameters.
    information = totals(evidence.influence / shapes)
    shares *= np.where(information > 0, information, 1.0) / level
    shares /= shares.sum(axis=(0, 1))
    return np.asarray(
        np.sum((shares * level**0.5).sum(axis=0)[:, observable] * shapes**0.5, axis=0)
    )


def _shapes(evidence: Evidence) -> Floats:
    """Return (shapes, measurements) of variances, which are 1 at the observable's size."""
    size = evidence.size
    return np.array(
        [
            np.ones(len(size)),
            *((size**2 + floor**2) / (1 + floor**2) for floor in _FLOORS),
            *((size + floor) / (1 + floor) for floor in _COUNTING_FLOORS),
            evidence.curve_size**2,
        ]
    )


def _levels(squares: Floats, dof: Floats) -> tuple[Floats, Floats, Floats]:
    """Integrate over the observables' levels, given sums of squares by shape and observable.

    Return the log-likelihood and the level for each kinship, shape and observable, and Laplace's
    term for the typical level about which they lie, which is fitted for each kinship and shape.
    """
    kinship = _KINSHIP[:, None, None]
    typical = np.ones_like(kinship) * squares.sum(axis=1, keepdims=True) / dof.sum()
    for _ in range(60):
        say = 1 / (kinship * typical + squares)
        typical = np.sum(say * squares, 2, keepdims=True) / np.sum(say * dof, 2, keepdims=True)
    before, total = kinship * typical, kinship + dof
    likelihood = gammaln(total / 2) - gammaln(kinship / 2) - dof / 2 * np.log(before)
    likelihood -= total / 2 * np.log1p(squares / before)
    doubt = -np.log(np.sum(kinship * dof / (total + 2), axis=2)) / 2
    return likelihood, (before + squares) / total, doubt
