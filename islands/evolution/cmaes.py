"""Active CMA-ES, after Hansen's "The CMA evolution strategy: a tutorial"."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from math import exp, log, sqrt

import numpy as np

from skerry.islands.core.evaluator import Evaluator
from skerry.islands.core.population import Population
from skerry.islands.core.residents import Residents
from skerry.islands.core.settings import CmaesSettings
from skerry.islands.core.stored import stored
from skerry.islands.evolution.algorithm import Algorithm
from skerry.islands.evolution.memory import NARROW, Headway, Memory
from skerry.models.core.arrays import Bools, Floats

FULL = 100  # parameters; a full covariance of more takes too many evaluations to learn
GROWTH = 16  # the most by which restarts multiply the offspring
_CONDITION = 1e14  # of the covariance, beyond which rounding rules its short axes
_WIDEST = 0.3  # standard deviation; a longer axis would reach through the mirrors of `_fold`
_BEND = 0.01  # of each range: the curved part of `_fold`. Any more would bend straight valleys
_PERIOD = 2 + 4 * _BEND  # of that map


def offspring(settings: CmaesSettings, parameters: int) -> int:
    """Return the size of a generation before any restart."""
    return settings.offspring or 4 + int(3 * log(max(parameters, 1)))


@stored("offspring mean step covariance scales step_path covariance_path guests axes age headway")
@dataclass(frozen=True, eq=False)
class Distribution(Memory):
    """CMA-ES's normal distribution. With many parameters its covariance is diagonal."""

    offspring: int
    mean: Floats
    step: float
    covariance: Floats  # (parameters, parameters), or only the diagonal
    scales: Floats  # the roots of its eigenvalues, when it was last decomposed
    step_path: Floats
    covariance_path: Floats
    guests: Population  # points found by others, which join the next generation
    axes: Floats | None = None  # the eigenvectors, in columns; None is the parameters' own axes
    age: int = 0  # generations that it has learnt from
    headway: Headway = field(default_factory=Headway)


