"""One island's work between two migrations."""

import numpy as np

from skerry.islands.algorithm import algorithm_for
from skerry.islands.evaluator import Evaluator
from skerry.islands.migration import admit, emigrants, limit_foreigners
from skerry.islands.population import Population
from skerry.islands.random_climb import adopt, random_climb
from skerry.islands.report import EpochReport
from skerry.islands.seeding import plant_starts
from skerry.islands.settings import SearchSettings
from skerry.islands.state import IslandState
from skerry.islands.team import Team
from skerry.models.arrays import Floats
from skerry.models.objective import Objective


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
    """Admit immigrants, evolve, and choose emigrants. The result depends on the arguments alone.

    With no `state`, the island is founded first. `starts` are rows of parameters for some islands
    to begin with, NaN where unknown.
    """
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(island, epoch)))
    own = settings.for_island(island)
    algorithm = algorithm_for(own)
    if state is None:
        evaluator, done = Evaluator(objective), 0
        population = algorithm.initialise(evaluator, rng)
        population = plant_starts(population, starts, settings, island, evaluator, rng)
    else:
        evaluator, done = Evaluator(objective, state.tally, state.best), state.generations
        population = state.population

    accepted = np.zeros(0, dtype=bool)
    if immigrants:
        population, accepted = admit(population, immigrants, evaluator.box, settings.migration, rng)
        evaluator.remember(population)

    last = _last_generation(done, settings)
    summits: list[float] = []
    for generation in range(done + 1, last + 1):
        if not population.viable:
            # Failures tell breeding nothing, so look elsewhere.
            population = evaluator.evaluate(evaluator.sample(len(population), rng)).sorted()
            continue
        pool = algorithm.breed(population, evaluator, rng)
        if own.climb.method == "random" and generation % own.climb.interval == 0:
            rows = algorithm.climbers(pool, own.climb.count, rng)
            climbed = random_climb(pool[rows], own.climb, evaluator, rng)
            summits += climbed.cost.tolist()
            pool = adopt(pool, rows, climbed)
        pool = limit_foreigners(pool, population, settings.migration)
        population = algorithm.survivors(pool, rng)

    report = EpochReport(
        island=island,
        epoch=epoch,
        best=evaluator.best,
        emigrants=emigrants(population, settings.migration, rng),
        accepted=accepted,
        median_cost=float(population.cost[(len(population) - 1) // 2]),
        generations=last,
        evaluations=evaluator.tally.evaluations,
        outcomes=evaluator.tally.outcomes,
        work=evaluator.tally.work,
        summits=np.array(summits),
        climbing=np.inf,
    )
    return IslandState(population, evaluator.best, last, evaluator.tally), report


def _last_generation(done: int, settings: SearchSettings) -> int:
    """Cut the epoch short at `max_generations`, unless the run must meet other limits too."""
    last, stop = done + settings.migration.interval, settings.stop
    limits = stop.model_dump(exclude={"require"}, exclude_none=True)
    if stop.max_generations is None or (stop.require == "all" and len(limits) > 1):
        return last
    return max(done, min(last, stop.max_generations))
