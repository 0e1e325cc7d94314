import json
from types import SimpleNamespace

import numpy as np
import pytest

from skerry.islands.convergence import PATIENCE, Convergence


def epochs_until_reached(costs):
    """Save and restore the rule at every epoch, as a run that keeps being resumed would."""
    rule = Convergence()
    for epoch, cost in enumerate(costs, 1):
        rule.update([SimpleNamespace(best=SimpleNamespace(cost=[c])) for c in (np.inf, cost)])
        rule = Convergence.from_json(json.loads(json.dumps(rule.to_json(), allow_nan=False)))
        if rule.reached:
            return epoch
    return None


@pytest.mark.parametrize("cost", [-5.0, 0.0, 1e-20, 5.0])
def test_a_stalled_run_converges_on_any_scale(cost):
    assert epochs_until_reached(cost - 1e-9 * abs(cost) * np.arange(100)) == PATIENCE + 1


@pytest.mark.parametrize("cost", [-5.0, 1e-20, 5.0])
def test_slow_steady_gains_keep_a_run_going(cost):
    assert epochs_until_reached(cost - 2e-7 * abs(cost) * np.arange(100)) is None


def test_a_run_in_which_everything_fails_ends():
    assert epochs_until_reached([np.inf] * 100) == PATIENCE
