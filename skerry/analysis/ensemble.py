"""Good fits that differ as much as the data allow, by randomised maximum likelihood.

Each member is fitted to the best fit plus new noise, under a weak pull toward a random point of the
bounds. The noise spreads what the data determine, and the pull spreads what they do not, which a
bootstrap would leave at the best fit. For a linear model, the members have the covariance of the
posterior under a normal prior that is as wide as the bounds.

A refit can stop short, as against the edge of a strain's stability. It would then claim too much,
so its predictions go the rest of the way linearly.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skerry.analysis.noise_level import NoiseLevel
from skerry.analysis.refit import AnchoredFit, anchored_refit
from skerry.analysis.refits import Member
from skerry.analysis.resampling import has_fixed_prior, resampled
from skerry.analysis.subject import Subject
from skerry.models.core.arrays import Floats
from skerry.models.core.box import UNIFORM_PRECISION
from skerry.models.likelihood.priors import Priors
from skerry.models.study.description import Prior

ONWARD = 0.004  # of the rest of a member's way, over which its predictions are differenced
_SHORT = 0.02  # variances for each parameter: a member that could gain more has stopped short
_EASING = 30.0  # from one pull to the next
_NARROW = 1e-4  # of the squared signal: under a weaker pull, steps crawl along a bent valley


def member(
    subject: Subject, optima: Sequence[Floats], noise: NoiseLevel, number: int, seed: int
) -> Member | None:
    """Members are dealt out to the best fit and its other `optima`. None is a failure."""
    rng, starts = np.random.default_rng(seed), [subject.x, *optima]
    centre = _with_normal_priors(subject.at(starts[number % len(starts)]))
    doubt = noise.dof / rng.chisquare(noise.dof)  # which makes Student's t of an estimated noise
    objective = resampled(centre, noise.scatter * doubt, rng)
    anchor, pull = rng.random(len(subject.x)), UNIFORM_PRECISION * noise.scale

    def along(pulls: Floats) -> AnchoredFit:
        x = centre.x
        for each in pulls:
            x = (found := anchored_refit(objective, x, subject.pruned, anchor, each)).x
        return found

    found = along(np.array([pull]))
    # Very exact data leave narrow valleys. A strong pull widens them, and is then eased.
    if (stages := int(np.log(_NARROW * subject.signal**2 / pull) / np.log(_EASING))) > 0:
        eased = along(pull * _EASING ** np.arange(stages, -1, -1))
        found = min(found, eased, key=lambda each: each.score)
    if not np.isfinite([found.score, cost := subject.at(found.x).cost]).all():
        return None
    if found.promise < _SHORT * (len(found.x) + 10) * noise.scale:
        return Member(x=found.x.tolist(), cost=cost)
    onward = subject.box.from_unit(subject.box.to_unit(found.x) + ONWARD * found.remainder)
    onward = np.where(subject.pruned, 0.0, onward)
    return Member(x=found.x.tolist(), cost=cost, onward=tuple(onward.tolist()))


def _with_normal_priors(subject: Subject) -> Subject:
    """Replace each prior that cannot be redrawn by the normal one of its curvature at the fit."""
    likelihood, box, fixed = subject.likelihood, subject.box, has_fixed_prior(subject)
    if likelihood is None or not fixed.any():
        return subject
    priors = [each for each in likelihood.priors if not fixed[box.names.index(each.parameter)]]
    # The pull itself stands for a prior that is flat on the parameter's scale.
    sloped = [p for p in likelihood.priors if p not in priors and p.distribution != "log-uniform"]
    curved = Priors(sloped, box)
    for j, slope in zip(curved.parameters, curved.rows(subject.x, False)[1], strict=True):
        priors.append(Prior(box.names[j], "normal", (subject.x[j], 1 / slope)))
    changed = subject.objective.with_data(subject.data, replace(likelihood, priors=tuple(priors)))
    return replace(subject, objective=changed)
