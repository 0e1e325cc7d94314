"""The suite that every algorithm must pass, then what is particular to each."""

from dataclasses import replace

import numpy as np
import pytest

from skerry.islands.core.evaluator import Evaluator
from skerry.islands.core.residents import Residents
from skerry.islands.core.settings import SearchSettings
from skerry.islands.evolution.registry import algorithm_for
from skerry.models.core.objective import Status
from tests.islands.archipelago import evolve
from tests.objectives import Analytic, always_failing, box, mostly_failing, rastrigin, sphere

NAMES = ["mga", "eadrm", "cmaes", "de"]
# The suite counts generations, so those of CMA-ES are made as large as the others'.
DEFAULTS = [{"algorithm": name, "cmaes": {"offspring": 64}} for name in NAMES]
PAPERS = [
    {"preset": "mga-paper", "mga": {"population": 100}, "climb": {"count": 10}},
    {"preset": "eadrm-paper", "eadrm": {"initial_population": 2000}},
]
every_default = pytest.mark.parametrize("table", DEFAULTS, ids=NAMES)
every_algorithm = pytest.mark.parametrize(
    "table", DEFAULTS + PAPERS, ids=[*NAMES, "mga-paper", "eadrm-paper"]
)


def founded(objective, **table):
    algorithm = algorithm_for(SearchSettings(**table).for_island(0))
    evaluator, rng = Evaluator(objective), np.random.default_rng(1)
    return algorithm, algorithm.initialise(evaluator, rng), evaluator, rng


def recording(objective, batches):
    return replace(objective, function=lambda x: batches.append(x) or objective.function(x))


@every_algorithm
@pytest.mark.parametrize("parameters", [1, 4])
def test_finds_the_bottom_of_a_bowl_whose_costs_are_negative(table, parameters):
    _, [report] = evolve(sphere(parameters, floor=-7.0), 20, **table)
    assert report.best.x[0] == pytest.approx(1, abs=0.02)


@every_algorithm
def test_finds_nanomolar_values_on_a_log_scale(table):
    bounds = box(3, 1e-12, 1e3, log=True)
    _, [report] = evolve(Analytic(bounds, lambda x: np.sum(np.log(x / 1e-9) ** 2, 1)), 8, **table)
    assert report.best.x[0] == pytest.approx(1e-9, rel=0.1, abs=0)


@every_algorithm
def test_stays_in_bounds_and_accounts_for_every_evaluation(table):
    batches, objective = [], sphere(3, centre=9.0, lower=[-1, 0, 0.1], log=[False, False, True])
    [state], [report] = evolve(recording(objective, batches), 2, **table)
    seen = np.concatenate(batches)
    assert ((seen >= objective.box.lower) & (seen <= objective.box.upper)).all()
    assert report.evaluations == report.outcomes.sum() == len(seen)
    own = report.work - 1e-6 * len(seen)
    assert 0 < own < 0.01 if state.memory else own == pytest.approx(0)
    assert report.best.cost[0] == objective.function(seen).min()
    assert state.population.cost.tolist() == sorted(objective.function(state.population.x))


@every_algorithm
def test_early_rejection_changes_nothing(table):
    table = {**table, "climb": {"method": "random", "interval": 3, "count": 4}}
    [eager], [report] = evolve(rastrigin(), 2, **table)
    [patient], _ = evolve(replace(rastrigin(), rejects=False), 2, **table)
    assert report.outcomes[Status.REJECTED] > 0
    assert np.array_equal(eager.population.x, patient.population.x)


@every_algorithm
def test_finds_the_small_region_where_candidates_succeed(table):
    [state], [report] = evolve(mostly_failing(share=5e-4), 12, **table)
    assert report.best.cost[0] < 1e-3
    assert state.population.viable == len(state.population)


@every_algorithm
def test_reports_infinite_cost_when_every_candidate_fails(table):
    _, [report] = evolve(always_failing(), 2, **{**table, "climb": {"method": "random"}})
    assert report.best.cost[0] == report.median_cost == np.inf
    assert report.outcomes[Status.BLOW_UP] == report.evaluations > 0
    assert len(report.emigrants) == 0


