"""Fits each model to the curves."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.curves.bounds import Extent, Limits, allows, curve_bounds
from skerry.models.curves.compiled import SearchSize, ShapeTask
from skerry.models.curves.formulas import PARAMETERS, Model, predict
from skerry.models.curves.noise import CurveResiduals
from skerry.models.curves.options import CurveOptions
from skerry.models.curves.points import Means, Runs, rounded

EXACT = 1e-18
"""A cost below this is rounding error, so that the simplest exact model wins."""

EFFORT: dict[Model, SearchSize] = {
    "exponential": SearchSize(2, 1, 2, 2),
    "hill3": SearchSize(2, 1, 2, 2),
    "hill": SearchSize(3, 2, 2, 3, (0.0, 0.8, 1.0)),
    "hill5": SearchSize(6, 1, 4, 3, (0.0, 0.8, 1.0)),
    "bell": SearchSize(12, 2, 6, 4, (0.0, 0.8, 1.0)),
}
_STEP = 1e-6  # of a gene, for a derivative


@dataclass(frozen=True)
class Candidate:
    """One model's best fit to some curves, in the scaled units of the kernels."""

    model: Model
    task: ShapeTask
    misfit: Floats  # to the means
    point: Floats
    covariance: Floats

    @property
    def cost(self) -> Floats:
        return self.misfit + self.task.means.scatter[self.task.curves]

    @cached_property
    def parameters(self) -> dict[str, Floats]:
        """The parameters that `predict` takes, in the units of the data."""
        means, curves = self.task.means, self.task.curves
        span, dose = means.span[curves], means.max_dose[curves] * np.exp2(self.point[2])
        if self.model == "exponential":
            return {"beta": self.point[1] * span, "rate": self.task.direction * math.log(2) / dose}
        start, end = means.centre[curves] + self.point[:2] * span
        steepness, *others = np.exp2(self.point[3:])
        slope = np.where(self.point[1] > self.point[0], steepness, -steepness)
        values = np.minimum(start, end), np.maximum(start, end), dose, slope, *others
        return dict(zip(PARAMETERS[self.model], values, strict=True))

    @cached_property
    def inside(self) -> Bools:
        """Which parameters no bound holds."""
        return (self.point > self.task.lower) & (self.point < self.task.upper)

    def share(self, genes: Floats, doses: Runs, x: Floats) -> Floats:
        """Return the share of the effect that some curves' genes give at their scaled doses."""
        dose = np.exp2(x - doses.spread(genes[0]))
        if self.model == "exponential":
            share: Floats = np.exp2(self.task.direction * dose)
            return share
        values = 0.0, 1.0, 1.0, *map(doses.spread, np.exp2(genes[1:]))
        return predict(self.model, dict(zip(PARAMETERS[self.model], values, strict=True)), dose)

    def end_shares(self, columns: Ints, lowest: Ints) -> Floats:
        """Return rows of the share at each curve's `lowest` dose, and at its highest."""
        means, curves = self.task.means, self.task.curves[columns]
        each, genes = Runs(np.ones(len(curves), np.int64)), self.point[2:, columns]
        ends = lowest[curves], means.doses.last[curves]
        return np.array([self.share(genes, each, means.x[at]) for at in ends])

    def residuals(self, columns: Ints) -> CurveResiduals:
        """Return some of the curves' readings about their fits."""
        means, curves = self.task.means, self.task.curves[columns]
        doses, at = means.doses.part(curves)
        genes, x = self.point[2:, columns], means.x[at]
        start, end = map(doses.spread, self.point[:2, columns])
        share = self.share(genes, doses, x)
        rise = end if self.model == "exponential" else end - start
        steps = _STEP * np.eye(len(genes))[:, :, None]
        slopes = ((self.share(genes + step, doses, x) - share) * (rise / _STEP) for step in steps)
        jacobian = np.array([1 - share, share, *slopes])
        return CurveResiduals(
            means, curves, start + rise * share, jacobian, self.inside[:, columns]
        )


def free_parameters(model: Model, options: CurveOptions) -> int:
    """Count the parameters that a fit estimates."""
    if model == "flat":
        return 1
    names = [name for name in PARAMETERS[model] if (model, name) != ("hill3", "slope")]
    names += ["steepness"] * ("slope" in names)
    limits = [options.limits(name) for name in names]
    return len(set(names) - {"steepness"}) - sum(a is not None and a == b for a, b in limits)


def aicc(mean_square: Floats, n: Ints, free: Ints | int) -> Floats:
    """Return AICc, counting the noise as a parameter. Its correction stops short of the pole."""
    k = free + 1
    return n * np.log(mean_square) + 2 * k + 2 * k * (k + 1) / np.maximum(n - k - 1, 1)


def extent(means: Means, curves: Ints) -> Extent:
    """Return the ranges of some curves' doses and responses."""
    ranges = means.min_dose, means.max_dose, means.lowest, means.highest
    lowest_dose, top_dose, lowest, highest = (values[curves] for values in ranges)
    positive = (means.doses.count - means.has_zero)[curves]
    return Extent(lowest_dose, top_dose, lowest, highest, positive)


def fit_model(
    model: Model, means: Means, curves: Ints, options: CurveOptions, seed: int
) -> list[Candidate]:
    """Fit a model, once for each direction if the two have different boxes."""
    signed = "rate" if model == "exponential" else "slope"
    directions = [sign for sign in (-1, 1) if allows(options, signed, sign)]
    if signed == "slope" and not {"emin", "emax", "slope"} & options.constrained:
        directions = [0]
    candidates = []
    for direction in directions:
        bounds = curve_bounds(extent(means, curves), options, direction, model == "bell")
        lower, upper = _scaled_box(model, means, curves, bounds, direction)
        shape = "hill" if model == "hill3" else model
        task = ShapeTask(shape, means, curves, lower, upper, direction)
        candidates.append(Candidate(model, task, *task.search(EFFORT[model], seed)))
    return candidates


def _scaled_box(
    model: Model, means: Means, curves: Ints, bounds: dict[str, Limits], direction: int
) -> tuple[Floats, Floats]:
    centre, span, top = means.centre[curves], means.span[curves], means.max_dose[curves]
    if model == "exponential":
        zero, rate = -centre / span, np.array(bounds["rate"][::-1])
        linear = [np.array([zero, zero]), np.array(bounds["beta"]) / span]
        genes = [rounded(np.log2(math.log(2) / (rate * top)))]
    else:
        plateaus = ("emax", "emin") if direction < 0 else ("emin", "emax")
        linear = [(np.array(bounds[name]) - centre) / span for name in plateaus]
        genes = [rounded(np.log2(np.array(bounds["ec50"]) / top))]
        genes += [np.log2(bounds[name]) for name in PARAMETERS[model][3:]]
        if model == "hill3":
            genes[1] = np.zeros_like(genes[1])
        elif model == "bell":
            genes[1:] = map(rounded, genes[1:])
    lower, upper = np.stack([*map(rounded, linear), *genes], axis=1)
    return lower, upper


def flat_level(means: Means, options: CurveOptions) -> Floats:
    """Return the mean response, kept between the user's limits on the plateaus."""
    level: Floats = np.clip(means.centre, options.limits("emin")[0], options.limits("emax")[1])
    return level