class Cmaes(Algorithm):
    """Samples a normal distribution, and moves and shapes it by the samples' ranks.

    The population only keeps the best points since the restart, to refine and to send abroad.
    """

    settings: CmaesSettings
    memory: Distribution | None

    def initialise(self, evaluator: Evaluator, rng: np.random.Generator) -> Residents:
        """Draw founders. After a search that was exhausted, double the offspring (IPOP)."""
        n, last = len(evaluator.box), self.memory
        size = offspring(self.settings, n)
        if last:
            size = min(GROWTH * size, last.offspring * (2 if last.headway.exhausted else 1))
        ones, zeros = np.ones(n), np.zeros(n)
        step = self.settings.step * float(evaluator.spread.mean())
        shape = np.eye(n) if n <= FULL else ones
        nobody = Population.of(np.empty((0, n)), np.empty(0))
        self.memory = Distribution(size, zeros, step, shape, ones, zeros, zeros, nobody)
        return evaluator.evaluate(evaluator.sample(self.settings.population, rng)).sorted()

    def rows(self, parameters: int) -> tuple[int, int]:
        distribution = 5 + (2 * parameters if parameters <= FULL else 0)  # with axes and paths
        return self.settings.population + distribution, GROWTH * offspring(
            self.settings, parameters
        )

    def learn(self, found: Population) -> None:
        """Keep the best of these for the next generation, up to a quarter of it."""
        if self.memory and len(found):
            guests = Population.join([self.memory.guests, found]).sorted()
            self.memory = replace(self.memory, guests=guests[: self.memory.offspring // 4])

    def breed(
        self, population: Residents, evaluator: Evaluator, rng: np.random.Generator
    ) -> Residents:
        """Sample a generation and adapt to it. There is no cutoff, as the worst ranks count too."""
        assert self.memory
        old, box, n = self.memory, evaluator.box, len(evaluator.box)
        # The best native, if there is one that can be simulated.
        leader = np.argmin(population.foreign[: population.viable], keepdims=True)
        if not old.age:
            old = replace(old, mean=_unfold(box.to_unit(population.x[leader[0]])))
        count = old.offspring - len(old.guests)
        normal = rng.standard_normal((count, n))
        x = box.from_unit(_fold(old.mean + old.step * _rotate(normal * old.scales, old.axes)))
        children = evaluator.vary(population[leader.repeat(count)], x)
        costs = np.concatenate([children.cost, old.guests.cost])
        if len(old.guests):
            normal = np.concatenate([normal, _injected(box.to_unit(old.guests.x), old)])
        order = np.argsort(costs, kind="stable")
        if viable := int(np.isfinite(costs).sum()):
            new = _adapted(old, normal[order], order >= count, viable)
        else:  # failures have no ranks, so go back to firm ground and tread more lightly
            mean = _nearest(box.to_unit(population.x[leader[0]]), old.mean)
            new = replace(old, mean=mean, step=old.step / 2)
        evaluator.spend(2e-4 + 5e-8 * normal.size)
        if new.axes is not old.axes:
            evaluator.spend(1e-7 * n * n)  # to decompose, at sizes up to FULL
        longest, shortest = float(new.scales.max()), float(new.scales.min())
        collapsed = new.step * longest < NARROW or longest**2 >= _CONDITION * shortest**2
        headway = old.headway.after(np.sort(children.cost), 120 + 30 * n / count, collapsed)
        self.memory = replace(new, guests=old.guests[:0], headway=headway)
        return Residents.join([population, children]).sorted()


@dataclass(frozen=True, eq=False)
class _Rates:
    """The tutorial's default constants, under its names."""

    weights: Floats  # by rank: the parents' sum to 1, and the rest are not positive
    mu_eff: float
    c_sigma: float
    d_sigma: float
    c_c: float
    c_1: float
    c_mu: float


@lru_cache(maxsize=256)
def _rates(n: int, size: int, parents: int) -> _Rates:
    raw = log((size + 1) / 2) - np.log(np.arange(1, size + 1))
    good, bad = raw[:parents], np.minimum(raw[parents:], 0.0)
    mu_eff, mu_bad = (float(w.sum() ** 2 / (w @ w)) for w in (good, bad))
    haste = 1.0 if n <= FULL else (n + 2) / 3  # a diagonal is learnt sooner (Ros and Hansen 2008)
    c_1 = haste * 2 / ((n + 1.3) ** 2 + mu_eff)
    c_mu = min(1 - c_1, haste * 2 * (mu_eff - 1.75 + 1 / mu_eff) / ((n + 2) ** 2 + mu_eff))
    # The last of these limits keeps the covariance positive definite.
    against = min(1 + c_1 / c_mu, 1 + 2 * mu_bad / (mu_eff + 2), (1 - c_1 - c_mu) / (n * c_mu))
    weights = np.concatenate([good / good.sum(), -against * bad / bad.sum()])
    c_sigma = (mu_eff + 2) / (n + mu_eff + 5)
    d_sigma = 1 + c_sigma + 2 * max(0.0, sqrt((mu_eff - 1) / (n + 1)) - 1)
    c_c = (4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n)
    return _Rates(weights, mu_eff, c_sigma, d_sigma, c_c, c_1, c_mu)


def _adapted(old: Distribution, normal: Floats, injected: Bools, viable: int) -> Distribution:
    """Learn from standardised samples, the best first. A failure is never a parent."""
    size, n = normal.shape
    parents, age = min(size // 2, viable), old.age + 1
    r = _rates(n, size, parents)
    steps = _rotate(normal * old.scales, old.axes)
    shift = r.weights[:parents] @ steps[:parents]
    whitened = _rotate(r.weights[:parents] @ normal[:parents], old.axes)

    step_path = _faded(old.step_path, whitened, r.c_sigma, r.mu_eff)
    length = sqrt(step_path @ step_path) / (sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n)))
    steady = length < (1.4 + 2 / (n + 1)) * sqrt(1 - (1 - r.c_sigma) ** (2 * age))
    path = _faded(old.covariance_path, steady * shift, r.c_c, r.mu_eff)

    # An injected point was not drawn from the distribution, so is no evidence against it.
    weights = np.where(injected, np.maximum(r.weights, 0.0), r.weights)
    kept = 1 - r.c_1 * (1 - (not steady) * r.c_c * (2 - r.c_c)) - r.c_mu * weights.sum()
    weights[parents:] *= n / (np.square(normal[parents:]).sum(axis=1) + 1e-300)
    axes, scales = old.axes, old.scales
    if n > FULL:
        covariance = kept * old.covariance + r.c_1 * path**2 + r.c_mu * (weights @ steps**2)
        scales = np.sqrt(np.maximum(covariance, covariance.max() / (2 * _CONDITION)))
    else:
        gained = r.c_1 * np.outer(path, path) + (steps.T * (r.c_mu * weights)) @ steps
        covariance = kept * old.covariance + gained
        if age % max(1, int(0.5 / (n * (r.c_1 + r.c_mu)))) == 0:  # it changes slowly
            values, axes = np.linalg.eigh(covariance)
            scales = np.sqrt(np.maximum(values, values[-1] / (2 * _CONDITION)))
    step = old.step * exp(min(1.0, r.c_sigma / r.d_sigma * (length - 1)))
    if scales.max() * step > _WIDEST and (n > FULL or axes is not old.axes):
        scales = np.minimum(scales, _WIDEST / step)
        covariance = scales**2 if axes is None else (axes * scales**2) @ axes.T
    return replace(
        old,
        mean=old.mean + old.step * shift,
        step=step,
        covariance=covariance,
        scales=scales,
        axes=axes,
        step_path=step_path,
        covariance_path=path,
        age=age,
    )


def _faded(path: Floats, move: Floats, rate: float, mu_eff: float) -> Floats:
    return (1 - rate) * path + sqrt(rate * (2 - rate) * mu_eff) * move


def _rotate(rows: Floats, axes: Floats | None) -> Floats:
    return rows if axes is None else rows @ axes.T


def _injected(unit: Floats, into: Distribution) -> Floats:
    """Standardise outside points, and cut each to the length of a long sample.

    However far away they are, they then cannot upset the adaptation (Hansen 2011, "Injecting
    external solutions into CMA-ES").
    """
    n, steps = len(into.mean), (_nearest(unit, into.mean) - into.mean) / into.step
    normal = (steps if into.axes is None else steps @ into.axes) / into.scales
    longest = sqrt(n) + 2 * n / (n + 2)
    lengths: Floats = np.linalg.norm(normal, axis=1, keepdims=True)
    return normal * (longest / np.maximum(lengths, longest))


def _fold(points: Floats) -> Floats:
    """Map all space into the unit cube, by mirrors just outside it and a parabola at each face.

    The distribution then meets no bounds, and a minimum on a face looks like any smooth one.
    """
    inside = _PERIOD / 2 - np.abs((points + _BEND) % _PERIOD - _PERIOD / 2)
    low, high = np.maximum(2 * _BEND - inside, 0.0), np.maximum(inside - 1, 0.0)
    return np.asarray(inside - _BEND + (low**2 - high**2) / (4 * _BEND))


def _unfold(unit: Floats) -> Floats:
    depth = np.maximum(np.minimum(unit, 1 - unit), 0.0)
    depth = np.where(depth < _BEND, np.sqrt(4 * _BEND * depth) - _BEND, depth)
    return np.where(unit < 0.5, depth, 1 - depth)


def _nearest(unit: Floats, mean: Floats) -> Floats:
    """Of all the points that fold onto `unit`, return the nearest to `mean`."""
    laps, phase = np.divmod(mean + _BEND, _PERIOD)
    inside = _unfold(unit) + _BEND
    return (
        np.asarray(laps * _PERIOD + np.where(2 * phase < _PERIOD, inside, _PERIOD - inside)) - _BEND
    )
