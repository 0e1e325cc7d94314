"""The evolutionary algorithm of the EADRM paper, section 2.2, for any boxed problem."""

import numpy as np

from skerry.islands.core.evaluator import Evaluator
from skerry.islands.core.residents import Residents
from skerry.islands.core.settings import EadrmSettings
from skerry.islands.evolution.algorithm import Algorithm
from skerry.islands.evolution.selection import tournament_winners
from skerry.models.core.arrays import Bools, Floats
from skerry.models.core.box import Box

# A percentage of a value shrinks with the value, but a fraction of the range does not. So that a
# search can still close in, each child's steps are scaled down by up to this many decades.
STEP_DECADES = 3


class Eadrm(Algorithm):
    """Tournaments, whose winners have equal broods of mutants."""

    settings: EadrmSettings

    def initialise(self, evaluator: Evaluator, rng: np.random.Generator) -> Residents:
        """Scatter widely around the start values; draw parameters that have none from the box."""
        settings, box = self.settings, evaluator.box
        x = evaluator.sample(max(settings.initial_population, settings.population), rng)
        given = ~np.isnan(box.start)
        if given.any():
            steps = settings.initial_mutation_size * rng.uniform(-1, 1, x.shape)
            scattered = self._move(box.nominal(), steps, box)
            if settings.mutation == "percent":
                # The sign rule: a sign is drawn once, and percentages never change it.
                flipped = (box.lower < 0) & (box.upper > 0) & (rng.random(x.shape) < 0.5)
                scattered = np.clip(np.where(flipped, -scattered, scattered), box.lower, box.upper)
            np.copyto(x, scattered, where=given)
        founders = evaluator.evaluate(x).sorted()
        return founders[: settings.population] if settings.reject_worse else founders

    def breed(
        self, population: Residents, evaluator: Evaluator, rng: np.random.Generator
    ) -> Residents:
        """Hold tournaments across all families, and give each winner the same size of brood."""
        settings = self.settings
        count = min(settings.tournaments, settings.population // 2)
        winners = tournament_winners(population.viable, count, settings.tournament_size, rng)
        parents = population[np.repeat(winners, settings.population // count - 1)]
        x = self._mutate(parents.x, evaluator.box, rng)
        if settings.reject_worse:
            elders, cutoff = population, float(population.cost[-1])
        else:
            elders, cutoff = population[winners], np.inf
        return Residents.join([elders, evaluator.vary(parents, x, cutoff)]).sorted()

    def rows(self, parameters: int) -> tuple[int, int]:
        return self.settings.population, self.settings.initial_population

    def _mutate(self, x: Floats, box: Box, rng: np.random.Generator) -> Floats:
        steps = self.settings.mutation_size * rng.uniform(-1, 1, x.shape)
        if self.settings.mutation == "range":
            steps *= 10 ** rng.uniform(-STEP_DECADES, 0, (len(x), 1))
        return np.where(self._mutated(len(x), len(box), rng), self._move(x, steps, box), x)

    def _mutated(self, children: int, parameters: int, rng: np.random.Generator) -> Bools:
        """Choose the parameters that change: at least one in each child."""
        rate = self.settings.mutation_rate or float(parameters) ** -rng.random((children, 1))
        chosen = rng.random((children, parameters)) < rate
        clones = np.flatnonzero(~chosen.any(axis=1))
        chosen[clones, rng.integers(parameters, size=len(clones))] = True
        return chosen

    def _move(self, x: Floats, steps: Floats, box: Box) -> Floats:
        """Take steps of at most ±1: the paper's fractions of each value, or of each range."""
        if self.settings.mutation == "percent":
            return np.clip(x * (1 + steps), box.lower, box.upper)
        # Reflecting at the faces makes a step of ±100% uniform over the box, from any start.
        return box.from_unit(1 - np.abs(1 - np.abs(box.to_unit(x) + steps)))
