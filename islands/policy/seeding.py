"""Where an island's population comes from: random draws, the user's starts and the data."""

import numpy as np

from skerry.islands.core.evaluator import Evaluator
from skerry.islands.core.residents import Residents
from skerry.islands.core.settings import SearchSettings
from skerry.islands.evolution.algorithm import Algorithm
from skerry.models.core.arrays import Floats
from skerry.models.core.box import Box
from skerry.models.core.least_squares import LeastSquares

SPACING = 3  # one island in this many is given starts, so that a poor one cannot mislead them all
FEW = 30  # parameters, up to which a fair share of random candidates can be simulated
_CORE = 3.0  # decades. All three are choices


def given_starts(
    starts: Floats | None, settings: SearchSettings, island: int, start: Floats
) -> Floats:
    """Return this island's share of `starts`, and the box's own `start`. NaN means unknown."""
    turn, unseeded = divmod(island, SPACING)
    rows = [np.empty((0, len(start)))]
    if starts is not None and len(starts) and not unseeded:
        rows.append(starts[turn % len(starts) :: len(range(0, settings.islands or 1, SPACING))])
    # Neither paper puts the start itself in the population. A whole one is worth one local search.
    wanted = not unseeded if np.isnan(start).any() else island == 0
    if settings.preset is None and not np.isnan(start).all() and wanted:
        rows.append(start[None])
    return np.concatenate(rows)


def spread(parameters: int, restart: int) -> float:
    """Say how much of each range an island under Levenberg-Marquardt draws from.

    Among hundreds of parameters drawn freely, some are always extreme, and the candidate fails
    slowly. So the draws begin near the start or the middle, and widen with each restart.
    """
    return float(min(1.0, FEW / parameters) ** (0.5 / (1 + restart / 8)))


def core(box: Box) -> Floats:
    """Return the share of each range that holds its middle three decades, if it has more."""
    with np.errstate(all="ignore"):
        return np.where(box.log, np.minimum(1.0, _CORE / np.log10(box.upper / box.lower)), 1.0)


def draw_region(box: Box, island: int, restart: int) -> tuple[Floats, Floats]:
    """Return the share of each range that founders are drawn from, and the point it shrinks to.

    Most of a range of many decades is plateau, so half of the restarts draw from the box's core.
    """
    shares = np.full(len(box), spread(len(box), restart))
    if (island // 2 + island // 4 + restart) % 2 and (core(box) < 1).any():
        return np.minimum(shares, core(box)), np.full(len(box), 0.5)
    return shares, box.to_unit(box.nominal())


def data_start(
    objective: LeastSquares,
    evaluator: Evaluator,
    island: int,
    restart: int,
    rng: np.random.Generator,
) -> Floats:
    """Return a row estimated from the data on half of the islands, whatever their algorithm.

    Where there are balances to be kept, every island has one, as no random start would do.
    """
    turn = (island + island // 2 + restart) % 2 == 1 or objective.balances
    if turn and (estimate := objective.estimate(evaluator.sample(1, rng)[0], rng)):
        evaluator.spend(estimate[1])
        return estimate[0][None]
    return np.empty((0, len(objective.box)))


def scored(
    starts: Floats, evaluator: Evaluator, rng: np.random.Generator, patiently: bool = True
) -> Residents:
    """Sort the starts. NaN entries are drawn at random, and others are moved within the bounds."""
    if not len(starts):
        return Residents.of(starts, np.zeros(0))
    box, drawn = evaluator.box, evaluator.sample(len(starts), rng)
    x = np.where(np.isnan(starts), drawn, np.clip(starts, box.lower, box.upper))
    return (evaluator.score(x) if patiently else evaluator.survey(x)).sorted()


def founders(
    algorithm: Algorithm, seeds: Residents, evaluator: Evaluator, rng: np.random.Generator
) -> tuple[Residents, Residents]:
    """Return a new population, and the seeds that it includes, which are at most half of it."""
    if len(seeds):
        evaluator.anchor = evaluator.box.to_unit(seeds.x[0])
    own = algorithm.initialise(evaluator, rng)
    seeds = seeds[: len(own) // 2]
    return Residents.join([seeds, own[: len(own) - len(seeds)]]).sorted(), seeds
