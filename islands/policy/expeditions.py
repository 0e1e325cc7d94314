"""Decides where an island's Levenberg-Marquardt climbs begin, and when it starts afresh.

A life has *rounds*. A round is a climb from an individual that the algorithm chooses, and then
hops from the best minimum for as long as they gain. The first round owes nothing to other islands.
Later ones begin at what evolution has made of that minimum and of immigrants, but never near a
known point, since they would only end there again. When they stop gaining, the life is over.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from skerry.islands.core.minima import LocalMinimum
from skerry.islands.core.residents import Residents
from skerry.islands.core.settings import ClimbSettings
from skerry.islands.evolution.algorithm import Algorithm
from skerry.islands.local.stages import Stage, StagedLM
from skerry.islands.policy.hops import hop, tethered
from skerry.islands.policy.seeding import spread
from skerry.islands.state import RestartState
from skerry.models.core.arrays import Floats

_NEAR = 0.1  # root mean square, in the part of the unit cube from which founders are drawn
_MEMORY = 24  # visited points
_TETHERED = 0.5  # of rounds, after the first life, begin with a tethered climb
_SHARED = 0.5  # of later rounds hop from the island's best, which may be an immigrant
_DONORS = 4  # the best residents


@dataclass
class Expeditions:
    """One epoch's climbing."""

    climber: StagedLM
    settings: ClimbSettings
    restart: RestartState
    minima: list[float] = field(default_factory=list)  # the best of each round
    independent: list[bool] = field(default_factory=list)
    first_minima: list[float] = field(default_factory=list)  # where each life's first one ended
    ends: list[LocalMinimum] = field(default_factory=list)  # of every climb
    underway: float = np.inf  # the cost reached by an unfinished round

    def visit(self, x: Floats) -> None:
        """Mark points from which no climb need begin."""
        visited = np.concatenate([self.restart.visited, self.climber.objective.box.to_unit(x)])
        self.restart = replace(self.restart, visited=visited[-_MEMORY:])

    def choose(self, pool: Residents, algorithm: Algorithm, rng: np.random.Generator) -> None:
        """Let the algorithm select starts, among the individuals that are somewhere new."""
        life, box = self.restart, self.climber.objective.box
        if life.over:
            return
        eligible = np.isfinite(pool.cost) & (~pool.foreign | bool(life.climbs))
        unit = box.to_unit(pool.x)
        for point in life.visited if life.climbs else ():
            eligible &= np.mean((unit - point) ** 2, axis=1) > (_NEAR * spread(len(box), 0)) ** 2
        if eligible.any():
            rows = np.unique(algorithm.climbers(pool[eligible], self.settings.count, rng))
            self.restart = replace(life, waiting=pool[eligible][rows])
        else:
            self.restart = replace(life, over=True)

    def pursue(self, population: Residents, budget: float, rng: np.random.Generator) -> Residents:
        """Iterate from the waiting starts within the budget. Minima join the population."""
        climber, evaluator = self.climber, self.climber.evaluator
        while len(self.restart.waiting) and evaluator.counts.work < budget:
            if self.restart.climb is None:
                self._set_out(population, rng)
            life, start = self.restart, self.restart.waiting[:1]
            assert life.climb is not None
            record = rival = float(evaluator.best.cost[0])
            if life.base is not None:  # a hop that only finds the record again is not refined
                record, rival = record - 2 * climber.tolerances.margin(record), life.base.cost[0]
            climb = climber.advance(life.climb, record, budget, rival)
            reached = evaluator.vary(start, climber.position(climb.unit)[None])
            if climb.stage != Stage.DONE:
                self.restart, self.underway = replace(life, climb=climb), float(reached.cost[0])
                break
            self.ends.append([float(reached.cost[0]), *reached.x[0].tolist()])
            if life.base is not None and climber.tolerances.beats(reached.cost[0], rival):
                reached = replace(reached, foreign=np.zeros(1, dtype=bool))  # so that it may travel
            if reached.cost[0] < (start if life.base is None else life.base).cost[0]:
                population = self._joined(population, reached)
            self._conclude(Residents.join([start, reached]).sorted()[:1], rng)
        if self.restart.base is not None:
            self.underway = min(self.underway, float(self.restart.base.cost[0]))
        return population

    def _set_out(self, population: Residents, rng: np.random.Generator) -> None:
        life, climber = self.restart, self.climber
        if life.base is None:
            climb = climber.begin(life.waiting.x[0], rng)
            if life.number > 0 and rng.random() < _TETHERED:
                climb = tethered(climb, climber.objective.box, rng)
            self.restart = replace(life, climb=climb)
            self.visit(life.waiting.x[:1])
            return
        cost = float(life.base.cost[0])
        others = population[: min(_DONORS, population.viable) * bool(life.climbs)]
        donors = others.x[np.abs(others.cost - cost) > climber.tolerances.margin(cost)]
        start, climb = hop(life.base, donors, climber, rng)
        self.restart = replace(life, waiting=Residents.join([start, life.waiting[1:]]), climb=climb)

    def _joined(self, population: Residents, minimum: Residents) -> Residents:
        """A hop's minimum takes the place of the one that it betters."""
        base = self.restart.base
        same = np.flatnonzero(population.cost == base.cost[0]) if base else np.zeros(0, np.int64)
        leaves = same[0] if len(same) else len(population) - 1
        return Residents.join([minimum, population[np.arange(len(population)) != leaves]]).sorted()

    def _conclude(self, minimum: Residents, rng: np.random.Generator) -> None:
        """Go on hopping after this climb, or end the round."""
        tolerances, base, misses = self.climber.tolerances, self.restart.base, 0
        if base is None:
            base = self._first_base(minimum, rng)
        else:
            misses = (
                0 if tolerances.beats(minimum.cost[0], base.cost[0]) else self.restart.misses + 1
            )
            base = minimum if minimum.cost[0] < base.cost[0] else base
        life, cost = self.restart, float(base.cost[0])
        confirms = not life.climbs and abs(cost - life.known) <= tolerances.margin(cost)
        hopeful = (
            life.rugged and np.isfinite(cost) and not (confirms or tolerances.is_perfect(cost))
        )
        if hopeful and misses < self.settings.hops:
            self.restart = replace(life, climb=None, base=base, misses=misses)
        else:
            self._end_round(base)

    def _first_base(self, minimum: Residents, rng: np.random.Generator) -> Residents:
        life, beats, cost = self.restart, self.climber.tolerances.beats, float(minimum.cost[0])
        if not life.climbs:
            self.first_minima.append(cost)
            # In a first life, what other islands have sent may be no minimum yet.
            rugged = beats(life.known, cost) or (life.number > 0 and beats(cost, life.known))
            self.restart = replace(life, rugged=rugged)
        elif beats((best := self.climber.evaluator.best).cost[0], cost) and rng.random() < _SHARED:
            return Residents(best.x, best.cost, best.family, np.ones(1, dtype=bool))
        return minimum

    def _end_round(self, minimum: Residents) -> None:
        life, cost = self.restart, float(minimum.cost[0])
        self.minima.append(cost)
        self.independent.append(not life.climbs)
        gained = not life.climbs or self.climber.tolerances.beats(
            cost, min(life.record, life.known)
        )
        fruitless = 0 if gained else life.fruitless + 1
        self.restart = replace(
            life,
            waiting=life.waiting[1:],
            climb=None,
            base=None,
            misses=0,
            climbs=life.climbs + 1,
            record=min(life.record, cost),
            fruitless=fruitless,
            over=fruitless >= self.settings.patience and len(life.waiting) == 1,
        )
        self.visit(minimum.x)
