"""Builds curves whose least-squares fit is known, and fits them one at a time."""

from types import SimpleNamespace

import numpy as np

from benchmarks.curves_data import ragged
from skerry.models.curves.calls import call_active
from skerry.models.curves.fitting import fit_curves
from skerry.models.curves.options import parse_options

DOSES = np.geomspace(0.002, 40, 10)


def hill(dose, emin=8.0, emax=96.0, ec50=0.4, slope=-1.7):
    """Equation 2.1 of the EADRM paper."""
    with np.errstate(divide="ignore"):
        return emax - (emax - emin) / (1 + (dose / ec50) ** slope)


def paired(dose, response, gap=1.0):
    """Put a point on either side of each response, so that the best fit is the true curve."""
    return np.repeat(dose, 2), np.repeat(response, 2) + np.tile([-gap, gap], len(dose))


def fit(*curve, seed=1, **given):
    """Return one curve's row, with its flags as a set, its weights and its call."""
    options = parse_options(given)
    fits = fit_curves(ragged([curve]), options, seed)
    row = {name: values[0] for name, values in fits.columns.items()}
    active, _ = call_active(fits.columns, options)
    flags = set(row["flags"].split(";")) - {""}
    return SimpleNamespace(**row | {"flags": flags, "weights": fits.weights, "active": active[0]})
