"""How far the parameters keep the modes of the reference's steady state from growing."""

import numpy as np
from scipy.linalg import eig

from skerry.models.core.arrays import Floats
from skerry.models.objectives.steady.strains import Linearised, Strains

_MOST = 6  # modes
_NUDGE = 1e-6  # of a state's logarithm


def least_damped(strains: Strains, x: Floats, states: Floats) -> tuple[Floats, Floats]:
    """Return each such mode's distance past the edge of stability, and that distance's gradient.

    Both are in the unit cube, and a mode that decays has a negative distance. They count only what
    parameters do to the elasticities, as the fluxes and the states are to stay as they are.
    """
    own, moving = strains.of_reference(x, states), strains.directions
    changes = moving.T @ strains.stoichiometry
    jacobian = changes @ (own.by_states[: strains.fluxes] @ (moving / states[:, None]))
    rates, left, right = eig(np.nan_to_num(jacobian), left=True)
    modes = np.flatnonzero(rates.imag >= 0)
    modes = modes[np.argsort(-rates[modes].real, kind="stable")[:_MOST]]
    weights, right = left[:, modes].conj().T, right[:, modes].T
    right /= np.abs(right @ moving.T / states).max(axis=1, keepdims=True)
    weights /= np.sum(weights * right, axis=1, keepdims=True)
    by_flux, shapes = weights @ changes * own.values[: strains.fluxes], right @ moving.T / states
    nudged = states * np.exp(_NUDGE * np.concatenate([shapes.real, shapes.imag]))
    neighbours = strains.linearised(x, np.full(len(nudged), strains.reference), nudged)
    bends = [
        _by_logarithms(each, part) - _by_logarithms(own, part)
        for each, part in zip(neighbours, [*by_flux.real, *-by_flux.imag], strict=True)
    ]
    slopes = np.reshape(bends, (2, len(modes), len(x))).sum(axis=0) / _NUDGE
    slopes *= strains.misfit.study.box.slope(x)
    steepness = np.linalg.norm(slopes, axis=1) + 1e-300
    return rates[modes].real / steepness, slopes / steepness[:, None]


def _by_logarithms(formulas: Linearised, weights: Floats) -> Floats:
    """Return the gradient of a weighted sum of the logarithms of the rates."""
    rates, padded = formulas.values[: len(weights)], np.zeros(len(formulas.values))
    np.divide(weights, rates, out=padded[: len(weights)], where=rates != 0)
    return np.asarray(padded @ formulas.by_parameters)
