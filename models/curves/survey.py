"""The first pass over a screen, which learns its scale and its noise from a sample of the curves.

Each share in `Noise` keeps its plain value unless the restricted likelihood of the residuals asks
for another. Values come from fixed grids, so that rounding and units seldom change one.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from skerry.models.core.arrays import Bools, Floats
from skerry.models.curves.batch import Curves
from skerry.models.curves.choice import choose, winning_residuals
from skerry.models.curves.noise import CurveResiduals, Noise
from skerry.models.curves.options import CurveOptions
from skerry.models.curves.points import FEWEST_DOSES, DosePoints, Means
from skerry.models.curves.scale import Readout, find_scale
from skerry.models.curves.significance import ResponseTest, dose_dependence
from skerry.models.curves.untreated import departure_variances, departures, full_responses

SAMPLE_CURVES = 2_000

_SHAPES = CurveOptions(models=("flat", "hill", "bell"))
_CERTAIN = 0.002  # the p-value below which a curve's shape is not taken for scatter between doses
_PASSES = 6
_FEWEST_CURVES = 5  # to learn what is usual from
_MOST_TYPICAL_DOF = 12.0  # so that a curve's own noise always counts
_SMOOTH = 0.3  # the bend in ln(sd) from dose to dose. Sds of ten replicates have 0.4
_REFUTED = 2.0  # in log likelihood
_SHARES = tuple(1 - 1 / (1 + 2.0 ** np.arange(-3, 14.1, 0.5)))
# Each grid starts from the plain value, and has the gain in log likelihood that leaving it needs.
_GRIDS: dict[str, tuple[Sequence[float], float]] = {
    "sd_share": ((0.0, 0.02, 0.05, *_SHARES, 1.0), 2.0),
    "shared": ((0.0, *2.0 ** np.arange(-6, 12.1, 0.125)), 0.7),
    "replicate_dof": ((math.inf, *2.0 ** np.arange(7, -2.1, -0.5)), 1.0),
    "proportional": ((0.0, *_SHARES), 2.0),
    "shared_proportional": ((0.0, *_SHARES), 2.0),
    "dilution": ((0.0, *2.0 ** np.arange(0, 20.1, 0.5)), 2.0),
}


def survey(sample: Curves, options: CurveOptions, seed: int, readout: Readout = "") -> Noise:
    """Fit the sample, learn from its residuals, and repeat until the same curves respond."""
    with np.errstate(all="ignore"):
        points = DosePoints.gather(sample, 0, len(sample))[0]
        if not len(points.dose) or not (enough := points.doses.count >= FEWEST_DOSES).any():
            return Noise()
        points = points.select(enough)
        noise, before = Noise(sd_share=float(smooth := _has_smooth_sds(points))), None
        for _ in range(_PASSES):
            means = Means(points.moderated(weight := noise.sd_weight))
            evidence = dose_dependence(means, True, noise, seed)
            certain = evidence.p_value <= _CERTAIN
            noise = replace(noise, scale=find_scale(means, certain, options, readout))
            # A zero dose has an error of its own, so it is left out here as it is from the test.
            kept = evidence.hill.task.means.trust > 0
            treated = means if kept.all() else Means(means.points, kept.astype(np.float64))
            hill = evidence.fit_of(treated)
            choice = choose(treated, evidence.changes, _SHAPES, noise, seed, hill)
            fits = winning_residuals(choice, treated, certain)
            noise = _most_likely(noise, fits, treated, bool(certain.any()), smooth)
            fits = winning_residuals(choice, treated, evidence.changes)
            noise = replace(noise, **_typical(noise, fits))
            plain = (
                not noise.shared and noise.replicate_dof == math.inf and noise.sd_share == smooth
            )
            settled = plain or (before is not None and np.mean(certain != before) < 0.005)
            if settled and noise.sd_weight == weight:
                break
            before = certain
        return replace(noise, untreated=_untreated_sd(means, evidence, options, noise))


def _has_smooth_sds(points: DosePoints) -> bool:
    """Tell sds that come from a formula from those that each rest on a few replicates."""
    if points.given is None:
        return True
    inner = np.ones(len(points.dose), bool)
    inner[points.curves.first] = inner[points.curves.last] = False
    inner[1:] &= np.diff(points.dose) != 0  # replicates may repeat their dose's sd
    bends = np.diff(np.log(points.given), 2)[inner[1:-1]] / 2
    return bool(np.median(np.abs(bends)) < _SMOOTH)


def _most_likely(
    noise: Noise, fits: list[CurveResiduals], means: Means, responses: bool, smooth: bool
) -> Noise:
    """Return the noise with the shares that make the residuals most likely."""
    replicated = bool((means.n > means.distinct).any())
    applies = {
        "sd_share": means.points.given is not None,
        "shared": replicated,
        "replicate_dof": replicated and len(means) >= _FEWEST_CURVES,
        "proportional": responses,
        "shared_proportional": responses and replicated,
        "dilution": responses,
    }
    grids = {name: grid for name, grid in _GRIDS.items() if applies[name]}
    if smooth and "sd_share" in grids:
        grids["sd_share"] = grids["sd_share"][0][::-1], _REFUTED
    plain = Noise(noise.scale)
    signs = (1, -1) if noise.scale.untreated == 0 and noise.scale.unit > 0 else (1,)
    # Exact data have no noise to learn from.
    scatters = [fit.scatter(plain) for fit in fits]
    noisy = [(each.between + each.replicates > 1e-14) for each in scatters]

    def likelihood(values: Mapping[str, Any]) -> float:
        trial = replace(plain, **values)
        return sum(_log_likelihood(*pair, trial) for pair in zip(fits, noisy, strict=True))

    found = []
    for sign in signs if responses else (1,):
        for name in grids.keys() & {"proportional", "shared_proportional"}:
            grids[name] = [sign * abs(share) for share in grids[name][0]], grids[name][1]
        found.append(_climb(likelihood, grids, vars(noise)))
    values = max(found, key=lambda each: each[0])[1]
    best = replace(plain, **values)
    if best.sd_share < 1 and likelihood(values) > likelihood(values | {"sd_share": 1}) + _REFUTED:
        best = replace(best, sd_weight=best.sd_share)
    if best.shared:
        # Replicates say no more of the scatter between doses than other curves say of this ratio.
        known = sum(each.between_dof.sum() for each in scatters) * (1 - 1 / len(means))
        best = replace(best, replicate_dof=min(best.replicate_dof, max(float(known), 2.0)))
    return best


def _log_likelihood(fit: CurveResiduals, noisy: Bools, noise: Noise) -> float:
    """Each curve's s² is unknown, so only the pattern of its residuals counts."""
    from scipy.special import gammaln

    scatter = fit.scatter(replace(noise, replicate_dof=math.inf))
    between, nu, within = scatter.between, scatter.between_dof / 2, scatter.replicates
    all_dof = scatter.replicates_dof / 2
    # Replicates that are copies of each other say nothing.
    counts = within > 1e-12 * between
    d = np.where(counts, 1 / (1 / all_dof + 2 / noise.replicate_dof), 0)
    prior = np.where(counts, within * d / all_dof, 0)
    terms = -scatter.log_determinant / 2 - (nu + d) * np.log(between + prior) + gammaln(nu + d)
    terms += np.where(counts, d * np.log(prior) - gammaln(d) - all_dof * np.log(within), 0)
    return float(terms[noisy & np.isfinite(terms)].sum())


