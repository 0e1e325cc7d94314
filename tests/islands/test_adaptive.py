"""CMA-ES and differential evolution, which learn as they go."""

from dataclasses import replace

import numpy as np
import pytest

from skerry.cluster.search import checkpoint
from skerry.islands.core.population import Population
from skerry.islands.core.settings import SearchSettings
from skerry.islands.core.stored import to_arrays
from skerry.islands.epoch import run_epoch
from skerry.islands.evolution import cmaes
from skerry.islands.state import RestartState
from skerry.models.core.errors import InputError
from skerry.models.core.objective import Status
from tests.cluster.runs import fingerprint, run, run_in, small
from tests.islands.archipelago import evolve
from tests.islands.test_algorithms import founded, recording
from tests.islands.test_climb import chain
from tests.objectives import Analytic, box, mostly_failing, rastrigin, sphere

both = pytest.mark.parametrize("name", ["cmaes", "de"])


def ellipsoid(n, rotated=True):
    """Its condition number is a million."""
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(n, n)))[0] if rotated else np.eye(n)
    return Analytic(box(n), lambda x: ((x - 1) @ axes) ** 2 @ np.logspace(0, 6, n))


def rosenbrock(n):
    def cost(x):
        return np.sum(100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2, axis=1)

    return Analytic(box(n), cost)


def bred(objective, generations, target=-np.inf, seed=1, **table):
    """Evolve, with no local search, until it ends or meets the target."""
    algorithm, population, evaluator, _ = founded(objective, **table)
    rng = np.random.default_rng(seed)
    for _ in range(generations):
        population = algorithm.survivors(algorithm.breed(population, evaluator, rng), rng)
        if population.cost[0] <= target or algorithm.exhausted:
            break
    return algorithm, population, evaluator


# From the same start and within the same bounds, Hansen's own pycma 4.6 needs a median of 1,680,
# 4,680 and 5,580 evaluations.
@pytest.mark.parametrize(
    ("objective", "most"), [(sphere(10), 1900), (ellipsoid(10), 5300), (rosenbrock(10), 6500)]
)
def test_cmaes_needs_the_usual_evaluations_in_ten_dimensions(objective, most):
    runs = [bred(objective, 1000, 1e-9, seed, algorithm="cmaes")[2] for seed in range(5)]
    assert (
        np.median([r.counts.evaluations if r.best.cost[0] <= 1e-9 else np.inf for r in runs]) < most
    )


