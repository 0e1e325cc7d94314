import numpy as np
import pytest

from skerry.islands.core.evaluator import Evaluator
from skerry.islands.core.residents import Residents
from skerry.islands.core.settings import ClimbSettings
from skerry.islands.local.random_climb import RandomClimb
from skerry.islands.policy.restarts import adopt
from tests.objectives import sphere


def climb(objective, x, **table):
    evaluator = Evaluator(objective)
    starts = evaluator.evaluate(x)
    return starts, RandomClimb(ClimbSettings(**table), evaluator).minimise(
        starts, np.random.default_rng(1)
    )


def test_a_step_is_small_and_adopted_only_if_it_goes_down():
    starts, ends = climb(sphere(1), np.full((1000, 1), 3.0), steps=1, size=0.01)
    assert np.mean(ends.cost < starts.cost) == pytest.approx(0.5, abs=0.05)
    assert (ends.x.min(), ends.x.max()) == pytest.approx((2.9, 3.0), abs=0.002)


@pytest.mark.parametrize(("outside", "arrives"), [("clip", True), ("reject", False)])
def test_a_step_outside_the_bounds_is_clipped_or_rejected(outside, arrives):
    _, ends = climb(sphere(1, centre=9.0), np.array([[4.9]]), steps=50, outside=outside)
    assert 4.95 < ends.x[0, 0] <= 5
    assert (ends.x[0, 0] == 5) == arrives


def test_an_individual_chosen_twice_keeps_its_better_climb():
    pool = Residents.of(np.zeros((3, 1)), np.array([4.0, 5.0, 6.0]))
    minima = Residents.of(np.ones((2, 1)), np.array([2.0, 1.0]))
    assert adopt(pool, np.array([2, 2]), minima).cost.tolist() == [1, 4, 5]
