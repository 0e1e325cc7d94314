"""One island's work between two migrations."""

from dataclasses import replace
from typing import cast

import numpy as np

from skerry.islands.core.evaluator import Evaluator
from skerry.islands.core.population import Population
from skerry.islands.core.report import EpochReport
from skerry.islands.core.residents import Residents
from skerry.islands.core.settings import SearchSettings
from skerry.islands.core.team import Alone, Team
from skerry.islands.core.tolerances import CostTolerances
from skerry.islands.evolution.algorithm import algorithm_for, exhausted
from skerry.islands.local.random_climb import adopt, random_climb
from skerry.islands.local.sparsity import priced
from skerry.islands.local.stages import StagedLM
from skerry.islands.policy.expeditions import Expeditions
from skerry.islands.policy.migration import admit, emigrants, limit_foreigners
from skerry.islands.policy.seeding import data_start, found, given_starts, homeland
from skerry.islands.state import IslandState, RestartState
from skerry.models.core.arrays import Bools, Floats
from skerry.models.core.least_squares import LeastSquares, as_least_squares
from skerry.models.core.objective import Objective

GENERATION_WORK = 0.05
"""Where Levenberg-Marquardt runs, an epoch ends at the first chance after this much work for
each of its generations."""

_LONG_WAIT = 10  # generations; a life that is over ends with the epoch, unless that is further off