def _climb(
    likelihood: Callable[[Mapping[str, Any]], float],
    grids: Mapping[str, tuple[Sequence[float], float]],
    start: Mapping[str, Any],
) -> tuple[float, dict[str, Any]]:
    """Search the grids one at a time, in shrinking steps. Return the best score and its values."""
    scores: dict[tuple[int, ...], float] = {}

    def values(place: Sequence[int]) -> dict[str, Any]:
        return {name: float(grids[name][0][i]) for name, i in zip(grids, place, strict=True)}

    def score(place: tuple[int, ...]) -> float:
        if place not in scores:
            fees = (fee for (_, fee), i in zip(grids.values(), place, strict=True) if i)
            scores[place] = round(likelihood(values(place)) - sum(fees), 4)
        return scores[place]

    best = tuple(
        grid.index(start[name]) if start[name] in grid else 0 for name, (grid, _) in grids.items()
    )
    for parts in (3, 6, 12, 24, 48, 200):
        before = None
        while best != before:
            before = best
            for axis, (grid, _) in enumerate(grids.values()):
                step = max(len(grid) // parts, 1)
                tries = best[axis], 0, best[axis] - step, best[axis] + step
                places = [min(max(i, 0), len(grid) - 1) for i in tries]
                best = max(((*best[:axis], i, *best[axis + 1 :]) for i in places), key=score)
    return score(best), values(best)


def _typical(noise: Noise, fits: list[CurveResiduals]) -> dict[str, Any]:
    """Fit a scaled F distribution to the curves' own variances, as Smyth (2004) does."""
    from scipy.special import betaln

    parts: list[tuple[Floats, Floats]] = [(np.zeros(0), np.zeros(0))]
    for fit in fits:
        scatter = fit.scatter(noise)
        squares, dof = scatter.between + scatter.replicates, scatter.between_dof
        size = (fit.means.span / noise.scale.units(fit.means))[fit.curves]
        parts.append(
            (np.where(squares > 1e-14, squares, 0) * size**2, dof + scatter.replicates_dof)
        )
    squares, dof = map(np.concatenate, zip(*parts, strict=True))
    known = (dof > 0) & (squares > 1e-200) & np.isfinite(squares)
    squares, dof = squares[known], dof[known]
    if len(squares) < _FEWEST_CURVES:
        return {}
    prior = _MOST_TYPICAL_DOF * 2.0 ** np.arange(-6, 0.1, 0.5)[:, None]
    typical = np.full_like(prior, np.median(squares / dof))
    for _ in range(40):
        share = prior * typical / (prior * typical + squares)
        typical *= len(dof) * prior / ((dof + prior) * share).sum(1, keepdims=True)
    terms = prior * np.log(share) + dof * np.log1p(-share) - 2 * betaln(dof / 2, prior / 2)
    # The least weight that the curves do not reject, so that few of them are not trusted far.
    deviance = np.nan_to_num(terms.sum(1), nan=-np.inf)
    least = int(np.argmax(deviance >= deviance.max() - 2))
    return {"typical": float(f"{typical[least, 0]:.3g}"), "typical_dof": float(prior[least, 0])}


def _untreated_sd(
    means: Means, evidence: ResponseTest, options: CurveOptions, noise: Noise
) -> float:
    """Return the robust sd by which level curves miss the untreated level."""
    unit = full_responses(means, noise)
    apart = np.abs(departures(means, evidence, options)) / unit
    level = ~evidence.changes & (apart < 0.3)
    if level.sum() < 4 * _FEWEST_CURVES:
        return 0.0
    seen = 1.4826 * float(np.median(apart[level]))
    own = float(np.median((departure_variances(means, evidence, noise) / unit**2)[level]))
    # The median of so many is within about this share of its true value.
    doubt = 1 + 4 / math.sqrt(level.sum())
    return round(math.sqrt(seen**2 - own), 3) if seen**2 > own * doubt**2 else 0.0
