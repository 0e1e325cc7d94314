"""Finds where a posterior has its mass, before any chain starts.

An optimum that fits clearly worse than the best may still hold a fair share, if it is wide. So this
looks further than a fit's own list of other optima.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from skerry.analysis.mcmc.density import Density
from skerry.analysis.mcmc.mixture import Mixture
from skerry.analysis.refit import Allowance, refit
from skerry.analysis.symmetries import images
from skerry.models.core.arrays import Floats
from skerry.models.core.errors import InputError
from skerry.models.objectives.calibration import Pause

_RISE = 15.0  # of the energy, beyond which no width is taken to make up for a worse fit
_SLIGHT = 1e-5  # of the greatest mass
_WITHIN = 4.0  # the squared distance at which a known mode stands for a point too
_MOST, _MOST_ENTRIES = 48, 4_000_000  # modes, and entries of their covariances
_FEW = 200  # parameters, beyond which a guess is not worth a refit
_DRAWS, _BATCH, _WORK = 32, 16, 2.0


def modes(
    density: Density, known: Sequence[Floats], rng: np.random.Generator, pause: Pause
) -> Mixture:
    """Return Laplace's approximation around the fit, the `known` fits and others like them."""
    subject, finder = density.subject, _Finder(density, pause)
    for x in (subject.x, *known):
        finder.take(x)
    if not finder.found:
        raise InputError("The model has no finite derivatives at the fit, so it cannot be sampled.")
    if len(density.box) <= _FEW:
        finder.guess(density.parameters(rng.random((_DRAWS, len(density.box)))))
    masses = np.array(finder.log_masses)
    weights = np.exp(masses - masses.max())
    kept = [each for each, weight in zip(finder.found, weights, strict=True) if weight > _SLIGHT]
    means = np.concatenate([each.means for each in kept])
    covariances = np.concatenate([each.covariances for each in kept])
    return Mixture.of(weights[weights > _SLIGHT], means, covariances)


def around(density: Density, unit: Floats) -> Mixture | None:
    """Return the one component that the derivatives give at a point."""
    covariance = density.covariance(unit)
    return None if covariance is None else Mixture.of(np.ones(1), unit[None], covariance[None])


@dataclass
class _Finder:
    """Its work is counted, so what it finds depends on the seed alone."""

    density: Density
    pause: Pause
    found: list[Mixture] = field(default_factory=list)
    log_masses: list[float] = field(default_factory=list)

    def take(self, x: Floats) -> None:
        self.pause()
        unit = self.density.unit(x)
        if self._is_new(x) and (mode := around(self.density, unit)):
            # A prior may be 0 on a bound itself.
            energy = self.density.energies(np.clip(unit, 1e-12, 1 - 1e-12)[None])[0]
            if np.isfinite(energy):
                self.found.append(mode)
                self.log_masses.append(float(mode.log_volumes[0] - energy))

    def guess(self, draws: Floats) -> None:
        """Refit from the symmetric images of the best, from random points, and from more images."""
        subject = self.density.subject
        self._refit_from(images(subject.box, subject.x), Allowance(_WORK / 2), np.inf)
        self._refit_from(draws, Allowance(_WORK), np.inf)
        allowance = Allowance(_WORK / 2)
        for mode in islice(self.found, 1, None):  # which grows meanwhile
            others = images(subject.box, self.density.parameters(mode.means[0]))
            self._refit_from(others, allowance, self.density.cost_above(_RISE))

    def _refit_from(self, starts: Iterable[Floats], allowance: Allowance, cutoff: float) -> None:
        subject, limit = self.density.subject, self.density.cost_above(_RISE)
        rest, scored, spare = iter(starts), list[tuple[float, Floats]](), allowance.left / 2
        while allowance.left > spare and (rows := list(islice(rest, _BATCH))):
            self.pause()
            batch = np.where(subject.pruned, 0.0, rows)
            scores = subject.objective.survey(batch, cutoff)
            allowance.left -= scores.work
            scored += zip(scores.costs.tolist(), batch, strict=True)
        for cost, x in sorted(scored, key=lambda each: each[0])[:_DRAWS]:
            if cost < np.inf and allowance.left > 0 and self._is_new(x):
                x, cost = refit(subject.objective, x, subject.pruned, self.pause, allowance, limit)
                if cost <= limit:
                    self.take(x)

    def _is_new(self, x: Floats) -> bool:
        unit = self.density.unit(x)[None]
        has_room = len(self.found) < min(_MOST, max(4, _MOST_ENTRIES // unit.size**2))
        return has_room and all(each.distances(unit)[0, 0] > _WITHIN for each in self.found)