@every_algorithm
def test_children_inherit_their_family_and_the_better_family_wins(table):
    algorithm, population, evaluator, rng = founded(sphere(), **table)
    family = np.where(np.arange(len(population)) < len(population) // 2, 7, 3)
    population = replace(population, family=family)
    for _ in range(10):
        population = algorithm.survivors(algorithm.breed(population, evaluator, rng), rng)
    assert set(population.family) <= {3, 7}
    share = np.mean(population.family == 7)
    assert share == 0.5 if table.get("algorithm") == "de" else share > 0.5  # one child each


@every_algorithm
def test_climbers_start_from_finite_costs(table):
    algorithm, pool, _, rng = founded(sphere(), **table)
    pool = replace(pool, cost=np.where(np.arange(len(pool)) < 2, pool.cost, np.inf))
    assert set(algorithm.starts(pool, 50, rng)) == {0, 1}


@every_default
def test_the_best_individual_always_survives(table):
    [state], _ = evolve(rastrigin(), 3, **table)
    assert state.population.cost[0] == state.best.cost[0]


@every_default
def test_a_population_can_leave_zero_and_change_sign(table):
    objective = sphere(2, centre=np.array([1.0, -1.0]))
    algorithm, drawn, evaluator, rng = founded(objective, **table)
    x = np.tile([0.0, 1.0], (64, 1))
    if table["algorithm"] == "de":  # its steps are differences, which clones do not have
        x[-4:] = drawn.x[-4:]
    population = evaluator.evaluate(x).sorted()
    for _ in range(50):
        population = algorithm.survivors(algorithm.breed(population, evaluator, rng), rng)
    assert population.x[0] == pytest.approx([1, -1], abs=0.3)


@every_default
def test_the_smallest_populations_work(table):
    sizes = {"mga": {"population": 5, "elites": 9}, "eadrm": {"population": 5}}
    sizes |= {"cmaes": {"population": 5, "offspring": 4}, "de": {"population": 5}}
    states, _ = evolve(sphere(1), 3, islands=2, **table | sizes)
    assert [len(state.population) for state in states] == [5, 5]


def test_mga_founders_are_the_first_to_pass_the_cut_off():
    batches = []
    _, founders, _, _ = founded(recording(sphere(), batches), mga={"initial_cutoff": 15})
    costs = sphere().function(np.concatenate(batches))
    assert founders.cost.tolist() == sorted(costs[costs <= 15][:64])


def test_mga_founders_are_the_best_drawn_when_the_cut_off_is_out_of_reach():
    batches, table = [], {"initial_cutoff": -1, "initial_rounds": 3}
    _, founders, evaluator, _ = founded(recording(sphere(), batches), mga=table)
    assert evaluator.counts.evaluations == 3 * 64
    assert founders.cost.tolist() == sorted(sphere().function(np.concatenate(batches)))[:64]


def test_mga_breeds_the_temporal_population_and_selects_nobody_twice():
    mga, population, evaluator, rng = founded(sphere(), preset="mga-paper", mga={"offspring": 301})
    pool = mga.breed(population, evaluator, rng)
    assert len(pool) == 801
    survivors = mga.survivors(replace(pool, family=np.arange(801)), rng)
    assert len(set(survivors.family)) == len(survivors) == 500


def test_mga_children_keep_the_exact_values_of_intact_genes():
    batches, table = [], {"mutation_rate": 0, "crossover_points": [1, 1], "bits": 20}
    mga, population, evaluator, rng = founded(recording(sphere(10), batches), mga=table)
    mga.breed(population, evaluator, rng)
    assert (~np.isin(batches[-1], population.x)).sum(axis=1).max() == 1


def test_mga_children_of_one_foreign_parent_are_foreign():
    table = {"parent_bias": 1, "offspring": 4000, "reject_worse": False}
    mga, population, evaluator, rng = founded(sphere(), mga=table)
    pool = mga.breed(replace(population, foreign=np.arange(64) % 2 == 0), evaluator, rng)
    assert pool.foreign.mean() == pytest.approx(0.75, abs=0.03)


def test_the_papers_eadrm_scatters_by_100_percent_and_draws_signs():
    objective = sphere(2, lower=[0, -10], upper=10, start=[3, 2.5])
    _, founders, _, _ = founded(objective, preset="eadrm-paper")
    assert len(founders) == 10_000
    assert founders.x.min(axis=0) == pytest.approx([0, -5], abs=0.02)
    assert founders.x.max(axis=0) == pytest.approx([6, 5], abs=0.02)
    assert np.mean(founders.x[:, 1] < 0) == pytest.approx(0.5, abs=0.02)


def test_the_papers_eadrm_gives_winners_equal_broods_within_10_percent():
    eadrm, founders, evaluator, rng = founded(sphere(), preset="eadrm-paper")
    founders = Residents(founders.x, founders.cost, np.arange(10_000), founders.foreign)
    pool = eadrm.survivors(eadrm.breed(founders, evaluator, rng), rng)
    change = np.abs(pool.x / founders.x[pool.family] - 1)
    assert len(pool) == 1000
    assert not (np.bincount(pool.family) % 50).any()
    assert 0.099 < change.max() <= 0.1
    assert np.sum(change.max(axis=1) == 0) == 20


def test_default_eadrm_founders_cover_the_box_even_from_a_start_of_zero():
    sizes = {"initial_population": 4000, "population": 4000}
    _, founders, _, _ = founded(sphere(1, lower=0, start=0), algorithm="eadrm", eadrm=sizes)
    quartiles = np.quantile(founders.x, [0.25, 0.5, 0.75])
    assert quartiles == pytest.approx([1.25, 2.5, 3.75], abs=0.15)
