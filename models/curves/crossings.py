"""The doses at which curves reach a given response: the IC50 and the benchmark dose."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skerry.models.core.arrays import Floats, Ints
from skerry.models.curves.errors import Errors
from skerry.models.curves.estimates import Estimates
from skerry.models.curves.kernels.shapes import ZERO_DOSE
from skerry.models.curves.noise import Noise

_STEP = 1e-6  # of a parameter, for a derivative


@dataclass(frozen=True)
class Crossing:
    """For each curve of a batch, the dose at which it has a response that is itself uncertain."""

    dose: Floats
    level: Floats
    baseline: Floats  # how far the level moves with the fit's response at dose zero
    level_sd: Floats  # apart from that
    tail: float  # the chance beyond each end of the interval

    def ends(
        self,
        curves: Ints,
        errors: Errors,
        point: Floats,
        response: Callable[[Floats, Floats], Floats],
    ) -> Floats:
        """Return rows of low and high ends, from a t interval of the dose's logarithm.

        `response` gives these curves' responses for parameters and base-2 logarithms of doses.
        """
        x, baseline = np.log2(self.dose[curves]), self.baseline[curves]

        def height(point: Floats, x: Floats) -> Floats:
            return response(point, x) - baseline * response(point, np.full(len(x), ZERO_DOSE))

        def reach(x: Floats) -> Floats:
            here, steps = height(point, x), _STEP * np.eye(len(point))[:, :, None]
            slope = height(point, x + _STEP) - here
            gradient = {i: (here - height(point + h, x)) / slope for i, h in enumerate(steps)}
            return errors(gradient).reach(self.tail, (self.level_sd[curves] / rate) ** 2)

        rate = (height(point, x + _STEP) - height(point, x)) / _STEP
        # A fit other than the chosen one crosses the level a little way off.
        x += (self.level[curves] - response(point, x)) / rate * (baseline == 0)
        ends = x + reach(x)
        if baseline.any():  # near the start, the error grows towards lower doses, as in Fieller's
            ends = x + np.array([reach(np.clip(ends[i], x - 4, x + 4))[i] for i in range(2)])
        return np.asarray(np.exp2(ends))


def ic50_crossing(estimates: Estimates, ic50: Floats, level: Floats, noise: Noise) -> Crossing:
    """The level is as uncertain as the controls, or the curve's own zero dose, that set it."""
    means = estimates.means
    wells = means.points.replicates.sum(means.trust)[means.doses.first]
    own = np.isclose(level, means.at_zero / 2) & math.isnan(noise.scale.unit)
    own &= estimates.options.ic50_level is None
    sd = np.where(own, estimates.noise / np.sqrt(wells) / 2, noise.normalising)
    return Crossing(ic50, level, np.zeros(len(means)), sd, 0.025)


def benchmark_crossing(estimates: Estimates, sd: Floats) -> tuple[Crossing, Floats]:
    """Return the benchmark dose, with one-sided 95% limits, and the change in response there."""
    values, (size, unit) = estimates.values, estimates.options.benchmark
    way = np.sign(values["slope"])
    start = np.where(way > 0, values["emin"], values["emax"])
    change = way * size * {"sd": sd, "%": np.abs(start) / 100, "": np.ones(len(sd))}[unit]
    baseline = 1 + change / start if unit == "%" else np.ones(len(start))
    dof = np.maximum(estimates.means.n - estimates.free, 1)
    error = np.abs(change) / np.sqrt(2 * dof) * (unit == "sd")
    dose = np.where(np.abs(change) > 1e-9 * estimates.means.span, 1, np.nan)
    dose *= estimates.dose_at(start + change)
    return Crossing(dose, start + change, baseline, error, 0.05), change
