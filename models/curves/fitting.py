"""Fits a batch of curves."""

from typing import Any

import numpy as np

from skerry.models.curves.batch import Curves, Fits
from skerry.models.curves.formulas import predict
from skerry.models.curves.options import CurveOptions


def fit_curves(curves: Curves, options: CurveOptions, seed: int) -> Fits:
    """Fit every curve. Provisional: a grid of Hill curves and an F test."""
    from scipy.special import fdtrc

    levels = [f"ec{x:g}" for x in options.ecx if x != 50]
    names = ["emin", "emax", "ec50", "slope", "ic50", *levels, "auc", "effect", "noise"]
    names += ["ssr", "r2", "aicc", "p_value", "flags"]
    names += [x + e for x in ("ec50", *levels, "slope", "emin", "emax") for e in ("_low", "_high")]
    names += ["asymmetry", "width", "return_slope", "beta", "rate", "min_dose", "max_dose"]
    size = len(curves)
    out: dict[str, Any] = {"status": np.full(size, "too_few_points", object)}
    out |= {"model": np.full(size, "", object), "n": np.zeros(size, int)}
    out |= {"n_missing": np.zeros(size, int)} | {name: np.full(size, np.nan) for name in names}
    out |= {"flags": np.full(size, "", object), "n_discounted": np.zeros(size, int)}
    usable = np.isfinite(curves.dose) & np.isfinite(curves.response) & (curves.dose >= 0)
    for i in range(size):
        rows = np.arange(curves.offsets[i], curves.offsets[i + 1])
        x, y = curves.dose[rows[usable[rows]]], curves.response[rows[usable[rows]]]
        out["n"][i], out["n_missing"][i] = len(x), len(rows) - len(x)
        if len(np.unique(x)) < 4:
            continue
        low, high = x[x > 0].min(), x.max()
        e, s = (a.ravel() for a in np.meshgrid(np.geomspace(low, high, 40), [0.6, 1.2, 2, 4]))
        g = predict("hill", {"emin": 0, "emax": 1, "ec50": e, "slope": s}, x[:, None])
        centred, sst = g - g.mean(0), y.var() * len(y)
        rise = y @ centred / (centred**2).sum(0)
        best = np.argmax(rise * (y @ centred))
        ssr = np.sum((y - y.mean() - rise[best] * centred[:, best]) ** 2)
        start, dof = y.mean() - rise[best] * g[:, best].mean(), max(len(y) - 4, 1)
        with np.errstate(all="ignore"):
            row = {"status": "ok", "model": "hill", "ec50": e[best], "ssr": ssr}
            row |= dict(zip(("emin", "emax"), sorted((start, start + rise[best])), strict=True))
            row |= {"slope": np.copysign(s[best], rise[best]), "r2": 1 - ssr / sst}
            row |= {"effect": rise[best], "noise": np.sqrt(ssr / dof), "min_dose": low}
            row |= {"max_dose": high, "p_value": fdtrc(3, dof, (sst / ssr - 1) * dof / 3)}
        for name, value in row.items():
            out[name][i] = value
    return Fits(out, np.where(usable, 1.0, np.nan))
