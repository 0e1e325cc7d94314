"""Simulated viability screens with the noise and the shapes that laboratories get."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from benchmarks.curves_data import on_one_design
from skerry.models.curves.calls import call_active
from skerry.models.curves.fitting import fit_curves
from skerry.models.curves.options import CurveOptions


def series(count, fold=3.0):
    return 10 / fold ** np.arange(count)[::-1]


@dataclass(frozen=True)
class Lab:
    """A design and its errors. Sds are in percent of the vehicle, or else in log10 of the dose."""

    doses: int = 8
    replicates: int = 3
    well: float = 4.0
    proportional: float = 0.0  # the coefficient of variation
    shared: float = 0.0  # by the replicates of a dose
    shared_proportional: float = 0.0
    dilution: float = 0.0  # in the dose, and shared likewise
    days: int = 1
    shift: float = 0.0  # of the EC50, from day to day
    gain: float = 0.0  # of all a day's responses
    as_sds: bool = False  # the table has each dose's mean and sd
    unequal: float = 0.0  # the sd of ln(noise) among the curves

    def simulate(self, count, share, rng, group=1):
        """Return curves, of which a share fall by 60 to 100, and their true parameters.

        Each `group` of curves has one shape, and every other one has one EC50 too.
        """
        dose, shape = series(self.doses), (count, self.days, self.doses, self.replicates)

        def normal(sd, *varying):
            return rng.normal(0, sd, [n if i in varying else 1 for i, n in enumerate(shape)])

        real, each = rng.random(count) < share, (slice(None), None, None, None)
        log_ec50 = rng.uniform(*np.log10(dose[[1, -2]]), count)
        slope, bottom = np.exp(rng.uniform(-0.3, 0.9, count)), rng.uniform(0, 40, count)
        first = np.arange(count) // group * group
        slope, bottom = slope[first], bottom[first]
        log_ec50 = np.where(first // group % 2, log_ec50[first], log_ec50)
        x = np.log10(dose)[:, None] + normal(self.dilution, 0, 1, 2) + normal(self.shift, 0, 1)
        done = expit(np.log(10) * slope[each] * (x - log_ec50[each]))
        exact = (100 - (real * (100 - bottom))[each] * done) * (1 + normal(self.gain / 100, 0, 1))
        error = normal(self.well, 0, 1, 2, 3) + normal(self.shared, 0, 1, 2)
        error += exact * (
            normal(self.proportional, 0, 1, 2, 3) + normal(self.shared_proportional, 0, 1, 2)
        )
        y = exact + error * np.exp(normal(self.unequal, 0))
        truth = {
            "ec50": 10**log_ec50,
            "emin": bottom,
            "emax": np.full(count, 100.0),
            "slope": -slope,
        }
        truth = {name: np.where(real, values, np.nan) for name, values in truth.items()}
        if self.as_sds:
            return on_one_design(dose, y.mean(3)[:, 0], y.std(3, ddof=1)[:, 0]), truth
        doses = np.broadcast_to(dose[:, None], shape[1:]).ravel()
        curves = on_one_design(doses, y.reshape(count, -1))
        if self.days > 1:
            day = np.broadcast_to(np.arange(self.days)[:, None, None], shape).ravel()
            curves = replace(curves, repeat=day.astype(float))
        return curves, truth


LABS = {
    "constant noise": Lab(),
    "proportional, single wells": Lab(10, 1, well=1, proportional=0.08),
    "proportional, triplicate": Lab(well=0.5, proportional=0.1),
    "error shared by triplicates": Lab(well=1.5, shared=4),
    "the same, on unequal noise": Lab(well=3, shared=2, unequal=0.5),
    "the same, in proportion": Lab(well=2, shared_proportional=0.05),
    "dilution error of 0.08 log": Lab(well=2, dilution=0.08),
    "sds from 2 replicates": Lab(10, 2, as_sds=True),
    "sds from 3 replicates": Lab(10, 3, as_sds=True),
    "sds from 3, proportional": Lab(10, 3, well=1, proportional=0.1, as_sds=True),
    "3 days, shifts of 0.15 log": Lab(replicates=1, days=3, shift=0.15),
    "2 days in duplicate": Lab(replicates=2, days=2, shift=0.15),
    "4 days, with all errors": Lab(8, 2, 2, 0.04, 2, 0, 0.03, days=4, shift=0.15, gain=5),
}


HOOK_DESIGNS = {
    "8 doses, 3-fold": series(8),
    "9 doses, 3-fold": series(9),
    "6 doses in duplicate, 5-fold": np.repeat(series(6, 5), 2),
    "6 doses in duplicate, 10-fold": np.repeat(series(6, 10), 2),
}


def hooks(count, share, dose, rng, noise=4.0):
    """Return curves, of which a share fall by 90 and come back, and their true EC50s.

    The return is 60 to 300 times as high as the first phase, and both have slopes of 1 to 2.
    """
    low, high = np.log(dose.min()), np.log(dose.max())
    width = rng.uniform(np.log(60), np.log(300), (count, 1))
    first = low + (high - low - width) * rng.uniform(0.35, 0.65, (count, 1))
    slope, back = rng.uniform(1, 2, (2, count, 1))
    real, x = rng.random((count, 1)) < share, np.log(dose)
    exact = 100 - 90 * real * expit(slope * (x - first)) * expit(back * (first + width - x))
    return on_one_design(dose, rng.normal(exact, noise)), np.where(real, np.exp(first), np.nan)[
        :, 0
    ]


def screened(curves, size=None, **options):
    """Return the columns and the calls, with the curves taken as screens of this size."""
    options, parts = CurveOptions(**options), []
    for first in range(0, len(curves), size or len(curves)):
        part = replace(curves, offsets=curves.offsets[first : first + (size or len(curves)) + 1])
        columns = fit_curves(part, options, 1).columns
        parts.append(columns | {"active": call_active(columns, options)[0]})
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def scores(found, truth):
    """Return the shares of false calls, of responses called, and of intervals that cover."""
    real, active = ~np.isnan(truth["ec50"]), found["active"]
    shares = {"false": np.sum(active & ~real) / max(active.sum(), 1), "called": active[real].mean()}
    for name in ("ec50", "emin", "emax"):
        covers = (found[f"{name}_low"] <= truth[name]) & (truth[name] <= found[f"{name}_high"])
        shares[name] = covers[real].mean()
    return shares
