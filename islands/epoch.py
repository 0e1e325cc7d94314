"""One island's work between two migrations: admit, evolve, refine, emigrate."""

import numpy as np

from skerry.islands.core.population import Population
from skerry.islands.core.report import EpochReport
from skerry.islands.core.settings import SearchSettings
from skerry.islands.core.tolerances import CostTolerances
from skerry.islands.local.search import LOCAL_SEARCHES
from skerry.islands.local.stages import StagedLM
from skerry.islands.policy.basin_hopping import BasinHopping
from skerry.islands.policy.migration import admit, emigrants, limit_foreigners
from skerry.islands.policy.restarts import RestartPolicy
from skerry.islands.policy.seeding import given_starts
from skerry.islands.state import Island, IslandState
from skerry.models.core.arrays import Floats
from skerry.models.core.least_squares import as_least_squares
from skerry.models.core.objective import Objective
from skerry.models.core.team import Alone, Team

GENERATION_WORK = 0.05
"""Where Levenberg-Marquardt runs, an epoch ends at the first chance after this much work for
each of its generations. It is a choice: long beside a message, and short beside a user's wait."""

_LONG_WAIT = 10  # generations; a restart waits for the next epoch, unless that is further off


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
    """Take an island through one epoch, as a function of the arguments alone.

    With no `state`, the island is founded first. `starts` are rows of parameters for some islands
    to begin with, NaN where unknown.
    """
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(island, epoch)))
    home, migration = Island(objective, settings, island, state, rng), settings.migration
    if team and (problem := as_least_squares(objective)):
        problem.share_with(team)
    policy = _policy(home, objective, settings, team or Alone(objective))
    if state is None or state.outdated:
        starts = state.best.x[np.isfinite(state.best.cost)] if state else starts
        policy.begin(given_starts(starts, settings, island, objective.box.start))
    elif home.restart.over:
        policy.restart()

    accepted = np.zeros(0, dtype=bool)
    if immigrants:
        home.population, accepted = admit(home.population, immigrants, home.box, migration, rng)
        home.evaluator.remember(home.population)
        policy.welcome(immigrants[accepted])

    last = _last_generation(home.generations, settings)
    while policy.refine() and home.generations < last:
        if home.restart.over and last - home.generations >= _LONG_WAIT:
            policy.restart()
            continue
        home.generations += 1
        if home.population.viable:
            pool = policy.select(home.algorithm.breed(home.population, home.evaluator, rng))
            pool = limit_foreigners(pool, home.population, migration)
            home.population = home.algorithm.survivors(pool, rng)
        else:
            policy.recover()

    population, counts = home.population, home.evaluator.counts
    return home.state(), EpochReport(
        island=island,
        epoch=epoch,
        best=home.evaluator.best,
        emigrants=emigrants(population, migration, rng),
        accepted=accepted,
        median_cost=float(population.cost[(len(population) - 1) // 2]),
        generations=home.generations,
        evaluations=counts.evaluations,
        outcomes=counts.outcomes,
        work=counts.work,
        tolerances=CostTolerances.of(objective),
        found=policy.found,
    )


def _policy(
    home: Island, objective: Objective, settings: SearchSettings, team: Team
) -> RestartPolicy:
    """Without residuals, random hill-climbing stands in for Levenberg-Marquardt."""
    method = home.settings.climb.method
    if method == "lm" and (problem := as_least_squares(objective)):
        tolerances = CostTolerances.of(problem)
        search = StagedLM(problem, home.evaluator, team, tolerances, settings.sparsity)
        return BasinHopping(home, search, GENERATION_WORK * settings.migration.interval)
    kind = LOCAL_SEARCHES["random" if method == "lm" else method]
    return RestartPolicy(home, kind and kind(home.settings.climb, home.evaluator))


def _last_generation(done: int, settings: SearchSettings) -> int:
    """Cut the epoch short at `max_generations`, unless the run must meet other limits too."""
    last, stop = done + settings.migration.interval, settings.stop
    limits = stop.model_dump(exclude={"require"}, exclude_none=True)
    if stop.max_generations is None or (stop.require == "all" and len(limits) > 1):
        return last
    return max(done, min(last, stop.max_generations))
