"""Decides where an island's Levenberg-Marquardt climbs begin, and when it starts afresh.

Each life of an island has one independent climb, from its own founders. Later ones begin at
what evolution has made of that summit and of immigrants, but never near a known point, since
they would only end there again. When they stop gaining, the life is over.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from skerry.islands.algorithm import Algorithm
from skerry.islands.climb import Climber, Stage
from skerry.islands.residents import Residents
from skerry.islands.seeding import spread
from skerry.islands.settings import ClimbSettings
from skerry.islands.state import Life
from skerry.models.arrays import Floats

_NEAR = 0.1  # root mean square, in the part of the unit cube from which founders are drawn
_MEMORY = 24  # visited points


@dataclass
class Expeditions:
    """One epoch's climbing."""

    climber: Climber
    settings: ClimbSettings
    life: Life
    summits: list[float] = field(default_factory=list)
    independent: list[bool] = field(default_factory=list)
    underway: float = np.inf  # the cost reached by an unfinished climb

    def visit(self, x: Floats) -> None:
        """Mark points from which no climb need begin."""
        visited = np.concatenate([self.life.visited, self.climber.objective.box.to_unit(x)])
        self.life = replace(self.life, visited=visited[-_MEMORY:])

    def choose(self, pool: Residents, algorithm: Algorithm, rng: np.random.Generator) -> None:
        """Let the algorithm select starts, among the individuals that are somewhere new."""
        life, box = self.life, self.climber.objective.box
        if life.over:
            return
        eligible = np.isfinite(pool.cost) & (~pool.foreign | bool(life.climbs))
        unit = box.to_unit(pool.x)
        for point in life.visited if life.climbs else ():
            eligible &= np.mean((unit - point) ** 2, axis=1) > (_NEAR * spread(len(box), 0)) ** 2
        if not eligible.any():
            self.life = replace(life, over=True)
            return
        rows = np.unique(algorithm.climbers(pool[eligible], self.settings.count, rng))
        self.life = replace(life, waiting=pool[eligible][rows])

    def pursue(self, population: Residents, budget: float, rng: np.random.Generator) -> Residents:
        """Climb from the waiting starts until the budget is spent. Summits join the population."""
        climber, evaluator = self.climber, self.climber.evaluator
        while len(self.life.waiting) and evaluator.tally.work < budget:
            life, start = self.life, self.life.waiting[:1]
            climb = life.climb or climber.begin(start.x[0], rng)
            climb = climber.advance(climb, float(evaluator.best.cost[0]), budget)
            reached = evaluator.vary(start, climber.position(climb.unit)[None])
            if climb.stage != Stage.DONE:
                self.life, self.underway = replace(life, climb=climb), float(reached.cost[0])
                break
            self._conclude(start, reached)
            if reached.cost[0] < start.cost[0]:
                population = Residents.join([reached, population[:-1]]).sorted()
        return population

    def _conclude(self, start: Residents, summit: Residents) -> None:
        life, cost = self.life, float(min(summit.cost[0], start.cost[0]))
        self.summits.append(cost)
        self.independent.append(not life.climbs)
        gained = self.climber.yardstick.beats(cost, life.record)
        fruitless = 0 if gained else life.fruitless + 1
        self.life = replace(
            life,
            waiting=life.waiting[1:],
            climb=None,
            climbs=life.climbs + 1,
            record=min(life.record, cost),
            fruitless=fruitless,
            over=fruitless >= self.settings.patience and len(life.waiting) == 1,
        )
        self.visit(np.concatenate([start.x, summit.x]))
