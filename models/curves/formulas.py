"""The dose-response models, in NumPy."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from skerry.models.core.arrays import Floats

Model: TypeAlias = Literal["flat", "exponential", "hill3", "hill", "hill5", "bell"]

PARAMETERS: dict[Model, tuple[str, ...]] = {
    "flat": ("emin",),
    "exponential": ("beta", "rate"),
    "hill3": ("emin", "emax", "ec50", "slope"),
    "hill": ("emin", "emax", "ec50", "slope"),
    "hill5": ("emin", "emax", "ec50", "slope", "asymmetry"),
    "bell": ("emin", "emax", "ec50", "slope", "width", "return_slope"),
}
"""The columns that `predict` reads for each model."""

MODELS = tuple(PARAMETERS)


def predict(model: Model, parameters: Mapping[str, Any], dose: ArrayLike) -> Floats:
    """Return the response at each dose. Parameters and doses broadcast; a dose may be zero.

        flat           emin
        exponential    beta * exp(rate * dose)
        the others     start * (1 - g) + end * g

    (start, end) is (emin, emax) if slope > 0, and else (emax, emin). With
    u = (dose / ec50) ^ |slope|, the share g of the effect is

        hill3, hill    1 - 1 / (1 + u)                      (hill3 has |slope| = 1)
        hill5          1 - (1 + (2 ^ (1 / asymmetry) - 1) * u) ^ -asymmetry
        bell           (1 - 1 / (1 + u)) / (1 + (dose / (ec50 * width)) ^ return_slope)
    """
    x = np.asarray(dose, dtype=np.float64)
    p = {name: np.asarray(parameters[name], dtype=np.float64) for name in PARAMETERS[model]}
    with np.errstate(all="ignore"):
        if model == "flat":
            return p["emin"] + np.zeros_like(x)
        if model == "exponential":
            return p["beta"] * np.exp(p["rate"] * x)
        u = (x / p["ec50"]) ** np.abs(p["slope"])
        # Both shares are formed directly, so that a distant asymptote costs no precision.
        done, left = 1 / (1 + 1 / u), 1 / (1 + u)
        if model == "hill5":
            power = -p["asymmetry"] * np.log1p((2 ** (1 / p["asymmetry"]) - 1) * u)
            done, left = -np.expm1(power), np.exp(power)
        elif model == "bell":
            done = done / (1 + (x / (p["ec50"] * p["width"])) ** p["return_slope"])
            left = 1 - done
        low, high = p["emin"], p["emax"]
        return np.where(p["slope"] > 0, low * left + high * done, high * left + low * done)


def log_dose_ratio(model: Model, share: Floats | float, slope: Floats, asymmetry: Floats) -> Floats:
    """Return ln(dose / ec50) for the dose that gives this share of the effect.

    An exponential must be decaying. Of a bell, this describes the first phase alone.
    """
    folds = -np.log1p(-share)
    power = 1 / asymmetry if model == "hill5" else 1.0
    ratio: Floats = np.log(np.expm1(power * folds) / np.expm1(power * np.log(2))) / np.abs(slope)
    return np.where(model == "exponential", np.log(folds / np.log(2)), ratio)
