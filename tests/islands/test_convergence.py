import json
from types import SimpleNamespace

import numpy as np
import pytest

from skerry.islands.core.yardstick import Yardstick
from skerry.islands.policy.convergence import PATIENCE, Convergence


def report(epoch, best, summit=None, independent=True, climbing=np.inf, work=100.0, **yardstick):
    ended = summit is not None
    return SimpleNamespace(
        epoch=epoch + 1,
        best=SimpleNamespace(cost=[best]),
        generations=10 * epoch,
        summits=np.full(int(ended), summit, dtype=float),
        independent=np.full(int(ended), independent),
        climbing=climbing,
        work=work * epoch,
        first_climbs=np.zeros(0),
        yardstick=Yardstick(**yardstick),
    )


def epochs_until_reached(reports):
    """Save and restore the rule at every epoch, as a run that keeps being resumed would."""
    rule = Convergence()
    for epoch, each in enumerate(reports, 1):
        rule.update([each])
        rule = Convergence.from_json(json.loads(json.dumps(rule.to_json(), allow_nan=False)))
        if rule.reached:
            return epoch
    return None


def evolving(costs):
    return epochs_until_reached(report(epoch, cost) for epoch, cost in enumerate(costs, 1))


def climbs(summits, **options):
    return epochs_until_reached(
        report(epoch, min(summits[:epoch]), summit, **options)
        for epoch, summit in enumerate(summits, 1)
    )


@pytest.mark.parametrize("cost", [-5.0, 0.0, 1e-20, 5.0])
def test_a_stalled_run_converges_on_any_scale(cost):
    assert evolving(cost - 1e-9 * abs(cost) * np.arange(100)) == PATIENCE / 10 + 1


@pytest.mark.parametrize("cost", [-5.0, 1e-20, 5.0])
def test_slow_steady_gains_keep_a_run_going(cost):
    assert evolving(cost - 2e-5 * abs(cost) * np.arange(100)) is None


def test_a_run_in_which_everything_fails_ends():
    assert evolving([np.inf] * 100) == PATIENCE / 10
    assert climbs([np.inf] * 100) == PATIENCE / 10


def test_a_perfect_fit_needs_no_confirmation():
    assert climbs([5.0, 1e-9, 5.0], exact=1e-6) == 2


def test_cheap_climbs_are_asked_to_agree_more_often():
    assert climbs([7.0] * 50) == 2
    assert climbs([7.0] * 50, work=0.01) == 8


def test_scattered_summits_and_an_implausible_fit_call_for_more_climbs():
    assert climbs([7.0, 8.0, 9.0] * 30, work=0.01) > 20
    assert climbs([7.0] * 50, work=0.01, plausible=6.0) == 16


def test_climbs_that_owe_something_to_others_confirm_nothing():
    assert climbs([7.0] * 50, independent=False) == 13


def test_a_better_summit_starts_the_count_again():
    assert climbs([9.0, 8.0, 7.0, 7.0]) == 4


def test_a_leading_climb_is_finished_first():
    assert climbs([7.0] * 50, climbing=6.0) is None
    assert climbs([7.0] * 50, climbing=8.0) == 2
