"""When an island refines individuals, and when it draws a new population."""

import numpy as np

from skerry.islands.core.population import Population
from skerry.islands.core.report import Found
from skerry.islands.core.residents import Residents
from skerry.islands.local.search import LocalSearch
from skerry.islands.policy.seeding import founders, scored
from skerry.islands.state import Island, RestartState
from skerry.models.core.arrays import Floats, Ints


class RestartPolicy:
    """Runs any local search within a generation, and restarts an algorithm that is exhausted."""

    def __init__(self, home: Island, search: LocalSearch | None) -> None:
        self.home, self._search, self.found = home, search, Found()

    def begin(self, starts: Floats) -> None:
        """Make the island's first population, which includes the user's starts."""
        self._populate(0, starts)

    def restart(self) -> None:
        """Make its next, which does not."""
        self._populate(self.home.restart.number + 1, np.empty((0, len(self.home.box))))

    def welcome(self, immigrants: Population) -> None:
        """Hear of those that were admitted."""
        self.home.algorithm.learn(immigrants)

    def select(self, pool: Residents) -> Residents:
        """Choose starts for the local search from a generation's pool, if that is due."""
        home, settings = self.home, self.home.settings.climb
        if self._search is None or home.generations % settings.interval:
            return pool
        rows = home.algorithm.starts(pool, settings.count, home.rng)
        ends = self._search.minimise(pool[rows], home.rng)
        home.algorithm.learn(ends[(ends.cost < pool.cost[rows]) & ~ends.foreign].plain())
        return adopt(pool, rows, ends)

    def refine(self) -> bool:
        """Do what is due between generations, and say whether the epoch can go on."""
        if self.home.algorithm.exhausted and not len(self.home.restart.waiting):
            self.home.note(over=True)
        return True

    def recover(self) -> None:
        """Look elsewhere when every individual has failed, which tells breeding nothing."""
        home = self.home
        draws = home.evaluator.sample(len(home.population), home.rng)
        home.population = home.evaluator.evaluate(draws).sorted()

    def _populate(self, number: int, starts: Floats) -> Residents:
        """Return the starts that can be simulated."""
        best = self.home.evaluator.best
        seeds = scored(starts, self.home.evaluator, self.home.rng)
        return self._found(number, seeds[: seeds.viable], best)

    def _found(self, number: int, seeds: Residents, best: Population) -> Residents:
        """Return the seeds that have a place. The earlier `best` stays on, as a foreigner."""
        home = self.home
        home.population, seeds = founders(home.algorithm, seeds, home.evaluator, home.rng)
        home.restart = RestartState(number, seeds.x[:0], seeds[:0], known=float(best.cost[0]))
        if np.isfinite(best.cost[0]):
            home.population = Residents.join(
                [Residents.arriving(best), home.population[:-1]]
            ).sorted()
        return seeds


def adopt(pool: Residents, rows: Ints, ends: Residents) -> Residents:
    """Move each of `rows` to where its best local search ended, and sort the pool again."""
    order = np.argsort(ends.cost, kind="stable")
    moved, first = np.unique(rows[order], return_index=True)
    others = np.delete(np.arange(len(pool)), moved)
    return Residents.join([ends[order[first]], pool[others]]).sorted()
