"""Hops, proximal penalties and the secant term, on problems whose answers are known."""

from dataclasses import replace

import numpy as np
import pytest

from skerry.islands.core.evaluator import Evaluator
from skerry.islands.core.population import Population
from skerry.islands.core.report import EpochReport, Found
from skerry.islands.core.settings import ClimbSettings, SearchSettings
from skerry.islands.core.stored import from_arrays, to_arrays
from skerry.islands.core.tolerances import CostTolerances
from skerry.islands.epoch import run_epoch
from skerry.islands.local.search import LOCAL_SEARCHES
from skerry.islands.local.stages import Stage, StagedLM
from skerry.islands.policy.convergence import Convergence
from skerry.islands.policy.hops import with_proximal_penalty
from skerry.islands.state import IslandState
from skerry.models.core.box import Box
from skerry.models.core.team import Alone
from skerry.models.objectives.function_fit import FunctionFit


def residuals_of(function, count, lower, upper, log=False):
    """The problem whose cost is the sum of squares of `function`."""
    ones = np.ones(count)
    box = Box(
        tuple(f"p{i}" for i in range(count)), lower * ones, upper * ones, ones == log, ones * np.nan
    )
    size = len(function(box.nominal()))
    return FunctionFit(
        lambda _, *p: function(np.array(p)), np.zeros(size), np.zeros(size), None, box, ones
    )


def climbed(problem, x, proximal=False):
    evaluator, rng = Evaluator(problem), np.random.default_rng(1)
    climber = StagedLM(problem, evaluator, Alone(problem), CostTolerances.of(problem), 0.0)
    climb = replace(climber.begin(np.array(x), rng), stage=Stage.ROUGH)
    climb = with_proximal_penalty(climb, problem.box, rng) if proximal else climb
    while climb.stage != Stage.DONE:
        climb = climber.advance(climb, np.inf, np.inf)
    return climber.position(climb.unit), evaluator.counts.evaluations


def test_a_proximal_penalty_leads_off_a_plateau_and_leaves_no_trace_in_the_minimum():
    times = np.linspace(0.5, 3, 12)
    decay = residuals_of(lambda k: np.exp(-k * times) - np.exp(-0.7 * times), 1, 1e-8, 1e8, True)
    assert climbed(decay, [1e6])[0] > 1e5
    assert climbed(decay, [1e6], proximal=True)[0] == pytest.approx(0.7, rel=1e-5)


def test_a_large_residual_in_one_parameter_does_not_hold_up_the_others(monkeypatch):
    """At its least, J^T J misses all of the first one's curvature. Damping it would slow both."""
    problem = residuals_of(lambda x: np.array([3 + 50 * x[0] ** 2, 0.2 * (x[1] - 3)]), 2, -5, 5)
    x, evaluations = climbed(problem, [1.0, -4.0])
    assert x == pytest.approx([0, 3], abs=0.01)
    monkeypatch.setattr("skerry.islands.local.secant._SLOW", 0.0)
    assert evaluations < 0.7 * climbed(problem, [1.0, -4.0])[1]


def ripples():
    """Five independent rows of basins, the deepest at 1.3 in each."""
    return residuals_of(lambda x: np.r_[x - 1.3, 6 * np.sin(np.pi * (x - 1.3))], 5, -5, 5)


def evolved(hops, epochs, seed=1, restore=lambda state: state):
    settings = SearchSettings(algorithm="de", islands=1, climb={"hops": hops})
    state = None
    for epoch in range(epochs):
        state, _ = run_epoch(ripples(), settings, state, None, seed=seed, island=0, epoch=epoch)
        state = restore(state)
        yield state


def test_hops_find_a_basin_that_multistart_misses_in_the_same_work():
    def is_solved(hops, seed):
        last = next(state for state in evolved(hops, 1000, seed) if state.counts.work > 1)
        return last.best.cost[0] < 1e-6

    with_hops, without = (sum(is_solved(hops, seed) for seed in (1, 2, 3)) for hops in (40, 0))
    assert with_hops > without


def test_a_run_behind_an_immigrant_is_cut_short_and_is_no_evidence_of_convergence():
    def first_run(immigrants):
        """Return the state once it has ended, and the independent runs that were reported."""
        settings, state, costs = SearchSettings(migration={"interval": 1}), None, []
        for epoch in range(1000):
            where = {"seed": 1, "island": 1, "epoch": epoch}
            state, report = run_epoch(ripples(), settings, state, immigrants, **where)
            costs += [cost for cost, independent in report.found.runs if independent]
            if state.restart.runs or state.restart.number:
                return state, costs

    state, costs = first_run(Population.of(np.full((1, 5), 1.3), np.zeros(1)))
    assert state.restart.rugged
    assert state.restart.record > 0
    assert costs == []
    assert len(first_run(None)[1]) == 1


def test_a_run_of_hops_survives_a_checkpoint():
    direct = list(evolved(20, 3))
    stored = list(evolved(20, 3, restore=lambda state: from_arrays(IslandState, to_arrays(state))))
    assert any(state.restart.base is not None for state in direct)
    np.testing.assert_equal(to_arrays(stored[-1]), to_arrays(direct[-1]))


@pytest.mark.parametrize(
    ("first_climb", "known", "epochs"),
    [
        (-7.0, {}, 8),
        (3.0, {}, 11),
        (3.0, {"plausible": -5.0}, 8),
        (3.0, {"plausible": -9.0}, 65),
        (-7.0, {"flat": (-8.0, -6.0)}, 399),
        (-7.0, {"flat": (-8.0, -6.0), "plausible": -5.0}, 8),
    ],
)
def test_a_rugged_problem_or_a_flat_fit_must_stay_unbettered_for_a_while(
    first_climb, known, epochs
):
    """Every run ends at -7. The more of them agree, the shorter the wait, if that is plausible."""
    rule, best = Convergence(), Population.of(np.zeros((1, 1)), np.array([-7.0]))
    tolerances = CostTolerances(typical=10.0, patience=9.95, **known)
    for epoch in range(1000):
        nothing = np.zeros(0, dtype=bool)
        report = EpochReport(
            *(0, epoch, best, best, nothing, 0.0, epoch, 0, np.zeros(7), 0.1 * (epoch + 1)),
            found=Found([(-7.0, True)], [first_climb]),
            tolerances=tolerances,
        )
        rule.update([report])
        if rule.reached:
            break
    assert epoch + 1 == epochs


def test_climbs_from_one_start_are_not_counted_as_independent_of_each_other():
    problem, settings = residuals_of(lambda x: x - 1.3, 2, -5, 5), SearchSettings(islands=8)
    reports = [
        run_epoch(problem, settings, None, None, seed=1, island=i, epoch=0, starts=np.ones((1, 2)))[
            1
        ]
        for i in (0, 3, 6)
    ]
    assert [report.found.runs[0][1] for report in reports] == [True, False, False]


@pytest.mark.parametrize("name", ["lm", "random"])
def test_a_local_search_lowers_each_start_in_its_own_basin(name):
    search = StagedLM.alone(residuals_of(lambda x: x**2 - 4, 1, -5, 5))
    evaluator = search.evaluator
    if name != "lm":
        search = LOCAL_SEARCHES[name](ClimbSettings(steps=300), evaluator)
    starts = evaluator.evaluate(np.array([[3.0], [-1.5], [2.0]]))
    ends = search.minimise(starts, np.random.default_rng(1))
    assert ends.x[:, 0] == pytest.approx([2, -2, 2], abs=0.01)
    assert (ends.cost <= starts.cost).all()
