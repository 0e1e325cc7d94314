"""The two searches that the MGA paper compares itself with.

The paper ran MATLAB's and gives no settings but the population, so these are textbook versions.
Each minimises `costs` over the unit cube, makes at most `evaluations` of them, and returns the
best point that it saw. Neither favours the middle of the cube. A failed point costs infinity.
"""

from collections.abc import Callable

import numpy as np

from skerry.models.core.arrays import Floats

Costs = Callable[[Floats], Floats]

ELITES, CROSSOVER = 2, 0.8
FIRST_STEP, LAST_STEP = 0.1, 1e-4  # a mutation's sd, as a fraction of the range
HOT, COLD = 1.0, 1e-4  # in units of ln cost
ACCEPTANCE = 0.25


def simple_ga(
    costs: Costs, parameters: int, evaluations: int, population: int, rng: np.random.Generator
) -> Floats:
    """A generational GA on real genes: binary tournaments, uniform crossover and two elites.

    Mutation is Gaussian, of one gene a child on average, and shrinks over the run.
    """
    x = rng.random((population, parameters))
    cost, brood = costs(x), population - ELITES
    for step in np.geomspace(FIRST_STEP, LAST_STEP, (evaluations - population) // brood):
        order = np.argsort(cost, kind="stable")
        mothers, fathers = x[order[rng.integers(population, size=(2, 2, brood)).min(axis=0)]]
        crossed = (rng.random(mothers.shape) < 0.5) & (rng.random((brood, 1)) < CROSSOVER)
        mutated = rng.random(mothers.shape) < 1 / parameters
        children = np.where(crossed, fathers, mothers)
        children = _reflect(children + step * mutated * rng.standard_normal(children.shape))
        x = np.concatenate([x[order[:ELITES]], children])
        cost = np.concatenate([cost[order[:ELITES]], costs(children)])
    best: Floats = x[cost.argmin()]
    return best


def annealing(
    costs: Costs, parameters: int, evaluations: int, population: int, rng: np.random.Generator
) -> Floats:
    """Independent Metropolis chains, cooled geometrically, each of which tunes its own step.

    The energy is the logarithm of the cost, so one schedule suits sums of squares of any size.
    """
    x = rng.random((population, parameters))
    cost, step = costs(x), np.full(population, FIRST_STEP)
    best: Floats = x[cost.argmin()]
    lowest = cost.min()
    for temperature in np.geomspace(HOT, COLD, evaluations // population - 1):
        trial = _reflect(x + step[:, None] * rng.standard_normal(x.shape))
        tried = costs(trial)
        accepted = tried <= cost * np.exp(temperature * rng.standard_exponential(population))
        x, cost = np.where(accepted[:, None], trial, x), np.where(accepted, tried, cost)
        step = np.minimum(step * np.exp(0.1 * (accepted - ACCEPTANCE)), 1.0)
        if cost.min() < lowest:
            best, lowest = x[cost.argmin()], cost.min()
    return best


def _reflect(x: Floats) -> Floats:
    return 1 - np.abs(1 - x % 2)
