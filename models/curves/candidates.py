"""Fits each model to the curves, and chooses among the fits."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skerry.models.arrays import Bools, Floats, Ints
from skerry.models.curves.bounds import Extent, Limits, allows, curve_bounds
from skerry.models.curves.compiled import Effort, Task
from skerry.models.curves.formulas import PARAMETERS, Model, predict
from skerry.models.curves.options import LOGISTIC, CurveOptions
from skerry.models.curves.points import Means, Runs, rounded

EXACT = 1e-18
"""A cost below this is rounding error, so that the simplest exact model wins."""

ELABORATE = ("hill5", "bell")
EFFORT: dict[Model, Effort] = {
    "exponential": Effort(2, 1, 2, 2),
    "hill3": Effort(2, 1, 2, 2),
    "hill": Effort(3, 2, 2, 3, (0.0, 0.8, 1.0)),
    "hill5": Effort(6, 1, 4, 3, (0.0, 0.8, 1.0)),
    "bell": Effort(12, 2, 6, 4, (0.0, 0.8, 1.0)),
}
_LAST_RESORT = 1e12  # added to AICc, per parameter
_LACK_OF_FIT = 0.05  # the level of the F test
_BELL_SHOULDER, _BELL_FOOT = 0.3, 0.75  # shares of the peak


@dataclass(frozen=True)
class Candidate:
    """One model's best fit to some curves, in the scaled units of the kernels."""

    model: Model
    task: Task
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
    return Extent(*(values[curves] for values in ranges))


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
        bounds = curve_bounds(extent(means, curves), options, direction)
        lower, upper = _scaled_box(model, means, curves, bounds, direction)
        shape = "hill" if model == "hill3" else model
        task = Task(shape, means, curves, lower, upper, direction)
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
            genes[2] = rounded(genes[2])
    lower, upper = np.stack([*map(rounded, linear), *genes], axis=1)
    return lower, upper


def fit_models(
    means: Means,
    responds: Bools,
    certain: Bools,
    options: CurveOptions,
    seed: int,
    free_hill: Candidate | None = None,
) -> tuple[list[Candidate], Ints]:
    """Return the candidates, and the number of each curve's best by AICc, or -1 for flat.

    A curve that is not known to respond is flat, if that is allowed. Only one that is `certain`
    to respond gets an elaborate model, if there are others.
    `free_hill` is every curve's fit within the default bounds, if it is at hand.
    """
    models = options.candidates
    varies = means.highest > means.lowest
    wanted = varies & responds if "flat" in models else varies
    has_simple = bool(set(models) - {"flat", *ELABORATE})
    candidates: list[Candidate] = []
    for model in models:
        eligible = wanted & (means.distinct >= free_parameters(model, options))
        if model in ELABORATE and has_simple:
            eligible &= certain
        if model == "hill" and free_hill and not options.constrained & set(LOGISTIC):
            candidates.append(free_hill)
        elif model != "flat":
            candidates += fit_model(model, means, np.flatnonzero(eligible), options, seed)
    choice, least = np.full(len(means), -1), np.full(len(means), np.inf)
    for number, candidate in enumerate(candidates):
        curves, free = candidate.task.curves, free_parameters(candidate.model, options)
        # An exponential that neither halves nor doubles is a straight line with a guess at the
        # floor, and pays for that guess as for a parameter.
        guesses = (candidate.model == "exponential") & (candidate.point[2] > 0)
        score = aicc(np.maximum(candidate.cost, EXACT), means.n[curves], free + guesses)
        handicap = np.inf if has_simple and candidate.model in ELABORATE else _LAST_RESORT
        score[~_supported(candidate, free)] += handicap * (free + 1)
        score[_refuted(candidate, candidates, options)] += _LAST_RESORT
        better = wanted[curves] & (means.distinct[curves] >= free) & (score < least[curves])
        if candidate.model != "exponential":
            better &= candidate.point[0] != candidate.point[1]
        if "flat" in models:
            offset = (flat_level(means, options) - means.centre) / means.span
            better &= candidate.cost < (means.total + offset**2)[curves]
        choice[curves[better]], least[curves[better]] = number, score[better]
    return candidates, choice


def flat_level(means: Means, options: CurveOptions) -> Floats:
    """Return the mean response, kept between the user's limits on the plateaus."""
    level: Floats = np.clip(means.centre, options.limits("emin")[0], options.limits("emax")[1])
    return level


def _refuted(candidate: Candidate, rivals: list[Candidate], options: CurveOptions) -> Bools:
    """Find the fits that a Hill fit with more parameters beats in an F test.

    With under ten points or so, AICc's correction would outweigh even a gross lack of fit.
    """
    from scipy.special import betaincinv

    means, curves = candidate.task.means, candidate.task.curves
    limit = np.full(len(means), np.inf)
    for rival in rivals:
        free = free_parameters(rival.model, options)
        extra = free - free_parameters(candidate.model, options)
        if rival.model in ("hill3", "hill") and extra > 0:
            own = rival.task.curves
            dof, back = np.unique(means.n[own] - free, return_inverse=True)
            ratio = betaincinv(dof / 2, extra / 2, _LACK_OF_FIT)[back]  # NaN with no freedom
            ratio[means.distinct[own] < free] = np.nan
            limit[own] = np.fmin(limit[own], np.maximum(rival.cost, EXACT) / ratio)
    return candidate.cost > limit[curves]


def _supported(candidate: Candidate, free: int) -> Bools:
    """Find the fits that have enough points to be compared by AICc.

    A bell must also be seen to leave the baseline, at more than one dose, and to come back.
    """
    means, curves = candidate.task.means, candidate.task.curves
    if candidate.model not in ELABORATE:
        return means.n[curves] > free
    enough: Bools = (means.n[curves] > free + 2) & (means.distinct[curves] > free)
    if candidate.model == "hill5" or not len(curves):
        return enough
    doses = Runs(means.doses.count[curves])
    shape = {name: doses.spread(values) for name, values in candidate.parameters.items()}
    shape |= {"emin": np.array(0.0), "emax": np.array(1.0), "slope": np.abs(shape["slope"])}
    at = np.arange(doses.count.sum()) + doses.spread(means.doses.first[curves] - doses.first)
    share = predict("bell", shape, means.dose[at]) * (means.w[at] > 0)
    share /= doses.spread(doses.max(share))
    feet = np.maximum(share[doses.first], share[doses.last]) < _BELL_FOOT
    enough &= feet & (doses.sum(share > _BELL_SHOULDER) > 1)
    return enough
