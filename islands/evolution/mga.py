"""The Modified Genetic Algorithm. Section numbers are those of its paper."""

from dataclasses import replace

import numpy as np

from skerry.islands.core.evaluator import Evaluator
from skerry.islands.core.residents import Residents
from skerry.islands.core.settings import MgaSettings
from skerry.islands.evolution.algorithm import Algorithm
from skerry.islands.evolution.chromosome import crossover_masks, decode, encode, mutate
from skerry.islands.evolution.selection import biased_ranks, distinct_biased_ranks
from skerry.models.core.arrays import Floats, Ints
from skerry.models.core.box import Box


class Mga(Algorithm):
    """Rank selection, with crossover and mutation of binary chains."""

    settings: MgaSettings

    def initialise(self, evaluator: Evaluator, rng: np.random.Generator) -> Residents:
        """Draw until enough candidates pass the cut-off (2.2).

        The paper has no limit on draws. At ours, the best of the rest fill the empty places.
        """
        size, wanted = self.settings.population, self.settings.initial_cutoff
        bar = np.finfo(np.float64).max if wanted is None else wanted
        kept = evaluator.evaluate(evaluator.sample(size, rng))
        for _ in range(self.settings.initial_rounds - 1):
            worst = float(kept.cost.max())
            if worst <= bar:
                break
            pool = Residents.join([kept, evaluator.vary(kept, evaluator.sample(size, rng), worst)])
            # All who pass tie, so the first to be drawn stay.
            kept = pool[np.argsort(np.maximum(pool.cost, bar), kind="stable")[:size]]
        return kept.sorted()

    def breed(
        self, population: Residents, evaluator: Evaluator, rng: np.random.Generator
    ) -> Residents:
        """Add the temporal population (2.4), whose parents come from the first selection (2.8)."""
        count = self.settings.offspring or self.settings.population
        pairs = (count + 1) // 2
        ranks = biased_ranks(population.viable, 2 * pairs, self.settings.parent_bias, rng)
        parents = population[ranks]  # row i mates with row i + pairs
        x = self._recombine(parents.x, evaluator.box, rng)
        parents = replace(parents, foreign=parents.foreign | np.roll(parents.foreign, pairs))
        cutoff = float(population.cost[-1]) if self.settings.reject_worse else np.inf
        children = evaluator.vary(parents[:count], x[:count], cutoff)
        return Residents.join([population, children]).sorted()

    def starts(self, pool: Residents, count: int, rng: np.random.Generator) -> Ints:
        """Make the second selection, which may repeat an individual."""
        return biased_ranks(pool.viable, count, self.settings.climber_bias, rng)

    def survivors(self, pool: Residents, rng: np.random.Generator) -> Residents:
        """Make the third selection, which takes nobody twice, and failures only to fill up."""
        size, elites, viable = self.settings.population, self.settings.elites, pool.viable
        if viable <= size:
            return pool[:size]
        # The natives have elites of their own, or better immigrants would take those places.
        reserved = np.arange(viable) < elites
        reserved[np.flatnonzero(~pool.foreign[:viable])[:elites]] = True
        return pool[distinct_biased_ranks(reserved, size, self.settings.survivor_bias, rng)]

    def rows(self, parameters: int) -> tuple[int, int]:
        return self.settings.population, self.settings.offspring or self.settings.population

    def _recombine(self, x: Floats, box: Box, rng: np.random.Generator) -> Floats:
        """Code, cross, mutate and decode (2.5, 2.6). The code spans the bounds exactly (2.7)."""
        bits, gray, rate = self.settings.bits, self.settings.gray, self.settings.mutation_rate
        pairs = len(x) // 2
        own = encode(box.to_unit(x), bits, gray)
        mate = np.roll(own, pairs, axis=0)
        masks = crossover_masks(pairs, len(box), bits, self.settings.crossover_points, rng)
        genes = own ^ ((own ^ mate) & np.tile(masks, (2, 1)))
        if rate is None:
            rate = min(0.5, 2 / (bits * len(box)))
        genes = mutate(genes, bits, rate, rng)
        children = box.from_unit(decode(genes, bits, gray))
        # An intact gene keeps its exact value, or the grid would undo each hill-climb.
        np.copyto(children, np.roll(x, pairs, axis=0), where=genes == mate)
        np.copyto(children, x, where=genes == own)
        return children
