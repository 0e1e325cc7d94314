"""Joins the linear analysis and the finished refits into one account."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from skerry.analysis.appraisal import appraise, with_other_fits
from skerry.analysis.bands import bands
from skerry.analysis.covariance import Covariance
from skerry.analysis.goodness import Goodness, criteria
from skerry.analysis.information import chunks
from skerry.analysis.optima import ASKED, qualified
from skerry.analysis.refit import beats
from skerry.analysis.refits import LocalMinimum, Refits
from skerry.analysis.resampling import has_fixed_prior
from skerry.analysis.subject import Subject
from skerry.analysis.tasks import task_seed
from skerry.islands.local.sparsity import Priced
from skerry.models.objectives.calibration import Pause
from skerry.runs.findings import (
    FEWEST_REPLICATES,
    LEVEL,
    Better,
    Bootstrap,
    Correlations,
    Estimate,
    Findings,
    Interval,
    Profile,
    Seeds,
    Spread,
)
from skerry.runs.record import Record

MOST_CORRELATED = 200


def linear_part(
    subject: Subject, record: Record, pause: Pause
) -> tuple[Findings, Covariance | None]:
    appraisal, covariance = appraise(subject, pause)
    earlier = (
        *record.other_optima,
        *(record.uncertainty.outlying_fits if record.uncertainty else ()),
    )
    candidates = [subject.x, *(each.x for each in earlier)]
    appraisal = with_other_fits(appraisal, covariance, candidates, ASKED, pause)
    rank = covariance.information.rank if covariance else subject.estimated
    goodness = Goodness(subject, rank)
    found = Findings(
        **dict(appraisal),
        format=1,
        fit=record.identity,
        cost=record.cost,
        criteria=criteria(subject, record.weighting),
        correlations=_correlations(covariance) if covariance else None,
        experiments=goodness.by_experiment(),
        observables=goodness.by_observable(),
        curves=goodness.by_curve(),
        bands=bands(covariance, appraisal, pause) if covariance else (),
    )
    return found, covariance


def with_refits(
    linear: Findings,
    subject: Subject,
    covariance: Covariance | None,
    refits: Refits,
    seed: int,
    sparsity: float,
    unfinished: int,
) -> Findings:
    if reached := [np.array(each.x) for _, each in sorted(refits.searches.items()) if each]:
        only_those = replace(ASKED, guessing=0.0)
        linear = with_other_fits(
            linear, covariance, [subject.x, *reached], only_those, lambda: None
        )
    profiles = _profiles(subject, refits)
    parameters = {
        name: _profiled(estimate, profiles[name], covariance.information.idle[j])
        if covariance and name in profiles
        else estimate
        for j, (name, estimate) in enumerate(linear.parameters.items())
    }
    parameters = qualified(parameters, linear.other_optima, linear.outlying_fits)
    scores = _scores(subject, refits, sparsity)
    changes: dict[str, Any] = {
        "parameters": parameters,
        "combinations": tuple(
            each
            for each in linear.combinations
            if not any(parameters[name].identifiable for name in each.parameters)
        ),
        "profiles": profiles,
        "bootstrap": _bootstrap(covariance, refits, parameters)
        if covariance and refits.replicates
        else None,
        "seeds": _seeds(subject, refits, seed, scores) if refits.searches else None,
        "left_out": {subject.experiments[i]: each for i, each in sorted(refits.left_out.items())},
        "better": _better(subject, linear, refits, seed, scores),
        "unfinished": unfinished,
    }
    return linear.model_copy(update=changes)


def _correlations(covariance: Covariance) -> Correlations:
    chosen = np.flatnonzero(~covariance.information.redundant & (covariance.se > 0))
    scaled = covariance.information.root[chosen]
    scaled /= covariance.se[chosen, None]
    strongest = np.zeros(len(chosen))
    for rows, block in chunks(scaled):
        sizes = np.abs(covariance.whitened(block) @ scaled[: rows.stop].T)
        np.fill_diagonal(sizes[:, rows], 0.0)
        strongest[rows] = sizes.max(axis=1)
        strongest[: rows.stop] = np.maximum(strongest[: rows.stop], sizes.max(axis=0))
    kept = np.sort(np.argsort(-strongest, kind="stable")[:MOST_CORRELATED])
    matrix = np.clip(covariance.whitened(scaled[kept]) @ scaled[kept].T, -1, 1)
    np.fill_diagonal(matrix, 1.0)
    names = tuple(covariance.subject.box.names[j] for j in chosen[kept])
    return Correlations(names=names, matrix=matrix.round(6).tolist())


def _profiles(subject: Subject, refits: Refits) -> dict[str, Profile]:
    found = {}
    for j, name in enumerate(subject.box.names):
        low, high = refits.branches.get(2 * j), refits.branches.get(2 * j + 1)
        if low and high:
            values, costs = zip(*sorted({*low.points, *high.points}), strict=True)
            found[name] = Profile(
                values=values,
                costs=costs,
                limit=low.limit,
                lower=low.end,
                upper=high.end,
                remarks=tuple(each.remark for each in (low, high) if each.remark),
            )
    return found


def _profiled(estimate: Estimate, profile: Profile, is_idle: bool) -> Estimate:
    ends = Interval(se=estimate.se, lower=profile.lower, upper=profile.upper)
    found = Estimate.between(estimate.value, ends, "profile")
    if estimate.verdict != "redundant" or (is_idle and found.identifiable):  # as a threshold is
        return found
    # A refit can lose a valley, so no profile overrules a valley that the rank has shown.
    return estimate if found.identifiable else found.model_copy(update={"verdict": "redundant"})


def _bootstrap(
    covariance: Covariance, refits: Refits, estimates: Mapping[str, Estimate]
) -> Bootstrap:
    """Refits stay near the fit wherever the cost is flat, which must not pass for precision."""
    subject, box = covariance.subject, covariance.subject.box
    samples = np.array([each.x for _, each in sorted(refits.replicates.items()) if each])
    se, ends = np.full(len(box), np.nan), np.full((2, len(box)), np.nan)
    if len(samples) > 1:
        se = np.std(samples, axis=0, ddof=1)
    if len(samples) >= FEWEST_REPLICATES:
        levels = [(1 - LEVEL) / 2, 0.5, (1 + LEVEL) / 2]
        low, middle, high = np.quantile(samples, levels, axis=0, method="weibull")
        # Replicates take the estimated noise for the true one, so widen as Student's t does.
        wider = stdtrit(covariance.dof, levels[2]) / ndtri(levels[2])
        with np.errstate(all="ignore"):
            ends = np.array([low, high])
            ends = np.where(
                box.log, middle * (ends / middle) ** wider, middle + wider * (ends - middle)
            )
        margin = 1e-9 * np.abs(ends - middle)  # for rounding, where an end is a bound
        ends[(ends <= box.lower + margin) | (ends >= box.upper - margin)] = np.nan
    fixed, found = has_fixed_prior(subject), {}
    for j, (name, own) in enumerate(estimates.items()):
        known = {"se": own.verdict in ("determined", "ambiguous", "one-sided")}
        known |= {"lower": own.lower is not None, "upper": own.upper is not None}
        values = zip(known, (se[j], *ends[:, j]), strict=True)
        found[name] = Interval(
            **{k: v if known[k] and np.isfinite(v) and not fixed[j] else None for k, v in values}
        )
    failed = len(refits.replicates) - len(samples)
    return Bootstrap(refits=len(samples), failed=failed, parameters=found)


def _scores(subject: Subject, refits: Refits, sparsity: float) -> dict[int | None, float]:
    """Return what searches compete on, by their numbers. None is the fit itself."""
    minima = {None: LocalMinimum.of(subject.x, subject.cost)} | refits.searches
    reached = {number: each for number, each in minima.items() if each}
    if not (sparsity and refits.searches):
        return {number: each.cost for number, each in reached.items()}
    priced = Priced(subject.objective, sparsity).assess(np.array([s.x for s in reached.values()]))
    return dict(zip(reached, priced.costs.tolist(), strict=True))


def _seeds(
    subject: Subject, refits: Refits, seed: int, scores: Mapping[int | None, float]
) -> Seeds:
    numbers = sorted(refits.searches)
    minima = [refits.searches[number] for number in numbers]
    reached = [each for each in minima if each]
    lowest = min(scores.values())
    spreads = np.quantile([subject.x, *(each.x for each in reached)], [0, 0.5, 1], axis=0).T
    return Seeds(
        seeds=tuple(task_seed(seed, "searches", number) for number in numbers),
        costs=tuple(each.cost if each else None for each in minima),
        agreeing=sum(
            not beats(subject.objective, lowest, scores[n]) for n in numbers if n in scores
        ),
        parameters={
            name: Spread(lowest=low, median=middle, highest=high)
            for name, (low, middle, high) in zip(subject.box.names, spreads, strict=True)
        },
    )


def _better(
    subject: Subject,
    linear: Findings,
    refits: Refits,
    seed: int,
    scores: Mapping[int | None, float],
) -> Better | None:
    names = subject.box.names
    found = [(b.better, f"the profile of {names[n // 2]}") for n, b in refits.branches.items()]
    for each in (*linear.other_optima, *linear.outlying_fits):
        found.append((LocalMinimum.of(each.x, each.cost), "the look for other optima"))
    found = [(s, by) for s, by in found if s and beats(subject.objective, s.cost, subject.cost)]
    best = min(scores, key=scores.__getitem__)
    if best is not None and beats(subject.objective, scores[best], scores[None]):
        found.append((refits.searches[best], f"seed {task_seed(seed, 'searches', best)}"))
    cost, source, x = min(((s.cost, by, s.x) for s, by in found if s), default=(np.inf, "", ()))
    if not x:
        return None
    return Better(cost=cost, parameters=dict(zip(names, x, strict=True)), found_by=source)