def run_epoch(
    objective: Objective,
    settings: SearchSettings,
    state: IslandState | None,
    immigrants: Population | None,
    *,
    seed: int,
    island: int,
    epoch: int,
    starts: Floats | None = None,
    team: Team | None = None,
) -> tuple[IslandState, EpochReport]:
    """Admit immigrants, evolve, climb, and choose emigrants, as a function of the arguments alone.

    With no `state`, the island is founded first. `starts` are rows of parameters for some islands
    to begin with, NaN where unknown.
    """
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(island, epoch)))
    work = _Epoch(objective, settings, state, island, epoch, team or Alone(objective), rng)
    if state is None:
        work.begin(given_starts(starts, settings, island, objective.box.start))
    elif state.outdated:
        known = state.best.x[np.isfinite(state.best.cost)]
        work.begin(given_starts(known, settings, island, objective.box.start))
    elif state.restart.over:
        work.renew()
    accepted = work.welcome(immigrants) if immigrants else np.zeros(0, dtype=bool)
    work.evolve(_last_generation(work.generations, settings))

    population, best, counts = work.population, work.evaluator.best, work.evaluator.counts
    climbs = work.expeditions
    report = EpochReport(
        island=island,
        epoch=epoch,
        best=best,
        emigrants=emigrants(population, settings.migration, rng),
        accepted=accepted,
        median_cost=float(population.cost[(len(population) - 1) // 2]),
        generations=work.generations,
        evaluations=counts.evaluations,
        outcomes=counts.outcomes,
        work=counts.work,
        minima=np.array(climbs.minima),
        underway=climbs.underway,
        independent=np.array(climbs.independent, dtype=bool),
        first_minima=np.array(climbs.first_minima),
        tolerances=work.tolerances,
        ends=climbs.ends,
    )
    memory = work.algorithm.memory
    return IslandState(population, best, work.generations, counts, climbs.restart, memory), report


class _Epoch:
    def __init__(
        self,
        objective: Objective,
        settings: SearchSettings,
        state: IslandState | None,
        island: int,
        epoch: int,
        team: Team,
        rng: np.random.Generator,
    ) -> None:
        self._settings, self._own = settings, settings.for_island(island)
        self._island, self._rng = island, rng
        counts, self.generations = (state.counts, state.generations) if state else (None, 0)
        if state and state.outdated:
            state = None
        self.algorithm = algorithm_for(self._own, state.memory if state else None)
        self.tolerances, problem = CostTolerances.of(objective), as_least_squares(objective)
        objective = priced(objective, settings.sparsity)
        # Without residuals, the random climber stands in for Levenberg-Marquardt.
        method = self._own.climb.method
        self._method = "random" if method == "lm" and problem is None else method
        self.evaluator = Evaluator(objective, counts, state.best if state else None)
        if self._method == "lm":
            self.evaluator.assess = cast(LeastSquares, objective).survey
        allowed = GENERATION_WORK * settings.migration.interval if self._method == "lm" else np.inf
        self._budget = self.evaluator.counts.work + allowed
        nobody = Residents.of(np.empty((0, len(objective.box))), np.empty(0))
        self.population = state.population if state else nobody
        self._climber = StagedLM(
            cast(LeastSquares, objective),
            self.evaluator,
            team,
            self.tolerances,
            settings.sparsity,
        )
        life = state.restart if state else RestartState(0, nobody.x, nobody)
        self.expeditions = Expeditions(self._climber, self._own.climb, life)

    def begin(self, starts: Floats) -> None:
        """Found the first population, except for the scout.

        Many problems fall to one climb from the middle of the bounds, so island 0 tries that
        first, with no population.
        """
        if self._method != "lm" or len(starts) or self._island:
            self.found(0, starts)
            if self._island and not np.isnan(starts).any(axis=1).all():
                # Island 0 may have the same start, so a climb from it confirms nothing.
                self.expeditions.restart = replace(self.expeditions.restart, climbs=1)
            return
        middle = self.evaluator.box.nominal()[None]
        self.population = self.evaluator.evaluate(middle)
        self.expeditions.restart = RestartState(
            -1, middle[:0], self.population[: self.population.viable]
        )

    def found(self, life: int, starts: Floats) -> None:
        """Draw a new population. The island's best stays on in it, as a foreigner."""
        evaluator, box, best = self.evaluator, self.evaluator.box, self.evaluator.best
        known = float(best.cost[0])
        if self._method == "lm":
            evaluator.spread, evaluator.anchor = homeland(box, self._island, life)
            if not len(starts):
                starts = data_start(
                    self._climber.objective, evaluator, self._island, life, self._rng
                )
        self.population, seeds = found(self.algorithm, starts, evaluator, self._rng)
        self.expeditions.restart = RestartState(
            life, starts[:0], seeds[: self._method == "lm"], known=known
        )
        if np.isfinite(best.cost[0]):
            elder = Residents(best.x, best.cost, best.family, np.ones(1, dtype=bool))
            self.population = Residents.join([elder, self.population[:-1]]).sorted()
            self.expeditions.visit(best.x)

    def renew(self) -> None:
        """Begin the next life, which has no starts of the user's."""
        self.found(self.expeditions.restart.number + 1, np.empty((0, len(self.evaluator.box))))

    def welcome(self, immigrants: Population) -> Bools:
        """Admit immigrants, and return which of them were accepted."""
        self.population, accepted = admit(
            self.population, immigrants, self.evaluator.box, self._settings.migration, self._rng
        )
        self.evaluator.remember(self.population)
        if self._method == "lm":
            life = self.expeditions.restart
            self.expeditions.restart = replace(
                life, known=min(life.known, *immigrants.cost[accepted], np.inf)
            )
            self.expeditions.visit(immigrants.x[accepted])
        # The first climb of a life must owe nothing to other islands.
        if self._method != "lm" or self.expeditions.restart.climbs:
            self.algorithm.learn(immigrants[accepted])
        return accepted

    def evolve(self, last: int) -> None:
        """Run up to this generation. A climb holds up the generations until it is done."""
        while True:
            self._climb()
            if (life := self.expeditions.restart).number < 0:
                if len(life.waiting):
                    return
                self.renew()
                continue
            paused = len(life.waiting) or self.evaluator.counts.work >= self._budget
            if paused or self.generations == last:
                return
            if life.over and last - self.generations >= _LONG_WAIT:
                self.renew()
                continue
            self.generations += 1
            if self.population.viable:
                self._generation()
            elif self._method == "lm":
                self.expeditions.restart = replace(self.expeditions.restart, over=True)
            else:  # failures tell breeding nothing, so look elsewhere
                draws = self.evaluator.sample(len(self.population), self._rng)
                self.population = self.evaluator.evaluate(draws).sorted()

    def _climb(self) -> None:
        """Go on with the waiting climbs. An exhausted algorithm's life ends with the last."""
        before, climbs = self.population, self.expeditions
        self.population = after = climbs.pursue(before, self._budget, self._rng)
        if after is not before:
            self.algorithm.learn(after[~np.isin(after.cost, before.cost)].plain())
        if exhausted(self.algorithm) and not len(climbs.restart.waiting):
            climbs.restart = replace(climbs.restart, over=True)

    def _generation(self) -> None:
        algorithm, climb, rng = self.algorithm, self._own.climb, self._rng
        pool = algorithm.breed(self.population, self.evaluator, rng)
        due, life = self.generations % climb.interval == 0, self.expeditions.restart
        if self._method == "random" and due:
            rows = algorithm.climbers(pool, climb.count, rng)
            minima = random_climb(pool[rows], climb, self.evaluator, rng)
            algorithm.learn(minima[(minima.cost < pool.cost[rows]) & ~minima.foreign].plain())
            pool = adopt(pool, rows, minima)
        elif self._method == "lm" and (
            due or exhausted(algorithm) or life.number + life.climbs == 0
        ):
            self.expeditions.choose(pool, algorithm, rng)
        pool = limit_foreigners(pool, self.population, self._settings.migration)
        self.population = algorithm.survivors(pool, rng)


def _last_generation(done: int, settings: SearchSettings) -> int:
    """Cut the epoch short at `max_generations`, unless the run must meet other limits too."""
    last, stop = done + settings.migration.interval, settings.stop
    limits = stop.model_dump(exclude={"require"}, exclude_none=True)
    if stop.max_generations is None or (stop.require == "all" and len(limits) > 1):
        return last
    return max(done, min(last, stop.max_generations))
