"""Refits to other data: simulated ones, or all but one experiment's."""

from dataclasses import replace

import numpy as np

from skerry.analysis.goodness import normal_scores
from skerry.analysis.information import Information
from skerry.analysis.refit import refit
from skerry.analysis.refits import LocalMinimum
from skerry.analysis.subject import Subject, displaced
from skerry.models.core.arrays import Bools, Floats, Ints
from skerry.models.objectives.calibration import Calibration
from skerry.models.study.description import Measurements, Prior, rows_of
from skerry.runs.findings import LeftOut

# Priors whose first two arguments are a location and a width, and how their noise is drawn.
_SHIFTED = {
    "normal": "normal",
    "log-normal": "normal",
    "laplace": "laplace",
    "log-laplace": "laplace",
}


def replicate(subject: Subject, scatter: Floats, rng: np.random.Generator) -> LocalMinimum | None:
    return LocalMinimum.of(*refit(resampled(subject, scatter, rng), subject.x, subject.pruned))


def resampled(subject: Subject, scatter: Floats, rng: np.random.Generator) -> Calibration:
    """Replace the data by the fit plus new noise, whose variances in units of sd are `scatter`."""
    data, likelihood = subject.data, subject.likelihood
    noise = rng.standard_normal(len(scatter))
    if likelihood:
        noise = np.where(likelihood.laplace, rng.laplace(size=len(noise)), noise)
    noise *= np.sqrt(scatter) * subject.sd
    value = displaced(subject.predicted, noise, subject.log_base)
    if likelihood:
        value, censored = _censor(value, data, likelihood.censored)
        priors = tuple(_redrawn(prior, subject, rng) for prior in likelihood.priors)
        likelihood = replace(likelihood, censored=censored, priors=priors)
    return subject.objective.with_data(replace(data, value=value), likelihood)


def _censor(value: Floats, data: Measurements, censored: Ints) -> tuple[Floats, Ints]:
    """Apply each row's own limit or, if it has none, the laxest of its observable's."""
    now = np.zeros_like(censored)
    for side in (-1, 1):
        laxest = np.full(data.observable.max() + 1, np.nan)
        np.fmax.at(laxest, data.observable[censored == side], side * data.value[censored == side])
        limit = np.where(censored == side, data.value, side * laxest[data.observable])
        beyond = side * (value - limit) > 0
        value, now = np.where(beyond, limit, value), np.where(beyond, side, now)
    return value, now


def _redrawn(prior: Prior, subject: Subject, rng: np.random.Generator) -> Prior:
    """Treat a prior as one more measurement. Left alone, it would seem to have no error."""
    if prior.distribution not in _SHIFTED:
        return prior
    value = subject.x[subject.box.names.index(prior.parameter)]
    centre = {"linear": np.positive, "log": np.log, "log10": np.log10}[prior.scale](value)
    centre = np.log(centre) if prior.distribution.startswith("log-") else centre
    width = prior.arguments[1]
    return replace(
        prior, arguments=(getattr(rng, _SHIFTED[prior.distribution])(centre, width), width)
    )


def has_fixed_prior(subject: Subject) -> Bools:
    """Tell which parameters have a prior that replicates do not redraw."""
    priors = subject.likelihood.priors if subject.likelihood else ()
    fixed = {p.parameter for p in priors if p.distribution not in (*_SHIFTED, "uniform")}
    return np.array([name in fixed for name in subject.box.names])


def leave_out(subject: Subject, experiment: int, redundant: Bools) -> LeftOut:
    """`redundant` are the parameters that even all the data do not determine."""
    own = subject.data.experiment == experiment
    likelihood = subject.likelihood and rows_of(subject.likelihood, ~own)
    fit = subject.objective.with_data(rows_of(subject.data, ~own), likelihood)
    others = replace(subject, objective=fit)
    x, _ = refit(others.objective, subject.x, subject.pruned)
    information = Information.of(others)
    borrowed = np.flatnonzero(information.redundant & ~redundant) if information else ()
    scored = own & subject.observed
    fitted, predicted = (
        float(np.sqrt(np.sum(normal_scores(each)[scored] ** 2) / max(scored.sum(), 1)))
        for each in (subject, subject.at(x))
    )
    return LeftOut(
        measurements=int(scored.sum()),
        fitted_rms=fitted,
        predicted_rms=predicted if np.isfinite(predicted) else None,
        borrowed=tuple(subject.box.names[j] for j in borrowed),
    )
