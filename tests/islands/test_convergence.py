import json
from types import SimpleNamespace

import numpy as np
import pytest

from skerry.islands.core.report import Found
from skerry.islands.core.stored import from_json, to_json
from skerry.islands.core.tolerances import CostTolerances
from skerry.islands.policy.convergence import PATIENCE, Convergence


def report(epoch, best, minimum=None, independent=True, underway=np.inf, work=100.0, **tolerances):
    return SimpleNamespace(
        epoch=epoch + 1,
        best=SimpleNamespace(cost=[best]),
        generations=10 * epoch,
        found=Found([] if minimum is None else [(minimum, independent)], underway=underway),
        work=work * epoch,
        tolerances=CostTolerances(**tolerances),
    )


def epochs_until_reached(reports):
    """Save and restore the rule at every epoch, as a run that keeps being resumed would."""
    rule = Convergence()
    for epoch, each in enumerate(reports, 1):
        rule.update([each])
        rule = from_json(Convergence, json.loads(json.dumps(to_json(rule), allow_nan=False)))
        if rule.reached:
            return epoch
    return None


def evolving(costs):
    return epochs_until_reached(report(epoch, cost) for epoch, cost in enumerate(costs, 1))


def climbs(minima, **options):
    return epochs_until_reached(
        report(epoch, min(minima[:epoch]), minimum, **options)
        for epoch, minimum in enumerate(minima, 1)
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


def test_scattered_minima_and_an_implausible_fit_call_for_more_climbs():
    assert climbs([7.0, 8.0, 9.0] * 30, work=0.01) > 20
    assert climbs([7.0] * 50, work=0.01, plausible=6.0) == 16


def test_climbs_that_owe_something_to_others_confirm_nothing():
    assert climbs([7.0] * 50, independent=False) == 13


def test_a_better_minimum_starts_the_count_again():
    assert climbs([9.0, 8.0, 7.0, 7.0]) == 4


def test_a_leading_climb_is_finished_first():
    assert climbs([7.0] * 50, underway=6.0) is None
    assert climbs([7.0] * 50, underway=8.0) == 2
