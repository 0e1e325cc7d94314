"""Differential evolution that adapts to its successes (SHADE; Tanabe and Fukunaga 2013)."""

from dataclasses import dataclass, field, replace

import numpy as np

from skerry.islands.core.evaluator import Evaluator
from skerry.islands.core.residents import Residents
from skerry.islands.core.settings import DeSettings
from skerry.islands.core.stored import stored
from skerry.islands.evolution.algorithm import Algorithm
from skerry.islands.evolution.memory import NARROW, Headway, Memory
from skerry.models.core.arrays import Floats, Ints

_HISTORY = 6  # generations
_SCATTER = 0.1  # of factors and rates about a remembered mean
_BATCH = 32  # children that share a cutoff


@stored("factors rates archive headway")
@dataclass(frozen=True, eq=False)
class Successes(Memory):
    """What has worked for differential evolution."""

    factors: Floats  # the mean successful scale factor of each recent generation
    rates: Floats  # the same for crossover rates
    archive: Floats  # (points, parameters) in the unit cube: parents that were beaten
    headway: Headway = field(default_factory=Headway)


class De(Algorithm):
    """Each individual has one child, which takes its place unless it is worse."""

    settings: DeSettings
    memory: Successes | None

    def initialise(self, evaluator: Evaluator, rng: np.random.Generator) -> Residents:
        """Draw founders, and forget earlier successes."""
        neutral = np.full(_HISTORY, 0.5)
        self.memory = Successes(neutral, neutral, np.empty((0, len(evaluator.box))))
        return evaluator.evaluate(evaluator.sample(self.settings.population, rng)).sorted()

    def breed(
        self, population: Residents, evaluator: Evaluator, rng: np.random.Generator
    ) -> Residents:
        """Return the winner of each contest between a parent and its child."""
        assert self.memory
        old, box, (size, n) = self.memory, evaluator.box, population.x.shape
        # Natives breed among themselves while they can, or one immigrant would draw them all.
        kin = np.flatnonzero(~population.foreign | ((~population.foreign).sum() < 3))
        factors, rates = _controls(old, size, rng)
        unit = box.to_unit(population.x)
        mutants = unit + factors[:, None] * self._directions(population, unit, kin, old, rng)
        mutants = np.where(mutants < 0, unit / 2, np.where(mutants > 1, (unit + 1) / 2, mutants))
        crossed = rng.random((size, n)) < rates[:, None]
        crossed[np.arange(size), rng.integers(n, size=size)] = True
        x = np.where(crossed, box.from_unit(mutants), population.x)

        # Parents are sorted, so a child that is worse than the last of its batch cannot win.
        batches = [slice(first, first + _BATCH) for first in range(0, size, _BATCH)]
        costs = np.concatenate(
            [
                evaluator.vary(population[b], x[b], float(population.cost[b][-1])).cost
                for b in batches
            ]
        )
        evaluator.spend(2e-4 + 2.5e-8 * x.size)
        won, better = costs <= population.cost, costs < population.cost
        x, costs = np.where(won[:, None], x, population.x), np.minimum(costs, population.cost)

        gains = population.cost[better] - costs[better]
        new = _remembered(old, factors[better], rates[better], gains) if better.any() else old
        archive = np.concatenate([old.archive, unit[better & ~population.foreign]])
        collapsed = bool(np.ptp(unit[kin], axis=0).max() < NARROW)
        self.memory = replace(
            new,
            archive=archive[rng.permutation(len(archive))[:size]],
            headway=old.headway.after(np.sort(costs[kin]), 50 + n, collapsed),
        )
        return replace(population, x=x, cost=costs).sorted()

    def rows(self, parameters: int) -> tuple[int, int]:
        return 2 * self.settings.population, self.settings.population  # with its archive

    def _directions(
        self, everyone: Residents, unit: Floats, kin: Ints, old: Successes, rng: np.random.Generator
    ) -> Floats:
        """Current-to-pbest/1: toward one of the best, plus the difference of two others."""
        size, count = len(everyone), len(kin)
        top = rng.uniform(2, max(2, self.settings.best_share * count), size).round()
        viable = max(1, int(np.isfinite(everyone.cost[kin]).sum()))
        ranks = (rng.random(size) * np.minimum(top, viable)).astype(np.int64)
        best = np.where(everyone.foreign, np.minimum(ranks, everyone.viable - 1), kin[ranks])
        # Each draw skips those before it, so that the three individuals differ.
        own = np.minimum(np.searchsorted(kin, np.arange(size)), count - 1)
        first = rng.integers(count - 1, size=size)
        first += first >= own
        second = rng.integers(count + len(old.archive) - 2, size=size)
        second += second >= np.minimum(own, first)
        second += second >= np.maximum(own, first)
        donors = np.concatenate([unit[kin], old.archive])
        return np.asarray(unit[best] - unit + donors[first] - donors[second])


def _controls(memory: Successes, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Draw each child's scale factor (Cauchy, if positive) and crossover rate (normal)."""
    slots = rng.integers(_HISTORY, size=count)
    centres = memory.factors[slots]
    angles = rng.uniform(np.arctan(-centres / _SCATTER), np.pi / 2)
    rates = memory.rates[slots] + _SCATTER * rng.standard_normal(count)
    return np.minimum(centres + _SCATTER * np.tan(angles), 1.0), np.clip(rates, 0.0, 1.0)


def _remembered(old: Successes, factors: Floats, rates: Floats, gains: Floats) -> Successes:
    """Replace the oldest means with those of this generation's winners.

    The paper weights them by their gains. Costs here span many decades, and a failed parent's is
    infinite, so one gain would outweigh the rest. Their ranks serve instead.
    """
    weights = 1.0 + np.argsort(np.argsort(gains, kind="stable"))
    factor = weights @ factors**2 / (weights @ factors)  # Lehmer's mean, which favours long steps
    return replace(
        old,
        factors=np.append(old.factors[1:], factor),
        rates=np.append(old.rates[1:], weights @ rates / weights.sum()),
    )
