"""Searches of experiments that have parameters of their own, and of models with idle lanes."""

import numpy as np
import pytest

import skerry
from skerry.islands.core.evaluator import Evaluator
from skerry.islands.local.stages import StagedLM
from skerry.islands.policy.blocks import recombined
from tests.models.reference import simulated_chain

TIMES = np.linspace(0.2, 6, 30)


def waves(data):
    """Each experiment has its own frequency, and so its own local minima."""
    return skerry.Problem(
        states={"X": 2},
        derivatives={"X": "size * cos(w * time)"},
        parameters={
            "w": {"bounds": [0.5, 12], "per_experiment": True},
            "size": {"bounds": [0.1, 2]},
        },
        experiments={f"e{n}": {} for n in range(10)},
        data=data,
    )


def measured_waves(frequencies):
    value = 2 + np.sin(np.outer(frequencies, TIMES)) / frequencies[:, None]
    names = np.repeat([f"e{n}" for n in range(10)], len(TIMES))
    columns = {"X": value.ravel(), "X_sd": np.full(value.size, 0.01)}
    return waves({"experiment": names, "time": np.tile(TIMES, 10), **columns})


def test_blocks_and_peers_are_read_from_the_experiments():
    local = measured_waves(np.ones(10)).layout.local
    assert sorted(block.tolist() for block in local.blocks) == [[n] for n in range(10)]
    assert [each.tolist() for each in local.peers] == [list(range(10))]


def test_a_child_takes_the_better_of_each_block():
    true = np.append(np.linspace(2, 4, 10), 1.0)
    problem, odd = measured_waves(true[:10]), np.arange(11) % 2 == 1
    evaluator, (first, second) = Evaluator(problem), np.where([odd, ~odd], true, 9.0)
    first[-1] = second[-1] = 1.0
    blocks, rng = problem.layout.local.blocks, np.random.default_rng(0)
    child = recombined(evaluator.score(first[None]), second, blocks, evaluator, rng)
    assert child.x[0].tolist() == true.tolist()


def test_ten_rugged_experiments_are_all_fitted():
    true = np.random.default_rng(0).uniform(2, 5, 10)
    result = skerry.fit(measured_waves(true), seed=1, workers=0, target=1e-3, max_epochs=40)
    assert result.x == pytest.approx([*true, 1.0], rel=1e-4)


def test_several_dampings_at_once_reach_the_true_parameters(monkeypatch):
    monkeypatch.setattr("skerry.islands.local.gauss_newton._SMALL", 0)
    problem, true = simulated_chain(4)
    assert problem.layout.trials > 1
    search = StagedLM.alone(problem)
    start = search.evaluator.score(problem.box.from_unit(np.full((1, len(true)), 0.4)))
    assert search.minimise(start, np.random.default_rng(0)).x[0] == pytest.approx(true, rel=1e-3)
