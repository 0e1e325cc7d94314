from dataclasses import replace

import numpy as np
import pytest

from skerry.islands.core.population import Population
from skerry.islands.core.residents import Residents
from skerry.islands.core.settings import MigrationSettings
from skerry.islands.policy.migration import admit, emigrants
from tests.islands.archipelago import evolve
from tests.objectives import box, rastrigin

NAIVE = {"min_distance": 0, "max_foreign": 1, "pass_on": True}
EIGHT = Residents.of(np.arange(8.0)[:, None], np.arange(8.0))


def arrive(x, cost, residents=EIGHT, **table):
    immigrants = Population.of(np.array(x)[:, None], np.array(cost, dtype=float))
    rng = np.random.default_rng(1)
    population, accepted = admit(
        residents, immigrants, box(1, 0, 10), MigrationSettings(**table), rng
    )
    return population.x[:, 0].tolist(), accepted.tolist()


@pytest.mark.parametrize(("leave", "mean"), [("best", 0), ("tournament", 0.8), ("random", 3.5)])
def test_the_rank_of_an_emigrant_follows_its_rule(leave, mean):
    rng, settings = np.random.default_rng(1), MigrationSettings(leave=leave, count=1)
    costs = [emigrants(EIGHT, settings, rng).cost[0] for _ in range(500)]
    assert np.mean(costs) == pytest.approx(mean, rel=0.15)


@pytest.mark.parametrize("leave", ["best", "tournament", "random"])
def test_failures_and_foreigners_do_not_leave(leave):
    residents = replace(EIGHT, cost=np.array([0, 1, 2, 3, *[np.inf] * 4]), foreign=EIGHT.cost == 1)
    leavers = emigrants(
        residents, MigrationSettings(leave=leave, count=9), np.random.default_rng(1)
    )
    assert leavers.cost.tolist() == [0, 2, 3]


def test_an_immigrant_replaces_the_worst_or_the_most_similar():
    assert arrive([2.3], [-1])[0] == [2.3, 0, 1, 2, 3, 4, 5, 6]
    assert arrive([2.3], [-1], replace="similar")[0] == [2.3, 0, 1, 3, 4, 5, 6, 7]


def test_failures_and_near_duplicates_are_turned_away():
    _, accepted = arrive([2.01, 8.5, 8.51, 9.5], [-3, -1, -2, np.inf])
    assert accepted == [False, False, True, False]


def test_only_the_best_immigrants_fit_in_the_foreign_share():
    assert arrive([0.5, 1.5, 2.5], [-1, -3, -2])[1] == [False, True, True]
    full = replace(EIGHT, foreign=np.isin(EIGHT.cost, [1, 2]))
    assert arrive([9.0], [-1], full)[0] == [9, 0, 1, 3, 4, 5, 6, 7]


@pytest.mark.parametrize("rule", ["worst", "random", "similar"])
def test_no_crowd_of_immigrants_displaces_the_best(rule):
    x, accepted = arrive(np.linspace(0, 1, 21)[1:], -np.ones(20), replace=rule, **NAIVE)
    assert (sum(accepted), x[-1]) == (7, 0)


@pytest.mark.parametrize(
    "table",
    [
        {"algorithm": "mga"},
        {"algorithm": "eadrm"},
        {
            "algorithm": "eadrm",
            "eadrm": {"reject_worse": False, "tournament_size": 30, "mutation_size": 0.1},
        },
    ],
)
def test_islands_keep_their_own_basins_where_naive_migration_leaves_one(table):
    def run(**rules):
        migration = {"topology": "full", "interval": 10, **rules}
        return evolve(
            rastrigin(10), 10, islands=6, migration=migration, climb={"method": "none"}, **table
        )[0]

    def basins(states):
        return len({tuple(np.rint(state.population.x[32])) for state in states})

    states = run()
    assert basins(states) == 6
    assert basins(run(**NAIVE)) == 1
    assert {len(state.population) for state in states} == {64}
    assert 0 < max(state.population.foreign.sum() for state in states) <= 16