@pytest.mark.parametrize(
    ("objective", "most"),
    [(sphere(10), 12_000), (rastrigin(10), 45_000), (rosenbrock(10), 50_000)],
)
def test_de_solves_the_usual_functions_in_ten_dimensions(objective, most):
    _, population, _ = bred(objective, most // 64, 1e-8, algorithm="de")
    assert population.cost[0] <= 1e-8


def test_the_covariance_becomes_the_inverse_of_the_curvature():
    algorithm, _, _ = bred(ellipsoid(6), 1000, 1e-9, algorithm="cmaes")
    shape, axes = algorithm.memory, np.linalg.qr(np.random.default_rng(0).normal(size=(6, 6)))[0]
    root = axes * np.logspace(0, 3, 6)
    assert np.linalg.cond(root.T @ shape.covariance @ root) < 30


def test_a_diagonal_covariance_learns_the_scales_of_many_parameters():
    algorithm, population, _ = bred(ellipsoid(101, rotated=False), 3000, 1e-6, algorithm="cmaes")
    assert algorithm.memory.covariance.shape == (101,)
    assert population.cost[0] <= 1e-6


@both
def test_five_thousand_parameters_make_progress_with_a_small_state(name):
    table = {"algorithm": name, "cmaes": {"population": 16, "step": 0.03}, "de": {"population": 16}}
    [first], _ = evolve(sphere(5000), 1, **table)
    [state], _ = evolve(sphere(5000), 16, **table)
    assert state.best.cost[0] < 0.9 * first.best.cost[0]
    assert sum(array.nbytes for array in to_arrays(state).values()) < 2e6


@both
def test_a_minimum_on_faces_of_the_box_is_found(name):
    objective = sphere(6, centre=np.array([9, -9, 5, 4.9, 0, 1]), floor=-1000)
    _, population, _ = bred(objective, 1000, algorithm=name)
    assert population.x[0] == pytest.approx([5, -5, 5, 4.9, 0, 1], abs=5e-3)


def test_every_point_of_the_cube_is_found_again_beside_any_mean():
    rng = np.random.default_rng(1)
    unit, mean = np.append(rng.random(998), [0, 1]), rng.uniform(-9, 9, 1000)
    assert cmaes._fold(cmaes._nearest(unit, mean)) == pytest.approx(unit, abs=1e-12)
    assert cmaes._nearest(cmaes._fold(mean), mean) == pytest.approx(mean, abs=1e-9)


@both
def test_only_the_order_of_costs_matters_to_cmaes_and_their_differences_to_de(name):
    change = (lambda c: -1 / c) if name == "cmaes" else (lambda c: 8 * c - 4096)
    changed = Analytic(box(4), lambda x: change(rastrigin().function(x)))
    one, other = (bred(each, 30, algorithm=name)[1] for each in (rastrigin(), changed))
    assert np.array_equal(one.x, other.x)


def test_cmaes_closes_in_when_whole_generations_fail():
    walled = mostly_failing(10, share=1e-12)
    algorithm, _, evaluator, rng = founded(walled, algorithm="cmaes")
    population = evaluator.evaluate(np.full((1, 10), 1.25))
    for _ in range(200):
        population = algorithm.survivors(algorithm.breed(population, evaluator, rng), rng)
    assert population.cost[0] < 1e-6


def test_good_injected_points_speed_cmaes_up_and_remote_ones_do_no_harm():
    def generations(point):
        objective = rosenbrock(10)
        algorithm, population, evaluator, rng = founded(objective, algorithm="cmaes")
        for generation in range(1000):
            if point:
                x = point(rng)[None]
                algorithm.learn(Population.of(x, objective.function(x)))
            population = algorithm.survivors(algorithm.breed(population, evaluator, rng), rng)
            if population.cost[0] < 1e-3:
                return generation
        return np.inf

    alone = generations(None)
    assert generations(lambda rng: 1 + 1e-4 * rng.normal(size=10)) < alone / 3
    assert generations(lambda rng: rng.uniform(-5, 5, 10)) < 1.5 * alone


def test_a_far_better_point_moves_a_narrow_distribution_by_one_step_at_most():
    algorithm, population, evaluator = bred(sphere(), 60, algorithm="cmaes")
    before = algorithm.memory
    algorithm.learn(Population.of(np.full((1, 4), -4.0), np.array([-1e9])))
    algorithm.breed(population, evaluator, np.random.default_rng(2))
    after = algorithm.memory
    assert np.linalg.norm(after.mean - before.mean) < 4 * before.step * before.scales.max() < 1e-2
    assert after.step < 2 * before.step
    assert not len(after.guests)


@pytest.mark.parametrize(("name", "method"), [("cmaes", "lm"), ("de", "lm"), ("de", "none")])
def test_immigrants_do_not_steer_an_independent_search(name, method):
    problem = chain(3)[0]
    table = {"algorithm": name, "islands": 4, "climb": {"method": method, "interval": 1000}}
    (*_, state), _ = evolve(problem, 1, migration={"topology": "none"}, **table)
    state = replace(
        state, restart=RestartState(1, state.restart.visited[:0], state.restart.waiting[:0])
    )
    x = problem.box.from_unit(np.full((1, len(problem.box)), 0.9))

    def natives(cost):
        guest, where = Population.of(x, np.array([cost])), {"seed": 1, "island": 3, "epoch": 1}
        settings = SearchSettings(**table, migration={"interval": 1})
        after, report = run_epoch(problem, settings, state, guest, **where)
        assert report.accepted.all()
        assert after.generations > state.generations
        return after.population.x[~after.population.foreign][0], getattr(after.memory, "mean", 0)

    best = state.population.cost[0]
    np.testing.assert_equal(natives(best / 2), natives(best / 4))
    if name == "cmaes":
        np.testing.assert_equal(natives(best / 2), natives(1e100))


@both
@pytest.mark.parametrize("objective", [sphere(2), Analytic(box(2), lambda x: 0 * x[:, 0] - 3)])
def test_an_island_with_no_climber_begins_again_once_it_has_converged(name, objective):
    [state], _ = evolve(objective, 50, algorithm=name)
    assert state.restart.number >= 1
    assert state.population.cost[0] == state.best.cost[0] < 1e-15
    if name == "cmaes":
        assert state.memory.offspring == 6 * min(2**state.restart.number, 16)


@both
def test_noise_alone_is_a_stall(name):
    noise = np.random.default_rng(1)
    algorithm, _, _ = bred(Analytic(box(3), lambda x: noise.random(len(x))), 2000, algorithm=name)
    assert algorithm.exhausted


def test_an_algorithm_that_has_run_its_course_ends_with_a_climb():
    table = {"algorithm": "cmaes", "climb": {"interval": 1000}}
    where = {"seed": 1, "island": 3, "epoch": 1}
    for step, minima in ((0.3, 0), (1e-12, 1)):
        settings = SearchSettings(**table, cmaes={"step": step}, migration={"interval": 9})
        state, _ = run_epoch(chain(3)[0], settings, None, None, **where)
        # Its second restart has no estimate from the data to climb from.
        state = replace(state, restart=replace(state.restart, number=1, over=True))
        state, report = run_epoch(chain(3)[0], settings, state, None, **where)
        assert len(report.found.runs) == state.restart.over == minima


def test_de_never_loses_ground_and_drops_hopeless_children_early():
    batches = []
    de, population, evaluator, rng = founded(recording(rastrigin(), batches), algorithm="de")
    population = replace(population, family=np.arange(64))
    after = de.breed(population, evaluator, rng)
    children = rastrigin().function(np.concatenate(batches[1:]))
    assert np.array_equal(after.cost, np.minimum(children, population.cost)[after.family])
    assert evaluator.counts.outcomes[Status.REJECTED] > np.sum(children > population.cost[-1])


@pytest.mark.parametrize("parameters", [3, 101])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, parameters):
    def settings(epochs):
        table = {"algorithm": ["cmaes", "de"], "islands": 3, "climb": {"method": "random"}}
        return SearchSettings(**table, de={"population": 8}, stop={"max_epochs": epochs})

    objective, end = rastrigin(parameters), 40 if parameters == 3 else 6
    for epochs in (2, end // 2, end):
        outcome = run_in(tmp_path, settings(epochs), objective)
    assert outcome.resumed_from_epoch == end // 2
    assert fingerprint(outcome) == fingerprint(run(settings(end), objective))


def test_a_checkpoint_from_before_these_algorithms_is_resumed(tmp_path, monkeypatch):
    def older(job, identity=checkpoint._identity):
        known = identity(job)
        del known["search.cmaes"], known["search.de"]
        del known["search.island"][0]["cmaes"], known["search.island"][0]["de"]
        return known

    def settings(epochs, bits=8):
        table = small(max_epochs=epochs).model_dump(exclude_unset=True)
        return SearchSettings(**table, island=[{"mga": {"bits": bits}}])

    with monkeypatch.context() as patch:
        patch.setattr(checkpoint, "_identity", older)
        run_in(tmp_path, settings(2))
    with pytest.raises(InputError, match=r"different search\.island"):
        run_in(tmp_path, settings(4, bits=9))
    outcome = run_in(tmp_path, settings(4))
    assert outcome.resumed_from_epoch == 2
    assert fingerprint(outcome) == fingerprint(run(settings(4)))
