"""No run reports a cost that a much tighter simulation refutes."""

import os
import signal
from functools import cache

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import skerry

TIMES, SD = np.linspace(20, 200, 10), 1e-4
OPTIONS = {"seed": 2, "islands": 2, "workers": 0, "settings": {"algorithm": "de"}}


def prey(rate):
    def slopes(_, x):
        return [rate * x[0] - x[0] * x[1], x[0] * x[1] - x[1]]

    return solve_ivp(slopes, (0, 200), [3, 1], "DOP853", TIMES, rtol=1e-13, atol=1e-14).y[0]


@cache
def measured():
    return np.random.default_rng(1).normal(prey(1.0), SD)


def true_cost(result):
    return np.sum(((prey(result.parameters["r"]) - measured()) / SD) ** 2)


@pytest.fixture
def cycles():
    """Predators and prey, measured so exactly that the phase drifts visibly over 30 cycles."""
    return skerry.Problem(
        states={"X": 3, "Y": 1},
        fluxes={
            "born": {"reaction": "-> X", "rate": "r * X"},
            "eaten": {"reaction": "X -> Y", "rate": "X * Y"},
            "die": {"reaction": "Y ->", "rate": "Y"},
        },
        parameters={"r": {"bounds": [0.999, 1.002]}},
        data={"time": TIMES, "X": measured(), "X_sd": np.full(10, SD)},
    )


def test_the_search_goes_on_more_tightly_and_every_command_follows(cycles, tmp_path):
    result = skerry.fit(cycles, out=tmp_path, **OPTIONS)
    assert abs(cycles.costs(result.x)[0] - true_cost(result)) > 0.1
    assert result.cost == pytest.approx(true_cost(result), abs=0.02)
    assert (result.stop_reason, result.tightening > 0) == ("converged", True)
    assert "begin again" in result.notes[0]
    last = result.history.slice(len(result.history) - 2)
    assert min(last["best_cost"].to_pylist()) == result.cost
    assert skerry.evaluate(tmp_path).cost == skerry.evaluate(cycles, result).cost == result.cost
    assert skerry.analyze(tmp_path, workers=0).goodness.chi2 == pytest.approx(result.cost)
    assert skerry.resume(tmp_path, workers=0).cost == result.cost


@pytest.mark.parametrize("stop", ["limit", "signal", "kill"])
def test_a_run_that_stops_early_reports_the_tighter_cost(stop, cycles, tmp_path, killed):
    def interrupt(progress):
        if progress.cost < np.inf:
            os.kill(os.getpid(), signal.SIGTERM)

    options = OPTIONS | {"out": tmp_path, "max_epochs": 1}
    if stop == "kill":
        assert killed(lambda name: name == "fitted.parquet", skerry.fit, cycles, **options)
    else:
        skerry.fit(cycles, progress=stop == "signal" and interrupt, **options)
    result = skerry.Result.load(tmp_path)
    assert result.tightening
    assert result.cost == pytest.approx(true_cost(result), abs=0.02, rel=1e-4)


def test_kills_and_stops_around_the_tightening_change_no_bit(cycles, tmp_path, killed):
    whole = skerry.fit(cycles, max_epochs=8, **OPTIONS)
    assert "begin again" in whole.notes[0]
    options = OPTIONS | {"resume": True, "checkpoint_epochs": 1}
    for epochs in range(1, 9):
        skerry.fit(cycles, out=tmp_path / "stopped", max_epochs=epochs, **options)
        last = f"checkpoints/epoch-{epochs + 1:010d}.arrow"
        killed(last.__eq__, skerry.fit, cycles, out=tmp_path / "killed", max_epochs=8, **options)
    for run in ("stopped", "killed"):
        result = skerry.Result.load(tmp_path / run)
        assert (result.parameters, result.cost) == (whole.parameters, whole.cost)
        assert result.history.drop(["seconds"]) == whole.history.drop(["seconds"])


def test_an_ordinary_fit_is_not_tightened(finished):
    assert skerry.Result.load(finished).tightening == 0
