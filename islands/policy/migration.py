"""Who leaves an island, who makes room, and what keeps the islands different.

Left alone, the descendants of a good immigrant fill an island and then move on to the next, until
all search one basin. So they are marked foreign, hold a limited share of the places, and by default
do not leave.
"""

import numpy as np

from skerry.islands.core.population import Population
from skerry.islands.core.residents import Residents
from skerry.islands.core.settings import MigrationSettings
from skerry.islands.evolution.selection import tournament_winners
from skerry.models.core.arrays import Bools
from skerry.models.core.box import Box

TOURNAMENT_SIZE = 4


def emigrants(
    population: Residents, settings: MigrationSettings, rng: np.random.Generator
) -> Population:
    """Copy up to `count` different individuals of finite cost, the best first."""
    free = np.flatnonzero(np.isfinite(population.cost) & (settings.pass_on | ~population.foreign))
    count = min(settings.count, len(free))
    match settings.leave:
        case "best":
            ranks = np.arange(count)
        case "random":
            ranks = rng.choice(len(free), count, replace=False)
        case "tournament":
            left = list(range(len(free)))
            for _ in range(count):
                del left[tournament_winners(len(left), 1, TOURNAMENT_SIZE, rng)[0]]
            ranks = np.delete(np.arange(len(free)), left)
    return population[free[np.sort(ranks)]].plain()


def admit(
    population: Residents,
    immigrants: Population,
    box: Box,
    settings: MigrationSettings,
    rng: np.random.Generator,
) -> tuple[Residents, Bools]:
    """Let immigrants in, the best first. Return the new population and which were accepted.

    Nobody replaces the island's best, its best native or another newcomer. Once the foreign share
    is full, a newcomer can replace only a foreigner.
    """
    size = len(population)
    quota = _quota(size, settings)
    unit, foreign = box.to_unit(population.x), population.foreign.copy()
    replaceable = np.arange(size) > 0
    replaceable[np.flatnonzero(~foreign)[:1]] = False
    holder = np.arange(size)  # of each place; immigrant i is size + i
    for i in np.argsort(immigrants.cost, kind="stable"):
        places = np.flatnonzero(replaceable if foreign.sum() < quota else replaceable & foreign)
        if not places.size or not np.isfinite(immigrants.cost[i]):
            break
        newcomer = box.to_unit(immigrants.x[i])
        distance = np.sqrt(np.mean((unit - newcomer) ** 2, axis=1))
        # A failed resident holds no ground, however near it is.
        holding = np.isfinite(population.cost) | (holder >= size)
        if (distance[holding] < settings.min_distance).any():
            continue
        match settings.replace:
            case "worst":
                place = places[-1]
            case "random":
                place = rng.choice(places)
            case "similar":
                place = places[distance[places].argmin()]
        holder[place], unit[place] = size + i, newcomer
        foreign[place], replaceable[place] = True, False
    accepted = np.isin(size + np.arange(len(immigrants)), holder)
    return Residents.join([population, Residents.arriving(immigrants)])[holder].sorted(), accepted


def limit_foreigners(pool: Residents, parents: Residents, settings: MigrationSettings) -> Residents:
    """Drop all but the best foreigners from a generation's pool.

    If too few are left, as when foreigners won every tournament, natives among `parents` stay on.
    """
    size = min(len(pool), len(parents))
    excess = pool.foreign & (np.cumsum(pool.foreign) > _quota(size, settings))
    if settings.max_foreign == 1 or not excess.any():
        return pool
    kept = pool[~excess]
    if len(kept) >= size:
        return kept
    return Residents.join([kept, parents[~parents.foreign][: size - len(kept)]]).sorted()


def _quota(size: int, settings: MigrationSettings) -> int:
    return max(1, int(settings.max_foreign * size))
