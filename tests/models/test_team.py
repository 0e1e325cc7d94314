"""Sums that do not depend on how a team divides them."""

import pytest

from skerry.models.core.team import Alone, branches, deal, pairwise_sum, results, summable


class Bracketed(str):
    """Its sum shows the order of the additions."""

    def __add__(self, other):
        return Bracketed(f"({self} {other})")


def test_a_sum_is_pairwise():
    tasks = [lambda objective, n=n: Bracketed(n + objective) for n in range(5)]
    assert Alone(1).sum(tasks) == "(((1 2) 3) (4 5))"
    assert results(Alone(1), tasks) == list("12345")


def shares_of(places, workers):
    sizes = list(map(len, branches(workers)))
    *others, own = deal(places, sizes)
    return [own, *(share for below in map(shares_of, others[::-1], sizes[::-1]) for share in below)]


@pytest.mark.parametrize("workers", [1, 2, 3, 5, 8, 13, 64])
@pytest.mark.parametrize("tasks", [1, 2, 7, 16, 35, 100])
def test_any_team_divides_tasks_evenly_and_forms_the_same_sum(tasks, workers):
    whole = range(tasks)
    shares = shares_of(whole, workers)
    assert [place for share in shares for place in share] == list(whole)
    assert len(shares) == workers
    assert max(map(len, shares)) == -(-tasks // workers)
    sent = {r: pairwise_sum(r, Bracketed, {}) for share in shares for r in summable(whole, share)}
    assert pairwise_sum(whole, None, sent) == pairwise_sum(whole, Bracketed, {})
    assert not sent


@pytest.mark.parametrize("tasks", [16, 35, 100])
def test_each_of_a_power_of_two_of_workers_sends_one_sum(tasks):
    for share in shares_of(range(tasks), 8):
        assert list(summable(range(tasks), share)) == [share]
