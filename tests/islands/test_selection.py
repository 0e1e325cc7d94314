import numpy as np
import pytest

from skerry.islands.evolution.selection import (
    biased_ranks,
    distinct_biased_ranks,
    tournament_winners,
)


def test_bias_two_sends_half_the_draws_to_the_best_quarter():
    ranks = biased_ranks(400, 100_000, 2.0, np.random.default_rng(1))
    assert np.mean(ranks < 100) == pytest.approx(0.5, abs=0.01)


def test_distinct_ranks_match_drawing_again_after_each_repeat():
    rng = np.random.default_rng(1)
    fast, literal = np.zeros(8), np.zeros(8)
    for _ in range(4000):
        fast[distinct_biased_ranks(np.zeros(8, dtype=bool), 4, 2.0, rng)] += 1
        literal[list(dict.fromkeys(biased_ranks(8, 60, 2.0, rng).tolist()))[:4]] += 1
    assert fast.sum() == 4 * 4000
    assert fast / 4000 == pytest.approx(literal / 4000, abs=0.04)


@pytest.mark.parametrize("entrants", [1, 3, 10, 30])
def test_winners_match_tournaments_that_are_played_out(entrants):
    rng = np.random.default_rng(1)
    played = rng.random((20_000, 10)).argsort(axis=1)[:, :entrants].min(axis=1)
    drawn = tournament_winners(10, 20_000, entrants, rng)
    assert np.bincount(drawn) / 20_000 == pytest.approx(np.bincount(played) / 20_000, abs=0.02)
